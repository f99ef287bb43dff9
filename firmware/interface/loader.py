"""The bus's way to the constant memories, and the check that they have been loaded whole."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import log2
from tridoa.firmware.hdl.memories import ANSWER_CLOCKS, REQUEST, WORD_BITS
from tridoa.firmware.hdl.staging import Block, delay_strobe
from tridoa.firmware.interface.tables import window_link
from tridoa.firmware.registers import MEMORY_PAGES, MEMORY_WINDOW, PAGE_WORDS

LOADER_LINK = wiring.Signature(
    {"halt": Out(1), "page": Out(range(MEMORY_PAGES)), "checksum": Out(WORD_BITS)}
)


class Loader(Block):
    """Stops the data path on `halt`, and lets the bus read and write its memories meanwhile.

    Once a word has been written, the data path stays stopped until the sum of all the memories'
    words has been found to be the `checksum`. Not even a reset ends that.

    control   in   43  halt, the window's page, and the checksum
    bus       in   window link  its `answer` comes `read_clocks` after its `address`
    request   out  55  to the memories
    answer    in   32  from them, ANSWER_CLOCKS later
    stopping  out  1   the data path is to stop
    stopped   out  1   the data path's reset, which also follows the core's by a clock
    mismatch  out  1   the sum has been taken, and is not the checksum
    """

    read_clocks = 1 + ANSWER_CLOCKS

    def __init__(self, address_bits: int, words: int) -> None:
        self.words = words
        super().__init__(
            {
                "control": In(LOADER_LINK),
                "bus": In(window_link(address_bits)),
                "request": Out(REQUEST),
                "answer": In(WORD_BITS),
                "stopping": Out(1),
                "stopped": Out(1, init=1),
                "mismatch": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        control, bus, request = self.control, self.bus, self.request
        changed = Signal(reset_less=True)
        place = Signal((self.words - 1).bit_length() + 1)
        summing = delay_strobe(m, changed & ~control.halt)
        top = 2 + log2(PAGE_WORDS)
        inside = bus.address[top:] == MEMORY_WINDOW >> top
        m.d.comb += [bus.answer.eq(self.answer), self.stopping.eq(control.halt | changed)]
        m.d.sync += [
            bus.inside.eq(inside),
            request.address.eq(Mux(summing, place, Cat(bus.address[2:top], control.page))),
            request.enable.eq(Mux(summing, ~place[-1], inside & control.halt)),
            request.write.eq(bus.write),
            request.word.eq(bus.word),
            request.parity.eq(bus.parity),
            place.eq(Mux(summing, place + ~place[-1], 0)),
            self.stopped.eq(self.stopping),
        ]

        total = Signal(WORD_BITS)
        m.d.sync += total.eq(
            Mux(delay_strobe(m, summing, self.read_clocks), total + self.answer, 0)
        )
        agrees = delay_strobe(m, total == control.checksum)
        summed = delay_strobe(m, place[-1], self.read_clocks + 1) & summing
        m.d.sync += self.mismatch.eq(summed & ~agrees)
        with m.If(summed & agrees):
            m.d.sync += changed.eq(0)
        with m.If(bus.write):
            m.d.sync += changed.eq(1)
        return m
