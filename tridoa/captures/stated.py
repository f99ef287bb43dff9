"""What the entries of a file's metadata mean, whatever its format.

A reader hands over each entry as the file has it. Here it is understood wholly or not used at all.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tridoa.base import utc
from tridoa.base.delimited import number
from tridoa.base.errors import TridoaError
from tridoa.captures import units
from tridoa.captures.recording import Recording, Statement, Values, blank, listed, texts

_STEP = r"sampl(e|ing)(interval|period)|increment|[xt]incr?|delta[xt]|dt|timestep|tinterval"
_OFFSET = r"start|starttime|t0|tstart|xorg|xorigin|xzero"  # under these a number is a start too
CHANNEL = r"(ch(an(nel)?)?\d?|[eb]?[xyz])"
MEANINGS = {  # by the label in lower case, without spaces or a unit
    "rate": rf"sampl(e|ing)(rate|frequency|freq)|samprate|fs|srate|rate|{_STEP}",
    "centre": r"(cent(re|er)|carrier|tuning|lo|rf)(frequency|freq)|fc|fcent(re|er)",
    "start": rf"(utc)?({_OFFSET}|(start)?(date|datetime)|time(coverage)?start|time(stamp)?|utc)"
    r"(utc|local|gps|tai)?",
    "zone": r"time(zone|scale|system)|tz|utcoffset",
    # The rest are not applied, and `unapplied` refuses those that would change a row.
    "gain": rf"{CHANNEL}?(\w*gains?(factor)?|cal(ibration)?(factor|constant)?s?){CHANNEL}?(db)?"
    r"|(scale|scalefactor|sensitivity|attenuation|effective(length|height))s?",
    "range": r"(input|adc|voltage|vertical|y)?(range|fullscale|lsb|bits)s?|verticalscale|vref|slope"
    r"|v(olts)?(per|/)div|y(inc|increment|mult)|countsper(volt)?|conversion(factor)?|probe(atten\w*)?",
    "skew": rf"{CHANNEL}?(\w*delay|(de)?skew|(time|sample)offset|polarity|invert(ed)?|sign|latency"
    rf"|phase(offset|correction|error|shift)?|cablelength)s?{CHANNEL}?(deg|rad)?",
    "decimation": r"(decim(ation|ate)?|downsampl(e|ing))(factor|ratio|rate)?",
    "inversion": r"(spectr(al|um)|iq)(inver(sion|t|ted)|swap(ped)?|order|flip(ped)?)|sideband"
    r"|(invert|swap|flip)(spectrum|iq)|conjugated?|nyquistzone",
    "shift": r"(freq(uency)?|lo|tuning)(offset|shift)|(if|intermediate)freq(uency)?",
    "order": r"(channel|antenna|column)(order|map|mapping|names?|labels?)|ax[ei]s|components?"
    r"|polari[sz]ations?|labels?|(long)?name|orientation",
}
OF_CHANNELS = ("gain", "skew", "range")  # which have a value for each
_FREQUENCIES = {  # the name of each, how its parts are described, its option, and its tolerance
    "rate": ("sample rate", "sampled at", "--sample-rate", 1e-3),
    "centre": ("centre frequency", "tuned to", "--centre-frequency", 1e-9),
}

Stated = dict[str, list[Statement]]


class Starts(NamedTuple):
    """When the first sample was taken, by each source that says."""

    dates: dict[str, int]  # counts of `base.utc`
    offsets_s: dict[str, Fraction]  # with no date, as from a trigger
    unread: dict[str, str]  # dates that are not understood


def key_of(label: str) -> str:
    return re.sub(r"[\s_-]", "", units.split(label.strip("#%: "))[0].lower().removeprefix("core:"))


@functools.lru_cache
def meaning(label: str) -> str | None:
    """The key of MEANINGS for a label, if it has one."""
    return next(
        (name for name, form in MEANINGS.items() if re.fullmatch(form, key_of(label))), None
    )


def collect(statements: Iterable[Statement]) -> Stated:
    """Those that mean something, by their meaning."""
    found: Stated = {}
    for statement in statements:
        if key := meaning(statement.label):
            found.setdefault(key, []).append(statement)
    return found


def shown(statement: Statement) -> str:
    """For a message."""
    values = texts(statement.value) or [str(each) for each in np.ravel(statement.value)[:17]]
    return f"{statement.label} = {listed(values)} {statement.unit}".strip()


def _quantity(text: str, decimal_mark: str) -> tuple[float, str]:
    """The number and the unit of a setting such as "80,000,000 Hz". NaN if it is in doubt."""
    found = re.fullmatch(r"([-+\u2212]?[\d.,][\d.,'\u2019_\s]*(?:[eE][-+]?\d+)?)(.*)", text)
    if not found:
        return math.nan, ""
    digits, unit = found[1].strip().rstrip(","), found[2].strip()
    point, comma = number(digits, "."), number(digits, ",")
    if point is None or comma is None or point == comma:
        value = comma if point is None else point
    elif decimal_mark in digits or units.HERTZ.get(units.plain(unit)) == 1:
        value = number(digits, decimal_mark)
    else:  # 48,000 Hz is not 48 Hz, but 62,500 MHz could be either
        value = None
    return math.nan if value is None else value, unit


def numbers(statement: Statement, key: str) -> Values:
    """Its values in hertz for a rate or a centre, and else in seconds. NaN if not understood."""
    values, unit = np.ravel(statement.value), statement.unit or units.split(statement.label)[1]
    if words := texts(statement.value):
        parts, where = (
            [_quantity(word, statement.decimal_mark) for word in words],
            np.arange(len(words)),
        )
    elif values.dtype.kind in "iuf":
        # By its own digits, lest a single-precision 1.25e-8 s give 80,000,000.49 Hz.
        distinct, where = np.unique(values, return_inverse=True)
        parts = [(float(str(each)), "") for each in distinct]
    else:
        return np.full(1, math.nan)
    is_step = re.fullmatch(_STEP, key_of(statement.label))
    multiple = units.seconds if is_step or key == "start" else units.hertz
    found = np.array([value * (multiple(own or unit) or math.nan) for value, own in parts])
    with np.errstate(divide="ignore", over="ignore"):
        found = 1 / found if is_step else found
    if key == "rate":
        found[(found < units.MIN_RATE_HZ) | (found > units.MAX_RATE_HZ)] = math.nan
    return np.array([units.tidy(each, 10 if key == "rate" else 15) for each in found])[where]


def frequency(
    recording: Recording, key: str, given_hz: float | None
) -> tuple[Recording, float | None]:
    """The one "rate" or "centre" that is stated or, of several, the one that the user gives.

    In the recording that comes with it, the parts that have another are missing.
    """
    what, verb, option, tolerance = _FREQUENCIES[key]
    found = [(each, numbers(each, key)) for each in recording.stated.get(key, ())]
    found = [(each, hertz) for each, hertz in found if np.isfinite(hertz).any()]
    sources: dict[str, Values] = {}
    for each, hertz in found:
        sources[each.source] = np.union1d(sources.get(each.source, ()), hertz[np.isfinite(hertz)])
    if not sources:
        return recording, None
    (first, distinct), *others = sources.items()
    for name, hertz in others:
        if not np.allclose(hertz[[0, -1]], distinct[[0, -1]], tolerance, 0):
            raise TridoaError(f"{first} and {name} differ in {what}")
    chosen = np.nanmin(found[0][1])
    if not math.isclose(distinct[0], distinct[-1], rel_tol=tolerance):
        matching = distinct[np.isclose(distinct, given_hz or math.nan, tolerance, 0)]
        if all(each.starts is None for each, _ in found):
            if given_hz is not None:
                return recording, None
            both = f"{distinct[0]:.10g} and {distinct[-1]:.10g} Hz"
            raise TridoaError(f"it states a {what} of both {both}; choose with {option}")
        if not len(matching):
            values = listed([f"{value:.10g}" for value in distinct])
            raise TridoaError(f"its parts are {verb} {values} Hz; choose one with {option}")
        chosen = matching[0]
    for each, hertz in found:
        if each.starts is not None and (foreign := ~np.isclose(hertz, chosen, tolerance, 0)).any():
            recording = _without(recording, each.starts, foreign)
    return recording, float(chosen)


def _without(recording: Recording, starts: Values, foreign: Values) -> Recording:
    def read(start: int, stop: int) -> Values:
        part = (np.searchsorted(starts, np.arange(start, stop), "right") - 1).clip(0)
        return blank(recording.read(start, stop), foreign[part, None])

    return replace(recording, read=read)


def zone(stated: Iterable[Statement]) -> str:
    """The zone of the dates that name none, from the statements that mean "zone"."""
    for each in stated:
        text = next(iter(texts(each.value)), shown(each))
        if "scale" not in key_of(each.label) or text.isalpha():  # an oscilloscope's is in s/div
            return text
    return ""


def starts(recording: Recording) -> Starts:
    """Each source's first statement of its start. A list of values has one for each channel."""
    found = Starts({}, {}, {})
    statements = recording.stated.get("start", [])
    for each in sorted(statements, key=lambda each: "start" not in each.label.lower()):
        zones = [z for z in recording.stated.get("zone", ()) if z.source == each.source]
        dates = [text for text in texts(each.value) if re.search(r"\d{4}.*:", text)]
        is_offset = not dates and re.fullmatch(_OFFSET, key_of(each.label))
        values: list[Any] = numbers(each, "start").tolist() if is_offset else dates
        for n, value in enumerate(values):
            name = f"channel {n + 1}" if len(values) > 1 else each.source
            if is_offset:
                if math.isfinite(value):
                    found.offsets_s.setdefault(name, Fraction(value))
            elif (count := utc.parse(value, utc.zone_of(each.label) or zone(zones))) is not None:
                found.dates.setdefault(name, count)
            else:
                found.unread.setdefault(name, f"{each.label} {value[:60]!r} {zone(zones)}".strip())
    return found
