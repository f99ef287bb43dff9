"""Turns scenes, which are the same for every core, into one core's own samples and settings.

Scenes give frequencies in cycles per sample of the spectrum, which a tuner may stand before, and
levels in the counts of a 14-bit ADC.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.config import Config
from tridoa.config.instrument import DEFAULT_BAND, Instrument
from tridoa.config.tuner import TUNING_BITS
from tridoa.firmware.records import Records, decode
from tridoa.results.rows import Rows
from tridoa.sim.harness import scenes
from tridoa.sim.harness.player import Counts
from tridoa.sky import synthetic
from tridoa.sky.geometry import Floats
from tridoa.sky.model import model_of
from tridoa.sky.receiver import Receiver

BUILT_IN = ("sample_rate_hz", "offset_hz", "adc_bits", "adc_shift")  # of `[instrument]`
TRAINED_FOR = ("patterns", "hemisphere", "min_elevation_deg")
SPACING_BINS = 10.5
RENDERED_SAMPLES = 2**20  # at a time


@dataclass(frozen=True)
class Rig:
    """The antennas, the ADC and the tuner that a core was built for."""

    config: Config

    @property
    def step(self) -> float:
        """One step of this ADC, in a scene's counts."""
        return 2.0 ** (Instrument().adc_bits - self.config.instrument.adc_bits)

    @property
    def has_pattern(self) -> bool:
        return model_of(self.config.instrument).has_pattern

    @cached_property
    def receiver(self) -> Receiver:
        """The configured antennas, and the sky that they see."""
        return Receiver.of(self.config)

    @property
    def response(self) -> synthetic.Response:
        """What `plain` settings are for: ideal antennas, unless the core is built for a pattern."""
        return self.receiver.response if self.has_pattern else None

    def in_view(self, rng: np.random.Generator, waves: synthetic.Waves) -> synthetic.Waves:
        """The waves, moved anywhere in the sky that the antennas see: for short ones, all of it."""
        if self.has_pattern:
            return replace(waves, toward=self.receiver.directions(rng, *waves.amplitude.shape))
        side = rng.choice([-1, 1], (*waves.amplitude.shape, 1))
        return replace(waves, toward=waves.toward * side)

    def at_adc(self, waves: synthetic.Waves) -> synthetic.Waves:
        """The waves, in cycles per sample of the ADC."""
        first, factor = self.config.tuning / 2**TUNING_BITS, self.config.tuner.decimation
        return replace(
            waves,
            frequency_cycles=first + waves.frequency_cycles / factor,
            bandwidth_cycles=waves.bandwidth_cycles / factor,
        )

    def hz(self, cycles: ArrayLike) -> Floats:
        config = self.config
        bins = np.asarray(cycles, float) * config.core.frame_length
        return np.asarray(config.first_hz + bins * config.bin_hz)

    def cycles(self, hz: ArrayLike) -> Floats:
        return np.asarray((np.asarray(hz) - self.hz(0)) / (self.hz(1) - self.hz(0)))

    def in_cycles(self, rows: Rows) -> Rows:
        """The rows as the spectrum counts: in its samples, and with cycles in place of hertz."""
        rows["frequency_hz"] = self.cycles(rows["frequency_hz"])
        rows["start_sample"] //= self.config.tuner.decimation
        return rows

    def rows(self, records: Records) -> Rows:
        """What these records say, `in_cycles`."""
        config = self.config
        rows = decode(
            records,
            sample_rate_hz=config.instrument.sample_rate_hz,
            frame_length=config.core.frame_length,
            first_hz=config.instrument.offset_hz,
            rails=config.tuned.instrument.rails,
            decimation=config.tuner.decimation,
        )
        return self.in_cycles(rows)

    @property
    def band(self) -> tuple[float, float]:
        """Where `plain` settings find a source, in cycles."""
        band_hz = np.array(self.plain().band)
        if self.has_pattern:
            band_hz = band_hz.clip(*self.receiver.band_hz)
        low, high = self.cycles(band_hz).tolist()
        return max(low, scenes.clear_band(self.config.core.frame_length)[0]), high

    @property
    def most_sources(self) -> int:
        """As many as the core reports, or as its frames resolve."""
        low, high = self.band
        resolved = int((high - low) * self.config.core.frame_length / SPACING_BINS)
        return max(min(self.config.core.max_sources, resolved), 1)

    def crowd(self, rng: np.random.Generator, integrations: int) -> synthetic.Waves:
        """`most_sources` tones in each integration."""
        sources, (low, high) = self.most_sources, self.band
        amplitude = min(500, 1500 / np.sqrt(sources))
        band = max(low, min(0.02, high / 2)), high
        return self.in_view(
            rng, scenes.spaced(rng, integrations, sources, band, amplitude=amplitude)
        )

    def plain(self, **tables: dict[str, Any]) -> Config:
        """What is built into the core, the defaults for the rest, and these changes."""
        config, usual = self.config, Instrument()
        instrument = config.instrument.model_dump(
            include={*BUILT_IN, *TRAINED_FOR * self.has_pattern}
        )
        # The same error of phase across the band as the default receiver has.
        turns = usual.delay_tolerance_ns * usual.sample_rate_hz
        instrument["delay_tolerance_ns"] = min(
            turns / (config.instrument.sample_rate_hz + 2 * abs(config.instrument.offset_hz)), 1e9
        )
        instrument["band_hz"] = DEFAULT_BAND
        instrument["ground_known"] = self.has_pattern  # since scenes come through that very pattern
        if config.tuner.decimation > 1 or self.has_pattern:
            instrument["band_hz"] = self.cycles(config.instrument.band)
        if config.tuner.decimation > 1:
            tables["tuner"] = (
                config.tuner.model_dump()
                | {"centre_hz": float(self.hz(0.25))}
                | tables.get("tuner", {})
            )
        instrument |= tables.pop("instrument", {})
        instrument["band_hz"] = np.maximum(self.hz(instrument["band_hz"]), 0).tolist()
        detection = dict(tables.pop("detection", {}))
        detection["mask_hz"] = np.maximum(self.hz(detection.get("mask_hz", ())), 0).tolist()
        built = Config(core=config.core, hls=config.hls)
        return built.replace(instrument=instrument, detection=detection, **tables)

    def render(
        self, rng: np.random.Generator, waves: synthetic.Waves, average: int, **options: Any
    ) -> Counts:
        """One integration for each of `waves`. A coarser ADC gets the dither that it needs."""
        length, factor = self.config.frame_samples, self.config.tuner.decimation
        noise = np.asarray(options.pop("noise", 0)) * np.sqrt(factor)
        noise = np.maximum(noise, np.minimum(noise, 1) * self.step)
        waves, response = self.at_adc(waves), options.pop("response", self.response)
        step = max(RENDERED_SAMPLES // (length * average), 1)
        parts = []
        for part in (slice(start, start + step) for start in range(0, len(waves), step)):
            level = noise[part] if noise.ndim else noise
            own = response[part] if np.ndim(response) == 3 else response
            volts = synthetic.render(
                rng, waves[part], length, average, noise=level, response=own, **options
            )
            parts.append(self.digitise(volts))
        return np.concatenate(parts)

    def digitise(self, samples: NDArray[Any]) -> Counts:
        """Round and clip as this ADC does, and join the integrations into one capture (n, 3)."""
        instrument = self.config.instrument
        half = 1 << instrument.adc_bits - 1
        steps = np.rint(samples if self.step == 1 else samples / self.step).reshape(-1, 3)
        return np.asarray(np.clip(steps, -half, half - 1).astype(np.int16) << instrument.adc_shift)
