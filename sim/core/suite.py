"""The tests of the whole core: which there are, running them, and finding the block at fault."""

from __future__ import annotations

import gzip
import importlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tridoa.base import files
from tridoa.base.progress import task
from tridoa.config import Config
from tridoa.config.core import SHORTEST_FRAME
from tridoa.sim.harness import checker, lanes, player, runner
from tridoa.sim.harness.failure import Failure
from tridoa.sim.harness.job import Job
from tridoa.sky.model import model_of

# A module of `@checked` tests joins the regression by being named here. They run in this order,
# with the quick tests that catch most faults first.
MODULES = tuple(
    f"tridoa.sim.core.{name}"
    for name in (
        "streams",
        "control_bus",
        "control_commit",
        "control_time",
        "control_packets",
        "protection",
        "state",
        "coincidences",
        "surroundings",
        "borderlines",
        "instrument",
        "accuracy",
        "performance",
        "tuned",
    )
)
WAVES = f"{runner.WAVES}.gz"
LONG = {  # roughly how many ordinary tests each of these lasts
    **dict.fromkeys(("full_rate", "accuracy", "longest_average"), 20),
    **dict.fromkeys(("latency", "random_settings", "paper_test_point", "formulas"), 5),
    "coincidences": 15,
}

# A frame behind a tuner is long, so such a core gets these tests only, and its own.
WITH_A_TUNER = (
    *("blocks", "register_map", "refusals", "tables"),
    *("reset_in_mid_frame", "resets", "back_pressure", "packets", "sync_stamps", "aligning"),
    *("commit_in_mid_stream", "commit_while_stopped", "reset_keeps_the_tables"),
    *("accuracy", "paper_test_point", "full_rate", "latency"),
)
# The truth that these expect holds for short antennas only.
WITHOUT_A_PATTERN = (
    *("unequal_channels", "background", "products", "crowded", "averaging", "longest_average"),
    *("calibration", "quality", "detection", "every_bin", "edges", "paper_test_point"),
    "close_carriers",
)
# These set flip-flops by name, which only the generated Verilog is known to keep.
BY_THE_BACK_DOOR = ("counters", "long_packets", "resets")
MOST_RANKED = 8  # `crowded` fits one more than so many sources into the shortest frame


def tests(config: Config) -> dict[str, str]:
    """What each test of such a core covers, in the order in which they run."""
    found = _every_test()
    own = checker.SCENES[MODULES[-1]]
    left_out = [*own]
    if config.tuner.decimation > 1:
        left_out = [name for name in found if name not in own and name not in WITH_A_TUNER]
    if model_of(config.instrument).has_pattern:
        left_out += WITHOUT_A_PATTERN
    if config.core.max_sources > MOST_RANKED * config.core.frame_length // SHORTEST_FRAME:
        left_out.append("crowded")
    return {name: found[name] for name in found if name not in left_out}


def _every_test() -> dict[str, str]:
    found: dict[str, str] = {}
    for module in MODULES:
        found |= checker.SCENES[importlib.import_module(module).__name__]
    return found


def run(
    job: Job, simulator: runner.Simulator, names: Sequence[str], folder: Path, *, whole: bool
) -> list[runner.Case]:
    """If a record differs, the same clocks are run again with the probes on, to name the block.

    The tests share the machine's cores, unless one simulator must see them `whole`.
    """
    costs = {name: LONG.get(name, 1) for name in names}
    dealt = lanes.deal(costs, 1 if whole else lanes.available())
    cases, failure = _once(job, simulator, dealt, folder, "cocotb")
    cases.sort(key=lambda case: [*names, "simulator"].index(case.name))
    if failure and failure.watch.play is not None and job.watch.play is None:
        with files.scratch() as again:
            watched = replace(job, watch=failure.watch)
            (*_, last), found = _once(
                watched, simulator, [failure.tests], again, "finding the block"
            )
        if found and found.tests == failure.tests:
            failure = found
            cases = [replace(c, failure=last.failure) if c.name == last.name else c for c in cases]
    if failure:
        failure.save(folder)
    if (plain := folder / runner.WAVES).exists():
        with plain.open("rb") as source, gzip.open(folder / WAVES, "wb", 4) as packed:
            shutil.copyfileobj(source, packed)
        plain.unlink()
    return cases


def _once(
    job: Job, simulator: runner.Simulator, dealt: list[list[str]], folder: Path, doing: str
) -> tuple[list[runner.Case], Failure | None]:
    """The cases, and the failure of the test that comes first."""
    with task(doing, sum(map(len, dealt)), " tests") as advance:
        shown = 0

        def progress(finished: int) -> None:
            nonlocal shown
            advance(finished - shown)
            shown = finished

        cases, failures = lanes.run(job, simulator, ",".join(MODULES), dealt, folder, progress)
    for name in (player.STIMULUS, player.STALLS, player.EVENTS):
        (folder / name).unlink(missing_ok=True)
    order = list(_every_test())
    return cases, min(failures, key=lambda each: order.index(each.tests[-1]), default=None)
