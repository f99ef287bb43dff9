"""When each sample was taken: the rate, the gaps, and the time after each of them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import stamps, stated, units
from tridoa.captures.recording import Clock, Epoch, Indices, Instants, Recording, Values
from tridoa.captures.stamps import Steps

MAX_SPAN_S = 3e9  # a stamp further than this from the others is a fill value
DAY_S = 86400
MIN_HF_RATE_HZ = 6e5  # slower stamps may well be milliseconds, microseconds or minutes
_FIRST: Indices = np.zeros(1, np.int64)
_UNKNOWN = np.datetime64("NaT", "ns")


class Timeline(NamedTuple):
    """From each of the `anchors`, time runs on at the sample rate until the next."""

    rate_hz: float
    breaks: Indices  # samples that do not follow on from the one before
    anchors: Indices = _FIRST  # rising from 0
    elapsed_ns: Indices = _FIRST  # at the anchors
    start: Epoch | None = None
    undated: Indices = _FIRST[:0]  # anchors beyond a gap of unknown length

    def at(self, samples: ArrayLike) -> tuple[NDArray[np.float64], Instants]:
        """The seconds since the first sample, and UTC or NaT."""
        dates = np.empty(np.shape(samples), _UNKNOWN.dtype)
        dates.fill(_UNKNOWN)
        if len(self.anchors) == 1 and self.start is None and not self.elapsed_ns[0]:
            return np.divide(samples, self.rate_hz), dates
        last = np.searchsorted(self.anchors, samples, "right") - 1 if len(self.anchors) > 1 else 0
        since_s = (np.asarray(samples) - self.anchors[last]) / self.rate_hz
        if self.start is not None:
            since_ns = np.rint(np.minimum(since_s, MAX_SPAN_S) * 1e9).astype(np.int64)
            counts = self.start.ns + self.elapsed_ns[last] + since_ns
            known = counts.astype("M8[ns]") if self.start.skips_leaps else utc.dates(counts)
            dates = np.where(np.isin(self.anchors[last], self.undated), dates, known)
        return self.elapsed_ns[last] / 1e9 + since_s, dates


def of(
    recording: Recording, stated_hz: float | None, given_hz: float | None, start: int | None
) -> Timeline:
    """A recording's times. The rate and the start that the user gives override the file's."""
    if (
        given_hz
        and start is None
        and not (recording.clocks or recording.stated or len(recording.breaks))
    ):
        return Timeline(_rate_hz(recording, None, None, stated_hz, given_hz), recording.breaks)
    clock = max(recording.clocks.values(), key=lambda c: c.tick_s is not None, default=None)
    steps = None
    if clock is not None and clock.starts is None:
        steps = stamps.examine(clock, recording.samples)
        if clock.is_assumed and not _are_seconds(clock, steps):
            clock = clock._replace(tick_s=None, epoch=None)
    line = Timeline(_rate_hz(recording, clock, steps, stated_hz, given_hz), recording.breaks)
    starts = stated.starts(recording)
    if max(map(len, (recording.clocks, *starts))) > 1 or (starts.dates and recording.clocks):
        from tridoa.captures import alignment

        alignment.check(recording, starts, line.rate_hz)
    if clock is not None:
        line = _stamped(line, clock, steps, recording.samples)
    if line.start is None and starts.dates:
        line = line._replace(start=Epoch(next(iter(starts.dates.values())), False))
    if start is not None:
        if line.start is not None and (own := line.at(0)[1]) != utc.dates(start):
            log.warning("using a start time of %sZ, though the file has %sZ", utc.dates(start), own)
        line = line._replace(start=Epoch(start, False))
    elif line.start is None and starts.unread:
        text = next(iter(starts.unread.values()))
        log.warning("%s has no one reading as UTC; give --start-time for time_utc", text)
    elif line.start is None and clock and clock.tick_s and abs(_first_s(clock)) > 1e8:
        log.warning("%s states no epoch that is known; give --start-time for time_utc", clock.name)

    unstamped = np.setdiff1d(line.breaks, line.anchors) if len(line.breaks) else line.breaks
    if len(unstamped) and len(line.anchors) == 1:
        log.warning("the file does not time its gaps, so time_s leaves them out")
        return _undated(line, unstamped[:1])
    if len(unstamped) and steps is None:
        log.warning("%d snapshot(s) have no time, and are taken to follow on", len(unstamped))
        return _undated(line, unstamped)
    return line


def _undated(line: Timeline, samples: Indices) -> Timeline:
    places = np.searchsorted(line.anchors, samples)
    elapsed_ns = np.rint(line.at(samples)[0] * 1e9).astype(np.int64)
    return line._replace(
        anchors=np.insert(line.anchors, places, samples),
        elapsed_ns=np.insert(line.elapsed_ns, places, elapsed_ns),
        undated=samples,
    )


def _first_s(clock: Clock) -> float:
    return float(clock.seconds(np.nan_to_num(clock.read(0, 1))[0]))


def _are_seconds(clock: Clock, steps: Steps) -> bool:
    """Whether seconds are credible for stamps with no unit: spreadsheets and MATLAB count days."""
    first = abs(_first_s(clock))
    if steps.step is None or first > 1e8:
        return first < 5e9  # beyond that lie milliseconds since 1970
    if 1950 < first < 2100 and steps.step < 1e-6:  # years
        return False
    doubt = max(steps.doubt, 1e-9)
    ticks = (DAY_S, 3600) if first > 1e5 * steps.step else (DAY_S,)  # if it is a time of day
    as_seconds, *others = (_simplest_hz(steps.step * s, doubt)[1] for s in (1, *ticks))
    # Far from 0, the rate must be rounder by seconds than by days. Near it, just not the reverse.
    return as_seconds < others[0] if first > 1000 else not min(others) < min(as_seconds, 4)


def _rate_hz(
    recording: Recording,
    clock: Clock | None,
    steps: Steps | None,
    stated_hz: float | None,
    given_hz: float | None,
) -> float:
    why = "it states no sample rate"
    unread = None if stated_hz else next(iter(recording.stated.get("rate", ())), None)
    if clock is not None and steps is not None:
        if steps.step is None:
            why = f"the times in {clock.name} are not evenly spaced"
            if given_hz or stated_hz:
                log.warning("%s, so gaps cannot be found from them", why)
        elif clock.tick_s is None:
            why = f"it states no sample rate, and no unit of time for {clock.name}"
        elif not (clock.is_assumed and unread):
            # A stated rate has more digits, but an export that was thinned out keeps the old one.
            timed_hz, _ = _simplest_hz(steps.step * clock.tick_s, min(steps.doubt, stamps.DRIFT))
            if not (stated_hz and math.isclose(stated_hz, timed_hz, rel_tol=0.01)):
                if stated_hz and not given_hz:
                    raise TridoaError(
                        f"it states a sample rate of {stated_hz:g} Hz, but {clock.name} steps at "
                        f"{timed_hz:g} Hz; choose with --sample-rate"
                    )
                if steps.doubt > stamps.DRIFT and not given_hz:
                    log.warning(
                        "the times in %s are so coarse that every frequency may be %.2g %% off; "
                        "give --sample-rate",
                        clock.name,
                        100 * steps.doubt,
                    )
                elif (
                    clock.is_assumed
                    and not (given_hz or stated_hz or clock.epoch)
                    and timed_hz < MIN_HF_RATE_HZ
                ):
                    log.warning("%s states no unit, and is taken to be in seconds", clock.name)
                stated_hz = timed_hz
    if given_hz and stated_hz and not math.isclose(given_hz, stated_hz, rel_tol=1e-3):
        log.warning("using a sample rate of %g Hz, though the file has %g Hz", given_hz, stated_hz)
    rate_hz = given_hz or stated_hz
    if rate_hz is None:
        if unread:
            why = f"its sample rate is not understood, or not possible: {stated.shown(unread)!r}"
        raise TridoaError(f"{why}; give the rate with --sample-rate (sample_rate_hz in Python)")
    return checked_rate(rate_hz)


def checked_rate(rate_hz: float) -> float:
    if not units.MIN_RATE_HZ <= rate_hz <= units.MAX_RATE_HZ:
        raise TridoaError(
            f"the sample rate must be positive and finite, from {units.MIN_RATE_HZ:g} to "
            f"{units.MAX_RATE_HZ:g} Hz, not {rate_hz:g}"
        )
    return float(rate_hz)


def _simplest_hz(step_s: float, doubt: float) -> tuple[float, int]:
    """The rate, or the step, with the fewest digits that rounded stamps allow; and how many."""
    step_s = max(step_s, 1e-300)
    for digits in range(1, 10):
        for rate_hz in (units.tidy(1 / step_s, digits), 1 / units.tidy(step_s, digits)):
            if abs(rate_hz * step_s - 1) <= doubt:
                return units.tidy(rate_hz), digits
    return units.tidy(1 / step_s), 10


def _stamped(line: Timeline, clock: Clock, steps: Steps | None, samples: int) -> Timeline:
    """With the breaks, the anchors and the date that the file's stamps give."""
    rate_hz = line.rate_hz
    if steps is None:
        assert clock.starts is not None
        anchors, found = clock.starts, clock.read(0, len(clock.starts))
        with np.errstate(invalid="ignore"):
            late = np.diff(found) * np.float64((clock.tick_s or np.nan) * rate_hz) - np.diff(
                anchors
            )
        breaks = anchors[1:][~(abs(late) < max(0.5, 1e-9 * rate_hz))]
        # Seconds are not credible for what may be days, or if the snapshots would overlap.
        if clock.is_assumed and (1e4 < _first_s(clock) < 1e8 or (late < -0.5).any()):
            clock = clock._replace(tick_s=None)
    else:
        anchors, breaks = np.append(0, steps.breaks), steps.breaks
        if steps.step and abs((clock.tick_s or 0) * steps.step * rate_hz - 1) > 0.01:
            clock = clock._replace(tick_s=1 / (steps.step * rate_hz), epoch=None)  # counts samples
        elif steps.is_fine:  # follow a clock that drifts
            anchors = np.union1d(anchors, np.arange(0, samples, stamps.CHUNK))
        found = _picked(clock, anchors)
    line, finite = line._replace(breaks=np.union1d(line.breaks, breaks)), np.isfinite(found)
    if clock.tick_s is None or not finite.any():
        return line
    rough = found.astype(np.float64)
    middle = np.quantile(rough[finite], 0.5, method="higher")
    usable = abs(rough - middle) * clock.tick_s < MAX_SPAN_S
    found = found[usable].astype(np.int64 if found.dtype.kind in "iu" else np.float64)
    anchors, elapsed_ns = anchors[usable], nanoseconds(found - found[0], clock.tick_s)
    before_ns = round(anchors[0] / rate_hz * 1e9)
    if anchors[0]:  # the first stamp is missing, so count back to it
        anchors, elapsed_ns = np.append(0, anchors), np.append(0, elapsed_ns + before_ns)
    start = clock.date(found[0], before_ns)
    line = _across_leap(line._replace(anchors=anchors, elapsed_ns=elapsed_ns, start=start))
    if line.start is None and (np.diff(line.elapsed_ns) < 0).any():  # a counter starts again
        return line._replace(anchors=_FIRST, elapsed_ns=_FIRST)
    return line


