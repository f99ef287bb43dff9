"""The detection's blocks together: an integration's matrices in, a job for each source out."""

from __future__ import annotations

from math import ceil
from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out, connect, flipped

from tridoa.config import Config
from tridoa.estimator.spurs import FIRST_LINE_CELL
from tridoa.estimator.threshold import CELL_BINS, REACH_CELLS
from tridoa.firmware import links
from tridoa.firmware.detection.bin_scanner import BinScanner
from tridoa.firmware.detection.cells import CellStore
from tridoa.firmware.detection.floor import Floor
from tridoa.firmware.detection.formats import PLACE_BITS, Formats
from tridoa.firmware.detection.job_builder import JobBuilder
from tridoa.firmware.detection.leader import Leader
from tridoa.firmware.detection.limits import Limits
from tridoa.firmware.detection.peak_detector import PeakDetector
from tridoa.firmware.detection.products import Products, walk
from tridoa.firmware.detection.sorter import TopKSorter, list_length
from tridoa.firmware.hdl.staging import Block, stage
from tridoa.firmware.parameters import Parameters
from tridoa.firmware.spectrum.sequencer import Sequencer


class Clocks(NamedTuple):
    """Upper bounds, while the processor has room. They count from the last `written`."""

    first_job: int  # until it has its tag; with every_bin, if no bins at the bottom are masked
    first_start: int  # until the processor may start it, if the Leader has not found it sooner
    per_source: int  # for each further job, not counting further scans
    integration: int  # until the Detector is idle again


def clocks(config: Config, settings: Parameters) -> Clocks:
    """How long the detection takes."""
    hasty = Formats(config).hasty
    ready = Sequencer.latency_clocks + CellStore.ready_clocks + Leader.clocks * hasty
    cells = settings.high_bin // CELL_BINS - settings.low_bin // CELL_BINS + 1
    scan = REACH_CELLS + cells + PeakDetector.latency_clocks + TopKSorter.latency_clocks
    listing = BinScanner.look_clocks * settings.every_bin
    gathered = scan + 3 * listing + JobBuilder.job_clocks  # the BinScanner looks one bin ahead

    reads = config.core.frame_length // 2 // CELL_BINS + 1 + 2 * REACH_CELLS + Floor.reads
    reads -= hasty * (Leader.clocks - (1 + 2 * REACH_CELLS) - Floor.reads)  # in its spare clocks
    judged = reads + Products.sweep_clocks + len(walk(config)) + Products.verdict_clocks + 1
    first_job = ready + max(gathered, judged)

    first_start = ready + gathered - 1 - JobBuilder.trailing_clocks if hasty else first_job

    per_source = JobBuilder.job_clocks + JobBuilder.rest_clocks + listing
    sources = config.core.max_sources
    rescans = ceil(sources / list_length(config)) - 1
    if settings.every_bin:
        sources, rescans = settings.high_bin - settings.low_bin + 1, 0
    integration = first_job + (sources - 1) * per_source + rescans * (scan + 1)
    return Clocks(first_job, first_start, per_source, integration + JobBuilder.rest_clocks + 1)


