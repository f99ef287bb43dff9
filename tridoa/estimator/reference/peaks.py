"""The reference's detection: which bins are sources, and the matrices in and around each."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.config import Config
from tridoa.estimator import spurs, threshold
from tridoa.estimator.job import FLOOR_CELLS, FLOOR_RANK, MOST_FLOOR_CELLS, SIDE_OFFSETS
from tridoa.estimator.threshold import CELL_BINS, MASK_CELLS, REACH_CELLS
from tridoa.sky.geometry import Floats

Array = NDArray[Any]
EVERY_BIN = 0  # in place of the most sources that an integration may have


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
        self.limits = (
            1 + threshold.margin(average) * config.detection.threshold,
            spurs.DITHER_FLOOR / length * step_power,
            spurs.SPUR_CEILING * step_power,
            2.0**spurs.DYNAMIC_RANGE_OCTAVES * finer,
        )
        self.floor_ratio = threshold.floor_ratio(average)
        self.sidelobe_mask = 2.0 ** -np.array(threshold.mask_octaves())
        self.orders = np.array(spurs.product_orders(config))

    def find(self, matrix: Array, deciding: Array | None = None) -> Detections:
        """From matrices (integrations, 9, bins). If given, `deciding` makes every choice."""
        deciding = matrix if deciding is None else deciding
        rules = self.searched, self.sidelobe_mask, self.limits, self.orders, self.floor_ratio
        return Detections._make(_find(matrix, deciding, self.most, *rules))


@kernel
def _mirrored(index: int, count: int) -> int:
    """The spectrum of a real signal mirrors itself at both ends."""
    return -1 - index if index < 0 else min(index, 2 * count - 1 - index)


@kernel
def _cells(matrix: Array, peak: Array, peak_bin: Array, quiet: Array) -> None:
    """Each cell's strongest trace, where that lies, and the strongest of its quieter half."""
    power = np.empty(matrix.shape[2])
    for integration in range(len(matrix)):
        x, y, z = matrix[integration, 0], matrix[integration, 1], matrix[integration, 2]
        for k in range(len(power)):
            power[k] = x[k] + y[k] + z[k]
        power[1] *= 2**threshold.END_OCTAVES
        power[-1] *= 2**threshold.END_OCTAVES
        for cell in range(peak.shape[1]):
            k = cell * CELL_BINS
            a, b, c, d = power[k], power[k + 1], power[k + 2], power[k + 3]
            low, high = max(a, b), max(c, d)
            peak[integration, cell], quiet[integration, cell] = max(low, high), min(low, high)
            peak_bin[integration, cell] = k + (2 + (d > c) if high > low else 0 + (b > a))


@kernel
def _list(
    peak: Array,
    peak_bin: Array,
    quiet: Array,
    searched: Array,
    sidelobe_mask: Array,
    limits: tuple[float, ...],
    listed: Array,
    crowded: Array,
) -> None:
    """Put each integration's strongest sources in `listed`, and say whether there were more."""
    ratio, dither_floor, spur_ceiling, dynamic_range = limits
    cells, most = peak.shape[1], listed.shape[1]
    around, level = np.empty(cells + 2 * REACH_CELLS), np.empty(cells)
    below, above = np.empty(cells, np.int64), np.empty(cells, np.int64)
    for integration in range(len(peak)):
        power, bins, found, strongest = peak[integration], peak_bin[integration], 0, 0.0
        for place in range(len(around)):
            around[place] = quiet[integration, _mirrored(place - REACH_CELLS, cells)]
        for cell in range(cells):
            level[cell] = power[cell] / ratio
        level[0] /= 2**threshold.FIRST_CELL_OCTAVES
        _count_under(around, level, below)
        _count_under(around[REACH_CELLS + 1 :], level, above)
        for cell in range(cells):
            strongest = max(strongest, power[cell])
        for cell in range(cells):
            if (
                below[cell] + above[cell] < threshold.QUIET_IN_ALL
                or min(below[cell], above[cell]) < threshold.QUIET_EACH_SIDE
                or not searched[bins[cell]]
                or _in_sidelobe(power, bins, cell, sidelobe_mask)
                or power[cell] * dynamic_range < strongest
            ):
                continue
            faint = 0
            for step in range(2 * REACH_CELLS + 1):
                faint += step != REACH_CELLS and around[cell + step] < dither_floor
            if faint < REACH_CELLS or power[cell] >= spur_ceiling:
                _insert(listed[integration], min(found, most), bins[cell], power)
                found += 1
        crowded[integration] = found > most


