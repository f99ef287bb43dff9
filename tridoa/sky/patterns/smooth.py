"""The antennas' response to any direction and frequency, by cubic splines through a grid.

By reciprocity, antenna m gives the voltage h_m . E for a wave E from a direction, where h_m is the
far field that it would radiate that way. Nothing is conjugated. A factor common to the three
antennas says nothing about direction, so each frequency's own level and phase are taken out.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline, NdBSpline, make_interp_spline

from tridoa.sky.geometry import Floats, angles_deg, transverse
from tridoa.sky.patterns.grid import Complexes, Grid
from tridoa.sky.patterns.grid import null_vector as null_vector

DEGREE = 3
SAME_DEG = 0.05  # two NEC programs differ by less
POLE_MARGIN_DEG = 1.0  # nearer than this, a slope along phi would be mostly the solver's rounding


class Pattern:
    """Beyond the grid's frequencies and its range of theta, the nearest values hold."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        # A lossy ground changes as the root of the frequency, and so fastest at the low end.
        self.axes = np.sqrt(grid.frequency_hz), grid.theta_deg, grid.phi_deg

    @cached_property
    def _levelled(self) -> Complexes:
        field = self.grid.field
        flat = field.reshape(len(field), -1)
        turns = np.cumsum(np.angle([1, *np.vecdot(flat[:-1], flat[1:])]))
        factor = np.exp(-1j * turns) / np.sqrt(np.mean(np.abs(flat) ** 2, 1) * 3)
        return np.asarray(field * factor[:, None, None, None, None])

    @cached_property
    def _spline(self) -> NdBSpline:
        values, knots = self._levelled, []
        for axis, nodes in enumerate(self.axes):
            spline = _along(nodes, np.moveaxis(values, axis, 0), periodic=axis == 2)
            values = np.moveaxis(spline.c, 0, axis)
            knots.append(spline.t)
        return NdBSpline(tuple(knots), np.ascontiguousarray(values).view(np.float64), DEGREE)

    def steering(self, toward: ArrayLike, frequency_hz: ArrayLike) -> Complexes:
        """Voltages (..., antenna, 2) for unit fields along `transverse(toward)`."""
        return self._at(self._points(toward, frequency_hz))

    def leaks(self, toward: ArrayLike, frequency_hz: ArrayLike) -> tuple[Complexes, Complexes]:
        """How direction shows in the voltages.

        The first result is the unit null vector n (..., 3), with n . v = 0 for every wave from
        `toward`. The second (..., turn, 2) is n . v, per radian, for each unit field when the
        source turns along either of `transverse(toward)`.
        """
        points = self._points(toward, frequency_hz)
        points[..., 1] = np.clip(points[..., 1], POLE_MARGIN_DEG, 180 - POLE_MARGIN_DEG)
        null = null_vector(self._at(points))
        slopes = np.stack([self._at(points, (0, 1, 0)), self._at(points, (0, 0, 1))], -3)
        slopes[..., 1, :, :] /= np.sin(np.radians(points[..., 1, None, None]))
        return null, np.einsum("...a,...tap->...tp", null, slopes) * np.degrees(1)

    def response(self, toward: ArrayLike, frequency_hz: ArrayLike) -> Complexes:
        """Matrices (..., antenna, axis), with voltages = response @ field."""
        return self.steering(toward, frequency_hz) @ transverse(toward).mT

    def through(self, channels: Callable[[Floats], Complexes]) -> Pattern:
        """The pattern behind receivers whose matrices (..., 3, 3) depend on the frequency."""
        return _Behind(self, channels)

    def matches(self, other: Pattern, toward: Floats, band_hz: tuple[float, float]) -> bool:
        """Whether two solutions are of the same antennas, whatever their grids."""
        known_hz = self.grid.frequency_hz, other.grid.frequency_hz
        low, high = max(band_hz[0], *(hz[0] for hz in known_hz)), min(hz[-1] for hz in known_hz)
        hz = np.linspace(low, min(high, band_hz[1]), 24)[:, None]
        ours, theirs = (each.steering(toward, hz).reshape(len(hz), -1, 6) for each in (self, other))
        sizes = np.vecdot(ours, ours).real * np.vecdot(theirs, theirs).real
        unlike = 1 - abs(np.vecdot(ours, theirs)) ** 2 / sizes
        return low < high and bool(np.median(unlike.mean(1)) < np.radians(SAME_DEG) ** 2)

    def interpolation_error(self, axis: int) -> Floats:
        """At each point of the grid, about how far the splines along `axis` err, as a ratio.

        Every other value is predicted from the rest. With all, a cubic does 16 times better.
        """
        nodes, values = self.axes[axis], np.moveaxis(self._levelled, axis, 0)
        left_out = np.arange(1, len(nodes) - (axis != 2), 2)
        spline = _along(np.delete(nodes, left_out), np.delete(values, left_out, 0), axis == 2)
        true = values[left_out].reshape(*values[left_out].shape[:3], -1)
        guess = spline(nodes[left_out]).reshape(true.shape)
        sizes = np.vecdot(true, true).real * np.vecdot(guess, guess).real
        alike = np.abs(np.vecdot(true, guess)) ** 2 / np.maximum(sizes, 1e-300)
        error = np.sqrt(np.maximum(1 - alike, 0)) / 2 ** (spline.k + 1)
        nearest = np.minimum(np.arange(len(nodes)) // 2, len(left_out) - 1)
        return np.asarray(np.moveaxis(error[nearest], 0, axis))

    def _points(self, toward: ArrayLike, frequency_hz: ArrayLike) -> Floats:
        azimuth, elevation = angles_deg(toward)
        root, theta, phi = self.axes
        points = np.broadcast_arrays(
            np.clip(np.sqrt(np.abs(frequency_hz)), root[0], root[-1]),
            np.clip(90 - elevation, theta[0], theta[-1]),
            (azimuth - phi[0]) % 360 + phi[0],
        )
        return np.stack(points, -1)

    def _at(self, points: Floats, orders: tuple[int, int, int] = (0, 0, 0)) -> Complexes:
        return np.asarray(self._spline(points, nu=orders).view(np.complex128))


class _Behind(Pattern):
    def __init__(self, first: Pattern, channels: Callable[[Floats], Complexes]) -> None:
        super().__init__(first.grid)
        self.first, self.channels = first, channels

    def _at(self, points: Floats, orders: tuple[int, int, int] = (0, 0, 0)) -> Complexes:
        hz, place = np.unique(points[..., 0] ** 2, return_inverse=True)
        return np.asarray(self.channels(hz)[place] @ self.first._at(points, orders))


def _along(nodes: Floats, values: Complexes, periodic: bool) -> BSpline:
    """The spline along the first axis."""
    if periodic:
        nodes, values = np.append(nodes, nodes[0] + 360), np.concatenate([values, values[:1]])
    flat = np.ascontiguousarray(values).reshape(len(nodes), -1).view(np.float64)
    degree = min(DEGREE, len(nodes) - 1)
    # Solving for the identity, and then one product, is much faster than a solve for each column.
    identity = np.eye(len(nodes))
    if periodic:
        identity[-1] = identity[0]
    spline = make_interp_spline(nodes, identity, degree, bc_type="periodic" if periodic else None)
    coefficients = (spline.c @ flat).view(np.complex128).reshape(-1, *values.shape[1:])
    return BSpline(spline.t, coefficients, degree)
