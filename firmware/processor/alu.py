"""The processor's arithmetic unit: IEEE 754 single precision, rounding to nearest even.

Results below 2**-100 become +0 and those above 2**100 become 2**100, so that subnormals,
infinities and NaNs never arise.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from amaranth import C, Cat, Module, Mux, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.program import Op
from tridoa.firmware import links
from tridoa.firmware.hdl.leading import highest_one
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import MULTIPLIER_BITS, READ_CLOCKS, Block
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
SEED_LINK = links.table_link(len(SEEDS), SEED_BITS)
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


def _limited(rounded: Any, sign: Any, zero: Any, form: Callable[[Any], Any] = Value.cast) -> Any:
    """The float, within the range, or this `form` of it."""
    exponent, largest = rounded[FRACTION_BITS:].as_signed(), C(BIAS + RANGE << FRACTION_BITS, 31)
    sizes = (form(Cat(size, sign)) for size in (largest, rounded[:31]))
    return Mux(zero | (exponent < BIAS - RANGE), 0, Mux(exponent >= BIAS + RANGE, *sizes))


class Alu(Block):
    """Multiplies and adds floats, selects one of two, or takes a reciprocal root.

    It starts an operation every clock, on single-precision numbers.

    op      in   Op          the operation
    a, b    in   32          the factors, with `op`
    c       in   32          the addend, `addend_clocks` later
    seeds   out  table link  reads SEEDS
    result  out  32          `latency_clocks` after `op`
    parity  out  1           of that
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "op": In(Op),
                "a": In(SINGLE),
                "b": In(SINGLE),
                "c": In(SINGLE),
                "seeds": Out(SEED_LINK),
                "result": Out(SINGLE),
                "parity": Out(1),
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
        chosen = p.carry(b, takes_b, self.addend_clocks, "chosen")
        seed = self._seed(p, a, takes_seed)
        addend = p.stage(Mux(takes_seed, seed, Mux(takes_b, chosen, self.c)), SINGLE)
        # The two are compared while the product is being limited, which keeps their order.
        below = p.stage(rounded.as_signed() < addend.as_value()[:31])
        product = p.stage(_limited(rounded, negative, unused), SINGLE)
        total = self._sum(p, product, addend, below | unused)
        result = p.stage(_limited(*total), SINGLE)
        odd = p.stage(_limited(*total, Value.xor), 1)
        self.latency_clocks = p.age(result)
        m.d.comb += [self.result.eq(result), self.parity.eq(odd)]

    def elaborate(self, platform: Any) -> Module:
        return self.module

    def _seed(self, p: Pipeline, a: Any, wanted: Any) -> Any:
        row = p.stage(a.as_value()[SEED_SHIFT : FRACTION_BITS + 1], name="seed_row")
        p.m.d.comb += self.seeds.address.eq(row)
        seed = p.enter(self.seeds.word, p.age(row) + READ_CLOCKS)
        seed_exponent = p.stage(SEED_EXPONENT - ((a.exponent + 1) >> 1), 9)
        exponent = p.carry(seed_exponent, wanted, self.addend_clocks, "seed_exponent")
        return Cat(C(0, FRACTION_BITS - SEED_BITS), seed, exponent)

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
    def _sum(p: Pipeline, x: Any, y: Any, swap: Any) -> tuple[Any, Any, Any]:
        """Its rounded size, its sign, and whether it is zero."""
        large = p.stage(Mux(swap, y, x), SINGLE)
        small = p.stage(Mux(swap, x, y), SINGLE)
        up, down = y.exponent - x.exponent, x.exponent - y.exponent
        shift = p.stage(Mux(swap, up, down), 5)
        far = p.stage(Cat(swap & up[5:8].any(), ~swap & down[5:8].any()), name="far").any()

        bits = FRACTION_BITS + 1 + GUARD_BITS
        wide = _significand(small) << GUARD_BITS
        lost = p.stage((wide[:bits] & ~(C(-1, bits) << shift)[:bits]).any() | far & wide[bits - 1])
        aligned = p.stage(Mux(far, 0, wide >> shift), bits)
        subtract = p.stage(large.sign ^ small.sign)
        base = p.stage(_significand(large) << GUARD_BITS, bits)
        summed = p.stage(
            base + ((aligned | lost) ^ subtract.replicate(bits + 1)) + subtract, bits + 1
        )

        zeros = p.stage(~highest_one(Cat(C(0, 32 - len(summed)), summed)))
        normal = p.stage(summed << zeros, len(summed))
        raised = p.stage(p.at(large.exponent, p.age(base)) + 1)  # midway, to need no shift register
        exponent = p.stage(raised - zeros, WIDE_EXPONENT)
        return _rounded(p, normal[:-1], exponent), large.sign, ~normal[-1]
