"""A correction that changes smoothly with frequency, and its fit to sources in known directions.

    C(f) = P(f) diag(exp(jw delay))

P is a matrix of polynomials. A factor common to all of C is free, so any denominator can be
multiplied away: polynomials hold the response of every lumped circuit exactly, resonances
included, and the delays hold the cables. P is either `separate`, a constant matrix times a
polynomial for each channel, or else free in every entry, as changing cross-talk needs.

The misfit is that of `fit`: for each source, |n V|^2 / |n|^2 with n = k^T C and S = V V^H.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats

MAX_STEPS = 60
SETTLED = 1e-3  # share of the misfit that a step must remove
LINEAR_PASSES = 3


class CurveSamples(NamedTuple):
    """One for each direction and frequency at which a source was seen, by rising frequency."""

    frequency_hz: Floats
    direction: NDArray[np.intp]  # equal for samples that share one listed direction
    toward: Floats  # (n, 3)
    matrix: Complexes  # (n, 3, 3) of the voltages, with a trace of 1
    modes: Complexes  # (n, 3, 2): V, the signal's part of that matrix
    weight: Floats  # 1 / variance

    def take(self, which: Any) -> CurveSamples:
        return CurveSamples(*(column[which] for column in self))

    @property
    def equations(self) -> int:
        """Real ones: a polarised source gives two, and any other four."""
        second = (abs(self.modes[..., 0]) ** 2).sum(-1)
        return 2 * (len(second) + int((second > 0.05).sum()))


@dataclass(frozen=True)
class Curve:
    """C(f) = mixing @ sum(T_d(x) * terms[d]) * exp(j x lag), with x from -1 to 1 over the span."""

    span_hz: tuple[float, float]
    terms: Complexes  # (degree + 1, 3, 3), and diagonal if `mixing` is given
    mixing: Complexes | None
    lag: Floats  # (3,) radians over half the span; the first stays 0

    @property
    def degree(self) -> int:
        return len(self.terms) - 1

    @property
    def delay_s(self) -> Floats:
        return self.lag / (np.pi * (self.span_hz[1] - self.span_hz[0]))

    def at(self, frequency_hz: Floats) -> Complexes:
        """The correction (n, 3, 3)."""
        x = place(frequency_hz, self.span_hz)
        inner = np.tensordot(chebvander(x, self.degree), self.terms, 1)
        inner = inner * np.exp(1j * x[:, None, None] * self.lag)
        return np.asarray(inner if self.mixing is None else self.mixing @ inner)

    def slopes(self, frequency_hz: Floats, left: Floats) -> Complexes:
        """The derivatives (n, unknowns, 3) of left @ C by each complex unknown, the lags last."""
        x, eye = place(frequency_hz, self.span_hz), np.eye(3)
        basis, turn = chebvander(x, self.degree), np.exp(1j * x[:, None] * self.lag)
        parts: list[NDArray[Any]]
        if self.mixing is None:
            parts = [basis[:, :, None, None] * (left[:, :, None] * turn[:, None])[:, None]]
        else:
            gains = basis @ self.terms.diagonal(axis1=1, axis2=2) * turn
            parts = [basis[:, :, None] * (left @ self.mixing * turn)[:, None]]
            parts.append(left[:, :, None] * gains[:, None])
        parts.append(1j * x[:, None] * (left[:, None] @ self.at(frequency_hz))[:, 0])
        # Each unknown lies in one column of C, and so moves one channel alone.
        return np.concatenate([(p[..., None] * eye).reshape(len(x), -1, 3) for p in parts], 1)

    def moved(self, step: Complexes) -> Curve:
        """With a step added to the unknowns, in the order of `slopes`."""
        lag = self.lag + step[-3:].real - step[-3].real
        if self.mixing is None:
            return replace(self, terms=self.terms + step[:-3].reshape(-1, 3, 3), lag=lag)
        terms = self.terms + step[:-12].reshape(-1, 3, 1) * np.eye(3)
        return Curve(self.span_hz, terms, self.mixing + step[-12:-3].reshape(3, 3), lag)

    def reshaped(self, degree: int, separate: bool) -> Curve:
        """The nearest curve of another form, scaled so that its unknowns are about 1."""
        terms = self.terms if self.mixing is None else self.mixing @ self.terms
        terms = np.concatenate([terms, np.zeros((degree, 3, 3), np.complex128)])[: degree + 1]
        terms *= float(np.sqrt(3) / np.linalg.norm(terms))
        if not separate:
            return Curve(self.span_hz, terms, None, self.lag)
        columns, sizes, gains = np.linalg.svd(terms.transpose(2, 1, 0))
        diagonal = (sizes[:, :1] * gains[:, 0]).T[..., None] * np.eye(3)
        return Curve(self.span_hz, diagonal, columns[..., 0].T, self.lag)


def unknowns(degree: int, separate: bool) -> int:
    """Real ones, less the common factor."""
    return 2 * (6 + 3 * (degree + 1) - 1 if separate else 9 * (degree + 1) - 1) + 2


def place(frequency_hz: Floats, span_hz: tuple[float, float]) -> Floats:
    """From -1 to 1 over the span."""
    return (2 * frequency_hz - sum(span_hz)) / (span_hz[1] - span_hz[0])


def misfits(correction: Complexes, samples: CurveSamples) -> Floats:
    """Each sample's weighted misfit, for one correction or one for each."""
    normal = samples.toward[:, None] @ correction
    square = (abs(normal @ samples.modes) ** 2).sum((1, 2)) / (abs(normal) ** 2).sum((1, 2))
    return np.asarray(samples.weight * square)


