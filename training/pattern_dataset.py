"""Training examples for antennas with a pattern: noiseless sources, and their true directions.

The features describe a source by just the five numbers that it has. Noise therefore only moves them
to those of another source, and the network need not be shown any.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tridoa.estimator.pattern_constants import SIDE_OUTPUTS
from tridoa.estimator.reference.pattern import Local
from tridoa.sky.geometry import Floats, transverse
from tridoa.sky.patterns.grid import Complexes
from tridoa.sky.patterns.smooth import Pattern, null_vector
from tridoa.sky.patterns.view import View, in_cap

POLARISED_SHARE, LINEAR_SHARE = 0.7, 0.02
LOW_SHARE = 0.15  # of frequencies, drawn evenly in their logarithm
# Sources between the horizon and the view's edge: their density beside the view's, and most share.
BELOW_DENSITY, MAX_BELOW_SHARE = 0.25, 0.08
MAGNIFICATIONS = (1 / 30, 200)


class Targets(NamedTuple):
    """Vectors are on the axes of `Local`. In training these are tensors."""

    lever: Any  # (n, 4): `Local.lever`, row by row
    toward: Any  # (n, 3), on the same side as the normal
    null: Any  # (n, 2): the imaginary part b
    magnification: Any  # (n, 1): its logarithm
    behind: Any  # (n, 1): 1 if the source is on the side away from the normal, else 0
    polarisation: Any  # (n, 3): the wave's V, Q and U, less the corrected field's

    @classmethod
    def of(cls, table: Any) -> Targets:
        """From the columns of one array."""
        return cls._make(table[:, a:b] for a, b in pairwise((0, 4, 7, 9, 10, 11, 14)))

    def own(self, outputs: Any) -> Any:
        """Of a network's outputs, those of each source's side."""
        front, back = outputs[:, :SIDE_OUTPUTS], outputs[:, -SIDE_OUTPUTS:]
        return front + self.behind * (back - front)


class TrainingWaves(NamedTuple):
    """Single waves."""

    toward: Floats
    frequency_hz: Floats
    axial_ratio: Floats  # positive for right-hand waves
    tilt_rad: Floats
    degree: Floats

    @property
    def coherency(self) -> Complexes:
        """Of unit trace, on the axes `transverse(toward)`."""
        cos, sin, minor = np.cos(self.tilt_rad), np.sin(self.tilt_rad), 1j * self.axial_ratio
        jones = np.stack([cos - minor * sin, sin + minor * cos], 1) / abs(1 + minor)[:, None]
        degree = self.degree[:, None, None]
        pure = jones[:, :, None] * jones[:, None].conj()
        return np.asarray(degree * pure + (1 - degree) * np.eye(2) / 2)


def draw(pattern: Pattern, view: View, rng: np.random.Generator, count: int) -> TrainingWaves:
    """From linear to circular, and from fully polarised to unpolarised."""
    turn, height, place, ratio, tilt, degree, *kinds = rng.random((10, count))
    edge = -1 if view.two_sided else np.sin(np.radians(view.min_elevation_deg))
    below = kinds[0] < min(BELOW_DENSITY * edge / (1 - edge), MAX_BELOW_SHARE)  # none if edge < 0
    height = np.where(below, height * edge, edge + height * (1 - edge))
    low, high = view.band_hz
    sources = TrainingWaves(
        toward=in_cap(turn, (height + 1) / 2, view.pole, -90),
        frequency_hz=np.where(
            kinds[1] < LOW_SHARE, low * (high / low) ** place, low + place * (high - low)
        ),
        axial_ratio=(2 * ratio - 1) * (kinds[2] > LINEAR_SHARE),
        tilt_rad=np.pi * tilt,
        degree=np.where(kinds[3] < POLARISED_SHARE, 1, np.maximum(1.2 * degree - 0.2, 0)),
    )
    theta, known = np.degrees(np.arccos(sources.toward[:, 2])), pattern.grid.theta_deg
    return TrainingWaves._make(each[(theta > known[0]) & (theta < known[-1])] for each in sources)


def examples(pattern: Pattern, view: View, sources: TrainingWaves) -> tuple[Floats, Floats]:
    """The features, and the columns of `Targets`."""
    toward, hz = sources[:2]
    correction = np.linalg.inv(view.antennas.response_at(hz))
    steering = pattern.steering(toward, hz)
    corrected, coherency = correction @ steering, sources.coherency
    local = Local(corrected @ coherency @ corrected.conj().mT, view)
    toward = np.matvec(local.axes, toward)
    side = np.where(toward[:, 2:] < 0, -1, 1)
    corrected = local.axes @ corrected
    null = null_vector(corrected)
    null /= null[:, 2:] + 1e-12

    # The network solves Re(n C) = 0 within the plane. Noise along n disturbs that as noise along
    # the normal disturbs R k = 0, and `slope` takes the place of R in undoing it.
    weights = np.vecmat(null.conj(), local.axes @ correction)
    unit_null, leaks = pattern.leaks(*sources[:2])
    leaks *= np.vecdot(unit_null, weights)[:, None, None]
    slope = (leaks @ coherency @ corrected[:, :2].conj().mT).real
    real = local.matrix.real[:, :2, :2]
    undone = _adjugate(slope)
    noise = np.sum(abs(weights) ** 2, 1)
    noise /= np.sum(abs(np.vecmat(local.axes[:, 2], correction)) ** 2, 1)
    magnification = (
        noise * np.sum(undone * (real @ undone), (1, 2)) * abs(np.linalg.det(real))
    ) / (np.linalg.det(slope) ** 2 * np.trace(real, axis1=1, axis2=2) + 1e-300)

    across = local.axes_across(sources.toward * side) @ transverse(sources.toward)
    (along, cross), (_, aside) = np.moveaxis(across @ coherency @ across.mT, 0, -1)
    targets = np.column_stack(
        [
            local.lever.reshape(-1, 4),
            toward * side,
            np.clip(null[:, :2].imag, -2, 2),
            np.log(np.clip(magnification, *MAGNIFICATIONS)),
            side < 0,
            -2 * cross.imag - local.v,
            (along - aside).real - local.q.real,
            2 * cross.real - local.q.imag,
        ]
    )
    return local.features(view.place(hz)), targets


def _adjugate(matrices: Floats) -> Floats:
    return matrices[:, ::-1, ::-1].mT * [[1, -1], [-1, 1]]
