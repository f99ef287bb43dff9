"""The estimates of the HLS project in a report: their table, and what they rule out."""

from __future__ import annotations

from collections.abc import Iterator

from tridoa.base.parts import Area, amount
from tridoa.config.budget import Budget
from tridoa.hls.estimate import Figures, ProjectEstimate
from tridoa.report.model import Report
from tridoa.report.page import ABSENT, PageTable
from tridoa.report.vendor.finding import CORE_WITH_VENDOR_NETWORK


def table(report: Report, estimate: ProjectEstimate) -> PageTable:
    """Each layer, the project and, for a core, the project inside the rest as Yosys counts it."""

    def row(name: str, figures: Figures, rest: Area) -> list[str]:
        lut = [rest.lut + round(each, -1) for each in (figures.lut_low, figures.lut_high)]
        area = [rest.dsp + figures.dsp, rest.bram36 + figures.bram36, *lut]
        clocks = [figures.latency_clocks, figures.interval_clocks]
        return [name, *map(amount, [figures.multipliers, *area, *clocks])]

    rows = [row(layer.name, layer, Area()) for layer in estimate.layers]
    footer = [row("HLS project", estimate, Area())]
    caption = "Estimates of what HLS will build, which are not measurements; times are in clocks"
    if cosim := report.cosim:
        area = row("Core with it", estimate, _rest(report))[2:-2]
        clocks = (cosim.latency_clocks, round(cosim.interval_clocks))
        footer.append(["Core with it", ABSENT, *area, *map(amount, clocks)])
        caption += ". The core's row adds Yosys's count of the rest, and has the simulated times"
    if part := report.capacity:
        held = map(amount, (part.dsp, part.bram36, part.lut, part.lut))
        footer.append([report.part, "", *held, "", ""])
    columns = ["Layer", "Multipliers", "DSP", "BRAM36", "LUT from", "LUT to", "Latency", "Interval"]
    return PageTable(columns, rows, caption, footer=footer)


def failures(report: Report, budget: Budget) -> Iterator[str]:
    """What even the low estimates rule out."""
    if (estimate := _unmeasured(report)) is None:
        return
    least, what = _rest(report) + estimate.least_area, _subject(report)
    for excess in least.over(report.capacity) if report.capacity else []:
        yield f"{what} cannot fit {report.part}: at least {excess} (estimate)"
    for excess in least.over(budget):
        yield f"{what} is over budget: at least {excess} (estimate)"
    limit, latency = budget.latency_clocks, estimate.latency_clocks
    if report.network and limit is not None and latency > limit:
        yield f"{what} is over budget: a latency of {latency:,} clocks against {limit:,} (estimate)"


def unchecked(report: Report) -> Iterator[str]:
    """A fit that lies between the low estimate and the high one."""
    if (estimate := _unmeasured(report)) and (part := report.capacity):
        rest = _rest(report)
        most = rest + Area(lut=estimate.lut_high, dsp=estimate.dsp)
        if (excess := most.over(part)) and not (rest + estimate.least_area).over(part):
            yield f"whether {_subject(report)} fits: it may take {' and '.join(excess)} (estimate)"


def _subject(report: Report) -> str:
    return "the core with the HLS project" if report.cosim else "the HLS project"


def _unmeasured(report: Report) -> ProjectEstimate | None:
    """The estimate, until Vivado has counted the same design."""
    measured = any(
        (each.kind, each.standing) == ("utilisation", "current")
        and (report.network or each.design == CORE_WITH_VENDOR_NETWORK)
        for each in report.vendor
    )
    return report.hls.estimate if report.hls and not measured else None


def _rest(report: Report) -> Area:
    """The core without its network."""
    blocks = report.synthesis.blocks.items() if report.cosim else []
    return sum((area for name, area in blocks if "network" not in name.split(".")), Area())
