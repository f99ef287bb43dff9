"""What the float front end saw, for estimators and calibration that start from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Observation:
    """Whole integrations of samples, and the sources detected in them.

    A matrix is <v v^H> for signals Re(v exp(jwt)), summed over three bins, in arbitrary units.
    """

    samples: NDArray[np.floating]  # (integrations, average * frame_length, 3)
    frame_length: int
    integration: NDArray[np.int64]  # (sources,) index into samples
    frequency_cycles: NDArray[np.float64]  # (sources,) cycles per sample
    voltage_matrix: NDArray[np.complex128]  # (sources, 3, 3)
    response: NDArray[np.complex128]  # (sources, 3, 3): voltages = response @ field

    @property
    def field_matrix(self) -> NDArray[np.complex128]:
        """The matrices with the antennas' response taken out."""
        correction = np.linalg.inv(self.response)
        matrix: NDArray[np.complex128] = correction @ self.voltage_matrix @ correction.conj().mT
        return matrix
