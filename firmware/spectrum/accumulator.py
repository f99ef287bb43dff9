"""Sums each bin's 3x3 spectral matrix over an integration, in block floating point.

A matrix is nine mantissas and an exponent, and an entry is mantissa * 4^exponent. A bin's parts are
scaled and rounded before they are multiplied, so one frame's matrix keeps its rank. Products are
rounded against the frame's number with its bits reversed, so that a steady tone's errors cancel.
"""

from __future__ import annotations

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import (
    BOOST_BITS,
    CHANNELS,
    DROPPED_BITS,
    ENTRIES,
    EXPONENT_BITS,
    FACTOR_BITS,
    MANTISSA_BITS,
    PAIRS,
)
from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.leading import bit_length
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.names import unique_name
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.links import flow
from tridoa.firmware.spectrum import bins
from tridoa.firmware.spectrum.accumulator_model import (
    DITHER_BITS,
    DITHER_SHIFT,
    FIRST_DITHER,
    FIRST_NUDGE,
    FULL_TOPS,
    GUARD_BITS,
    NUDGE_SHIFT,
    SPARE_BITS,
    TOP_SHIFT,
)
from tridoa.firmware.spectrum.banks import Banks, bank_link
from tridoa.firmware.spectrum.words import lanes

FACTOR, SUM = signed(FACTOR_BITS + 2), signed(DROPPED_BITS + MANTISSA_BITS)
# Strobes on a frame's `first` and `last` bins as they enter, and once the last is `written`. The
# frame's `place` in its integration answers from the clock after `first`.
FRAME_LINK = wiring.Signature(
    {"first": Out(1), "last": Out(1), "written": Out(1), "place": In(DITHER_BITS)}
)


def entries(matrix: Any) -> list[Any]:
    """A MATRIX's nine mantissas. Only those off the diagonal have a sign."""
    return [v if i < CHANNELS else v.as_signed() for i, v in enumerate(matrix.mantissa)]


