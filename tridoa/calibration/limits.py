"""What a fitted response does not know: its errors at each frequency, and the spans it covers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tridoa.calibration.choice import is_better
from tridoa.calibration.curve import Curve, CurveSamples, as_real, linear, linearised, misfits
from tridoa.calibration.fit import UNKNOWNS
from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats

NEAR = 0.01  # of the highest frequency: closer ones count as one
WIDEST_GAP = 0.35  # of the whole span, that a curve is trusted to bridge
FOLDS = 64  # of the jackknife
SLICE = 16  # samples in each of the narrow slices of frequency that check a fit
WIDE = 0.1  # of the highest frequency: a slice that could hide a resonance
NOISE_LEVEL = 2.0  # the most that noise and rounding add to the misfit for each equation


def spans(frequency_hz: Floats, curve: Curve | None) -> list[tuple[float, float]]:
    """The stretches in which the rising frequencies lie close enough to be bridged."""
    gaps, near_hz = np.diff(frequency_hz), NEAR * frequency_hz[-1]
    distinct = len(np.unique(np.cumsum(np.append(0, gaps)) // near_hz))
    widest_hz = max(WIDEST_GAP * gaps.sum(), near_hz)
    # With fewer, the polynomials of two channels' ratio could pass through almost any values.
    if curve and curve.degree and distinct <= 2 * (curve.degree + 1):
        widest_hz = near_hz
    parts = np.split(frequency_hz, np.flatnonzero(gaps > widest_hz) + 1)
    return [(part[0], part[-1]) for part in parts]


def curve_variance(curve: Curve, samples: CurveSamples, frequency_hz: Floats) -> Floats:
    """The mean square (2, n) of the entries of Re E and Im E; see `Uncertainty`.

    It is the larger of two estimates. One follows from the misfit. The other leaves out each
    direction in turn, and so sees an error in a listed direction that all its samples share.
    """
    jacobian, residual = linearised(curve, samples)
    size = jacobian.shape[-1]
    fold = np.unique(samples.direction, return_inverse=True)[1] % FOLDS
    parts = [(jacobian[fold == n].reshape(-1, size), residual[fold == n]) for n in np.unique(fold)]
    normals = np.array([rows.T @ rows for rows, _ in parts])
    pulls = np.array([rows.T @ left.ravel() for rows, left in parts])
    whole = normals.sum(0)
    whole += 1e-12 * whole.trace() * np.eye(size)  # for the unknowns that change nothing
    steps = np.linalg.solve(whole - normals, pulls[..., None])[..., 0]
    level = (residual**2).sum() / max(samples.equations - size, 4)
    strengths, axes = np.linalg.eigh(whole)
    spreads = (steps.T * np.sqrt(1 - 1 / len(steps)), axes * np.sqrt(level / strengths))

    rows = [curve.slopes(frequency_hz, np.tile(k, (len(frequency_hz), 1))) for k in np.eye(3)]
    errors = np.stack(rows, 2) @ np.linalg.inv(curve.at(frequency_hz))[:, None]
    errors -= errors.trace(0, 2, 3)[..., None, None] / 3 * np.eye(3)
    slopes = as_real(errors.reshape(len(errors), -1, 9).mT)
    parts_of = np.array([slopes.real, slopes.imag])
    return np.asarray(np.max([((parts_of @ s) ** 2).sum(-1).mean(-1) for s in spreads], 0))


def corrected(samples: CurveSamples, correction: Complexes) -> CurveSamples:
    """The samples with their modes corrected, by one matrix or one for each."""
    modes = correction @ samples.modes
    return samples._replace(modes=modes / np.linalg.norm(modes, axis=(1, 2), keepdims=True))


def best_constant(samples: CurveSamples) -> Complexes:
    """The one correction that fits best, however badly."""
    return np.asarray(linear(samples, (0, 1), 0, np.zeros(3)).terms[0])


def _slices(field: CurveSamples) -> Iterator[tuple[slice, float, float, int]]:
    """Narrow slices, their misfit as they are and after a fit to each, and its spare equations."""
    count = len(field.weight)
    # They overlap, so that a step in the response spoils the samples on both sides of it.
    cuts = np.linspace(0, count, min(2 * (count // SLICE), 256) + 1).astype(int)
    for (start, _), (_, stop) in pairwise(pairwise(cuts)):
        part = field.take(slice(start, stop))
        fits = np.eye(3, dtype=complex), best_constant(part)
        before, after = (misfits(correction, part).sum() + 1e-9 for correction in fits)
        yield slice(start, stop), before, after, part.equations - 2 * UNKNOWNS


def unfollowed(samples: CurveSamples, correction: Complexes) -> Floats:
    """The mean square angle by which a fit misses the response near each sample's frequency.

    It is what a fit to a narrow slice alone takes off the misfit, where that is more than noise.
    """
    missed = np.zeros(len(samples.weight))
    for part, before, after, spare in _slices(corrected(samples, correction)):
        if is_better(before, after, 2 * UNKNOWNS, spare):
            wider = slice(max(part.start - SLICE // 2, 0), part.stop + SLICE // 2)
            missed[wider] = np.maximum(missed[wider], (before - after) / samples.weight[part].sum())
    return missed


def only_slices_fit(samples: CurveSamples) -> bool:
    """Whether narrow slices fit far better than the whole, which shows that frequency matters."""
    gains = [
        before / after
        for _, before, after, _ in _slices(corrected(samples, best_constant(samples)))
    ]
    return len(gains) >= 3 and bool(np.quantile(gains, 0.75) > 30)


def unexplained(samples: CurveSamples, correction: Complexes, unknowns: int) -> float:
    """The mean square misfit beyond noise, if the slices are too wide to show its cause.

    Errors in the listed directions would average out, but a ripple in the response would not.
    """
    hz = samples.frequency_hz
    if (
        np.median(hz[SLICE - 1 :] - hz[: 1 - SLICE] if len(hz) > SLICE else np.ptp(hz))
        < WIDE * hz[-1]
    ):
        return 0.0
    level = misfits(correction, samples).sum() / max(samples.equations - unknowns, 1)
    return float(2 * max(level - NOISE_LEVEL, 0) / samples.weight.mean())
