"""What passes between the front end's blocks: a word of each channel at a time."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from tridoa.firmware.formats import CHANNELS
from tridoa.firmware.hdl.staging import READ_CLOCKS

# Within the FFT, words are announced this long before they come. Each stage has then fetched its
# operands from RAM by the time they do, and no word waits in a delay line.
LEAD_CLOCKS = READ_CLOCKS + 3
HEADROOM_BITS = 3  # the top bits of a word, under its sign, that are checked for being unused


def used_top_bits(words: Any) -> Any:
    """For each of those, whether any of these words needs it."""
    places = range(-2, -2 - HEADROOM_BITS, -1)
    return Cat(Cat(word[place] ^ word[-1] for word in words).any() for place in places)


def lanes(bits: int) -> Any:
    """A word of each channel."""
    return data.ArrayLayout(signed(bits), CHANNELS)


def announced(bits: int) -> Any:
    """A stream whose `words` come LEAD_CLOCKS after their `notice`.

    `last` comes with the notice of a frame's last word. Each stage holds its own count to that.
    """
    return wiring.Signature({"notice": Out(1), "last": Out(1), "words": Out(lanes(bits))})
