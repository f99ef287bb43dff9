"""What is measured of an antenna with a pattern. Methods and scenes go by these keys."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

METHODS = {"core": "core", "search": "search", "correction": "best 3x3"}
SCENES = {
    "tones": "elliptical tones",
    "tolerances": "the same, with channel errors",
    "partial": "partly polarised lines",
    "linear": "linear tones",
}


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class MethodOutcome(_Data):
    """An error is that of a row's nearer direction, valid or not, or 90 degrees for no row."""

    sources: int
    median_deg: float
    p90_deg: float
    valid_share: float
    wrong_share: float = Field(description="valid, and over 4 hypot(sigma, systematic) + size off")
    decided_share: float | None = Field(None, description="valid, and with one direction only")


class BandOutcomes(_Data):
    """A scene's sources between two frequencies."""

    band_hz: tuple[float, float]
    outcomes: dict[str, MethodOutcome]


class Patch(_Data):
    """A scene's sources from one patch of sky, on axes whose z is the hemisphere's pole."""

    azimuths_deg: tuple[float, float]
    elevations_deg: tuple[float, float]
    outcomes: dict[str, MethodOutcome]


class Quantisation(_Data):
    """From training: the network's own median error on noiseless tones, at each step."""

    weight_bits: int
    median_deg: dict[str, float]


class AntennaReport(_Data):
    """One run's antennas, on simulated signals."""

    format: Literal[1] = 1
    name: str
    actual: list[str] = Field(description="patterns that made the signals, if not the trained ones")
    snr_db: float
    seed: int
    band_hz: tuple[float, float]
    pole: tuple[float, float, float]
    min_elevation_deg: float
    operations: dict[str, int] = Field(description="multiply-adds for a source, after its matrix")
    quantisation: Quantisation | None
    scenes: dict[str, dict[str, MethodOutcome]]
    bands: list[BandOutcomes]
    patches: list[Patch]
    # Those two are of the tones, and these of the partly polarised lines.
    partial_bands: list[BandOutcomes] = []
    partial_patches: list[Patch] = []
