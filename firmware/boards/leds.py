"""What a board shows with no host."""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware.boards.buffer import BEATS
from tridoa.firmware.hdl.staging import Block, stage
from tridoa.firmware.links import flow
from tridoa.firmware.records import STATUS

LEDS = 8
BLINK_BITS = 25  # some tenths of a second


class Leds(Block):
    """Drives eight LEDs.

    0        blinks with the core's clock
    1        samples are coming from the ADC
    2        the core has the built-in tones, and not the sky
    3        a record was not valid
    4 to 7   a valid record had its azimuth in the first to the fourth quadrant

    beats                        in   32      a flow of the core's output
    clear, adc_sample, built_in  in   1 each  start again; and what LEDs 1 and 2 show
    lit                          out  8       the LEDs
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "beats": In(flow(32)),
                "clear": In(1),
                "adc_sample": In(1),
                "built_in": In(1),
                "lit": Out(LEDS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat, valid = Signal(range(len(BEATS)), name="beat"), Signal(name="valid")
        with m.If(self.beats.valid):
            m.d.sync += beat.eq(Mux(beat == len(BEATS) - 1, 0, beat + 1))
            with m.If(beat == BEATS.index("status")):
                m.d.sync += valid.eq(self.beats.payload[STATUS["valid"].lowest])
        with m.If(self.clear):
            m.d.sync += beat.eq(0)
        # Positive floats sort as their bits do, and these edges have nothing in their low halves.
        edges = np.array([90, 180, 270], np.float32).view(np.uint32).tolist()
        past = stage(m, Cat(self.beats.payload[16:31] >= edge >> 16 for edge in edges))
        found = stage(m, self.beats.valid & (beat == BEATS.index("azimuth_deg")))
        quadrants = (Cat(1, past) & ~Cat(past, 0)) & (found & valid).replicate(4)
        events = stage(m, Cat(self.adc_sample, self.built_in, found & ~valid, quadrants))

        timer = Signal(BLINK_BITS + 1)
        turned = stage(m, timer[:BLINK_BITS].all())
        lately, before = Signal.like(events, name="lately"), Signal.like(events, name="before")
        m.d.sync += [timer.eq(timer + 1), lately.eq(lately | events)]
        with m.If(turned | self.clear):
            m.d.sync += [before.eq(lately & (~self.clear).replicate(len(events))), lately.eq(0)]
        m.d.sync += self.lit.eq(Cat(timer[-1], lately | before))
        return m
