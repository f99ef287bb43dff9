"""Joins the tallies of neighbouring bins and directions into emitters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtrc

from tridoa.config import Config
from tridoa.sky.bins import sideband_hz
from tridoa.sky.geometry import Floats
from tridoa.survey.mean_direction import MeanDirection
from tridoa.survey.tally import DIRECTIONS, NOT_VALID, PLATFORM, SUMS, Tallies

PATCHY_BINS = 16  # a weak burst's valid bins may lie this far apart, or a quarter of its width
SLACK = np.radians(1.0)  # between two bins of one emitter, beyond what their errors allow
WANDER = np.radians(45.0)  # how far the rows of an unsteady emitter are taken to stray
STRAY = 0.15  # or any distance, if they are under this share of its rows
STEADY_ROWS = 5  # unless this many agree with each other
# A line that has no direction may have this share of valid rows by chance. An emitter needs more
# than that gives once in 50 times, or else this many that agree.
FLUKE, FLUKE_CHANCE, AMPLE_ROWS = 0.01, 0.02, 20


@dataclass(eq=False)
class Group:
    """The tallies of one emitter."""

    sums: Floats
    low: int  # bins
    high: int
    mean: MeanDirection | None  # None if it is not located
    tallies: list[int] = field(default_factory=list)
    is_platform: bool = False

    @property
    def centre_hz(self) -> float:
        total = self.sums.view(SUMS)[0]
        return float(total["power_hz"] / total["power"])

    def take(self, other: Group) -> None:
        """Add another's tallies. Their directions count only if both groups are located."""
        more = other.sums.copy()
        if self.mean and other.mean and self.mean.compare(other.mean)[1]:
            candidates = more.view(SUMS)["candidates"]
            candidates[:] = candidates[:, ::-1].copy()
        self.sums = self.sums + more
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.tallies += other.tallies
        if self.mean and other.mean:
            self.mean = MeanDirection(self.sums)


def groups(tallies: Tallies, config: Config) -> list[Group]:
    """Sweep up the band, adding each tally to the open group that it agrees with best."""
    bin_hz, every_bin = config.bin_hz, config.detection.every_bin

    def reach(bin_: int) -> float:
        bins = float(sideband_hz(config.first_hz + bin_ * bin_hz)) / bin_hz
        return max(bins, PATCHY_BINS if every_bin else 1)

    found: list[Group] = []
    open_: list[Group] = []
    for bin_ in np.flatnonzero(tallies.table[:, 0] >= 0).tolist():
        near = reach(bin_)
        near_hz = max(near, 2) * bin_hz  # a peak may lie anywhere in either of two bins
        open_ = [g for g in open_ if bin_ - g.high <= max(near, every_bin * (g.high - g.low) / 4)]
        own = [n for n in tallies.table[bin_, :DIRECTIONS].tolist() if n >= 0]
        for n in sorted(own, key=lambda n: -tallies.sums[n, 0]):
            new = Group(tallies.sums[n], bin_, bin_, MeanDirection(tallies.sums[n]), [n])
            # Taking one in may make a group unsteady, and so able to take in others.
            while open_:
                discords = [_discord(group, new, None if every_bin else near_hz) for group in open_]
                if min(discords) >= 1:
                    break
                best = open_.pop(int(np.argmin(discords)))
                best.take(new)
                new.tallies, new = [], best
                if not (best.mean and best.mean.unsteady):
                    break
            open_.append(new)
            found.append(new)
    found = [group for group in dict.fromkeys(found) if group.tallies]
    _drop_flukes(found, tallies)
    owners = [g for g in found if g.mean] + _joined(_kind(tallies, PLATFORM), [], reach)
    others = [g for g in found if not g.mean] + _kind(tallies, NOT_VALID)
    return owners + _joined(others, owners, reach)


def _discord(a: Group, b: Group, sideband_hz: float | None) -> float:
    """Under 1 if they are one emitter. The reach of a sideband is None for rows of every bin."""
    assert a.mean and b.mean
    major, minor = sorted((a.mean, b.mean), key=lambda each: -each.rows)
    allowed = 3 * np.hypot(major.spread, minor.spread) + SLACK
    if sideband_hz is None:
        allowed = min(allowed, WANDER)
    elif abs(a.centre_hz - b.centre_hz) > sideband_hz:
        # A scatter is no reason to take in the station on the next channel.
        allowed = 3 * np.hypot(major.expected, minor.expected) + SLACK
    elif major.unsteady and max(a.low - b.high, b.low - a.high) <= 1:
        stray = minor.rows < STRAY * major.rows and (minor.unsteady or minor.rows < STEADY_ROWS)
        allowed = np.pi if stray else max(allowed, WANDER)
    return float(major.compare(minor)[0] / allowed)


def _drop_flukes(found: list[Group], tallies: Tallies) -> None:
    """Take the direction from each group whose valid rows are too few among those of its bins."""
    valid = tallies.table[:, :DIRECTIONS]
    located = np.where(valid >= 0, tallies.sums[valid, 0], 0).sum(1)
    for group in found:
        assert group.mean
        rows, bins = group.mean.rows, slice(max(group.low - 1, 0), group.high + 2)
        tried = tallies.failed[bins].sum() + (located[bins].sum() if rows < STEADY_ROWS else rows)
        is_ample = rows >= AMPLE_ROWS and not group.mean.unsteady
        if not is_ample and bdtrc(rows - 1, int(tried), FLUKE) > FLUKE_CHANCE:
            group.mean = None


def _kind(tallies: Tallies, place: int) -> list[Group]:
    """A group for each bin's tally in this place."""
    return [
        Group(tallies.sums[n], bin_, bin_, None, [n], place == PLATFORM)
        for bin_, n in enumerate(tallies.table[:, place].tolist())
        if n >= 0
    ]


def _joined(loose: list[Group], owners: list[Group], reach: Callable[[int], float]) -> list[Group]:
    """Groups with no direction join an owner that is near, or else each other. Returns those."""
    near: dict[int, Group] = {}
    for group in sorted(owners, key=lambda group: group.sums[0]):
        near.update(dict.fromkeys(range(group.low - 1, group.high + 2), group))
    others: list[Group] = []
    for new in sorted(loose, key=lambda group: group.low):
        bins = reach(new.low)
        steps = sorted(range(-int(bins), int(bins) + 1), key=abs)[:-2] or [0]
        owner = next((near[new.low + step] for step in steps if new.low + step in near), None)
        if owner:
            owner.take(new)
        elif others and new.low - others[-1].high <= bins:
            others[-1].take(new)
        else:
            others.append(new)
    return others
