"""The built-in source: tones from known directions, as ideal antennas see them, and noise."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from tridoa.config.instrument import Instrument
from tridoa.firmware import links
from tridoa.firmware.formats import CHANNELS
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, ram
from tridoa.sky import synthetic
from tridoa.sky.geometry import unit_vector


class Tone(NamedTuple):
    cycles: int  # in PERIOD samples
    azimuth_deg: float
    elevation_deg: float
    axial_ratio: float


PERIOD = 1024
# The first lies in the middle of the default band, where a tuner starts. Each has a quadrant.
TONES = (
    Tone(194, 45, 30, 1.0),
    Tone(61, 135, 45, -1.0),
    Tone(271, 225, 60, 0.7),
    Tone(343, 315, 20, -0.7),
)
AMPLITUDE = 0.1  # of each, as a share of full scale
NOISE_TAPS = (89, 51)  # of a shift register of maximal length


def period(adc_bits: int) -> NDArray[np.int64]:
    """One period's counts (PERIOD, 3), with no noise."""
    cycles, azimuth_deg, elevation_deg, ratio = np.array(TONES).T
    rng = np.random.default_rng(0)
    waves = synthetic.draw(
        rng,
        1,
        len(TONES),
        toward=unit_vector(azimuth_deg, elevation_deg)[None],
        frequency_cycles=cycles[None] / PERIOD,
        amplitude=AMPLITUDE * 2 ** (adc_bits - 1),
        axial_ratio=ratio[None],
    )
    return np.asarray(np.rint(synthetic.render(rng, waves, PERIOD)[0]), np.int64)


class Tones(Block):
    """Gives a sample of the built-in tones for each `tick`.

    The noise does not repeat with them, so that averaging lowers it as it does a receiver's.

    tick     in   1           at the sample rate
    samples  out  3 x 16 + 2  a flow, with no marks set
    """

    def __init__(self, instrument: Instrument) -> None:
        self.bits, self.shift = instrument.adc_bits, instrument.adc_shift
        super().__init__({"tick": In(1), "samples": Out(links.flow(links.SAMPLE))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits, noise_bits = self.bits, max(self.bits - 8, 4)
        words = (period(bits) % 2**bits) @ (1 << bits * np.arange(CHANNELS))
        table = ram(m, "period", CHANNELS * bits, PERIOD, map(int, words))
        index = Signal(range(PERIOD))
        length, tap = NOISE_TAPS
        noise = Signal(length, init=3**56 % 2**length)
        leap = CHANNELS * noise_bits
        with m.If(self.tick):
            fresh = noise[length - leap :] ^ noise[tap - leap : tap]
            m.d.sync += [index.eq(index + 1), noise.eq(Cat(fresh, noise))]

        hiss = Signal(leap)
        m.d.comb += hiss.eq(noise)
        line = Pipeline(m, index, hiss, strobes=[self.tick])
        clean = line.read(table, index)
        for axis, lane in enumerate(self.samples.payload.lanes):
            parts = clean.word_select(axis, bits), hiss.word_select(axis, noise_bits)
            total = line.stage(sum(part.as_signed() for part in parts), name=f"noisy_{axis}")
            m.d.comb += lane.eq(total << self.shift)
        m.d.comb += self.samples.valid.eq(line.at(self.tick, line.age(total)))
        return m
