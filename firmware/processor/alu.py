"""The processor's arithmetic unit: IEEE 754 single precision, rounding to nearest even.

Results below 2**-100 become +0 and those above 2**100 become 2**100, so that subnormals,
infinities and NaNs never arise.
"""

from __future__ import annotations

from typing import Any

from amaranth import C, Cat, Module, Mux, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.program import Op
from tridoa.firmware.hdl.leading import highest_one
from tridoa.firmware.hdl.memories import Rom
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import MULTIPLIER_BITS, Block
from tridoa.firmware.processor.alu_model import (
    BIAS,
    FRACTION_BITS,
    RANGE,
    SEED_BITS,
    SEED_EXPONENT,
    SEED_SHIFT,
    SEEDS,
)

SINGLE = data.StructLayout({"fraction": FRACTION_BITS, "exponent": 8, "sign": 1})
WIDE_EXPONENT = signed(10)
GUARD_BITS = 3
CUT = MULTIPLIER_BITS - 1  # the unsigned part of a factor that one multiplier takes


def _significand(number: Any) -> Any:
    return Cat(number.fraction, number.exponent.any())


def _rounded(p: Pipeline, normal: Any, exponent: Any) -> Any:
    """Fraction and wide exponent, from bits whose leading one has been taken off the top."""
    fraction, guard = normal[-FRACTION_BITS:], normal[-FRACTION_BITS - 1]
    up = guard & (normal[: -FRACTION_BITS - 1].any() | fraction[0])
    packed = Cat(fraction, exponent[: WIDE_EXPONENT.width])
    return p.stage(packed + up, len(packed), "rounded")


def _limited(p: Pipeline, rounded: Any, sign: Any, zero: Any) -> Any:
    """The float, within the range."""
    exponent = rounded[FRACTION_BITS:].as_signed()
    size = Mux(exponent >= BIAS + RANGE, (BIAS + RANGE) << FRACTION_BITS, rounded)[:31]
    return p.stage(Mux(zero | (exponent < BIAS - RANGE), 0, Cat(size, sign)), SINGLE, "limited")


class Alu(Block):
    """Multiplies and adds floats, selects one of two, or takes a reciprocal root.

    It starts an operation every clock, on single-precision numbers.

    op      in   Op  the operation
    a, b    in   32  the factors, with `op`
    c       in   32  the addend, `addend_clocks` later
    result  out  32  `latency_clocks` after `op`
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "op": In(Op),
                "a": In(SINGLE),
                "b": In(SINGLE),
                "c": In(SINGLE),
                "result": Out(SINGLE),
            }
        )
        self.module = m = Module()
        p = Pipeline(m, self.op, self.a, self.b)
        # The multipliers have registers of their own, so they start a clock before all else.
        x, y = (Cat(operand.fraction, 1) for operand in (self.a, self.b))
        low = multiply(p, x, y[:CUT])
        high = multiply(p, x, y[CUT:])
        op = p.stage(self.op, Op, "operation")
        a = p.stage(self.a, SINGLE, "factor_a")
        b = p.stage(self.b, SINGLE, "factor_b")
        unused = p.stage((op != Op.MAC) | ~a.exponent.any() | ~b.exponent.any())
        negative = p.stage(a.sign ^ b.sign)
        rounded = self._product(p, low, high, a, b)
        self.addend_clocks = p.age(rounded) - 1
        p.enter(self.c, self.addend_clocks)
        # SELECT and RSQRT go through the adder as sums with nothing.
        takes_b = p.stage((op == Op.SELECT) & a.sign & a.exponent.any())
        takes_seed = p.stage(op == Op.RSQRT)
        addend = p.stage(Mux(takes_seed, self._seed(p, a), Mux(takes_b, b, self.c)), SINGLE)
        # The two are compared while the product is being limited, which keeps their order.
        below = p.stage(rounded.as_signed() < addend.as_value()[:31])
        result = self._sum(p, _limited(p, rounded, negative, unused), addend, below | unused)
        self.latency_clocks = p.age(result)
        m.d.comb += self.result.eq(result)

    def elaborate(self, platform: Any) -> Module:
        return self.module

    @staticmethod
    def _seed(p: Pipeline, a: Any) -> Any:
        seeds = Rom(p.m, "seeds", SEED_BITS, SEEDS)
        seed = p.fetch(seeds, a.as_value()[SEED_SHIFT : FRACTION_BITS + 1], "seed")
        seed_exponent = p.stage(SEED_EXPONENT - ((a.exponent + 1) >> 1), 9)
        return Cat(C(0, FRACTION_BITS - SEED_BITS), seed, seed_exponent)

    @staticmethod
    def _product(p: Pipeline, low: Any, high: Any, a: Any, b: Any) -> Any:
        upper = p.stage(high + low[CUT:], 2 * (FRACTION_BITS + 1) - CUT)
        sticky = p.stage(low[:CUT].any())
        exponents = p.stage(a.exponent + b.exponent)
        exponent = p.stage(exponents - BIAS, WIDE_EXPONENT)
        shifted = Mux(upper[-1], upper, upper << 1)[: len(upper) - 1]
        lost = shifted[: -FRACTION_BITS - 1].any() | sticky
        normal = p.stage(Cat(lost, shifted[-FRACTION_BITS - 1 :]))
        normal_exponent = p.stage(Mux(upper[-1], exponent + 1, exponent))
        return _rounded(p, normal, normal_exponent)

    @staticmethod
    def _sum(p: Pipeline, x: Any, y: Any, swap: Any) -> Any:
        large = p.stage(Mux(swap, y, x), SINGLE)
        small = p.stage(Mux(swap, x, y), SINGLE)
        apart = Mux(swap, y.exponent - x.exponent, x.exponent - y.exponent)[:8]
        shift = p.stage(apart[:5] | apart[5:].any().replicate(5))

        bits = FRACTION_BITS + 1 + GUARD_BITS
        wide = _significand(small) << GUARD_BITS
        lost = p.stage((wide[:bits] & ~(C(-1, bits) << shift)[:bits]).any())
        aligned = p.stage(wide >> shift, bits)
        subtract = p.stage(large.sign ^ small.sign)
        base = p.stage(_significand(large) << GUARD_BITS, bits)
        summed = p.stage(
            base + ((aligned | lost) ^ subtract.replicate(bits + 1)) + subtract, bits + 1
        )

        zeros = p.stage(~highest_one(Cat(C(0, 32 - len(summed)), summed)))
        normal = p.stage(summed << zeros, len(summed))
        raised = p.stage(large.exponent + 1)
        exponent = p.stage(raised - zeros, WIDE_EXPONENT)
        return _limited(p, _rounded(p, normal[:-1], exponent), large.sign, ~normal[-1])
