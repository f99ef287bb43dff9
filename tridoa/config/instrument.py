"""The `[instrument]` table."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from tridoa.config.section import Section

# The default band as shares of the sample rate: 0.3 to 30 MHz at 80 MS/s.
DEFAULT_BAND = (0.3 / 80, 30 / 80)
HF_BAND_HZ = (0.3e6, 30e6)

Span = tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]]


class Instrument(Section):
    """The receiver in front of the core."""

    sample_rate_hz: float = Field(default=80e6, ge=1e-6, le=1e13, description="ADC sample rate")
    offset_hz: float = Field(
        default=0,
        ge=-1e12,
        le=1e12,
        description="radio frequency that 0 Hz at the ADC stands for, behind a mixer",
    )
    adc_bits: int = Field(default=14, ge=8, le=16, description="width of the ADC, 8 to 16")
    adc_shift: int = Field(
        default=0,
        ge=0,
        le=8,
        description="bits by which samples arrive shifted left; 0 if they are sign-extended",
    )
    band_hz: Span | None = Field(
        default=None,
        description="band searched; by default 0.00375 to 0.375 of the sample rate, "
        "widened to all of 0.3 to 30 MHz that the samples hold",
        examples=[[0.3e6, 30e6]],
    )
    antennas: Path | None = Field(
        default=None,
        description="antenna file; by default unit antennas on x, y and z. Beside patterns it "
        "gives the channels, the soil and the lengths",
        examples=["antennas.toml"],
    )
    patterns: Path | tuple[Path, Path, Path] | None = Field(
        default=None,
        description="the antennas' patterns: one NEC-2 deck, whose three EX cards mark the "
        "antennas; or a solver's three outputs; or one .npz or .csv table",
        examples=["mast.nec"],
    )
    min_elevation_deg: float | None = Field(
        default=None,
        ge=-90,
        le=80,
        description="with patterns: the edge of the field of view, above the hemisphere's equator; "
        "by default the whole sky in free space, and 0 over a ground",
        examples=[10],
    )
    ground_known: bool = Field(
        default=False,
        description="the pattern's ground is the site's, as it was measured or is a screen; "
        "otherwise errors cover soils from dry to wet",
    )
    gain_tolerance_db: float = Field(
        default=0.1,
        ge=0,
        le=3,
        description="RMS error of each channel's gain, where no calibration states its own",
    )
    delay_tolerance_ns: float = Field(
        default=0.1,
        ge=0,
        le=1e9,
        description="RMS error of each channel's delay, likewise",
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
        if self.band_hz:
            return self.band_hz
        low, high = DEFAULT_BAND[0] * self.sample_rate_hz, DEFAULT_BAND[1] * self.sample_rate_hz
        top = self.sample_rate_hz / 2
        if self.offset_hz:  # a mixer has chosen the band already
            return max(self.offset_hz + low, 0), self.offset_hz + top - low
        if top > HF_BAND_HZ[0]:
            return min(low, HF_BAND_HZ[0]), max(high, min(top, HF_BAND_HZ[1]))
        return low, high

    @property
    def rails(self) -> tuple[int, int]:
        """The lowest and highest sample that the ADC can give."""
        half = 1 << self.adc_bits - 1
        return -half << self.adc_shift, half - 1 << self.adc_shift

    @property
    def pattern_paths(self) -> tuple[Path, ...]:
        """One path, three, or none."""
        return (self.patterns,) if isinstance(self.patterns, Path) else self.patterns or ()

    @field_validator("patterns", mode="before")
    @classmethod
    def _one_or_three(cls, value: object) -> object:
        for name in value if isinstance(value, list | tuple) else [value]:
            if not isinstance(name, str | os.PathLike) and value is not None:
                raise ValueError(f"{name!r} is not a file's name in quotes")
        if not isinstance(value, list | tuple):
            return value
        if len(value) not in (1, 3):
            raise ValueError(f"name one file, or one for each antenna, not {len(value)} files")
        return value[0] if len(value) == 1 else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.band
        top = self.offset_hz + self.sample_rate_hz / 2
        if not low < high <= top:
            raise ValueError(
                f"band_hz must rise and end by half the sample rate "
                f"({top:g} Hz), not run from {low:g} to {high:g}"
            )
        if self.adc_bits + self.adc_shift > 16:
            raise ValueError(
                f"{self.adc_bits} bits shifted by {self.adc_shift} do not fit in a 16-bit lane"
            )
        if not any(self.hemisphere):
            raise ValueError("hemisphere must be a direction, not (0, 0, 0)")
        return self
