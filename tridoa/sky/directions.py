"""The two directions of a row or an emitter, as vectors. The second is NaN if there is none."""

from __future__ import annotations

import numpy as np

from tridoa.results.columns import Block
from tridoa.sky.geometry import Floats, angles_deg, unit_vector

Frame = tuple[str, str]  # the columns of a longitude and a latitude
ANTENNAS, SKY = ("azimuth_deg", "elevation_deg"), ("ra_deg", "dec_deg")


def directions(table: Block, frame: Frame = ANTENNAS) -> Floats:
    """Unit vectors (..., 2, 3)."""
    ends = [unit_vector(*(table[which + name] for name in frame)) for which in ("", "other_")]
    return np.stack(ends, -2)


def set_directions(table: Block, frame: Frame, vectors: Floats) -> None:
    """The reverse of `directions`."""
    for name, angles in zip(frame, angles_deg(vectors), strict=True):
        table[name], table[f"other_{name}"] = angles[..., 0], angles[..., 1]


def angle_deg(a: Floats, b: Floats) -> Floats:
    """The great-circle angle between unit vectors."""
    half_chord = np.linalg.norm(a - b, axis=-1) / 2
    return np.asarray(2 * np.degrees(np.arcsin(half_chord.clip(max=1))))


def nearest_deg(a: Floats, b: Floats) -> Floats:
    """The least angle between any of the directions (..., m, 3) and any of (..., n, 3)."""
    angles = angle_deg(a[..., :, None, :], b[..., None, :, :])
    return np.asarray(np.fmin.reduce(angles, (-2, -1)))
