"""The built-in source: tones from known directions, as the core's antennas see them, and noise."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.firmware import links
from tridoa.firmware.formats import CHANNELS
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, ram
from tridoa.sky import synthetic
from tridoa.sky.geometry import unit_vector
from tridoa.sky.model import model_of
from tridoa.sky.receiver import Receiver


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


def config_for(config: Config) -> Config:
    """The tones have passed through any pattern, but through none of the user's receiver."""
    instrument, model = config.instrument, model_of(config.instrument)
    kept = instrument.model_dump(include={"sample_rate_hz", "adc_bits", "adc_shift"})
    first_hz = TONES[0].cycles / PERIOD * instrument.sample_rate_hz
    if model.has_pattern:
        own = {"offset_hz", "patterns", "hemisphere", "min_elevation_deg"}
        kept |= instrument.model_dump(include=own)
        sampled_hz = instrument.offset_hz, instrument.offset_hz + instrument.sample_rate_hz / 2
        band_hz = np.clip(model.band_hz, *sampled_hz).tolist()
        kept |= {"band_hz": band_hz, "ground_known": True}
        first_hz = float(np.clip(instrument.offset_hz + first_hz, *band_hz))
    return Config(core=config.core, hls=config.hls).replace(
        instrument=kept,
        detection=config.detection.model_dump(exclude={"mask_hz"}),
        tuner={"decimation": config.tuner.decimation, "centre_hz": first_hz},
    )


def period(config: Config) -> NDArray[np.int64]:
    """One period's counts (PERIOD, 3), with no noise. A pattern passes only those in its band."""
    cycles, azimuth_deg, elevation_deg, ratio = np.array(TONES).T
    rng, receiver = np.random.default_rng(0), Receiver.of(config_for(config))
    band = receiver.band_cycles if receiver.response else (0, 1)
    frequency = np.clip(cycles / PERIOD, *band)
    waves = synthetic.draw(
        rng,
        1,
        len(TONES),
        toward=unit_vector(azimuth_deg, elevation_deg)[None],
        frequency_cycles=frequency[None],
        amplitude=AMPLITUDE * 2 ** (config.instrument.adc_bits - 1),
        axial_ratio=ratio[None],
    )
    gain = np.sqrt(synthetic.power(waves) / synthetic.power(waves, receiver.response))
    waves = replace(waves, amplitude=waves.amplitude * gain * (frequency == cycles / PERIOD))
    volts = synthetic.render(rng, waves, PERIOD, response=receiver.response)[0]
    return np.asarray(np.rint(volts), np.int64)


class Tones(Block):
    """Gives a sample of the built-in tones for each `tick`.

    The noise does not repeat with them, so that averaging lowers it as it does a receiver's.

    tick     in   1           at the sample rate
    samples  out  3 x 16 + 2  a flow, with no marks set
    """

    def __init__(self, config: Config) -> None:
        self.bits, self.shift = config.instrument.adc_bits, config.instrument.adc_shift
        self.counts = period(config)
        super().__init__({"tick": In(1), "samples": Out(links.flow(links.SAMPLE))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits, noise_bits = self.bits, max(self.bits - 8, 4)
        words = (self.counts % 2**bits) @ (1 << bits * np.arange(CHANNELS))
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
