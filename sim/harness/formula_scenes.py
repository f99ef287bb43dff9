"""Scenes in which each term of each of the estimator's formulas matters, and each test is close.

They have no truth to be held to: the float reference alone judges them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tridoa.estimator import window
from tridoa.estimator.background import Background
from tridoa.firmware.interface.settings import Settings
from tridoa.sim.harness import scenes
from tridoa.sim.harness.player import Counts
from tridoa.sim.harness.rig import Rig
from tridoa.sky import synthetic
from tridoa.sky.antennas import Antennas
from tridoa.sky.coverage import Covered
from tridoa.sky.geometry import Floats

UNEQUAL = np.array([[1.5, 1.0, 1.0]])
BINS = 96  # in a scene of every bin


class FormulaScenes:
    """Iterating gives each scene's name, settings and samples. `scale` sets how long they are."""

    def __init__(self, rig: Rig, rng: np.random.Generator, scale: float = 1) -> None:
        self.rig, self.rng, self.scale = rig, rng, scale
        self.length, self.noise = rig.config.core.frame_length, 5 * max(rig.step / 2, 1)

    def __iter__(self) -> Iterator[tuple[str, Settings, Counts]]:
        made: dict[str, Callable[[], tuple[Settings, Counts]]] = {
            "thin ellipses": self.thin_ellipses,
            "faint lines": self.faint_lines,
            "a calibration": self.calibration,
            "skewed antennas": self.skewed_antennas,
            "neighbours": self.neighbours,
            "blends": self.blends,
            "linear pairs": self.linear_pairs,
            "no dither": self.no_dither,
            "lines on a background": self.lines_on_a_background,
            "bins": self.bins,
            "bins on a background": lambda: self.bins(self.background(0.04)),
        }
        for name, make in made.items():
            yield name, *make()

    def thin_ellipses(self) -> tuple[Settings, Counts]:
        """The channels' gains and phases, and where a wave counts as linear."""
        tolerances = {"gain_tolerance_db": 0.2, "hemisphere": self.pole()}
        settings = self.settings(1, instrument=tolerances, max_sigma_deg=3)
        waves = self.lines(settings, 192, (25, 60), (0.005, 1))
        return settings, self.render(settings, waves)

    def faint_lines(self) -> tuple[Settings, Counts]:
        """Noise, to its second order."""
        settings = self.settings(2, max_sigma_deg=10)
        return settings, self.render(settings, self.lines(settings, 128, (12, 28), (0.15, 1)))

    def calibration(self) -> tuple[Settings, Counts]:
        """A calibration's own errors: `turn` rules half of the band, and `twist` the rest."""
        low, high = self.rig.hz([0, 0.5]).clip(1)
        span = Covered(low, high, np.array([0.03, 0.002]), np.array([0.002, 0.03]))
        antennas = replace(Antennas.ideal(), covered=(span,))
        settings = self.settings(1, antennas, max_sigma_deg=3)
        return settings, self.render(settings, self.lines(settings, 192, (45, 60), (0.04, 1)))

    def skewed_antennas(self) -> tuple[Settings, Counts]:
        """A correction that changes with frequency, and the tilt from the noise that it skews."""
        skews = 0.2 * self.rng.uniform(-1, 1, (2, 3, 3, 2)).view(complex)[..., 0]
        ends = self.rig.hz([0, 0.5]).clip(1)
        antennas = Antennas.sampled(ends, np.eye(3) + skews)
        settings = self.settings(2, antennas, max_sigma_deg=15)
        waves = self.lines(settings, 192, (18, 60), (0.1, 1))
        return settings, self.render(
            settings, waves, response=lambda cycles: antennas.response_at(self.rig.hz(cycles))
        )

    def neighbours(self) -> tuple[Settings, Counts]:
        """A broad source in the bins beside a line."""
        settings = self.settings(4)
        weak = self.lines(settings, 96, (40, 50), (0.3, 1))
        broad = self.upon(weak, amplitude=weak.amplitude / 8, bandwidth_cycles=5 / self.length)
        apart = self.rng.uniform(0, 2, weak.amplitude.shape) / self.length
        beside = replace(broad, frequency_cycles=weak.frequency_cycles + apart)
        return settings, self.render(settings, weak, beside)

    def blends(self) -> tuple[Settings, Counts]:
        """A second unpolarised line in the same bins, from under the noise to as strong."""
        settings = self.settings(12, instrument={"delay_tolerance_ns": self.delay_ns(0.08)})
        first = self.lines(settings, 64, (15, 50), (0.6, 1))
        first = replace(first, polarisation_degree=self.rng.uniform(0, 0.9, first.amplitude.shape))
        weaker = 10 ** self.rng.uniform(-1.8, 0, first.amplitude.shape)
        second = self.upon(first, amplitude=first.amplitude * weaker, polarisation_degree=0.0)
        return settings, self.render(settings, first, second)

    def linear_pairs(self) -> tuple[Settings, Counts]:
        """Two carriers in one bin, which together span a plane that is neither's."""
        settings = self.settings(12)
        first = self.lines(settings, 64, (30, 45), (0.001, 0.5))
        weaker = 10 ** self.rng.uniform(-0.7, 0, first.amplitude.shape)
        second = self.upon(first, amplitude=first.amplitude * weaker, axial_ratio=0.0)
        apart = second.frequency_cycles + 1 / (settings.average * self.length)
        return settings, self.render(settings, first, replace(second, frequency_cycles=apart))

    def no_dither(self) -> tuple[Settings, Counts]:
        """The spurs of an ADC that has no noise at its input."""
        settings, count = self.settings(1), self.integrations(24, 1)
        waves = synthetic.draw(
            self.rng, count, band_cycles=self.rig.band, amplitude=40 * self.rig.step
        )
        return settings, self.rig.render(self.rng, self.rig.in_view(self.rng, waves), 1)

    def lines_on_a_background(self) -> tuple[Settings, Counts]:
        """The tilt from a background that is not well known, and blends that it may hide."""
        settings = self.settings(4, None, self.background(0.3), max_sigma_deg=15)
        waves = self.lines(settings, 128, (14, 36), (0.2, 1))
        second = self.upon(waves, amplitude=waves.amplitude / 5, polarisation_degree=0.0)
        return settings, self.render(settings, waves, second, noise=self.noise * UNEQUAL)

    def bins(self, background: Background | None = None) -> tuple[Settings, Counts]:
        """Every bin of bursts of any polarisation, from far under unequal noise to far over it."""
        low, high = self.rig.band
        band = high - min(BINS / self.length, high - low), high
        instrument = {"band_hz": band, "noise_imbalance_db": 1}
        settings = self.settings(8, None, background, instrument, every_bin=True, max_sigma_deg=15)
        shape, width = (self.integrations(3, 1), 12), band[1] - band[0]
        waves = scenes.spaced(
            self.rng,
            *shape,
            band,
            bandwidth_cycles=width / shape[1],
            amplitude=self.noise * np.sqrt(width) * 10 ** self.rng.uniform(0, 1.5, shape),
            polarisation_degree=self.rng.uniform(-0.3, 1.3, shape).clip(0, 1),
            min_axial_ratio=0,
        )
        waves = self.rig.in_view(self.rng, waves)
        return settings, self.render(settings, waves, noise=self.noise * UNEQUAL)

    def settings(
        self,
        average: int,
        antennas: Antennas | None = None,
        background: Background | None = None,
        instrument: dict[str, Any] | None = None,
        **detection: Any,
    ) -> Settings:
        """A pattern's core keeps its own antennas."""
        detection["average"] = average
        config = self.rig.plain(instrument=instrument or {}, detection=detection)
        return Settings.for_host(config, None if self.rig.has_pattern else antennas, background)

    def pole(self) -> list[float]:
        own = self.rig.config.instrument.hemisphere
        return list(own if self.rig.has_pattern else self.rng.standard_normal(3))

    def delay_ns(self, radians: float) -> float:
        """The delay that gives this phase at the top of the band."""
        return float(1e9 * radians / (2 * np.pi * self.rig.hz(self.rig.band[1])))

    def background(self, error: float) -> Background:
        """About that of the noise `UNEQUAL`, and said to be this unsure."""
        matrix, bins = np.zeros(9), self.length // 2
        steps = self.noise / self.rig.step * 2**self.rig.config.tuned.instrument.adc_shift
        matrix[:3] = (steps * UNEQUAL) ** 2 * np.mean(window.shape(self.length) ** 2) / self.length
        matrix[3:] = matrix[1] * self.rng.uniform(-0.2, 0.2, 6)
        return Background(np.tile(matrix, (bins, 1)), np.full(bins, error))

    def integrations(self, rows: int, each: int) -> int:
        return max(round(rows * self.scale / each), 1)

    def lines(
        self,
        settings: Settings,
        rows: int,
        snr_db: tuple[float, float],
        axial_ratio: tuple[float, float],
        **fixed: Any,
    ) -> synthetic.Waves:
        """So many lines, with an SNR in their bins and an axial ratio from these ranges."""
        rng, each = self.rng, min(self.rig.most_sources, 8)
        shape = self.integrations(rows, max(each, 4)), each
        level = 10 ** (rng.uniform(*snr_db, shape) / 10) / np.sqrt(settings.average)
        amplitude = np.minimum(self.noise * np.sqrt(12 * level / self.length), 6000 / each)
        thinnest, roundest = axial_ratio
        ratio = thinnest * (roundest / thinnest) ** rng.random(shape) * rng.choice([-1, 1], shape)
        waves = scenes.spaced(
            rng, *shape, self.rig.band, amplitude=amplitude, axial_ratio=ratio, **fixed
        )
        return self.rig.in_view(rng, waves)

    def upon(self, waves: synthetic.Waves, **fixed: Any) -> synthetic.Waves:
        """Others at the same frequencies."""
        shape, cycles = waves.amplitude.shape, waves.frequency_cycles
        others = synthetic.draw(self.rng, *shape, frequency_cycles=cycles, **fixed)
        return self.rig.in_view(self.rng, others)

    def render(
        self,
        settings: Settings,
        *waves: synthetic.Waves,
        noise: Floats | None = None,
        **options: Any,
    ) -> Counts:
        names = vars(waves[0])
        joined = {n: np.concatenate([vars(each)[n] for each in waves], 1) for n in names}
        levels = np.broadcast_to(self.noise if noise is None else noise, (len(waves[0]), 3))
        if self.rig.has_pattern:
            options.pop("response", None)
        return self.rig.render(
            self.rng, synthetic.Waves(**joined), settings.average, noise=levels, **options
        )
