"""Keeps a coarse copy of each integration's spectrum, which can be read four bins a clock."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.spurs import FIRST_LINE_CELL
from tridoa.estimator.threshold import END_OCTAVES
from tridoa.firmware import links
from tridoa.firmware.detection.formats import BEST_CLOCKS, PLACE_BITS, Formats, best
from tridoa.firmware.detection.level_model import FRACTION_BITS
from tridoa.firmware.detection.levels import LEVEL_CLOCKS, level
from tridoa.firmware.detection.limits import Limits
from tridoa.firmware.formats import CHANNELS, EXPONENT_BITS, MANTISSA_BITS
from tridoa.firmware.hdl.checks import alarm, watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, ram, stage, write
from tridoa.firmware.spectrum.accumulator import entries
from tridoa.firmware.spectrum.sequencer import Sequencer


class CellStore(Block):
    """Keeps the strongest level of each pair of bins, and answers with two pairs: a cell.

    An even bin waits in its pair's place for the odd one, so a frame's even bins must be `written`
    first. The odd ones must then come in every second clock. `ready` marks the swap of the banks.
    `strongest` and `loudest` follow. Of the `readers`, the first that asks is granted.

    written    in   194 + bin   a flow of the sums as they are stored
    start      in   1           an integration has ended
    ready      out  1           its cells can be read
    readers    in   cell links  each asks for cells by number
    strongest  out  bin, level  the strongest line
    loudest    out  octave      of the loudest bin
    """

    write_clocks = 1 + LEVEL_CLOCKS + READ_CLOCKS + 3
    read_clocks = 1 + READ_CLOCKS + 3
    # The last pair must have been stored, and the limits be there for the first cell.
    ready_clocks = max(write_clocks - Sequencer.latency_clocks, Limits.latency_clocks - read_clocks)

    def __init__(self, formats: Formats, readers: int) -> None:
        self.formats = formats
        record = links.integration_link(2 * formats.bins)
        self.pair = data.StructLayout(
            {"level": formats.level_bits, "exponent": EXPONENT_BITS, "odd": 1}
        )
        super().__init__(
            {
                "written": In(record.members["written"].signature),
                "start": In(1),
                "ready": Out(1),
                "readers": In(formats.cell_link).array(readers),
                "strongest": Out(formats.line),
                "loudest": Out(formats.level_bits - FRACTION_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        halves = [ram(m, f"{half}_pairs", self.pair, 2 * self.formats.cells) for half in "ab"]
        gathering = Signal()
        m.d.comb += self.ready.eq(delay_strobe(m, self.start, self.ready_clocks))
        with m.If(self.ready):
            m.d.sync += gathering.eq(~gathering)
        watch(m, "gathering", gathering, unless=self.ready)
        begun = Signal()
        m.d.sync += begun.eq(begun ^ self.start)
        alarm(m, "ready", self.ready & (begun == gathering))

        p = Pipeline(m, self.written.payload, strobes=[self.written.valid])
        number = p.stage(self.written.payload.bin)
        pair, cell = self._pair(p, number, halves, gathering)
        storing = p.strobe(p.at(self.written.valid & number[0], self.write_clocks - 1))
        self._survey(p, number, cell, pair, storing)
        self._answer(m, halves, ~gathering)
        return m

    def _pair(self, p: Pipeline, number: Any, halves: list[Any], bank: Any) -> tuple[Any, Any]:
        """Store an even bin, or what an odd one makes with it. Returns that, and its cell."""
        m, matrix, bits = p.m, self.written.payload.matrix, self.formats.level_bits
        trace = p.stage(sum(entries(matrix)[:CHANNELS]), MANTISSA_BITS)
        exponent = p.stage(matrix.exponent)
        at_end = p.stage((number == 1) | number.all())
        octaves = p.stage((exponent << 1) + Mux(at_end, END_OCTAVES, 0))
        own = level(p, "trace", trace, octaves, bits)

        # One port serves both. An odd number of clocks lies between a bin's read and its write, so
        # each read falls between two writes.
        before = self.write_clocks - 1
        writing = p.at(self.written.valid, before)
        wanted = p.carry(number[PLACE_BITS:], self.written.valid, p.age(own) - 1, "wanted_row")
        row = p.carry(wanted, self.written.valid, before, "written_row")
        address = Cat(stage(m, Mux(writing, row, wanted), name="row"), bank)
        pair, words = Signal(self.pair, name="pair", reset_less=True), []
        for half, memory in enumerate(halves):
            mine = delay_strobe(m, writing & (p.at(number[1], before) == half), name="storing")
            write(m, memory, address, pair, mine)
            port = memory.read_port()
            m.d.comb += [port.addr.eq(address), port.en.eq(~mine)]
            words.append(p.enter(stage(m, port.data, name="even"), p.age(own) + READ_CLOCKS))
        even = p.stage(Mux(number[0], Mux(number[1], words[1], words[0]), 0), self.pair)
        stronger = p.stage(own > even.level)
        greatest = p.stage(Mux(exponent > even.exponent, exponent, even.exponent))
        merged = p.at(Cat(Mux(stronger, own, even.level), greatest, stronger))
        assert p.age(merged) == before and (self.write_clocks - p.age(own)) % 2
        m.d.sync += pair.eq(merged)
        return p.enter(pair, self.write_clocks), row

    def _survey(self, p: Pipeline, number: Any, cell: Any, pair: Any, storing: Any) -> None:
        """Each frame's strongest line and the octave of its loudest bin, held from `ready`."""
        m, line, age = p.m, self.formats.line, self.write_clocks
        candidate = line(p.at(Cat(pair.odd, number[1], cell, pair.level)))
        eligible = p.stage(cell >= FIRST_LINE_CELL)
        odd_half = Signal()
        valid, odd = (p.at(bit, age - 3) for bit in (self.written.valid, number[0]))
        with m.If(valid):
            m.d.sync += odd_half.eq(odd)
        first_odd = delay_strobe(m, valid & odd & ~odd_half)

        strongest = best(m, "strongest_yet", candidate, storing & eligible, first_odd)
        loudest = Signal.like(self.loudest, name="loudest_yet")
        with m.If(first_odd):
            m.d.sync += loudest.eq(0)
        with m.Elif(storing & (pair.level[FRACTION_BITS:] > loudest)):
            m.d.sync += loudest.eq(pair.level[FRACTION_BITS:])
        with m.If(delay_strobe(m, self.ready, BEST_CLOCKS, "surveyed")):
            m.d.sync += [self.strongest.eq(strongest), self.loudest.eq(loudest)]

    def _answer(self, m: Module, halves: list[Any], bank: Any) -> None:
        readers, requests = self.readers, [reader.request for reader in self.readers]
        p = Pipeline(m, *(reader.address for reader in readers), strobes=requests)
        chosen = readers[-1].address
        for reader in readers[-2::-1]:
            chosen = Mux(reader.request, reader.address, chosen)
        address = p.stage(chosen)
        # A RAM may lie far from the logic, so the way there gets a clock of its own.
        low = p.stage(p.read(halves[0], Cat(address, bank)), self.pair)
        high = p.stage(p.read(halves[1], Cat(address, bank)), self.pair)
        upper = p.stage(high.level > low.level)
        exponent = p.stage(Mux(high.exponent > low.exponent, high.exponent, low.exponent))
        place = Cat(Mux(upper, high.odd, low.odd), upper)
        peak, quiet = Mux(upper, high.level, low.level), Mux(upper, low.level, high.level)
        cell = p.stage(Cat(place, address, peak, quiet, exponent), self.formats.cell)
        asked = p.strobe(Cat(requests).any())
        for place, reader in enumerate(readers):
            m.d.comb += [
                reader.granted.eq(~Cat(requests[:place]).any()),
                reader.cell.eq(p.at(cell, self.read_clocks)),
                reader.answered.eq(p.at(asked, self.read_clocks)),
            ]
