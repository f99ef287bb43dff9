"""Whether channels that have times of their own were sampled together.

A delay between channels would turn every direction, so whatever they say of time must agree.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures.recording import Clock, Indices, Recording, Values
from tridoa.captures.stamps import CHUNK, HEAD
from tridoa.captures.stated import Starts

SKEW = 0.02  # of a sample: a smaller difference is not worth a warning
WINDOW = 256  # samples whose stamps are judged together, since each may be rounded


def check(recording: Recording, starts: Starts, rate_hz: float) -> None:
    """Refuse channels whose times differ by over half a sample, anywhere."""
    for (a, first), (b, other) in itertools.pairwise(starts.unread.items()):
        if first != other:
            raise TridoaError(f"{a} and {b} were not sampled together: {first}, and {other}")
    differences = _differences(recording, starts, rate_hz)
    apart_s, a, b = max(
        differences, key=lambda each: round(each[0] * rate_hz, 3), default=(0, "", "")
    )
    if apart_s * rate_hz > 1 / 2:
        raise TridoaError(
            f"{a} and {b} were not sampled together: their times differ by "
            f"{apart_s * rate_hz:.4g} sample(s), or {apart_s:.3g} s"
        )
    if apart_s * rate_hz > SKEW:
        log.warning("the times of %s and %s differ by %.3g s; calibrate, or deskew", a, b, apart_s)


def _differences(
    recording: Recording, starts: Starts, rate_hz: float
) -> Iterator[tuple[float, str, str]]:
    """The seconds by which two sources differ, in each thing that both state."""
    dates = {name: Fraction(count, utc.SECOND) for name, count in starts.dates.items()}
    clocks, undated = dict(recording.clocks), {}
    for name, clock in clocks.items():
        head = clock.read(0, min(HEAD, recording.samples) if clock.starts is None else 1)
        if clock.tick_s is None:  # it counts samples, by some step
            step = np.nanmedian(np.diff(head)) if len(head) > 1 else 1
            clock = clocks[name] = clock._replace(tick_s=float(1 / rate_hz / (step or 1)))
        if np.isfinite(head[0]) and (date := clock.date(head[0])):
            dates[name] = Fraction(int(date.counts()), utc.SECOND)
        elif np.isfinite(head[0]):
            undated[name] = clock.seconds(head[0])
    for times in (dates, undated, starts.offsets_s):
        for a, b in itertools.combinations(times, 2):
            if apart_s := float(abs(times[a] - times[b])):
                yield apart_s, a, b
    for (a, first), (b, other) in itertools.pairwise(clocks.items()):
        pieces = (
            np.arange(start, min(start + CHUNK, recording.samples))
            for start in range(0, recording.samples, CHUNK)
        )
        for samples in pieces:
            apart = abs(_elapsed_s(first, samples, rate_hz) - _elapsed_s(other, samples, rate_hz))
            windows = np.resize(np.nan_to_num(apart)[::-1], (-(-len(apart) // WINDOW), WINDOW))
            yield float(np.median(windows, axis=1).max()), a, b


def _elapsed_s(clock: Clock, samples: Indices, rate_hz: float) -> Values:
    """Since the first stamp, for a run of samples. NaN where a stamp is missing."""
    stamped = samples
    if clock.starts is None:
        found = clock.read(int(samples[0]), int(samples[-1]) + 1)
    else:
        latest = (np.searchsorted(clock.starts, samples, "right") - 1).clip(0)
        found, stamped = clock.read(0, len(clock.starts))[latest], clock.starts[latest]
    ticks = found.astype(np.int64 if found.dtype.kind in "iu" else np.float64)
    ticks = ticks - clock.read(0, 1).astype(ticks.dtype)
    elapsed: Values = ticks * (clock.tick_s or 0) + (samples - stamped) / rate_hz
    return elapsed
