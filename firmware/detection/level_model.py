"""Levels, which are logarithms of powers, and the detection's limits, bit for bit."""

from __future__ import annotations

from math import log2, log10
from typing import Any, NamedTuple

import numpy as np

from tridoa.base.kernel import kernel
from tridoa.estimator import threshold
from tridoa.estimator.spurs import DITHER_FLOOR, SPUR_CEILING
from tridoa.firmware.formats import power_fraction

# A step is 1.1 %, and the noise in a trace of 1,024 frames is 1.8 %.
FRACTION_BITS = 6
OCTAVE = 1 << FRACTION_BITS
LEADING_BITS = 7  # after a number's leading one, which decide its level's fraction
FRACTIONS = np.floor(
    OCTAVE * np.log2(1 + (np.arange(2**LEADING_BITS) + 0.5) / 2**LEADING_BITS)
).astype(np.int32)

ROW_SHIFT = 3  # averages within an eighth of an octave share a row, that of the least
# The scaled margin, as a level, lies within 16 octaves from 2**-LEAST_OCTAVES. A table with
# sixteen entries an octave adds one to it.
MARGIN_BITS, LEAST_OCTAVES, RATIO_SHIFT = 10, 6, 2
_MARGINS = (np.arange(2**MARGIN_BITS >> RATIO_SHIFT) + 0.5) * 2**RATIO_SHIFT / OCTAVE
RATIOS = np.rint(OCTAVE * np.log2(1 + 2 ** (_MARGINS - LEAST_OCTAVES))).astype(np.int64)


def of_db(decibels: float) -> int:
    """A ratio of powers as a difference of levels."""
    return round(OCTAVE * decibels / (10 * log10(2)))


@kernel
def model_level(value: Any, octaves: Any) -> int:
    """OCTAVE log2(value 2**octaves), for a value that a float holds exactly. Zero counts as one."""
    word = np.float32(max(np.int32(value), np.int32(1))).view(np.int32)
    leading = np.uint32(word >> 23 - LEADING_BITS & 2**LEADING_BITS - 1)
    return int(np.int32(((word >> 23) - 127 + octaves) * OCTAVE + FRACTIONS[leading]))


class Levels(NamedTuple):
    """The fields of `Formats.limits`."""

    ratio: int  # of a peak over a reference level
    floor: int  # of a floor cell's peak over the lower quartile
    dither: int  # reference levels under this mean an undithered ADC
    spur: int  # whose spurs stay under this


def model_limits(frame_length: int, average: int, scale_code: int) -> Levels:
    """What `Limits` settles on."""
    frames, row = model_level(average, 0), limit_row(_least_alike(average))
    margin = (row["margin"] + model_level(scale_code, 0)) % 2**MARGIN_BITS
    dither, spur = (frames + offset for offset in spur_levels(frame_length))
    return Levels(int(RATIOS[margin >> RATIO_SHIFT]), row["floor"], dither, spur)


def row_number(average: int) -> int:
    return model_level(average, 0) >> ROW_SHIFT


def _least_alike(average: int) -> int:
    while average > 1 and row_number(average - 1) == row_number(average):
        average -= 1
    return average


def limit_row(average: int) -> dict[str, int]:
    octaves = log2(threshold.margin(average)) + LEAST_OCTAVES - threshold.SCALE_FRACTION
    return {
        "margin": round(OCTAVE * octaves) % 2**MARGIN_BITS,
        "floor": round(OCTAVE * log2(threshold.floor_ratio(average))),
    }


def spur_levels(frame_length: int) -> list[int]:
    """The dither floor and the spur ceiling of one frame."""
    powers = (DITHER_FLOOR / frame_length, SPUR_CEILING)
    return [round(OCTAVE * (log2(power) + power_fraction(frame_length))) for power in powers]
