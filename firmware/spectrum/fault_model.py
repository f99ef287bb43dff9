"""The faults that the monitor and the sequencer find, bit for bit."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.firmware.formats import CHANNELS, Ints
from tridoa.results.flags import Flag

CLIPPED, DEAD = int(Flag.CLIPPED), int(Flag.DEAD)
MARKS = int(Flag.CLIPPED | Flag.GAP)  # the faults that come with a sample

# A channel is dead if it has under 2**-QUIET_BITS of the power in three quarters of the bins. A
# source along an antenna silences it too, but in a few bins only.
QUIET_BITS = 5


@kernel
def frame_faults(samples: NDArray[np.int16], lowest: int, highest: int) -> int:
    """The faults of one frame (N * 3,), apart from its marks."""
    low = high = samples[0]
    for n in range(len(samples)):
        low, high = min(low, samples[n]), max(high, samples[n])
    faults = CLIPPED if low <= lowest or high >= highest else 0
    for channel in range(CHANNELS):
        n = channel
        while n < len(samples) and samples[n] == samples[channel]:
            n += CHANNELS
        if n >= len(samples):
            faults |= DEAD
    return faults


@kernel
def model_dead(mantissa: Ints) -> int:
    """DEAD or 0, for an integration's (9, bins)."""
    x, y, z = mantissa[0], mantissa[1], mantissa[2]
    quiet_x = quiet_y = quiet_z = np.int32(0)
    for k in range(len(x)):
        share = np.int32(x[k] + y[k] + z[k]) >> QUIET_BITS
        quiet_x = np.int32(quiet_x + (x[k] < np.int32(share)))
        quiet_y = np.int32(quiet_y + (y[k] < np.int32(share)))
        quiet_z = np.int32(quiet_z + (z[k] < np.int32(share)))
    return DEAD if 4 * max(quiet_x, quiet_y, quiet_z) >= 3 * len(x) else 0
