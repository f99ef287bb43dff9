"""report.html."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tridoa.base.parts import RESOURCES, amount, is_series_7
from tridoa.report import (
    antenna_page,
    estimates,
    evaluation,
    page,
    review_tables,
    tables,
    vendor_tables,
)
from tridoa.report.antenna_figures import AntennaReport
from tridoa.report.model import CosimFigures, Report
from tridoa.report.page import Headline, PagePicture, PageSection, PageTable

HEADLINE_SNR_DB = 15
NO_VENDOR = "No report from Vivado or Vitis was found: nothing on this page comes from them."
Item = str | PageTable | PagePicture


def render(report: Report) -> str:
    """The whole report as one page that needs no other file."""
    sections: dict[str, Sequence[Item]] = {
        "Review": [review_tables.origin(report), *_overview(report)],
        "Notes": [" ".join(report.notes)] if report.notes else [],
        "Changes": tables.comparison(report.comparison) if report.comparison else [],
        "Antennas": [*_antennas(report.antenna)] if report.antenna else [],
        "Accuracy": [*_accuracy(report.cosim)] if report.cosim else [*_evaluation(report)],
        "Latency": [*_latency(report)],
        "Network": [*_network(report)],
        "Area": [*_area(report)],
        "Timing": [*_timing(report)],
        "Vendor tools": vendor_tables.tables(report.vendor) if report.vendor else [NO_VENDOR],
        "Checks": [tables.tests(report), tables.checks(report), *review_tables.details(report)],
        "Configuration": [tables.settings(report)],
    }
    subtitle = [
        f"{report.part} at {report.clock_mhz:g} MHz",
        report.build_id and f"build identifier {report.build_id}",
        f"{report.date:%Y-%m-%d}" if report.date else None,
    ]
    return page.render(
        report.name,
        [PageSection(title, items) for title, items in sections.items() if items],
        subtitle=" · ".join(filter(None, subtitle)),
        headlines=[*_headlines(report)],
        failures=report.failures,
        unchecked=report.unchecked,
    )


def _headlines(report: Report) -> Iterator[Headline]:
    simulator, synthesis = report.regression.simulator, report.synthesis
    if report.antenna:
        yield antenna_page.headline(report.antenna, "Median error")
    elif report.cosim and report.cosim.accuracy:
        at = min(report.cosim.accuracy, key=lambda at: abs(at.snr_db - HEADLINE_SNR_DB))
        source = f"bound {at.bound_deg:.3g}°\n{simulator}"
        yield Headline(f"RMS error at {at.snr_db:g} dB", f"{at.rtl_deg:.3g}°", source)
    elif report.evaluation and (score := report.evaluation.score):
        source = f"Keras {score.keras:.4g}\n{score.rows:,} labels"
        yield Headline(score.heading, f"{score.hardware:.4g}", source)
    clocks = report.regression.latency_clocks
    time = tables.duration(clocks, report.clock_mhz)
    source = f"{clocks:,} clocks\nbuilt settings" if report.cosim else f"{clocks:,} clocks"
    yield Headline("First record" if report.cosim else "Latency", time, f"{source}\n{simulator}")
    if report.route and report.route.fmax_mhz:
        device = report.route.device + (", capped" if report.route.capped_by else "")
        source = f"{device}\n{report.route.tool.partition(' after')[0]}"
        yield Headline("Routed Fmax", f"{report.route.fmax_mhz:g} MHz", source)
    elif report.route is None:
        yield Headline("Routed Fmax", page.ABSENT, "not measured")
    for name in ("lut", "dsp", "bram36"):
        used, source = getattr(synthesis.total, name), synthesis.tool
        if report.capacity:
            source = f"{tables.share(used, getattr(report.capacity, name))} of the part\n{source}"
        yield Headline(RESOURCES[name], amount(used), source)


def _overview(report: Report) -> list[PageTable]:
    return [review_tables.overview(report)] if report.cosim else []


def _evaluation(report: Report) -> Iterator[Item]:
    from tridoa.report import plots  # matplotlib is slow to import

    if report.evaluation and report.evaluation.score:
        yield evaluation.score_table(report.evaluation.score)
    if report.evaluation and (ranges := report.evaluation.ranges):
        yield from (plots.layer_ranges(ranges), evaluation.range_table(ranges))


def _antennas(report: AntennaReport) -> Iterator[Item]:
    yield from antenna_page.items(report)
    yield antenna_page.METHOD


def _accuracy(cosim: CosimFigures) -> Iterator[Item]:
    from tridoa.report import plots  # matplotlib is slow to import

    if cosim.accuracy:
        yield plots.error_against_snr(cosim.accuracy)
    if cosim.sky.error_deg:
        yield plots.sky_map(cosim.sky)
    yield tables.accuracy(cosim)
    yield (
        "Float is the float front end and network. Quantised is the integer model, which the "
        "simulated RTL must equal bit for bit. Each row is over the tones that both the RTL and "
        "the float chain mark valid. The RMS of n errors is itself uncertain by about 1 / √(2n) "
        "of its value, so a row can fall below the bound."
    )
    if cosim.paper_test_point:
        yield tables.paper_point(cosim.paper_test_point)


def _latency(report: Report) -> Iterator[Item]:
    if report.cosim and report.cosim.latency:
        yield tables.record_latency(report.cosim, report.clock_mhz)
    yield tables.latency(report)
    if cosim := report.cosim:
        yield f"The full-rate run took {cosim.frames:,} frames and gave {cosim.records:,} records."
        if cosim.block_latency_clocks:
            yield tables.block_latency(cosim, report.clock_mhz)


def _network(report: Report) -> Iterator[Item]:
    if report.hls and report.hls.layers:
        yield tables.layers(report.hls)
    if report.hls and report.hls.estimate:
        yield estimates.table(report, report.hls.estimate)


def _area(report: Report) -> Iterator[Item]:
    yield tables.area(report, block_shares=True)
    cells = ", ".join(
        f"{count:,}\N{NO-BREAK SPACE}{cell}" for cell, count in report.synthesis.cells.items()
    )
    yield (
        "LUT includes distributed RAM, shift registers and inverters, and an 18 kb block RAM is "
        f"half a BRAM36. The cells are {cells or 'none'}."
    )
    if report.capacity and not is_series_7(report.part):
        yield f"{report.part} is not a 7-series part, so its shares are only a guide."
    if report.regression.vendor_rtl:
        yield "This is the area with tridoa's network; the simulation ran on the vendor's."


def _timing(report: Report) -> Iterator[Item]:
    route = report.route
    if route is None:
        yield "Fmax was not measured. The option --route places and routes the design."
    elif route.fmax_mhz is None:
        yield f"{route.tool} could not finish on {route.device}: {route.fault}"
    else:
        yield (
            f"Fmax is {route.fmax_mhz:g} MHz against a clock of {report.clock_mhz:g} MHz, placed "
            f"and routed on a Lattice {route.device} with seed {route.seed}. The critical path is "
            f"in {route.critical_block}."
        )
        if route.capped_by:
            yield tables.cap(route)
        yield from (tables.critical_path(route), tables.arrivals(route), tables.routed_area(route))
