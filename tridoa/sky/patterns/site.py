"""What may differ between a deck and the antennas as built: the soil, and each antenna's length."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.sky.antenna_file import Site
from tridoa.sky.geometry import Floats
from tridoa.sky.patterns import wires
from tridoa.sky.patterns.deck import Card, Deck

# Relative permittivity and conductivity in S/m: dry sand, poor, damp and wet soil.
SOILS = ((4, 0.0005), (10, 0.002), (25, 0.003), (30, 0.04))
MAX_STRETCH = 0.25


def site_of(deck: Deck) -> Site:
    """As the deck is drawn."""
    grounds = [card.fields for card in deck.cards if card.name == "GN"]
    soil = (grounds[0][4], grounds[0][5]) if deck.ground == "finite" else None
    lengths = wires.lengths(deck.segments)
    return Site(soil, tuple(float(lengths[_antenna(deck, each)[0]].sum()) for each in deck.sources))


def varied(deck: Deck, site: Site) -> Deck:
    """The deck with the soil and the lengths that `site` gives."""
    cards, segments = list(deck.cards), deck.segments.copy()
    if site.soil and deck.ground != "finite":
        raise TridoaError("the antenna file gives a soil, and the deck has no finite ground")
    for index, (name, fields) in enumerate(cards):
        if site.soil and name == "GN":
            cards[index] = Card(name, (*fields[:4], *site.soil, *fields[6:]))
    for source, length_m in zip(deck.sources, site.length_m or (), strict=False):
        own, anchor = _antenna(deck, source)
        ratio = length_m / wires.lengths(segments[own]).sum()
        if abs(ratio - 1) > MAX_STRETCH:
            raise TridoaError(
                f"the antenna file gives a length of {length_m:g} m where the deck has "
                f"{length_m / ratio:g}; was it fitted to another deck?"
            )
        if anchor is not None:
            segments["ends"][own] = anchor + ratio * (segments["ends"][own] - anchor)
    return replace(deck, segments=segments, cards=tuple(cards))


def _antenna(deck: Deck, source: int) -> tuple[list[int], Floats | None]:
    """The unbranched wire through a source, and the point that stays put if it is stretched.

    That is its root, or the feed of one that is free at both ends. One held at both has none.
    """
    nodes, ends = wires.junctions(deck.segments), deck.segments["ends"]
    own, held = [source], []
    for side in (0, 1):
        segment = source
        while len(joined := np.argwhere(nodes == nodes[segment, side])) == 2:
            following, end = next(pair for pair in joined.tolist() if pair[0] != segment)
            if following in own:  # a loop
                break
            segment, side = following, 1 - end
            own.append(segment)
        grounded = deck.ground != "none" and abs(ends[segment, side, 2]) < 1e-6
        if len(joined) > 2 or grounded:
            held.append(ends[segment, side])
    return own, None if len(held) == 2 else held[0] if held else ends[source].mean(0)
