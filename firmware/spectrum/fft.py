"""A radix-2^2 FFT of three real channels, at one sample a clock.

Each butterfly halves the real block. Its sums stay real; its differences hold the odd bins, half
of which mirror the others, and so fold into a complex block of as many words.

Each channel has one lane, on which a complex number takes two clocks, so no channel's rounding
reaches another. L differences d fold into the points d[n] + j d[n + L/2], a "newborn" block, which
the butterfly reads from its RAM in that order at no cost. Complex blocks go on as in any radix-2^2
FFT. A block born at the first butterfly of a pair needs a turn of 45 degrees before the second,
where there is no multiplier. The adder gives 1 + j, and the multiplier before the pair has already
scaled those words by the root of 1/2. The one after the pair takes that scale off the others.

After log2(N) - 1 butterflies the frame is N/2 points, one every second clock. The first is not a
bin, and bin 0 is left blank. All even bins come before the odd ones. Some are conjugated, which the
accumulator undoes, and each has a phase that its three channels share, which no matrix can see.

Each twiddle stage has a gain of about 0.62, so noise grows a little from stage to stage, and later
roundings matter less. In all, powers are scaled by a power of two.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.firmware.formats import log2, word_bits
from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage
from tridoa.firmware.links import flow
from tridoa.firmware.spectrum.butterfly import Butterfly
from tridoa.firmware.spectrum.twiddle import Twiddle
from tridoa.firmware.spectrum.words import HEADROOM_BITS, LEAD_CLOCKS, lanes, used_top_bits

# An upset in an earlier stage only raises the noise, and one in a later stage reaches few bins.
CHECKED_SPANS = range(16, 1025)


class Fft(Block):
    """Transforms each frame. Its bins leave in N words, without a gap after the second.

    Each bin's real and imaginary parts come in turn, in the order that the accumulator knows. All
    channels of a bin share a phase that is of no account. The first two words are not a bin.

    i, i_last  in   3 x word_bits, 1      a flow of windowed samples, and the mark of a frame's last
    o, o_last  out  3 x spectrum_bits, 1  a flow of the bins' parts, likewise
    headroom   in   3                     the top bits that the samples have left unused
    """

    def __init__(self, config: Config) -> None:
        length, adc_bits = config.core.frame_length, config.instrument.adc_bits
        self.stages: dict[str, Butterfly | Twiddle] = {}
        first = bits = word_bits(length, adc_bits, 0, 0)
        for done in range(1, log2(length)):
            span, wider = length >> done, word_bits(length, adc_bits, done, (done - 1) // 2)
            self.stages[f"butterfly_{span}"] = Butterfly(
                length, span=span, bits_in=bits, bits_out=wider, rotate=done % 2 == 1 and span > 2
            )
            bits = word_bits(length, adc_bits, done, done // 2)
            if done % 2 == 0:
                self.stages[f"twiddle_{span}"] = Twiddle(
                    length, words=span, bits_in=wider, bits_out=bits
                )
        super().__init__(
            {
                "i": In(flow(lanes(first))),
                "i_last": In(1),
                "o": Out(flow(lanes(bits))),
                "o_last": Out(1),
                "headroom": In(HEADROOM_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, block in self.stages.items():
            m.submodules[name] = block
        first, *_, last = stages = self.stages.values()
        for before, after in pairwise(stages):
            wiring.connect(m, before.o, after.i)
        p = Pipeline(m, self.i.payload, strobes=[self.i.valid])
        m.d.comb += [
            first.i.notice.eq(self.i.valid),
            first.i.last.eq(self.i_last),
            first.i.words.eq(p.carry(self.i.payload, self.i.valid, LEAD_CLOCKS, "windowed")),
            self.o.valid.eq(delay_strobe(m, last.o.notice, LEAD_CLOCKS)),
            self.o_last.eq(delay_strobe(m, last.o.last, LEAD_CLOCKS)),
            self.o.payload.eq(last.o.words),
        ]

        # The FFT is linear, so top bits that the samples leave unused are unused in every stage.
        for name, block in self.stages.items():
            if int(name.split("_")[1]) in CHECKED_SPANS:
                used = stage(m, used_top_bits(block.o.words), name=f"{name}_used")
                valid = delay_strobe(m, block.o.notice, LEAD_CLOCKS + 1)
                alarm(m, f"{name}_range", valid & (used & self.headroom).any())
        return m
