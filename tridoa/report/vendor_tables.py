"""The vendor reports as tables. Estimates have a table of their own."""

from __future__ import annotations

from collections.abc import Sequence

from tridoa.base.parts import RESOURCES, amount
from tridoa.report.page import ABSENT, PageTable
from tridoa.report.tables import amounts, shares
from tridoa.report.vendor.finding import Finding

STANDINGS = {
    "current": "built from this design",
    "unverified": "UNVERIFIED: its sources are not known",
    "stale": "STALE: built from other sources, so left out",
}


def tables(findings: Sequence[Finding]) -> list[PageTable]:
    """The list of reports, then a table for each kind. A row opens with its report's number."""
    listed = []
    rows: dict[str, list[list[str]]] = {
        "estimate": [],
        "cosim": [],
        "utilisation": [],
        "timing": [],
    }
    for number, each in enumerate(findings, 1):
        listed.append([str(number), each.file, each.tool, STANDINGS[each.standing]])
        if each.standing != "stale":
            design = each.design + (" (unverified)" if each.standing == "unverified" else "")
            rows[each.kind].append([str(number), design, *_cells(each)])
            rows[each.kind] += _details(each)
    clocks = ["Latency (clocks)", "Interval (clocks)"]
    every = [
        PageTable(["#", "Report", "Tool", "Standing"], listed, "Vendor reports", labels=4),
        PageTable(
            ["#", "Design", "Part", *RESOURCES.values(), *clocks, "Fmax (MHz)"],
            rows["estimate"],
            "Estimates of C synthesis, which are not measurements",
            labels=3,
        ),
        PageTable(
            ["#", "Design", "Result", *clocks],
            rows["cosim"],
            "Counted in the vendor's C/RTL co-simulation",
            labels=3,
        ),
        PageTable(
            ["#", "Design", "Part", "State", *RESOURCES.values()],
            rows["utilisation"],
            "Area measured by Vivado",
            labels=4,
        ),
        PageTable(
            [
                "#",
                "Design",
                "State",
                "Critical path",
                "Slack (ns)",
                "Hold slack (ns)",
                "Fmax (MHz)",
            ],
            rows["timing"],
            "Timing measured by Vivado",
            labels=4,
        ),
    ]
    return [table for table in every if table.rows]


def _cells(finding: Finding) -> list[str]:
    area = amounts(finding.area) if finding.area else [ABSENT] * len(RESOURCES)
    clocks = [_shown(finding.latency_clocks), _shown(finding.interval_clocks)]
    slacks = [_shown(finding.slack_ns), _shown(finding.hold_slack_ns)]
    fmax = f"{finding.fmax_mhz:.1f}" if finding.fmax_mhz else ABSENT
    return {
        "estimate": [finding.part, *area, *clocks, fmax],
        "cosim": [finding.state, *clocks],
        "utilisation": [finding.part, finding.state, *area],
        "timing": [finding.state, finding.critical_path or ABSENT, *slacks, fmax],
    }[finding.kind]


def _details(finding: Finding) -> list[list[str]]:
    """The rows under a report's own: its share of the part, and its blocks."""
    details = {block: amounts(area) for block, area in finding.blocks.items()}
    if finding.area and finding.capacity:
        details["share of the part"] = shares(finding.area, finding.capacity)
    before, after = (1, 3) if finding.kind == "estimate" else (2, 0)
    return [
        ["", 2 * "\N{NO-BREAK SPACE}" + label, *[""] * before, *cells, *[""] * after]
        for label, cells in details.items()
    ]


def _shown(value: float | None) -> str:
    return ABSENT if value is None else amount(value)
