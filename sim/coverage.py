"""Verilator's line and toggle coverage of the regression, for each block."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabulate import tabulate

from tridoa.base.errors import TridoaError
from tridoa.firmware import verilog
from tridoa.sim import verification
from tridoa.sim.harness import runner

FLAGS = ["--coverage-line", "--coverage-toggle"]
DATA, TABLE = "coverage.dat", "coverage.txt"
DEPTH = 2  # of the hierarchy, below which modules count with their parent
_KINDS = {"v_line": "lines", "v_branch": "lines", "v_toggle": "toggles"}
_CORE = "tridoa_bench.core"


def summarise(folder: Path) -> list[dict[str, Any]]:
    """Write the table of Verilator's data in `folder`, and give its rows."""
    if not (folder / DATA).is_file():
        raise TridoaError("the simulator stopped before it wrote its coverage; see simulator.log")
    blocks: dict[str, Counter[str]] = {}
    for keys, count in re.findall(r"^C '(.*)' (\d+)$", (folder / DATA).read_text(), re.MULTILINE):
        point = dict(pair.split("\2", 1) for pair in keys.split("\1") if pair)
        _, inside, path = point["h"].partition(_CORE)
        kind = _KINDS.get(point["page"].split("/")[0])
        if inside and kind:
            for block in (".".join(path.split(".")[1 : 1 + DEPTH]) or verilog.TOP, "total"):
                blocks.setdefault(block, Counter()).update({kind: 1, f"{kind}_hit": count != "0"})
    columns = ("lines", "lines_hit", "toggles", "toggles_hit")
    names = sorted(blocks, key=lambda name: (name == "total", name))
    shown = [[name, *(_share(blocks[name], kind) for kind in columns[::2])] for name in names]
    headers = ["block", "lines and branches", "toggles"]
    table = tabulate(shown, headers, colalign=("left", "right", "right"))
    (folder / TABLE).write_text(table + "\n")
    return [{"block": name} | {key: int(blocks[name][key]) for key in columns} for name in names]


def save(run: Path, blocks: list[dict[str, Any]]) -> None:
    """Keep what `summarise` gave, for the run's report."""
    rows = [
        {"Block": each["block"], "Lines": each["lines"], "Lines hit": each["lines_hit"]}
        | {"Toggles": each["toggles"], "Toggles hit": each["toggles_hit"]}
        for each in blocks
    ]
    lines, toggles = (_share(blocks[-1], kind) for kind in ("lines", "toggles"))
    summary = f"Lines and branches hit: {lines}. Toggles: {toggles}."
    verification.save(
        run,
        "coverage",
        tool=runner.name(),
        summary=summary,
        passed=True,
        rows=rows,
        of_this_core=True,
    )


def _share(counts: Mapping[str, int], kind: str) -> str:
    hit, points = counts[f"{kind}_hit"], counts[kind]
    return f"{hit:d} of {points}, {100 * hit / points:5.1f} %" if points else "none"
