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
def fill_cells(mantissa: Ints, exponent: Ints, peak: Ints, peak_bin: Ints, quiet: Ints) -> None:
    """Fill three arrays (integrations, cells).

    They are the level of each cell's strongest bin, that bin's number, and the level of the
    strongest bin in its quieter half.
    """
    levels = np.empty(exponent.shape[1], np.int32)
    for record in range(len(mantissa)):
        x, y, z = mantissa[record, 0], mantissa[record, 1], mantissa[record, 2]
        for k in range(len(levels)):
            levels[k] = model_level(x[k] + y[k] + z[k], 2 * exponent[record, k])
        levels[1] += END_OCTAVES << FRACTION_BITS
        levels[-1] += END_OCTAVES << FRACTION_BITS
        for cell in range(peak.shape[1]):
            k = cell * CELL_BINS
            a, b, c, d = levels[k], levels[k + 1], levels[k + 2], levels[k + 3]
            low, high = max(a, b), max(c, d)
            peak[record, cell], quiet[record, cell] = max(low, high), min(low, high)
            peak_bin[record, cell] = k + (2 + (d > c) if high > low else 0 + (b > a))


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
    level: Ints,
    peak_bin: Ints,
    quiet: Ints,
    searched: NDArray[np.bool_],
    sidelobe_mask: NDArray[np.int64],
    limits: NDArray[np.int64],
    found: NDArray[np.bool_],
) -> None:
    """Set `found` (integrations, cells) for the cells that are peaks. `limits` are `Levels`."""
    ratio, _, dither, spur = limits
    cells = level.shape[1]
    around = np.empty(cells + 2 * REACH_CELLS, np.int32)
    counts = np.empty((2, cells), np.int32)
    for record in range(len(level)):
        levels, bins, loudest = level[record], peak_bin[record], 0
        for place in range(len(around)):
            around[place] = quiet[record, model_mirrored(place - REACH_CELLS, cells)]
        for cell in range(cells):
            loudest = max(loudest, levels[cell])
        for side in range(2):
            near, count = around[side * (REACH_CELLS + 1) :], counts[side]
            for cell in range(cells):
                bar, total = np.int32(levels[cell] - ratio - (cell == 0) * FIRST_CELL_LEVELS), 0
                for step in range(REACH_CELLS):
                    total += near[cell + step] < bar
                count[cell] = total
        for cell in range(cells):
            below, above, own = counts[0, cell], counts[1, cell], levels[cell]
            if min(below, above) < QUIET_EACH_SIDE or below + above < QUIET_IN_ALL:
                continue
            in_sidelobe, silent = False, 0
            for other in range(max(cell - MASK_CELLS, 0), min(cell + MASK_CELLS + 1, cells)):
                distance = _model_inward(bins[other], cells) - _model_inward(bins[cell], cells)
                skirt = levels[other] - sidelobe_mask[abs(distance)] * OCTAVE
                in_sidelobe |= skirt + (other < cell) > own
            for step in range(2 * REACH_CELLS + 1):
                silent += step != REACH_CELLS and around[cell + step] < dither
            found[record, cell] = (
                searched[bins[cell]]
                and not in_sidelobe
                and (own >> FRACTION_BITS) + DYNAMIC_RANGE_OCTAVES > loudest >> FRACTION_BITS
                and (silent < REACH_CELLS or own >= spur)
            )


@kernel
def rank_peaks(
    level: Ints,
    peak_bin: Ints,
    found: NDArray[np.bool_],
    listed: NDArray[np.int64],
    crowded: NDArray[np.bool_],
) -> None:
    """Put the strongest bins in `listed` (integrations, most), and say whether there were more."""
    most = listed.shape[1]
    levels, bins = np.empty(most + 1, np.int32), np.empty(most + 1, np.int32)
    for record in range(len(level)):
        count = 0
        for cell in range(level.shape[1]):
            if found[record, cell]:
                place = min(count, most)
                while place > 0 and levels[place - 1] < level[record, cell]:
                    levels[place], bins[place] = levels[place - 1], bins[place - 1]
                    place -= 1
                levels[place], bins[place] = level[record, cell], peak_bin[record, cell]
                count += 1
        for place in range(min(count, most)):
            listed[record, place] = bins[place]
        crowded[record] = count > most


@kernel
def flag_products(
    level: Ints,
    peak_bin: Ints,
    orders: NDArray[np.int64],
    records: NDArray[np.int64],
    bins: NDArray[np.int64],
    product: NDArray[np.bool_],
) -> None:
    """Set `product` for the sources, in order of their integrations, that may be one."""
    cells, first, second = level.shape[1], 0, 0
    for source in range(len(bins)):
        levels, where = level[records[source]], peak_bin[records[source]]
        if source == 0 or records[source] != records[source - 1]:
            first, second = _model_lines(levels, where)
        own = levels[bins[source] // CELL_BINS]
        if own + UNDER_FIRST < levels[first]:
            for order in range(len(orders)):
                m, n = orders[order, 0], orders[order, 1]
                miss = bins[source] + PRODUCT_REACH_BINS - m * where[first] - n * where[second]
                near = miss % (2 * CELL_BINS * cells) <= 2 * PRODUCT_REACH_BINS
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
