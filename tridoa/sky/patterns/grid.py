"""Far fields on a grid of frequency and direction, however a solver happened to list them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.sky.geometry import Floats

Complexes = NDArray[np.complex128]
Ground = Literal["none", "perfect", "finite"]

FORMAT = 1
MAX_POINTS = 2_000_000  # of one antenna: 2 degrees by 2 over the whole sphere, at 120 frequencies
AXES = ("frequency_hz", "theta_deg", "phi_deg")
COMPONENTS = ("e_theta", "e_phi")
ANGLE_DECIMALS = 2  # as NEC prints them
MAX_POLE_SPREAD = 0.05  # of the RMS field; a solver's own is its rounding


class Samples(NamedTuple):
    """One antenna's far field at each of n points, in any order."""

    frequency_hz: Floats
    theta_deg: Floats  # from +z
    phi_deg: Floats  # from +x towards +y
    field: Complexes  # (n, 2): along theta and phi, for a time factor exp(+jwt)


@dataclass(frozen=True, eq=False)
class Grid:
    """The three antennas on rising axes, with theta in [0, 180] and phi in [0, 360)."""

    frequency_hz: Floats
    theta_deg: Floats
    phi_deg: Floats
    field: Complexes  # (frequency, theta, phi, antenna, component)
    ground: Ground = "none"  # as far as its file says

    @classmethod
    def of(cls, antennas: Sequence[Samples], names: Sequence[str], ground: Ground = "none") -> Grid:
        """`names` are what a message calls the antennas."""
        parts = []
        for samples, name in zip(antennas, names, strict=True):
            try:
                parts.append(_gridded(samples))
            except TridoaError as error:
                raise TridoaError(f"{name}: {error}") from None
        axes = parts[0][0]
        for (others, _), name in zip(parts, names, strict=True):
            for key, ours, theirs in zip(AXES, axes, others, strict=True):
                if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-6, 0):
                    raise TridoaError(
                        f"{names[0]} and {name} disagree in {key}: "
                        f"{_describe(ours)} against {_describe(theirs)}"
                    )
        return cls(axes[0], axes[1], axes[2], np.stack([field for _, field in parts], -2), ground)

    @property
    def over_soil(self) -> bool:
        """A table need not state it: any finite ground cancels the field along the horizon."""
        at_horizon = abs(self.field[:, -1]).max() < 1e-3 * abs(self.field).max()
        return self.ground == "finite" or bool(self.theta_deg[-1] == 90 and at_horizon)

    def save(self, path: Path) -> None:
        """Write the `.npz` table that `instrument.patterns` can name."""
        e_theta, e_phi = np.moveaxis(self.field.astype(np.complex64), (4, 3), (0, 1))
        np.savez(
            path,
            format=FORMAT,
            frequency_hz=self.frequency_hz,
            theta_deg=self.theta_deg,
            phi_deg=self.phi_deg,
            e_theta=e_theta,
            e_phi=e_phi,
            ground=self.ground,
        )


def null_vector(steering: Complexes) -> Complexes:
    """The unit weights (..., 3) that cancel both columns of `steering`."""
    null = np.cross(steering[..., 0], steering[..., 1])
    return np.asarray(null / (np.linalg.norm(null, axis=-1, keepdims=True) + 1e-300))


def _describe(axis: Floats) -> str:
    return f"{len(axis)} values from {axis[0]:g} to {axis[-1]:g}"


def _gridded(samples: Samples) -> tuple[list[Floats], Complexes]:
    if not len(samples.field):
        raise TridoaError("it holds no pattern")
    if not all(np.isfinite(column).all() for column in samples):
        raise TridoaError("the pattern holds a value that is missing or not finite")
    if samples.frequency_hz.min() <= 0:
        raise TridoaError("frequencies must be above 0")
    *columns, field = _on_the_sphere(samples)
    axes, indices = zip(
        *(np.unique(column, return_inverse=True) for column in columns), strict=True
    )
    shape = tuple(map(len, axes))
    if np.prod(shape, dtype=float) > 2 * MAX_POINTS:
        raise TridoaError("the points do not lie on a grid of frequency, theta and phi")
    gridded = np.full((*shape, 2), np.nan, np.complex128)
    # Of repeated points the first is kept, so that a copy at a pole never replaces an original.
    first = np.unique(np.ravel_multi_index(indices, shape), return_index=True)[1]
    gridded[tuple(index[first] for index in indices)] = field[first]

    def place(frequency: int, theta: int, phi: int) -> str:
        return f"{axes[0][frequency]:g} Hz, theta {axes[1][theta]:g} and phi {axes[2][phi]:g}"

    for hole in np.argwhere(np.isnan(gridded[..., 0]))[:1]:
        raise TridoaError(f"the grid has no point at {place(*hole)}; is the file cut short?")
    largest = np.abs(gridded).max((1, 2, 3))
    if not largest.all():
        raise TridoaError(f"the field is 0 everywhere at {axes[0][largest.argmin()]:g} Hz")
    clashes = np.abs(gridded[indices] - field).max(1) > 0.01 * largest[indices[0]]
    for clash in np.flatnonzero(clashes)[:1]:
        where = place(*(index[clash] for index in indices))
        raise TridoaError(f"it gives two different fields at {where}")
    _check_poles(axes[1], axes[2], gridded)
    return list(axes), gridded


def _check_poles(theta_deg: Floats, phi_deg: Floats, field: Complexes) -> None:
    """A pole is one direction, so every phi must give the same vector there.

    Most other conventions of angle, component, phase or scale break that.
    """
    level = np.sqrt(np.mean(np.abs(field) ** 2, (1, 2, 3)))
    cos, sin = np.cos(np.radians(phi_deg)), np.sin(np.radians(phi_deg))
    for pole in np.flatnonzero(theta_deg % 180 == 0):
        outward = field[:, pole, :, 0] * np.cos(np.radians(theta_deg[pole]))
        around = field[:, pole, :, 1]
        vectors = np.stack([outward * cos - around * sin, outward * sin + around * cos], -1)
        spread = np.sqrt(np.mean(vectors.var(1), -1)) / level
        if spread.max() > MAX_POLE_SPREAD:
            raise TridoaError(
                f"at theta {theta_deg[pole]:g}, which is one direction, the field changes with "
                f"phi by {100 * spread.max():.0f} %; check that theta runs from +z and phi from +x "
                "to +y, that the components lie along those two, that magnitudes are fields and "
                "not gains or decibels, and the unit of phase"
            )


def _on_the_sphere(samples: Samples) -> Samples:
    """A cut may run through a pole, to a negative theta. Both unit vectors then point backwards."""
    frequency, theta, phi, field = samples
    theta = theta.round(ANGLE_DECIMALS) % 360
    beyond = theta > 180
    theta = np.where(beyond, 360 - theta, theta).round(ANGLE_DECIMALS)
    phi, field = phi + 180 * beyond, np.where(beyond[:, None], -field, field)
    if beyond.any():  # such a cut lists its pole once, for both of its halves
        pole = np.flatnonzero(theta % 180 == 0)
        frequency, theta = np.append(frequency, frequency[pole]), np.append(theta, theta[pole])
        phi, field = np.append(phi, phi[pole] + 180), np.vstack([field, -field[pole]])
    phi = (phi.round(ANGLE_DECIMALS) % 360).round(ANGLE_DECIMALS)
    return Samples(frequency, theta, phi, field)
