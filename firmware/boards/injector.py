"""Samples from the host, for `locate --engine board`."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware import links
from tridoa.firmware.boards.server import ACCESS
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage


class SampleInjector(Block):
    """Makes a sample of each two words that are written, and lets it go at the next `tick`.

    Only the word whose turn it is counts, so a request that comes twice adds its samples once.

    access       in   32          the host's writes
    clear, tick  in   1 each      start again; let a sample go
    samples      out  3 x 16 + 2  a flow, with their marks
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "access": In(ACCESS),
                "clear": In(1),
                "tick": In(1),
                "samples": Out(links.flow(links.SAMPLE)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        access = self.access
        taken = Signal.like(access.address)
        first = Signal(32)
        waiting = Signal()
        in_turn = stage(m, access.writing & (access.address == taken))
        judged = delay_strobe(m, access.start)
        m.d.sync += [access.done.eq(judged), self.samples.valid.eq(0)]
        with m.If(judged & in_turn):
            m.d.sync += taken.eq(taken + 1)
            with m.If(taken[0]):
                m.d.sync += [self.samples.payload.eq(Cat(first, access.word)), waiting.eq(1)]
                m.d.sync += access.done.eq(0)
            with m.Else():
                m.d.sync += first.eq(access.word)
        with m.If(waiting & self.tick):
            m.d.sync += [waiting.eq(0), self.samples.valid.eq(1), access.done.eq(1)]
        with m.If(self.clear):
            m.d.sync += taken.eq(0)
        return m
