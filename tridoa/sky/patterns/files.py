"""From what `instrument.patterns` names to a pattern and its view.

Besides a solver's files, that may be the `model` folder of a run. It then stands for the antennas
and the view that the run's network was trained on.
"""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config.instrument import Instrument
from tridoa.sky.patterns import nec, solver, table, wires
from tridoa.sky.patterns.deck import Deck
from tridoa.sky.patterns.grid import Grid
from tridoa.sky.patterns.view import VIEW_FILE, View

if TYPE_CHECKING:
    from tridoa.sky.patterns.smooth import Pattern

PATTERN_FILE = "pattern.npz"
TEXT_TABLES = {".csv", ".tsv"}
EITHER = {".txt", ".dat"}


def pattern_of(instrument: Instrument) -> Pattern:
    """The instrument's pattern. It is read again only if its files have changed."""
    paths = named(instrument)
    paths = (paths[0] / PATTERN_FILE,) if _is_stored(paths) else paths
    for path in paths:
        if not path.is_file():
            raise TridoaError(f"instrument.patterns names {path}, which is not a file")
    states = [path.stat() for path in paths]
    stamps = [(s.st_ino, s.st_size, s.st_ctime_ns) for s in states]
    return _pattern(paths, instrument.band if _kind(paths[0]) == "deck" else None, *stamps)


def view_of(instrument: Instrument) -> View | None:
    """None for antennas with no pattern."""
    if not (paths := named(instrument)):
        return None
    return View.load(paths[0]) if _is_stored(paths) else _view(pattern_of(instrument), instrument)


def store(instrument: Instrument, folder: Path) -> None:
    """Write all that is needed to use the antennas without their solver's files."""
    view = view_of(instrument)
    assert view
    view.save(folder)
    pattern_of(instrument).grid.save(folder / PATTERN_FILE)


def named(instrument: Instrument) -> tuple[Path, ...]:
    """One path, three, or none."""
    patterns = instrument.patterns or ()
    return (patterns,) if isinstance(patterns, Path) else patterns


def read(paths: tuple[Path, ...]) -> Grid:
    """One table, three tables of text, or three of NEC's outputs."""
    kinds = [_kind(path) for path in paths]
    if kinds == ["arrays"]:
        return table.read_arrays(paths[0])
    if kinds in (["text"], ["text"] * 3):
        return table.read_text(paths)
    if kinds != ["nec"] * 3:
        raise TridoaError(
            "instrument.patterns must name one NEC-2 deck with three EX cards, or three NEC-2 "
            "outputs, one for each driven antenna, or one .npz table, or one or three .csv tables"
        )
    return nec.read(paths)


def _kind(path: Path) -> Literal["arrays", "text", "nec", "deck"]:
    """NEC's files may have any suffix but a table's, and some suffixes serve both."""
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    if suffix == ".npz":
        return "arrays"
    try:
        if suffix in TEXT_TABLES or (suffix in EITHER and not nec.is_output(path)):
            return "text"
        return "deck" if nec.is_deck(path) else "nec"
    except TridoaError as error:
        raise TridoaError(f"{path}: {error}") from None


def _solved(path: Path, band_hz: tuple[float, float]) -> Grid:
    deck = Deck.read(path)
    try:
        grid = solver.solved(deck, band_hz)
    except TridoaError as error:
        raise TridoaError(f"{path}: {error}") from None
    extended = any(card.name == "EK" and card.fields[0] != -1 for card in deck.cards)
    for fault in wires.faults(deck.segments, grid.frequency_hz[[0, -1]], extended):
        log.warning("%s: NEC's guidelines call this mesh unsound: %s", path, fault)
    return grid


def _is_stored(paths: tuple[Path, ...]) -> bool:
    return len(paths) == 1 and (paths[0] / VIEW_FILE).is_file()


@lru_cache(2)
def _pattern(
    paths: tuple[Path, ...], band_hz: tuple[float, float] | None, *states: object
) -> Pattern:
    from tridoa.sky.patterns.smooth import Pattern

    return Pattern(_solved(paths[0], band_hz) if band_hz and len(paths) == 1 else read(paths))


_view = lru_cache(2)(View.of)
