"""The twiddle multiplication that follows each pair of butterflies."""

from __future__ import annotations

from typing import Any

from amaranth import Array, C, Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import COEFFICIENT_FRACTION, log2
from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.memories import Rom
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block
from tridoa.firmware.spectrum.fft_model import BORN_STEPS, EIGHTHS, HALF, OLDER_STEPS, Factors
from tridoa.firmware.spectrum.words import LEAD_CLOCKS, announced

FACTOR = signed(COEFFICIENT_FRACTION + 1)
LUT_ROM_DEPTH = 128


class Twiddle(Block):
    """Turns each complex point, whose parts come in turn, and scales the real block.

    A point takes two clocks, so two multipliers serve a channel: re * cos - im * sin in the first
    clock, and re * sin + im * cos in the second.

    i  in   3 x bits_in   announced words
    o  out  3 x bits_out  the turned words, announced
    """

    def __init__(self, frame_length: int, *, words: int, bits_in: int, bits_out: int) -> None:
        self.frame_length, self.factors = frame_length, Factors(frame_length, words)
        self.in_ram = self.factors.quarter_wave.size > LUT_ROM_DEPTH
        super().__init__({"i": In(announced(bits_in)), "o": Out(announced(bits_out))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        p = Pipeline(m, strobes=[self.i.notice, self.i.last])
        p.enter(self.i.words, LEAD_CLOCKS)
        # The count starts so late that the factors need not wait for the words.
        count = Signal(range(self.frame_length))
        p.enter(count, LEAD_CLOCKS - READ_CLOCKS - 1 - self.in_ram)
        with m.If(p.at(self.i.notice, p.age(count))):
            m.d.sync += count.eq(count + 1)
        alarm(m, "count", p.at(self.i.last & ~count.all()))
        real = p.stage(count[log2(self.factors.words) :] == 0)
        of_real, of_imaginary = self._factors(p, count, real)

        second = p.stage(count[0] & ~real)
        real_parts = Signal.like(self.i.words, reset_less=True)
        imaginary_parts = Signal.like(self.i.words, reset_less=True)
        with m.If(p.at(second, LEAD_CLOCKS)):
            m.d.sync += imaginary_parts.eq(self.i.words)
        with m.Else():
            m.d.sync += real_parts.eq(self.i.words)
        p.enter(real_parts, LEAD_CLOCKS + 1)
        p.enter(imaginary_parts, LEAD_CLOCKS + 2)
        for lane, axis in enumerate("xyz"):
            half = multiply(p, real_parts[lane], of_real, HALF, f"{axis}_half")
            turned = multiply(p, imaginary_parts[lane], of_imaginary, half, f"{axis}_turned")
            m.d.comb += self.o.words[lane].eq(turned >> COEFFICIENT_FRACTION)
        strobes = p.at(Cat(self.i.notice, self.i.last), p.age(turned) - LEAD_CLOCKS)
        m.d.comb += Cat(self.o.notice, self.o.last).eq(strobes)
        return m

    def _factors(self, p: Pipeline, count: Any, real: Any) -> tuple[Any, Any]:
        """What a point's real and imaginary parts are multiplied by, in each of its clocks."""
        m, words = p.m, self.factors.words
        bits = log2(words)
        place, block, second = count[:bits], count[bits:], count[0]
        # The step is wanted only once the block's first point has passed.
        steps = Array((*OLDER_STEPS, *BORN_STEPS))
        step = Signal(range(max(steps) + 1), reset_less=True)
        m.d.sync += step.eq(steps[Cat(block[:2], block[2:] == 0)])
        angle = Signal(bits + 2)
        with m.If(p.at(self.i.notice & second)):
            m.d.sync += angle.eq(angle + step)
        with m.If(p.at(self.i.notice & place.all())):
            m.d.sync += angle.eq(0)
        p.enter(angle, p.age(count))

        sines = self.factors.quarter_wave.ravel().tolist()
        rom = self.in_ram and Rom(m, "quarter_waves", COEFFICIENT_FRACTION, sines)

        def sine(name: str, quarters: int, enlarged: Any) -> tuple[Any, Any]:
            """The sine of the angle plus some quarter turns, with its bits inverted if negative."""
            quadrant = (angle[bits:] + quarters - second)[:2]
            row = Cat(angle[:bits] ^ quadrant[0].replicate(bits), enlarged)
            row = p.stage(row, name=f"{name}_row")
            if rom:
                size = p.stage(p.fetch(rom, row, f"{name}_size"))
            else:
                size = p.stage(p.table(f"{name}_size", sines, COEFFICIENT_FRACTION, row))
            negative = p.stage(quadrant[1], name=f"{name}_negative")
            return Cat(size ^ negative.replicate(len(size)), negative), negative

        plain, negative = sine("of_real", 1, C(0))
        eighths = min(words, EIGHTHS)
        scales = Array(self.factors.real[:: words // eighths].tolist())
        scale = scales[p.stage(place[-log2(eighths) :], name="eighth")]
        of_real = p.stage(Mux(real, scale, plain) + (negative & ~real), FACTOR)
        plain, negative = sine("of_imaginary", 2, block == 1)
        of_imaginary = p.stage(Mux(real, 0, plain + negative), FACTOR)
        return of_real, of_imaginary
