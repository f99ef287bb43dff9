"""One pass over a capture to find how far its channels swing, and where they are cut off.

Each chunk is dealt into 64 groups like a pack of cards, and only each group's extremes are kept.
That runs at the speed of memory, and ranks the extremes: a spike reaches few groups, and a
signal or a rail many.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.base.progress import task
from tridoa.captures.recording import Recording, Values, blank, flattened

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
_OUTWARDS = np.array([[[1.0]], [[-1.0]]])  # with these, lower means further out on both sides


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
    best = ranked = _ranked(recording, 0)
    # For each side and channel, the chunk most likely to show a rail. `best` has its extremes.
    starts = np.zeros((2, 3), np.int64)
    if recording.samples > CHUNK:
        best = ranked.copy()
        with task("finding the levels", recording.samples, " samples") as advance:
            for start in range(CHUNK, recording.samples, CHUNK):
                _merge(_ranked(recording, start), start, ranked, best, starts)
                advance(CHUNK)
    bounds, flat = ranked * _OUTWARDS, []
    repeated = bounds[..., RAIL_GROUPS - 1]
    edges, near = repeated.tolist(), best[..., RAIL_GROUPS - 1 : RAIL_GROUPS + 1].tolist()
    for side, channel in itertools.product(range(2), range(3)):
        edge, (outer, inner) = edges[side][channel], near[side][channel]
        is_limit = _is_limit(edge, recording.columns[channel].codes)
        if is_limit or (outer == inner and _stands_out(best[side, channel].tolist())):
            values = chunk_at(recording, int(starts[side, channel]))[:, channel]
            if _piles_up(values, edge, repeated[1 - side, channel], is_limit):
                flat.append((side, channel))
    return RangeScan(bounds[..., 0], bounds[..., SIGNAL_GROUPS - 1], repeated, flat)


def _is_limit(value: float, codes: np.dtype[Any] | None) -> bool:
    """Whether it is the last code of its type, or of an ADC with 16 bits or more."""
    size = value + 1 if value > 0 else -value
    if codes is None or math.frexp(size)[0] not in (0, 0.5):  # it must be a power of two
        return False
    return size >= 2**15 or value in (np.iinfo(codes).min, np.iinfo(codes).max)


def _ranked(recording: Recording, start: int) -> NDArray[np.float64]:
    """A chunk's groups' extremes (side, channel, group), signed as _OUTWARDS and furthest first."""
    stop = min(start + CHUNK, recording.samples)
    flat = flattened((recording.folded or recording.read)(max(stop - CHUNK, 0), stop))
    if len(flat) % (3 * GROUPS):
        flat = np.concatenate([flat, np.resize(flat, -len(flat) % (3 * GROUPS))])
    ranked = np.empty((2, 3, GROUPS))
    _extremes(flat, 2 if recording.folded else 1, _no_extremes(flat.dtype).copy(), ranked)
    ranked.sort()
    return ranked


@functools.cache
def _no_extremes(dtype: np.dtype[Any]) -> Values:
    """For each group and channel, the highest and the lowest value that a sample can have."""
    top: Any = np.nextafter(dtype.type(MAX_VALUE), 0) if dtype.kind == "f" else np.iinfo(dtype).max
    bottom = -top if dtype.kind == "f" else np.iinfo(dtype).min
    return np.array([[top], [bottom]], dtype).repeat(3 * GROUPS, 1)


@kernel
def _extremes(flat: Values, parts: int, work: Values, ranked: Values) -> None:
    """Each channel has so many `parts` side by side, which go to groups of their own."""
    low, high, top, bottom = work[0], work[1], work[0, 0], work[1, 0]
    for start in range(0, len(flat), 3 * GROUPS):
        for n in range(len(low)):  # always stores, since masked stores are slow on AMD
            value = flat[np.uint64(start + n)]
            low[n] = np.fmin(low[n], value if value >= bottom else top)
            high[n] = np.fmax(high[n], value if value <= top else bottom)
    for n in range(len(low)):
        channel, group = n // parts % 3, n // (3 * parts) * parts + n % parts
        sign = 1.0 if low[n] <= high[n] else np.nan
        ranked[0, channel, group], ranked[1, channel, group] = sign * low[n], -sign * high[n]


@kernel
def _merge(new: Values, start: int, ranked: Values, best: Values, starts: Values) -> None:
    for lane in range(6):
        side, channel = lane // 3, lane % 3
        own, kept, whole = new[side, channel], best[side, channel], ranked[side, channel]
        level, record, hits = own[RAIL_GROUPS - 1], kept[RAIL_GROUPS - 1], 0
        for n in range(GROUPS):
            hits += int(own[n] == level) - int(kept[n] == level)
            whole[n] = own[n] if own[n] < whole[n] or whole[n] != whole[n] else whole[n]
        if hits > 0 if level == record else level == level and not level > record:
            starts[side, channel] = start
            for n in range(GROUPS):
                kept[n] = own[n]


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
