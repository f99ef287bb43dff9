"""The tests that a source must pass to be valid. Each gives a margin, below 0 on failure.

`linear`: d2 must exceed the sum of the gap that noise leaves between a matrix's eigenvalues, the
noise's unevenness, and the thin ellipse that errors of phase give a linear wave.

`mixed`: l3 must stay under the sum of what the noise or a neighbour gives, what errors of phase
leak, and what a small disc gives. Over very few frames the disc is not allowed, since two lines
could pass for one. A narrow line also fails if it is partly polarised, linearly, and little of its
plane is owed to circular polarisation. false_alarm.py has the numbers.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator import false_alarm
from tridoa.estimator.hermitian import PAIRS
from tridoa.estimator.plane import ROUNDING_SIGMAS, Plane
from tridoa.estimator.program import (
    Number,
    dot,
    fitted,
    maximum,
    polynomial,
    reciprocal,
    select,
    square,
    total,
)
from tridoa.estimator.source_matrices import SourceMatrices

NOTHING = 1e-20  # makes an empty bin fail a test that it would otherwise tie
AVERAGES = np.unique(np.rint(np.geomspace(1, MAX_AVERAGE, 12)).astype(int))


def spans_a_plane(plane: Plane) -> Number:
    """d2 must exceed what noise, the arithmetic and the channels' errors can give a linear wave."""
    source = plane.source
    gap = _gap(source)
    by_noise = plane.level_in_plane * (source.table["plane_margin"] + gap)
    # One noisy channel beside a linear wave also spans a plane. So a line must stand above the
    # floor across its own polarisation as well, which leaves out its leakage. A single bin of a
    # broad source has no floor to tell from it.
    power = total(source.peak[:3])
    overlap = dot(source.peak[3:], source.floor[3:]) * 2 + dot(source.peak[:3], source.floor[:3])
    across = source.job["interpolate"] * (total(source.floor[:3]) - overlap * reciprocal(power))
    by_channel = (across - plane.level) * (gap + 1) - plane.level
    wrong = abs(source.table["background_error"] * source.background_level)
    rest = wrong * false_alarm.BACKGROUND_SIGMAS + (plane.rounding * ROUNDING_SIGMAS + plane.spur)
    # Errors of phase give a linear wave a thin ellipse, whose plane can look well determined.
    thinnest = plane.skew * (false_alarm.THIN_ELLIPSE_SIGMAS**2 / 2) * plane.d1_twice + rest
    least = maximum(by_noise + 0, by_channel)
    margin = (plane.area * 2 - NOTHING - thinnest * plane.d1_twice) - least * plane.d1_twice
    return select(plane.signal, -1, margin)


def is_more_than_unequal_noise(plane: Plane) -> Number:
    """For a single bin with no known background, whose noise may be any diagonal matrix.

    Such noise makes no coherence between channels. Beside a linear wave it makes no circular
    polarisation, and leaves Cxy Cyz Czx positive, where an unpolarised wave makes it negative.
    """
    source = plane.source
    peak = source.peak
    allowed = 1 - _incoherence(source)
    coherent = [
        dot(peak[3 + 2 * n : 5 + 2 * n], peak[3 + 2 * n : 5 + 2 * n]) - peak[i] * peak[j] * allowed
        for n, (i, j) in enumerate(PAIRS)
    ]
    coherence = select(coherent[0], select(coherent[1], coherent[2], 1), 1)
    per_power = reciprocal(total(peak[:3]))
    unpolarised = -(peak[3] * per_power) * peak[5] * peak[7]
    # The cross spectrum of a wave d1 and noise n has a variance of d1 n over the independent bins.
    circular = square(plane.stokes_v) - plane.level * (plane.d1_twice * (allowed * 4))
    strong = plane.area * 2 - plane.level * (plane.d1_twice * (false_alarm.UNEQUAL_NOISE - 1))
    planar = select(strong, select(circular, unpolarised, 1), 1)
    exempt = source.job["interpolate"] * 2 + (source.table["background_error"] + 0)
    return select(exempt, select(coherence, -1, planar), 1)


def is_one_source(plane: Plane) -> Number:
    """l3 must not exceed what noise, the channels' errors and a small disc can give."""
    source = plane.source
    disc = false_alarm.SMALL_DISC**2 - source.per_m * (
        false_alarm.DISC_FRAMES * false_alarm.SMALL_DISC**2
    )
    flat = select(disc, 0, disc) * (plane.area * plane.per_signal) + (
        usual_leak(plane) - plane.off_plane
    )
    # Two linear carriers span a plane that is neither's. They leave a line that is partly
    # polarised, linearly, so that little of its plane is owed to circular polarisation.
    least, per_m = false_alarm.UNPOLARISED_LINE
    by_chance = plane.breadth * false_alarm.BREADTH_WEIGHT + (source.per_m * per_m + least)
    unpolarised = square(plane.signal) * by_chance - plane.linear
    return select(unpolarised, select(square(plane.stokes_v) - plane.area, -1, flat), flat)


def usual_leak(plane: Plane) -> Number:
    """The most that a point source leaves out of its plane, bar a rare chance.

    That is the noise or a neighbour's power in the nearest bins, and what errors of phase leak.
    """
    around = maximum(plane.noise, plane.source.side_along(plane.early) + 0)
    by_noise = around * _third(plane.source) + (plane.spur - plane.background)
    return plane.skew * false_alarm.PHASE_LEAK * abs(plane.unpolarised) + by_noise


def own_third_eigenvalue(plane: Plane) -> Number:
    """The part of l3 that is the source's.

    For a line it is what stands significantly above the floor. A single bin has no floor of its
    own, so all that is not known background counts, as an upper limit.
    """
    source = plane.source
    usual = plane.noise * _third(source) + (plane.spur - plane.background)
    line = select(usual - plane.off_plane, plane.off_plane - plane.floor, 0)
    single_bin = select(plane.off_plane, 0, plane.off_plane)
    return select(source.job["interpolate"] - 0.5, single_bin, line)


def _gap(source: SourceMatrices) -> Number:
    return _in_root_m(source, false_alarm.eigenvalue_gap, 0)


def _third(source: SourceMatrices) -> Number:
    return _in_root_m(source, false_alarm.third_eigenvalue, false_alarm.SLOPE_ALLOWANCE)


def _in_root_m(source: SourceMatrices, threshold: Callable[[int], float], limit: float) -> Number:
    """A threshold that tends to `limit` as 1 / sqrt(M)."""
    scaled = [(threshold(int(average)) - limit) * np.sqrt(average) for average in AVERAGES]
    return polynomial(source.per_root_m, [limit, *fitted(AVERAGES**-0.5, scaled, 2)])


def _incoherence(source: SourceMatrices) -> Number:
    """Its eighth root is smooth in 1 / M."""
    scaled = [
        (false_alarm.incoherence(int(average)) ** (1 / 8) - 1) * average for average in AVERAGES
    ]
    return square(square(square(polynomial(source.per_m, [1, *fitted(1 / AVERAGES, scaled, 2)]))))
