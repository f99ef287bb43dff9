"""A report's tables, for the page and the terminal alike. Each has one source, in its caption."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import astuple
from itertools import groupby

from tridoa.base.parts import RESOURCES, Area, amount
from tridoa.report import changes
from tridoa.report.model import Comparison, CosimFigures, HlsFigures, PaperPoint, Report
from tridoa.report.page import ABSENT, PageTable
from tridoa.synthesis.route import PathStep, Route

LATENCY_CASES = {"built": "As built", "widest_band": "Worst with peaks", "every_bin": "Every bin"}


def duration(clocks: float, clock_mhz: float) -> str:
    """Clocks as a time."""
    microseconds = clocks / clock_mhz
    return f"{microseconds:,.2f} µs" if microseconds >= 1 else f"{1000 * microseconds:.1f} ns"


def amounts(area: Area) -> list[str]:
    """The cells under `RESOURCES`' headings."""
    return [amount(each) for each in astuple(area)]


def share(used: float, available: float) -> str:
    """A percentage."""
    return f"{100 * used / available:.1f} %" if available else ABSENT


def accuracy(cosim: CosimFigures) -> PageTable:
    """Error against SNR."""
    rows = []
    for at in cosim.accuracy:
        errors = [
            f"{deg:.4f}" for deg in (at.bound_deg, at.float_deg, at.quantised_deg, at.rtl_deg)
        ]
        ratio = f"{at.rtl_deg / at.bound_deg:.2f}" if at.bound_deg else ABSENT
        counts = [f"{at.tones:,}" if at.tones else ABSENT, f"{at.sources:,}"]
        rows.append([f"{at.snr_db:g}", *counts, *errors, ratio, f"{at.rtl_to_float_deg:.4f}"])
    columns = ["SNR (dB)", "Tones", "Valid", "Bound", "Float", "Quantised", "RTL"]
    return PageTable(
        [*columns, "RTL / bound", "RTL to float"],
        rows,
        f"RMS error in degrees beside the Cramér-Rao bound; RTL simulated by {cosim.simulator}",
        labels=0,
    )


def paper_point(point: PaperPoint) -> str:
    """The paper's test point, in a line."""
    where = "At the paper's test point (azimuth 180°, elevation 45°, 15 dB, circular)"
    if not point.sources:
        return f"{where} no source was valid."
    return (
        f"{where} the RTL's error is {point.rtl_deg:.3f}° RMS on {point.sources:,} sources; "
        f"the bound is {point.bound_deg:.3f}°."
    )


def latency(report: Report) -> PageTable:
    """Latencies and intervals of the whole design."""
    network = report.network_check
    counts: dict[str, float | None] = {}
    if cosim := report.cosim:
        counts = {
            "Last sample to first record, as built": None
            if cosim.latency
            else cosim.latency_clocks,
            "Interval between samples": cosim.clocks_per_sample,
            "Interval between frames": cosim.interval_clocks,
            "Longest interval between sources": cosim.clocks_per_source,
        }
    counts["Latency of the network"] = network.latency_clocks
    counts["Interval of the network"] = network.interval_clocks
    caption = f"Latency and interval, counted in simulation by {report.regression.simulator}"
    return _clocks("Quantity", counts, report.clock_mhz, caption)


def record_latency(cosim: CosimFigures, clock_mhz: float, *, settings: bool = True) -> PageTable:
    """An integration's first and last record, as built and under the worst legal settings."""
    rows = []
    for case, at in cosim.latency.items():
        row = [LATENCY_CASES.get(case, case), *[at.settings] * settings, f"{at.records:,}"]
        for clocks in (at.first_clocks, at.last_clocks):
            row += [f"{clocks:,}", duration(clocks, clock_mhz)]
        rows.append(row)
    time = f"At {clock_mhz:g} MHz"
    columns = ["Case", *["Settings"] * settings, "Records", "First (clocks)", time]
    caption = f"From the last sample to the first and last record, simulated by {cosim.simulator}"
    return PageTable([*columns, "Last (clocks)", time], rows, caption, labels=1 + settings)


