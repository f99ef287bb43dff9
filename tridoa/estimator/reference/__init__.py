"""The float reference: the whole chain in NumPy, round the float network.

It shares no code with the core or its model, so that the two can disagree.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.estimator.background import Background
from tridoa.estimator.reference.bearing import Bearing, of_short_antennas
from tridoa.estimator.reference.fields import Corrector, Field
from tridoa.estimator.reference.peaks import Detections, Peaks
from tridoa.estimator.reference.spectra import Spectra
from tridoa.estimator.reference.tuned import tune
from tridoa.estimator.reference.verdict import Verdict
from tridoa.network.trained import Trained
from tridoa.results.rows import Rows
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import Floats

if TYPE_CHECKING:
    from tridoa.sky.observation import Observation

Array = NDArray[Any]
Method = Callable[[Field], Bearing]
FINER = 64


def network_method(
    config: Config, trained: Trained, predict: Callable[[Floats], Floats] | None = None
) -> Method:
    """Directions from the float network, or from what `predict` makes of its inputs."""
    view, predict = trained.view, predict or trained.float_network.predict
    if view is None:
        pole = config.instrument.hemisphere
        return lambda field: of_short_antennas(field.matrix.real, pole, predict)
    from tridoa.estimator.reference import pattern

    return lambda field: pattern.bearing(field.matrix, field.frequency_hz, view, predict)


class Reference:
    """Takes whole integrations of counts (n, 3), and keeps nothing of them.

    Floats stand for a source that is at least FINER times as fine as the ADC.
    """

    def __init__(
        self,
        config: Config,
        average: int,
        antennas: Antennas,
        background: Background | None = None,
    ) -> None:
        self.config, self.average, self.antennas = config, average, antennas
        self.spectra, self.peaks = Spectra(config.tuned, average), Peaks(config.tuned, average)
        self.fine_peaks = Peaks(config.tuned, average, FINER)
        self.corrector = Corrector(config.tuned, average, antennas, background)

    def rows(self, method: Method, counts: Array, marks: Array | None = None) -> Rows:
        """The rows of these samples, with times from the first of them."""
        field, faults = self.field(counts, marks)
        return self.judged(field, faults, method(field))

    def field(self, counts: Array, marks: Array | None = None) -> tuple[Field, Array]:
        """The sources' matrices, and the faults of each one's integration."""
        found, faults, first = [], [], 0
        peaks = self.fine_peaks if counts.dtype.kind == "f" else self.peaks
        for matrix, own_faults in self.spectra.integrations(*tune(self.config, counts, marks)):
            sources = peaks.find(matrix)
            faults.append(own_faults[sources.integration])
            sources.integration[:] += first
            found.append(sources)
            first += len(matrix)
        if len(found) > 1:
            found = [Detections._make(map(np.concatenate, zip(*found, strict=True)))]
        field = self.corrector.field(found[0])
        return field if peaks is self.peaks else replace(field, finer=FINER), np.concatenate(faults)

    def judged(self, field: Field, faults: Array, bearing: Bearing) -> Rows:
        """The rows for directions that any method has found."""
        rows = Verdict(self.corrector, field, bearing).rows()
        rows["flags"] |= faults
        rows["valid"] = rows["flags"] == 0
        rows["start_sample"] = field.sources.integration * self.average * self.config.frame_samples
        rows["time_s"] = rows["start_sample"] / self.config.instrument.sample_rate_hz
        rows["time_utc"] = np.datetime64("NaT", "ns")
        return rows

    def observation(self, counts: Array, field: Field) -> Observation:
        """The same sources, for estimators and calibration that need no network."""
        from tridoa.sky.observation import Observation

        config = self.config
        counts, _ = tune(config, counts, None)
        integrations = counts.reshape(-1, self.average * config.core.frame_length, 3)
        return Observation(
            samples=integrations
            if integrations.dtype.kind == "f"
            else integrations.astype(np.float32),
            frame_length=config.core.frame_length,
            integration=field.sources.integration,
            frequency_cycles=(field.frequency_hz - config.first_hz)
            / config.bin_hz
            / config.core.frame_length,
            voltage_matrix=field.voltages,
            response=self.antennas.response_at(field.frequency_hz),
        )
