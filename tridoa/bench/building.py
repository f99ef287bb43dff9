"""The parts of the bench that time the regression and the stages of a build."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

import tomli_w

from tridoa import pipeline
from tridoa.base import files, toolchain
from tridoa.bench import timing
from tridoa.bench.results import RATE, Figure
from tridoa.bench.workload import Workload
from tridoa.config import Config

STAGES = ("train", "hls", "firmware", "cosim", "report")
# So brief a training gives a rough network, and the budgets allow for that.
SMALL = {
    "core": {"frame_length": 256},
    "training": {"steps": 5000},
    "cosim": {"frames": 32, "reference_budget_deg": 2.0},
}
RUN_LIMIT_S, UNCHANGED_LIMIT_S = 600, 5


def regression(work: Workload) -> Iterator[Figure]:
    """The regression's bench, against one that wakes Python at every beat, on the same core."""
    from tridoa.sim.core import speed

    rates = speed.measure(Config())
    for what, name, target in (
        ("cocotb regression, default core", "regression", 10),
        ("each of its simulators", "one_simulator", None),
    ):
        yield Figure(
            what=what,
            value=rates[name],
            unit=RATE,
            rival="per-beat cocotbext-axi",
            rival_value=rates["per_beat"],
            at_least=target,
        )


def small_build(work: Workload) -> Iterator[Figure]:
    """Every stage, for a small configuration."""
    return _build(work, "small", Config.parse(SMALL), None)


def default_build(work: Workload) -> Iterator[Figure]:
    """Every stage, for the default configuration, with a network that is really trained."""
    return _build(work, "default", Config.parse({"training": {"afresh": True}}), RUN_LIMIT_S)


def _build(work: Workload, name: str, config: Config, limit_s: float | None) -> Iterator[Figure]:
    """A first run, whose cache holds only the tools, and then each stage with nothing to do."""
    folder = work.folder / name
    cache, output = folder / "cache", folder / "run"
    cache.mkdir(parents=True)
    for tool in toolchain.TOOLS:
        toolchain.tool(tool)
    if (installed := files.cache_dir() / "tools").is_dir():
        (cache / "tools").symlink_to(installed)
    (folder / "tridoa.toml").write_text(tomli_w.dumps(config.model_dump(exclude_defaults=True)))

    def command(stage: str) -> timing.Finished:
        return timing.command(stage, "--output", output, folder=folder, cache=cache)

    first = command("run")
    yield Figure(
        what=f"`tridoa run`, {name}, first", value=first.seconds, unit="s", at_most=limit_s
    )
    for stage, elapsed in re.findall(r"^(\w+): done in ([\d.]+) s$", first.notices, re.MULTILINE):
        yield Figure(what=f"of which {stage}", value=float(elapsed), unit="s")
    for stage in (*STAGES, "run"):
        limit = UNCHANGED_LIMIT_S if stage == "run" else None
        elapsed = command(stage).seconds
        yield Figure(what=f"`tridoa {stage}`, unchanged", value=elapsed, unit="s", at_most=limit)
        elapsed = timing.seconds(partial(getattr(pipeline, stage), config, output))
        yield Figure(what=f"`pipeline.{stage}`, unchanged", value=elapsed, unit="s")
