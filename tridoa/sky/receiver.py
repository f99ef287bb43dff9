"""The configured antennas as a simulation needs them: their response, and the sky that they see.

receiver = Receiver.of(config)
waves = receiver.draw(rng, 100)
waves, noise = synthetic.random_level(rng, waves, 15, receiver.response)
samples = synthetic.render(rng, waves, 4096, noise=noise, response=receiver.response)
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tridoa.config import Config
from tridoa.config.instrument import Instrument
from tridoa.sky import synthetic
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import Floats
from tridoa.sky.model import Patterned, model_of
from tridoa.sky.patterns.view import in_cap, unit_pole


@dataclass(frozen=True, eq=False)
class Receiver:
    """`band_hz` is the instrument's, cut to what a pattern covers."""

    instrument: Instrument
    response: synthetic.Response
    band_hz: tuple[float, float]
    min_elevation_deg: float

    @classmethod
    def of(cls, config: Config) -> Receiver:
        """Through the configuration's patterns or antenna file, if it names either."""
        instrument = config.instrument
        rate_hz, first_hz = instrument.sample_rate_hz, instrument.offset_hz
        model = model_of(instrument)
        response: synthetic.Response = None
        if isinstance(model, Patterned):
            response = synthetic.Directional(model.pattern_at_adc, rate_hz, first_hz)
        elif instrument.antennas:
            response = partial(_in_cycles, model.antennas, rate_hz, first_hz)
        low, high = np.clip(instrument.band, *model.band_hz).tolist()
        return cls(instrument, response, (low, high), model.min_elevation_deg)

    @property
    def band_cycles(self) -> tuple[float, float]:
        """The band at the ADC, in cycles per sample."""
        first_hz, rate_hz = self.instrument.offset_hz, self.instrument.sample_rate_hz
        low, high = (max(hz - first_hz, 0) / rate_hz for hz in self.band_hz)
        return low, high

    def directions(self, rng: np.random.Generator, *shape: int) -> Floats:
        """Unit vectors (*shape, 3), uniform over the field of view."""
        turn, height = rng.random((2, *shape))
        return in_cap(turn, height, unit_pole(self.instrument), self.min_elevation_deg)

    def draw(
        self, rng: np.random.Generator, integrations: int, sources: int = 1, **given: Any
    ) -> synthetic.Waves:
        """As `synthetic.draw`, within the field of view and the band."""
        given.setdefault("toward", self.directions(rng, integrations, sources))
        given.setdefault("band_cycles", self.band_cycles)
        return synthetic.draw(rng, integrations, sources, **given)


def _in_cycles(
    antennas: Antennas, rate_hz: float, first_hz: float, frequency_cycles: Floats
) -> synthetic.Complexes:
    return antennas.response_at(first_hz + frequency_cycles * rate_hz)
