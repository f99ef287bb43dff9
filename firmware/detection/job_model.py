"""The words of a source's job, bit for bit: its floor's cells, and the sums of its bins."""

from __future__ import annotations

from typing import Any

import numpy as np

from tridoa.base.kernel import kernel
from tridoa.estimator.hermitian import ENTRIES
from tridoa.estimator.job import FLOOR_CELLS, FLOOR_RANK, JOB_WORDS, MOST_FLOOR_CELLS, SIDE_OFFSETS
from tridoa.estimator.threshold import CELL_BINS
from tridoa.estimator.window import PEAK_OFFSETS
from tridoa.firmware.detection.peak_model import model_mirrored
from tridoa.firmware.formats import Ints, power_fraction
from tridoa.firmware.hdl.leading_model import model_bit_length

# Terms are aligned to the greatest exponent among them. With these bits below a mantissa's, that
# costs less than one of its steps in all.
GUARD_BITS = 6

MOST_STEPS = 15  # of the exponent, by which nothing is left of a term
FLOAT_BITS, FLOAT_BIAS = 23, 127  # the fraction and the exponent's bias in single precision

# A job's powers are this many octaves above |DFT / N|^2 in ADC steps. Then 1,024 frames of a 16-bit
# square wave stay under 2**42, and the processor can form third powers.
JOB_OCTAVES = 1

FIRST_POWER, FIRST_PEAK, FIRST_SIDE, FIRST_FLOOR, FLOOR_BINS = map(
    JOB_WORDS.index, ("power_below", "peak_xx", "side_xx", "floor_xx", "floor_bins")
)


@kernel
def floor_cells(levels: Ints, own: int, margin: int, chosen: Ints) -> int:
    """Fill `chosen` with the floor's cells, given one integration's peak levels, and count them."""
    quietest = chosen[:FLOOR_RANK]  # borrowed until the quartile is known
    for place in range(FLOOR_RANK):
        quietest[place] = 2**31 - 1
    for offset in FLOOR_CELLS:
        if 0 < own + offset < len(levels) - 1:
            level = levels[own + offset]
            for place in range(FLOOR_RANK):
                quietest[place], level = min(quietest[place], level), max(quietest[place], level)
    limit, count = quietest[-1] + margin, 0
    for offset in FLOOR_CELLS:
        usable = 0 < own + offset < len(levels) - 1 and count < MOST_FLOOR_CELLS
        if usable and levels[own + offset] <= limit:
            chosen[count] = own + offset
            count += 1
    return count


@kernel
def model_float(total: Any, octaves: int) -> int:
    """The bits of total * 2**octaves, cut to a float. A negative total is negated by inverting."""
    size = total ^ total >> 63
    place = model_bit_length(size) - 1
    fraction = size << FLOAT_BITS >> max(place, 0) & 2**FLOAT_BITS - 1
    word = (total >> 63) << 31 | place + octaves + FLOAT_BIAS << FLOAT_BITS | fraction
    return int(word) if size else 0


@kernel
def sum_bins(mantissa: Ints, exponent: Ints, bins: Ints, fraction: int, words: Ints) -> None:
    """Fill nine `words` with the floats of these bins' sum, over 2**fraction."""
    scale = 0
    for k in bins:
        scale = max(scale, exponent[k])
    for entry in range(len(words)):
        total = np.int64(0)
        for k in bins:
            steps = min(scale - exponent[k], MOST_STEPS)
            total += np.int64(mantissa[entry, k]) << GUARD_BITS >> 2 * steps
        words[entry] = model_float(total, 2 * scale - GUARD_BITS - fraction)


def job_fraction(frame_length: int) -> int:
    """A job's power is an entry of the matrix over 2**this."""
    return power_fraction(frame_length) - JOB_OCTAVES


@kernel
def fill_job(
    matrix: Ints,
    scale: Ints,
    levels: Ints,
    floor_margin: int,
    fraction: int,
    centre: int,
    near: Ints,
    job: Ints,
) -> None:
    """Fill in the powers, sums and floor_bins of a job, as the bits of floats. It spoils `near`."""
    count, cells = len(ENTRIES), near[MOST_FLOOR_CELLS * CELL_BINS :]
    for place in range(len(PEAK_OFFSETS)):
        k = near[place] = centre + PEAK_OFFSETS[place]
        trace = matrix[0, k] + matrix[1, k] + matrix[2, k]
        job[FIRST_POWER + place] = model_float(trace, 2 * scale[k] - fraction)
    sum_bins(matrix, scale, near[: len(PEAK_OFFSETS)], fraction, job[FIRST_PEAK:][:count])
    for place in range(len(SIDE_OFFSETS)):
        near[place] = model_mirrored(centre + SIDE_OFFSETS[place], len(scale))
    sum_bins(matrix, scale, near[: len(SIDE_OFFSETS)], fraction, job[FIRST_SIDE:][:count])
    used = CELL_BINS * floor_cells(levels, centre // CELL_BINS, floor_margin, cells)
    for place in range(used):
        near[place] = cells[place // CELL_BINS] * CELL_BINS + place % CELL_BINS
    sum_bins(matrix, scale, near[:used], fraction, job[FIRST_FLOOR:][:count])
    job[FLOOR_BINS] = model_float(used, 0)
