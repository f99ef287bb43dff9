"""The tables that shape the signal chain, its training and its regression."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tridoa.config.section import Section

ADC_BITS = 14
MAX_AVERAGE = 1024
MAX_HIDDEN_WEIGHTS = 8192  # rounding them takes memory in proportion to their square
# The default band as shares of the sample rate: 0.3 to 30 MHz at 80 MS/s.
DEFAULT_BAND = (0.3 / 80, 30 / 80)

Span = tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]]


class Instrument(Section):
    """The receiver in front of the core."""

    sample_rate_hz: float = Field(default=80e6, gt=0, description="ADC sample rate")
    band_hz: Span | None = Field(
        default=None,
        description="band searched; by default 0.00375 to 0.375 of the sample rate",
        examples=[[0.3e6, 30e6]],
    )
    antennas: Path | None = Field(
        default=None,
        description="antenna file; by default unit antennas on x, y and z",
        examples=["antennas.toml"],
    )
    noise_imbalance_db: float = Field(
        default=1.0,
        ge=0,
        le=30,
        description="how far the channels' noise levels may differ; such a tilt is not a source",
    )
    hemisphere: tuple[float, float, float] = Field(
        default=(0, 0, 1), description="pole (x, y, z) of the hemisphere that answers lie in"
    )

    @property
    def band(self) -> Span:
        """The band in hertz, with the default filled in."""
        low, high = DEFAULT_BAND
        return self.band_hz or (low * self.sample_rate_hz, high * self.sample_rate_hz)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.band
        if not low < high <= self.sample_rate_hz / 2:
            raise ValueError(
                f"band_hz must rise and end by half the sample rate "
                f"({self.sample_rate_hz / 2:g} Hz), not run from {low:g} to {high:g}"
            )
        if not any(self.hemisphere):
            raise ValueError("hemisphere must be a direction, not (0, 0, 0)")
        return self


class Core(Section):
    """Sizes that are fixed when the core is built."""

    frame_length: Literal[256, 512, 1024, 2048, 4096, 8192] = Field(
        default=4096, description="samples per FFT, a power of two from 256 to 8192"
    )
    max_sources: int = Field(default=8, ge=1, le=8, description="sources reported per record")
    calibration_bands: Literal[16, 32, 64] = Field(
        default=16, description="bands in the calibration table: 16, 32 or 64"
    )


class Detection(Section):
    """Run-time settings. The core starts with these values."""

    average: int | None = Field(
        default=None,
        ge=1,
        le=MAX_AVERAGE,
        description="frames per record; by default the fewest with which the core keeps up",
        examples=[1],
    )
    every_bin: bool = Field(default=False, description="report every bin instead of peaks")
    threshold: float = Field(
        default=1.0,
        ge=0.25,
        le=15,
        description="scales a peak's margin over the background; 1 is 1e-6 false alarms per bin",
    )
    mask_hz: tuple[Span, ...] = Field(
        default=(), description="ranges [[low, high], ...] of known interference, never reported"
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


class Training(Section):
    """The network and how it is trained."""

    model: Path | None = Field(
        default=None,
        description="use this QKeras model (6 inputs, 3 outputs) instead of training one",
        examples=["mine.keras"],
    )
    hidden: tuple[Annotated[int, Field(ge=4, le=256)], ...] = Field(
        default=(32, 32), min_length=1, max_length=6, description="widths of the hidden layers"
    )
    weight_bits: int = Field(default=12, ge=4, le=18, description="width of weights")
    activation_bits: int = Field(default=15, ge=6, le=17, description="width of activations")
    steps: int = Field(default=150_000, ge=500, description="batches of 512 examples")
    seed: int = Field(default=1, ge=0, lt=2**32, description="seed of the data and the weights")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (weights := sum(a * b for a, b in pairwise(self.hidden))) > MAX_HIDDEN_WEIGHTS:
            raise ValueError(
                f"hidden = {list(self.hidden)} joins its layers by {weights:,} weights, and at "
                f"most {MAX_HIDDEN_WEIGHTS:,} can be trained; give a larger network as `model`"
            )
        return self


class Cosim(Section):
    """The regression of the whole core."""

    frames: int = Field(default=1000, ge=32, le=10_000, description="length of the full-rate run")
    seed: int = Field(default=1, ge=0, description="seed of the test signals")
    reference_budget_deg: float = Field(
        default=0.1, gt=0, description="RMS angle allowed between the RTL and the float reference"
    )
    bound_budget: float = Field(
        default=1.3,
        gt=0,
        description="RMS error allowed against the truth, in Cramér-Rao bounds, "
        "added in quadrature to reference_budget_deg",
    )