def layers(hls: HlsFigures) -> PageTable:
    """The network as hls4ml has it."""
    rows = [
        [
            layer.name,
            f"{layer.inputs} \N{MULTIPLICATION SIGN} {layer.outputs}"
            if layer.weight_type
            else f"{layer.outputs}, no matrix",
            layer.input_type,
            layer.weight_type or ABSENT,
            layer.sum_type or ABSENT,
            layer.output_type,
            str(layer.reuse_factor or ABSENT),
        ]
        for layer in hls.layers
    ]
    columns = ["Layer", "Shape", "Input", "Weights", "Sum", "Output", "Reuse factor"]
    return PageTable(columns, rows, f"The network's layers, from hls4ml {hls.hls4ml}", labels=6)


def block_latency(cosim: CosimFigures, clock_mhz: float) -> PageTable:
    """Latency block by block."""
    caption = f"Latency of each block on one tone, counted in simulation by {cosim.simulator}"
    return _clocks("Block", dict(cosim.block_latency_clocks), clock_mhz, caption)


def _clocks(
    label: str, counts: dict[str, float | None], clock_mhz: float, caption: str
) -> PageTable:
    rows = [
        [name, amount(round(clocks, 3)), duration(clocks, clock_mhz)]
        for name, clocks in counts.items()
        if clocks is not None
    ]
    return PageTable([label, "Clocks", f"At {clock_mhz:g} MHz"], rows, caption)


def area(report: Report, *, block_shares: bool = False) -> PageTable:
    """Area of each block, largest first, then the total beside the part and the budget."""
    synthesis, capacity = report.synthesis, report.capacity
    columns = ["Block", *RESOURCES.values()]
    blocks = [*_nested(synthesis.blocks, synthesis.total)]
    rows = [[name, *amounts(used)] for name, used in blocks]
    footer = [["Total", *amounts(synthesis.total)]]
    if capacity:
        footer.append([report.part, *amounts(capacity)])
        footer.append(["Share of the part", *shares(synthesis.total, capacity)])
    limits = [report.config.get("budget", {}).get(name) for name in RESOURCES]
    if any(limit is not None for limit in limits):
        footer.append(["Budget", *(ABSENT if each is None else amount(each) for each in limits)])
    if capacity and block_shares:
        columns += [f"{heading} share" for heading in RESOURCES.values()]
        rows = [row + shares(used, capacity) for row, (_, used) in zip(rows, blocks, strict=True)]
        footer.pop(2)
        footer[0] += shares(synthesis.total, capacity)
        footer[1:] = [row + [""] * len(RESOURCES) for row in footer[1:]]
    caption = f"Area after synthesis for Xilinx 7-series by {synthesis.tool}"
    return PageTable(columns, rows, caption, footer=footer)


def _nested(blocks: dict[str, Area], total: Area, depth: int = 0) -> Iterator[tuple[str, Area]]:
    """Each block with all that is inside it, then its parts, indented. Names are dotted paths."""
    groups: dict[str, dict[str, Area]] = {}
    for path, used in blocks.items():
        name, _, inner = path.partition(".")
        groups.setdefault(name, {})[inner] = used
    sums = {name: sum(parts.values(), Area()) for name, parts in groups.items()}
    for name in sorted(sums, key=lambda name: (bool(name), astuple(sums[name])), reverse=True):
        if sums[name] not in (Area(), total):
            label = name.rstrip("_") or "(the rest)"  # a keyword of Verilog has gained a _
            yield 3 * depth * "\N{NO-BREAK SPACE}" + label, sums[name]
        if groups[name].keys() != {""}:
            yield from _nested(groups[name], sums[name], depth + (sums[name] != total))


def shares(used: Area, capacity: Area) -> list[str]:
    """`amounts`, as percentages."""
    return list(map(share, astuple(used), astuple(capacity)))


def routed_area(route: Route) -> PageTable:
    """What the design takes of the routed device."""
    rows = [
        [name, amount(used), amount(available), share(used, available)]
        for name, (used, available) in route.usage.items()
    ]
    caption = f"Area on {route.device}, with the registers on the ports; {route.tool}"
    return PageTable(["Resource", "Used", "Available", "Share"], rows, caption)


def cap(route: Route) -> str:
    """Why Fmax is below nextpnr's own figure."""
    return f"nextpnr gave {route.uncapped_mhz:g} MHz, but the limit is {route.capped_by}."


def arrivals(route: Route) -> PageTable:
    """The longest path into each block."""
    rows = [[block, f"{ns:.2f}"] for block, ns in route.arrival_ns.items()]
    caption = f"Latest arrival at a register of each block, without set-up time; {route.tool}"
    return PageTable(["Block", "Arrival (ns)"], rows, caption)


