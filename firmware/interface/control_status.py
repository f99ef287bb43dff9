"""The interface's blocks together: the core's ports on one side, its data path on the other."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module
from amaranth.lib.wiring import In, Out, connect, flipped

from tridoa.firmware import links
from tridoa.firmware.hdl.memories import REQUEST, WORD_BITS
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface import axi
from tridoa.firmware.interface.bus import Bus
from tridoa.firmware.interface.commit import Commit
from tridoa.firmware.interface.control import TALLY_LINK, BinCost, Control
from tridoa.firmware.interface.health import Health
from tridoa.firmware.interface.loader import Loader
from tridoa.firmware.interface.packetiser import Packetiser
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.interface.tables import PagedTable
from tridoa.firmware.interface.timestamper import Timestamper
from tridoa.firmware.records import Fault


def ports(address_bits: int) -> dict[str, Any]:
    """The core's ports, bar its clock and reset."""
    return {
        "s_axis": In(axi.SAMPLE_STREAM),
        "sync": In(1),
        "m_axis": Out(axi.RECORD_STREAM),
        "s_axil": In(axi.lite(address_bits)),
        "irq": Out(1),
    }


class ControlStatus(Block):
    """All that lies between the core's ports and its data path.

    `tuning` changes only before a sample that is `fresh`, which begins an integration. `average` is
    for the next one that the spectrum begins. The `active` settings, and their page of the tables,
    change only while the detection is not `busy`.

    s_axis, sync, s_axil    in    48, 1, 32       the core's ports
    m_axis, irq             out   32, 1           likewise
    samples, fresh, tuning  out   50, 1, 0 or 32  to the tuner or the spectrum
    average, active         out   11, layout      the settings in use
    began, start, summary   in    1, 1, 46        the spectrum's progress
    busy, tallies           in    1, 4            the detection is reading; strobes to count
    bins, calibration       in    table links     reads of the two tables
    tags, results           in    3, 32           the parts of each record
    stopping                out   1               the data path is in reset from the next clock
    alarms                  in    11              a strobe for each Fault
    self_test               out   3               to the processor
    request, answer         both  55, 32          the loader's access to the memories
    """

    def __init__(
        self,
        first: Settings,
        *,
        identifiers: dict[str, int],
        cost: BinCost,
        memory_words: int,
        patience_clocks: int,
    ) -> None:
        places, layout, sizes = (
            first.address_map,
            links.settings_layout(first.config),
            first.config.core,
        )
        address_bits, entry = places.address_bits, links.bin_layout(sizes.calibration_bands)
        self.timestamper = Timestamper(first)
        self.packetiser = Packetiser(layout["tuning"].width)
        self.bus = Bus(address_bits)
        self.control = Control(first, identifiers=identifiers, cost=cost)
        self.commit = Commit(first)
        self.bin_table = PagedTable(places.bins, entry.size, address_bits, first.bin_words())
        self.calibration_table = PagedTable(
            places.calibration, 32, address_bits, first.calibration_words()
        )
        self.loader, self.health = Loader(address_bits, memory_words), Health(patience_clocks)
        self.blocks = {k: v for k, v in vars(self).items() if isinstance(v, Block)}
        super().__init__(
            {
                **ports(address_bits),
                "samples": Out(links.flow(links.SAMPLE)),
                "fresh": Out(1),
                "tuning": Out(layout["tuning"].width),
                "average": Out(links.AVERAGE),
                "began": In(1),
                "start": In(1),
                "summary": In(links.SUMMARY),
                "busy": In(1),
                "tallies": In(TALLY_LINK),
                "active": Out(layout),
                "bins": In(links.table_link(places.bins.words, entry)),
                "calibration": In(links.checked_link(2 * places.calibration.words)),
                "tags": In(links.TAG_LINK),
                "results": In(links.RESULT_LINK),
                "stopping": Out(1),
                "alarms": In(len(Fault)),
                "self_test": Out(links.SELF_TEST_LINK),
                "request": Out(REQUEST),
                "answer": In(WORD_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, block in self.blocks.items():
            m.submodules[name] = block
        self._samples(m)
        self._records(m)
        self._registers(m)
        self._settings(m)
        self._protection(m)
        return m

    def _samples(self, m: Module) -> None:
        timestamper = self.timestamper
        connect(m, flipped(self.s_axis), timestamper.s_axis)
        connect(m, timestamper.samples, flipped(self.samples))
        m.d.comb += [
            timestamper.sync.eq(self.sync),
            self.fresh.eq(timestamper.fresh),
            self.tuning.eq(timestamper.tuning),
            self.average.eq(timestamper.average),
            timestamper.began.eq(self.began),
            timestamper.handed.eq(self.start),
            timestamper.skipped.eq(self.tallies.overruns),
        ]

    def _records(self, m: Module) -> None:
        packetiser, context, commit = self.packetiser, self.packetiser.common, self.commit
        connect(m, flipped(self.tags), packetiser.tags)
        connect(m, flipped(self.results), packetiser.results)
        connect(m, packetiser.m_axis, flipped(self.m_axis))
        m.d.comb += [
            context.frame.eq(self.summary.frame),
            context.average.eq(self.summary.average),
            context.faults.eq(self.summary.faults),
            context.every_bin.eq(commit.active.every_bin),
            context.tuning.eq(commit.active.tuning),
            context.epoch.eq(commit.settings.epoch),
            context.stamp.eq(self.timestamper.stamp),
            packetiser.stamp_parity.eq(self.timestamper.parity),
        ]

    def _registers(self, m: Module) -> None:
        control = self.control
        connect(m, flipped(self.s_axil), self.bus.s_axil)
        connect(m, self.bus.access, control.access)
        connect(m, control.bins, self.bin_table.bus)
        connect(m, control.calibration, self.calibration_table.bus)
        connect(m, control.packets, self.packetiser.packets)
        connect(m, control.pulses, self.timestamper.pulses)
        for name in TALLY_LINK.members:  # the data path is reset a clock after the counters
            m.d.comb += getattr(control.tallies, name).eq(
                getattr(self.tallies, name) & ~self.loader.stopped
            )
        m.d.comb += self.irq.eq(control.irq)

    def _settings(self, m: Module) -> None:
        commit = self.commit
        connect(m, self.control.settings, commit.settings)
        connect(m, commit.boundary, self.timestamper.commit)
        m.d.comb += [
            commit.busy.eq(self.busy),
            commit.issued.eq(self.packetiser.issued),
            commit.finished.eq(self.packetiser.finished),
            self.active.eq(commit.active),
            self.bin_table.address.eq(Cat(self.bins.address, commit.active.page)),
            self.bins.word.eq(self.bin_table.word),
            self.calibration_table.address.eq(self.calibration.address),
            self.calibration.word.eq(self.calibration_table.word),
            self.bin_table.used.eq(self.busy),
            self.calibration_table.used.eq(self.calibration.used),
        ]

    def _protection(self, m: Module) -> None:
        control, loader, health, packetiser = (
            self.control,
            self.loader,
            self.health,
            self.packetiser,
        )
        connect(m, control.memories, loader.bus)
        connect(m, control.loader, loader.control)
        connect(m, control.health, health.control)
        connect(m, health.self_test, flipped(self.self_test))
        for block in (self.timestamper, self.commit, packetiser, health):
            m.d.comb += block.stopped.eq(loader.stopped)
        m.d.comb += [
            self.stopping.eq(loader.stopping),
            self.request.eq(loader.request),
            loader.answer.eq(self.answer),
            packetiser.faults.eq(health.control.faults),
            health.alarms.eq(self.alarms),
            health.mismatch.eq(loader.mismatch),
            Cat(health.frames).eq(Cat(self.timestamper.frame, self.summary.frame)),
            health.busy.eq(self.busy),
            health.working.eq(self.busy | (packetiser.issued != packetiser.finished)),
            health.progress.eq(self.results.done | self.tallies.dropped_records),
        ]
