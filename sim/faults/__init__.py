"""Measures the regression: puts seeded random faults into a small core, and counts those caught.

    python -m tridoa.sim.faults

They are faults of single bits (`mutants`), the bugs that people write (`slips`), and faults in the
estimator's program (`formulas`). Whether one changes behaviour is decided apart, by `soak`.

Clocks and the contents of ROMs get no faults. A short counter always counts as a change. A formula
counts if it moves a field by 10 %, or an angle by at least 1 degree, in 2 % of the soak's valid
rows; for those, the integer model stands in for the RTL.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.config import Config
from tridoa.network.trained import shipped
from tridoa.sim.core import suite
from tridoa.sim.faults.mutants import Mutant, MutantResult
from tridoa.sim.harness import backdoor, runner
from tridoa.sim.harness.job import Job

SMALL = Config().replace(core={"frame_length": 256}, cosim={"frames": 64})
NUMBERS, OUTCOMES = "TRIDOA_FAULTS", "outcomes.jsonl"
Inserter = Callable[[Mapping[str, str], int, int], tuple[list[Mutant], dict[str, str]]]


def campaign(
    inserted: Inserter, count: int, seed: int, jobs: int = 1, only: Sequence[int] = ()
) -> list[MutantResult]:
    """One build holds all the faults. `only` picks some of them by number."""
    job = Job.of(SMALL, shipped())
    faults, mutated = inserted(job.sources(), count, seed)
    faults = [fault for fault in faults if not only or fault.number in only]
    tests = list(suite.tests(SMALL))
    if not any(each.counts for each in backdoor.flip_flops(mutated)):
        tests = [name for name in tests if name not in suite.BY_THE_BACK_DOOR]
    run = partial(_each, job, job.simulator(mutated), [fault.number for fault in faults], jobs)
    changed = run([f"{__name__}.soak"], ["soak"], "soak")
    changed |= {f.number: "too late for the soak" for f in faults if f.kind == "counters"}
    caught = run(suite.MODULES, tests, "regression")
    return [MutantResult(fault, changed[fault.number], caught[fault.number]) for fault in faults]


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
