"""The report as text."""

from __future__ import annotations

from collections.abc import Sequence

from tridoa.report import antenna_page, estimates, evaluation, review_tables, tables, vendor_tables
from tridoa.report.model import Report
from tridoa.report.page import PageTable
from tridoa.report.vendor.finding import Finding


def summary(report: Report) -> str:
    """The main figures. The reasons for a failure are `verdict.enforce`'s to give."""
    shown: list[PageTable | str] = [tables.accuracy(report.cosim)] if report.cosim else []
    if report.antenna:
        shown.append(antenna_page.scenes(report.antenna))
    if report.evaluation and report.evaluation.score:
        shown.append(evaluation.score_table(report.evaluation.score))
    if report.evaluation and report.evaluation.ranges:
        shown.append(evaluation.range_table(report.evaluation.ranges))
    if report.cosim and report.cosim.latency:
        shown.append(tables.record_latency(report.cosim, report.clock_mhz, settings=False))
    if report.hls and report.hls.layers:
        shown.append(tables.layers(report.hls))
    if report.hls and report.hls.estimate:
        shown.append(estimates.table(report, report.hls.estimate))
    shown += [tables.latency(report), tables.area(report), *vendor_tables.tables(report.vendor)]
    if report.comparison:
        shown += tables.comparison(report.comparison)

    regression, network, route = report.regression, report.network_check, report.route
    lines = list(report.notes)
    if report.cosim and report.cosim.paper_test_point:
        lines.append(tables.paper_point(report.cosim.paper_test_point))
    if route and route.fmax_mhz:
        lines.append(
            f"Fmax {route.fmax_mhz:g} MHz on {route.device}, critical path in "
            f"{route.critical_block} ({route.tool})"
        )
        lines += [tables.cap(route)] if route.capped_by else []
    passed = sum(test.passed for test in regression.tests)
    lines.append(
        f"{passed} of {len(regression.tests)} cocotb tests passed; network RTL against "
        f"C simulation: {network.mismatches:,} mismatches in {network.vectors:,} vectors"
    )
    lines.append(
        "; ".join(
            f"{lint.tool}: {f'{len(lint.findings)} found' if lint.findings else 'clean'}"
            for lint in report.lint
        )
    )
    lines += [f"{review_tables.TITLES[each.kind]}: {each.summary}" for each in report.verification]
    if report.build_id:
        lines.append(f"Build identifier {report.build_id}")
    lines += [f"Not checked: {each}" for each in report.unchecked]
    return "\n\n".join([_text(shown), "\n".join(lines)])


def vendor_summary(findings: Sequence[Finding]) -> str:
    """What the vendor's reports say."""
    return _text(vendor_tables.tables(findings))


def _text(shown: Sequence[PageTable | str]) -> str:
    return "\n\n".join(
        each if isinstance(each, str) else f"{each.caption}\n{each.text()}" for each in shown
    )
