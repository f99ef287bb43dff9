"""The network's rival: a search for the direction whose pattern explains a source best.

It minimises the power n^H C n that the voltages leave along the antennas' null vector, which is the
maximum-likelihood estimate for white noise and a wave of unknown polarisation.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.config.instrument import Instrument
from tridoa.estimator import pattern_constants as constants
from tridoa.estimator.reference.bearing import Bearing
from tridoa.estimator.reference.fields import Field
from tridoa.estimator.reference.pattern import Local
from tridoa.sky.geometry import Floats, transverse
from tridoa.sky.model import Patterned, model_of
from tridoa.sky.patterns.grid import Complexes
from tridoa.sky.patterns.smooth import DEGREE, Pattern, null_vector
from tridoa.sky.patterns.view import View, spiral

DIRECTIONS, FREQUENCIES = 1500, 64  # of the coarse search, for each side
STARTS, APART_DEG = 6, 10.0  # its best directions that lie this far apart are refined ...
PASSES, MAX_STEP = 8, 0.15  # ... by so many Gauss-Newton steps, of at most so many radians
SAME_DEG, EDGE_DEG = 2.0, 1.0  # solutions this near each other are one; this far out, still in view
TIE = 12.0  # a solution is as good as the best if it leaves this many bins' noise more
PATTERN_ERROR = np.radians(0.02)  # NEC prints phases to 0.01 degrees
CHUNK = 1024

_SPLINE_PRODUCTS = (DEGREE + 1) ** 3 * 12
# Real multiply-adds for one source. A pass takes a value and two slopes, and a small solve.
OPERATIONS = DIRECTIONS * 9 + STARTS * (PASSES + 1) * (4 * _SPLINE_PRODUCTS + 400)


class _Trial(NamedTuple):
    """How trial directions (sources, starts) explain their sources."""

    leak: Floats  # the power along the null vector
    step: Floats  # towards less of it
    curvature: Floats  # (..., 2, 2), of the leak against turns of the source
    wave: Complexes  # (..., 2, modes): the fields that fit best
    gram: Complexes  # (..., 2, 2): H^H H


class Search:
    """A method for the float reference."""

    def __init__(self, pattern: Pattern, view: View, average: int) -> None:
        self.pattern, self.view, self.average = pattern, view, average
        self.coarse = spiral(DIRECTIONS * (1 + view.two_sided), view.pole, view.min_elevation_deg)

    @classmethod
    def of(cls, instrument: Instrument, average: int) -> Search:
        """Over the instrument's patterns."""
        if not isinstance(model := model_of(instrument), Patterned):
            raise TridoaError("engine search needs instrument.patterns, or a --build that has them")
        return cls(model.pattern_at_adc, model.view, average)

    def __call__(self, field: Field) -> Bearing:
        local = Local(field.matrix, self.view)
        if not self.view.two_sided:
            return self._side(field, local, 0 * local.axes[:, 2])
        front, back = (self._side(field, local, way * local.axes[:, 2]) for way in (1, -1))
        return replace(front, behind=back)

    def _side(self, field: Field, local: Local, facing: Floats) -> Bearing:
        """Among the directions that are within 90 degrees of `facing`, or all if that is zero."""
        strengths, axes = np.linalg.eigh(field.voltages)
        least = strengths[:, :1]
        modes = axes[..., 1:] * np.sqrt(strengths[:, 1:] - least + 1e-30)[:, None]
        noise = abs(np.einsum("nii->n", field.voltage_floor).real) / 3 / (3 * self.average)
        tie = TIE * noise + PATTERN_ERROR**2 * strengths[:, 2]
        cuts = range(CHUNK, len(modes), CHUNK)
        chunks = zip(
            *(np.split(x, cuts) for x in (modes, field.frequency_hz, tie, facing)), strict=True
        )
        toward, tied = map(
            np.concatenate, zip(*(self._best(*each) for each in chunks), strict=True)
        )

        fit = self._fit(toward, field.frequency_hz, modes)
        noise_gain = np.sum(abs(np.vecmat(local.axes[:, 2], field.correction)) ** 2, 1)
        spread = np.einsum("nii->n", fit.curvature) / (abs(np.linalg.det(fit.curvature)) + 1e-300)
        ideal = noise_gain * 4 / (local.area * abs(local.signal) + 1e-300)
        fields = transverse(toward) @ fit.wave
        power = np.sum(abs(fields) ** 2, (1, 2), keepdims=True) + 1e-300
        outside = abs(self.view.place(field.frequency_hz) - 0.5) > 0.5 + constants.PLACE_MARGIN
        return Bearing(
            normal=local.axes[:, 2],
            toward=toward,
            off_plane=(fit.leak + least[:, 0] - PATTERN_ERROR**2 * strengths[:, 2]) * noise_gain,
            variance=PATTERN_ERROR**2 * spread * strengths[:, 2],
            magnification=spread / ideal,
            certainty=np.where(tied | outside | ~self._in_view(toward), -1.0, 1.0),
            wave=fields @ fields.conj().mT / power,
        )

    @cached_property
    def _projectors(self) -> Floats:
        """n n^H at each coarse frequency and direction, as 18 real numbers."""
        hz = np.linspace(*self.view.band_hz, FREQUENCIES)
        null = null_vector(self.pattern.steering(self.coarse, hz[:, None]))
        return (null.conj()[..., None] * null[..., None, :]).reshape(*null.shape[:2], 9).view(float)

    def _best(
        self, modes: Complexes, hz: Floats, tie: Floats, facing: Floats
    ) -> tuple[Floats, np.ndarray]:
        """The likeliest of the solutions that fit, and whether there is another."""
        toward = self._starts(modes, hz, facing)
        for _ in range(PASSES):
            step = self._fit(toward, hz[:, None], modes[:, None]).step
            step *= MAX_STEP / np.maximum(np.linalg.norm(step, axis=-1, keepdims=True), MAX_STEP)
            toward = toward + np.matvec(transverse(toward), step)
            toward /= np.linalg.norm(toward, axis=-1, keepdims=True)
        fit = self._fit(toward, hz[:, None], modes[:, None])
        astray = ~self._in_view(toward) | (np.matvec(toward, facing) < 0)
        leak = fit.leak + astray * np.sum(abs(modes) ** 2, (1, 2))[:, None]
        fits = leak <= (leak.min(1) + tie)[:, None]
        # With directions and polarisations spread evenly, a solution is the likelier the less the
        # voltages change with either. One that has not converged counts for nothing.
        power = np.sum(abs(fit.wave) ** 2, (-2, -1))
        change = power**2 * abs(np.linalg.det(fit.gram)) * abs(np.linalg.det(fit.curvature)) ** 0.5
        unsettled = np.linalg.norm(fit.step, axis=-1) > 1e-4
        rank = np.log(change + 1e-300) + 1e3 * unsettled * (1 + leak / leak.max(1, keepdims=True))
        best = toward[np.arange(len(toward)), np.where(fits, rank, np.inf).argmin(1)]
        others = np.matvec(toward, best) < np.cos(np.radians(SAME_DEG))
        return best, (fits & others).any(1)

    def _starts(self, modes: Complexes, hz: Floats, facing: Floats) -> Floats:
        entries = (modes @ modes.conj().mT).reshape(-1, 9).view(float)
        nearest = np.rint(np.clip(self.view.place(hz), 0, 1) * (FREQUENCIES - 1)).astype(int)
        leak = np.empty((len(modes), len(self.coarse)))
        for index in np.unique(nearest):
            leak[nearest == index] = entries[nearest == index] @ self._projectors[index].T
        leak[facing @ self.coarse.T < 0] = np.inf
        starts = []
        for _ in range(STARTS):
            starts.append(self.coarse[leak.argmin(1)])
            leak[starts[-1] @ self.coarse.T > np.cos(np.radians(APART_DEG))] = np.inf
        return np.stack(starts, 1)

    def _fit(self, toward: Floats, hz: Floats, modes: Complexes) -> _Trial:
        steering = self.pattern.steering(toward, hz)
        null, gram = null_vector(steering), steering.conj().mT @ steering
        wave = _solve(gram, steering.conj().mT @ modes)
        slopes = self.pattern.leaks(toward, hz)[1] @ wave
        residual = np.vecmat(null.conj(), modes)
        curvature = (slopes @ slopes.conj().mT).real
        step = _solve(curvature, np.matvec(slopes.conj(), residual).real[..., None])[..., 0]
        return _Trial(np.sum(abs(residual) ** 2, -1), step, curvature, wave, gram)

    def _in_view(self, toward: Floats) -> np.ndarray:
        edge = np.sin(
            np.radians(max(self.view.min_elevation_deg - EDGE_DEG, -90 * self.view.two_sided))
        )
        return np.asarray(toward @ self.view.pole >= edge)


def _solve(matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For Hermitian 2x2 matrices that may be singular."""
    size = np.einsum("...ii->...", matrices)[..., None, None]
    return np.linalg.solve(matrices + (1e-12 * size + 1e-150) * np.eye(2), columns)
