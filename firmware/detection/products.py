"""Says whether a source may be a product of the two strongest lines. See estimator/spurs.py."""

from __future__ import annotations

from math import atan2
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.estimator import spurs
from tridoa.estimator.spurs import FIRST_LINE_CELL, PRODUCT_REACH_BINS, SKIRT_BINS
from tridoa.estimator.threshold import LOBE_BINS
from tridoa.firmware import links
from tridoa.firmware.detection.cells import CellStore
from tridoa.firmware.detection.formats import BEST_CLOCKS, PLACE_BITS, VERDICT_LINK, Formats, best
from tridoa.firmware.detection.peak_model import SKIRT, UNDER_FIRST, UNDER_SECOND
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage

# One line's bin is added or subtracted. If the sum is then a product's, it is `checked`.
STEP = data.StructLayout({"second": 1, "adds": 1, "checked": 1, "mixed": 1})


def walk(config: Config) -> list[dict[str, int]]:
    """Steps that take a source's bin k through every k - m k1 - n k2, once round the origin."""
    steps, here = [], [0, 0]
    for order in sorted(spurs.product_orders(config), key=lambda order: atan2(*order)):
        for line in range(2):
            while here[line] != order[line]:
                adds = here[line] > order[line]
                here[line] += -1 if adds else 1
                checked = tuple(here) == order
                steps.append(
                    {"second": line, "adds": adds, "checked": checked, "mixed": order[1] != 0}
                )
    return steps


class Products(Block):
    """Finds the second strongest line, and gives a `verdict` on each `source`.

    The strong lines may be masked or out of the band. So from `start` it watches every cell that is
    read, and reads those outside the band itself whenever the cells are free.

    start      in   1           an integration's cells are ready
    settings   in   layout      give the band
    strongest  in   bin, level  the strongest line
    cells      out  cell link   watches and reads the cells
    source     in   bin, level  a flow of the sources
    verdict    out  2           whether it is known, and whether the source may be a product
    """

    # From asking for the last cell to the second line.
    sweep_clocks = CellStore.read_clocks + 2 + BEST_CLOCKS
    verdict_clocks = 5  # beyond one for each step of the walk

    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        super().__init__(
            {
                "start": In(1),
                "settings": In(formats.settings),
                "strongest": In(formats.line),
                "cells": Out(formats.cell_link),
                "source": In(links.flow(formats.line)),
                "verdict": Out(VERDICT_LINK),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        second, swept = self._second(m), self._sweep(m)
        steps, source = walk(self.formats.config), self.source
        level = Signal.like(source.payload.level, name="level")
        waiting = Signal()
        number = Signal(range(len(steps) + 1), init=len(steps))
        with m.If(number != len(steps)):
            m.d.sync += number.eq(number + 1)
        with m.If(waiting & swept):
            m.d.sync += [waiting.eq(0), number.eq(0)]

        p = Pipeline(m, number)
        walking = p.strobe(number != len(steps))
        arriving = p.strobe(number == len(steps) - 1)
        step = p.table("step", steps, STEP, number)
        line = Mux(step.second, second.bin, self.strongest.bin)
        miss = Signal(self.formats.bin_bits + 1, reset_less=True)
        stride = p.stage(Mux(step.adds, line, ~line | 1 << len(line)), len(miss))
        age = p.age(stride)
        carry = p.stage(~step.adds)
        with m.If(p.at(walking, age)):
            m.d.sync += miss.eq(miss + stride + carry)
        p.enter(miss, age + 1)

        least_first = stage(m, level + UNDER_FIRST)
        least_second = stage(m, level + UNDER_SECOND)
        under_first = stage(m, least_first < self.strongest.level)
        under_second = stage(m, least_second < second.level)
        possible = p.strobe(p.at(walking & step.checked & (~step.mixed | under_second), age))
        near = p.strobe(possible & (miss <= 2 * PRODUCT_REACH_BINS))
        with m.If(near & under_first):
            m.d.sync += self.verdict.product.eq(1)
        with m.If(p.at(arriving, self.verdict_clocks - 1)):
            m.d.sync += self.verdict.known.eq(1)
        with m.If(source.valid):
            m.d.sync += [level.eq(source.payload.level), waiting.eq(1)]
            m.d.sync += miss.eq(source.payload.bin + PRODUCT_REACH_BINS)
            m.d.sync += [self.verdict.known.eq(0), self.verdict.product.eq(0)]
        return m

    def _sweep(self, m: Module) -> Any:
        """Read on from the band's top, round to its bottom. Returns whether all have been seen."""
        cells, swept = self.cells, Signal(name="swept")
        ending = (
            cells.request & cells.granted & (cells.address == self.settings.low_bin[PLACE_BITS:])
        )
        with m.If(cells.granted):
            m.d.sync += cells.address.eq(cells.address + 1)
        with m.If(ending):
            m.d.sync += cells.request.eq(0)
        with m.If(delay_strobe(m, ending, self.sweep_clocks - 1, "ended")):
            m.d.sync += swept.eq(1)
        with m.If(self.start):
            m.d.sync += [cells.request.eq(1), swept.eq(0)]
            m.d.sync += cells.address.eq(self.settings.high_bin[PLACE_BITS:] + 1)
        return swept

    def _second(self, m: Module) -> Any:
        first, seen = self.strongest, self.cells.cell.peak
        p = Pipeline(m, self.cells.cell, strobes=[self.cells.answered])
        skirt = stage(m, first.level - SKIRT)
        gap = p.stage(seen.bin - first.bin)
        above_skirt = p.stage(seen.level > skirt)
        wanted = p.strobe(self.cells.answered & (seen.bin[PLACE_BITS:] >= FIRST_LINE_CELL))
        close = gap.matches(*range(-LOBE_BINS, LOBE_BINS + 1))
        on_skirt = gap.matches(*range(-SKIRT_BINS, SKIRT_BINS + 1)) & ~above_skirt
        apart = p.strobe(wanted & ~close & ~on_skirt)
        return best(m, "second", p.at(seen, p.age(apart)), apart, self.start)