@kernel
def _count_under(quiet: Array, level: Array, count: Array) -> None:
    """How many of the reference levels from each place on, within reach, are under that place's."""
    for cell in range(len(level)):
        under = 0
        for step in range(REACH_CELLS):
            under += quiet[np.uint64(cell + step)] < level[cell]
        count[cell] = under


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
def _flag_products(
    peak: Array, peak_bin: Array, orders: Array, integrations: Array, bins: Array, product: Array
) -> None:
    """Mark the weak sources that lie at a product of their integration's two strongest lines."""
    length, first, second = 2 * CELL_BINS * peak.shape[1], 0, 0
    for source in range(len(bins)):
        power, where = peak[integrations[source]], peak_bin[integrations[source]]
        if source == 0 or integrations[source] != integrations[source - 1]:
            first, second = _two_lines(power, where)
        own = power[bins[source] // CELL_BINS]
        if own * 10 ** (spurs.UNDER_FIRST_DB / 10) < power[first]:
            under_second = own * 10 ** (spurs.UNDER_SECOND_DB / 10) < power[second]
            for order in range(len(orders)):
                m, n = orders[order, 0], orders[order, 1]
                miss = (m * where[first] + n * where[second] - bins[source]) % length
                near = min(miss, length - miss) <= spurs.PRODUCT_REACH_BINS
                product[source] |= near and (n == 0 or under_second)


@kernel
def _two_lines(power: Array, bins: Array) -> tuple[int, int]:
    """The strongest cell, and the strongest that is not its skirt."""
    first, second, strongest = spurs.FIRST_LINE_CELL, 0, -1.0
    for cell in range(spurs.FIRST_LINE_CELL, len(power)):
        if power[cell] > strongest:
            first, strongest = cell, power[cell]
    skirt, strongest = strongest / 10 ** (spurs.SKIRT_DB / 10), -1.0
    for cell in range(spurs.FIRST_LINE_CELL, len(power)):
        if power[cell] > strongest:
            gap = abs(bins[cell] - bins[first])
            if gap > spurs.SKIRT_BINS or (gap > threshold.LOBE_BINS and power[cell] > skirt):
                second, strongest = cell, power[cell]
    return first, second


@kernel
def _gather(
    matrix: Array,
    peak: Array,
    ratio: float,
    integrations: Array,
    bins: Array,
    powers: Array,
    sums: Array,
) -> None:
    """Fill each source's three traces, and its peak, side and floor matrices."""
    _, entries, count = matrix.shape
    chosen = np.empty(MOST_FLOOR_CELLS, np.int64)
    for source in range(len(bins)):
        integration, k = integrations[source], bins[source]
        cells = _floor_cells(peak[integration], k // CELL_BINS, ratio, chosen)
        for offset in range(-1, 2):
            diagonal = matrix[integration, :3, k + offset]
            powers[source, offset + 1] = 0.0 + diagonal[0] + diagonal[1] + diagonal[2]
        for entry in range(entries):
            values = matrix[integration, entry]
            side = floor = 0.0
            for offset in SIDE_OFFSETS:
                side += values[_mirrored(k + offset, count)]
            for place in range(cells):
                for offset in range(CELL_BINS):
                    floor += values[chosen[place] * CELL_BINS + offset]
            sums[0, source, entry] = 0.0 + values[k - 1] + values[k] + values[k + 1]
            sums[1, source, entry] = side / len(SIDE_OFFSETS)
            sums[2, source, entry] = floor / (cells * CELL_BINS)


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
        usable = 0 < own + offset < len(power) - 1 and count < len(chosen)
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
    limits: tuple[float, ...],
    orders: Array,
    floor_ratio: float,
) -> tuple[Array, ...]:
    """The fields of `Detections`. One call, because threads wait for each other between calls."""
    shape = len(matrix), matrix.shape[2] // CELL_BINS
    peak, quiet, peak_bin = np.empty(shape), np.empty(shape), np.empty(shape, np.int64)
    _cells(deciding, peak, peak_bin, quiet)
    listed = np.full((len(matrix), len(searched) if most == EVERY_BIN else most), -1)
    crowded = np.zeros(len(matrix), np.bool_)
    if most == EVERY_BIN:
        for k in range(len(searched)):
            listed[:, k] = k if searched[k] else -1
    else:
        _list(peak, peak_bin, quiet, searched, sidelobe_mask, limits, listed, crowded)
    integrations, bins, count = np.empty(listed.size, np.int64), np.empty(listed.size, np.int64), 0
    full = np.empty(listed.size, np.bool_)
    for integration in range(len(listed)):
        for k in listed[integration]:
            if k >= 0:
                integrations[count], bins[count], full[count] = integration, k, crowded[integration]
                count += 1
    integrations, bins, product = integrations[:count], bins[:count], np.zeros(count, np.bool_)
    _flag_products(peak, peak_bin, orders, integrations, bins, product)
    powers, sums = np.empty((count, 3)), np.empty((3, count, matrix.shape[1]))
    _gather(matrix, peak, floor_ratio, integrations, bins, powers, sums)
    return integrations, bins, powers, sums[0], sums[1], sums[2], product, full[:count]
