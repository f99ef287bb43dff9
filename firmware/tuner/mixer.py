"""Moves the tuned band's centre to 0 Hz."""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.base.kernel import kernel
from tridoa.config.tuner import OUTPUT_BITS, TUNING_BITS
from tridoa.firmware import links
from tridoa.firmware.hdl.memories import Rom
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block

# The oscillator looks up the middle of one of 512 arcs and goes on along the tangent, which keeps
# its spurs 100 dB down.
ARC_BITS, FINE_BITS, WAVE_FRACTION = 9, 12, 17
AMPLITUDE = 2**WAVE_FRACTION - 8  # the tangent leaves the circle by up to 3
_MIDDLES = 2 * np.pi * (np.arange(2**ARC_BITS) + 0.5) / 2**ARC_BITS
COSINES, SINES = np.rint(AMPLITUDE * np.stack([np.cos(_MIDDLES), np.sin(_MIDDLES)])).astype(int)
TURN, TURN_FRACTION = 201, 5  # 2 pi
ANGLE_FRACTION = ARC_BITS + FINE_BITS

MIXED_FRACTION = 4
MIXED_BITS = OUTPUT_BITS + MIXED_FRACTION
DROPPED_BITS = WAVE_FRACTION - MIXED_FRACTION
PARTS = 6  # in-phase x, y and z, then their quadratures
BASEBAND = data.ArrayLayout(signed(MIXED_BITS), PARTS)


@kernel
def model_wave(phase: int) -> tuple[int, int]:
    """Cosine and sine."""
    arc = phase >> TUNING_BITS - ARC_BITS & 2**ARC_BITS - 1
    fine = (phase >> TUNING_BITS - ANGLE_FRACTION & 2**FINE_BITS - 1) - 2 ** (FINE_BITS - 1)
    angle = fine * TURN >> TURN_FRACTION
    return (
        COSINES[arc] - (SINES[arc] * angle >> ANGLE_FRACTION),
        SINES[arc] + (COSINES[arc] * angle >> ANGLE_FRACTION),
    )


@kernel
def model_product(sample: Any, wave: Any) -> Any:
    return sample * wave + 2 ** (DROPPED_BITS - 1) >> DROPPED_BITS


class Mixer(Block):
    """Multiplies each channel by the cosine and the sine of an oscillator.

    Its phase advances by `step` after each sample, and is 0 at one that is `fresh`.

    samples   in   3 x 16  a flow
    fresh     in   1       with a sample at which the phase is 0
    step      in   32      in 2^-32 of a turn
    baseband  out  6 x 20  a flow of each channel's I, and then each one's Q
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "samples": In(links.flow(data.ArrayLayout(signed(OUTPUT_BITS), 3))),
                "fresh": In(1),
                "step": In(TUNING_BITS),
                "baseband": Out(links.flow(BASEBAND)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        p = Pipeline(m, self.samples.payload, strobes=[self.samples.valid])
        phase = p.enter(Signal(TUNING_BITS, name="phase"), 1)
        with m.If(self.samples.valid):
            m.d.sync += phase.eq(Mux(self.fresh, 0, phase + self.step))

        wave = signed(WAVE_FRACTION + 1)
        layout = data.StructLayout({"cosine": wave, "sine": wave})
        words = [
            {"cosine": c, "sine": s} for c, s in zip(COSINES.tolist(), SINES.tolist(), strict=True)
        ]
        table = Rom(m, "arcs", layout, [layout.const(word).as_bits() for word in words])
        middle = p.fetch(table, phase[-ARC_BITS:], "middle")
        fine = Cat(phase[-ANGLE_FRACTION : -ARC_BITS - 1], ~phase[-ARC_BITS - 1]).as_signed()
        # TURN is 192 + 9.
        thrice = p.stage(fine + (fine << 1))
        ninefold = p.stage(fine + (fine << 3))
        angle = p.stage((thrice << 6) + ninefold >> TURN_FRACTION, signed(FINE_BITS + 3))
        fall = multiply(p, middle.sine, angle)
        rise = multiply(p, middle.cosine, angle)
        cosine = p.stage(middle.cosine - (fall >> ANGLE_FRACTION), wave)
        sine = p.stage(middle.sine + (rise >> ANGLE_FRACTION), wave)

        products = [
            multiply(p, lane, factor, 2 ** (DROPPED_BITS - 1), f"{part}_{axis}")
            for part, factor in (("in_phase", cosine), ("quadrature", sine))
            for axis, lane in zip("xyz", self.samples.payload, strict=True)
        ]
        m.d.comb += self.baseband.valid.eq(p.at(self.samples.valid, p.age(*products)))
        for port, product in zip(self.baseband.payload, products, strict=True):
            m.d.comb += port.eq(product >> DROPPED_BITS)
        return m
