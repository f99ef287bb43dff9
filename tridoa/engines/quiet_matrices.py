"""A background for spectral matrices: the mean of those of a quiet interval."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.estimator.background import Background
from tridoa.estimator.reference.fields import entries
from tridoa.sky.geometry import Floats

if TYPE_CHECKING:
    from tridoa.captures.matrices import SpectralMatrices

SAME = 1e-6  # frequencies this near are one, as after rounding to single precision
SINGULAR = 1e-9  # of the trace: no receiver has less noise than this in any mixture of channels


@dataclass(frozen=True, eq=False)
class QuietMatrices(Background):
    """`matrix` has a row for each of `frequency_hz`, in the file's own `unit`."""

    frequency_hz: Floats
    unit: str

    @classmethod
    def of(cls, quiet: SpectralMatrices) -> QuietMatrices:
        total, spectra = np.zeros((len(quiet.frequency_hz), 3, 3), complex), 0 * quiet.frequency_hz
        for block in quiet.blocks():
            weights = quiet.average[block.start :][: len(block.missing)] * ~block.missing
            total += np.einsum("tf,tfij->fij", weights, block.matrices)
            spectra += weights.sum(0)
        spectra = np.maximum(spectra, 1)
        mean, strengths = entries(total) / spectra[:, None], np.linalg.eigvalsh(total)
        mean[strengths[:, 0] <= SINGULAR * strengths.sum(1)] = np.nan
        return cls(mean, spectra**-0.5, quiet.frequency_hz, quiet.unit)

    def check(self, config: Config) -> None:
        raise TridoaError("a background of spectral matrices cannot serve a waveform")

    def at(self, hz: Floats) -> QuietMatrices:
        """At these frequencies, each of which it must have."""
        own = self.frequency_hz
        place = np.searchsorted((own[1:] + own[:-1]) / 2, hz)
        for missing in hz[abs(own[place] - hz) > SAME * hz][:1]:
            raise TridoaError(
                f"the background has no matrices at {missing:.9g} Hz; it must have every "
                "frequency that is searched, so narrow --band"
            )
        for empty in hz[np.isnan(self.matrix[place, 0])][:1]:
            raise TridoaError(
                f"at {empty:.9g} Hz the background is missing, has a dead channel, or has fewer "
                "than three spectra; leave that frequency out with --band or detection.mask_hz"
            )
        return replace(self, matrix=self.matrix[place], error=self.error[place], frequency_hz=hz)
