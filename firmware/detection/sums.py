"""Sums bins' matrices, three entries a clock, and turns the sums into floats."""

from __future__ import annotations

import enum
from typing import Any

from amaranth import Array, C, Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.hermitian import ENTRIES
from tridoa.firmware import links
from tridoa.firmware.detection.job_model import FLOAT_BIAS, FLOAT_BITS, GUARD_BITS, MOST_STEPS
from tridoa.firmware.detection.levels import NORMALISE_CLOCKS, normalise
from tridoa.firmware.formats import CHANNELS, EXPONENT_BITS, MANTISSA_BITS
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay
from tridoa.firmware.spectrum.accumulator import entries

LANES = 3
PARTS = len(ENTRIES) // LANES
GROWTH_BITS = 5  # for a sum of up to 32 bins


class Send(enum.IntEnum):
    """What becomes a float."""

    LANE_0, LANE_1, LANE_2, TRACE, INTEGER = range(5)


# What to do with one bin. A lane's total can be sent as many clocks after its last bin as its
# number says, so that the three leave one by one.
COMMAND = data.StructLayout(
    {
        "surveys": 1,  # only notes the exponent, for the sums that follow
        "given": 1,  # aligns to `exponent`, which has been surveyed elsewhere
        "first": 1,
        "blank": 1,  # adds nothing
        "part": range(PARTS),
        "send": range(len(Send)),
    }
)


class Sums(Block):
    """Carries out a `command` on each `matrix`, and gives what it sends as a float in `word`.

    Powers are divided by 2**fraction. `whole` is sent as it is.

    command   in   9             what to do in this clock
    matrix    in   194           a bin's
    exponent  in   5             to align to, if the command says that it is given
    whole     in   integer_bits  an integer to send
    word      out  32            a float, `latency_clocks` later
    """

    # Aligning, adding, choosing, negating, normalising and packing.
    latency_clocks = 4 + 1 + 1 + 1 + NORMALISE_CLOCKS + 1

    def __init__(self, fraction: int, integer_bits: int) -> None:
        self.fraction = fraction
        super().__init__(
            {
                "command": In(COMMAND),
                "matrix": In(links.MATRIX),
                "exponent": In(EXPONENT_BITS),
                "whole": In(integer_bits),
                "word": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        command, own = self.command, self.matrix.exponent
        p = Pipeline(m, command, self.matrix, self.whole)
        scale = p.enter(Signal(EXPONENT_BITS, name="scale", reset_less=True), 1)
        with m.If(command.given):
            m.d.sync += scale.eq(self.exponent)
        with m.Elif(command.surveys & (command.first | (own > scale))):
            m.d.sync += scale.eq(own)
        gap = (scale - own)[:EXPONENT_BITS]
        steps = p.stage(Mux(gap > MOST_STEPS, MOST_STEPS, gap), range(MOST_STEPS + 1))
        totals = [self._lane(p, lane, steps) for lane in range(LANES)]

        xx, yy, zz = entries(self.matrix)[:CHANNELS]
        partial = p.stage(xx + yy, MANTISSA_BITS)
        trace = p.stage(partial + zz, MANTISSA_BITS)
        is_integer = command.send == Send.INTEGER
        whole = p.carry(self.whole, is_integer, p.age(trace) + 1, "integer")
        plain = p.stage(Mux(is_integer, whole, trace))
        choice = p.stage(Mux(is_integer, Send.TRACE, command.send), range(LANES + 1))
        total = p.stage(Array([*totals, plain << GUARD_BITS])[choice], totals[0].shape())

        # The later lanes' totals leave when the scale may be the next sum's already.
        weight = p.enter(Signal(8, name="weight", reset_less=True), p.age(scale) + 1)
        send, alone = (p.at(value, p.age(scale)) for value in (command.send, own))
        with m.If(send == Send.INTEGER):
            m.d.sync += weight.eq(self.fraction)
        with m.Elif(send == Send.TRACE):
            m.d.sync += weight.eq(alone << 1)
        with m.Elif(send == Send.LANE_0):
            m.d.sync += weight.eq(scale << 1)
        m.d.comb += self.word.eq(p.at(self._float(p, total, weight), self.latency_clocks))
        return m

    def _lane(self, p: Pipeline, lane: int, steps: Any) -> Any:
        """A lane's total, `lane` clocks late but with the same age as the others."""
        command, name, term_bits = self.command, f"lane_{lane}", MANTISSA_BITS + 1 + GUARD_BITS
        mine = Array(entries(self.matrix)[lane::LANES])[command.part]
        entry = p.stage(mine, signed(MANTISSA_BITS + 1), f"{name}_entry")
        guarded = Cat(C(0, GUARD_BITS), entry).as_signed()
        coarse = p.stage(guarded >> (steps[2:] << 3), signed(term_bits), f"{name}_coarse")
        aligned = Mux(command.blank, 0, coarse >> (steps[:2] << 1))
        term = p.stage(aligned, signed(term_bits), f"{name}_term")
        total = Signal(signed(term_bits + GROWTH_BITS), name=f"{name}_total", reset_less=True)
        p.m.d.sync += total.eq(term + Mux(p.at(command.first, p.age(term)), 0, total))
        return p.enter(delay(p.m, total, lane, name=f"{name}_late"), p.age(term) + 1)

    def _float(self, p: Pipeline, total: Any, weight: Any) -> Any:
        negative = total[-1]
        size = p.stage(total[:-1] ^ negative.replicate(len(total) - 1))
        place, fraction, nonzero = normalise(p, "size", size, FLOAT_BITS)
        bias = p.stage(weight + (FLOAT_BIAS - GUARD_BITS - self.fraction), 8)
        word = Mux(nonzero, Cat(fraction, (place + bias)[:8], negative), 0)
        return p.stage(word, name="single")
