"""What sweep.json holds, and which of its points are on the Pareto front."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from tridoa.base import parts
from tridoa.base.parts import Area
from tridoa.config import Config
from tridoa.config.hls import Hls
from tridoa.hls.estimate import Figures

SNR_LEVELS_DB = (15, 30, 60)
DEFAULT_SNR_DB = 30  # where the noise and the default network add about as much error


class PointAccuracy(BaseModel):
    """The integer model against the truth. The RMS figures are over the tones that it found.

    Through a pattern, only valid rows count as found, and there is no bound.
    """

    snr_db: int
    tones: int
    found: int
    error_deg: float
    bound_deg: float | None


class Measured(BaseModel):
    """The figures of one configuration, and the tools that they came from."""

    format: Literal[1] = 1
    accuracy: list[PointAccuracy]
    area: Area
    synthesiser: str
    latency_clocks: int
    latency_us: float
    simulator: str
    project: Figures | None = None  # the estimate of the HLS project
    without_network: Area = Area()

    def misses(self, config: Config) -> Iterator[str]:
        """Each limit of the budget or of the part that `tridoa run` would fail it on."""
        budget, areas = config.budget, {"": self.area}
        if self.project:
            least = self.without_network + self.project.least_area
            areas["with the HLS project, an estimated "] = least
        for name, limits in (
            ("budget", budget),
            (config.hls.part, parts.capacity(config.hls.part)),
        ):
            for which, area in areas.items() if limits else ():
                yield from (f"{which}{excess} ({name})" for excess in area.over(limits))
        if budget.latency_clocks is not None and self.latency_clocks > budget.latency_clocks:
            yield f"{self.latency_clocks:,} clocks against {budget.latency_clocks:,} (budget)"

    def at(self, snr_db: int) -> PointAccuracy:
        return next(level for level in self.accuracy if level.snr_db == snr_db)


class DesignPoint(BaseModel):
    """Either `measured` or `failure` is set. `folder`, in the sweep's, has its tridoa.toml."""

    number: int
    settings: dict[str, Any]
    config: dict[str, Any] | None = None
    folder: str | None = None
    measured: Measured | None = None
    failure: str | None = None
    on_front: bool = False
    misses: list[str] = []  # limits of its budget or of its part

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {shown(value)}" for key, value in self.settings.items())


class Sweep(BaseModel):
    """The front is that of the error at `snr_db`, the mean share of `part`, and the latency."""

    format: Literal[1] = 1
    generator: str
    part: str
    snr_db: int
    points: list[DesignPoint]

    @classmethod
    def of(cls, generator: str, part: str, snr_db: int, points: list[DesignPoint]) -> Sweep:
        """Mark the front and the misses. A part of unknown size yields to the default part."""
        part = part if parts.capacity(part) else Hls().part
        sweep = cls(generator=generator, part=part, snr_db=snr_db, points=points)
        measured = [(point, sweep.costs(point.measured)) for point in points if point.measured]
        for point, costs in measured:
            point.on_front = not any(beats(other, costs) for _, other in measured)
        for point in points:
            if point.measured and point.config:
                point.misses = [*point.measured.misses(Config.parse(point.config))]
        return sweep

    @property
    def failures(self) -> list[str]:
        return [f"point {p.number} ({p.label}): {p.failure}" for p in self.points if p.failure]

    @property
    def misses(self) -> list[str]:
        return [f"Point {p.number} misses: {'; '.join(p.misses)}." for p in self.points if p.misses]

    def costs(self, measured: Measured) -> tuple[float, float, float]:
        """Error in degrees, area in per cent and latency in microseconds."""
        room = parts.capacity(self.part)
        shares = [getattr(measured.area, name) / getattr(room, name) for name in parts.RESOURCES]
        percent = 100 * sum(shares) / len(shares)
        return measured.at(self.snr_db).error_deg, percent, measured.latency_us


def beats(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether the first costs are nowhere higher than the second, and somewhere lower."""
    return all(a <= b for a, b in zip(one, other, strict=True)) and one != other


def shown(value: Any) -> str:
    """A setting as the command line takes it."""
    if isinstance(value, list):
        return ",".join(map(shown, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "auto" if value is None else str(value)
