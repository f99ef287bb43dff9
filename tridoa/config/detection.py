"""The `[detection]` table."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from tridoa.config.instrument import Span
from tridoa.config.section import Section

MAX_AVERAGE = 1024


class Detection(Section):
    """Run-time settings. The core starts with these values."""

    average: int | None = Field(
        default=None,
        ge=1,
        le=MAX_AVERAGE,
        description="frames per integration; by default the fewest with which the core keeps up",
        examples=[1],
    )
    every_bin: bool = Field(default=False, description="report every bin instead of peaks")
    threshold: float = Field(
        default=1.0,
        ge=0.25,
        le=15,
        description="scales a peak's margin over the background; 1 allows 1e-6 false alarms a bin",
    )
    mask_hz: tuple[Span, ...] = Field(
        default=(),
        max_length=10_000,
        description="ranges [[low, high], ...] of known interference, never reported",
    )
    max_sigma_deg: float = Field(
        default=10.0, gt=0, le=15, description="a row with a larger sigma_deg is not valid"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for low, high in self.mask_hz:
            if low > high:
                raise ValueError(f"mask_hz ranges must rise, not run from {low:g} to {high:g}")
        return self
