"""The signals of the comparison: one source in each integration, on the default instrument."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.sky import synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sky.geometry import Floats, unit_vector
from tridoa.training.paper.perceptron import FRAME_LENGTH

TONE_SNR_DB = (-15, -10, 0, 10, 15, 20, 30, 45, 60)


class Signals(NamedTuple):
    """Integrations of ADC counts, and their truth."""

    counts: NDArray[np.int16]  # (samples, 3)
    waves: synthetic.Waves
    bound_deg: Floats  # (integrations,)


@dataclass(frozen=True, eq=False)
class ComparedScene:
    """Tones are right-handed, as the paper's network needs. No other method minds the hand."""

    description: str
    snr_db: tuple[float, ...]
    average: int = 1
    polarisation_degree: float = 1
    min_axial_ratio: float = 0.2
    toward: Floats | None = None
    response: Floats = field(default_factory=lambda: np.eye(3))

    def signals(
        self, rng: np.random.Generator, integrations: int, snr_db: float | Floats
    ) -> Signals:
        """At random frequencies, and at random levels between 2 counts of noise and clipping."""
        waves = synthetic.draw(
            rng,
            integrations,
            toward=self.toward,
            axial_ratio=rng.uniform(self.min_axial_ratio, 1, integrations),
            polarisation_degree=self.polarisation_degree,
        )
        waves, noise = synthetic.random_level(rng, waves, snr_db, self.response)
        shape = (FRAME_LENGTH, self.average)
        samples = synthetic.render(rng, waves, *shape, noise=noise, response=self.response)
        bound = bound_deg(waves, noise, *shape, self.response)
        return Signals(synthetic.digitise(samples), waves, bound[:, 0])


SCENES = {
    "polarised": ComparedScene(
        "One right-handed tone in a frame of 4,096 samples, with an axial ratio from 0.2 to 1, "
        "anywhere in the band and in the upper hemisphere.",
        TONE_SNR_DB,
    ),
    "unpolarised": ComparedScene(
        "One unpolarised line, whose field is drawn anew in each of an integration's 16 frames.",
        (-30, -25, -20, -10, 0, 15, 30),
        average=16,
        polarisation_degree=0,
    ),
    "skewed": ComparedScene(
        "The polarised scene through unequal antennas 98 to 131 degrees apart, much like "
        "Cassini's. Every method is given their true response.",
        TONE_SNR_DB,
        response=unit_vector([17, 163.8, 90.6], [-18.3, -17.8, 60.7]) * [[1.2], [1.2], [1]],
    ),
}

TEST_POINT = ComparedScene(
    "azimuth 180°, elevation 45°, 15 dB, 4,096 samples, circular",
    (15,),
    min_axial_ratio=1,
    toward=unit_vector(180, 45),
)
# The test point is a corner of the core's fold, where a network's bias can flatter it.
ANY_DIRECTION = replace(TEST_POINT, toward=None)