def _across_leap(line: Timeline) -> Timeline:
    """Without the step back by which Unix time repeats a second, which is no gap."""
    if line.start is None or not line.start.skips_leaps:
        return line
    late_s = np.diff(line.elapsed_ns) / 1e9 - np.diff(line.anchors) / line.rate_hz
    for n in 1 + np.flatnonzero(abs(late_s + 1) < 0.5 / line.rate_hz):
        if abs(line.start.ns + line.elapsed_ns[n] - np.array(utc.leaps())).min() <= utc.SECOND:
            return line._replace(
                breaks=line.breaks[line.breaks != line.anchors[n]],
                elapsed_ns=line.elapsed_ns + utc.SECOND * (line.anchors >= line.anchors[n]),
                start=Epoch(int(line.start.counts()), False),
            )
    return line


def nanoseconds(ticks: Values, tick_s: float) -> Indices:
    """Ticks as whole nanoseconds, with none lost to floating point where ticks are integers."""
    tick_ns = round(tick_s * 1e9)
    if ticks.dtype.kind == "f" or abs(tick_ns - tick_s * 1e9) > 1e-12 * tick_ns:
        return np.rint(ticks * np.float64(tick_s * 1e9)).astype(np.int64)
    return ticks.astype(np.int64) * tick_ns


def _picked(clock: Clock, samples: Indices) -> Values:
    """The stamps of some samples, in rising order, with one read for those that lie close."""
    groups = np.split(samples, np.flatnonzero(np.diff(samples // stamps.CHUNK)) + 1)
    return np.concatenate([clock.read(g[0], g[-1] + 1)[g - g[0]] for g in map(np.asarray, groups)])
