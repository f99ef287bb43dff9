"""The data path's reset, with a register of its own for each part."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from amaranth import Cat, Module
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.staging import Block, delay_strobe


class Reset(Block):
    """One part's copy of the reset. It is a module, so that synthesis does not merge the copies.

    stopping  in   1  the data path is to stop
    stopped   out  1  a clock later, and after the core's reset
    """

    def __init__(self) -> None:
        super().__init__({"stopping": In(1), "stopped": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.sync += self.stopped.eq(self.stopping)
        return m


class Resets(Block):
    """Gives each part of the data path its own reset, as one would be slow to cross the chip.

    stopping   in   1       the data path is to stop
    each part  out  1 each  that part's reset, a clock later
    """

    def __init__(self, parts: Iterable[str]) -> None:
        self.copies = {name: Reset() for name in parts}
        super().__init__({"stopping": In(1), **dict.fromkeys(self.copies, Out(1))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, copy in self.copies.items():
            m.submodules[f"of_{name}"] = copy
            m.d.comb += [copy.stopping.eq(self.stopping), getattr(self, name).eq(copy.stopped)]
        seen = Cat(delay_strobe(m, c.stopped, name=f"{n}_seen") for n, c in self.copies.items())
        alarm(m, "apart", seen.any() & ~seen.all())
        return m
