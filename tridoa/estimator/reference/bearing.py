"""The reference's directions: from the float network, or from any other method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats

FEATURE_PEAK = 0.98  # the network was trained on features of this size
_AXES = np.eye(3)
# Places in a flattened matrix: of the features, and of a, b, c and d in each cofactor a b - c d.
_FEATURES, _PLACES = np.array([0, 4, 8, 1, 2, 5]), np.arange(9).reshape(3, 3)
_COFACTORS = np.array([np.roll(_PLACES, n, (0, 1)).ravel() for n in (2, 1, (2, 1), (1, 2))])


@dataclass(frozen=True)
class Bearing:
    """What a method finds. Only antennas with a pattern need more than the first two."""

    normal: Floats  # unit vectors across the plane that the corrected field spans
    toward: Floats  # unit vectors to the source
    off_plane: Floats | None = None  # the power that no single wave explains, if that is not l3
    variance: Floats | float = 0  # the method's own, in radians squared
    magnification: Floats | float = 1  # of the normal's variance, on its way to `toward`
    certainty: Floats | float = 1  # a margin, below 0 if another direction would look the same
    # The wave's coherency (n, 3, 3), of unit trace, if that is not the corrected field's.
    wave: Complexes | None = None
    behind: Bearing | None = None  # the solution on the plane's other side, if a pattern has one

    @classmethod
    def along(cls, axes: Floats, pole: ArrayLike) -> Bearing:
        """For vectors of any length and either sign."""
        normal = axes / np.sqrt(np.vecdot(axes, axes)[:, None] + 1e-300)
        return cls(normal, np.where(normal.dot(pole)[:, None] < 0, -normal, normal))


def margin(limit: Any, value: Any) -> Any:
    """How far a value stays under its limit: from 1, through 0 where they are equal, to -1."""
    return (limit - value) / (abs(limit) + abs(value) + 1e-300)


def folded(real: Floats) -> tuple[Floats, Floats]:
    """The network's features (n, 6), and the signed permutations (n, 3, 3) that made them.

    They are the adjugate, about k k^T, with its axes turned so that 0 <= kx <= ky <= kz.
    """
    a, b, c, d = real.reshape(-1, 9).T[_COFACTORS]
    adjugate = (a * b - c * d).T.reshape(-1, 3, 3)
    turn = _AXES[adjugate.diagonal(0, 1, 2).argsort(kind="stable")]
    last_column = turn @ adjugate @ turn[:, 2, :, None]
    turn[:, :2] *= 1.0 - 2.0 * (last_column[:, :2] < 0)
    features = (turn @ adjugate @ turn.mT).reshape(-1, 9).take(_FEATURES, 1)
    features = np.minimum(features, features[:, 2:3])
    return FEATURE_PEAK * features / (np.abs(features[:, 2:3]) + 1e-300), turn


def of_short_antennas(
    real: Floats, pole: ArrayLike, predict: Callable[[Floats], Floats]
) -> Bearing:
    """The float network's estimate of the least eigenvector."""
    features, turn = folded(real)
    return Bearing.along((predict(features)[:, None] @ turn)[:, 0], pole)
