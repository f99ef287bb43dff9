"""Finding a number's leading one."""

from __future__ import annotations

from typing import Any

from amaranth import C, Cat, Mux


def highest_one(value: Any) -> Any:
    """The place of the leading one, or 0 if there is none, as a tree of multiplexers."""
    if len(value) <= 1:
        return C(0, 0)
    half = 1 << ((len(value) - 1).bit_length() - 1)
    low, high = value[:half], value[half:]
    return Cat(Mux(high.any(), highest_one(high), highest_one(low)), high.any())


def bit_length(value: Any) -> Any:
    """The place of the leading one plus one, or 0 if there is none."""
    return highest_one(Cat(0, value))
