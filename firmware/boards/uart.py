"""A serial port with eight data bits, no parity and one stop bit."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tridoa.firmware.boards.protocol import BITS_PER_BYTE
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.links import flow
from tridoa.firmware.packaging.crossings import synchronised


class UartReceiver(Block):
    """Takes bytes from the line, by sampling each bit in its middle.

    line   in   1  asynchronous
    bytes  out  8  a flow
    """

    def __init__(self, bit_clocks: int) -> None:
        self.bit_clocks = bit_clocks
        super().__init__({"line": In(1), "bytes": Out(flow(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        level = synchronised(m, "sync", self.line, "line")
        before = Signal()
        timer = Signal(range(self.bit_clocks))
        left = Signal(range(BITS_PER_BYTE + 1))
        m.d.sync += [before.eq(level), timer.eq(timer - 1), self.bytes.valid.eq(0)]
        with m.If(left == 0):
            with m.If(before & ~level):
                m.d.sync += [left.eq(BITS_PER_BYTE), timer.eq(self.bit_clocks // 2 - 1)]
        with m.Elif(timer == 0):
            m.d.sync += [left.eq(left - 1), timer.eq(self.bit_clocks - 1)]
            with m.If(left == 1):
                m.d.sync += self.bytes.valid.eq(level)
            with m.Elif((left == BITS_PER_BYTE) & level):  # a glitch, and no start bit
                m.d.sync += left.eq(0)
            with m.Else():
                m.d.sync += self.bytes.payload.eq(Cat(self.bytes.payload[1:], level))
        return m


class UartTransmitter(Block):
    """Puts bytes on the line.

    bytes  in   8  a stream
    line   out  1  high when idle
    """

    def __init__(self, bit_clocks: int) -> None:
        self.bit_clocks = bit_clocks
        super().__init__({"bytes": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits = Signal(8)
        timer = Signal(range(self.bit_clocks))
        left = Signal(range(BITS_PER_BYTE))
        m.d.comb += self.bytes.ready.eq((timer == 0) & (left == 0))
        with m.If(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Elif(left != 0):
            m.d.sync += [Cat(self.line, bits).eq(Cat(bits, 1)), left.eq(left - 1)]
            m.d.sync += timer.eq(self.bit_clocks - 1)
        with m.Elif(self.bytes.valid):
            m.d.sync += [self.line.eq(0), bits.eq(self.bytes.payload), left.eq(BITS_PER_BYTE - 1)]
            m.d.sync += timer.eq(self.bit_clocks - 1)
        return m
