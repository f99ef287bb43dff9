"""Running sums of rows, for each bin and direction, in memory that the band bounds."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.results.flags import Flag
from tridoa.results.rows import Rows
from tridoa.sky.geometry import Floats, unit_vector

DIRECTIONS = 8  # told apart in one bin; any more join the nearest
SAME_DEG = 8.0  # a row this near a tally's first, or within 4 sigma, joins it
BEST_SIGMA_DEG = 1e-3  # bounds the weight of a row
SAMPLED = 1024  # records in which each tally's presence is noted
BATCH = 8192  # rows are held until there are this many
SPOILT = Flag.CLIPPED | Flag.GAP | Flag.DEAD

SUMS = np.dtype(
    [
        ("rows", float),
        ("power", float),
        ("snr", float),
        ("power_hz", float),  # power times frequency
        ("degree", float),  # of polarisation
        ("located", float),  # the valid rows, which alone make the rest
        ("weight", float),  # w = 1 / sigma^2, in radians
        ("systematic", float),  # w systematic^2
        ("size", float),  # w size
        # Neither of these changes when a row on the horizon reports -k, and the other hand.
        ("spin", float, 3),  # circularity k
        ("axes", float, (3, 3)),  # w k k^T
    ]
)
WIDTH = SUMS.itemsize // 8


class Tallies:
    """A tally is of the valid rows from one direction in one bin, or of a bin's other rows."""

    def __init__(self, bins: int, first_hz: float, bin_hz: float, records: int) -> None:
        self._first_hz, self._bin_hz = first_hz, bin_hz
        self.table = np.full((bins, DIRECTIONS + 1), -1, np.int32)  # the last is of other rows
        self._count, self._held, self._waiting = 0, list[tuple[Rows, NDArray[np.int64]]](), 0
        self.sums, self._seeds = np.zeros((1, WIDTH)), np.zeros((1, 3))
        self.span = np.zeros((1, 2), np.int64)  # minus the first record, and the last
        self.present = np.zeros((1, SAMPLED // 8), np.uint8)  # a bit for each sampled record
        self._sampled = np.sort(
            np.random.default_rng(0).choice(records, min(records, SAMPLED), False)
        )
        self.spoilt_records = 0

    def add(self, rows: Rows, record: NDArray[np.int64]) -> None:
        """Take the rows of whole records, and the number of each one's record."""
        self._held.append((rows, record))
        self._waiting += len(rows) + 1
        if self._waiting >= BATCH:
            self.settle()

    def settle(self) -> None:
        """Add up the rows that are held."""
        if not self._held:
            return
        rows, record = map(np.concatenate, zip(*self._held, strict=True))
        self._held, self._waiting = [], 0
        self.spoilt_records += len(np.unique(record[rows["flags"] & SPOILT != 0]))
        kept = rows["flags"] & (SPOILT | Flag.PRODUCT) == 0
        rows, record = rows[kept], record[kept]
        valid = rows["valid"] == 1
        toward = unit_vector(rows["azimuth_deg"], rows["elevation_deg"])
        toward[~valid] = 0
        tally = self._assign(rows, toward, valid)

        np.add.at(self.sums, tally, _terms(rows, toward, valid))
        np.maximum.at(self.span, tally, record[:, None] * [-1, 1])
        place = np.searchsorted(self._sampled, record).clip(max=len(self._sampled) - 1)
        noted = self._sampled[place] == record
        byte, bit = np.divmod(place[noted], 8)
        np.bitwise_or.at(self.present, (tally[noted], byte), (1 << bit).astype(np.uint8))

    def _assign(self, rows: Rows, toward: Floats, valid: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Each row's tally, after opening those that are needed."""
        bins = np.rint((rows["frequency_hz"] - self._first_hz) / self._bin_hz).astype(np.intp)
        bins = bins.clip(0, len(self.table) - 1)
        self._open(np.unique(bins[~valid & (self.table[bins, -1] < 0)]), DIRECTIONS, 0)
        found: NDArray[np.int32] = self.table[bins, -1]
        near = np.cos(np.radians(np.maximum(SAME_DEG, 4 * rows["sigma_deg"]).clip(max=90)))
        left = np.flatnonzero(valid)
        while len(left):
            open_ = self.table[bins[left], :-1]
            cosines = abs(self._seeds[open_] @ toward[left, :, None])[..., 0] - (open_ < 0) * 2
            found[left] = open_[np.arange(len(left)), cosines.argmax(1)]
            left = left[(cosines.max(1) < near[left]) & (open_[:, -1] < 0)]
            new, first = np.unique(bins[left], return_index=True)
            self._open(new, (self.table[new, :-1] >= 0).sum(1), toward[left[first]])
        return found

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


def _terms(rows: Rows, toward: Floats, valid: NDArray[np.bool_]) -> Floats:
    """What each row adds to the sums."""
    terms = np.zeros(len(rows), SUMS)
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
    terms["spin"] = np.nan_to_num(rows["circularity"])[:, None] * toward
    terms["axes"] = weight[:, None, None] * toward[:, :, None] * toward[:, None, :]
    return terms.view(np.float64).reshape(len(rows), WIDTH)
