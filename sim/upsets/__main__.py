"""Flips seeded random bits of the simulated core, and fails if it vouches for wrong records."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from tabulate import tabulate

from tridoa import examples
from tridoa.base import machine
from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.config.file import recorded_config
from tridoa.network import trained
from tridoa.sim import verification
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job
from tridoa.sim.upsets.campaign import Campaign, Outcome

WRONG_SHARE, WRONG_INTEGRATIONS = 0.01, 2  # the most that pass
PATTERN = Path(examples.__file__).with_name("spacecraft")


def passed(outcomes: Sequence[Outcome]) -> bool:
    changed, wrong = sum(o.changed for o in outcomes), [o.wrong for o in outcomes if o.wrong]
    return len(wrong) <= WRONG_SHARE * changed and max(wrong, default=0) <= WRONG_INTEGRATIONS


def rows(core: str, outcomes: Sequence[Outcome]) -> list[dict[str, verification.Cell]]:
    """One for each block, and then for the memories, the flip-flops and all together."""
    groups: dict[str, list[Outcome]] = {}
    for each in sorted(outcomes, key=lambda each: each.flip.site.block):
        groups.setdefault(each.flip.site.block, []).append(each)
    groups["all memories"] = [o for o in outcomes if o.flip.site.depth]
    groups["all flip-flops"] = [o for o in outcomes if not o.flip.site.depth]
    table: list[dict[str, verification.Cell]] = []
    for block, own in (groups | {"total": list(outcomes)}).items():
        right = [o for o in own if not o.wrong]
        clocks = [o.clocks for o in own if o.clocks is not None] or [0]
        table.append(
            {
                "Core": core,
                "Block": block,
                "Flips": len(own),
                "Harmless": sum(not o.changed for o in own),
                "Detected": sum(o.detected for o in right),
                "Silent, not wrong": sum(o.changed and not o.detected for o in right),
                "Valid and wrong": len(own) - len(right),
                "Median clocks to detect": round(median(clocks)),
                "Most clocks": max(clocks),
            }
        )
    return table


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tridoa.sim.upsets", description=__doc__)
    add = parser.add_argument
    add("--flips", type=int, default=1000, help="in memories, and in flip-flops (%(default)s)")
    add("--seed", type=int, default=1, help="which ones, and the sky (%(default)s)")
    add("--jobs", type=int, default=machine.cores(), help="processes (%(default)s)")
    add("--build", type=Path, metavar="RUN", help="its core, not the default and the spacecraft's")
    add("--output", type=Path, metavar="RUN", help="keep the result for this run's report")
    args = parser.parse_args(arguments)
    if min(args.flips, args.jobs) < 1 or args.seed < 0:
        parser.error("--flips and --jobs must be at least 1, and --seed at least 0")
    if args.output and not args.output.is_dir():
        parser.error(f"{args.output} is not a folder")
    runs = {args.build.name: args.build} if args.build else {"default": None, PATTERN.name: PATTERN}
    table, sentences, good = [], [], True
    try:
        for name, run in runs.items():
            job = Job.of(recorded_config(run) if run else Config(), trained.of_run(run))
            campaign = Campaign(job, args.seed)
            outcomes = campaign.run(campaign.draw(args.flips), args.jobs)
            wrong = [each for each in outcomes if each.wrong]
            for each in wrong:
                print(f"{name}: wrong in {each.wrong} integration(s) after {each.flip}")
            table += rows(name, outcomes)
            good &= passed(outcomes)
            sentences.append(
                f"In the {name} core, {sum(o.changed for o in outcomes)} of {len(outcomes)} flips "
                f"changed the output and {len(wrong)} gave a valid wrong record, in at most "
                f"{max(o.wrong for o in outcomes)} integration(s)."
            )
        print(tabulate(table, "keys"), *sentences, sep="\n")
        if args.output:
            own = args.build == args.output and (args.output / "firmware").is_dir()
            verification.save(
                args.output,
                "upsets",
                tool=runner.name(),
                summary=" ".join(sentences),
                passed=good,
                rows=table,
                of_this_core=own,
            )
    except TridoaError as error:
        parser.exit(1, f"error: {error}\n")
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
