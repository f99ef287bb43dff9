"""Chooses the cells around a source that hold noise alone."""

from __future__ import annotations

import enum
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.job import FLOOR_CELLS, FLOOR_RANK, MOST_FLOOR_CELLS
from tridoa.firmware import links
from tridoa.firmware.detection.cells import CellStore
from tridoa.firmware.detection.formats import CELL_OFFSET, FLOOR_LINK, PLACE_BITS, Formats
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block


class Use(enum.IntEnum):
    """Why a cell is read."""

    NONE, OWN, RANK, CHOOSE = range(4)


LIMIT_CLOCKS = 2  # to rank the last cell, and add the margin
STEP = data.StructLayout({"offset": CELL_OFFSET, "use": range(len(Use))})
STEPS = [
    {"offset": offset, "use": use}
    for use, offsets in (
        (Use.OWN, [0]),
        (Use.RANK, FLOOR_CELLS),
        (Use.NONE, [0] * (LIMIT_CLOCKS - 1)),
        (Use.CHOOSE, FLOOR_CELLS),
    )
    for offset in offsets
]


class Floor(Block):
    """Finds the lower quartile of the cells around a `centre`, and takes those not far above it.

    It also passes the centre on as a `line`, with the level of its cell. `centre` must hold.

    centre  in   log2 N - 1  a flow of the sources' bins
    limits  in   4 levels    give the floor's margin
    cells   out  cell link   reads the cells around the centre
    line    out  bin, level  a flow of the centres
    chosen  out  floor link  the cells that were taken
    """

    reads = sum(step["use"] != Use.NONE for step in STEPS)

    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        super().__init__(
            {
                "centre": In(links.flow(formats.bin_bits)),
                "limits": In(formats.limits),
                "cells": Out(formats.cell_link),
                "line": Out(links.flow(formats.line)),
                "chosen": Out(FLOOR_LINK),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        number = Signal(range(len(STEPS) + 1), init=len(STEPS))
        with m.If(self.centre.valid):
            m.d.sync += number.eq(0)
        with m.Elif(number != len(STEPS)):
            m.d.sync += number.eq(number + 1)
        p, bits = Pipeline(m, number), self.formats.cell_bits
        step = p.table("step", STEPS, STEP, number)
        index = p.stage(self.centre.payload[PLACE_BITS:] + step.offset, bits + 1)
        asking = p.strobe(step.use != Use.NONE)
        m.d.comb += [self.cells.address.eq(index), self.cells.request.eq(asking)]

        cell = p.enter(self.cells.cell, p.age(index) + CellStore.read_clocks)
        # The first and last cell hold an ADC's offsets.
        usable = p.stage(~index[bits] & index[:bits].any() & ~index[:bits].all())
        level = p.stage(cell.peak.level)
        own, ranking, choosing = (
            p.strobe(p.at(asking & (step.use == use) & wanted, p.age(cell)), f"{use.name.lower()}s")
            for use, wanted in ((Use.OWN, 1), (Use.RANK, usable), (Use.CHOOSE, usable))
        )
        m.d.comb += [self.line.valid.eq(own), self.line.payload.eq(Cat(self.centre.payload, level))]

        limit = Signal(len(level) + 1, reset_less=True)
        m.d.sync += limit.eq(self._quartile(m, level, own, ranking) + self.limits.floor)
        quiet = p.strobe(choosing & (level <= limit))
        self._keep(
            m, own, quiet, *(p.at(part, p.age(quiet)) for part in (step.offset, cell.exponent))
        )
        return m

    @staticmethod
    def _quartile(m: Module, level: Any, restart: Any, ranking: Any) -> Any:
        """The last of a list of the quietest levels, which rises."""
        quietest = [Signal.like(level, name=f"quietest_{place}") for place in range(FLOOR_RANK)]
        for place, kept in enumerate(quietest):
            before = quietest[place - 1]
            with m.If(restart):
                m.d.sync += kept.eq(-1)
            with m.Elif(ranking & (level < kept)):
                m.d.sync += kept.eq(Mux(level < before, before, level) if place else level)
        return quietest[-1]

    def _keep(self, m: Module, restart: Any, quiet: Any, offset: Any, exponent: Any) -> None:
        chosen = self.chosen
        slots = [Signal(CELL_OFFSET, name=f"slot_{slot}") for slot in range(MOST_FLOOR_CELLS)]
        # Each cell pushes the earlier ones along. Their order does not matter.
        with m.If(restart):
            m.d.sync += [chosen.count.eq(0), chosen.exponent.eq(0)]
        with m.Elif(quiet & (chosen.count != MOST_FLOOR_CELLS)):
            m.d.sync += [chosen.count.eq(chosen.count + 1), Cat(slots).eq(Cat(offset, slots))]
            with m.If(exponent > chosen.exponent):
                m.d.sync += chosen.exponent.eq(exponent)
        m.d.comb += chosen.offset.eq(Array(slots)[chosen.slot])
