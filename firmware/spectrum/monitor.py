"""Faults that show in the samples themselves: clipping, gaps and a stuck channel."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.links import FAULT_BITS, MARK_BITS, SAMPLE, flow
from tridoa.firmware.spectrum.formats import CHANNELS


def at_rail(lane: Any, lowest: int, highest: int) -> Any:
    """At or beyond. Spelt out in bits, as each comparison would take a carry chain."""
    top = (-lowest).bit_length() - 1  # the ADC's sign bit
    shift = (highest & -highest).bit_length() - 1
    above = lane[top:-1].any() | lane[shift:top].all()
    below = ~lane[top:-1].all() | ~lane[:top].any()
    return Mux(lane[-1], below, above)


class Monitor(Block):
    """Gives each frame's faults once it has ended. They hold until the next has.

    samples  in   3 x 16 + 2  a flow of samples, with their marks
    faults   out  3           a flow of {dead, gap, clipped}
    """

    def __init__(self, config: Config) -> None:
        self.frame_length, self.rails = config.core.frame_length, config.instrument.rails
        super().__init__({"samples": In(flow(SAMPLE)), "faults": Out(flow(FAULT_BITS))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sample, valid = self.samples.payload, self.samples.valid
        index = Signal(range(self.frame_length))
        previous = Signal.like(sample.lanes, reset_less=True)
        with m.If(valid):
            m.d.sync += [index.eq(index + 1), previous.eq(sample.lanes)]
        watch(m, "index", index, step=valid)
        p = Pipeline(m, sample, index, previous, strobes=[valid])
        railed = p.stage(Cat(at_rail(lane, *self.rails) for lane in sample.lanes))
        moves = p.stage(Cat(a != b for a, b in zip(sample.lanes, previous, strict=True)))
        first = p.stage(index == 0)

        marked = Signal(MARK_BITS)
        moved = Signal(CHANNELS)
        age, marks = p.age(first), p.at(sample.marks | railed.any())
        with m.If(p.at(valid, age)):
            m.d.sync += marked.eq(Mux(first, 0, marked) | marks)
            m.d.sync += moved.eq(Mux(first, 0, moved | moves))
        ended = p.at(p.strobe(valid & index.all(), "ending"), age + 1)
        with m.If(ended):
            m.d.sync += self.faults.payload.eq(Cat(marked, ~moved.all()))
        m.d.sync += self.faults.valid.eq(ended)
        return m
