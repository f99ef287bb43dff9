"""Every method behind one call: ADC counts in, a direction for each source out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tridoa.base import files
from tridoa.compare.figures import CORE, PAPER
from tridoa.compare.networks import stand_ins
from tridoa.compare.scenes import ComparedScene, Signals
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.engines.names import CLASSICAL_ENGINES
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.records import decode
from tridoa.network.trained import shipped
from tridoa.results.rows import Rows
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import Floats, unit_vector
from tridoa.sky.scoring import match
from tridoa.training.paper.perceptron import FRAME_LENGTH, PaperNetwork

Counts = NDArray[np.int16]
ENGINES = (CORE, "float", *CLASSICAL_ENGINES)
SAMPLE_RATE_HZ = Config().instrument.sample_rate_hz


@dataclass(frozen=True)
class Engine:
    """A method that detects its sources and reports rows."""

    estimate: Callable[[Counts], Rows]
    average: int

    def directions(self, signals: Signals) -> Floats:
        """(integrations, 3), and NaN where there is none. A row counts, valid or not."""
        rows = self.estimate(signals.counts)
        matched = match(rows, signals.waves, FRAME_LENGTH, self.average, SAMPLE_RATE_HZ)
        return np.where(matched.found, matched.toward[:, 0], np.nan)


@dataclass(frozen=True)
class Paper:
    """The paper's network, which knows neither calibration nor averaging, and is lent both."""

    network: PaperNetwork
    scene: ComparedScene

    def estimate(self, counts: Counts) -> Floats:
        """Azimuth, elevation and frequency of each frame."""
        field = counts @ np.linalg.inv(self.scene.response).T.astype(np.float32)
        return self.network.predict(field.reshape(-1, FRAME_LENGTH, 3))

    def directions(self, signals: Signals) -> Floats:
        """The axis that best fits the answers for each integration's frames."""
        azimuth, elevation, _ = self.estimate(signals.counts).T
        toward = unit_vector(azimuth, elevation).reshape(-1, self.scene.average, 3)
        axes: Floats = np.linalg.eigh(toward.mT @ toward)[1]
        return axes[..., 2]


Method = Engine | Paper


def methods(scene: ComparedScene, paper: PaperNetwork | None) -> dict[str, Method]:
    """The engines of `locate`, the core with other things for its network, and the paper's."""
    with files.scratch() as folder:
        Antennas(np.empty(0), scene.response[None].astype(complex)).save(folder / "antennas.toml")
        config = Config().replace(
            instrument={"antennas": folder / "antennas.toml"}, detection={"average": scene.average}
        )
        locators = {name: Locator(config, engine=name) for name in ENGINES}
    found: dict[str, Method] = {
        name: Engine(locator.rows, scene.average) for name, locator in locators.items()
    }
    for name, predict in stand_ins(shipped()).items():
        model = Model(locators[CORE].settings, shipped().network, predict)
        found[name] = Engine(partial(_rows, model), scene.average)
    if paper:
        found[PAPER] = Paper(paper, scene)
    return found


def _rows(model: Model, counts: Counts) -> Rows:
    return decode(model.records(counts), sample_rate_hz=SAMPLE_RATE_HZ, frame_length=FRAME_LENGTH)
