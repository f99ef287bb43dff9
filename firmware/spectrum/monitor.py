"""Faults that show in the samples themselves: clipping, gaps and a stuck channel."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.firmware.formats import CHANNELS
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.links import FAULT_BITS, MARK_BITS, SAMPLE, flow
from tridoa.firmware.spectrum.words import HEADROOM_BITS, used_top_bits

NARROWEST_ADC_BITS = 8  # below this, the FFT's words have no room for their roundings


def at_rail(lane: Any, lowest: int, highest: int) -> Any:
    """At or beyond. Spelt out in bits, as each comparison would take a carry chain."""
    top = (-lowest).bit_length() - 1  # the ADC's sign bit
    shift = (highest & -highest).bit_length() - 1
    above = lane[top:-1].any() | lane[shift:top].all()
    below = ~lane[top:-1].all() | ~lane[:top].any()
    return Mux(lane[-1], below, above)


class Monitor(Block):
    """Gives each frame's faults once it has ended. They hold until the next has.

    samples   in   3 x 16 + 2  a flow of samples, with their marks
    faults    out  3           a flow of {dead, gap, clipped}
    headroom  out  3           the top bits that no sample has used which may still be in the FFT
    """

    def __init__(self, config: Config) -> None:
        self.frame_length, self.rails = config.core.frame_length, config.instrument.rails
        self.bits, self.shift = config.instrument.adc_bits, config.instrument.adc_shift
        super().__init__(
            {
                "samples": In(flow(SAMPLE)),
                "faults": Out(flow(FAULT_BITS)),
                "headroom": Out(HEADROOM_BITS),
            }
        )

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

        # The end of a frame is still in the FFT as the next but one begins.
        used = p.stage(used_top_bits([lane[: self.shift + self.bits] for lane in sample.lanes]))
        now, before, earlier = (Signal(HEADROOM_BITS, name=f"used_{n}") for n in range(3))
        with m.If(p.at(valid, age)):
            m.d.sync += now.eq(Mux(first, 0, now) | used)
            with m.If(first):
                m.d.sync += [before.eq(now), earlier.eq(before)]
        ever, checked = now | before | earlier, min(self.bits - NARROWEST_ADC_BITS, HEADROOM_BITS)
        m.d.sync += self.headroom.eq(Cat(~ever[: top + 1].any() for top in range(checked)))
        return m
