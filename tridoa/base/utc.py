"""Dates as text, and as a continuous count of nanoseconds in which leap seconds have their place.

The count is Unix time plus the leap seconds since 1972, so the difference of two counts is the
time that passed. NumPy's `datetime64` has no 23:59:60, and serves only to show a result.
"""

from __future__ import annotations

import bisect
import contextlib
import functools
import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError

SECOND = 10**9
MAX_COUNT = 9 * 10**18  # within what 64 bits hold: the years 1685 to 2255
HALF_DAY = r"[AaPp]\.?[Mm]\.?"
_OFFSET = re.compile(r"(?:Z|UTC?|GMT)? ?(?:([-+]) ?(\d\d?):?(\d\d)?)?", re.IGNORECASE)
_ISO = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T _]+(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,](\d+))?)?)?"
    rf"(?: ?({HALF_DAY}))? ?(.*)",
    re.IGNORECASE,
)
_ZONE = re.compile(
    r"(?<![A-Za-z])((?i:utc?|gmt) ?[-+] ?[\d:.]+|[-+]\d\d:?\d\d|(?i:local|gps|tai|ortszeit)|TT|TDB"
    r"|(?<=[(\[])([-+]\d\d?|(?!UTC?\W|GMT|ISO)[A-Z]{2,4}|(?!gmt)[a-z]{2,3}t)(?=[)\]])"
    r"|(?<=[Tt]ime[_ ])(?!gmt)[a-z]{2,3}t"
    r"|(?!UTC|GMT|START)[A-Z]{2,4}T|[ECMP]T|(?!Date)[A-Z][a-z]+/[A-Z][a-z]+)(?=[Tt]ime|[^A-Za-z]|$)"
)
_DATE_FORMS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")


@functools.cache
def leaps() -> list[int]:
    """The Unix time, in nanoseconds, of the midnight after each leap second."""
    from cdflib import cdfepoch  # type: ignore[import-untyped]

    months = [f"{year}-{month:02}" for year, month, *_ in cdfepoch.LTS if (year, month) > (1972, 1)]
    return [int(np.datetime64(month, "ns").astype(np.int64)) for month in months]


def continuous(times: ArrayLike) -> NDArray[np.int64]:
    """The counts of `datetime64` values, or of Unix times in nanoseconds."""
    unix = np.asarray(times).astype("M8[ns]").astype(np.int64)
    return unix + SECOND * np.searchsorted(leaps(), unix, "right")


def dates(counts: ArrayLike) -> NDArray[np.datetime64]:
    """UTC. All through a leap second it stands at 23:59:59.999999999, so it never runs back."""
    midnights = np.array([*leaps(), np.iinfo(np.int64).max])
    passed = np.searchsorted(continuous(leaps()), counts, "right")
    unix: NDArray[np.int64] = np.asarray(counts, np.int64) - passed * SECOND
    return np.asarray(np.minimum(unix, midnights[passed] - 1)).astype("M8[ns]")


def zone_of(label: str) -> str:
    """The zone or time scale, other than plain UTC, in a label such as "Time (UTC+2)"."""
    found = _ZONE.search(label.replace("\u2212", "-"))
    return found[1] if found else ""


def parse(text: str, zone: str = "") -> int | None:
    """The count for a date and time, or None unless it has exactly one reading.

    It is in the zone that it names, or else in `zone`, or else in UTC. A zone must be an offset.
    """
    text = " ".join(text.split())
    if not _ISO.match(text) and (parts := re.fullmatch(r"(.{6,20}?),? (\d\d?:.*)", text)):
        text = f"{iso_date(parts[1])} {parts[2]}"
    found = _ISO.fullmatch(text)
    offset = _OFFSET.fullmatch(found[9] or zone) if found else None
    if not found or not offset:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    fraction, half_day = found.groups("")[6:8]
    if half_day:
        is_pm = half_day[0] in "Pp"
        if not found[4] or (hour > 12 and not is_pm):
            return None
        hour = hour % 12 + 12 * is_pm
    extra = int(second == 60)  # a leap second, or a time that was rounded up
    try:
        whole = int(datetime(year, month, day, hour, minute, second - extra, 0, UTC).timestamp())
    except ValueError:
        return None
    sign, hours, minutes = offset.groups("0")
    unix = SECOND * (whole - int(f"{sign}1") * (int(hours) * 3600 + int(minutes) * 60))
    count = unix + SECOND * (bisect.bisect(leaps(), unix) + extra) + int(fraction[:9].ljust(9, "0"))
    return count if abs(count) < MAX_COUNT else None


@functools.lru_cache
def iso_date(text: str) -> str | None:
    """A date in ISO 8601, unless it could be read in two ways, as 01/02/2024 could."""
    readings = set()
    for form in _DATE_FORMS[: -1 if "." in text else None]:  # with points, the day comes first
        with contextlib.suppress(ValueError):
            readings.add(datetime.strptime(re.sub(r"\W+", " ", text), form).date().isoformat())
    return readings.pop() if len(readings) == 1 else None


def given(time: str | datetime | np.datetime64) -> int:
    """The count for a start time that the user gives."""
    if isinstance(time, datetime):
        time = (time.astimezone(UTC) if time.tzinfo else time).isoformat()
    count = parse(str(time))
    if count is None:
        raise TridoaError(
            f"the start time must be in ISO 8601, as 2024-03-01T12:00:00.25Z, not {str(time)!r}"
        )
    return count
