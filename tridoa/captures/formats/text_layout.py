"""Where in a text table the samples are, and what the rows above them say."""

from __future__ import annotations

import re
from typing import IO, cast

from tridoa.base import utc
from tridoa.base.delimited import HEAD_ROWS, Row, Table
from tridoa.base.errors import TridoaError
from tridoa.captures import names, stamps, stated, units
from tridoa.captures.recording import ChannelColumn

DATA_SHARE = 0.1  # a column with fewer numbers holds settings, which Tektronix puts at the side
# A time of day, after a date in any form or none.
CLOCK = re.compile(
    r"(?:(\w+[-/. ]\w+[-/., ]+\d+)(?:T|,? +))?"
    rf"(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?{utc.HALF_DAY})? ?(?:Z|UTC|GMT)? ?(?:[-+][\d:]+)?)"
)
_WITH_UNIT = re.compile(r"(.*[\d.\u221e]) ?([^\W\d_]+(?:/m)?)")
_PART = r"(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf)"
_COMPLEX = re.compile(rf"(?:[-+]?{_PART}[-+]{_PART}?|[-+]?{_PART}|[-+]?)[ij]")
_BRACKETED = re.compile(r"\(([-+.\deinfa]+j)\)")
DECIMAL = ("SIGNED", "UNSIGNED", "REAL", "DECIMAL")
ILA_COLUMNS = ("sample in buffer", "trigger")  # that Vivado's logic analyser adds


def complex_value(cell: str) -> complex | None:
    """The value of a cell such as `1+2j`, `(1-2j)`, `1,5 + 2i` or `3j`; None for any other."""
    text = cell.strip("() ").lower()
    if not text.endswith(("i", "j")) or len(text) == 1:  # `I` is a column's name
        return None
    text = re.sub(r" *([-+]) *", r"\1", text.replace("\u2212", "-")).replace("+-", "-")
    return complex(text[:-1].replace(",", ".") + "j") if _COMPLEX.fullmatch(text) else None


class _Unbracketed:
    """A file's lines with `1+2j` for `(1+2j)`, which after a space would pass for a unit."""

    def __init__(self, file: IO[str]) -> None:
        self._readline = file.readline

    def readline(self, limit: int) -> str:
        line = self._readline(limit)
        return _BRACKETED.sub(r"\1", line) if "j)" in line and len(line) < limit else line


def _radixes(row: Row) -> list[str]:
    """The cells of a row such as `Radix - UNSIGNED,SIGNED,HEX`. Nothing for another row."""
    cells = [cell.upper().replace("RADIX -", "").strip() for cell in row.cells]
    is_known = all(cell in (*DECIMAL, "HEX", "BINARY", "OCTAL", "ASCII") for cell in cells)
    return cells if is_known or row.cell(0).upper().startswith("RADIX -") else []


def _is_setting(row: Row) -> bool:
    return bool(re.search(r":$|^\W*[Uu]nits? ?[:=]", row.cell(0))) or (
        stated.meaning(row.cell(0)) not in (None, "start", "order")
        and bool(re.search(r"\d", row.cell(1)))
    )


