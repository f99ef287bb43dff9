"""Directions on the sky. A direction points to the source; azimuth runs from +x towards +y."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def unit_vector(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Floats:
    """Unit vectors, with x, y and z on a new last axis."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    level = np.cos(elevation)
    x = level * np.cos(azimuth)
    vector = np.empty((*x.shape, 3), x.dtype)
    vector[..., 0], vector[..., 1], vector[..., 2] = x, level * np.sin(azimuth), np.sin(elevation)
    return vector


def angles_deg(vector: ArrayLike) -> tuple[Floats, Floats]:
    """Azimuth in [0, 360) and elevation of vectors of any length."""
    vector = np.asarray(vector, np.float64)
    x, y, z = vector[..., 0], vector[..., 1], vector[..., 2]
    # The second modulo catches a tiny negative angle, which the first rounds up to 360.
    return np.degrees(np.arctan2(y, x)) % 360 % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def transverse(toward: ArrayLike) -> Floats:
    """The unit vectors of rising colatitude and of rising azimuth, as columns (..., 3, 2)."""
    azimuth, elevation = angles_deg(toward)
    return np.stack([unit_vector(azimuth, elevation - 90), unit_vector(azimuth + 90, 0)], -1)


def axis_error_deg(a: ArrayLike, b: ArrayLike) -> Floats:
    """Great-circle angle between axes, so that k and -k count as the same."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    sine, cosine = np.linalg.norm(np.cross(a, b), axis=-1), np.abs((a * b).sum(-1))
    error: Floats = np.degrees(np.arctan2(sine, cosine))
    return error
