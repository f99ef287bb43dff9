"""CSV as oscilloscopes and spreadsheets write it: any preamble, then columns of numbers."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np

from tridoa.base import disk, utc
from tridoa.base.delimited import Row, digits, open_text
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.captures import stamps, stated, units
from tridoa.captures.arrays import mapped
from tridoa.captures.formats import text_settings
from tridoa.captures.formats.text_layout import CLOCK, TextLayout, complex_value
from tridoa.captures.recording import ChannelColumn, ReadOptions, Recording, Statement, Values

BATCH_ROWS = 2**14
DAY_NS = 86400 * utc.SECOND
LARGE = 1e8  # floating point would hold stamps since some epoch only to a quarter of a microsecond
_OFFSET = r"(?:UTC|GMT) ?[-+][\d:]+"
_NO_NUMBERS = str.maketrans(dict.fromkeys("0123456789+-.,;|", " "))


def read(path: Path, options: ReadOptions, files: ExitStack) -> Recording:
    with (
        open_text(path) as file,
        disk.spool() as parsed,  # so that memory does not grow with the file
        task("reading the text", path.stat().st_size, "B") as advance,
    ):
        layout = TextLayout(file)
        settings = stated.collect(text_settings.statements(layout))
        starts = _find_times(layout, stated.zone(settings.get("zone", ())))
        segments = text_settings.segments(layout)
        whole, samples, done = np.ones(len(layout.columns), bool), 0, 0
        for values in _batches(layout):
            if segments:  # each one's times count from its own trigger
                which = np.arange(samples, samples + len(values)) // segments[0]
                values[:, 0] += segments[1].take(which, mode="clip")
            whole &= ((values == np.rint(values)) | np.isnan(values)).all(0)
            samples += len(values)
            parsed.write(values.tobytes())
            position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
            advance(position - done)
            done = position
        parsed.flush()
        array = mapped(parsed, 0, (samples, len(whole)), values.dtype)
    columns = [
        column._replace(codes=np.dtype(np.int64) if integers else None)
        for column, integers in zip(layout.columns.values(), whole, strict=True)
    ]
    found = stated.collect(itertools.chain(starts, *settings.values()))
    recording = Recording(columns, samples, lambda a, b: array.part(slice(a, b)), found)
    recording.is_complex, recording.over_range = layout.is_complex, True
    return recording


def _find_times(layout: TextLayout, zone: str) -> list[Statement]:
    """Let the columns of dates and of large stamps count from their first row, which is stated."""
    found = []
    for place in layout.places:
        column, cell = layout.columns[place], layout.samples[0].cell(place)
        if CLOCK.fullmatch(cell):
            near = [row.cell(p) for row in layout.preamble[-2:] for p in (place, place - 1)]
            offsets = re.findall(_OFFSET, " ".join([*near, layout.samples[0].cell(place + 1)]))
            layout.zone = (
                utc.zone_of(f"{column.name} {column.unit}") or zone or "".join(offsets[:1])
            )
            layout.columns[place] = ChannelColumn("time", "ns")
            date, time = _stamp(layout.samples[0], place)
            found += [
                Statement("start time", f"{date} {time}"),
                Statement("time zone", layout.zone),
            ]
            if not utc.iso_date(date):
                found.append(Statement("start", utc.parse(f"1970-01-01 {time}"), "ns"))
        elif stamps.named_time(column) and LARGE < (layout.table.number(cell) or 0) < 1e20:
            first = Fraction(digits(cell, layout.table.decimal_mark) or 0)
            layout.columns[place] = column._replace(offset=first)
    return found


def _batches(layout: TextLayout) -> Iterator[Values]:
    """The samples, with a column for each of the layout's."""
    table, first = layout.table, layout.first
    # An empty row is a missing sample, unless a time or an index can tell that none is missing.
    timed = any(
        stamps.is_ramp(_column(layout, layout.samples, place).real) for place in layout.places
    )
    width = max(len(row.cells) for row in [first, *layout.preamble] if not row.is_comment)
    empty: list[Row] = []  # held back, since those at the end are no samples
    last = first

    def cell_by_cell(rows: Iterable[Row]) -> Values:
        nonlocal last
        kept: list[Row] = []
        for row in rows:
            if row.line < first.line or row.is_comment:
                continue
            if row.is_empty:
                empty.extend([] if timed else [row])
                continue
            if len(row.cells) > width and any(map(layout.is_value, row.cells[width:])):
                raise TridoaError(f"line {row.line} has more numbers than line {first.line}")
            kept += [*empty, last := row]
            empty.clear()
        columns = [_column(layout, kept, place) for place in layout.columns]
        return np.stack(columns, 1, dtype=np.complex128 if layout.is_complex else np.float64)

    yield cell_by_cell(table.head)
    for before, lines in table.rest(BATCH_ROWS):
        values = None if empty else _at_once(layout, lines)
        last = last if values is None else layout.samples[-1]
        yield cell_by_cell(table.split(lines, before)) if values is None else values
    if len(last.cells) <= layout.places[-1]:
        raise TridoaError(f"truncated: line {last.line} lacks some of its columns")


