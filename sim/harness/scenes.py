"""Skies and sample patterns for the regression."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.config.instrument import DEFAULT_BAND, Instrument
from tridoa.estimator import window
from tridoa.sky import synthetic
from tridoa.sky.geometry import unit_vector

EXTREME_FRAMES = 8
FULL_SCALE = Instrument().rails[1]  # in the counts that scenes are written in


def clear_band(frame_length: int) -> tuple[float, float]:
    """The default band, less the lowest bins of a short frame, where a tone meets its image."""
    return max(DEFAULT_BAND[0], (window.TERMS + 3) / frame_length), DEFAULT_BAND[1]


def tones(
    rng: np.random.Generator, frame_length: int, integrations: int, **fixed: Any
) -> synthetic.Waves:
    """One tone in each integration, anywhere."""
    return synthetic.draw(rng, integrations, band_cycles=clear_band(frame_length), **fixed)


def spaced(
    rng: np.random.Generator,
    integrations: int,
    sources: int,
    band_cycles: tuple[float, float] = (0.02, DEFAULT_BAND[1]),
    **fixed: Any,
) -> synthetic.Waves:
    """Sources spread evenly over a band, so that even a short frame resolves them."""
    low, high = band_cycles
    share = (np.arange(sources) + rng.uniform(0.45, 0.55, (integrations, sources))) / sources
    return synthetic.draw(
        rng, integrations, sources, frequency_cycles=low + share * (high - low), **fixed
    )


def edges(rng: np.random.Generator, frame_length: int) -> synthetic.Waves:
    """The directions at which the fold changes, at the frequencies at which bins do."""
    azimuth, elevation = np.meshgrid(
        np.arange(0, 360, 45), [0, np.degrees(np.arctan(0.5**0.5)), 45, 90]
    )
    spots = [*clear_band(frame_length), 1 / 4, 1 / 8, 1 / 8 + 0.5 / frame_length]
    toward = unit_vector(azimuth.ravel(), elevation.ravel())
    return synthetic.draw(
        rng, len(toward), toward=toward, frequency_cycles=np.resize(spots, len(toward))
    )


def extremes(
    rng: np.random.Generator, frame_length: int, rails: tuple[int, int] = Instrument().rails
) -> NDArray[np.int16]:
    """EXTREME_FRAMES frames that live on the rails, chosen to fill the FFT's words."""
    n = np.arange(frame_length)[:, None]
    high = [
        np.zeros((frame_length, 3), bool),
        np.ones((frame_length, 3), bool),
        np.add(n, [0, 0, 1]) % 2 == 0,
        np.add(n, [0, 1, 0]) % 4 < 2,
        np.add(n, [0, 2, 1]) % 8 < 4,
        np.add(n, [2, 0, 5]) % 8 < 4,
        np.cos(2 * np.pi * n * 37 / frame_length + [0, np.pi / 2, 1]) > 0,
        rng.random((frame_length, 3)) < 0.5,
    ]
    return np.asarray(np.where(np.concatenate(high), rails[1], rails[0]), np.int16)


def stutter(rng: np.random.Generator, clocks: int) -> NDArray[np.int64]:
    """Stalls of the output, from one clock to dozens, that go on for about so many clocks."""
    spells = [1, 1, 2, 3, 7, 40]
    return rng.choice(spells, 2 * int(clocks / np.mean(spells) / 2))
