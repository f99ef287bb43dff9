"""The accumulator's sums and roundings, bit for bit, in loops that a compiler can vectorise."""

from __future__ import annotations

from typing import Any

import numpy as np

from tridoa.base.kernel import kernel
from tridoa.config.detection import MAX_AVERAGE
from tridoa.firmware.formats import (
    BOOST_BITS,
    CHANNELS,
    DROPPED_BITS,
    FACTOR_BITS,
    MANTISSA_BITS,
    PAIRS,
    Ints,
    log2,
)
from tridoa.firmware.hdl.leading_model import model_short_bit_length

# A first frame may fill 3/4 of the largest trace. Later ones take an exponent more, so
# they add at most 3/16, and a trace moves up an exponent before it would leave them no room.
# The top bits of its three terms tell: below FULL_TOPS, it is under 25/32.
TOP_SHIFT, FULL_TOPS = MANTISSA_BITS - 5, 23
SPARE_BITS = FACTOR_BITS - BOOST_BITS - 1  # parts this short need no exponent in any frame
# Products are rounded against the frame's number, bit-reversed. Plain rounding would make the same
# error in every frame of a steady tone; these errors cancel.
DITHER_BITS = log2(MAX_AVERAGE)
DITHER_SHIFT = DROPPED_BITS - DITHER_BITS
FIRST_DITHER = 1 << (DITHER_BITS - 1)
# A bin's parts are rounded likewise, against two of those bits that change only every 16 frames.
GUARD_BITS, NUDGE_SHIFT = 2, DITHER_BITS - 6
FIRST_NUDGE = 1 << (GUARD_BITS - 1)

DITHER = np.array(
    [
        (int(f"{n:0{DITHER_BITS}b}"[::-1], 2) ^ FIRST_DITHER) << DITHER_SHIFT
        for n in range(MAX_AVERAGE)
    ]
)


@kernel
def add_frame(parts: Ints, place: int, total: Ints, exponent: Ints, step: Ints) -> None:
    """Add the frame at this place in its integration to the mantissas (9, bins) and exponents.

    `parts` (6, bins or more) are each channel's two. It spoils them and `step`.
    """
    fresh = np.int32(place == 0)
    kept = np.int32(fresh - 1)  # a mask
    for k in range(len(exponent)):
        size = np.int32(0)
        for part in range(2 * CHANNELS):
            size = np.int32(size | parts[part, k] ^ parts[part, k] >> 31)
        needed = np.int32(model_short_bit_length(np.int32(size >> SPARE_BITS)) - fresh)
        tops = (total[0, k] >> TOP_SHIFT) + (total[1, k] >> TOP_SHIFT) + (total[2, k] >> TOP_SHIFT)
        least = np.int32(exponent[k] + (np.int32(tops) >= FULL_TOPS) & kept)
        chosen = max(needed, least)
        step[k], exponent[k] = (
            min(np.int32(2 * (chosen - exponent[k]) & kept), np.int32(31)),
            chosen,
        )
    dither = DITHER[place]
    nudge = np.int32((dither >> DITHER_SHIFT + NUDGE_SHIFT) % 2**GUARD_BITS ^ FIRST_NUDGE)
    for part in range(2 * CHANNELS):
        row = parts[part]
        for k in range(len(exponent)):
            up = np.int32(BOOST_BITS + GUARD_BITS - exponent[k])
            raised = np.int32(row[k] << (max(up, np.int32(0)) & 31))
            scaled = raised >> (max(np.int32(-up), np.int32(0)) & 31)
            row[k] = np.int32(scaled + nudge) >> GUARD_BITS
    for c in range(CHANNELS):
        re, im = parts[2 * c], parts[2 * c + 1]
        _add(total[c], step, fresh, re, re, 1, im, im, dither)
    for index, (a, b) in enumerate(PAIRS):
        a_re, a_im, b_re, b_im = parts[2 * a], parts[2 * a + 1], parts[2 * b], parts[2 * b + 1]
        _add(total[CHANNELS + 2 * index], step, fresh, a_re, b_re, 1, a_im, b_im, dither)
        _add(total[CHANNELS + 2 * index + 1], step, fresh, a_im, b_re, -1, a_re, b_im, dither)


@kernel
def _add(
    total: Ints, step: Ints, fresh: Any, a: Ints, b: Ints, sign: Any, c: Ints, d: Ints, dither: int
) -> None:
    for k in range(len(total)):
        product = np.int64(a[k]) * b[k] + np.int64(c[k]) * np.int32(sign * d[k])
        added = np.int32((product + dither) >> DROPPED_BITS)
        total[k] = added if fresh else (total[k] >> (step[k] & 31)) + added
