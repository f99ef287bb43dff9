"""What a design review asks for first: what was built from what, and how it was verified."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from tridoa.base.parts import amount
from tridoa.report.model import Report
from tridoa.report.page import ABSENT, PageTable
from tridoa.sim.verification import Kind

TITLES = {
    "coverage": "Coverage",
    "formal": "Formal proofs",
    "faults": "Fault campaign",
    "upsets": "Upset campaign",
}


def origin(report: Report) -> PageTable:
    """The date, and the digests of what went in and came out."""
    facts = {
        "Date": report.date and f"{report.date:%Y-%m-%d %H:%M %Z}",
        "Generator": report.generator,
        "Digest of its source and libraries": report.source_digest,
        "SHA-256 of the model's file": report.model_digest,
        "Digest of the Verilog": report.verilog_digest,
        "Build identifier": report.build_id,
    }
    rows = [[name, value] for name, value in facts.items() if value]
    return PageTable(["Item", "Value"], rows, "What this report is of", labels=2)


def overview(report: Report) -> PageTable:
    """A row for each kind of further verification, whether it has been run or not."""
    rows = {kind: [TITLES[kind], "not run", ABSENT, ABSENT] for kind in get_args(Kind)}
    for each in report.verification:
        result = "passed" if each.passed else "FAILED"
        rows[each.kind][1:] = [result, f"{each.date:%Y-%m-%d}", each.summary]
    columns = ["Verification", "Result", "Date", "Summary"]
    return PageTable(columns, [*rows.values()], "Beyond the regression, for this design", labels=4)


def details(report: Report) -> Iterator[PageTable]:
    """The table of each result."""
    for each in filter(lambda each: each.rows, report.verification):
        first = each.rows[0]
        cells = [[row.get(key, ABSENT) for key in first] for row in each.rows]
        rows = [[cell if isinstance(cell, str) else amount(cell) for cell in row] for row in cells]
        labels = sum(isinstance(cell, str) for cell in first.values())
        yield PageTable([*first], rows, f"{TITLES[each.kind]}, by {each.tool}", labels)
