"""How far from its carrier a station's own lines lie."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tridoa.sky.geometry import Floats


def sideband_hz(carrier_hz: ArrayLike) -> Floats:
    """Just under the 5 kHz between channels, and no more than 1 % of the frequency."""
    return np.asarray(np.minimum(4.7e3, 0.01 * np.abs(carrier_hz)))
