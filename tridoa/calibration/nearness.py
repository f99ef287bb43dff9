"""Sources that are too near for their wave to be plane.

A near source also has a field along the line of sight, which depends on how its own antenna is
turned. That is not known, so it cannot be modelled: it is left out, or counted as an error.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.calibration.sightings import Sighting
from tridoa.calibration.sources import KnownSource
from tridoa.sky.patterns.wires import LIGHT_M_PER_S

MAX_ERROR = np.radians(1.0)


def far_enough(
    seen: Iterable[Sighting], sources: Sequence[KnownSource], names: list[str], extent_m: float
) -> tuple[list[Sighting], float]:
    """Those that can be used, and the mean square angle by which their nearness may mislead.

    `extent_m` is how far the antennas reach from the origin, which over a ground is their height.
    """
    kept, errors, worst = [], [], (0.0, "")
    for each in seen:
        range_m = sources[each.source].range_m or np.inf
        size_m = np.hypot(LIGHT_M_PER_S / (2 * np.pi * each.frequency_hz), extent_m)
        if size_m / range_m <= MAX_ERROR:
            kept.append(each)
            errors.append(size_m / range_m)
        elif size_m > worst[0]:
            cause = (
                f"{names[each.source]} is {range_m:g} m away, and at {each.frequency_hz / 1e6:.3g} "
                f"MHz the least range is {np.ceil(size_m / MAX_ERROR):.0f} m"
            )
            worst = size_m, cause
    if worst[0] and not kept:
        raise TridoaError(f"every source is in the near field: {worst[1]}")
    if worst[0]:
        log.warning("left out what lies in the near field: %s", worst[1])
    return kept, float(np.sum(np.square(errors)) / max(len(errors), 1))
