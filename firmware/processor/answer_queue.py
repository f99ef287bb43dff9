"""Keeps the network's answers until their sources are ready to read them."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware import links
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.staging import Block, delay, delay_strobe, ram, read, write

FETCH_CLOCKS = 2  # from `output` to `word`


def storing_clocks(outputs: int) -> int:
    """How much later `answered` rises than it would with no queue."""
    return outputs + FETCH_CLOCKS


class AnswerQueue(Block):
    """Copies each inference's outputs, one a clock, to the RAM row of its job.

    Inferences finish in the order of their jobs, and at least `outputs` clocks apart.

    done      in   1             the network's outputs are in their registers from the next clock
    test      in   1             with `done`: they are the self-test's, which has no slot
    output    out  log2 outputs  the output to copy ...
    word      in   32            ... and its word, FETCH_CLOCKS later
    answered  out  1             the oldest job that has not yet `heard` has all its answers
    heard     in   1             that job begins to read them
    reading   in   table link    address = {test, slot, output}; its word comes READ_CLOCKS later
    """

    def __init__(self, outputs: int, slots: int) -> None:
        self.outputs, self.slots = outputs, slots
        self.depth = 2 * slots << (outputs - 1).bit_length()
        super().__init__(
            {
                "done": In(1),
                "test": In(1),
                "output": Out(range(outputs)),
                "word": In(32),
                "answered": Out(1),
                "heard": In(1),
                "reading": In(links.table_link(self.depth, 32)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        copying, last = Signal(name="copying"), Signal(name="last")
        slot = Signal(range(self.slots))
        m.d.comb += last.eq(copying & (self.output == self.outputs - 1))
        m.d.sync += [
            copying.eq(self.done | copying & ~last),
            self.output.eq(self.output + copying),
        ]
        test = Signal(name="copying_test")
        with m.If(self.done):
            m.d.sync += test.eq(self.test)
        with m.If(last):
            m.d.sync += [self.output.eq(0), slot.eq(slot + ~test)]

        words = ram(m, "answers", 32, self.depth)
        address = delay(m, Cat(self.output, Mux(test, 0, slot), test), FETCH_CLOCKS)
        write(m, words, address, self.word, delay_strobe(m, copying, FETCH_CLOCKS))
        m.d.comb += self.reading.word.eq(read(m, words, self.reading.address, "answer"))

        unread = Signal(range(self.slots + 1))
        stored = delay_strobe(m, last, FETCH_CLOCKS)
        m.d.sync += [
            unread.eq(unread + stored - self.heard),
            self.answered.eq(stored | unread.any()),
        ]
        watch(m, "copying", copying, unless=self.done | last)
        watch(m, "slot", slot, step=last & ~test)
        watch(m, "unread", unread, unless=stored | self.heard)
        return m
