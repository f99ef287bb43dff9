"""A calibration on top of a pattern: the soil, the antennas' lengths, and the channels.

A wave from a known direction gives voltages v with n . v = 0, whatever its polarisation, where n
is the antennas' null vector. The fit makes that leak least, solving the deck again as it goes.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, helmert

from tridoa.base.progress import task
from tridoa.calibration import limits
from tridoa.calibration.channels import TERMS, Channels
from tridoa.calibration.curve import CurveSamples
from tridoa.calibration.fit import MAX_UNCERTAINTY_DEG, MIN_GAIN, NO_FIT, REMEDY, Undetermined
from tridoa.calibration.posterior import Posterior, posterior
from tridoa.sky.antenna_file import SOIL, Site
from tridoa.sky.antennas import Antennas, Complexes
from tridoa.sky.coverage import Covered
from tridoa.sky.geometry import Floats, transverse
from tridoa.sky.model import Patterned
from tridoa.sky.patterns import files, site, solver
from tridoa.sky.patterns.smooth import Pattern, null_vector

# The logarithms of the soil's two numbers and of the three lengths, less the deck's, are MIXTURE
# times five unknowns. Short antennas that all grow change so little that this needs its own slope.
MIXTURE = block_diag(np.eye(2), helmert(3, full=True).T)
PRIOR = np.array([1.0, 2.0, 0.03, 0.03, 0.03])
REACH = np.array([2.0, 7.0, 0.1, 0.1, 0.1])
NUDGE = np.array([0.03, 0.06, 0.02, 0.004, 0.004])  # for slopes; after a smaller step they are done
CURVATURES = (1e-3, 1e-2, 0.1, 0.5)  # the sizes that a channel's cubic may have
PATTERN_ERROR = np.radians(0.02)  # no sample is trusted beyond this
SOLVES, STEPS = 10, 6  # of the deck, and of the fit after each
MIN_DIRECTIONS, MIN_SHARE = 5, 0.1  # the latter of a source's power, for a second polarisation
OUTLIER, OUTLIER_DEG = 6.0, 0.5  # times the median direction's residual, and at least
EVIDENCE = 10.0  # by which a site must beat the deck as drawn: odds of 150 to 1
SPAN_STEPS = 17


class Estimate(NamedTuple):
    """A fitted number, and its standard error."""

    value: float
    error: float


class SiteFit(NamedTuple):
    antennas: Antennas
    estimates: dict[str, Estimate]
    residual_deg: Floats  # for each direction
    uncertainty_deg: float
    outliers: list[int]  # directions, which count for next to nothing


class _Rows(NamedTuple):
    """One for each polarisation of each sample."""

    hz: Floats
    toward: Floats
    voltages: Complexes
    response: Complexes  # the view's 3x3, at `hz`


def fit_site(model: Patterned, samples: CurveSamples, near_variance: float) -> SiteFit:
    """Fit samples whose directions are numbered from 0, or raise `Undetermined`.

    `near_variance` is the mean square error from sources that are not far enough away.
    """
    if (count := samples.direction.max() + 1) < MIN_DIRECTIONS:
        raise Undetermined(f"there are sources in only {count} direction(s); {REMEDY}")
    levels = np.linalg.norm(samples.modes, axis=(0, 2))
    if levels.min() < MIN_GAIN * levels.max():
        raise Undetermined(f"antenna {levels.argmin() + 1} sees almost none of them")
    fit = _Fit(model, samples)
    found = drawn = fit.descend(vary=False)
    unknowns, patterns = fit.unknowns, fit.patterns
    if fit.deck:
        with task("fitting the site"):
            for _ in range(SOLVES):
                before = fit.solve()
                found = fit.descend(vary=True)
                errors = np.sqrt(found.covariance.diagonal()[:5])
                if (abs(fit.unknowns[:5] - before) < np.maximum(NUDGE, errors)).all():
                    break
    spans = limits.spans(samples.frequency_hz, None)
    variances = [fit.variance(found.covariance, np.linspace(*span, SPAN_STEPS)) for span in spans]
    as_drawn = drawn.cost <= found.cost + EVIDENCE  # and then no network need change
    if as_drawn:
        fit.unknowns, fit.patterns, fit.solved_at = unknowns, patterns, np.zeros(5)

    residual = fit.per_direction(abs(fit.leak(fit.unknowns)) ** 2)
    outliers = residual > max(OUTLIER**2 * np.median(residual), np.radians(OUTLIER_DEG) ** 2)
    # What noise does not explain may be the model's fault, and would then not average away.
    misfit = near_variance + max(
        float((residual - fit.per_direction(fit.noise))[~outliers].mean()), 0
    )
    uncertainty_deg = float(np.degrees(np.sqrt(np.mean(variances) + misfit)))
    if not uncertainty_deg <= MAX_UNCERTAINTY_DEG or outliers.mean() > 0.25:
        if misfit < np.mean(variances) and not outliers.any():
            raise Undetermined(f"the {count} are too few, too alike or too weak; {REMEDY}")
        raise Undetermined(f"{NO_FIT}, or the patterns are not those of these antennas")
    turns = np.sqrt((np.array(variances) + misfit) / 2)
    covered = tuple(Covered(*span, turn, turn) for span, turn in zip(spans, turns, strict=True))
    built = fit.site(fit.unknowns[:5])
    built = built._replace(length_m=None) if as_drawn else built
    antennas = replace(fit.channels.table(fit.unknowns[5:], spans), covered=covered, site=built)
    estimates = fit.estimates(found.covariance)
    listed = np.flatnonzero(outliers).tolist()
    return SiteFit(antennas, estimates, np.degrees(np.sqrt(residual)), uncertainty_deg, listed)


class _Fit:
    """The unknowns are the five of PRIOR, and then the channels' terms."""

    def __init__(self, model: Patterned, samples: CurveSamples) -> None:
        self.model, self.deck = model, files.deck_of(model.instrument)
        shares = np.sum(abs(samples.modes) ** 2, 1)
        sample, mode = np.nonzero(shares > MIN_SHARE)
        own = samples.take(sample)
        self.rows = self._rows(own.frequency_hz, own.toward, samples.modes[sample, :, mode])
        self.direction = own.direction
        self.noise = 1 / (own.weight * shares[sample, mode]) + PATTERN_ERROR**2
        self.channels = Channels(samples.frequency_hz)
        self.drawn = site.site_of(self.deck) if self.deck else Site()
        if model.instrument.ground_known:
            self.drawn = self.drawn._replace(soil=None)
        self.free = np.flatnonzero(np.repeat([*map(bool, self.drawn)], [2, 3]))
        # The pattern at `solved_at`, and then with each free unknown nudged.
        self.patterns, self.solved_at = [model.pattern], np.zeros(5)
        parts = self._nulls(self.rows)[0] * self.rows.voltages
        self.unknowns = np.append(np.zeros(5), Channels.first_guess(parts, self.rows.hz))

    def site(self, unknowns: Floats) -> Site:
        soil, length_m = (
            drawn and tuple(float(f"{x:.6g}") for x in drawn * np.exp(change))
            for drawn, change in zip(self.drawn, np.split(MIXTURE @ unknowns, [2]), strict=True)
        )
        return Site(soil and (max(soil[0], 1), soil[1]), length_m)

    def solve(self) -> Floats:
        """Solve the deck where the unknowns now stand, which is returned."""
        assert self.deck
        self.solved_at, grid = self.unknowns[:5], self.model.pattern.grid
        places = self.solved_at + np.vstack([np.zeros(5), np.diag(NUDGE)[self.free]])
        decks = [site.varied(self.deck, self.site(place)) for place in places]
        # Splines through half as many frequencies err 16 times as much, which may be little.
        halved = 16 * np.sqrt(np.mean(self.model.pattern.interpolation_error(0)[:, :-3] ** 2))
        hz = grid.frequency_hz[:: 2 if halved < PATTERN_ERROR / 2 else 1]
        grids = solver.solve(decks, hz, grid.theta_deg, grid.phi_deg)
        self.patterns = [*map(Pattern, grids)]
        return self.solved_at

    def descend(self, vary: bool) -> Posterior:
        """Take some steps, with the soil and the lengths if they may `vary`."""
        nulls = self._nulls(self.rows)
        for _ in range(STEPS):
            leak, slopes = self._linearised(self.rows, nulls)
            sideways = 1e-3 * np.moveaxis(transverse(self.rows.toward), -1, 0)
            moved = (self.rows._replace(toward=self.rows.toward + each) for each in sideways)
            turns = (np.array([self.leak(self.unknowns, rows) for rows in moved]) - leak).T / 1e-3
            # A direction that fits far worse than the others loses its say.
            residual = self.per_direction(abs(leak) ** 2)
            distrust = np.maximum(residual / (OUTLIER**2 / 4 * np.median(residual)), 1)
            weight = 1 / (np.sqrt(self.noise / 2) * distrust[self.direction] ** 2)[:, None]
            priors = []
            for curvature in CURVATURES:
                mean, spread = Channels.prior(self.unknowns[5:], curvature)
                priors.append((np.r_[np.zeros(5), mean] - self.unknowns, np.r_[PRIOR, spread]))
            found = posterior(
                leak * weight[:, 0], slopes * weight, turns * weight, self.direction, priors
            )
            # Beyond a part of the prior's width the slopes no longer hold, so the site stops
            # there, and the channels go where they are best for that.
            wanted, covariance = self.unknowns + found.step, found.covariance
            reach = vary * PRIOR / 2
            site_part = np.clip(wanted[:5], self.solved_at - reach, self.solved_at + reach)
            short = np.clip(site_part, -REACH, REACH) - wanted[:5]
            self.unknowns = wanted + covariance[:, :5] @ np.linalg.solve(covariance[:5, :5], short)
        return found._replace(cost=found.cost - 4 * np.log(weight).sum())

    def leak(
        self, unknowns: Floats, rows: _Rows | None = None, nulls: Complexes | None = None
    ) -> Complexes:
        """n . v for the corrected field, with both of unit length, which is about an angle."""
        rows = rows or self.rows
        nulls = self._nulls(rows) if nulls is None else nulls
        shares = ((unknowns[:5] - self.solved_at) / NUDGE)[self.free][: len(nulls) - 1]
        null = nulls[0] + np.tensordot(shares, nulls[1:] - nulls[0], 1)
        voltages = rows.voltages / self.channels.gains(unknowns[5:], rows.hz)
        sizes = np.linalg.norm(np.vecmat(null.conj(), rows.response), axis=1)
        sizes *= np.linalg.norm(np.linalg.solve(rows.response, voltages[..., None]), axis=(1, 2))
        return np.asarray(np.sum(null * voltages, 1) / sizes)

    def per_direction(self, values: NDArray[np.floating]) -> Floats:
        """The mean over each direction's rows, of which the stronger count for more."""
        totals = (np.bincount(self.direction, each / self.noise) for each in (values, 1))
        return np.asarray(np.divide(*totals))

    def variance(self, covariance: Floats, hz: Floats) -> Floats:
        """The mean square leak that the fit's own errors give over the view, at each frequency."""
        toward = self.model.view.spread()[::3]
        voltages = self.patterns[0].steering(toward, hz[:, None]).mT.reshape(-1, 3)
        every_hz = hz.repeat(2 * len(toward))
        voltages *= self.channels.gains(self.unknowns[5:], every_hz)
        rows = self._rows(every_hz, np.tile(toward.repeat(2, 0), (len(hz), 1)), voltages)
        slopes = self._linearised(rows, self._nulls(rows))[1]
        return np.asarray(np.vecdot(slopes, slopes @ covariance).real.reshape(len(hz), -1).mean(1))

    def estimates(self, covariance: Floats) -> dict[str, Estimate]:
        """By name. A channel's gain and delay are beside the first's, in the middle of the band."""
        mixture = block_diag(MIXTURE, np.eye(2 * TERMS))
        errors = np.sqrt((mixture @ covariance @ mixture.T).diagonal())
        built = self.site(self.unknowns[:5])
        names = np.array([*SOIL, *(f"length_{n}_m" for n in (1, 2, 3))])[self.free].tolist()
        values = [*(built.soil or ()), *(built.length_m or ())]
        found = {
            name: Estimate(value, float(value * error))
            for name, value, error in zip(names, values, errors[self.free], strict=True)
        }
        for number, first in ((2, 5), (3, 5 + TERMS)):
            gain, delay = np.c_[self.unknowns, errors][first : first + 2]
            found[f"gain_{number}_db"] = Estimate(*(gain * 20 / np.log(10)).tolist())
            found[f"delay_{number}_ns"] = Estimate(*delay.tolist())
        return found

    def _rows(self, hz: Floats, toward: Floats, voltages: Complexes) -> _Rows:
        return _Rows(hz, toward, voltages, self.model.view.antennas.response_at(hz))

    def _nulls(self, rows: _Rows) -> Complexes:
        return null_vector(np.array([p.steering(rows.toward, rows.hz) for p in self.patterns]))

    def _linearised(self, rows: _Rows, nulls: Complexes) -> tuple[Complexes, Complexes]:
        leak, nudges = self.leak(self.unknowns, rows, nulls), 1e-6 * np.eye(len(self.unknowns))
        nudged = np.array([self.leak(self.unknowns + each, rows, nulls) for each in nudges])
        return leak, np.asarray((nudged - leak).T / 1e-6, complex)
