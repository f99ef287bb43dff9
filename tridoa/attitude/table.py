"""A platform's attitude from a text table of quaternions."""

from __future__ import annotations

import re
from array import array
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import percentile_filter
from scipy.spatial.transform import Rotation

from tridoa.base import utc
from tridoa.base.delimited import Row, Table, reading_text
from tridoa.base.errors import TridoaError
from tridoa.sky.geometry import Floats

QUATERNION = ("qx", "qy", "qz", "qw")
MAX_LINES = 5_000_000
UNIT_TOLERANCE = 0.01  # of a quaternion's length, which allows for rounding to two decimals
GAP_STEPS = 3.5  # a step that is this many times those around it is a gap
NEIGHBOURS = 9


class QuaternionTable:
    """Between two lines, the platform turns at a steady rate and by the shorter way.

    Times are seconds from `origin`, a count of `base.utc`, or else from the capture's start.
    """

    def __init__(self, seconds: Floats, quaternions: Floats, origin: int | None) -> None:
        self._seconds, self._origin = seconds, origin
        self._rotations = Rotation.from_quat(quaternions)
        self._turns = (self._rotations[1:] * self._rotations[:-1].inv()).as_rotvec()
        self._steps = steps = np.diff(seconds)
        usual = percentile_filter(steps, 40, NEIGHBOURS, mode="reflect")
        self._is_gap = steps > GAP_STEPS * usual
        # A rate that changes evenly by r during a step t strays from the steady turn by r t / 8.
        change = np.linalg.norm(np.diff(self._turns / steps[:, None], axis=0), axis=1)
        change = np.pad(change * ~(self._is_gap[1:] | self._is_gap[:-1]), 1)
        self._stray = np.maximum(change[1:], change[:-1]) * steps / 8

    @property
    def coverage(self) -> str:
        """In words."""
        first, last = self._seconds[[0, -1]]
        if self._origin is None:
            return f"its time_s runs from {first:.9g} to {last:.9g}"
        ends = utc.dates(self._origin + (np.array([first, last]) * utc.SECOND).astype(np.int64))
        return "its time_utc runs from {} to {}".format(*np.datetime_as_string(ends, "ms"))

    def at(self, seconds: Floats, dates: NDArray[np.datetime64]) -> tuple[Floats, Floats]:
        """Rotation matrices, which are NaN where it is not known, and their errors in radians."""
        if self._origin is not None:
            since = (utc.continuous(dates) - self._origin) / utc.SECOND
            seconds = np.where(np.isnat(dates), np.nan, since)
        step = np.searchsorted(self._seconds[1:-1], seconds)
        share = (seconds - self._seconds[step]) / self._steps[step]
        known = (share >= 0) & (share <= 1) & ~(self._is_gap[step] & (share % 1 > 0))
        share = np.where(known, share, 0)
        turned = Rotation.from_rotvec(self._turns[step] * share[:, None]) * self._rotations[step]
        error = self._stray[step] * 4 * share * (1 - share)
        return np.where(known[:, None, None], turned.as_matrix(), np.nan), error


def read_table(path: Path, is_dated: bool) -> QuaternionTable:
    """`time_utc` is used if the table has it and the capture is dated, and otherwise `time_s`."""
    try:
        with reading_text(path) as file:
            return _parse(Table(file), is_dated)
    except TridoaError as error:
        raise TridoaError(f"{path}: {error}") from None


def _parse(table: Table, is_dated: bool) -> QuaternionTable:
    header, clock, (time, *parts) = _header(table, is_dated)
    numbers, origin = array("d"), None
    for row in table:
        if row.line <= header.line or row.is_empty or row.is_comment or row.cells == header.cells:
            continue
        if row.line > MAX_LINES:
            raise TridoaError(f"it has over {MAX_LINES:,} lines; cut it to the capture's times")
        if not numbers and not re.search(
            r"\d", row.cell(time) + row.cell(parts[0])
        ):  # a row of units
            if row.cell(time).strip("()[]-: ").lower() not in ("", "s", "sec", "seconds", "utc"):
                raise TridoaError(f"line {row.line}: {row.cell(time)[:40]!r} is no {clock}")
            continue
        if "".join(row.cells[len(header.cells) :]).strip():
            raise TridoaError(f"line {row.line} has more cells than the header")
        if clock == "time_s":
            seconds = table.require(row, time)
        elif (instant := utc.parse(row.cell(time))) is None:
            raise TridoaError(
                f"line {row.line}: {row.cell(time)[:40]!r} is not a time in ISO 8601, "
                "such as 2024-03-01T12:00:00.25Z"
            )
        else:
            origin = instant if origin is None else origin
            seconds = (instant - origin) / utc.SECOND
        numbers.extend([row.line, seconds, *(table.require(row, part) for part in parts)])
    return QuaternionTable(*_checked(np.reshape(numbers, (-1, 6))), origin)


def _checked(numbers: Floats) -> tuple[Floats, Floats]:
    """Rising times and their quaternions, from rows of line number, time and quaternion."""
    numbers = numbers[~np.isnan(numbers[:, 2:]).all(1)]  # telemetry that was lost
    numbers = numbers[np.diff(numbers[:, 1:], axis=0, prepend=np.nan).any(1)]  # or sent twice
    if len(numbers) < 2:
        raise TridoaError("it needs at least two lines with a time and a quaternion")
    if numbers[0, 1] > numbers[-1, 1]:
        numbers = numbers[::-1]
    lines, seconds, quaternions = numbers[:, 0].astype(int), numbers[:, 1], numbers[:, 2:]
    for at in np.flatnonzero(~(abs(numbers[:, 1:]) < 1e15).all(1)):
        raise TridoaError(f"line {lines[at]}: a number is missing or out of range")
    length = np.linalg.norm(quaternions, axis=1)
    for at in np.flatnonzero(abs(length - 1) > UNIT_TOLERANCE):
        raise TridoaError(f"line {lines[at]}: the quaternion's length is {length[at]:.4g}, not 1")
    for at in np.flatnonzero(np.diff(seconds) <= 0):
        raise TridoaError(f"line {lines[at + 1]}: its time is not after that of line {lines[at]}")
    return seconds, quaternions


def _header(table: Table, is_dated: bool) -> tuple[Row, str, list[int]]:
    """The row of names, the name of the time, and the places of the time and the quaternion."""
    for row in table.head:
        names = [re.sub(r"[\W_]+", "", cell.lower()) for cell in row.cells]
        if not ({"times", "timeutc"} & {*names} and {*QUATERNION} <= {*names}):
            continue
        clock = "time_utc" if is_dated and "timeutc" in names else "time_s"
        wanted = [clock.replace("_", ""), *QUATERNION]
        if wanted[0] not in names:
            raise TridoaError("it goes by time_utc, and the capture has no date; give --start-time")
        if any(names.count(name) > 1 for name in wanted):
            raise TridoaError(f"line {row.line}: two columns have the same name")
        return row, clock, [names.index(name) for name in wanted]
    raise TridoaError("it needs a header with the columns time_s or time_utc, qx, qy, qz and qw")
