"""The list of sources in known directions."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from tridoa.base.delimited import Row, Table, open_text
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import READERS, Source

MAX_SOURCES = 100_000
COLUMNS = ("azimuth_deg", "elevation_deg", "capture", "start_sample", "frequency_hz", "range_m")
REQUIRED = COLUMNS[:2]
UNITS = dict.fromkeys(REQUIRED, ("deg", "degree", "degrees", "°")) | {"frequency_hz": ("hz", "")}
UNITS |= {"range_m": ("m", "metres", "meters", "")}


@dataclass(frozen=True, eq=False)
class KnownSource:
    """A source that is on from `start_sample` until the next source of the same capture starts.

    With no `frequency_hz` it is the strongest in each integration. With no `range_m` it is
    taken to be far away.
    """

    capture: Source
    azimuth_deg: float
    elevation_deg: float
    start_sample: int = 0
    frequency_hz: float | None = None
    range_m: float | None = None
    name: str = field(default="", kw_only=True)  # for messages

    def __post_init__(self) -> None:
        if not (abs(self.azimuth_deg) <= 360 and abs(self.elevation_deg) <= 90):
            raise TridoaError(
                "azimuth_deg must be within 360 and elevation_deg within 90 of zero, "
                f"not {self.azimuth_deg:g} and {self.elevation_deg:g}"
            )
        if not (0 <= self.start_sample < 2**62 and self.start_sample % 1 == 0):
            raise TridoaError(f"start_sample must be a whole number, not {self.start_sample:g}")
        for key, value in (("frequency_hz", self.frequency_hz), ("range_m", self.range_m)):
            if value is not None and not 0 < value < math.inf:
                raise TridoaError(f"{key} must be positive, not {value:g}")


def read_sources(path: Path, capture: Source | None = None) -> list[KnownSource]:
    """Read a CSV list. `capture`, if given, stands for the only capture that the list names."""
    if any(path.suffix.lower() in READERS[kind] for kind in READERS.keys() - {"text", "raw"}):
        raise TridoaError(f"{path} is a capture; give the CSV list of its sources' directions")
    try:
        with open_text(path) as file:
            return _parse(Table(file), path.parent, capture)
    except OSError as error:
        raise TridoaError(f"cannot read {path}: {error.strerror}") from None
    except TridoaError as error:
        raise TridoaError(f"{path}: {error}") from None


def _parse(table: Table, folder: Path, capture: Source | None) -> list[KnownSource]:
    header, places = _header(table)
    width = len(header.cells)
    sources: list[KnownSource] = []
    names = set()
    for row in table:
        if row.line <= header.line or row.is_empty or row.is_comment:
            continue
        if not sources and _is_units(row, places, table):
            continue
        if len(sources) == MAX_SOURCES:
            raise TridoaError(f"it lists over {MAX_SOURCES:,} sources")
        if "".join(row.cells[width:]).strip():
            raise TridoaError(f"line {row.line} has more cells than the header")
        name = row.cell(places["capture"]).replace("\\", "/") if "capture" in places else ""
        names.add(name)
        if capture is None and not name:
            raise TridoaError(f"line {row.line} names no capture; add that column, or --capture")
        if capture is not None and len(names) > 1:
            raise TridoaError("it names several captures, so --capture cannot stand for them")
        value = {key: table.require(row, n) for key, n in places.items() if key != "capture"}
        given = {key: number for key, number in value.items() if not math.isnan(number)}
        try:
            if missing := [key for key in REQUIRED if key not in given]:
                raise TridoaError(f"{missing[0]} is missing")
            source = folder / name if capture is None else capture
            sources.append(KnownSource(source, **given, name=f"line {row.line}"))  # type: ignore[arg-type]
        except TridoaError as error:
            raise TridoaError(f"line {row.line}: {error}") from None
    return sources


def _is_units(row: Row, places: dict[str, int], table: Table) -> bool:
    """Whether it is a row of units under the header. They must be those of the columns' names."""
    cells = {key: row.cell(n) for key, n in places.items() if key in UNITS}
    stated = {key: cell.lower() for key, cell in cells.items() if cell not in ("", "-")}
    if stated and all(cell in UNITS[key] for key, cell in stated.items()):
        return True
    if any(table.number(cells[key]) is not None for key in REQUIRED):
        return False
    for key, cell in cells.items():
        if cell.strip("()[] ").lower() not in UNITS[key]:
            raise TridoaError(
                f"line {row.line}: {cell[:40]!r} is not a number or the unit of {key}"
            )
    return True


def _header(table: Table) -> tuple[Row, dict[str, int]]:
    """The row of names, and the place of each column that matters."""
    for row in table.head:
        names = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in row.cells]
        if not all(key in names for key in REQUIRED):
            continue
        for key in COLUMNS:
            if names.count(key) > 1:
                raise TridoaError(f"it has two columns called {key}")
        if "frequency_hz" not in names and (near := [n for n in names if n.startswith("freq")]):
            raise TridoaError(f"give {near[0]} in hertz, in a column called frequency_hz")
        near = [name for name in names if name.startswith(("range", "dist"))]
        if near and "range_m" not in names:
            log.warning("%s is ignored; give it in metres, in a column called range_m", near[0])
        return row, {key: names.index(key) for key in COLUMNS if key in names}
    raise TridoaError(f"it needs a header with the columns {' and '.join(REQUIRED)}")
