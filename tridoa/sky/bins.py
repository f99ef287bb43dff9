"""The bin that a row lies in, and how far from its carrier a station's own lines lie."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.config import Config
from tridoa.results.rows import Rows
from tridoa.sky.geometry import Floats


def bins_of(rows: Rows, config: Config) -> NDArray[np.intp]:
    """From 0 to half the frame's length."""
    place = (rows["frequency_hz"] - config.first_hz) / config.bin_hz
    return np.asarray(np.rint(place).clip(0, config.core.frame_length // 2), np.intp)


def sideband_hz(carrier_hz: ArrayLike) -> Floats:
    """Just under the 5 kHz between channels, and no more than 1 % of the frequency."""
    return np.asarray(np.minimum(4.7e3, 0.01 * np.abs(carrier_hz)))
