"""The window's coefficients and its rounding, bit for bit."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.estimator.window import shape
from tridoa.firmware.formats import (
    COEFFICIENT_FRACTION,
    WINDOW_GAIN,
    WINDOWED_FRACTION,
    Ints,
)
from tridoa.firmware.spectrum.fft_model import prescale

DROPPED_BITS = COEFFICIENT_FRACTION - WINDOWED_FRACTION
HALF = 1 << (DROPPED_BITS - 1)


@cache
def coefficients(frame_length: int) -> Ints:
    """The window as the hardware applies it."""
    weights = shape(frame_length) * prescale(frame_length) * WINDOW_GAIN
    return np.asarray(np.rint(weights * 2**COEFFICIENT_FRACTION), np.int32)


@kernel
def apply_window(
    samples: NDArray[np.int16], weights: Ints, bits: int, shift: int, out: Ints
) -> None:
    """One frame. All three arrays have each sample's channels in turn."""
    above, spare = np.int32(32 - bits - shift), np.int32(32 - bits)
    for n in range(len(out)):
        sample = np.int32(np.int32(np.int32(samples[n]) << above) >> spare)
        out[n] = (np.int64(sample) * weights[n] + HALF) >> DROPPED_BITS
