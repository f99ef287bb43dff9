"""The fit of one band: its response against frequency, and how far that can be trusted."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tridoa.calibration import limits
from tridoa.calibration.choice import choose
from tridoa.calibration.curve import Curve, CurveSamples, unknowns
from tridoa.calibration.fit import (
    MAX_UNCERTAINTY_DEG,
    NO_FIT,
    UNKNOWNS,
    Fit,
    Undetermined,
    check_directions,
    common_factor,
    fit,
)
from tridoa.sky.antennas import Complexes
from tridoa.sky.coverage import Covered
from tridoa.sky.geometry import Floats
from tridoa.sky.response_curve import interpolate

# No listed direction is trusted beyond this, so that the strongest source cannot decide alone.
LISTED_ERROR_DEG = 0.05
STEPS = 65  # at which a span's uncertainty is stated
TABLE_ERROR = 5e-5  # by which the table in the file may miss the curve
MAX_HALVINGS = 5
# The RMS turn of a circular wave from any direction, for errors of 1 in each entry of Re E and Im E
TURN_PER_ERROR = np.sqrt(2)


class BandFit(NamedTuple):
    frequency_hz: Floats  # just one, if only the delays make the response change
    response: Complexes  # at each of those, without the delays
    delay_s: Floats
    covered: list[Covered]
    form: str  # in words
    residual_deg: Floats  # for each direction
    uncertainty_deg: float
    outlier: int | None  # a direction


def fit_band(samples: CurveSamples) -> BandFit:
    """Fit samples whose directions are numbered from 0, or raise `Undetermined`."""
    check_directions(samples.toward[np.unique(samples.direction, return_index=True)[1]])
    capped = samples._replace(weight=_capped(samples.weight))
    curve = choose(capped)
    if curve:
        with suppress(Undetermined):  # a curve can bend to any fault, and then hides its cause
            return _judged(samples, capped, curve)
    try:
        return _judged(samples, capped, None)
    except Undetermined as error:
        raise _blamed(error, capped) from None


def _judged(samples: CurveSamples, capped: CurveSamples, curve: Curve | None) -> BandFit:
    hz = samples.frequency_hz
    # With the channels' change across the band taken out, what is left is one constant response.
    change = curve.at(hz) if curve else np.eye(3, dtype=complex)
    found = _constant(samples, change, curve)
    correction = np.linalg.inv(found.response) @ change
    used = unknowns(curve.degree, curve.mixing is not None) if curve else 2 * UNKNOWNS
    missed = limits.unfollowed(capped, correction) + limits.unexplained(capped, correction, used)

    def variance(at_hz: Floats) -> Floats:
        own = np.array([[np.mean(found.errors.real**2)], [np.mean(found.errors.imag**2)]])
        own = limits.curve_variance(curve, capped, at_hz) if curve else own
        return np.asarray(own + np.interp(at_hz, hz, missed) / 2)

    uncertainty_deg = found.uncertainty_deg
    if curve or missed.any():
        typical = variance(hz[:: len(hz) // STEPS + 1]).mean()
        uncertainty_deg = float(np.degrees(TURN_PER_ERROR * np.sqrt(typical)))
    if not uncertainty_deg <= MAX_UNCERTAINTY_DEG:
        raise Undetermined(NO_FIT, found.outlier, misfit=True)
    spans = limits.spans(hz, curve)
    covered = [Covered(*span, *np.sqrt(variance(np.linspace(*span, STEPS)))) for span in spans]
    constant = np.array([hz.mean()]), found.response[None], np.zeros(3)
    frequency_hz, response, delay_s = _table(curve, spans) if curve else constant
    return BandFit(
        frequency_hz,
        response,
        delay_s,
        covered,
        _in_words(curve),
        found.residual_deg,
        uncertainty_deg,
        found.outlier,
    )


def _capped(weight: Floats) -> Floats:
    return np.asarray(1 / (1 / weight + np.radians(LISTED_ERROR_DEG) ** 2))


def _constant(samples: CurveSamples, change: Complexes, curve: Curve | None) -> Fit:
    """Sum the samples of each direction, as they share any error in its listing, and fit those."""
    matrices = samples.matrix
    if curve:  # noise is white only before the change
        modes = limits.corrected(samples, change).modes
        matrices = modes @ modes.conj().mT
    first = np.unique(samples.direction, return_index=True)[1]
    totals = np.zeros((len(first), 3, 3), complex)
    np.add.at(totals, samples.direction, samples.weight[:, None, None] * matrices)
    weights = _capped(np.bincount(samples.direction, samples.weight).astype(float))
    return fit(samples.toward[first], totals, weights)


def _blamed(error: Undetermined, samples: CurveSamples) -> Undetermined:
    """The refusal of a constant response, with the part that frequency has in it."""
    low, high = samples.frequency_hz[[0, -1]]
    if error.outlier is not None or high - low < limits.NEAR * high or not error.misfit:
        return error
    changes = f"changes with frequency, from {low:g} to {high:g} Hz, faster than they can follow"
    if limits.only_slices_fit(samples):
        return Undetermined(
            f"it {changes}; give each direction a finer comb, or name any steps with --edges"
        )
    return Undetermined(f"{error}; or else the response {changes}")


def _table(curve: Curve, spans: list[tuple[float, float]]) -> tuple[Floats, Complexes, Floats]:
    """The curve as a file holds it: at just enough frequencies, and with its delays apart."""
    delay_s = curve.delay_s - np.median(curve.delay_s)
    centre = np.array([np.mean(spans[0])])

    def undelayed(hz: Floats) -> Complexes:
        delays = np.exp(2j * np.pi * hz[:, None] * curve.delay_s)
        return np.asarray(np.linalg.inv(curve.at(hz)) * delays[..., None])

    scale = common_factor(undelayed(centre)[0])
    hz = np.unique([np.linspace(*span, 17) for span in spans]) if curve.degree else centre
    for _ in range(MAX_HALVINGS if curve.degree else 0):
        between = (hz[1:] + hz[:-1]) / 2
        between = between[np.searchsorted(np.ravel(spans), between) % 2 == 1]
        left = interpolate(hz, undelayed(hz), between) @ np.linalg.inv(undelayed(between))
        hz = np.union1d(hz, between[abs(left - np.eye(3)).max((1, 2), initial=0) > TABLE_ERROR])
    hz = np.unique([float(f"{each:.9g}") for each in hz])
    return hz, undelayed(hz) * scale, delay_s


def _in_words(curve: Curve | None) -> str:
    if curve is None:
        return "a constant response"
    if not curve.degree:
        return "a constant response and a delay for each channel"
    what = "the whole response" if curve.mixing is None else "each channel"
    return f"delays, and polynomials of degree {curve.degree} for {what}"
