"""Levels: the logarithms in which powers are compared, so that a ratio is a subtraction."""

from __future__ import annotations

from typing import Any

from amaranth import C, Cat

from tridoa.firmware.detection.level_model import FRACTION_BITS, FRACTIONS, LEADING_BITS
from tridoa.firmware.hdl.leading import highest_one
from tridoa.firmware.hdl.pipeline import Pipeline

NIBBLE = 4
NORMALISE_CLOCKS = 3
LEVEL_CLOCKS = NORMALISE_CLOCKS + 1


def level(p: Pipeline, name: str, value: Any, octaves: Any = 0, shape: Any = None) -> Any:
    """`model_level`, LEVEL_CLOCKS later."""
    place, leading, _ = normalise(p, name, value, LEADING_BITS)
    fraction = p.table(f"{name}_fraction", FRACTIONS, FRACTION_BITS, leading)
    whole = p.stage(place + octaves, name=f"{name}_octaves")
    return Cat(fraction, whole)[:shape]


def normalise(p: Pipeline, name: str, value: Any, bits: int) -> tuple[Any, Any, Any]:
    """The place of the leading one, the `bits` after it, and whether there is one.

    It shifts by nibbles and then by bits, in NORMALISE_CLOCKS.
    """
    nibbles = Cat(value[low : low + NIBBLE].any() for low in range(0, len(value), NIBBLE))
    top = p.stage(highest_one(nibbles), name=f"{name}_nibble")
    coarse = p.stage(Cat(C(0, bits), value) >> (top << 2), bits + NIBBLE, f"{name}_coarse")
    fine = highest_one(coarse[bits:])
    return (
        p.stage(Cat(fine, top), name=f"{name}_place"),
        p.stage(coarse >> fine, bits, f"{name}_leading"),
        p.stage(coarse[bits:].any(), name=f"{name}_nonzero"),
    )