def _at_once(layout: TextLayout, lines: list[str]) -> Values | None:
    """Lines of nothing but plain numbers and units, which NumPy reads many times faster."""
    separator, cells = layout.table.separator, len(layout.samples[-1].cells)
    text, places = "".join(lines).replace('"', ""), layout.places
    is_plain = not any(column.offset or column.fault for column in layout.columns.values())
    if "#" in text or layout.is_complex or not is_plain or not text.strip():
        return None
    if layout.table.decimal_mark == ",":
        text = text.replace(".", "?").replace(",", ".")
    with_units = [place for place in places if layout.with_units[place]]
    spelt = (
        [u for u in {*text.translate(_NO_NUMBERS).split()} if units.factor(u)] if with_units else []
    )
    for n, unit in sorted(enumerate(spelt), key=lambda each: -len(each[1])):
        # A unit becomes a cell of its own, with a number that no sample has.
        text = text.replace(separator + unit, unit).replace(unit, f"{separator}{n + 1}e300")
    if with_units:
        cells = len(places) + len(with_units)
        places = [*range(cells)]
    found = len(text.split()) if separator == " " else text.count(separator) + len(lines)
    if found != cells * len(lines):
        return None
    try:
        delimiter = separator.strip(" ") or None
        values = np.loadtxt(text.splitlines(), float, None, delimiter, usecols=places, ndmin=2)
    except ValueError:
        return None
    for place in with_units:
        n, multiples = layout.places.index(place), np.full(len(values), np.nan)
        for code, unit in enumerate(spelt, 1):
            multiples[values[:, n + 1] == float(f"{code}e300")] = _multiple(layout, place, unit)
        values[:, n] *= multiples
        values = np.delete(values, n + 1, 1)
        if np.isnan(multiples).any():
            return None
    return values if len(values) == len(lines) else None


def _multiple(layout: TextLayout, place: int, unit: str) -> float:
    """From a cell's unit to its column's. NaN if they cannot be compared."""
    column = layout.columns[place]
    own, wanted = units.factor(unit), units.factor(column.unit or units.split(column.name)[1])
    return own[1] / wanted[1] if own and wanted and own[0] == wanted[0] else np.nan


def _column(layout: TextLayout, rows: Sequence[Row], place: int) -> Values:
    column = layout.columns[place]
    if column.fault:
        return np.full(len(rows), np.nan)
    if CLOCK.fullmatch(layout.samples[0].cell(place)):
        return _times_ns(layout, rows, place)
    if column.offset:
        mark = layout.table.decimal_mark
        first = Decimal(digits(layout.samples[0].cell(place), mark) or 0)
        cells = (digits(row.cell(place), mark) for row in rows)
        known = (abs(layout.table.require(row, place)) < 1e20 for row in rows)
        both = zip(cells, known, strict=True)
        return np.array([Decimal(cell or 0) - first if ok else np.nan for cell, ok in both], float)
    if not layout.with_units[place]:
        try:
            found = [row.cells[place] for row in rows]
            if layout.table.decimal_mark == ",":
                found = [cell.replace(".", "?").replace(",", ".") for cell in found]
            return np.array(found, np.complex128 if layout.is_complex else np.float64)
        except (IndexError, ValueError):  # something needs a closer look
            pass
    return np.array([_value(layout, row, place) for row in rows])


def _value(layout: TextLayout, row: Row, place: int) -> complex:
    """A cell's value in the unit of its column."""
    if layout.is_complex and (both := complex_value(row.cell(place))) is not None:
        return both
    found = layout.measure(row.cell(place))
    if found is None:
        return layout.table.require(row, place)
    unit = found[1] or layout.own_unit(row, place)
    multiple = _multiple(layout, place, unit) if unit else 1
    if np.isnan(multiple):
        name, wanted = layout.columns[place][:2]
        raise TridoaError(
            f"line {row.line}: {row.cell(place)[:40]!r} is in {unit}, "
            f"but the rest of {name} is in {wanted or 'another unit'}"
        )
    return found[0] * multiple


def _stamp(row: Row, place: int) -> tuple[str, str]:
    """The date, which may have a column of its own or be missing, and the time of day."""
    before = row.cell(place - 1) if place else ""
    found = CLOCK.fullmatch(f"{before} {row.cell(place)}") or CLOCK.fullmatch(row.cell(place))
    if not found:
        raise TridoaError(f"line {row.line}: {row.cell(place)[:40]!r} is not a time")
    after = row.cell(place + 1)  # where spaces separate, AM or PM has a column too
    return found[1] or "", found[2] + after * bool(re.fullmatch(utc.HALF_DAY, after))


def _times_ns(layout: TextLayout, rows: Sequence[Row], place: int) -> Values:
    """Since the first row. Times with no date are taken to lie within a day of it."""
    first = layout.samples[0]
    first_date = _stamp(first, place)[0]
    zone = layout.zone if utc.parse("2000-01-01", layout.zone) else ""
    is_dated = utc.iso_date(first_date) is not None

    def count(row: Row) -> int:
        date, time = _stamp(row, place)
        day = utc.iso_date(date) if is_dated else "1970-01-01" if date == first_date else None
        if day is None:
            raise TridoaError(
                f"line {row.line}: from {first_date!r} to {date!r}, days and months cannot be "
                "told apart; save dates as 2024-03-01"
            )
        if (since := utc.parse(f"{day} {time}", zone)) is None:
            raise TridoaError(f"line {row.line}: {row.cell(place)[:40]!r} is not a time")
        return since

    origin = count(first)
    since = np.array([count(row) - origin if row.cell(place) else np.nan for row in rows], float)
    return since if first_date else since % DAY_NS
