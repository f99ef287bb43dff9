"""The contents of report.json."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tridoa.base.delimited import reading_text
from tridoa.base.errors import TridoaError
from tridoa.base.parts import Area
from tridoa.hls.estimate import ProjectEstimate
from tridoa.report.antenna_figures import AntennaReport
from tridoa.report.evaluation import Evaluation
from tridoa.report.vendor.finding import Finding
from tridoa.sim.network.outcome import NetworkCheck
from tridoa.sim.verification import Verification
from tridoa.synthesis.lint import Lint
from tridoa.synthesis.route import Route
from tridoa.synthesis.xilinx import Synthesis

MAX_JSON_MB = 64


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Test(_Data):
    """One cocotb test."""

    name: str
    passed: bool
    seconds: float
    covers: str = ""


class Latency(_Data):
    """From an integration's last sample to the first beat of its first and last records."""

    first_clocks: int
    last_clocks: int
    records: int
    settings: str


class Accuracy(_Data):
    """RMS errors against the truth at one SNR, and the RTL's RMS angle from the float chain."""

    snr_db: float
    sources: int = Field(description="valid in both the RTL and the float chain")
    tones: int | None = Field(default=None, gt=0, description="that were played")
    bound_deg: float
    float_deg: float
    quantised_deg: float
    rtl_deg: float
    rtl_to_float_deg: float


class PaperPoint(_Data):
    """`Accuracy` at the paper's one test point. With no valid source there are no errors."""

    sources: int
    bound_deg: float | None
    float_deg: float | None
    quantised_deg: float | None
    rtl_deg: float | None
    rtl_to_float_deg: float | None


class Sky(_Data):
    """The RTL's error on each of a set of sources, by true direction."""

    snr_db: float
    azimuth_deg: list[float]
    elevation_deg: list[float]
    error_deg: list[float]


class NearDecision(_Data):
    """Rows held to the float reference, and those excused in a flag or in being there."""

    rows: int
    differing: int


class _Regression(_Data):
    simulator: str
    tests: list[Test] = []
    vendor_rtl: bool = False


class NetworkRun(NetworkCheck, _Regression):
    """The regression of a network on its own."""


class CosimFigures(_Regression):
    """The regression of the whole core: cosim.json."""

    format: Literal[1, 2]
    build_id: str | None = Field(default=None, description="read from the simulated register")
    latency: dict[str, Latency] = Field(default={}, description="as built, and at the worst")
    latency_clocks: int = Field(description="from a frame's last sample to its first record")
    interval_clocks: float = Field(description="between frames")
    clocks_per_sample: float
    clocks_per_source: float | None = Field(description="None if no frame had two sources")
    frames: int
    records: int
    network: NetworkCheck
    block_latency_clocks: dict[str, int]
    accuracy: list[Accuracy]
    sky: Sky
    paper_test_point: PaperPoint | None = None
    near_decision: NearDecision | None = None


class QKerasGap(_Data):
    """How far QKeras's float32 outputs lie from the C simulation's, and how far they may."""

    largest: float
    bound: float


class NetworkLayer(_Data):
    """A dense layer with what follows it. One with no matrix has no weights, sums or reuse."""

    name: str
    inputs: int
    outputs: int
    input_type: str
    output_type: str
    weight_type: str | None = None
    sum_type: str | None = None
    reuse_factor: int | None = None


class HlsFigures(_Data):
    """What the hls stage proved: hls.json."""

    format: Literal[1]
    hls4ml: str
    vectors: int
    qkeras: QKerasGap
    layers: list[NetworkLayer] = []
    rounding: list[str] = []
    estimate: ProjectEstimate | None = None


class Change(_Data):
    """A figure in two reports; None where one lacks it. With no tolerance it is only shown."""

    quantity: str
    old: float | None
    new: float | None
    tolerance_percent: float | None
    floor: float = Field(default=0, description="a change that passes, whatever its percentage")
    regressed: bool


class Comparison(_Data):
    """What differs from an earlier report. `settings` holds (old, new) as text."""

    against: str
    changes: list[Change]
    settings: dict[str, tuple[str, str]]


class Report(_Data):
    """A build of the core, which has `cosim`, or of a network alone, which has `network`."""

    format: Literal[1]
    generator: str
    date: datetime | None = None
    source_digest: str | None = None
    model_digest: str | None = None
    name: str
    verilog_digest: str
    build_id: str | None = None
    failures: list[str] = []
    unchecked: list[str] = []
    part: str
    clock_mhz: float = Field(gt=0)
    capacity: Area | None
    synthesis: Synthesis
    lint: list[Lint]
    route: Route | None = None
    hls: HlsFigures | None = None
    cosim: CosimFigures | None = None
    antenna: AntennaReport | None = None
    network: NetworkRun | None = None
    evaluation: Evaluation | None = None
    verification: list[Verification] = []
    vendor: list[Finding] = []
    comparison: Comparison | None = None
    notes: list[str] = []
    config: dict[str, Any]

    @property
    def regression(self) -> CosimFigures | NetworkRun:
        """Whichever of the two simulations was run."""
        regression = self.cosim or self.network
        if regression is None:
            raise TridoaError("the report has no simulation in it")
        return regression

    @property
    def network_check(self) -> NetworkCheck:
        """The network's part of that simulation."""
        regression = self.regression
        return regression.network if isinstance(regression, CosimFigures) else regression


Stored = TypeVar("Stored", Report, CosimFigures, HlsFigures, Verification)


def read(kind: type[Stored], path: Path) -> Stored:
    """A stored result, or one line on why the file is not one."""
    if not path.is_file():
        raise TridoaError(f"{path} is not a file")
    if path.stat().st_size > MAX_JSON_MB * 2**20:
        raise TridoaError(f"{path} is larger than {MAX_JSON_MB} MB, so it is not a report")
    try:
        with reading_text(path) as file:
            return kind.model_validate_json(file.read())
    except TridoaError as error:
        raise TridoaError(f"{path} is not a tridoa {kind.__name__.lower()}.json: {error}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",) and fault["type"] != "missing":
            cause = f"its format is {fault['input']!r}, which this version does not read"
        else:
            cause = ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        raise TridoaError(f"{path} is not a tridoa {kind.__name__.lower()}.json: {cause}") from None


def load(path: Path) -> Report:
    """Read a report.json."""
    return read(Report, path)
