"""Offers every bin of the band that is not masked, in place of its peaks."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware.detection.formats import Formats
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, stage


class BinScanner(Block):
    """After `start`, offers the unmasked bins in rising order.

    It holds each until it has found the next, and so knows which is the last. It reads the bin
    table only while the sources' reader is ready, and so has no use for it.

    start     in   1           begins a pass
    settings  in   layout      give the band
    bins      out  table link  reads each bin's mask
    sources   out  log2 N + 1  a stream of bins, with the mark of the last
    busy      out  1           until that has been taken
    """

    look_clocks = 2 + READ_CLOCKS  # from the reader being ready to the next source

    def __init__(self, formats: Formats) -> None:
        super().__init__(
            {
                "start": In(1),
                "settings": In(formats.settings),
                "bins": Out(formats.bin_table),
                "sources": Out(formats.sources),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pointer, source = self.bins.address, self.sources.payload
        holding = Signal()
        asking = Signal()
        masked = stage(m, self.bins.word.masked)
        answered = delay_strobe(m, asking, READ_CLOCKS + 1)
        with m.FSM(name="listing"):
            with m.State("idle"), m.If(self.start):
                m.d.sync += [pointer.eq(self.settings.low_bin), holding.eq(0), source.last.eq(0)]
                m.d.sync += self.busy.eq(1)
                m.next = "ask"
            with m.State("ask"), m.If(self.sources.ready):
                m.d.comb += asking.eq(1)
                m.next = "wait"
            with m.State("wait"), m.If(answered):
                with m.If(masked):
                    m.next = "advance"
                with m.Else():
                    m.next = "offer"
            with m.State("offer"):
                m.d.comb += self.sources.valid.eq(holding)
                with m.If(self.sources.ready):
                    m.d.sync += [source.bin.eq(pointer), holding.eq(1)]
                    with m.If(source.last):
                        m.d.sync += self.busy.eq(0)
                        m.next = "idle"
                    with m.Else():
                        m.next = "advance"
            with m.State("advance"):
                m.d.sync += pointer.eq(pointer + 1)
                with m.If(pointer == self.settings.high_bin):
                    m.d.sync += source.last.eq(1)
                    m.next = "offer"
                with m.Else():
                    m.next = "ask"
        return m
