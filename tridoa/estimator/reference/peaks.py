"""The reference's detection: which bins are sources, and the matrices in and around each."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel, scratch
from tridoa.config import Config
from tridoa.estimator import spurs, threshold
from tridoa.estimator.job import FLOOR_CELLS, FLOOR_RANK, MOST_FLOOR_CELLS, SIDE_OFFSETS
from tridoa.estimator.threshold import (
    CELL_BINS,
    MASK_CELLS,
    QUIET_EACH_SIDE,
    QUIET_IN_ALL,
    REACH_CELLS,
)
from tridoa.sky.geometry import Floats

Array = NDArray[Any]
EVERY_BIN = 0  # in place of the most sources that an integration may have
END_GAIN, FIRST_CELL_GAIN = 2**threshold.END_OCTAVES, 2**threshold.FIRST_CELL_OCTAVES
UNDER_FIRST, UNDER_SECOND = 10 ** (spurs.UNDER_FIRST_DB / 10), 10 ** (spurs.UNDER_SECOND_DB / 10)
SKIRT = 10 ** (spurs.SKIRT_DB / 10)


class Detections(NamedTuple):
    """In the order in which they are reported. Matrices are nine entries, as `Spectra` has them."""

    integration: NDArray[np.int64]
    bins: NDArray[np.int64]
    powers: Floats  # (sources, 3): the traces of the bin below, the bin, and the bin above
    peak: Floats  # the sum of those three bins
    side: Floats  # the mean of the eight bins on each side of them
    floor: Floats  # the mean of the quiet cells around them
    product: NDArray[np.bool_]
    crowded: NDArray[np.bool_]


class Peaks:
    """Finds the sources of integrations, in samples so many times `finer` than the ADC's."""

    def __init__(self, config: Config, average: int, finer: int = 1) -> None:
        length = config.core.frame_length
        self.most = EVERY_BIN if config.detection.every_bin else config.core.max_sources
        bins = np.arange(length // 2)
        low, high = (round((hz - config.first_hz) / config.bin_hz) for hz in config.instrument.band)
        self.searched = (bins >= max(low, 2)) & (bins <= min(high, len(bins) - 2))
        for span in config.detection.mask_hz:
            start, stop = (np.array(span) - config.first_hz) / config.bin_hz
            self.searched &= (bins < np.floor(start)) | (bins > np.ceil(stop))
        step_power = average * 4.0**config.instrument.adc_shift / finer**2
        self.limits = np.array(
            [
                1 + threshold.margin(average) * config.detection.threshold,
                spurs.DITHER_FLOOR / length * step_power,
                spurs.SPUR_CEILING * step_power,
                2.0**spurs.DYNAMIC_RANGE_OCTAVES * finer,
            ]
        )
        self.floor_ratio = threshold.floor_ratio(average)
        self.sidelobe_mask = 2.0 ** -np.array(threshold.mask_octaves())
        self.orders = np.array(spurs.product_orders(config))

    def find(self, matrix: Array, deciding: Array | None = None) -> Detections:
        """From matrices (integrations, 9, bins). If given, `deciding` makes every choice."""
        matrix, half = np.ascontiguousarray(matrix), len(self.searched)
        deciding, size = (
            matrix if deciding is None else deciding,
            len(matrix) * min(self.most or half, half),
        )
        rules = self.searched, self.sidelobe_mask, self.limits, self.orders, self.floor_ratio
        work = scratch("peaks", (3, half), np.float64), scratch("peaks", (3, half), np.int64)
        places, marks = np.empty((2, size), np.int64), np.empty((2, size), np.bool_)
        powers, sums = np.empty((size, 3)), np.empty((3, size, 9))
        n = _find(matrix, deciding, self.most, *rules, *work, places, powers, sums, marks)
        matrices = sums[0, :n], sums[1, :n], sums[2, :n]
        return Detections(
            places[0, :n], places[1, :n], powers[:n], *matrices, marks[0, :n], marks[1, :n]
        )


@kernel
def _mirrored(index: int, count: int) -> int:
    """The spectrum of a real signal mirrors itself at both ends."""
    return -1 - index if index < 0 else min(index, 2 * count - 1 - index)


@kernel
def _cells(matrix: Array, power: Array, peak: Array, peak_bin: Array, quiet: Array) -> None:
    """Each bin's trace; each cell's strongest, where it lies, and that of its quieter half."""
    x, y, z = matrix[0], matrix[1], matrix[2]
    for k in range(len(power)):
        power[k] = x[k] + y[k] + z[k]
    power[1] *= END_GAIN
    power[-1] *= END_GAIN
    for cell in range(len(peak)):
        k = cell * CELL_BINS
        a, b, c, d = power[k], power[k + 1], power[k + 2], power[k + 3]
        low, high = max(a, b), max(c, d)
        peak[cell], quiet[cell] = max(low, high), min(low, high)
        peak_bin[cell] = k + (2 + (d > c) if high > low else 0 + (b > a))


@kernel
def _list(
    power: Array,
    bins: Array,
    around: Array,
    searched: Array,
    sidelobe_mask: Array,
    limits: Array,
    stands: Array,
    listed: Array,
) -> int:
    """Put the strongest sources in `listed`, and count all of them.

    `around` has the cells' reference levels, with room for REACH_CELLS more at each end.
    """
    ratio, dither_floor, spur_ceiling, dynamic_range = limits[0], limits[1], limits[2], limits[3]
    cells, found, strongest = len(power), 0, _strongest(power)
    for step in range(REACH_CELLS):
        for place in (step, REACH_CELLS + cells + step):
            around[place] = around[REACH_CELLS + _mirrored(place - REACH_CELLS, cells)]
    for cell in range(cells):
        level, below, above = power[cell] / (ratio if cell else ratio * FIRST_CELL_GAIN), 0, 0
        for step in range(REACH_CELLS):
            below += around[np.uint64(cell + step)] < level
            above += around[np.uint64(cell + step + REACH_CELLS + 1)] < level
        stands[cell] = (min(below, above) >= QUIET_EACH_SIDE) & (below + above >= QUIET_IN_ALL)
    for cell in range(cells):
        if (
            not (stands[cell] and searched[bins[cell]])
            or _in_sidelobe(power, bins, cell, sidelobe_mask)
            or power[cell] * dynamic_range < strongest
        ):
            continue
        faint = 0
        for step in range(2 * REACH_CELLS + 1):
            faint += step != REACH_CELLS and around[cell + step] < dither_floor
        if faint < REACH_CELLS or power[cell] >= spur_ceiling:
            _insert(listed, min(found, len(listed)), bins[cell], power)
            found += 1
    return found


@kernel
def _strongest(power: Array) -> Any:
    """Positive floats rank as their bits do, and only a search among integers is vectorised."""
    bits, most = power.view(np.int64), 0
    for cell in range(len(bits)):
        most = max(most, bits[cell])
    return np.int64(most).view(np.float64)


@kernel
def _in_sidelobe(power: Array, bins: Array, cell: int, sidelobe_mask: Array) -> bool:
    """Whether a cell's peak may be the leakage of another's. Of two equals, the lower stands."""
    low, high = threshold.END_BINS, len(power) * CELL_BINS - 1 - threshold.END_BINS
    for other in range(max(cell - MASK_CELLS, 0), min(cell + MASK_CELLS + 1, len(power))):
        distance = min(max(bins[other], low), high) - min(max(bins[cell], low), high)
        skirt = power[other] * sidelobe_mask[abs(distance)]
        if skirt > power[cell] or (skirt == power[cell] and other < cell):
            return True
    return False


@kernel
def _insert(listed: Array, place: int, k: int, power: Array) -> None:
    """Put bin k behind those before `place` that are at least as strong."""
    while place > 0 and power[listed[place - 1] // CELL_BINS] < power[k // CELL_BINS]:
        if place < len(listed):
            listed[place] = listed[place - 1]
        place -= 1
    if place < len(listed):
        listed[place] = k


@kernel
def _flag_products(power: Array, where: Array, orders: Array, bins: Array, product: Array) -> None:
    """Mark the weak sources that lie at a product of the two strongest lines."""
    length, first, second, strongest = 2 * CELL_BINS * len(power), 0, 0, _strongest(power)
    for source in range(len(bins)):
        own, product[source] = power[bins[source] // CELL_BINS], False
        if own * UNDER_FIRST >= strongest:  # as most are, which spares the search for the lines
            continue
        if not first:
            first, second = _two_lines(power, where)
        if own * UNDER_FIRST < power[first]:
            for order in range(len(orders)):
                m, n = orders[order, 0], orders[order, 1]
                miss = (m * where[first] + n * where[second] - bins[source]) % length
                near = min(miss, length - miss) <= spurs.PRODUCT_REACH_BINS
                product[source] |= near and (n == 0 or own * UNDER_SECOND < power[second])


@kernel
def _two_lines(power: Array, bins: Array) -> tuple[int, int]:
    """The strongest cell, and the strongest that is not its skirt."""
    first, second, strongest = spurs.FIRST_LINE_CELL, 0, -1.0
    for cell in range(spurs.FIRST_LINE_CELL, len(power)):
        if power[cell] > strongest:
            first, strongest = cell, power[cell]
    skirt, strongest = strongest / SKIRT, -1.0
    for cell in range(spurs.FIRST_LINE_CELL, len(power)):
        if power[cell] > strongest:
            gap = abs(bins[cell] - bins[first])
            if gap > spurs.SKIRT_BINS or (gap > threshold.LOBE_BINS and power[cell] > skirt):
                second, strongest = cell, power[cell]
    return first, second


@kernel
def _gather(matrix: Array, k: int, cells: Array, source: int, powers: Array, sums: Array) -> None:
    """Fill a source's three traces, and its peak and side matrices, and the floor of `cells`."""
    for place in range(3):
        near = k - 1 + place
        powers[source, place] = 0.0 + matrix[0, near] + matrix[1, near] + matrix[2, near]
    for entry in range(len(matrix)):
        values, side, floor = matrix[entry], 0.0, 0.0
        for offset in SIDE_OFFSETS:
            side += values[_mirrored(k + offset, len(values))]
        for cell in cells:
            for offset in range(CELL_BINS):
                floor += values[cell * CELL_BINS + offset]
        sums[0, source, entry] = 0.0 + values[k - 1] + values[k] + values[k + 1]
        sums[1, source, entry] = side / len(SIDE_OFFSETS)
        sums[2, source, entry] = floor / (len(cells) * CELL_BINS)


@kernel
def _floor_cells(power: Array, own: int, ratio: float, chosen: Array) -> int:
    """Fill `chosen` with the cells that are not much above the lower quartile, and count them.

    The first and last cell of the spectrum hold an ADC's offsets, and are never used.
    """
    quartile = np.inf
    for offset in FLOOR_CELLS:
        if 0 < own + offset < len(power) - 1:
            rank = 0
            for other in FLOOR_CELLS:
                rank += (
                    0 < own + other < len(power) - 1 and power[own + other] <= power[own + offset]
                )
            if rank >= FLOOR_RANK:
                quartile = min(quartile, power[own + offset])
    count = 0
    for offset in FLOOR_CELLS:
        usable = 0 < own + offset < len(power) - 1 and count < MOST_FLOOR_CELLS
        if usable and power[own + offset] <= quartile * ratio:
            chosen[count] = own + offset
            count += 1
    return count


@kernel
def _find(
    matrix: Array,
    deciding: Array,
    most: int,
    searched: Array,
    sidelobe_mask: Array,
    limits: Array,
    orders: Array,
    floor_ratio: float,
    floats: Array,
    integers: Array,
    places: Array,
    powers: Array,
    sums: Array,
    marks: Array,
) -> int:
    """Fill in the fields of `Detections`, some of which share an array, and count the sources."""
    peak, around, count = floats[1, : len(searched) // CELL_BINS], floats[2], 0
    peak_bin, stands, chosen = integers[0], integers[1], integers[2]
    for integration in range(len(matrix)):
        _cells(deciding[integration], floats[0], peak, peak_bin, around[REACH_CELLS:])
        bins, own = places[1, count:], 0
        if most == EVERY_BIN:
            for k in range(len(searched)):
                bins[own] = k
                own += searched[k]
        else:
            own = _list(
                peak, peak_bin, around, searched, sidelobe_mask, limits, stands, bins[:most]
            )
        bins = bins[: min(own, most or own)]
        _flag_products(peak, peak_bin, orders, bins, marks[0, count:])
        for k in bins:
            places[0, count], marks[1, count] = integration, own > len(bins)
            cells = chosen[: _floor_cells(peak, k // CELL_BINS, floor_ratio, chosen)]
            _gather(matrix[integration], k, cells, count, powers, sums)
            count += 1
    return count
