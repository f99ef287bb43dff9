"""Multiplies each frame by the window, whose shape tridoa/estimator/window.py gives.

Only its second differences are stored, which need few bits, and they are summed twice.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Array, Module, Mux, Shape, Signal
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.firmware.formats import LANE_BITS, word_bits
from tridoa.firmware.hdl.memories import Rom
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.links import flow
from tridoa.firmware.spectrum.fft_model import EIGHTHS
from tridoa.firmware.spectrum.window_model import DROPPED_BITS, HALF, coefficients
from tridoa.firmware.spectrum.words import lanes


def _holding(values: NDArray[Any]) -> Any:
    return Shape.cast(range(int(values.min()), int(values.max()) + 1))


class Window(Block):
    """Takes the ADC's bits from each lane, and multiplies each frame by the window.

    The window is smooth within each eighth of a frame, so its second differences, which are all
    that the table holds, need only a few bits.

    i     in   3 x 16         a flow of samples
    o     out  3 x word_bits  a flow of windowed samples
    last  out  1              with a frame's last of those
    """

    def __init__(self, config: Config) -> None:
        self.frame_length, self.instrument = config.core.frame_length, config.instrument
        bits = word_bits(self.frame_length, self.instrument.adc_bits, 0, 0)
        super().__init__(
            {"i": In(flow(lanes(LANE_BITS))), "o": Out(flow(lanes(bits))), "last": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        index = Signal(range(self.frame_length))
        with m.If(self.i.valid):
            m.d.sync += index.eq(index + 1)
        p = Pipeline(m, self.i.payload, index, strobes=[self.i.valid])
        weight = self._weight(p, index)
        low, bits = self.instrument.adc_shift, self.instrument.adc_bits
        for axis, lane, out in zip("xyz", self.i.payload, self.o.payload, strict=True):
            sample = lane[low : low + bits].as_signed()
            sample = p.carry(sample, self.i.valid, p.age(weight), f"{axis}_sample")
            product = multiply(p, sample, weight, plus=HALF, name=f"{axis}_windowed")
            m.d.comb += out.eq(product >> DROPPED_BITS)
        m.d.comb += self.o.valid.eq(p.at(self.i.valid, p.age(product)))
        m.d.comb += self.last.eq(p.at(p.strobe(self.i.valid & index.all(), "ends"), p.age(product)))
        return m

    def _weight(self, p: Pipeline, index: Any) -> Any:
        """Sums the second differences twice, starting afresh in each eighth."""
        weights = coefficients(self.frame_length).reshape(EIGHTHS, -1)
        slopes = np.diff(weights)
        slopes = np.column_stack([slopes[:, 0], slopes])
        curves = np.diff(slopes, prepend=slopes[:, :1]).ravel()
        change = p.stage(p.fetch(Rom(p.m, "curves", _holding(curves), curves), index, "curve"))
        eighth, starting = index[-3:], p.stage(index[:-3] == 0, name="starting")
        for name, values in {"slope": slopes, "weight": weights}.items():
            total, age = Signal(_holding(values), name=name, reset_less=True), p.age(change)
            following = p.at(Mux(starting, Array(values[:, 0].tolist())[eighth], total + change))
            with p.m.If(p.at(self.i.valid, age)):
                p.m.d.sync += total.eq(following)
            change = p.enter(total, age + 1)
        return change
