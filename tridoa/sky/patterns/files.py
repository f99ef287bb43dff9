"""From what `instrument.patterns` names to a pattern and its view.

Besides a solver's files, that may be the `model` folder of a run. It then stands for the antennas
and the view that the run's network was trained on.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config.instrument import Instrument
from tridoa.sky.antenna_file import Site
from tridoa.sky.antennas import Antennas
from tridoa.sky.patterns import exports, nec, site, solver, table, wires
from tridoa.sky.patterns.deck import Deck
from tridoa.sky.patterns.grid import Grid
from tridoa.sky.patterns.view import ANTENNAS_FILE, VIEW_FILE, View

if TYPE_CHECKING:
    from tridoa.sky.patterns.smooth import Pattern

PATTERN_FILE, DECK_FILE = "pattern.npz", "deck.nec"
STORED = (VIEW_FILE, ANTENNAS_FILE, PATTERN_FILE, DECK_FILE)  # in a run's folder
UNSOLVED_SOIL_DOUBT = 0.3  # radians, with no deck to solve again: what low masts need at 0.3 MHz
TEXT_TABLES = {".csv", ".tsv"}
EITHER = {".txt", ".dat"}


def pattern_of(instrument: Instrument) -> Pattern:
    """The instrument's pattern. It is read again only if its files have changed."""
    paths = instrument.pattern_paths
    if _is_stored(paths):
        paths = (paths[0] / PATTERN_FILE,)
    elif _is_deck(paths):
        return _solved(paths[0], _site(instrument), instrument.band, _stamp(paths[0]))
    return _pattern(paths, *map(_stamp, paths))


def view_of(instrument: Instrument) -> View | None:
    """None for antennas with no pattern."""
    if not (paths := instrument.pattern_paths):
        return None
    return View.load(paths[0]) if _is_stored(paths) else _view(pattern_of(instrument), instrument)


def deck_of(instrument: Instrument) -> Deck | None:
    """The deck that `pattern_of` is the solution of, if there is one."""
    paths = instrument.pattern_paths
    if _is_stored(paths):
        return Deck.read(paths[0] / DECK_FILE) if (paths[0] / DECK_FILE).is_file() else None
    return site.varied(Deck.read(paths[0]), _site(instrument)) if _is_deck(paths) else None


def store(instrument: Instrument, folder: Path) -> None:
    """Write all that is needed to use the antennas without their solver's files."""
    view = view_of(instrument)
    assert view
    view.save(folder)
    pattern_of(instrument).grid.save(folder / PATTERN_FILE)
    if deck := deck_of(instrument):
        (folder / DECK_FILE).write_text(deck.text())


def read(paths: tuple[Path, ...]) -> Grid:
    """One table, or a solver's file for each antenna."""
    kinds = [_kind(path) for path in paths]
    if kinds == ["arrays"]:
        return table.read_arrays(paths[0])
    if kinds in (["text"], ["text"] * 3):
        return table.read_text(paths)
    if kinds != kinds[:1] * 3 or kinds[0] not in ("nec", *exports.READERS):
        raise TridoaError(
            "instrument.patterns must name one NEC-2 deck with three EX cards; or three files, one "
            "for each driven antenna, all from NEC, .ffs, .ffe, .ffd or .csv; or one .npz or .csv"
        )
    return nec.read(paths) if kinds[0] == "nec" else exports.read(paths, kinds[0])


def _kind(path: Path) -> str:
    """NEC's files may have any suffix but another kind's, and some suffixes serve tables too."""
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    if suffix in (".npz", *exports.READERS):
        return "arrays" if suffix == ".npz" else suffix
    try:
        if suffix in TEXT_TABLES or (suffix in EITHER and not nec.is_output(path)):
            return "text"
        return "deck" if nec.is_deck(path) else "nec"
    except TridoaError as error:
        raise TridoaError(f"{path}: {error}") from None


def _is_stored(paths: tuple[Path, ...]) -> bool:
    return len(paths) == 1 and (paths[0] / VIEW_FILE).is_file()


def _is_deck(paths: tuple[Path, ...]) -> bool:
    return len(paths) == 1 and paths[0].is_file() and _kind(paths[0]) == "deck"


def _site(instrument: Instrument) -> Site:
    return (instrument.antennas and Antennas.load(instrument.antennas).site) or Site()


def _stamp(path: Path) -> object:
    if not path.is_file():
        raise TridoaError(f"instrument.patterns names {path}, which is not a file")
    state = path.stat()
    return state.st_ino, state.st_size, state.st_ctime_ns


@lru_cache(2)
def _pattern(paths: tuple[Path, ...], *stamps: object) -> Pattern:
    from tridoa.sky.patterns.smooth import Pattern

    return Pattern(read(paths))


@lru_cache(2)
def _solved(path: Path, fitted: Site, band_hz: tuple[float, float], stamp: object) -> Pattern:
    from tridoa.sky.patterns.smooth import Pattern

    deck = site.varied(Deck.read(path), fitted)
    try:
        grid = solver.solved(deck, band_hz)
    except TridoaError as error:
        raise TridoaError(f"{path}: {error}") from None
    extended = any(card.name == "EK" and card.fields[0] != -1 for card in deck.cards)
    for fault in wires.faults(deck.segments, grid.frequency_hz[[0, -1]], extended):
        log.warning("%s: NEC's guidelines call this mesh unsound: %s", path, fault)
    return Pattern(grid)


@lru_cache(2)
def _view(pattern: Pattern, instrument: Instrument) -> View:
    from tridoa.sky.patterns.smooth import Pattern

    view = View.of(pattern, instrument)
    if not pattern.grid.over_soil:
        return view
    if not (deck := deck_of(instrument)):
        return replace(view, soil_doubt=(UNSOLVED_SOIL_DOUBT,))
    others = (solver.solved(site.varied(deck, Site(soil)), view.band_hz) for soil in site.SOILS)
    worst = np.max([view.doubt(pattern, Pattern(grid)) for grid in others], 0)
    return replace(view, soil_doubt=tuple(worst.round(5).tolist()))
