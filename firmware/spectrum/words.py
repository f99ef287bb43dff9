"""What passes between the front end's blocks: a word of each channel at a time."""

from __future__ import annotations

from typing import Any

from amaranth import signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from tridoa.firmware.hdl.staging import READ_CLOCKS
from tridoa.firmware.spectrum.formats import CHANNELS

# Within the FFT, words are announced this long before they come. Each stage has then fetched its
# operands from RAM by the time they do, and no word waits in a delay line.
LEAD_CLOCKS = READ_CLOCKS + 3


def lanes(bits: int) -> Any:
    """A word of each channel."""
    return data.ArrayLayout(signed(bits), CHANNELS)


def announced(bits: int) -> Any:
    """A stream whose `words` come LEAD_CLOCKS after their `notice`.

    `last` comes with the notice of a frame's last word. Each stage holds its own count to that.
    """
    return wiring.Signature({"notice": Out(1), "last": Out(1), "words": Out(lanes(bits))})
