"""Which bin each of the FFT's points is."""

from __future__ import annotations

from typing import Any

from amaranth import Cat

from tridoa.firmware.hdl.pipeline import Pipeline


def numbered(p: Pipeline, point: Any) -> tuple[Any, Any]:
    """`point_bins` of the point with this number, in two registers."""
    bits = len(point)
    below = p.stage(Cat(point[bit + 1 :].any() for bit in range(bits)))  # the leading one
    mirrored = p.stage(point[0] & below[0])
    # N - k has the bits of k inverted, down to its lowest one. That is the leading one here.
    leading = point & ~below
    inverted = (point[0] & below[0]).replicate(bits)
    place = ((point & below) ^ (inverted & (below | leading))) | leading << 1
    return p.stage(place[1 : bits + 1][::-1], name="bin"), mirrored