class Accumulator(Block):
    """Adds each bin's outer product to its sum over the integration.

    A bin's real and imaginary parts come in turn, so one multiplier serves each entry. In each
    frame bin 0, which is blank, comes first, and all even bins come before the odd ones.

    i      in   3 x bits  a flow of the bins' parts
    last   in   1         with a frame's last of those
    frame  out  3 + 10    strobes for the sequencer, which gives the frame's place
    bank   out  194       reads and writes each bin's matrix
    """

    read_clocks = Banks.read_clocks

    def __init__(self, frame_length: int, bits: int) -> None:
        self.frame_length = frame_length
        super().__init__(
            {
                "i": In(flow(lanes(bits))),
                "last": In(1),
                "frame": Out(FRAME_LINK),
                "bank": Out(bank_link(frame_length)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        count = Signal(range(self.frame_length))
        with m.If(self.i.valid):
            m.d.sync += count.eq(count + 1)
        alarm(m, "count", self.last & ~count.all())
        # Ages count from a bin's real parts. A gap can follow those of bin 0, so the bin's strobe
        # comes with its imaginary ones.
        strobe = Signal()
        m.d.comb += strobe.eq(self.i.valid & count[0])
        p = _BinPipeline(m, self.i.payload, strobe)
        point = p.enter(count[1:], 1)
        first = p.strobe(strobe & (point == 0))
        last = p.strobe(strobe & point.all())
        blank = p.held(point == 0, "blank")
        place = p.enter(self.frame.place, p.age(first) + 1)
        fresh = p.stage(place == 0)
        dither = place[::-1] ^ FIRST_DITHER
        nudge = dither[NUDGE_SHIFT:][:GUARD_BITS] ^ FIRST_NUDGE

        number, mirrored = bins.numbered(p, point)
        stored = p.enter(self.bank.word, p.age(number) + Banks.read_clocks)
        exponent = self._exponent(p, stored, fresh, blank)
        products = self._products(p, self._factors(p, exponent, blank, nudge), mirrored)
        age = p.age(*products)
        kept = self._kept(p, stored, exponent, fresh, age)
        sums = []
        for name, product, before in zip(ENTRIES, products, kept, strict=True):
            # A DSP block has this accumulator built in.
            total = Signal(SUM, name=f"{name}_sum", reset_less=True)
            start = Cat(C(0, DITHER_SHIFT), p.at(dither, age), before[:MANTISSA_BITS]).as_signed()
            # One strobe for all nine would be slow to spread. Strobes never follow on, so looking
            # at itself changes nothing, but keeps synthesis from merging the copies.
            restart = Signal(name=f"{name}_restart", reset_less=True)
            m.d.sync += restart.eq(p.at(strobe, age - 1) & ~restart)
            m.d.sync += total.eq(Mux(restart, start, total) + product)
            sums.append(p.enter(total, age + 2)[DROPPED_BITS:])

        written = p.held(Cat(*sums, exponent, number), "written")
        m.d.comb += [
            self.frame.first.eq(first),
            self.frame.last.eq(last),
            self.frame.written.eq(p.at(last, p.age(written))),
            self.bank.read.valid.eq(p.at(strobe, p.age(number))),
            self.bank.read.payload.eq(number),
            self.bank.written.valid.eq(p.at(strobe, p.age(written))),
            self.bank.written.payload.eq(written),
        ]
        return m

    def _exponent(self, p: _BinPipeline, stored: Any, fresh: Any, blank: Any) -> Any:
        """The least that has room for both the new parts and the stored sum."""
        size = C(0)
        for part in self.i.payload:
            size |= part[SPARE_BITS:-1] ^ part[-1].replicate(len(part[SPARE_BITS:-1]))
        length = p.stage(bit_length(p.stage(size, name="size")))
        of_real = p.stage(length)
        of_imaginary = p.ahead(length)
        longest = p.stage(Mux(of_real > of_imaginary, of_real, of_imaginary))
        needed = p.stage(Mux(blank, 0, longest - fresh))
        # The RAM is spread over the chip, so the way from it gets a clock of its own.
        tops = p.stage(sum(p.stage(power[TOP_SHIFT:]) for power in entries(stored)[:CHANNELS]))
        before = p.held(stored.exponent, "old_exponent")
        full = tops.matches(*range(FULL_TOPS, 2 ** len(tops)))  # with no carry chain
        least = p.stage(Mux(fresh, 0, before + full), EXPONENT_BITS)
        return p.held(Mux(needed > least, needed, least), "exponent", EXPONENT_BITS)

    def _factors(self, p: _BinPipeline, exponent: Any, blank: Any, nudge: Any) -> list[Any]:
        factors, guarded = [], signed(FACTOR.width + GUARD_BITS - 1)
        parts = p.carry(self.i.payload, p.enter(self.i.valid), p.age(exponent), "parts")
        for axis, part in zip("xyz", parts, strict=True):
            raised = part << BOOST_BITS + GUARD_BITS
            coarse = p.stage(
                raised >> (exponent[2:] << 2), signed(guarded.width + 3), f"{axis}_near"
            )
            fine = p.stage(coarse >> exponent[:2], guarded, f"{axis}_scaled")
            rounded = (fine + nudge) >> GUARD_BITS
            factors.append(p.stage(Mux(blank, 0, rounded), FACTOR, f"{axis}_factor"))
        return factors

    @staticmethod
    def _products(p: _BinPipeline, factors: list[Any], mirrored: Any) -> list[Any]:
        """Each entry's two terms in turn."""
        # Im(a b*) = re(a) * -im(b) + im(a) * re(b), and most bins are conjugated to begin with.
        age = p.age(*factors)
        negate = p.stage(p.at(p.held(mirrored, "mirrored") ^ ~p.bin_strobe, age), name="negate")
        crossed = {}
        for b in {b for _, b in PAIRS}:
            register = Signal(FACTOR, name=f"{'xyz'[b]}_crossed", reset_less=True)
            other = Mux(p.at(p.bin_strobe, age + 1), factors[b], p.at(factors[b], age + 2))
            p.m.d.sync += register.eq((other ^ negate.replicate(len(other))) + negate)
            crossed[b] = p.enter(register, age + 2)
        factors = [p.at(factor, age + 2) for factor in factors]
        terms = [(factor, factor) for factor in factors]
        for a, b in PAIRS:
            terms += [(factors[a], factors[b]), (factors[a], crossed[b])]
        return [
            multiply(p, a, b, name=f"{name}_term")
            for name, (a, b) in zip(ENTRIES, terms, strict=True)
        ]

    @staticmethod
    def _kept(p: _BinPipeline, stored: Any, exponent: Any, fresh: Any, age: int) -> list[Any]:
        """The stored mantissas at the new exponent, which hold at least until `age`."""
        step = p.held(exponent - stored.exponent, "step", EXPONENT_BITS)
        bytes_down = p.held(Mux(step[4], 3, step[2:4]), "bytes_down", 2)
        kept = []
        for name, value in zip(ENTRIES, entries(stored), strict=True):
            shape = value.shape()
            value = p.held(value, f"{name}_stored")
            value = p.passed(Mux(fresh, 0, value), f"{name}_old", shape)
            while p.age(value) + 4 < age - 1:
                value = p.passed(value, f"{name}_waiting")
            value = p.passed(value >> (bytes_down << 3), f"{name}_near", shape)
            kept.append(p.passed(value >> (step[:2] << 1), f"{name}_kept", shape))
        assert age - 1 <= p.age(*kept) <= age
        return kept


class _BinPipeline(Pipeline):
    """A pipeline in which each bin has two clocks."""

    def __init__(self, m: Module, parts: Any, strobe: Any) -> None:
        super().__init__(m, parts)
        self.bin_strobe = self.enter(strobe, 1, strobe=True)

    def held(self, value: Any, name: str, shape: Any = None) -> Any:
        """`stage`, into a register that holds for both clocks."""
        return self._load(value, name, shape, self.age(value))

    def passed(self, value: Any, name: str, shape: Any = None) -> Any:
        """`held` for what is held already, and so can be taken a clock later.

        Plain delays would become shift registers, which cost a LUT for each bit.
        """
        return self._load(value, name, shape, self.age(value) + 1)

    def ahead(self, value: Any) -> Any:
        """The imaginary part's `value`, at the age that the real part's has a clock later."""
        alias = Signal.like(value, name=f"{value.name}_ahead")
        self.m.d.comb += alias.eq(value)
        return self.enter(alias, self.age(value) + 1)

    def _load(self, value: Any, name: str, shape: Any, age: int) -> Any:
        shape = value.shape() if shape is None else shape
        register = Signal(shape, name=unique_name(self.m, name), reset_less=True)
        value, strobe = self.at(value), self.at(self.bin_strobe, age)
        with self.m.If(strobe):
            self.m.d.sync += register.eq(value)
        return self.enter(register, age + 1)
