"""Which bins are sources, bit for bit: cells, peaks, their order, and mixing products."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.estimator import spurs
from tridoa.estimator.spurs import (
    DYNAMIC_RANGE_OCTAVES,
    FIRST_LINE_CELL,
    PRODUCT_REACH_BINS,
    SKIRT_BINS,
)
from tridoa.estimator.threshold import (
    CELL_BINS,
    END_BINS,
    END_OCTAVES,
    FIRST_CELL_OCTAVES,
    LOBE_BINS,
    MASK_CELLS,
    QUIET_EACH_SIDE,
    QUIET_IN_ALL,
    REACH_CELLS,
)
from tridoa.firmware.detection.level_model import FRACTION_BITS, OCTAVE, model_level, of_db
from tridoa.firmware.formats import Ints

FIRST_CELL_LEVELS = FIRST_CELL_OCTAVES * OCTAVE

UNDER_FIRST, UNDER_SECOND = of_db(spurs.UNDER_FIRST_DB), of_db(spurs.UNDER_SECOND_DB)
SKIRT = of_db(spurs.SKIRT_DB)


@kernel
def fill_cells(
    mantissa: Ints, exponent: Ints, levels: Ints, peak: Ints, peak_bin: Ints, quiet: Ints
) -> None:
    """From one integration, fill each bin's `levels`, and then three arrays (cells,).

    They are the level of each cell's strongest bin, that bin's number, and the level of the
    strongest bin in its quieter half.
    """
    x, y, z = mantissa[0], mantissa[1], mantissa[2]
    for k in range(len(x)):
        levels[k] = model_level(x[k] + y[k] + z[k], 2 * exponent[k])
    levels[1] += END_OCTAVES << FRACTION_BITS
    levels[len(x) - 1] += END_OCTAVES << FRACTION_BITS
    for cell in range(len(peak)):
        k = cell * CELL_BINS
        a, b, c, d = levels[k], levels[k + 1], levels[k + 2], levels[k + 3]
        low, high = max(a, b), max(c, d)
        peak[cell], quiet[cell] = max(low, high), min(low, high)
        peak_bin[cell] = k + (2 + (d > c) if high > low else 0 + (b > a))


@kernel
def model_mirrored(index: int, count: int) -> int:
    """`formats.mirrored`, for this many bins or cells."""
    return -1 - index if index < 0 else min(index, 2 * count - 1 - index)


@kernel
def _model_inward(k: int, cells: int) -> int:
    """Where a peak is taken to lie, for its sidelobe mask."""
    return min(max(k, END_BINS), cells * CELL_BINS - 1 - END_BINS)


@kernel
def find_peaks(
    levels: Ints,
    bins: Ints,
    around: Ints,
    searched: NDArray[np.bool_],
    sidelobe_mask: NDArray[np.int64],
    limits: NDArray[np.int64],
    found: Ints,
) -> None:
    """Set `found` for the cells that are peaks. `limits` are `Levels`.

    `around` has the cells' reference levels, with room for REACH_CELLS more at each end.
    """
    ratio, dither, spur, cells, loudest = limits[0], limits[2], limits[3], len(levels), np.int32(0)
    for step in range(REACH_CELLS):
        for place in (step, REACH_CELLS + cells + step):
            around[place] = around[REACH_CELLS + model_mirrored(place - REACH_CELLS, cells)]
    for cell in range(cells):
        bar = np.int32(levels[cell] - ratio - (cell == 0) * FIRST_CELL_LEVELS)
        below = above = np.int32(0)
        for step in range(REACH_CELLS):
            below = np.int32(below + (around[np.uint64(cell + step)] < bar))
            above = np.int32(above + (around[np.uint64(cell + step + REACH_CELLS + 1)] < bar))
        found[cell] = (min(below, above) >= QUIET_EACH_SIDE) & (below + above >= QUIET_IN_ALL)
        loudest = max(loudest, levels[cell])
    for cell in range(cells):
        if not found[cell]:
            continue
        own, in_sidelobe, silent = levels[cell], False, 0
        for other in range(max(cell - MASK_CELLS, 0), min(cell + MASK_CELLS + 1, cells)):
            distance = _model_inward(bins[other], cells) - _model_inward(bins[cell], cells)
            skirt = levels[other] - sidelobe_mask[abs(distance)] * OCTAVE
            in_sidelobe |= skirt + (other < cell) > own
        for step in range(2 * REACH_CELLS + 1):
            silent += step != REACH_CELLS and around[cell + step] < dither
        found[cell] = (
            searched[bins[cell]]
            and not in_sidelobe
            and (own >> FRACTION_BITS) + DYNAMIC_RANGE_OCTAVES > loudest >> FRACTION_BITS
            and (silent < REACH_CELLS or own >= spur)
        )


@kernel
def rank_peaks(levels: Ints, bins: Ints, found: Ints, listed: NDArray[np.int64]) -> int:
    """Put the bins of the strongest peaks in `listed`, and count all the peaks."""
    count = 0
    for cell in range(len(levels)):
        if found[cell]:
            place = min(count, len(listed))
            while place > 0 and levels[listed[place - 1] // CELL_BINS] < levels[cell]:
                if place < len(listed):
                    listed[place] = listed[place - 1]
                place -= 1
            if place < len(listed):
                listed[place] = bins[cell]
            count += 1
    return count


@kernel
def flag_products(
    levels: Ints,
    where: Ints,
    orders: NDArray[np.int64],
    bins: NDArray[np.int64],
    product: NDArray[np.bool_],
) -> None:
    """Set `product` for the sources in `bins` that may be one."""
    first, second, loudest = 0, 0, levels[0]
    for cell in range(len(levels)):
        loudest = max(loudest, levels[cell])
    for source in range(len(bins)):
        own, product[source] = levels[bins[source] // CELL_BINS], False
        if own + UNDER_FIRST >= loudest:  # as most are, which spares the search for the lines
            continue
        if not first:
            first, second = _model_lines(levels, where)
        if own + UNDER_FIRST < levels[first]:
            for order in range(len(orders)):
                m, n = orders[order, 0], orders[order, 1]
                miss = bins[source] + PRODUCT_REACH_BINS - m * where[first] - n * where[second]
                near = miss % (2 * CELL_BINS * len(levels)) <= 2 * PRODUCT_REACH_BINS
                product[source] |= near and (n == 0 or own + UNDER_SECOND < levels[second])


@kernel
def _model_lines(levels: Ints, bins: Ints) -> tuple[int, int]:
    first, second, best = 0, 0, -1
    for cell in range(FIRST_LINE_CELL, len(levels)):
        if levels[cell] > best:
            first, best = cell, levels[cell]
    skirt, best = best - SKIRT, -1
    for cell in range(FIRST_LINE_CELL, len(levels)):
        reach = LOBE_BINS if levels[cell] > skirt else SKIRT_BINS
        if levels[cell] > best and abs(bins[cell] - bins[first]) > reach:
            second, best = cell, levels[cell]
    return first, second