class TextLayout:
    """`places` are the columns of numbers, which begin at the row `first`."""

    def __init__(self, file: IO[str]) -> None:
        self.table = table = Table(cast(IO[str], _Unbracketed(file)))
        self.zone = ""  # of dates that name none
        # A row of dashes is a rule, or says that the columns have no units.
        rows = [row for row in table.head if "".join(row.cells).strip("- \t")]
        body = [row for row in rows if not row.is_comment][-HEAD_ROWS:]
        self.places = [
            place
            for place in range(max((len(row.cells) for row in body), default=0))
            if sum(self.is_value(row.cell(place)) for row in body) > DATA_SHARE * len(body)
        ]
        radixes = next(filter(None, map(_radixes, rows)), [])
        faults = {
            place: f"is in radix {radix}; export it as signed decimal"
            for place, radix in enumerate(radixes)
            if radix not in ("", *DECIMAL)
        }
        self.places = [place for place in self.places if place not in faults]
        if faults and not self.places:
            raise TridoaError(f"each column {faults.popitem()[1]}")
        self._indented = sum(not row.cell(0) for row in body) > len(body) / 2
        self.samples = [row for row in rows if self.places and self._is_sample(row)]
        numbering = [[str(n + base) for n in range(len(self.places))] for base in (0, 1)]
        if rows and [rows[0].cell(place) for place in self.places] in numbering:
            del self.samples[:1]  # the columns' numbers, as pandas writes for want of names
        if not self.samples:
            raise TridoaError("found no columns of numbers in it")
        self.first = self.samples[0]
        self.preamble = [row for row in rows if row.line < self.first.line]
        if self._ends_in_a_damaged_sample(self.preamble):
            self.first = self.preamble.pop()
        self.with_units = {  # the first unit that each column's own cells give
            place: next(filter(None, (self.own_unit(row, place) for row in self.samples)), "")
            for place in self.places
        }
        self.is_complex = any(
            complex_value(row.cell(p)) is not None for row in self.samples for p in self.places
        )
        self.columns = self._columns([*self.places, *faults])
        self.columns |= {p: self.columns[p]._replace(fault=fault) for p, fault in faults.items()}
        labels = {place: column.name.lower() for place, column in self.columns.items()}
        is_ila = radixes or ILA_COLUMNS[0] in labels.values()
        for place, name in labels.items():
            if "peak detect" in name or (is_ila and name in ILA_COLUMNS):
                del self.columns[place]
        self.places = [place for place in self.places if place in self.columns]

        named = sum(map(bool, self.preamble[-1].cells)) if self.preamble else 0
        if table.separator == "," and 3 <= named <= len(self.places) - 3:
            raise TridoaError(
                f"line {self.first.line} has {len(self.places)} numbers under {named} names; "
                "a comma cannot be both the separator and the decimal mark"
            )

    def is_value(self, cell: str) -> bool:
        """Whether a cell holds a number, a mark for a missing one, or a date and time."""
        if not cell or self.measure(cell) is not None:
            return bool(cell)
        return bool(CLOCK.fullmatch(cell)) or complex_value(cell) is not None

    def measure(self, cell: str) -> tuple[float, str] | None:
        """A cell's number, and the unit after it if there is one, as in `0.123 V`."""
        value, unit = self.table.number(cell), ""
        if value is None and (parts := _WITH_UNIT.fullmatch(cell.strip())):
            value, unit = self.table.number(parts[1]), parts[2]
        return None if value is None or (unit and not units.factor(unit)) else (value, unit)

    def own_unit(self, row: Row, place: int) -> str:
        """The unit that a sample has with it, in its cell or in the next."""
        beside = row.cell(place + 1)
        if place + 1 not in self.places and units.factor(beside):
            return beside
        return (self.measure(row.cell(place)) or (0, ""))[1]

    def _is_sample(self, row: Row) -> bool:
        cells = [row.cell(place) for place in self.places]
        is_setting = self._indented and self.places[0] == 1 and row.cell(0)
        if is_setting or row.is_comment or not self.is_value(cells[0]):
            return False
        values = sum(map(self.is_value, cells))
        # Oscilloscopes may begin with times that have no samples beside them.
        blanks_only = values + cells.count("") == len(cells) <= len(row.cells)
        return values > len(cells) / 2 or (blanks_only and row is not self.table.head[0])

    def _ends_in_a_damaged_sample(self, preamble: list[Row]) -> bool:
        """Whether numbers with a bad first cell follow the names, and would be taken for them."""
        if len(preamble) < 2 or _is_setting(preamble[-1]):
            return False
        above, last = ([row.cell(p) for p in self.places[1:]] for row in preamble[-2:])
        named = all(cell and not self.is_value(cell) for cell in above)
        return named and all(self.is_value(cell) and cell.strip("-") for cell in last)

    def _columns(self, places: list[int]) -> dict[int, ChannelColumn]:
        """Names from the last full row that is not one of units or types, and units from below."""
        rows = [row for row in self.preamble if not (_is_setting(row) or _radixes(row))]
        cells = [[row.cell(place).lstrip("#% ") for place in places] for row in rows]
        full = [n for n, row in enumerate(cells) if all(row[1:]) and not _are_units(row)]
        start = full.pop() if full else -1
        labels = cells[start] if start >= 0 else [""] * len(places)
        if start - 1 in full and not any(map(self.is_value, above := cells[start - 1])):
            if len({*labels[1:]}) < len(labels[1:]) and len({*above}) == len(above):  # as int16
                labels = [
                    b if stamps.named_time(ChannelColumn(b)) else a
                    for a, b in zip(above, labels, strict=True)
                ]
            elif {*names.axes(above)} >= {*"xyz"} and not any(names.axes(labels)):
                labels = [
                    f"{b} ({a})" if a else b for a, b in zip(names.axes(above), labels, strict=True)
                ]
        # A row of units may leave some of its cells empty, as `ms,,,` does.
        unit_rows = [row for row in cells[start + 1 :] if _are_units(row)]
        settings, columns = self._stated_units(), {}
        for n, place in enumerate(places):
            below = [row[n].strip("()[] -") for row in unit_rows]
            name, unit = labels[n], next(filter(None, [*below, settings.get(place)]), "")
            if not (name or units.factor(unit)) and stamps.named_time(ChannelColumn(unit)):
                name, unit = unit, ""  # `time,mV` is a name beside a unit
            unit = "" if unit.lower() == "value" else unit  # Siglent's
            if units.factor(units.split(name)[1]) and self.with_units.get(place):
                unit = units.split(name)[1]
            unit = unit or (units.factor(self.with_units.get(place, "")) or ("",))[0]
            columns[place] = ChannelColumn(name or str(place + 1), unit)
        return dict(sorted(columns.items()))

    def _stated_units(self) -> dict[int, str]:
        """From settings such as `Vertical Units,V,mV,V`, whose values stand above the columns."""
        found = {}
        for row in self.preamble:
            key = re.sub(r"[\W_]", "", row.cell(0).lower())
            if key in ("horizontalunits", "xunits") and units.plain(row.cell(1)) in units.SECONDS:
                if not any(stamps.named_index(other.cell(0)) for other in self.preamble[-2:]):
                    found[0] = row.cell(1)
            elif key in ("verticalunits", "yunits", "units", "unit"):
                found |= {p: row.cell(p) for p in self.places if p and units.factor(row.cell(p))}
            elif inline := re.fullmatch(r"(?i)\W*units? ?[:=](.+)", " ".join(row.cells)):
                words = inline[1].replace(",", " ").split()
                if len(words) > 2 and all(
                    map(units.factor, words)
                ):  # one for each column, or for each but the time
                    found |= dict(zip(self.places[::-1], words[::-1], strict=False))
        return found


def _are_units(cells: list[str]) -> bool:
    """Whether a row must be one of units. `U,V,W` and `EW,NS,V` are names."""
    filled = [cell for cell in cells if cell]
    known = [bool(units.factor(cell) or re.fullmatch(r"[(\[].*[)\]]", cell)) for cell in filled]
    repeats = len({*filled}) < len(filled)  # as names never do
    return any(map(units.is_sure, filled)) or (any(known) and (all(known) or repeats))
