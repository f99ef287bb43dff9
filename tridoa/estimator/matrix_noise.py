"""The noise in a spectral matrix that has no quiet bins beside it, from its own eigenvalues.

One wave has two polarisations at most, so it never reaches the least eigenvalue. If the second is
no larger than chance allows, the wave is polarised, and that one is noise as well.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.estimator.false_alarm import FALSE_COHERENCE, FALSE_FLAGS, UNEQUAL_NOISE
from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats

UNEVEN = 4  # a channel may have this many times the least noise before that counts as a source
FEW = 3  # noise that is measured from n spectra is raised by this / n^2, for its own error


class Noise(NamedTuple):
    """In each channel, or with a background as a multiple of that."""

    level: Floats
    most: Floats  # that any mixture of the channels may have


def of_unknown(matrices: Complexes, spectra: Floats, imbalance: float) -> Noise:
    """For channels whose noise is equal to within the ratio `imbalance`.

    Fewer than three spectra cannot show their noise, so all their power is taken for noise.
    """
    least, second, first = np.maximum(np.linalg.eigvalsh(matrices), 0).T
    is_polarised = second <= least * imbalance * _chance_ratio(spectra)
    freedom = np.maximum(spectra - np.where(is_polarised, 1, 2), 1)
    level = np.where(is_polarised, (least + second) / 2, least) * spectra / freedom
    level = np.where(spectra < 3, first, level * (1 + FEW / freedom**2))
    return Noise(level, np.clip(second, level, UNEVEN * level))


def over_background(matrices: Complexes, background: Complexes) -> Noise:
    """As a multiple of the background, and never less than that."""
    whitening = np.linalg.inv(np.linalg.cholesky(background))
    level = np.maximum(np.linalg.eigvalsh(whitening @ matrices @ whitening.conj().mT)[:, 0], 1)
    return Noise(level, level)


def spans_a_plane(
    matrices: Complexes, correction: Complexes, spectra: Floats, level: Floats
) -> NDArray[np.bool_]:
    """Whether unequal noise in the channels, alone or beside a linear wave, is ruled out.

    Noise alone makes det C near the product of the powers. Beside a linear wave it makes no
    circular polarisation, and leaves Cxy Cyz Czx positive. `level` is that of `of_unknown`.
    """
    from scipy.special import gammainccinv

    sizes = np.sqrt(np.maximum(np.einsum("nii->ni", matrices).real, 1e-290))
    unit, freedom = matrices / sizes[:, None] / sizes[..., None], np.maximum(spectra - 2, 1e-9)
    coherent = np.linalg.det(unit).real < np.exp(-gammainccinv(3, FALSE_COHERENCE) / freedom)
    cross = unit[:, [0, 1, 2], [1, 2, 0]]
    two_modes = (cross.prod(1).real < 0) & (abs(cross).min(1) ** 2 * spectra > -np.log(FALSE_FLAGS))

    field = correction @ matrices @ correction.conj().mT
    strengths, axes = np.linalg.eigh(field.real)
    (d2, d1), normal = (strengths[:, 1:] - strengths[:, :1]).T, axes[:, None, :, 0]
    through = np.sum(abs(normal @ correction) ** 2, (1, 2))  # of the noise, along the normal
    strong = d2 > (UNEQUAL_NOISE - 1) * level * through * (1 + 2 / np.sqrt(spectra))
    spin = np.sum(field.imag[:, [1, 2, 0], [2, 0, 1]] * normal[:, 0], 1)
    most = np.clip(np.linalg.eigvalsh(matrices)[:, 1], level, UNEQUAL_NOISE * level) * through
    circular = spin / np.maximum(d1, 1e-290) * spin * spectra > -np.log(FALSE_COHERENCE) * most
    return np.asarray(coherent & (strong | circular | two_modes))


def _chance_ratio(spectra: Floats) -> Floats:
    """What the ratio of two eigenvalues of noise, beside one of a wave, seldom exceeds.

    The square of their difference over their sum has the distribution Beta(3 / 2, K - 2).
    """
    from scipy.special import betainccinv

    distinct, which = np.unique(np.maximum(spectra, 3), return_inverse=True)
    contrast = np.sqrt(betainccinv(1.5, distinct - 2, FALSE_FLAGS))
    return np.asarray(((1 + contrast) / (1 - contrast))[which])
