"""Whether a build passes, and why not."""

from __future__ import annotations

from collections.abc import Iterator

from tridoa.base import parts
from tridoa.base.errors import TridoaError
from tridoa.config.budget import Budget
from tridoa.report import changes, estimates
from tridoa.report.model import Report
from tridoa.report.vendor.finding import CORE_WITH_VENDOR_NETWORK, faults


def failures(report: Report, budget: Budget) -> Iterator[str]:
    """Every reason to reject the build, a line each."""
    synthesis, network = report.synthesis, report.network_check
    if report.capacity:
        for excess in synthesis.total.over(report.capacity):
            yield f"does not fit {report.part}: {excess} ({synthesis.tool})"
    whole = {report.name, CORE_WITH_VENDOR_NETWORK}
    measured = [
        (each.area, each.tool)
        for each in report.vendor
        if each.kind == "utilisation" and each.area and each.design in whole
    ]
    for area, tool in dict.fromkeys([(synthesis.total, synthesis.tool), *measured]):
        for excess in area.over(budget):
            yield f"over budget: {excess} ({tool})"
    latency = report.regression.latency_clocks
    if budget.latency_clocks is not None and latency > budget.latency_clocks:
        yield f"over budget: a latency of {latency:,} clocks against {budget.latency_clocks:,}"
    yield from estimates.failures(report, budget)

    if route := report.route:
        if route.fmax_mhz is None:
            yield f"cannot be placed and routed on {route.device}: {route.fault}"
        elif route.fmax_mhz < report.clock_mhz:
            path = f"with the critical path in {route.critical_block}"
            cause = f"limited by {route.capped_by}" if route.capped_by else path
            yield (
                f"misses its clock on {route.device}: {route.fmax_mhz:g} MHz against "
                f"{report.clock_mhz:g}, {cause}"
            )
    for lint in report.lint:
        if lint.findings:
            more = f" (and {len(lint.findings) - 1} more)" if lint.findings[1:] else ""
            yield f"{lint.tool}: {lint.findings[0]}{more}"

    for test in report.regression.tests:
        if not test.passed:
            yield f"the cocotb test {test.name} failed"
    if network.mismatches:
        yield f"the network differs from its C simulation {network.mismatches:,} times"
    if report.evaluation and report.evaluation.score:
        yield from filter(None, [report.evaluation.score.shortfall(budget)])
    for each in report.verification:
        if not each.passed:
            yield f"{each.kind} failed: {each.summary}"
    yield from faults(report.vendor)
    if report.comparison:
        yield from changes.regressions(report.comparison)


def unchecked(report: Report) -> Iterator[str]:
    """What a reader might take a pass to cover, and it does not."""
    measured = {
        each.kind
        for each in report.vendor
        if each.standing == "current" and (report.network or each.design.startswith(report.name))
    }
    if report.capacity is None and "utilisation" not in measured:
        yield f"whether the design fits: {parts.unlisted(report.part)}"
    yield from estimates.unchecked(report)
    if "timing" not in measured:
        target = f"timing on {report.part} at {report.clock_mhz:g} MHz"
        if report.route:
            yield f"{target}: the design was routed only on a Lattice {report.route.device}"
        else:
            yield f"{target}: nothing was placed and routed (--route, or --vendor)"
    if report.network and not (report.evaluation and report.evaluation.score):
        yield "the model's accuracy (--inputs and --labels)"
    if not report.regression.vendor_rtl:
        yield "the Verilog that HLS builds from the C++: the network simulated is tridoa's own"


def enforce(report: Report) -> None:
    """Raise TridoaError, with the reasons, if the build failed."""
    if report.failures:
        raise TridoaError(f"{report.name} fails: " + "; ".join(report.failures))
