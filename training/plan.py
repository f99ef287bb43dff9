"""The network's shape and its training, with the defaults for each kind of antenna."""

from __future__ import annotations

from typing import NamedTuple

from tridoa.config import Config
from tridoa.estimator import direction
from tridoa.estimator.pattern_constants import FEATURES, SIDE_OUTPUTS
from tridoa.sky.model import model_of

RATED_STEPS = 80_000


class Plan(NamedTuple):
    """`rate` is the optimiser's at its peak."""

    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    batch: int
    rate: float
    steps: int = RATED_STEPS

    @property
    def widths(self) -> tuple[int, ...]:
        return self.inputs, *self.hidden, self.outputs


SHORT = Plan(direction.FEATURES, (32, 32), direction.OUTPUTS, 512, 2e-3)
# The most that 48 multipliers finish in the time that each of 8 sources has in a frame of 4,096.
ONE_SIDED = Plan(FEATURES, (96, 96, 48), SIDE_OUTPUTS, 1024, 3.3e-3)
TWO_SIDED = ONE_SIDED._replace(hidden=(96, 120, 60), outputs=2 * SIDE_OUTPUTS)  # and 60


def plan(config: Config) -> Plan:
    """What `[training]` asks for."""
    model, settings = model_of(config.instrument), config.training
    usual = (ONE_SIDED, TWO_SIDED)[model.sides - 1] if model.has_pattern else SHORT
    rate = usual.rate * min((RATED_STEPS / settings.steps) ** 0.4, 4)  # a short course goes faster
    return usual._replace(hidden=settings.hidden or usual.hidden, steps=settings.steps, rate=rate)