class Detector(Block):
    """Finds each integration's sources, and makes a job of each.

    integration      in   194         each finished integration's matrices
    settings         in   layout      those of that integration, from the clock after its `start`
    bins             out  table link  reads each bin's mask and band
    jobs             out  32          each source's words
    tags             out  3           each source's tag, which reserves its record
    dropped_records  out  1           a source has found no room for its record
    """

    def __init__(self, config: Config) -> None:
        formats = Formats(config)
        self.limits, self.cells = Limits(formats), CellStore(formats, readers=3)
        self.peak_detector, self.sorter = PeakDetector(formats), TopKSorter(formats)
        self.bin_scanner, self.floor = BinScanner(formats), Floor(formats)
        self.products, self.job_builder = Products(formats), JobBuilder(formats)
        self.leader = Leader() if formats.hasty else None
        self.blocks = {
            name: block for name, block in vars(self).items() if isinstance(block, Block)
        }
        super().__init__(
            {
                "integration": In(links.integration_link(config.core.frame_length)),
                "settings": In(formats.settings),
                "bins": Out(formats.bin_table),
                "jobs": Out(links.job_link(config.core.calibration_bands)),
                "tags": Out(links.TAG_LINK),
                "dropped_records": Out(1),
            }
        )

    def probes(self) -> dict[str, tuple[Any, Any]]:
        """Each block's output: its strobe and its word."""
        sources, early = self.job_builder.sources, self.job_builder.early
        return {
            "detector": (sources.valid & sources.ready & ~early, sources.payload.as_value()),
            "job_builder": (self.jobs.write, Cat(self.jobs.data, self.jobs.word)),
            "products": (self.tags.valid, self.tags.payload.product),
        }

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, block in self.blocks.items():
            m.submodules[name] = block
        integration, settings, limits = self.integration, self.settings, self.limits
        cells, peak_detector, sorter, bin_scanner = (
            self.cells,
            self.peak_detector,
            self.sorter,
            self.bin_scanner,
        )
        floor, products, job_builder = self.floor, self.products, self.job_builder

        connect(m, flipped(integration.written), cells.written)
        for reader, port in zip((peak_detector, floor, products), cells.readers, strict=True):
            connect(m, reader.cells, port)
        connect(m, peak_detector.peaks, sorter.peaks)
        with m.If(settings.every_bin):
            connect(m, bin_scanner.sources, job_builder.sources)
        with m.Else():
            connect(m, sorter.sources, job_builder.sources)
        connect(m, job_builder.centre, floor.centre)
        connect(m, floor.chosen, job_builder.floor)
        m.d.comb += products.source.payload.eq(floor.line.payload)
        m.d.comb += products.source.valid.eq(floor.line.valid & ~job_builder.ahead)
        connect(m, products.verdict, job_builder.verdict)
        connect(m, job_builder.jobs, flipped(self.jobs))
        connect(m, job_builder.tags, flipped(self.tags))

        # The bin table has one reader at a time.
        banding = job_builder.centre.valid
        looking = Mux(bin_scanner.busy, bin_scanner.bins.address, peak_detector.bins.address)
        m.d.comb += self.bins.address.eq(Mux(banding, job_builder.bins.address, looking))
        m.d.comb += [
            block.bins.word.eq(self.bins.word)
            for block in (peak_detector, bin_scanner, job_builder)
        ]
        m.d.comb += [
            block.settings.eq(settings)
            for block in (peak_detector, bin_scanner, products, job_builder)
        ]
        m.d.comb += [
            block.average.eq(integration.summary.average) for block in (limits, job_builder)
        ]
        m.d.comb += [block.limits.eq(limits.limits) for block in (peak_detector, floor)]
        m.d.comb += [products.start.eq(cells.ready), sorter.start.eq(cells.ready)]
        m.d.comb += peak_detector.scan.eq(sorter.scan)
        if self.leader:
            self._lead(m, self.leader)
        finished = peak_detector.finished & ~peak_detector.narrow

        starting = Signal()
        m.d.sync += starting.eq(integration.start | starting & ~sorter.start)
        m.d.sync += integration.busy.eq(
            integration.start | starting | sorter.busy | bin_scanner.busy | job_builder.busy
        )
        m.d.comb += [
            limits.scale.eq(settings.threshold),
            cells.start.eq(integration.start),
            peak_detector.loudest.eq(cells.loudest),
            sorter.finished.eq(finished),
            sorter.wanted.eq(~settings.every_bin),
            bin_scanner.start.eq(finished & settings.every_bin),
            products.strongest.eq(cells.strongest),
            integration.address.eq(job_builder.matrices.address),
            job_builder.matrices.word.eq(integration.matrix),
            self.jobs.coming.eq(integration.busy),
            self.dropped_records.eq(job_builder.dropped),
        ]
        return m

    def _lead(self, m: Module, leader: Leader) -> None:
        """Put the leader's scan before the sorter's, and its source before all others."""
        peak_detector, strongest = self.peak_detector, self.cells.strongest.bin
        sources, settings = self.job_builder.sources, self.settings
        # A band that reaches the ADC's offset may have a peak that is stronger than any line.
        usable = ~settings.every_bin & (settings.low_bin[PLACE_BITS:] >= FIRST_LINE_CELL)
        m.d.comb += [
            leader.start.eq(self.cells.ready),
            peak_detector.narrow.eq(leader.narrow),
            peak_detector.only.eq(strongest[PLACE_BITS:]),
            peak_detector.scan.eq(leader.scan | self.sorter.scan),
            leader.found.eq(peak_detector.peaks.valid & stage(m, usable, name="may_lead")),
            self.job_builder.early.eq(leader.offered),
            self.sorter.start.eq(leader.over),
        ]
        with m.If(leader.offered):
            m.d.comb += [sources.valid.eq(1), sources.payload.bin.eq(strongest)]
