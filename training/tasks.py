"""What a network is taught for each kind of antenna, and how it is then marked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from tridoa.config import Config
from tridoa.estimator import direction, pattern_constants
from tridoa.sky import model
from tridoa.sky.geometry import Floats, axis_error_deg
from tridoa.sky.patterns.smooth import Pattern
from tridoa.sky.patterns.view import View
from tridoa.training import dataset, losses, pattern_dataset

Examples = tuple[Floats, Floats]  # features and targets


class Task(Protocol):
    """`measure` names the figure that `error_deg` gives, and `against` what it is measured from."""

    measure: str
    against: str
    start: Floats  # the outputs before training
    free_scale: bool  # whether the outputs mean the same when all are scaled

    @property
    def loss(self) -> Callable[[object, object], object]: ...

    def examples(self, rng: np.random.Generator, count: int) -> Examples: ...

    def held_out(self, rng: np.random.Generator) -> dict[str, Examples]: ...

    def error_deg(self, targets: Floats, outputs: Floats) -> float: ...


def task_for(config: Config) -> Task:
    """For the configuration's antennas."""
    antennas = model.model_of(config.instrument)
    if isinstance(antennas, model.Patterned):
        return PatternTask(antennas.pattern, antennas.view)
    return EigenvectorTask()


class EigenvectorTask:
    """The least eigenvector of any matrix."""

    measure, against = "rms", "RMS from the exact eigenvector"
    start, free_scale = np.full(direction.OUTPUTS, 0.5), True
    loss = staticmethod(losses.of_axis)
    examples = staticmethod(dataset.examples)

    def held_out(self, rng: np.random.Generator) -> dict[str, Examples]:
        return {
            "strong_tones": dataset.targets(dataset.tones(rng, 10_000, snr_db=(30, 60))),
            "fold_edges": dataset.targets(dataset.tones(rng, 5000, snr_db=(30, 60), on_edges=True)),
            "all": dataset.examples(rng, 20_000),
        }

    def error_deg(self, targets: Floats, outputs: Floats) -> float:
        return float(np.sqrt(np.mean(axis_error_deg(outputs, targets) ** 2)))


class PatternTask:
    """The true direction, through one pattern."""

    measure, against = "median", "from the true direction, in the median,"
    free_scale = False
    loss = staticmethod(losses.of_pattern)

    def __init__(self, pattern: Pattern, view: View) -> None:
        self.pattern, self.view = pattern, view
        self.start = np.zeros(pattern_constants.SIDE_OUTPUTS * (1 + view.two_sided))

    def examples(self, rng: np.random.Generator, count: int) -> Examples:
        sources = pattern_dataset.draw(self.pattern, self.view, rng, count)
        return pattern_dataset.examples(self.pattern, self.view, sources)

    def held_out(self, rng: np.random.Generator) -> dict[str, Examples]:
        sources = pattern_dataset.draw(self.pattern, self.view, rng, 30_000)
        features, targets = pattern_dataset.examples(self.pattern, self.view, sources)
        kinds = {
            "strong_tones": (sources.degree == 1) & (abs(sources.axial_ratio) >= 0.2),
            "partly_polarised": sources.degree < 1,
        }
        return {name: (features[kind], targets[kind]) for name, kind in kinds.items()}

    def error_deg(self, targets: Floats, outputs: Floats) -> float:
        true = pattern_dataset.Targets.of(targets)
        outputs = true.own(outputs)
        along = outputs[:, :2] + np.matvec(true.lever.reshape(-1, 2, 2), outputs[:, 2:4])
        return float(np.median(axis_error_deg(np.c_[along, np.ones(len(along))], true.toward)))
