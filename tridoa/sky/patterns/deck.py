"""Reads a NEC-2 deck whose three voltage sources mark the antennas."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tridoa.base.delimited import reading_text
from tridoa.base.errors import TridoaError
from tridoa.sky.patterns import wires
from tridoa.sky.patterns.grid import Ground

MAX_CHARACTERS = 2_000_000
# NEC keeps only the last unbroken run of each kind of these.
_KINDS = {"GN": "GN", "GD": "GD", "LD": "LD", "NT": "NT or TL", "TL": "NT or TL"}
_KINDS |= {"EK": "EK", "KH": "KH"}
_REQUESTS = ("FR", "RP", "XQ", "NE", "NH", "PT", "PQ", "CP", "PL", "WG")  # tridoa makes its own
_NOT_SOLVED = dict.fromkeys(("SP", "SM", "SC", "GF"), "solve it yourself and name three outputs")
_NOT_SOLVED |= {"SY": "it is 4nec2's own, so save the deck with its symbols worked out"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([ED][-+]?\d{1,2})?")


class Card(NamedTuple):
    """`fields` is padded with zeros, as NEC reads it."""

    name: str
    fields: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Deck:
    """A structure, its loads and its surroundings."""

    segments: wires.Segments
    ground_plane: int  # GE's flag
    cards: tuple[Card, ...]  # loads, networks, ground and kernel
    sources: tuple[int, ...]  # each antenna's place in `segments`
    mode: int  # RP's: 0, or which cliff or screen the far field sees

    @classmethod
    def read(cls, path: Path) -> Deck:
        """Errors name the file, and the line where there is one."""
        try:
            with reading_text(path) as file, np.errstate(all="ignore"):
                return _deck([*_cards(file.read(MAX_CHARACTERS))])
        except TridoaError as error:
            raise TridoaError(f"{path}: {error}") from None

    @property
    def ground(self) -> Ground:
        kind = next((card.fields[0] for card in self.cards if card.name == "GN"), -1)
        return "none" if kind == -1 else "perfect" if kind == 1 else "finite"

    def plain(self) -> list[Card]:
        """All that its solution depends on, with a GW card for each segment."""
        parts = self.segments["ends"].reshape(-1, 6), self.segments["radius"]
        numbers = (np.column_stack(parts).round(9) + 0.0).tolist()
        tags = self.segments["tag"].tolist()
        return [
            *(Card("GW", (tag, 1, *rest)) for tag, rest in zip(tags, numbers, strict=True)),
            Card("GE", (self.ground_plane,)),
            *self.cards,
            *(Card("EX", (0, 0, source + 1, 0, 1)) for source in self.sources),
            Card("RP", (self.mode, 1, 1)),
        ]

    def text(self) -> str:
        """A deck that reads as this one, whatever way this one was written."""
        lines = [" ".join([name, *(f"{x:.12g}" for x in fields)]) for name, fields in self.plain()]
        return "\n".join(["CM The deck as tridoa solved it.", "CE", *lines, "EN", ""])

    def matches(self, other: Deck) -> bool:
        """Whether the two are the same, to a micrometre."""
        ours, theirs = self.plain(), other.plain()
        return len(ours) == len(theirs) and all(
            a.name == b.name and np.allclose(a.fields, b.fields, 1e-6, 1e-6 * (a.name == "GW"))
            for a, b in zip(ours, theirs, strict=True)
        )


def _cards(text: str) -> Iterator[tuple[int, Card]]:
    for line, content in enumerate(text.upper().splitlines(), 1):
        content = re.split(r"['!#]", content)[0].strip()
        name, words = content[:2], content[2:].replace(",", " ").split()
        if name == "EN":
            return
        if name in ("", "CM", "CE"):
            continue
        if name in _NOT_SOLVED:
            raise TridoaError(f"line {line}: tridoa solves no {name} card; {_NOT_SOLVED[name]}")
        if name not in (*wires.CARDS, "GE", "EX", *_KINDS, *_REQUESTS):
            raise TridoaError(f"line {line}: {content[:30]!r} is not a card of NEC-2")
        for word in words:
            if not _NUMBER.fullmatch(word):
                raise TridoaError(f"line {line}: {word[:30]!r} in the {name} card is not a number")
        whole, most = (2, 9) if name in wires.CARDS else (4, 10)
        fields = [float(word.replace("D", "E")) for word in words]
        if any(fields[most:]):
            raise TridoaError(f"line {line}: {name} has over {most} numbers; are decimals commas?")
        if any(each % 1 or abs(each) > 1e6 for each in fields[:whole]):
            raise TridoaError(f"line {line}: {name} must start with {whole} whole numbers")
        yield line, Card(name, (*fields, *[0.0] * most)[:most])
    raise TridoaError("the deck has no EN card; is it cut short?")


def _deck(numbered: list[tuple[int, Card]]) -> Deck:
    segments, ground_plane, sources = np.empty(0, wires.SEGMENT), None, {}
    for (line, (name, fields)), (_, following) in pairwise([*numbered, (0, Card("EN", ()))]):
        try:
            if (name in (*wires.CARDS, "GE")) != (ground_plane is None):
                raise TridoaError("one GE card must follow the wires, and come before the rest")
            if name == "GE":
                ground_plane = int(fields[0])
            elif name in wires.CARDS and name != "GC":
                taper = following.fields if following.name == "GC" else ()
                segments = wires.after_card(segments, name, fields + taper)
            elif name == "EX":
                if fields[0]:
                    raise TridoaError("an antenna's EX card must be a voltage source, of type 0")
                sources[wires.index_of(segments, int(fields[1]), int(fields[2]))] = line
            elif name == "LD" and fields[0] >= 0:
                wires.index_of(segments, int(fields[1]), int(fields[2]) or 1)
        except TridoaError as error:
            raise TridoaError(f"line {line}: {error}") from None
    if ground_plane is None or len(sources) != 3:
        raise TridoaError(
            f"the deck has sources on {len(sources)} segments, and needs three EX cards, "
            "one for each antenna in the order of the channels"
        )
    cards = [card for _, card in numbered]
    runs: dict[str, tuple[Card, ...]] = {}
    for kind, group in groupby(cards, lambda card: _KINDS.get(card.name)):
        run = tuple(group)
        if kind and (runs.setdefault(kind, run) != run or (kind == "GN" and len({*run}) > 1)):
            raise TridoaError(
                f"a later {kind} card replaces an earlier one; describe one structure, "
                "with the cards of each kind together"
            )
    screened = any(card.name == "GN" and card.fields[1] > 0 for card in cards)
    modes = [int(card.fields[0]) for card in cards if card.name == "RP" and card.fields[0] > 1]
    kept = tuple(card for run in runs.values() for card in run)
    return Deck(segments, ground_plane, kept, tuple(sources), max(modes, default=4 * screened))