def linearised(curve: Curve, samples: CurveSamples) -> tuple[Floats, Floats]:
    """The Jacobian (n, 4, real unknowns) and the residuals (n, 4), both weighted."""
    normal = samples.toward[:, None] @ curve.at(samples.frequency_hz)
    length = np.linalg.norm(normal, axis=-1, keepdims=True)
    normal, modes = normal / length, samples.modes * np.sqrt(samples.weight)[:, None, None]
    residual = normal @ modes
    # A change along n itself alters nothing.
    across = (modes - normal.conj().mT @ residual) / length
    slopes = (curve.slopes(samples.frequency_hz, samples.toward) @ across).mT
    jacobian = as_real(slopes)
    return (
        np.concatenate([jacobian.real, jacobian.imag], 1),
        np.concatenate([residual[:, 0].real, residual[:, 0].imag], 1),
    )


def as_real(slopes: Complexes) -> Complexes:
    """Derivatives by the unknowns' real parts and then, but for the lags, their imaginary ones."""
    return np.concatenate([slopes, 1j * slopes[..., :-3]], -1)


def refined(curve: Curve, samples: CurveSamples) -> tuple[Curve, float]:
    """The nearest minimum of the misfit, and its value, by Levenberg and Marquardt's method."""
    misfit, damping = misfits(curve.at(samples.frequency_hz), samples).sum(), 1e-5
    for _ in range(MAX_STEPS):
        jacobian, residual = linearised(curve, samples)
        jacobian = jacobian.reshape(residual.size, -1)
        normal, pull = jacobian.T @ jacobian, -jacobian.T @ residual.ravel()
        ridge, count = np.eye(len(pull)) * normal.diagonal().mean(), (len(pull) + 3) // 2
        while damping < 1e3:
            step = np.linalg.solve(normal + damping * ridge, pull)
            tried = curve.moved(step[:count] + 1j * np.append(step[count:], np.zeros(3)))
            if (left := misfits(tried.at(samples.frequency_hz), samples).sum()) < misfit:
                break
            damping *= 10
        else:
            break
        settled = left > (1 - SETTLED) * misfit
        curve, misfit, damping = tried, left, max(damping / 30, 1e-11)
        if settled:
            break
    return curve, float(misfit)


def linear(samples: CurveSamples, span_hz: tuple[float, float], degree: int, lag: Floats) -> Curve:
    """A free curve with these lags, from an eigenvector, and so with no need of a guess."""
    from scipy.linalg import eigh

    curve = Curve(span_hz, np.zeros((degree + 1, 3, 3), complex), None, lag)
    normals = curve.slopes(samples.frequency_hz, samples.toward)[:, :-3]
    residuals, share = normals @ samples.modes, samples.weight
    for _ in range(LINEAR_PASSES):  # each takes |n| from the one before
        rows = [(p * np.sqrt(share)[:, None, None]).mT for p in (residuals, normals)]
        misfit, size = (r.conj().T @ r for r in (r.reshape(-1, r.shape[-1]) for r in rows))
        size += 1e-9 * size.trace().real * np.eye(len(size))
        terms = eigh(misfit, size, subset_by_index=[0, 0])[1][:, 0]
        square = (abs(terms @ normals) ** 2).sum(-1)
        share = samples.weight / (square + 1e-4 * square.mean())
    return replace(curve, terms=terms.reshape(-1, 3, 3))
