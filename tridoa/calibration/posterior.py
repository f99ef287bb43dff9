"""One Gauss-Newton step of a fit whose noise, listed directions and prior are all of unknown size.

The samples of one listed direction share its error, so its two angles are unknowns too. They are
eliminated, and the three sizes are those that make the data likeliest.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats

NOISE_SCALES = 1.6 ** np.arange(-1, 14)
LISTED_ERRORS = np.radians([0.03, 0.06, 0.12, 0.25, 0.5, 1, 2])  # of each angle


class Posterior(NamedTuple):
    step: Floats
    covariance: Floats
    cost: float  # twice the negative logarithm of the evidence


def posterior(
    residual: Complexes,
    slopes: Complexes,
    turns: Complexes,
    direction: NDArray[np.intp],
    priors: Sequence[tuple[Floats, Floats]],
) -> Posterior:
    """For residuals (n,) of unit noise, and their slopes by the unknowns and by their two angles.

    Each prior is the step to the unknowns' mean, and their spread.
    """
    columns = np.column_stack([slopes, residual])
    whole = (columns.conj().T @ columns).real
    shared = np.zeros((direction.max() + 1, 2, 2 + columns.shape[1]))
    np.add.at(shared, direction, (turns.conj()[..., None] * np.c_[turns, columns][:, None]).real)
    strengths, axes = np.linalg.eigh(shared[..., :2])
    strengths, coupling = strengths.ravel(), (axes.mT @ shared[..., 2:]).reshape(-1, len(whole))
    found = []
    for scale, listed in product(NOISE_SCALES, LISTED_ERRORS):
        ratio = (listed / scale) ** 2
        normal = (whole - coupling.T / (strengths + 1 / ratio) @ coupling) / scale**2
        volume = 4 * len(residual) * np.log(scale) + np.log1p(strengths * ratio).sum()
        for towards, spread in priors:
            precision = normal[:-1, :-1] * np.outer(spread, spread) + np.eye(len(spread))
            pull = towards / spread - normal[:-1, -1] * spread
            inverse = np.linalg.inv(precision)
            misfit = normal[-1, -1] + np.sum((towards / spread) ** 2) - pull @ inverse @ pull
            cost = misfit + volume + np.linalg.slogdet(precision)[1]
            found.append(
                Posterior(spread * (inverse @ pull), inverse * np.outer(spread, spread), cost)
            )
    return min(found, key=lambda each: each.cost)
