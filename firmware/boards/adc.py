"""The ADC's samples, from its clock to the core's."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.config.instrument import Instrument
from tridoa.firmware import links
from tridoa.firmware.formats import CHANNELS
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.packaging.crossings import CrossingQueue, register

PATIENCE = 4  # samples that should have come, after which the ADC's clock has stopped


def pin_layout(adc_bits: int) -> Any:
    """What the ADC drives, in two's complement."""
    return data.StructLayout({"words": data.ArrayLayout(adc_bits, CHANNELS), "over_range": 1})


class Adc(Block):
    """Takes a sample at each edge of the domain `adc`, and marks the next after any that are lost.

    Samples are lost if they come faster than the core's clock, or if the ADC's clock stops. That is
    judged by `tick`, which comes as often as samples should.

    pins     in   3 x adc_bits + 1  in the domain `adc`
    tick     in   1                 at the sample rate
    samples  out  3 x 16 + 2        a flow, with their marks
    gap      out  1                 samples have been lost
    """

    def __init__(self, instrument: Instrument) -> None:
        self.shift = instrument.adc_shift
        super().__init__(
            {
                "pins": In(pin_layout(instrument.adc_bits)),
                "tick": In(1),
                "samples": Out(links.flow(links.SAMPLE)),
                "gap": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        layout = self.pins.shape()
        m.submodules.queue = queue = CrossingQueue(layout.size + 1, writer="adc", reader="sync")
        sample, lost = register("sample", layout.size), register("lost")
        m.d.adc += [sample.eq(self.pins), lost.eq(~queue.given.ready)]
        m.d.comb += [
            queue.given.payload.eq(Cat(sample, lost)),
            queue.given.valid.eq(1),
            queue.taken.ready.eq(1),
        ]

        arrived, crossed = queue.taken.valid, layout(queue.taken.payload[:-1])
        missed = Signal(range(PATIENCE + 1))
        with m.If(arrived):
            m.d.sync += missed.eq(0)
        with m.Elif(self.tick & (missed != PATIENCE)):
            m.d.sync += missed.eq(missed + 1)
        missing = queue.taken.payload[-1] | (missed == PATIENCE)
        for lane, word in zip(self.samples.payload.lanes, crossed.words, strict=True):
            m.d.sync += lane.eq(word.as_signed() << self.shift)
        m.d.sync += [
            self.samples.payload.marks.eq(Cat(crossed.over_range, missing)),
            self.samples.valid.eq(arrived),
            self.gap.eq(arrived & missing),
        ]
        return m
