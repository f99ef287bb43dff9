"""The flags' false-alarm thresholds: how far Gaussian noise alone can go, over M frames.

A sum over bins of the noise power along one axis has a gamma distribution, whose shape is the
number of independent bins times M.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from tridoa.estimator import window
from tridoa.sky.geometry import Floats

FALSE_FLAGS = 1e-4  # per source, for the tests of a plane and of a third eigenvalue
FALSE_COHERENCE = 1e-6  # per bin and pair of channels, since every bin of noise is put to this test
SLOPE_ALLOWANCE = 1.05  # a background that curves is higher under a line than beside it
NOISE_BINS = tuple(range(16))  # the fewest from which the noise is usually measured

# Channel errors of RMS p give a linear wave an axial ratio of at most p / sqrt(2) RMS.
THIN_ELLIPSE_SIGMAS = 3
# With no background, the channels' noise may differ by this ratio before anything says so.
UNEQUAL_NOISE = 10
BACKGROUND_SIGMAS = 4
BACKGROUND_DRIFT = 0.1  # of its level, between the quiet interval and the integration

# Errors of phase p make an unpolarised wave leak at most p^2 / 4 of its power out of its plane, on
# average. This allows for four standard deviations.
PHASE_LEAK = 4.0
# A line from a disc of up to this radius, in radians, is one source. Over fewer frames than these,
# two lines that are nearly in step would pass for it.
SMALL_DISC, DISC_FRAMES = np.radians(4), 4
# (Q^2 + U^2) / I^2 of an unpolarised line stays under a + b / M, 99 times in 100. A broad source
# cannot be two carriers, and is excused by its floor.
UNPOLARISED_LINE, BREADTH_WEIGHT = (0.1, 3.6), 4.0


@cache
def third_eigenvalue(average: int) -> float:
    """What l3 / noise seldom exceeds: a ratio of gamma variates."""
    ratio, chance = _ratio_of_means(_peak_shape(average), average)
    beyond = np.cumsum(chance[::-1])[::-1] - chance / 2
    return SLOPE_ALLOWANCE * float(np.interp(-np.log(FALSE_FLAGS), -np.log(beyond), ratio))


@cache
def eigenvalue_gap(average: int) -> float:
    """What (l2 - l3) / noise seldom exceeds, where both are noise.

    For a real 2x2 Wishart matrix of v degrees of freedom, ((l2 - l3) / (l2 + l3))^2 has the
    distribution Beta(1, (v - 1) / 2), whatever the sum.
    """
    freedom = 2 * _peak_shape(average)
    half_sum, chance = _ratio_of_means(freedom, average)
    gaps = np.linspace(3, 9, 25) / np.sqrt(average)
    roundness = np.maximum(1 - (gaps[:, None] / (2 * half_sum)) ** 2, 0)
    beyond = roundness ** ((freedom - 1) / 2) @ chance
    return float(np.interp(-np.log(FALSE_FLAGS), -np.log(beyond), gaps))


def incoherence(average: int) -> float:
    """What 1 - |Cij|^2 / (Cii Cjj) seldom falls below: for n bins it is Beta(n - 1, 1)."""
    return float(FALSE_COHERENCE ** (1 / (_peak_shape(average) - 1)))


def _peak_shape(average: int) -> float:
    return window.independent_bins(window.PEAK_OFFSETS) * average


def _ratio_of_means(shape: float, average: int) -> tuple[Floats, Floats]:
    """Values and probabilities of a unit-mean gamma variate over the measured noise: an F ratio."""
    below = window.independent_bins(NOISE_BINS) * average
    logarithm = np.linspace(-7, 7, 400) * np.sqrt(1 / shape + 1 / below)
    density = shape * logarithm - (shape + below) * np.log1p(np.exp(logarithm) * shape / below)
    chance = np.exp(density - density.max())
    return np.exp(logarithm), chance / chance.sum()
