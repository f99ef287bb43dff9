"""How far a bin must stand above its surroundings to be a source. docs/detection.md has the rules.

The spectrum is cut into cells of four bins. A cell's peak is its strongest trace, and its reference
level is the strongest trace of its quieter half. A cell is quiet beside a peak if the peak exceeds
that level by the threshold. Counting quiet cells compares the peak with a low quantile of its
surroundings, which neighbours do not raise.
"""

from __future__ import annotations

from functools import cache
from math import comb

import numpy as np

from tridoa.estimator import window
from tridoa.sky.geometry import Floats

CELL_BINS = 4
REACH_CELLS = 6  # are looked at on each side
# Quiet cells are needed on both sides, so that neither a slope nor a step passes for a peak.
QUIET_EACH_SIDE, QUIET_IN_ALL = 2, 5
# Nothing lies below the first cell to tell a line there from a sky that rises towards 0 Hz.
FIRST_CELL_OCTAVES = 3  # so it must stand this much higher

FALSE_ALARMS = 1e-6  # per bin and integration
# Noise in fewer channels fluctuates more. The threshold allows for two, which is what one quiet
# antenna leaves, or an unpolarised background from one direction.
NOISY_CHANNELS = 2
SCALE_FRACTION, SCALE_BITS = 8, 12  # of the register that scales the margin

LOBE_BINS = 4  # within this distance of a stronger bin, nothing is a source
MASK_CELLS = 2  # further out, a line's skirt raises the reference levels on its side enough
SHADE_MARGIN_OCTAVES = 4  # keeps noise on top of a skirt from passing
# An ADC's offset leaks most into bin 1, and an interleaved one's into the last bin. Those count
# this much more, so that noise cannot make a peak of the leakage beside them.
END_OCTAVES = 2
# Noise often rises steeply towards an end. So the peak of an end cell masks its neighbours as if
# it lay at the cell's inner edge, this many bins in.
END_BINS = CELL_BINS - 1


def false_alarms(ratio: float, shape: float) -> float:
    """The chance that a bin of noise has enough quiet cells, if traces are gamma of this shape.

    Gaussian noise that is equal in C channels has shape C M. Bins count as independent.
    """
    logarithm, chance, below = _gamma(shape)
    half = np.exp(2 * np.interp(logarithm - np.log(ratio), logarithm, below))
    quiet = (1 - (1 - half) ** 2)[:, None]
    counts = np.arange(QUIET_EACH_SIDE, REACH_CELLS + 1)
    ways = np.array([comb(REACH_CELLS, count) for count in counts])
    side = ways * quiet**counts * (1 - quiet) ** (REACH_CELLS - counts)
    enough = np.add.outer(counts, counts) >= QUIET_IN_ALL
    return float(np.sum(side @ enough * side, 1) @ chance)


@cache
def _gamma(shape: float) -> tuple[Floats, Floats, Floats]:
    """Logarithms of a trace over its mean, the chance of each, and the log chance of less.

    SciPy has this too, but importing it would add a quarter to a short command's time.
    """
    logarithm = np.linspace(-10, 8, 721) / np.sqrt(shape)
    chance = np.exp(np.maximum(shape * (logarithm - np.expm1(logarithm)), -600))
    chance /= chance.sum()
    return logarithm, chance, np.log(np.cumsum(chance) - chance / 2)


@cache
def margin(average: int) -> float:
    """The threshold less one, for integrations of this many frames."""
    low, high = 0.0, 32 / np.sqrt(average)
    for _ in range(16):
        middle = (low + high) / 2
        rare = false_alarms(1 + middle, NOISY_CHANNELS * average) < FALSE_ALARMS
        low, high = (low, middle) if rare else (middle, high)
    return float(high)


def floor_ratio(average: int) -> float:
    """How far a cell's peak may exceed the lower quartile of such peaks and still be noise.

    Halfway to the threshold, in decibels, noise seldom gets, so the floor keeps its mean.
    """
    return float(np.sqrt(1 + margin(average)))


@cache
def mask_octaves() -> tuple[int, ...]:
    """For each distance in bins, how far a peak may lie under another and not be its leakage."""
    distances, places = np.arange((MASK_CELLS + 1) * CELL_BINS), np.linspace(-0.5, 0.5, 17)
    leakage = (window.response(np.subtract.outer(distances, places)) / window.response(places)) ** 2
    octaves = np.rint(-np.log2(leakage.max(1))) - SHADE_MARGIN_OCTAVES
    return tuple(int(value) for value in np.where(distances > LOBE_BINS, octaves, 0))
