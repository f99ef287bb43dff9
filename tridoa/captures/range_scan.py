"""One pass over a capture to find how far its channels swing, and where they are cut off.

Each chunk is dealt into 64 groups like a pack of cards, and only each group's extremes are kept.
That runs at the speed of memory, and ranks the extremes: a spike reaches few groups, and a
signal or a rail many.
"""

from __future__ import annotations

import bisect
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.progress import task
from tridoa.captures.recording import Recording, Values, blank

CHUNK = 2**17
GROUPS = 64
RAIL_GROUPS = 3  # a rail is reached by more groups than this, and fewer lie beyond it
SIGNAL_GROUPS = 16  # what fewer groups reach is a spike
# A rail holds over PILE_UP times the samples of any of the NEIGHBOURS levels next to it. The
# crest of a rounded, noise-free sine holds up to 1 / (sqrt(2) - 1) = 2.4 times.
PILE_UP, CREST, NEIGHBOURS = 4, 2.5, 8
LEVELS = 2**14
# Fill values lie beyond this: -1e31 and -1e30 in CDF, 9.9e37 from oscilloscopes and netCDF.
MAX_VALUE = 0.99e30

Bounds = NDArray[np.float64]  # (2, 3): the low and the high side of each channel
_OUTWARDS = np.array([[1.0], [-1.0]])  # with these signs, lower means further out on both sides


class RangeScan(NamedTuple):
    """Bounds of the samples. A channel with no sample at all has NaN."""

    peak: Bounds
    sustained: Bounds  # the same without spikes
    repeated: Bounds  # the furthest value that several samples reach
    flat: list[tuple[int, int]]  # the side and channel of each `repeated` value that is a rail


def without_fills(values: Values) -> Values:
    """Floating-point values with NaN for infinities and for the usual fill values."""
    if values.dtype.kind == "c":
        return blank(values, abs(values) >= MAX_VALUE)
    if values.dtype.kind != "f":
        return values
    values = values.astype(np.result_type(values, np.float32), copy=False)
    if np.fmin.reduce(values, None) > -MAX_VALUE and np.fmax.reduce(values, None) < MAX_VALUE:
        return values
    return blank(values, abs(values) >= MAX_VALUE)


def chunk_at(recording: Recording, start: int) -> Values:
    """A whole chunk, reaching back from the end of the capture if need be."""
    stop = min(start + CHUNK, recording.samples)
    return without_fills(recording.read(max(stop - CHUNK, 0), stop))


def scan(recording: Recording) -> RangeScan:
    """Read the whole of a three-column recording."""
    ranked = _ranked(chunk_at(recording, 0))
    # For each side and channel, the chunk most likely to show a rail, and its ranked extremes.
    starts, best = np.zeros((2, 3), np.int64), ranked
    if recording.samples > CHUNK:
        best = ranked.copy()
        with task("finding the levels", recording.samples, " samples") as advance:
            for start in range(CHUNK, recording.samples, CHUNK):
                new = _ranked(chunk_at(recording, start))
                level, record = new[..., RAIL_GROUPS - 1], best[..., RAIL_GROUPS - 1]
                better = ~(level >= record) & (level == level)
                if (tied := level == record).any():
                    hits = (new == level[..., None]).sum(-1) - (best == level[..., None]).sum(-1)
                    better |= tied & (hits > 0)
                starts[better], best[better] = start, new[better]
                np.fmin(ranked, new, out=ranked)
                advance(CHUNK)
    bounds = ranked * _OUTWARDS[..., None]
    repeated = bounds[..., RAIL_GROUPS - 1]
    flat, edges = [], repeated.tolist()
    for side, channel in itertools.product(range(2), range(3)):
        groups, edge = best[side, channel].tolist(), edges[side][channel]
        is_limit = _is_limit(edge, recording.columns[channel].codes)
        if is_limit or (groups[RAIL_GROUPS - 1] == groups[RAIL_GROUPS] and _stands_out(groups)):
            values = chunk_at(recording, int(starts[side, channel]))[:, channel]
            if _piles_up(values, edge, repeated[1 - side, channel], is_limit):
                flat.append((side, channel))
    return RangeScan(bounds[..., 0], bounds[..., SIGNAL_GROUPS - 1], repeated, flat)


def _is_limit(value: float, codes: np.dtype[Any] | None) -> bool:
    """Whether it is the last code of its type, or of an ADC with 16 bits or more."""
    if codes is None or not math.isfinite(value):
        return False
    size = int(value + 1 if value > 0 else -value)
    if size.bit_count() > 1:
        return False
    return size >= 2**15 or value in (np.iinfo(codes).min, np.iinfo(codes).max)


def _ranked(values: Values) -> NDArray[np.float64]:
    """The groups' extremes (side, channel, group), signed as _OUTWARDS and furthest first."""
    if len(values) % GROUPS:
        values = np.concatenate([values, np.resize(values, (-len(values) % GROUPS, 3))])
    low = high = values.reshape(-1, 3 * GROUPS)
    lower, higher = (np.fmin, np.fmax) if values.dtype.kind == "f" else (np.minimum, np.maximum)
    if len(values) == CHUNK:  # longer rows first, which numpy reduces faster
        rows = values.reshape(32, -1)
        low, high = (f.reduce(rows).reshape(-1, 3 * GROUPS) for f in (lower, higher))
    ranked = np.empty((2, 3, GROUPS))
    ranked[0] = lower.reduce(low).reshape(GROUPS, 3).T
    ranked[1] = higher.reduce(high).reshape(GROUPS, 3).T
    ranked[1] *= -1
    ranked.sort()
    return ranked


def _stands_out(groups: list[float]) -> bool:
    """A quick look that clears most signals: a rail tops more groups than the next level does."""
    level = groups[RAIL_GROUPS]
    inner = bisect.bisect_right(groups, level)
    ties = groups.count(level)
    return ties >= SIGNAL_GROUPS // 2 or ties > 3 * groups.count(groups[inner])


def _piles_up(values: Values, edge: float, opposite: float, is_limit: bool) -> bool:
    """Whether far more samples lie exactly on `edge` than on the levels just inside it.

    Comparing with the levels that occur, however far away, clears a noise-free periodic tone:
    it repeats its crest exactly, but all its other values too. On a limit of the codes, anything
    more than the crest of a tone that was normalised to it will do.
    """
    hits = np.count_nonzero(values == values.dtype.type(edge))
    ratio = CREST if is_limit else PILE_UP
    if hits <= ratio or edge == opposite or math.isnan(opposite):
        return False
    if values.dtype.kind != "f":  # the next code alone usually settles it
        beside = np.count_nonzero(values == int(edge + math.copysign(1, opposite - edge)))
        if hits <= ratio * beside:
            return False
    depth = (values - np.float64(edge)) / (opposite - edge)
    inside = depth[(depth > 0) & (depth < 1)]
    crowds = np.bincount(np.rint(inside * LEVELS).astype(np.intp))
    crowds = crowds[crowds > 0][:NEIGHBOURS]
    return (is_limit or len(crowds) >= 3) and bool(hits > ratio * crowds.max(initial=0))
