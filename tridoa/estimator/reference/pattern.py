"""The float reference's direction for antennas with a pattern. Training takes its features here.

`estimator/pattern.py` has the equations. Only the constants are shared with it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tridoa.estimator import pattern_constants as constants
from tridoa.estimator.reference.bearing import Bearing, margin
from tridoa.sky.geometry import Floats
from tridoa.sky.patterns.grid import Complexes
from tridoa.sky.patterns.view import View, frame

TINY = 1e-300


class Local:
    """Corrected matrices (n, 3, 3) on their own `axes`: two in their plane, then its normal."""

    def __init__(self, matrix: Complexes, view: View) -> None:
        first, second, up = frame(constants.TWO_SIDED_POLE if view.two_sided else view.pole)
        k = np.linalg.eigh(matrix.real)[1][..., 0]
        k *= np.where(k @ up < 0, -1, 1)[:, None]
        self.position, self.height = k @ first + 1j * (k @ second), k @ up
        e1 = first - (k + up) * (self.position.real / (1 + self.height))[:, None]
        self.axes = np.stack([e1, np.cross(k, e1), k], 1)
        self.matrix = local = self.axes @ matrix @ self.axes.mT

        self.l3 = local[:, 2, 2].real
        self.signal = (local[:, 0, 0] + local[:, 1, 1]).real - 2 * self.l3
        q = (local[:, 0, 0] - local[:, 1, 1]).real + 2j * local[:, 0, 1].real
        v = -2 * local[:, 0, 1].imag
        polarised = np.sqrt(constants.POLARISED_WEIGHT) * np.hypot(abs(q), v)
        scale = np.maximum(abs(self.signal), polarised) + TINY
        self.q, self.v = q / scale, v / scale
        self.degree = np.hypot(abs(self.q), self.v)
        self.unpolarised = 1 - self.degree**2
        self.area = self.v**2 + np.maximum(self.unpolarised, 0)

    def features(self, place: Floats) -> Floats:
        """The network's inputs, for frequencies that run from 0 to 1 across its band."""
        p, q, place = self.position, self.q, np.clip(place, 0, 1)
        softening = constants.FEATURE_SOFTENING
        leverage = 2 * np.sqrt(softening) * self.v / (self.area + softening)
        terms = [p, self.height, p**2, q, self.v, self.unpolarised, leverage]
        terms += [leverage * each for each in (q, p, q * p.conj(), q * p.conj() ** 2)]
        terms += [place, np.sqrt(place + constants.ROOT_OFFSET)]
        parts = [(t.real, t.imag) if np.iscomplexobj(t) else (t,) for t in terms]
        columns: list[Floats] = [each for part in parts for each in part]
        return np.stack(columns, 1) * constants.FEATURE_SCALE

    def axes_across(self, toward: Floats) -> Floats:
        """The two axes of the plane (n, 2, 3), tilted to lie across directions near the normal."""
        first = self.axes[:, 0] - np.vecdot(self.axes[:, 0], toward)[:, None] * toward
        first /= np.linalg.norm(first, axis=1, keepdims=True) + TINY
        return np.stack([first, np.cross(toward, first)], 1)

    @property
    def lever(self) -> Floats:
        """Matrices (n, 2, 2) that give the null vector's real part from its imaginary part."""
        q, u = self.q.real, self.q.imag
        turned = np.array([[u, 1 - q], [-1 - q, -u]]) * self.v / (self.area + constants.SOFTENING)
        return np.asarray(np.moveaxis(turned, -1, 0))


def bearing(
    matrix: Complexes, frequency_hz: Floats, view: View, predict: Callable[[Floats], Floats]
) -> Bearing:
    """From matrices that `view.antennas` has corrected."""
    local, place = Local(matrix, view), view.place(frequency_hz)
    outputs, width = predict(local.features(place)), constants.SIDE_OUTPUTS
    in_band = 1 - (abs(place - 0.5) - 0.5) / constants.PLACE_MARGIN
    if outputs.shape[1] <= width:
        return _side(local, outputs, in_band, lambda toward: np.copysign(1, toward @ view.pole))
    behind = _side(local, outputs[:, width:], in_band, lambda toward: -np.ones(len(toward)))
    front = _side(local, outputs[:, :width], in_band, lambda toward: np.ones(len(toward)))
    return replace(front, behind=behind)


def _side(
    local: Local, outputs: Floats, in_band: Floats, sign: Callable[[Floats], Floats]
) -> Bearing:
    """From one side's outputs. `sign` says whether each direction is to be turned round."""
    a, b = outputs[:, :2], outputs[:, 2:4]
    error, magnification, *changes = constants.OUTPUT_GAIN * outputs.T[4:]
    m = np.matvec(local.lever, b)
    toward = np.vecmat(np.c_[a + m, np.ones(len(a))], local.axes)
    toward /= np.linalg.norm(toward, axis=1, keepdims=True)
    variance = (constants.ERROR_UNIT * (1 + error) ** constants.ERROR_POWER) ** 2

    null = np.c_[m + 1j * b, np.ones(len(a))]
    leak = np.einsum("ni,nij,nj->n", null, local.matrix, null.conj()).real
    unpolarised = local.signal / 2 * local.unpolarised / (local.area + constants.SOFTENING)
    allowed = constants.NULL_SIGMAS**2 * variance * abs(unpolarised)
    # Softening leaves m short of its best value, and so a little of the wave along n.
    short = constants.SOFTENING / (local.area + constants.SOFTENING)
    allowed += np.einsum("ni,nij,nj->n", b, local.matrix.real[:, :2, :2], b) * short**2

    v = local.v + changes[0]
    if len(changes) == 3:
        q = local.q + changes[1] + 1j * changes[2]
    else:
        linear = np.sqrt(np.maximum((local.degree + changes[1]) ** 2 - v**2, 0))
        q = linear * np.exp(1j * np.angle(local.q))
    coherency = np.array([[1 + q.real, q.imag - 1j * v], [q.imag + 1j * v, 1 - q.real]]) / 2
    axes = local.axes_across(toward)
    return Bearing(
        normal=local.axes[:, 2],
        toward=toward * sign(toward)[:, None],
        off_plane=(leak - allowed) / np.sum(abs(null) ** 2, 1),
        variance=variance,
        magnification=(1 + magnification) ** constants.MAGNIFICATION_POWER,
        certainty=np.minimum(margin(constants.MAX_ERROR**2, variance), np.maximum(in_band, -1)),
        wave=axes.mT @ np.moveaxis(coherency, -1, 0) @ axes,
    )


def misfit_variance(matrix: Complexes, frequency_hz: Floats, view: View) -> Floats:
    """The error, in radians squared, of any method that has only the best 3x3 correction."""
    local = Local(matrix, view)
    share = np.interp(frequency_hz, view.antennas.frequency_hz, view.misfit)
    return np.asarray(2 * share / (local.area + constants.SOFTENING))
