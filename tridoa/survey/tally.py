"""Running sums of rows, for each bin and direction, in memory that the band bounds."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows
from tridoa.sky.bins import bins_of
from tridoa.sky.directions import Frame, directions
from tridoa.sky.geometry import Floats

DIRECTIONS = 8  # told apart in one bin; any more join the nearest
NOT_VALID, PLATFORM = DIRECTIONS, DIRECTIONS + 1  # the places of a bin's two other tallies
SAME_DEG = 8.0  # a row this near a tally's first, or within 4 sigma, joins it
BEST_SIGMA_DEG = 1e-3  # bounds the weight of a row
SAMPLED = 1024  # integrations in which each tally's presence is noted
BATCH = 8192  # rows are held until there are this many
SOURCE_DB = 12  # over the noise in its bins: a row of every bin that is weaker may be noise
SPOILT = Flag.CLIPPED | Flag.GAP | Flag.DEAD | Flag.FAULT
IGNORED = SPOILT | Flag.PRODUCT

# An emitter has two candidate directions. Each direction k of a valid row adds to the one that it
# matches, with a weight w = 1 / sigma^2, in radians.
CANDIDATE = np.dtype(
    [
        ("rows", float),
        ("weight", float),
        ("circularity", float),
        ("toward", float, 3),  # w k, in the frame in which sources stay put
        ("seen", float, 3),  # w k, in the antennas' frame
    ]
)
SUMS = np.dtype(
    [
        ("rows", float),
        ("power", float),
        ("snr", float),
        ("power_hz", float),  # power times frequency
        ("degree", float),  # of polarisation
        ("located", float),  # the valid rows, which alone make the rest
        ("weight", float),
        ("systematic", float),  # w systematic^2
        ("size", float),  # w size
        ("candidates", CANDIDATE, 2),
    ]
)
WIDTH = SUMS.itemsize // 8


class Tallies:
    """A tally is of a bin's valid rows from one direction, its platform line, or its other rows."""

    def __init__(self, config: Config, integrations: int, frame: Frame) -> None:
        self._config, self._frame = config, frame
        self.table = np.full((config.core.frame_length // 2 + 1, DIRECTIONS + 2), -1, np.int32)
        self.failed = np.zeros(len(self.table), np.int64)  # each bin's rows with no direction
        self._count, self._held, self._waiting = 0, list[tuple[Rows, NDArray[np.int64]]](), 0
        self.sums, self._seeds = np.zeros((1, WIDTH)), np.zeros((1, 6))
        self.span = np.zeros((1, 2), np.int64)  # minus the first integration, and the last
        self.present = np.zeros((1, SAMPLED // 8), np.uint8)  # a bit for each sampled integration
        self._sampled = np.sort(
            np.random.default_rng(0).choice(integrations, min(integrations, SAMPLED), False)
        )
        self.spoilt_integrations = 0

    def add(self, rows: Rows, integration: NDArray[np.int64]) -> None:
        """Take the rows of whole integrations, and the number of each one's integration."""
        is_failed = (rows["valid"] == 0) & (rows["flags"] & (IGNORED | Flag.ATTITUDE) == 0)
        kept = np.ones(len(rows), bool)
        if self._config.detection.every_bin:  # most of whose rows are the noise between sources
            is_failed &= rows["snr_db"] > SOURCE_DB - 10 * np.log10(len(self.table))
            kept = (rows["valid"] == 1) | (rows["flags"] & SPOILT != 0)
            kept |= rows["flags"] == Flag.PLATFORM
        np.add.at(self.failed, bins_of(rows, self._config)[is_failed], 1)
        rows = rows[kept]
        self._held.append((rows, integration[kept]))
        self._waiting += len(rows) + 1
        if self._waiting >= BATCH:
            self.settle()

    def settle(self) -> None:
        """Add up the rows that are held."""
        if not self._held:
            return
        rows, integration = map(np.concatenate, zip(*self._held, strict=True))
        self._held, self._waiting = [], 0
        self.spoilt_integrations += len(np.unique(integration[rows["flags"] & SPOILT != 0]))
        kept = rows["flags"] & IGNORED == 0
        rows, integration = rows[kept], integration[kept]
        toward = np.nan_to_num(directions(rows, self._frame)) * rows["valid"][:, None, None]
        tally, is_swapped = self._assign(rows, toward)

        terms = _terms(rows, toward)
        terms["candidates"][is_swapped] = terms["candidates"][is_swapped, ::-1]
        np.add.at(self.sums, tally, terms.view(np.float64).reshape(len(rows), WIDTH))
        np.maximum.at(self.span, tally, integration[:, None] * [-1, 1])
        place = np.searchsorted(self._sampled, integration).clip(max=len(self._sampled) - 1)
        noted = self._sampled[place] == integration
        byte, bit = np.divmod(place[noted], 8)
        np.bitwise_or.at(self.present, (tally[noted], byte), (1 << bit).astype(np.uint8))

    def _assign(self, rows: Rows, toward: Floats) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Each row's tally, opened if need be, and whether their directions match crosswise."""
        bins, valid = bins_of(rows, self._config), rows["valid"] == 1
        kind = np.where(rows["flags"] & Flag.PLATFORM, PLATFORM, NOT_VALID)
        for place in (NOT_VALID, PLATFORM):
            unopened = ~valid & (kind == place) & (self.table[bins, place] < 0)
            self._open(np.unique(bins[unopened]), place, 0)
        found: NDArray[np.int32] = self.table[bins, kind]
        is_swapped = np.zeros(len(rows), bool)
        near = np.cos(np.radians(np.maximum(SAME_DEG, 4 * rows["sigma_deg"]).clip(max=89)))
        left = np.flatnonzero(valid)
        while len(left):
            open_ = self.table[bins[left], :DIRECTIONS]
            seeds = self._seeds[open_].reshape(len(left), -1, 3)
            cosines = (seeds @ toward[left].mT).reshape(len(left), -1) - 2 * (open_ < 0).repeat(
                4, 1
            )
            best, seed_end, row_end = np.unravel_index(cosines.argmax(1), (DIRECTIONS, 2, 2))
            found[left], is_swapped[left] = open_[np.arange(len(left)), best], seed_end != row_end
            left = left[(cosines.max(1) < near[left]) & (open_[:, -1] < 0)]
            new, first = np.unique(bins[left], return_index=True)
            places = (self.table[new, :DIRECTIONS] >= 0).sum(1)
            self._open(new, places, toward[left[first]].reshape(-1, 6))
        return found, is_swapped

    def _open(
        self, bins: NDArray[np.intp], place: NDArray[np.intp] | int, seeds: Floats | int
    ) -> None:
        new = self._count + np.arange(len(bins))
        self._count += len(bins)
        if (more := self._count - len(self.sums)) > 0:
            padding = ((0, max(more, len(self.sums) // 2)), (0, 0))
            self.sums, self._seeds = np.pad(self.sums, padding), np.pad(self._seeds, padding)
            self.span, self.present = np.pad(self.span, padding), np.pad(self.present, padding)
        self.table[bins, place], self._seeds[new], self.span[new] = new, seeds, -(2**62)


def _terms(rows: Rows, toward: Floats) -> NDArray[np.void]:
    """What each row adds to the sums. `toward` is zero for a direction that it does not give."""
    terms, valid = np.zeros(len(rows), SUMS), rows["valid"] == 1
    weight = np.where(valid, np.radians(np.fmax(rows["sigma_deg"], BEST_SIGMA_DEG)) ** -2, 0)
    terms["rows"], terms["located"], terms["weight"] = 1, valid, weight
    for name, column in (("power", "power_dbfs"), ("snr", "snr_db")):
        terms[name] = 10 ** (np.nan_to_num(rows[column], nan=-300).clip(-300, 300) / 10)
    terms["power_hz"] = terms["power"] * rows["frequency_hz"]
    terms["degree"] = np.nan_to_num(rows["polarisation_degree"])
    systematic, size = (
        np.radians(np.nan_to_num(rows[name]).clip(0, 180))
        for name in ("systematic_deg", "size_deg")
    )
    terms["systematic"], terms["size"] = weight * systematic**2, weight * size
    each, is_given = terms["candidates"], toward.any(-1)
    each["rows"], each["weight"] = is_given, is_given * weight[:, None]
    # The same field, if it comes from the other side, has the other hand.
    each["circularity"] = is_given * np.nan_to_num(rows["circularity"])[:, None] * [1, -1]
    each["toward"] = each["weight"][..., None] * toward
    each["seen"] = each["weight"][..., None] * np.nan_to_num(directions(rows))
    return terms
