"""Reads the output of NEC-2, as nec2c, nec2++ and the Fortran print it, and of NEC-4 and NEC-5."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from itertools import combinations, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tridoa.base.delimited import reading_text
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.sky.geometry import Floats
from tridoa.sky.patterns.grid import MAX_POINTS, Grid, Ground, Samples

MAX_BYTES = 150 * MAX_POINTS  # a point is a line of 120 characters

# Fortran runs numbers together where one is negative.
_NUMBER = r"[-+]?\d*\.\d+(?:E[-+]\d+)?"
_FREQUENCY = re.compile(rf"FREQUENCY *[:=] *({_NUMBER}) *M[Hh][Zz]\s+WAVELENGTH")
_SOURCES = re.compile(r"ANTENNA INPUT PARAMETERS.*?\(WATTS\)\s*\n((?: *\d+ +\d+[^\n]*\n)+)", re.S)
_TABLE = re.compile(
    r"RADIATION PATTERNS.*?VOLTS(?:/M)? +DEGREES *\n((?: *-?\d*\.\d[^\n]*\n)*)", re.S
)
_CARD = re.compile(r"(?:DATA CARD N[Oo0][:.]|INPUT LINE) *\d+ +([A-Z]{2})([^\n]*)")
_SEGMENTS = re.compile(
    r"(?:SEGMENTATION DATA|definition commands)(.*?)(?:DATA CARD|INPUT LINE)", re.S
)
# The cards that change the structure or its surroundings, and so must not differ between runs.
_PHYSICAL = ("LD", "GN", "GD", "NT", "TL")
_RANGE = re.compile(rf"RANGE[:=] *({_NUMBER}) *METERS")
_GROUND = re.compile(r"(?:FINITE|PERFECT) GROUND")
_DECK = re.compile(r"^ *G[WEAH][ \t,]*\d", re.M | re.I)
_BANNER_CHARACTERS = 8192
_IDLE_SHARE = 1e-5  # of the largest voltage
_SWEPT = "NEC sweeps only the first XQ or RP card after FR, so put an FR card before each RP"


class Run(NamedTuple):
    """One file: the far field for each volt of drive, and what was solved."""

    samples: Samples
    driven: frozenset[tuple[int, ...]]  # segments, with their tags
    setting: dict[str, list[str]]  # by what a message calls each part
    ground: Ground


def read(paths: Sequence[Path]) -> Grid:
    """Three runs of one structure, each with another antenna driven."""
    runs = []
    for path in paths:
        try:
            runs.append(_run(path))
        except TridoaError as error:
            raise TridoaError(f"{path}: {error}") from None
    for (a, first), (b, second) in combinations(zip(paths, runs, strict=True), 2):
        if shared := first.driven & second.driven:
            raise TridoaError(
                f"{a} and {b} both drive segment {min(shared)[1]}; each needs its own"
            )
        for part, lines in first.setting.items():
            if any(ours != theirs for ours, theirs in zip_longest(lines, second.setting[part])):
                raise TridoaError(
                    f"{a} and {b} disagree in their {part}; the decks must differ only in EX, "
                    "with all three antennas loaded in each"
                )
    return Grid.of([run.samples for run in runs], [str(path) for path in paths], runs[0].ground)


def is_output(path: Path) -> bool:
    """Whether the file starts as NEC-2's output does, or as its deck."""
    with reading_text(path) as file:
        start = file.read(_BANNER_CHARACTERS)
    return "NUMERICAL ELECTROMAGNETICS CODE" in start or bool(_DECK.search(start))


def is_deck(path: Path) -> bool:
    """Whether the file is NEC's input, and not its output."""
    with reading_text(path) as file:
        start = file.read(20 * _BANNER_CHARACTERS)
    return "STRUCTURE SPECIFICATION" not in start and bool(_DECK.search(start))


