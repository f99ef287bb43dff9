"""The reference's matrices of each source, with the background and the antennas taken out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tridoa.config import Config
from tridoa.estimator import window
from tridoa.estimator.background import Background
from tridoa.estimator.reference.peaks import Detections
from tridoa.sky.antennas import Antennas, Complexes
from tridoa.sky.geometry import Floats

TINY = 1e-30
_REAL, _IMAGINARY = np.array([[0, 3, 5, 3, 1, 7, 5, 7, 2], [0, 4, 6, 4, 0, 8, 6, 8, 0]])
_SIGNS = 1j * np.array([0, 1, 1, -1, 0, 1, -1, -1, 0])


def hermitian(entries: Floats) -> Complexes:
    """Matrices (..., 3, 3) from their nine entries."""
    matrix = entries.take(_REAL, -1) + _SIGNS * entries.take(_IMAGINARY, -1)
    return np.asarray(matrix.reshape(*entries.shape[:-1], 3, 3))


def entries(matrices: Complexes) -> Floats:
    """The nine entries of each of these (n, 3, 3)."""
    cross = np.ascontiguousarray(matrices[:, [0, 0, 1], [1, 2, 2]], np.complex128)
    return np.hstack([np.einsum("nii->ni", matrices).real, cross.view(np.float64)])


@dataclass(frozen=True)
class Field:
    """Sources' matrices with the antennas taken out, each for three bins and all frames."""

    sources: Detections
    frequency_hz: Floats
    correction: Complexes  # field = correction @ voltages, at unit mean gain
    skew: Floats  # equal noise becomes so many times stronger along one axis than along another
    voltages: Complexes  # the source's bins at the ADCs, less the known background
    voltage_floor: Complexes  # what lies around them, likewise
    matrix: Complexes  # `voltages` as a field
    around: Complexes  # (3, n, 3, 3), as fields: that floor, the nearest bins, and the background
    finer: int = 1  # how many times finer the samples are than the ADC's


class Corrector:
    """Takes what is known of the receiver and the antennas out of matrices."""

    def __init__(
        self, config: Config, average: int, antennas: Antennas, background: Background | None
    ) -> None:
        self.config, self.average = config, average
        self.antennas, self.background = antennas, background
        varies = len(antennas.frequency_hz) or len(antennas.edges_hz) or antennas.delay_s.any()
        self._flat = None if varies else _inverted(antennas.response_at(config.band[:1]))

    def field(self, sources: Detections, hz: Floats | None = None) -> Field:
        """Take off the background, and take out the antennas.

        With `hz`, the sources' frequencies, their `bins` only index the background.
        """
        hz = self._frequencies(sources) if hz is None else hz
        correction, skew = self._corrections(hz)
        known = 0 * sources.peak
        if self.background:
            known = 3 * self.average * self.background.matrix[sources.bins]
        raw = hermitian(
            np.array([sources.peak - known, 3 * sources.floor - known, 3 * sources.side, known])
        )
        fields = correction @ raw @ correction.conj().mT
        return Field(sources, hz, correction, skew, raw[0], raw[1], fields[0], fields[1:])

    def _corrections(self, hz: Floats) -> tuple[Complexes, Floats]:
        if self._flat is None:
            return _inverted(self.antennas.response_at(hz))
        return self._flat[0].repeat(len(hz), 0), self._flat[1].repeat(len(hz))

    def _frequencies(self, sources: Detections) -> Floats:
        below, centre, above = np.sqrt(sources.powers.T + TINY)
        offset = np.interp(np.maximum(below, above) / centre, *window.interpolation())
        lean = 0 if self.config.detection.every_bin else np.sign(above - below)
        return np.asarray(
            self.config.first_hz + (sources.bins + offset * lean) * self.config.bin_hz
        )


def _inverted(response: Complexes) -> tuple[Complexes, Floats]:
    """A `Field`'s correction and skew."""
    correction = np.asarray(np.linalg.inv(response), np.complex128)
    correction /= np.sqrt((abs(correction) ** 2).sum((1, 2), keepdims=True) / 3)
    noise = np.linalg.eigvalsh((correction @ correction.conj().mT).real)
    return correction, noise[:, 2] / noise[:, 0]
