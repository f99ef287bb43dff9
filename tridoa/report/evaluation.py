"""How a converted model does on the user's own data: the figures, and their part of the report."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from tridoa.config.budget import Budget
from tridoa.network.fixed_point import Format
from tridoa.report.page import PageTable


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Score(_Data):
    """Against the labels, for the model in the file and for the hardware."""

    metric: Literal["accuracy (%)", "RMS error"]
    rule: str = Field(description="how an output is held to its label")
    rows: int
    keras: float
    hardware: float

    @property
    def heading(self) -> str:
        return self.metric[0].upper() + self.metric[1:]

    def shortfall(self, budget: Budget) -> str | None:
        """Words on the hardware's loss, if it is more than the budget allows."""
        allowed = budget.accuracy_loss_percent
        if self.metric == "RMS error":
            allowed = budget.error_tolerance_percent if allowed is None else allowed
            # Keras sums in float32, so a perfect model's two errors differ by its rounding.
            over, unit = self.hardware > self.keras * (1 + allowed / 100 + 1e-6), "%"
        else:
            allowed = budget.accuracy_tolerance_percent if allowed is None else allowed
            over = self.keras - self.hardware > allowed + 1e-9
            unit = "point" if allowed == 1 else "points"
        if not over:
            return None
        return (
            f"the hardware's {self.metric} is {self.hardware:.4g} against {self.keras:.4g} in "
            f"Keras, more than {allowed:g} {unit} worse"
        )


class LayerRange(_Data):
    """The values that arrive at one type, before they are rounded and clipped to it."""

    name: str
    type: Format
    least: float
    greatest: float
    saturated_share: float
    octaves: dict[int, int] = Field(description="n: how many are 2**n or more, but under twice it")

    @property
    def saturated(self) -> str:
        return f"{100 * self.saturated_share:.3g} %"


class Evaluation(_Data):
    """`outputs` are the hardware's, for an even sample of the inputs that have this digest."""

    inputs_digest: str
    outputs: list[list[float]]
    score: Score | None = None
    ranges: list[LayerRange] = []


def score_table(score: Score) -> PageTable:
    """Keras beside the hardware."""
    rows = [["Keras, in float32", f"{score.keras:.4g}"], ["Hardware", f"{score.hardware:.4g}"]]
    caption = f"Against your {score.rows:,} labels: {score.rule}"
    return PageTable(["Model", score.heading], rows, caption)


def range_table(ranges: list[LayerRange]) -> PageTable:
    """Each layer's values beside its type."""
    rows = [
        [r.name, str(r.type), f"{r.least:.4g}", f"{r.greatest:.4g}", r.saturated] for r in ranges
    ]
    columns = ["Layer", "Type", "Least", "Greatest", "Saturated"]
    return PageTable(columns, rows, "Values on your inputs, before each type clips them", labels=2)
