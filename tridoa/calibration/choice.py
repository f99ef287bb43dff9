"""Choosing how much the response changes with frequency: no more than the sources demand."""

from __future__ import annotations

import numpy as np
from scipy.special import fdtrc

from tridoa.calibration.curve import Curve, CurveSamples, linear, misfits, place, refined, unknowns
from tridoa.calibration.fit import UNKNOWNS
from tridoa.sky.geometry import Floats

CHANCE = 1e-3  # that noise alone gets a richer form chosen
MIN_RATIO = 2.5  # of that test, as the weights are only roughly right
MIN_SPARE = 6  # real equations beyond the unknowns
MIN_SPAN = 1e-3  # of the frequency: anything narrower is one frequency
MAX_DELAY_S = 300e-9  # between channels, as 60 m of cable gives; or else one period
MAX_LAG = 25.0  # radians over half the span, likewise
LAG_STEP = 0.5
SEARCH_SAMPLES = 600  # the form is chosen on no more than these
FORMS = sorted(  # degree, and whether separate
    [(degree, True) for degree in (0, 1, 2, 3, 4, 5, 6, 8, 10)]
    + [(degree, False) for degree in (1, 2, 3, 4, 6, 8)],
    key=lambda form: unknowns(*form),
)


def choose(samples: CurveSamples) -> Curve | None:
    """The simplest curve that no richer one beats, or None if that is a constant response."""
    span_hz = samples.frequency_hz[0], samples.frequency_hz[-1]
    if span_hz[1] - span_hz[0] < MIN_SPAN * span_hz[1]:
        return None
    count = len(samples.weight)
    some = samples.take(np.sort(np.random.default_rng(0).permutation(count)[:SEARCH_SAMPLES]))
    constant = linear(some, span_hz, 0, np.zeros(3))
    curves = _fits(some, span_hz)

    chosen, used, least = None, 2 * UNKNOWNS, _misfit(constant, some)
    for form, curve in curves.items():
        misfit, size = _misfit(curve, some), unknowns(*form)
        pairs = zip(least, misfit, strict=True)
        if all(is_better(*pair, size - used, some.equations - size) for pair in pairs):
            chosen, used, least = curve, size, misfit
    return chosen and refined(chosen, samples)[0]


def is_better(before: float, after: float, added: int, spare: int) -> bool:
    """Whether more unknowns removed more of the misfit than they would of noise: an F test."""
    ratio = (before / after - 1) * spare / max(added, 1)
    return ratio > MIN_RATIO and fdtrc(max(added, 1), spare, ratio) < CHANCE


def _misfit(curve: Curve, samples: CurveSamples) -> tuple[float, float]:
    """With and without the worst direction, which a curve should not bend to reach."""
    each = np.bincount(samples.direction, misfits(curve.at(samples.frequency_hz), samples))
    total = each.sum() + 1e-9 * samples.equations  # rounding is no evidence for a form
    return total, total - each.max()


def _fits(samples: CurveSamples, span_hz: tuple[float, float]) -> dict[tuple[int, bool], Curve]:
    """The best curve found of each form that the samples can test."""
    forms = [form for form in FORMS if unknowns(*form) + MIN_SPARE <= samples.equations]
    if not forms:
        return {}
    best = refined(linear(samples, span_hz, 0, _lags(samples, span_hz)).reshaped(0, True), samples)
    found = {(0, True): best}
    # A resonance misleads the search for the delays, and long delays hide a resonance. So each
    # form starts both afresh and from the best so far, and the simple ones get a second turn.
    for degree, separate in forms[1:] + [form for form in forms[1:] if form[0] <= 4 and form[1]]:
        starts = [best[0]]
        if unknowns(degree, False) <= samples.equations:
            starts.append(linear(samples, span_hz, degree, best[0].lag))
        if separate and degree in (2, 4) and (degree, True) not in found:
            plain = Curve(span_hz, np.eye(3, dtype=complex)[None], None, np.zeros(3))
            starts += [plain, linear(samples, span_hz, degree, plain.lag)]
        tried = [refined(start.reshaped(degree, separate), samples) for start in starts]
        tried += [found[degree, separate]] if (degree, separate) in found else []
        found[degree, separate] = min(tried, key=lambda fit: fit[1])
        if found[degree, separate][1] < 0.7 * best[1]:
            best = found[degree, separate]
    return {form: found[form][0] for form in forms}


def _lags(samples: CurveSamples, span_hz: tuple[float, float]) -> Floats:
    """The delays, on a grid, behind which a constant response fits best."""
    half_turn = np.pi * (span_hz[1] - span_hz[0])
    steps = int(min(MAX_LAG, half_turn * max(MAX_DELAY_S, 1 / span_hz[1])) / LAG_STEP)
    k = samples.toward * np.sqrt(samples.weight)[:, None]
    k = k @ np.linalg.inv(np.linalg.cholesky(k.T @ k + 1e-9 * (k**2).sum() * np.eye(3))).T
    # Unequal gains would let the weakest channel pass for the normal of every field.
    modes = samples.modes / np.sqrt((abs(samples.modes) ** 2).sum((0, 2)) + 1e-9)[:, None]
    terms = np.einsum("smn,sa,sb->smnab", modes @ modes.conj().mT, k, k)
    # As in `fit`, the misfit is the least eigenvalue of a sum. Its block for two channels
    # depends only on the difference of their lags.
    apart = np.arange(-2 * steps, 2 * steps + 1) * LAG_STEP
    turns = np.exp(1j * apart[:, None] * place(samples.frequency_hz, span_hz))
    blocks = np.tensordot(turns, terms, 1)
    grid = np.mgrid[:1, -steps : steps + 1, -steps : steps + 1].reshape(3, -1).T
    first, second = np.mgrid[:3, :3]
    sums = blocks[grid[:, first] - grid[:, second] + 2 * steps, first, second]
    misfit = np.linalg.eigvalsh(sums.transpose(0, 1, 3, 2, 4).reshape(-1, 9, 9))[:, 0]
    # A comb of frequencies repeats each solution; the shortest cables are the likeliest.
    good = grid[misfit <= 2 * max(misfit.min(), 0) + 0.01 * np.median(misfit)]
    return np.asarray(good[abs(good).sum(1).argmin()] * LAG_STEP)
