"""Measures the regression: puts seeded random faults into a small core, and counts those caught.

    python -m tridoa.sim.faults

Whether a fault changes behaviour is decided apart from the regression, by `soak`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.network.trained import shipped
from tridoa.sim.core import suite
from tridoa.sim.faults import mutants
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job

SMALL = Config().replace(core={"frame_length": 256}, cosim={"frames": 64})
NUMBERS, OUTCOMES = "TRIDOA_FAULTS", "outcomes.jsonl"


@dataclass(frozen=True)
class Verdict:
    """`changed` is how the soak saw the fault, and `caught` the regression's first failure."""

    fault: mutants.Fault
    changed: str | None
    caught: str | None


def campaign(
    count: int, seed: int, jobs: int = 1, only: Sequence[int] = (), config: Config = SMALL
) -> list[Verdict]:
    """One build holds all the faults. `only` picks some of them by number."""
    job, network = Job.of(config, shipped()), shipped().network
    sources = verilog.sources(config, network, verilog.first_settings(config, network))
    faults, mutated = mutants.inserted(sources, count, seed)
    faults = [fault for fault in faults if not only or fault.number in only]
    run = partial(_each, job, job.simulator(mutated), [fault.number for fault in faults], jobs)
    changed = run([f"{__name__}.soak"], ["soak"], "soak")
    caught = run(suite.MODULES, list(suite.tests(config)), "regression")
    return [Verdict(fault, changed[fault.number], caught[fault.number]) for fault in faults]


def _each(
    job: Job,
    simulator: runner.Simulator,
    numbers: list[int],
    jobs: int,
    modules: Sequence[str],
    tests: Sequence[str],
    doing: str,
) -> dict[int, str | None]:
    """For each fault, the first of these tests that fails."""

    def share(own: list[int]) -> dict[int, str | None]:
        with files.scratch() as folder:
            path, shown = folder / OUTCOMES, 0
            path.touch()

            def poll() -> None:
                nonlocal shown
                done = max(path.read_text().count("\n") - 1, 0)
                advance(done - shown)
                shown = done

            variables = {NUMBERS: json.dumps([0, *own]), "COCOTB_MAX_FAILURES": "1"}
            tested = ",".join([f"{__name__}.forking", *modules])
            cases = job.run(simulator, tested, folder, runner.exactly(tests), poll, variables)
            found = dict(map(json.loads, path.read_text().splitlines()))
        if found.get(0) or len(found) <= len(own):
            cause = found.get(0) or cases[-1].failure
            raise TridoaError(f"the {doing} fails with no fault switched on: {cause}")
        return found

    with task(doing, len(numbers), " faults") as advance, ThreadPoolExecutor(jobs) as pool:
        shares = list(pool.map(share, filter(None, (numbers[i::jobs] for i in range(jobs)))))
    return {number: outcome for found in shares for number, outcome in found.items()}
