"""Time stamps: which columns hold them, their unit and epoch, and the step and gaps they show."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.captures import units
from tridoa.captures.recording import NO_BREAKS, ChannelColumn, Clock, Epoch, Indices, Read, Values

HEAD = 4096  # rows from which a column is judged
CHUNK = 2**18
MAX_GAP_SHARE = 0.05  # more odd steps than this are rounding, or else no steady rate at all
DRIFT = 1e-3  # of the time elapsed: how far a steady clock may stray from a straight line
UNIX = Epoch(0, skips_leaps=True)

_ALWAYS = r"times?|timestamps?|datetime|epoch|utc"
_TIME = rf"(t|{_ALWAYS}|x-axis|seconds?)([\W_].*)?|.*[\W_](time|epoch)"
_INDEX = r"index|idx|sequence|sample([\W_]?(index|number|no\.?|in window))?|row|nr|#"
_SECONDS = r"((unix|posix)[\W_])?(t|time|timestamp)s?([\W_](unix|posix))?|seconds?|\d+"


class Steps(NamedTuple):
    step: float | None  # ticks per sample; None if the stamps show no one rate
    breaks: Indices
    doubt: float = 0.0  # the share by which the stamps' rounding may have changed the step
    is_fine: bool = False  # whether each stamp is right to within half a sample


def named_time(column: ChannelColumn) -> bool:
    """Whether its name or its unit could be a time's."""
    name, unit = units.split(column.name)
    return units.plain(column.unit or unit) in units.SECONDS or _matches(_TIME, name)


def named_index(label: str) -> bool:
    return _matches(_INDEX, units.split(label)[0])


@lru_cache
def _matches(form: str, name: str) -> bool:
    return re.fullmatch(form, name.lower()) is not None


def _turns(values: Values) -> list[int]:
    """How many steps go the rarer way, and how many the other."""
    values = values[np.isfinite(values)]
    return sorted([int((values[1:] > values[:-1]).sum()), int((values[1:] < values[:-1]).sum())])


def is_ramp(values: Values) -> bool:
    """Whether values run one way, as a time or a counter does and no antenna's signal."""
    back, on = _turns(values)
    return on >= 8 + 200 * back


def confirmed(label: str, head: Values) -> bool:
    """Whether what is named like a time or an index is one. T and E_NS may be antennas."""
    return _matches(_ALWAYS, units.split(label)[0]) or _turns(head)[0] <= 2 + len(head) / 2000


def clock(column: ChannelColumn, read: Read, name: str, zone: str = "") -> Clock:
    """A column as a clock. It has dates only if its unit or its name says what it counts from."""
    label, unit = units.split(column.name)
    unit = column.unit or unit or (label if units.plain(label) in units.SECONDS else "")
    tick_s, epoch = units.SECONDS.get(units.plain(unit)), None
    if is_assumed := not unit and column.codes is None and _matches(_SECONDS, label):
        tick_s = 1.0
    if " since " in unit:
        count = utc.parse(unit.partition(" since ")[2], utc.zone_of(column.name) or zone)
        epoch = None if count is None else Epoch(int(utc.dates(count).astype(np.int64)), True)
    elif re.search("unix|posix", label.lower()):
        epoch = UNIX

    def scaled(start: int, stop: int) -> Values:
        return read(start, stop) * np.float64(column.scale)

    stamps = read if column.scale == 1 else scaled
    return Clock(name, stamps, tick_s, epoch, None, Fraction(column.offset), is_assumed)


def examine(clock: Clock, samples: int) -> Steps:
    """Find the steady step of the time stamps, and the samples at which they jump."""
    ticks, steps, breaks = 0.0, 0, [NO_BREAKS]
    least, most = np.inf, 0.0  # of the steady steps
    with task("reading the times", samples, " samples") as advance:
        for start in range(0, samples - 1, CHUNK):
            # The last chunk reaches back, so that it is never too short to judge.
            first = max(min(start, samples - 1 - CHUNK), 0)
            stamps = clock.read(first, min(first + CHUNK + 1, samples))
            with np.errstate(invalid="ignore"):
                exact = np.diff(stamps.astype(np.int64 if stamps.dtype.kind in "iu" else float))
            step = np.nan_to_num(np.asarray(exact, np.float64), nan=-1, posinf=-1, neginf=-1)
            if (step < 0).mean() > 0.5 and np.isfinite(stamps).all():
                raise TridoaError(f"{clock.name} runs backwards; sort the rows by rising time")
            steady = _steady(step, _grain(stamps))
            if steady is None or (steps and abs(step[steady].mean() * steps / ticks - 1) > 0.01):
                return Steps(None, NO_BREAKS)
            step, steady = step[start - first :], steady[start - first :]
            ticks, steps = ticks + step[steady].sum(), steps + int(steady.sum())
            least, most = step[steady].min(initial=least), step[steady].max(initial=most)
            breaks.append(start + 1 + np.flatnonzero(~steady))
            advance(len(step))
    jumps = np.concatenate(breaks)
    if not ticks:
        return Steps(None, jumps)
    doubt = (most - least) * (len(jumps) + 1) ** 0.5 / ticks
    return Steps(ticks / steps, jumps, doubt, most < 2 * least)


def _grain(stamps: Values) -> float:
    """The least step that their type can hold: 0.24 microseconds, for seconds since 1970."""
    sizes = np.sort(abs(stamps[:: len(stamps) // 16 + 1]))
    usual = sizes[len(sizes) // 2]
    return float(np.spacing(usual)) if stamps.dtype.kind == "f" and np.isfinite(usual) else 0.0


def _steady(step: NDArray[np.float64], grain: float) -> NDArray[np.bool_] | None:
    """Which steps are one sample long. None if the stamps are uneven."""
    resolution = float(np.median(step))
    steady: NDArray[np.bool_] = abs(step - resolution) < max(resolution / 2, 1.5 * grain)
    steady &= step >= 0
    if steady.mean() < 1 - MAX_GAP_SHARE:
        # Stamps printed with few digits stand still and then leap, but still follow a line.
        leaps = step[step > 0]
        if len(leaps) < 8:
            return None
        resolution = float(np.quantile(leaps, 0.9))
        steady = (step >= 0) & (step < 1.5 * resolution)
        if steady.mean() < 1 - 2 * MAX_GAP_SHARE:
            return None
    kept = step[steady]
    stray = abs(np.cumsum(kept - kept.mean())).max()
    return steady if stray <= max(resolution, grain) + DRIFT * kept.sum() else None
