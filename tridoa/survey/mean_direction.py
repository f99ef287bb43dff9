"""An emitter's mean direction, its error, and the choice between its two candidates."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from scipy.special import chdtri

from tridoa.sky.geometry import Floats
from tridoa.survey.tally import SUMS

CHANCE = 1e-4  # that a steady emitter is called unsteady
LEAST_EXCESS = 2.0  # of its scatter over the expected one, however many its rows
# The instrument's error moves both candidates much alike. This share of it may move only one.
UNSHARED = 0.3
# Unless the platform turns by this many times a candidate's spread, the source may be what moves.
LEAST_TURN = 4
# Rows that give one direction decide, if they are this share of all, and so many to one.
DECIDING_SHARE, MAJORITY = 0.05, 4


class Candidate:
    """The statistics of one candidate direction, with angles in radians."""

    def __init__(self, sums: np.void) -> None:
        self.rows, weight = int(sums["rows"]), float(sums["weight"])
        length = math.hypot(*sums["toward"])
        self.toward: Floats = sums["toward"] / max(length, 1e-300)
        self.seen: Floats = sums["seen"] / weight
        self.turn = math.sqrt(2 * max(1 - math.hypot(*self.seen), 0))  # RMS, among the antennas
        self.circularity = float(sums["circularity"] / self.rows)
        # With weights of 1 / sigma^2, each row but the first is expected to add 1 to the misfit.
        self.expected = math.sqrt(self.rows / weight)
        excess = 2 * max(weight - length, 0) / (self.rows - 1) if self.rows > 1 else math.nan
        self.scatter = self.expected * math.sqrt(excess)
        self.spread = self.scatter if self.scatter > self.expected else self.expected

    def exceeds(self, usual: float) -> bool:
        """Whether its scatter is over this by more than chance."""
        return self.rows > 1 and self.scatter > _excess(min(self.rows, 100)) * usual


class MeanDirection:
    """Of some valid rows. `standing` holds the one or two candidates that they leave."""

    def __init__(self, sums: Floats) -> None:
        total = sums.view(SUMS)[0]
        self.rows = int(total["located"])
        self.systematic = math.sqrt(total["systematic"] / total["weight"])
        self.size = float(total["size"] / total["weight"])
        self._ends = {n: Candidate(e) for n, e in enumerate(total["candidates"]) if e["rows"]}
        self.standing = self._choose([*self._ends.values()])
        best = min(self.standing, key=lambda each: each.spread)
        self.expected, self.spread = best.expected, best.spread
        self.unsteady = self._is_unsteady(best)

    def compare(self, other: MeanDirection) -> tuple[float, bool]:
        """The least angle between their candidates, and whether those two match crosswise."""
        return min(
            (2 * math.asin(min(math.dist(a.toward, b.toward) / 2, 1)), i != j)
            for i, a in self._ends.items()
            for j, b in other._ends.items()
        )

    def _is_unsteady(self, candidate: Candidate) -> bool:
        # The instrument's error changes too, as a wave's polarisation or the attitude does.
        return candidate.exceeds(math.hypot(candidate.expected, self.systematic))

    def _choose(self, candidates: list[Candidate]) -> list[Candidate]:
        if len(candidates) == 1:
            return candidates
        for one, other in (candidates, candidates[::-1]):
            stays_put = one.turn > LEAST_TURN * one.spread and not self._is_unsteady(one)
            wanders = other.exceeds(math.hypot(one.spread, UNSHARED * self.systematic))
            if stays_put and wanders and 2 * one.rows > self.rows:
                return [one]
        one, other = sorted(candidates, key=lambda each: -each.rows)
        alone, other_alone = self.rows - other.rows, self.rows - one.rows
        if alone >= max(DECIDING_SHARE * self.rows, MAJORITY * other_alone):
            return [one]
        return candidates


@cache
def _excess(rows: int) -> float:
    """An error ellipse may be thin, so a row counts as one degree of freedom."""
    return max(LEAST_EXCESS, math.sqrt(chdtri(rows - 1, CHANCE) / (rows - 1)))
