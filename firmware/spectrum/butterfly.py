"""One radix-2 stage of a single-path delay-feedback FFT for real samples."""

from __future__ import annotations

from typing import Any, NamedTuple

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import log2
from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, ram, write
from tridoa.firmware.spectrum.words import LEAD_CLOCKS, announced, lanes

# A RAM up to the first depth is read at once. Up to the second it is read like a block RAM, but
# would fill so little of one that LUTs are suggested.
QUICK_RAM_DEPTH, LUT_RAM_DEPTH = 32, 128


class Turn(NamedTuple):
    """What a butterfly is to do with the word that has been announced."""

    pairing: Any  # it is in the second half of its block, and meets the word held for it
    draining: Any  # a difference leaves meanwhile
    drained: Any  # which one
    newborn: Any  # the differences are those of the real block
    ending: Any  # it ends its block
    born: Any  # and that is the real block


class Butterfly(Block):
    """Of each 2 * `span` words, gives the sums of those `span` apart and then their differences.

    The differences leave at one a clock whether or not inputs follow, so the FFT needs no clock
    enable and gives up its last frame unaided. Inputs come no faster than that, so none is ever
    stored over a difference that has yet to leave.

    A frame's first block is real. Its differences leave with their two halves interleaved, as the
    real and imaginary parts of a newborn complex block. With `rotate`, the second half of the
    differences is multiplied by j, or in a newborn block by 1 + j.

    i  in   3 x bits_in   announced words
    o  out  3 x bits_out  their sums and differences, announced
    """

    def __init__(
        self, frame_length: int, *, span: int, bits_in: int, bits_out: int, rotate: bool
    ) -> None:
        self.frame_length, self.span, self.rotate = frame_length, span, rotate
        self.word = lanes(bits_out)
        self.slow_ram = span > QUICK_RAM_DEPTH
        self.read_clocks = READ_CLOCKS * self.slow_ram + 1 + rotate
        super().__init__({"i": In(announced(bits_in)), "o": Out(announced(bits_out))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        turn = self._count(m)
        p = Pipeline(m, *turn, strobes=[self.i.notice, turn.ending, turn.born])
        p.enter(self.i.words, LEAD_CLOCKS)
        leaving = p.strobe(turn.draining | (self.i.notice & turn.pairing))
        m.d.comb += self.o.notice.eq(leaving)

        pairing = p.stage(turn.pairing)
        read_age = LEAD_CLOCKS - self.read_clocks
        read_at, read_stride = self._address(p, "read_at", leaving, turn, read_age)
        memory, fetched = self._memory(p, read_at)
        if self.rotate:
            held, terms, subtract = self._rotated(p, turn, pairing, fetched)
        else:
            # With an enable, or it would be a third delay in a row and become a shift register.
            held = Signal(self.word, reset_less=True)
            with m.If(p.at(leaving, p.age(fetched))):
                m.d.sync += held.eq(fetched)
            p.enter(held, p.age(fetched) + 1)
            terms, subtract = [Mux(pairing, new, 0) for new in self.i.words], C(0)

        stored, results = Signal(self.word), Signal(self.word, reset_less=True)
        m.d.comb += self.o.words.eq(results)
        for lane, (old, new, term) in enumerate(zip(held, self.i.words, terms, strict=True)):
            # Written as differences, which take no more than one LUT a bit.
            result = p.at(Cat(0, old).as_signed() - Cat(~subtract, ~term).as_signed())
            m.d.sync += results[lane].eq(result >> 1)
            m.d.comb += stored[lane].eq(p.at(new - Mux(pairing, old, 0)))
        p.enter(stored, LEAD_CLOCKS)

        # The second part of a newborn block's first point is wanted again this soon.
        spare_clocks = self.span // 2 - self.read_clocks
        age = LEAD_CLOCKS + min(spare_clocks, 1)
        write_at, write_stride = self._address(p, "write_at", self.i.notice, turn, age)
        write(m, memory, write_at, p.at(stored, age), p.at(self.i.notice, age))

        # Reads and writes end each block together, and their strides differ only as they turn.
        turning = Signal()
        m.d.sync += turning.eq(p.at(turn.born, read_age) | turning & ~p.at(turn.born, age))
        astray = Cat(p.at(turn.ending, p.age(at)) & ~at.all() for at in (read_at, write_at))
        alarm(m, "address", astray.any() | (read_stride != write_stride) & ~turning)
        return m

    def _count(self, m: Module) -> Turn:
        bits = log2(self.span)
        count = Signal(range(self.frame_length))
        drained = Signal(bits)
        draining, newborn = Signal(name="draining"), Signal(name="newborn")
        pairing, born = Signal(name="pairing"), Signal(name="born")
        ending = Signal()
        m.d.comb += ending.eq(self.i.notice & count[: bits + 1].all())
        m.d.comb += [pairing.eq(count[bits]), born.eq(ending & (count[bits + 1 :] == 0))]
        with m.If(draining):
            m.d.sync += [drained.eq(drained + 1), draining.eq(~drained.all())]
        with m.If(self.i.notice):
            m.d.sync += count.eq(count + 1)
        final = Signal()  # the differences are the frame's last
        with m.If(ending):
            m.d.sync += [draining.eq(1), newborn.eq(born), final.eq(self.i.last)]
        m.d.comb += self.o.last.eq(delay_strobe(m, draining & drained.all() & final, name="ends"))
        alarm(m, "count", self.i.last & ~(ending & count[bits + 1 :].all()))
        return Turn(pairing, draining, drained, newborn, ending, born)

    def _address(self, p: Pipeline, name: str, step: Any, turn: Turn, age: int) -> tuple[Any, Any]:
        """Goes through the RAM, as a count whose bits are rotated once more after each birth.

        Each word is stored where the last has left from, so each interleaving moves them all.
        Returns the address and its stride.
        """
        bits, step, born = log2(self.span), p.at(step, age), p.at(turn.born, age)
        address = Signal(bits, name=name)
        stride = Signal(bits, name=f"{name}_stride", init=1)
        total = address + stride
        with p.m.If(step):
            p.m.d.sync += address.eq(total[:bits] + total[bits])
        with p.m.If(step & address.all()):
            p.m.d.sync += address.eq(0)
        with p.m.If(born):
            p.m.d.sync += stride.eq(stride.rotate_right(1))
        return p.enter(address, age), stride

    def _memory(self, p: Pipeline, address: Any) -> tuple[Memory, Any]:
        if self.slow_ram:
            style = {"ram_style": "distributed"} if self.span <= LUT_RAM_DEPTH else {}
            memory = ram(p.m, "feedback", self.word, self.span, (), **style)
            return memory, p.read(memory, address, name="fetched")
        p.m.submodules.feedback = memory = Memory(shape=self.word, depth=self.span, init=[])
        port = memory.read_port(domain="comb")
        p.m.d.comb += port.addr.eq(address)
        return memory, p.enter(port.data, p.age(address))

    def _rotated(
        self, p: Pipeline, turn: Turn, pairing: Any, fetched: Any
    ) -> tuple[Any, list[Any], Any]:
        """The held words, the terms to add to them, and whether those are negated.

        The output's adder is idle while differences leave, so it also forms re - im and re + im.
        """
        m, age = p.m, p.age(fetched)
        turning = turn.draining & turn.drained[-1]
        first = p.stage(turning & ~turn.drained[0])
        second = p.stage(turning & turn.drained[0])
        real = Signal(self.word, reset_less=True)
        imaginary = Signal(self.word, reset_less=True)
        with m.If(p.at(second, age)):
            m.d.sync += imaginary.eq(fetched)
        with m.Else():
            m.d.sync += real.eq(fetched)
        p.enter(real, age + 1)
        p.enter(imaginary, age + 2)
        alone = p.stage(first & ~turn.newborn)
        held = p.stage(Mux(alone, 0, real), self.word)

        # 0: nothing, 1: the new word, 2: plus the imaginary part, 3: minus it.
        choice = p.stage(Cat(pairing | first, first | (second & turn.newborn)))
        terms = [
            Mux(choice[1], Mux(choice[0], ~part, part), Mux(choice[0], new, 0))
            for part, new in zip(imaginary, self.i.words, strict=True)
        ]
        return held, terms, first
