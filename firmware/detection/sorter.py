"""Puts an integration's peaks in order of strength, however many of them are wanted."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.firmware import links
from tridoa.firmware.detection.formats import Formats, outranks
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage


def list_length(config: Config) -> int:
    """Peaks kept in one scan. Long frames, whose scans outlast the work on eight, get more."""
    return min(config.core.max_sources, 8 if config.core.frame_length <= 32768 else 16)


class TopKSorter(Block):
    """After `start`, asks for a `scan` and offers the strongest of its `peaks` as `sources`.

    The list is short. When it runs out, the band is scanned again for those weaker than the last
    one offered, so more sources cost time and hardly any logic. Unless `wanted`, none is offered.

    start, wanted  in   1 each      an integration is ready; its peaks are to be offered
    scan           out  1           asks for a pass over the band
    peaks          in   bin, level  a flow of that pass's peaks
    finished       in   1           the pass has ended
    sources        out  log2 N + 1  a stream of bins, strongest first
    busy           out  1           until the last has been taken
    """

    latency_clocks = 2  # from `finished` to the first source

    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        super().__init__(
            {
                "start": In(1),
                "wanted": In(1),
                "scan": Out(1),
                "peaks": In(links.flow(formats.line)),
                "finished": In(1),
                "sources": Out(formats.sources),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, peaks, sources = self.formats.config, self.peaks, self.sources
        most, length = config.core.max_sources, list_length(config)
        p = Pipeline(m, peaks.payload, strobes=[peaks.valid, self.finished])
        offered = Signal(self.formats.line)
        again, rescan = Signal(name="again"), Signal(name="rescan")
        new = p.stage(peaks.payload, self.formats.line)
        unseen = ~again | outranks(offered, peaks.payload) if length < most else 1
        admitted = p.strobe(peaks.valid & unseen)
        taken = delay_strobe(m, sources.valid & sources.ready)
        head = self._list(m, length, new, admitted, taken)

        remaining = Signal(range(most + 1))
        offering, crowded = Signal(name="offering"), Signal(name="crowded")
        with m.If(admitted & ~again):
            with m.If(remaining == most):
                m.d.sync += crowded.eq(1)
            with m.Else():
                m.d.sync += remaining.eq(remaining + 1)
        with m.If(taken):
            m.d.sync += [remaining.eq(remaining - 1), offered.eq(head)]
        with m.If(p.at(self.finished, self.latency_clocks - 1)):
            m.d.sync += [offering.eq(self.wanted), self.busy.eq(self.wanted)]
        with m.If(offering & (remaining == 0)):
            m.d.sync += [offering.eq(0), self.busy.eq(0)]
        listed = head.level.any() if length < most else 1
        # While the sources' reader is ready, it uses neither the cells nor the bin table.
        m.d.sync += rescan.eq(0)
        with m.If(offering & (remaining != 0) & sources.ready & (listed == 0)):
            m.d.sync += [rescan.eq(1), again.eq(1), offering.eq(0)]
        with m.If(self.start):
            m.d.sync += [self.busy.eq(1), again.eq(0), remaining.eq(0), crowded.eq(0)]
        m.d.comb += [
            self.scan.eq(self.start | rescan),
            sources.valid.eq(offering & (remaining != 0) & listed),
            sources.payload.bin.eq(head.bin),
            sources.payload.last.eq(remaining == 1),
            sources.payload.crowded.eq(crowded),
        ]
        return m

    def _list(self, m: Module, length: int, new: Any, admitted: Any, taken: Any) -> Any:
        """The head of a list that falls by level, in which an empty place has level 0."""
        kept = [
            Signal(self.formats.line, name=f"kept_{place}", reset_less=True)
            for place in range(length)
        ]
        # A peak is compared a clock ahead, when the one before it has yet to move the list.
        coming = self.peaks.payload.level
        beats_kept = stage(m, Cat(coming > peak.level for peak in kept))
        beats_new = stage(m, coming > new.level)
        beaten, moved = Signal(length, name="beaten"), Signal(length, name="moved")
        m.d.sync += moved.eq(Mux(admitted, beaten, 0))
        clearing = delay_strobe(m, self.scan)
        for place, peak in enumerate(kept):
            newcomer = (
                Mux(moved[place - 1], beats_kept[place - 1], beats_new) if place else beats_new
            )
            m.d.comb += beaten[place].eq(Mux(moved[place], newcomer, beats_kept[place]))
            with m.If(taken):
                m.d.sync += peak.eq(kept[place + 1] if place + 1 < length else 0)
            with m.Elif(admitted & beaten[place]):
                m.d.sync += peak.eq(Mux(beaten[place - 1], kept[place - 1], new) if place else new)
            with m.If(clearing):
                m.d.sync += peak.level.eq(0)
        return kept[0]