def _run(path: Path) -> Run:
    with reading_text(path) as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise TridoaError(f"it is over {MAX_BYTES / 1e6:.0f} MB; use a coarser grid")
    text = text[max(text.find("STRUCTURE SPECIFICATION"), 0) :]  # a comment may say anything
    head, *sections = _FREQUENCY.split(text)
    if not sections:
        last = head.strip().rpartition("\n")[2].strip()[:100]
        raise TridoaError(f"it is not the output of a finished NEC run: it ends with {last!r}")
    cards = [(name, " ".join(rest.split())) for name, rest in _CARD.findall(text)]
    if not cards:
        raise TridoaError(
            "it lists none of its cards, so the three runs cannot be checked against each other; "
            "name the deck instead"
        )
    if any(name == "EX" and rest.startswith("5 ") for name, rest in cards):
        raise TridoaError(
            "a source of type 5 lies at a segment's end, and not where the load is; use EX 0"
        )
    parts, driven = [], set()
    for megahertz, section in zip(sections[::2], sections[1::2], strict=True):
        for table in filter(None, _TABLE.findall(section)):
            segments, volts = _drive(section)
            driven |= segments
            rows = _rows(table, float(megahertz))
            if _GROUND.search(section):  # NEC skips theta over 90, but prints nonsense under -90
                rows = rows[rows[:, 0] > -90.01]
            field = rows[:, 2::2] * np.exp(1j * np.radians(rows[:, 3::2])) / volts
            parts.append((np.full(len(rows), float(megahertz) * 1e6), *rows.T[:2], field))
    if not parts:
        raise TridoaError(
            "it holds no radiation pattern; it needs a card such as RP 0 37 72 1000 0 0 5 5"
        )
    if len(parts) == 1 and len(sections) > 2:
        raise TridoaError(f"it has a pattern at {parts[0][0][0] / 1e6:g} MHz only; {_SWEPT}")
    setting = {
        "wires": " ".join(_SEGMENTS.findall(head)).split(),
        "loads or ground": sorted(name + rest for name, rest in cards if name in _PHYSICAL),
        "range": sorted(set(_RANGE.findall(text))),
        "RP card's mode": sorted({rest.partition(" ")[0] for name, rest in cards if name == "RP"}),
    }
    samples = Samples(*map(np.concatenate, zip(*parts, strict=True)))
    ground: Ground = "perfect" if _GROUND.search(text) else "none"
    if "FINITE GROUND" in text:
        ground = "finite"
    return Run(_swept(samples, path), frozenset(driven), setting, ground)


def _swept(samples: Samples, path: Path) -> Samples:
    """Without the directions of a further RP card, which NEC solves at one frequency only."""
    frequencies, at = np.unique(samples.frequency_hz, return_inverse=True)
    if len(frequencies) < 3:  # those of a file that is cut short would look the same
        return samples
    _, direction = np.unique(samples.theta_deg + 1j * samples.phi_deg, return_inverse=True)
    pairs = np.unique(direction * len(frequencies) + at)
    single = np.bincount(pairs // len(frequencies))[direction] == 1
    if single.any():
        log.warning("%s: directions at one frequency only are left out; %s", path, _SWEPT)
    return Samples._make(column[~single] for column in samples)


def _drive(section: str) -> tuple[set[tuple[int, ...]], complex]:
    """The driven segments, and the voltage of the first. A dipole may have one for each arm."""
    found = _SOURCES.search(section)
    if not found:
        raise TridoaError("no antenna is driven; its EX card must be a voltage source, of type 0")
    volts = {
        (*map(int, re.findall(r"\d+", line)[:2]),): complex(
            *map(float, re.findall(_NUMBER, line)[:2])
        )
        for line in found[1].splitlines()
    }
    # NEC takes 0 V for 1 V, so a deck that lists every port gives the idle ones a tiny voltage.
    least = _IDLE_SHARE * max(map(abs, volts.values()))
    driven = [segment for segment, each in volts.items() if abs(each) > least]
    if not driven:
        raise TridoaError("its source is of 0 volts")
    return set(driven), volts[driven[0]]


def _rows(table: str, megahertz: float) -> Floats:
    """Theta, phi, and the magnitude and phase of each component.

    They are counted from both ends, since the sense of polarisation is blank in a null.
    """
    try:
        return np.loadtxt(io.StringIO(table), usecols=(0, 1, -4, -3, -2, -1), ndmin=2)
    except (ValueError, IndexError):
        raise TridoaError(f"the pattern at {megahertz:g} MHz is damaged or cut short") from None