def critical_path(route: Route) -> PageTable:
    """The critical path, a row for each block that it crosses."""
    rows = []
    for block, group in groupby(route.critical_path, lambda step: step.block):
        steps = list(group)
        wires = sum(step.delay_ns for step in steps if step.kind == "routing")
        cells = sum(step.delay_ns for step in steps) - wires
        rows.append([block, *map(_signal, (steps[0], steps[-1])), f"{cells:.2f}", f"{wires:.2f}"])
    columns = ["Block", "From", "To", "Logic (ns)", "Routing (ns)"]
    return PageTable(columns, rows, f"The critical path; {route.tool}", labels=3)


def _signal(step: PathStep) -> str:
    """Yosys names a cell after a nearby signal, followed by every cell on the way to it."""
    return re.sub(r"_(TRELLIS_|LUT4|CCU2C|PFUMX|L6MUX|MULT18|DP16KD).*", "", step.name)


def tests(report: Report) -> PageTable:
    """Each cocotb test, failures first, with what it covers."""
    regression = report.regression
    rows = [
        [test.name, test.covers or ABSENT, "passed" if test.passed else "FAILED"]
        for test in sorted(regression.tests, key=lambda test: test.passed)
    ]
    return PageTable(
        ["Test", "Covers", "Result"], rows, f"cocotb on {regression.simulator}", labels=3
    )


def checks(report: Report) -> PageTable:
    """The proofs of the network, and lint."""
    regression, network = report.regression, report.network_check
    rows = []
    if hls := report.hls:
        tool, gap = f"hls4ml {hls.hls4ml}", hls.qkeras
        noted = ", rounded as in the notes" if hls.rounding else ""
        rows += [
            [f"C simulation equals exact arithmetic{noted}", tool, f"on {hls.vectors:,} vectors"],
            [
                "C simulation is near QKeras",
                tool,
                f"within {gap.largest:.3g}; bound {gap.bound:.3g}" if gap.largest else "equal",
            ],
        ]
    origin = "vendor-built" if regression.vendor_rtl else "tridoa's"
    result = f"{network.mismatches:,} mismatches in {network.vectors:,} vectors"
    rows.append([f"{origin} network RTL equals the C simulation", regression.simulator, result])
    if report.cosim and (near := report.cosim.near_decision):
        check = "a row differs from the float reference in a flag or in being there"
        result = f"{near.differing:,} such rows in {near.rows:,}"
        rows.append([f"{check} only near a decision", regression.simulator, result])
    rows += [
        ["no latch, loop or multiple driver", lint.tool, finding]
        for lint in report.lint
        for finding in lint.findings or ["clean"]
    ]
    return PageTable(["Check", "Tool", "Result"], rows, labels=3)


def comparison(comparison: Comparison) -> list[PageTable | str]:
    """The figures and the settings that differ between two reports."""
    rows = []
    moved = [change for change in comparison.changes if change.old != change.new]
    for change in moved:
        old, new, tolerance = change.old, change.new, change.tolerance_percent
        rows.append(
            [
                change.quantity,
                *(ABSENT if value is None else changes.shown(value) for value in (old, new)),
                f"{100 * (new - old) / old:+.1f} %" if old and new is not None else ABSENT,
                changes.allowance(change),
                "WORSE" if change.regressed else "" if None in (tolerance, old) else "ok",
            ]
        )
    columns = ["Quantity", "Old", "New", "Change", "Tolerance", "Verdict"]
    same = len(comparison.changes) - len(moved)
    caption = f"Figures since {comparison.against}: {len(moved)} changed, {same} the same"
    tables: list[PageTable | str] = [PageTable(columns, rows, caption) if rows else f"{caption}."]
    if comparison.settings:
        rows = [[key, *pair] for key, pair in comparison.settings.items()]
        tables.append(PageTable(["Setting", "Old", "New"], rows, "Settings that differ", labels=3))
    return tables


def settings(report: Report) -> PageTable:
    """The configuration, a row for each table that bears on the design."""
    rows = [
        [table, ", ".join(f"{key} = {json.dumps(v)}" for key, v in keys.items() if v is not None)]
        for table, keys in report.config.items()
        if isinstance(keys, dict) and (report.cosim or table in {"hls", "budget"})
    ]
    return PageTable(["Table", "Settings"], rows, labels=2)
