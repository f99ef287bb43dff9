"""The developers' command for a fault campaign. It fails if too few faults are caught."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tabulate import tabulate

from tridoa.base import files, machine
from tridoa.base.errors import TridoaError
from tridoa.network.trained import shipped
from tridoa.sim import faults, verification
from tridoa.sim.faults import formulas, mutants, slips
from tridoa.sim.faults.mutants import MutantResult
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job

CAUGHT_SHARE = 0.95
COUNTS = {"bits": 140, "slips": 60, "formulas": 100}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tridoa.sim.faults", description=__doc__)
    option = parser.add_argument
    option("--kinds", nargs="+", choices=COUNTS, default=COUNTS, help="which (default: all)")
    option("--faults", type=int, help=f"how many of each kind (default: {COUNTS})")
    option("--seed", type=int, default=1, help="which ones (default: %(default)s)")
    option("--only", type=int, nargs="+", default=(), metavar="N", help="run these of them")
    option("--jobs", type=int, default=machine.cores(), help="processes (default: %(default)s)")
    option("--json", type=Path, metavar="FILE", help="write what became of every fault")
    option("--output", type=Path, metavar="RUN", help="keep the result for that run's report")
    args = parser.parse_args()
    if args.output and args.only:
        parser.error("a report takes whole campaigns, so --output does not go with --only")
    try:
        found = {kind: _campaign(kind, args) for kind in args.kinds}
    except TridoaError as error:
        parser.exit(1, f"error: {error}\n")
    outcomes = [each for own in found.values() for each in own]
    if args.json:
        with files.atomic_file(args.json) as file:
            file.write_text(json.dumps(list(map(asdict, outcomes)), indent=1) + "\n")
    for each in outcomes:
        if each.changed and not each.caught:
            print(f"missed {each.fault}\n  {each.changed}")

    groups: dict[tuple[str, str], list[MutantResult]] = {}
    for each in outcomes:
        groups.setdefault((each.fault.kind, each.fault.block), []).append(each)
    rows = [{"Kind": key[0], "Block": key[1], **_tally(groups[key])} for key in sorted(groups)]
    totals = {kind: _tally(own) for kind, own in found.items()}
    passed = all(t["Caught"] >= CAUGHT_SHARE * t["Change behaviour"] for t in totals.values())
    shares = (f"{t['Caught']} of {t['Change behaviour']} ({kind})" for kind, t in totals.items())
    summary = f"Of the faults that change a small core's behaviour, caught {', '.join(shares)}."
    print(tabulate(rows, "keys"), summary, sep="\n")
    if args.output:
        verification.save(
            args.output,
            "faults",
            tool=runner.name(),
            summary=summary,
            passed=passed,
            rows=rows,
            of_this_core=False,
        )
    return int(not passed)


def _campaign(kind: str, args: argparse.Namespace) -> list[MutantResult]:
    count = args.faults or COUNTS[kind]
    if kind == "formulas":
        outcomes = formulas.campaign(Job.of(faults.SMALL, shipped()), count, args.seed)
        return [each for each in outcomes if not args.only or each.fault.number in args.only]
    inserted = mutants.inserted if kind == "bits" else slips.inserted
    return faults.campaign(inserted, count, args.seed, max(args.jobs, 1), args.only)


def _tally(outcomes: list[MutantResult]) -> dict[str, Any]:
    return {
        "Faults": len(outcomes),
        "Change behaviour": sum(bool(each.changed) for each in outcomes),
        "Caught": sum(bool(each.changed and each.caught) for each in outcomes),
        "Others caught": sum(bool(each.caught and not each.changed) for each in outcomes),
    }


if __name__ == "__main__":
    sys.exit(main())
