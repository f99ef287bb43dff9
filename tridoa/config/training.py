"""The `[training]` table."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from tridoa.config.section import Section

MAX_HIDDEN_WEIGHTS = 65_536


class Training(Section):
    """The network and how it is trained."""

    model: Path | None = Field(
        default=None,
        description="use this QKeras model (6 inputs, 3 outputs; with patterns 20, and 9 for "
        "each side of the sky) instead of training one",
        examples=["mine.keras"],
    )
    start: Path | None = Field(
        default=None,
        description="a run whose weights training starts from, in an eighth of the steps; "
        "its shape and formats are kept, so a core that was built for it can load the result",
        examples=["tridoa-run"],
    )
    afresh: bool = Field(
        default=False, description="train even if tridoa ships a network for these settings"
    )
    hidden: tuple[Annotated[int, Field(ge=4, le=256)], ...] | None = Field(
        default=None,
        min_length=1,
        max_length=6,
        description="widths of the hidden layers; by default 32, 32, and more with patterns",
        examples=[[32, 32]],
    )
    weight_bits: int = Field(default=12, ge=4, le=18, description="width of weights")
    activation_bits: int = Field(default=15, ge=6, le=17, description="width of activations")
    steps: int = Field(default=80_000, ge=500, le=10_000_000, description="batches of examples")
    seed: int = Field(default=1, ge=0, lt=2**32, description="seed of the data and the weights")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (weights := sum(a * b for a, b in pairwise(self.hidden or ()))) > MAX_HIDDEN_WEIGHTS:
            raise ValueError(
                f"hidden = {list(self.hidden or ())} joins its layers by {weights:,} weights, and "
                f"at most {MAX_HIDDEN_WEIGHTS:,} can be trained; give a larger network as `model`"
            )
        if self.model and self.start:
            raise ValueError("a model is used as it is, and cannot start from a run; give one")
        return self
