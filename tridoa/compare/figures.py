"""The contents of comparison.json. Methods go by their keys in `LABELS`."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from tridoa.report.antenna_figures import AntennaReport

CORE, PAPER = "fixed", "paper"
LABELS = {
    CORE: "core",
    "svd": "SVD",
    "music": "MUSIC",
    "pseudo-vector": "pseudo-vector",
    "inversion": "inversion",
    "mpm": "MPM",
    "sam": "SAM-style",
    PAPER: "paper's network",
    "float": "float",
    "post-training": "post-training",
    "no-network": "no network",
    "eigenvector": "exact eigenvector",
}
RIVALS = ("svd", "music", "pseudo-vector", "inversion", "mpm", "sam", PAPER)
VARIANTS = ("float", "post-training", "no-network", "eigenvector")

Outputs = tuple[float, float, float]  # azimuth, elevation, frequency
Positive = Annotated[float, Field(gt=0)]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class MethodScore(_Data):
    """One method's great-circle errors, on every source that it gave a direction for."""

    sources: int
    rms_deg: float
    interval_deg: tuple[float, float] = Field(description="95 % on rms_deg, by bootstrap")
    median_deg: float


class Level(_Data):
    """Every method on the same signals. One that gave under two directions has no score."""

    snr_db: float
    sources: int
    detected: int = Field(description="by the float front end; only these are scored")
    bound_deg: float
    scores: dict[str, MethodScore]


class ErrorCurve(_Data):
    """Error against SNR in one scene."""

    description: str
    frames_per_record: int
    levels: list[Level]


class Time(_Data):
    """CPU seconds on one thread, from a frame's samples to its direction."""

    alone_s: float
    batched_s: float


class Snapshots(_Data):
    """SAM-style averaging at the paper's test point."""

    snapshots: int
    bound_deg: float
    score: MethodScore
    cpu_s: float


class EpochLosses(_Data):
    """Mean squared errors of the standardised outputs."""

    epoch: Positive
    training_loss: Positive
    validation_loss: Positive


class PaperTraining(EpochLosses):
    """What `tridoa paper` recorded of one case."""

    seed: int
    device: str
    minutes: float
    cpu_minutes: float
    examples: int
    r_squared: Outputs
    history: list[EpochLosses]

    @property
    def budget(self) -> str:
        """What the training was given, in words."""
        return (
            f"{self.epoch:.3g} epochs in {self.minutes:.3g} minutes on a {self.device} "
            f"({self.cpu_minutes:.3g} CPU minutes)"
        )


class PaperCase(_Data):
    """One of the paper's networks, on waves that it has not met. Outputs are in degrees and MHz."""

    training: PaperTraining
    snr_db: list[float]
    rmse: list[Outputs]
    median_error: list[Outputs]
    actual: list[Outputs]
    predicted: list[Outputs]


class Claim(_Data):
    """A row of the paper's Table 4."""

    seconds: float
    error_deg: float


class Published(_Data):
    """Figures quoted from the paper. None of them was measured here."""

    epochs: int
    training_loss: dict[int, float]
    validation_loss: dict[int, float]
    r_squared: dict[int, Outputs]
    sam_snapshots: int
    test_point: dict[str, Claim]


class MethodComparison(_Data):
    """Everything on the page."""

    format: Literal[1]
    generator: str
    processor: str
    seed: int
    clock_mhz: float
    core_latency_clocks: int | None = Field(description="counted in simulation of the RTL")
    times: dict[str, Time]
    antennas: list[AntennaReport] = Field([], description="those with a pattern")
    scenes: dict[str, ErrorCurve]
    test_point: Level
    any_direction: Level = Field(description="the test point's wave, from anywhere in the sky")
    sam: list[Snapshots]
    cases: dict[int, PaperCase]
    published: Published

    @property
    def paper_case(self) -> int | None:
        """The case that stands for the paper's network beside the other methods."""
        return min(self.cases, default=None)
