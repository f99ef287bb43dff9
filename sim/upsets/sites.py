"""Where a bit can flip: every register and memory that the core's Verilog declares."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tridoa.firmware import verilog

_MODULE = re.compile(r"^module (\w+)(.*?)^endmodule", re.S | re.M)
_INSTANCE = re.compile(r"^ +(tridoa_\w+) (\w+) \(", re.M)
_REGISTER = re.compile(r"\breg +(?:signed )?(?:\[(\d+):0\] )?(\w+)(?: \[0:(\d+)\])?")


class FlipSite(NamedTuple):
    """A memory of `depth` words, or a register if that is 0."""

    module: str
    path: str  # from the core down, with dots
    width: int
    depth: int

    @property
    def block(self) -> str:
        return self.path.partition(".")[0].rstrip("_") if "." in self.path else "interface"


class Flip(NamedTuple):
    site: FlipSite
    word: int | None
    bit: int
    clock: int

    def __str__(self) -> str:
        word = "" if self.word is None else f"[{self.word}]"
        return f"bit {self.bit} of {self.site.path}{word} at clock {self.clock}"


def of(sources: Mapping[str, str]) -> list[FlipSite]:
    """The writer declares nothing as `reg` that holds no state."""
    bodies = dict(_MODULE.findall(re.sub("//.*", "", "".join(sources.values()))))

    def within(module: str, path: str) -> Iterator[FlipSite]:
        for top, name, last in _REGISTER.findall(bodies[module]):
            yield FlipSite(module, path + name, int(top or 0) + 1, int(last or -1) + 1)
        for inner, name in _INSTANCE.findall(bodies[module]):
            yield from within(inner, f"{path}{name}.")

    return list(within(verilog.TOP, ""))


def made_public(sites: Sequence[FlipSite]) -> str:
    """A Verilator configuration that lets cocotb write to them."""
    lines = (f'public_flat_rw -module "{s.module}" -var "{s.path.split(".")[-1]}"\n' for s in sites)
    return "`verilator_config\n" + "".join(lines)


def draw(
    rng: np.random.Generator, sites: Sequence[FlipSite], count: int, clocks: range
) -> list[Flip]:
    """Half fall evenly on the bits, as radiation does. Half fall evenly on the sites.

    Otherwise a few large memories and wide data words would take nearly all of them.
    """
    bits = np.array([site.width * max(site.depth, 1) for site in sites])
    chosen = rng.choice(len(sites), count, p=(bits / bits.sum() + 1 / len(sites)) / 2)
    return [
        Flip(
            site,
            int(rng.integers(site.depth)) if site.depth else None,
            int(rng.integers(site.width)),
            int(rng.integers(clocks.start, clocks.stop)),
        )
        for site in (sites[index] for index in chosen)
    ]
