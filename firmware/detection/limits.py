"""The levels that an integration's cells are compared with, from its average and the settings."""

from __future__ import annotations

from typing import Any

from amaranth import Module
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator import threshold
from tridoa.firmware import links
from tridoa.firmware.detection.formats import Formats
from tridoa.firmware.detection.level_model import (
    MARGIN_BITS,
    RATIO_SHIFT,
    RATIOS,
    ROW_SHIFT,
    limit_row,
    row_number,
    spur_levels,
)
from tridoa.firmware.detection.levels import LEVEL_CLOCKS, level
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block

ROW = data.StructLayout({"margin": MARGIN_BITS, "floor": 8})


class Limits(Block):
    """Looks up the thresholds for an integration's `average`, and applies the user's `scale`.

    average  in   11        frames in the integration
    scale    in   12        the register `threshold`
    limits   out  4 levels  for a peak, the floor, dither and spurs
    """

    latency_clocks = (
        1 + LEVEL_CLOCKS + 3
    )  # from an integration's start, a clock before its settings

    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        super().__init__(
            {
                "average": In(links.AVERAGE),
                "scale": In(threshold.SCALE_BITS),
                "limits": Out(formats.limits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        p = Pipeline(m, self.average, self.scale)
        frames, scale = level(p, "frames", self.average), level(p, "scale", self.scale)
        least = {row_number(average): average for average in range(MAX_AVERAGE, 0, -1)}
        rows = [
            limit_row(least[number]) if number in least else {} for number in range(max(least) + 1)
        ]
        row = p.table("row", rows, ROW, frames[ROW_SHIFT:][: max(least).bit_length()])
        margin = p.stage(row.margin + scale, MARGIN_BITS)
        ratio = p.table("ratio", RATIOS, range(RATIOS.max() + 1), margin[RATIO_SHIFT:])
        dither_offset, spur_offset = spur_levels(2 * self.formats.bins)
        dither = p.stage(frames + dither_offset)
        spur = p.stage(frames + spur_offset)
        m.d.comb += [
            self.limits.ratio.eq(p.at(ratio, self.latency_clocks - 1)),
            self.limits.floor.eq(row.floor),
            self.limits.dither.eq(dither),
            self.limits.spur.eq(spur),
        ]
        return m
