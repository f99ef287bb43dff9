"""Finds the band's peaks, one cell a clock. estimator/threshold.py has the rules."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.estimator.spurs import DYNAMIC_RANGE_OCTAVES
from tridoa.estimator.threshold import (
    CELL_BINS,
    END_BINS,
    MASK_CELLS,
    QUIET_EACH_SIDE,
    QUIET_IN_ALL,
    REACH_CELLS,
    mask_octaves,
)
from tridoa.firmware import links
from tridoa.firmware.detection.cells import CellStore
from tridoa.firmware.detection.formats import PLACE_BITS, Formats, mirrored
from tridoa.firmware.detection.level_model import FRACTION_BITS
from tridoa.firmware.detection.peak_model import FIRST_CELL_LEVELS
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, stage

SIDES = {"below": range(-REACH_CELLS, 0), "above": range(1, REACH_CELLS + 1)}


def _window(p: Pipeline, name: str, value: Any, reach: int) -> dict[int, Any]:
    """A cell's value by its offset from a centre. All have the age of the last to arrive."""
    age, taps = p.age(value), {reach: p.at(value)}
    for offset in range(reach - 1, -reach - 1, -1):
        side = "below" if offset < 0 else "above"
        taps[offset] = stage(p.m, taps[offset + 1], name=f"{name}_{side}_{abs(offset)}")
    newest = Signal.like(taps[reach], name=f"{name}_above_{reach}")
    p.m.d.comb += newest.eq(taps[reach])
    return {offset: p.enter(tap, age + reach) for offset, tap in (taps | {reach: newest}).items()}


def _count(p: Pipeline, name: str, bits: Any) -> Any:
    """How many are set, a clock later."""
    ones = [word.bit_count() for word in range(2 ** len(bits))]
    return p.table(name, ones, range(len(bits) + 1), bits)


class PeakDetector(Block):
    """After `scan`, reads the band's cells and sends their `peaks` in rising order of bin.

    `finished` comes with the verdict on the band's last cell.

    scan              in   1           begins a pass
    narrow, only      in   1, cell     it is over this one cell, and not the band
    settings, limits  in   layouts     the band and the thresholds
    loudest           in   octave      of the loudest bin
    cells, bins       out  links       read the cells, and each bin's mask
    peaks             out  bin, level  a flow of those that are sources
    finished          out  1           the pass has ended
    """

    # From asking for a cell to its verdict: the cells above it arrive, are compared, and counted.
    latency_clocks = CellStore.read_clocks + REACH_CELLS + 3

    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        super().__init__(
            {
                "scan": In(1),
                "narrow": In(1),
                "only": In(formats.cell_bits),
                "settings": In(formats.settings),
                "limits": In(formats.limits),
                "loudest": In(formats.level_bits - FRACTION_BITS),
                "cells": Out(formats.cell_link),
                "bins": Out(formats.bin_table),
                "peaks": Out(links.flow(formats.line)),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        settings, bits, reading = self.settings, self.formats.cell_bits, self.cells.request
        index = Signal(bits + 1)
        p = Pipeline(m, index, strobes=[reading])
        low, high = (
            Mux(self.narrow, self.only, edge[PLACE_BITS:])
            for edge in (settings.low_bin, settings.high_bin)
        )
        at_top = p.strobe(reading & (index == high))
        m.d.sync += index.eq(index + 1)
        with m.If(p.at(at_top, REACH_CELLS)):
            m.d.sync += reading.eq(0)
        with m.If(self.scan):
            m.d.sync += [index.eq(low - REACH_CELLS), reading.eq(1)]
        m.d.comb += self.cells.address.eq(mirrored(index, bits))

        cell = p.enter(self.cells.cell, CellStore.read_clocks)
        outside = p.stage(index[bits])
        # A mirror image masks nothing.
        level = p.stage(Mux(outside, 0, cell.peak.level))
        number = p.stage(cell.peak.bin)
        m.d.comb += self.bins.address.eq(number)
        masked = p.enter(self.bins.word, p.age(number) + READ_CLOCKS).masked
        in_band = p.stage((number >= settings.low_bin) & (number <= settings.high_bin))
        searched = p.strobe(reading & ~outside & in_band & ~masked)

        reach = p.stage(level[FRACTION_BITS:] + DYNAMIC_RANGE_OCTAVES)
        faint = p.stage(reach <= self.loudest)
        barred = p.stage(faint | self._in_sidelobe(p, level, cell.peak.bin))
        spur = self._spur(p, cell.quiet, level)
        in_first_cell = p.stage(cell.peak.bin[PLACE_BITS:] == 0)
        height = p.stage(level - Mux(in_first_cell, FIRST_CELL_LEVELS, 0))
        found = p.strobe(searched & self._stands_out(p, cell.quiet, height) & ~barred & ~spur)
        line = p.carry(Cat(number, level), reading, self.latency_clocks, "line")
        m.d.comb += [
            self.peaks.valid.eq(p.at(found, self.latency_clocks)),
            self.peaks.payload.eq(line),
            self.finished.eq(p.at(at_top, self.latency_clocks)),
        ]
        return m

    def _stands_out(self, p: Pipeline, quiet: Any, level: Any) -> Any:
        around = _window(p, "quiet", quiet, REACH_CELLS)
        bar = p.stage(p.at(level - self.limits.ratio, p.age(around[0]) - 1))
        counts = []
        for name, side in SIDES.items():
            under = p.stage(Cat(around[offset] < bar for offset in side), name=f"under_{name}")
            counts.append(_count(p, f"quiet_{name}", under))
        below, above = counts
        each_side = (below >= QUIET_EACH_SIDE) & (above >= QUIET_EACH_SIDE)
        return each_side & (below + above >= QUIET_IN_ALL)

    def _in_sidelobe(self, p: Pipeline, level: Any, peak_bin: Any) -> Any:
        """Each cell is compared once with those `gap` below it, and both take the outcome."""
        own, cell = peak_bin[:PLACE_BITS], peak_bin[PLACE_BITS:]
        place = p.stage(Mux(cell.any(), Mux(cell.all(), CELL_BINS - 1 - END_BINS, own), END_BINS))
        levels = _window(p, "level", level, MASK_CELLS)
        places = _window(p, "place", place, MASK_CELLS)
        masking = []
        for gap in range(1, MASK_CELLS + 1):
            lead = p.stage(levels[0] - levels[gap], name=f"lead_{gap}")[FRACTION_BITS:].as_signed()
            drops = [
                mask_octaves()[gap * CELL_BINS + upper - lower]
                for upper in range(CELL_BINS)
                for lower in range(CELL_BINS)
            ]
            drop = p.table(f"drop_{gap}", drops, range(max(drops) + 1), Cat(places[0], places[gap]))
            masking.append(p.stage(~lead >= drop, name=f"in_sidelobe_from_above_{gap}"))
            # This is about the cell `gap` above, for which it comes that much sooner.
            from_below = p.stage(lead >= drop, name=f"in_sidelobe_from_below_{gap}")
            masking.append(p.enter(from_below, p.age(from_below) - gap))
        return Cat(masking).any()

    def _spur(self, p: Pipeline, quiet: Any, level: Any) -> Any:
        """Whether a peak may be the rounding of an ADC that has too little noise to dither it."""
        silent = p.stage(quiet < self.limits.dither)
        around = _window(p, "silent", silent, REACH_CELLS)
        below, above = (
            _count(p, f"silent_{name}", Cat(around[offset] for offset in side))
            for name, side in SIDES.items()
        )
        small = p.stage(level < self.limits.spur)
        return small & (below + above >= REACH_CELLS)
