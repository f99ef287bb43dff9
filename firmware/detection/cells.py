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
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, ram, write
from tridoa.firmware.spectrum.accumulator import entries
from tridoa.firmware.spectrum.sequencer import Sequencer


class CellStore(Block):
    """Keeps the strongest level of each pair of bins, and answers with two pairs: a cell.

    An even bin waits in a RAM for its odd partner, so a frame's even bins must be `written` first.
    That also leaves half a frame in which to swap the banks after `start`, which `ready` marks.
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

        p = Pipeline(m, self.written.payload, strobes=[self.written.valid])
        number = p.stage(self.written.payload.bin)
        pair = p.at(self._pair(p, number), self.write_clocks)
        storing = p.strobe(p.at(self.written.valid & number[0], self.write_clocks - 1))
        stored = p.at(number, self.write_clocks)
        for half, memory in enumerate(halves):
            address = Cat(stored[PLACE_BITS:], gathering)
            write(m, memory, address, pair, storing & (stored[1] == half))
        self._survey(p, number, pair, storing)
        self._answer(m, halves, ~gathering)
        return m

    def _pair(self, p: Pipeline, number: Any) -> Any:
        """What an odd bin and the even one below it make."""
        m, matrix, bits = p.m, self.written.payload.matrix, self.formats.level_bits
        trace = p.stage(sum(entries(matrix)[:CHANNELS]), MANTISSA_BITS)
        exponent = p.stage(matrix.exponent)
        at_end = p.stage((number == 1) | number.all())
        octaves = p.stage((exponent << 1) + Mux(at_end, END_OCTAVES, 0))
        own = level(p, "trace", trace, octaves, bits)

        evens = ram(m, "evens", bits + EXPONENT_BITS, self.formats.bins // 2)
        # Writing a clock after reading keeps the ports apart. As one port, the RAM would be slower.
        even = p.stage(p.read(evens, p.at(number[1:], p.age(own))))
        parts = (number[1:], Cat(own, exponent), self.written.valid & ~number[0])
        write(m, evens, *(p.at(part, p.age(own) + 1) for part in parts))
        stronger = p.stage(own > even[:bits])
        greatest = p.stage(Mux(exponent > even[bits:], exponent, even[bits:]))
        return p.stage(Cat(Mux(stronger, own, even[:bits]), greatest, stronger), self.pair, "pair")

    def _survey(self, p: Pipeline, number: Any, pair: Any, storing: Any) -> None:
        """Each frame's strongest line and the octave of its loudest bin, held from `ready`."""
        m, line, age = p.m, self.formats.line, self.write_clocks
        candidate = line(p.at(Cat(pair.odd, number[1:], pair.level)))
        eligible = p.stage(p.at(number[PLACE_BITS:] >= FIRST_LINE_CELL, age - 1))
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
