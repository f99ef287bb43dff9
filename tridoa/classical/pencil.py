"""Estimators that fit tones to the samples themselves, by the matrix pencil method.

Both take `frames` (integrations, snapshots, length, 3), the tones' rough `frequency_cycles`
(integrations, tones) and optionally the `response` (integrations, tones, 3, 3) at each tone. They
return directions (integrations, tones, 3).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.classical.matrix import Matrices, svd, without_noise
from tridoa.sky.geometry import Floats

PULL_BINS = 2  # a pole further than this from a tone belongs to something else
CHANNELS_AT_ONCE = 12


def mpm(frames: NDArray[Any], frequency_cycles: Floats, response: Matrices | None = None) -> Floats:
    """Daldorff et al. (2009) and Chen et al. (2010): the normal to each tone's ellipse.

    The pencil gives the frequencies, least squares the complex amplitude a of each snapshot, and
    the direction is along Re a x Im a. Several snapshots are fitted with one plane.
    """
    series = _series(frames)
    amplitude = _amplitudes(series, pencil_frequencies(series, frequency_cycles))
    return _normal(amplitude.reshape(*frequency_cycles.shape, -1, 3), response)


def sam(frames: NDArray[Any], frequency_cycles: Floats, response: Matrices | None = None) -> Floats:
    """SAM-style, after the abstract of Tanti et al. (2023): MPM on the mean of aligned snapshots.

    Each snapshot's phase is measured from its own samples, so they need not be contiguous.
    """
    integrations, snapshots, length, _ = frames.shape
    if snapshots == 1:
        return mpm(frames, frequency_cycles, response)
    series = _series(frames)
    rough = _amplitudes(series, frequency_cycles).reshape(*frequency_cycles.shape, snapshots, 3)
    common = np.linalg.eigh(rough.mT @ rough.conj())[1][..., -1:]
    turns = np.exp(-1j * np.angle(rough @ common.conj()))[..., 0] / snapshots

    amplitude = np.empty((*frequency_cycles.shape, 1, 3), np.complex128)
    for tone in range(frequency_cycles.shape[1]):
        # The complex mean, as three real and three imaginary channels.
        weights = np.stack([turns[:, tone].real, turns[:, tone].imag], 1)
        mean = (weights @ series.reshape(integrations, snapshots, -1)).reshape(
            integrations, 6, length
        )
        parts = _amplitudes(mean, pencil_frequencies(mean, frequency_cycles))[:, tone]
        amplitude[:, tone, 0] = parts[:, :3] + 1j * parts[:, 3:]
    return _normal(amplitude, response)


def pencil_frequencies(series: Floats, rough_cycles: Floats) -> Floats:
    """Frequencies (integrations, tones) of the tones common to series (..., channels, length).

    The poles are the eigenvalues of the pencil of the Hankel matrix's leading right singular
    vectors, with the usual pencil parameter of a third of the length. A full SVD would take
    seconds. One step of subspace iteration from the rough frequencies finds those vectors, exactly
    if there is no noise, and a product with a Hankel matrix is a correlation, done by FFT.
    """
    length = series.shape[-1]
    width = length // 3
    start = np.fft.rfft(_basis(rough_cycles, width), length).conj()[:, None]
    product = np.zeros_like(start[:, 0])
    for first in range(0, series.shape[1], CHANNELS_AT_ONCE):
        spectra = np.fft.rfft(series[:, first : first + CHANNELS_AT_ONCE])[:, :, None]
        left = np.fft.irfft(spectra * start, length)
        left[..., length - width + 1 :] = 0
        product += (spectra * np.fft.rfft(left).conj()).sum(1)
    vectors = np.linalg.qr(np.fft.irfft(product, length)[..., :width].mT)[0]

    early, late = vectors[:, :-1], vectors[:, 1:]
    poles = np.linalg.eigvals(np.linalg.pinv(early.mT @ early) @ (early.mT @ late))
    found = np.abs(np.angle(poles)) / (2 * np.pi)
    nearest = np.abs(found[:, None] - rough_cycles[..., None]).argmin(-1)
    found = np.take_along_axis(found, nearest, -1)
    return np.where(np.abs(found - rough_cycles) * length < PULL_BINS, found, rough_cycles)


def _series(frames: NDArray[Any]) -> Floats:
    """Every channel of every snapshot as a row: (integrations, snapshots * 3, length)."""
    return np.ascontiguousarray(frames.mT, np.float64).reshape(len(frames), -1, frames.shape[2])


def _basis(frequency_cycles: Floats, length: int) -> Floats:
    """Rows of cosines, of negated sines, and a constant for the ADCs' offsets."""
    phase = 2 * np.pi * frequency_cycles[..., None] * np.arange(length)
    return np.concatenate([np.cos(phase), -np.sin(phase), np.ones_like(phase[:, :1])], 1)


def _amplitudes(series: Floats, frequency_cycles: Floats) -> NDArray[np.complex128]:
    """Complex amplitudes (integrations, tones, channels), fitted to all tones at once."""
    basis = _basis(frequency_cycles, series.shape[-1])
    fit = np.linalg.pinv(basis @ basis.mT, hermitian=True) @ (basis @ series.mT)
    real, imaginary = np.split(fit[:, :-1], 2, axis=1)
    return np.asarray(real + 1j * imaginary)


def _normal(amplitude: NDArray[np.complex128], response: Matrices | None) -> Floats:
    """The normal to the plane that best holds the ellipses (integrations, tones, snapshots, 3).

    For one ellipse this is along Re a x Im a. For an unpolarised wave, the mean of those products
    would have nearly twice the error.
    """
    correction = np.eye(3) if response is None else np.linalg.inv(response)
    voltage_matrix = without_noise(amplitude.mT @ amplitude.conj())
    return svd(np.asarray(correction @ voltage_matrix @ correction.conj().mT))
