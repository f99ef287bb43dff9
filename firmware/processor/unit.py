"""One arithmetic unit with its registers."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from amaranth import Cat, Fragment, Module, Mux, Shape
from amaranth.lib import data
from amaranth.lib.wiring import In, Out, connect, flipped

from tridoa.firmware import links
from tridoa.firmware.hdl.checks import alarm, check_parity, parity
from tridoa.firmware.hdl.memories import LoadPort, parity_words
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, ram, write
from tridoa.firmware.processor import microcode
from tridoa.firmware.processor.alu import SEED_LINK, Alu
from tridoa.firmware.processor.schedule import WINDOW_REGISTERS

# Whose an instruction is: the job's in this slot, or else the self-test's.
OWNER = data.StructLayout({"slot": range(links.SLOTS), "test": 1})
LEAVING = data.StructLayout({"value": 32, "to": microcode.LEAVING, "owner": OWNER})


def float_words(values: Any) -> list[int]:
    """The bit patterns of single-precision numbers."""
    return [int(word) for word in np.asarray(values, np.float32).view(np.uint32).ravel()]


def order_layout(windows: int) -> Any:
    """An instruction, with the window and the owner of the source that it acts on."""
    return data.StructLayout(
        {"instruction": microcode.layout(1), "window": range(windows), "owner": OWNER}
    )


class Unit(Block):
    """Carries out one instruction a clock, on any of the sources that have a window of registers.

    orders   in   flow        an instruction, with its source's window and slot
    outside  in   32          an operand that is in no register, `outside_clocks` after its order
    seeds    out  table link  reads the first guesses of reciprocal roots
    leaving  out  flow        a result of 32 bits that is for no register, with its field and slot,
                              `latency_clocks` after its order
    """

    def __init__(self, constants: list[float], windows: int) -> None:
        super().__init__(
            {
                "orders": In(links.flow(order_layout(windows))),
                "outside": In(32),
                "seeds": Out(SEED_LINK),
                "leaving": Out(links.flow(LEAVING)),
            }
        )
        self.module = m = Module()
        m.submodules.alu = alu = Alu()
        connect(m, alu.seeds, flipped(self.seeds))
        order, instruction = self.orders.payload, self.orders.payload.instruction
        p = Pipeline(m, order, strobes=[self.orders.valid])

        # Three copies of the registers give three read ports. The constants follow the windows.
        base, blocks = WINDOW_REGISTERS * windows, range(windows + 1)
        load = LoadPort(m, "constants", 32, float_words(constants))
        first = [0] * base + parity_words(load.words, 32)
        copies = [ram(m, f"registers_{port}", 33, len(first), first) for port in "abc"]

        def fetch(port: int, register: Any, age: int, name: str, used: Any = 1) -> Any:
            block = Mux(register.constant, windows, order.window)[: Shape.cast(blocks).width]
            address = p.stage(Cat(register.number, block), name=f"{name}_address")
            address = p.at(address, age + 1)
            if not port:  # the loader writes every copy, and reads this one
                address = Mux(load.selected, load.address | base, address)
            word = p.read(copies[port], address, f"{name}_word")
            check_parity(m, name, word, p.at(self.orders.valid & used, p.age(word)))
            return word[:-1]

        a_word = fetch(0, instruction.a, 0, "a", ~instruction.outside)
        load.give(a_word)
        self.outside_clocks = p.age(a_word)
        p.enter(self.outside, self.outside_clocks)
        a = p.at(Mux(instruction.outside, self.outside, a_word))
        b = p.at(fetch(1, instruction.b.register, 0, "b") ^ instruction.b.negated << 31)
        # The adder needs c late, so it is read late, and a chain of sums waits the less.
        c_age = p.age(a) + alu.addend_clocks
        c_word = fetch(2, instruction.c.register, c_age - READ_CLOCKS - 1, "c")
        m.d.comb += [
            alu.op.eq(p.at(instruction.op, p.age(a))),
            alu.a.eq(a),
            alu.b.eq(b),
            alu.c.eq(p.at(c_word ^ instruction.c.negated << 31)),
        ]

        self.latency_clocks = p.age(a) + alu.latency_clocks
        # A word can be read in the clock after it is written, and a read's address takes one.
        self.factor_clocks = self.latency_clocks
        self.addend_clocks = self.latency_clocks - (c_age - READ_CLOCKS - 1)
        stays = p.strobe(self.orders.valid & ~instruction.leaves)
        leaves = p.strobe(self.orders.valid & instruction.leaves)
        place = p.at(Cat(instruction.result, order.window), self.latency_clocks)
        stays, leaves = (p.at(strobe, self.latency_clocks) for strobe in (stays, leaves))
        place = Mux(load.selected, load.address | base, place)
        word = Mux(load.selected, load.word, Cat(alu.result, alu.parity))
        for copy in copies:
            write(m, copy, place, word, stays | load.write)
        route = p.at(Cat(instruction.result, order.owner), self.latency_clocks)
        m.d.comb += [self.leaving.valid.eq(leaves), self.leaving.payload.eq(Cat(alu.result, route))]

        # Where a result goes is carried for many clocks, and must come out as it went in.
        destination = Cat(instruction.result, order.window, order.owner)
        odd = p.enter(parity(m, "destination", destination), 1)
        valid = p.at(self.orders.valid, self.latency_clocks)
        check_parity(m, "route", p.at(Cat(destination, odd), self.latency_clocks), valid)
        alarm(m, "strobe", valid ^ stays ^ leaves)

    def elaborate(self, platform: Any) -> Module:
        return self.module


@cache
def unit_delays() -> Unit:
    """A unit that is built only to count its clocks, which do not depend on its sizes."""
    unit = Unit([0], 1)
    Fragment.get(unit, None)  # or Amaranth warns that it was never used
    return unit
