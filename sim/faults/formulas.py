"""Faults in the estimator's program: one constant or one operation at a time.

The RTL is held to the integer model bit for bit, so only the float reference can catch these. The
model therefore stands in for the RTL, in the scenes of the regression's test `formulas`.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from itertools import islice

import numpy as np

from tridoa.estimator.program import Op, Program, Space
from tridoa.firmware.bit_exact import Array, Marks, Model
from tridoa.firmware.detection.integer import Jobs
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.processor.interpreter import Interpreter, program_of
from tridoa.firmware.records import MEASURES, STATUS, Records
from tridoa.sim.faults import soak
from tridoa.sim.faults.mutants import Mutant, MutantResult
from tridoa.sim.harness import agreement
from tridoa.sim.harness.float_run import FloatRun
from tridoa.sim.harness.formula_scenes import FormulaScenes
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.rig import Rig

MOVED, MOVED_ROWS = 0.1, 0.02  # a fault counts if it moves a field so far, in this share of rows
# A value under this moves as if it were this. An angle's zero is only a convention.
SMALL_VALUE, SMALL_ANGLE_DEG = 0.1, 10
SOAK_CAPTURES, SOAK_INTEGRATIONS = 60, 12
FACTORS = (0, 0.5, 0.7, 1.3, 2)


class PreparedModel(Model):
    """One capture, whose jobs are made once and then given to many programs."""

    def __init__(self, job: Job, settings: Settings, counts: Array) -> None:
        super().__init__(settings, job.trained.network)
        self.counts, self.found = counts, super().sources(counts)

    def sources(self, samples: Array, marks: Marks = None) -> tuple[Jobs, Array]:
        return self.found

    def by(self, interpreter: Interpreter) -> Records:
        self.interpreter = interpreter
        return self.records(self.counts)


def campaign(job: Job, count: int, seed: int) -> list[MutantResult]:
    """Faults are drawn until so many have moved a field, on the soak's random samples."""
    rng, program = np.random.default_rng(seed), program_of(job.config, job.trained.network)
    built, soaked = Settings.of(job.config), []
    for settings in (soak.any_settings(rng, built) for _ in range(SOAK_CAPTURES)):
        length = job.config.frame_samples * settings.average
        counts = np.concatenate([soak.any_samples(rng, length) for _ in range(SOAK_INTEGRATIONS)])
        soaked.append(PreparedModel(job, settings, counts))
    scene_rng = np.random.default_rng([job.config.cosim.seed, *b"formulas"])
    scenes = {
        name: (PreparedModel(job, settings, counts), FloatRun(settings, job.trained, counts))
        for name, settings, counts in FormulaScenes(Rig(job.config), scene_rng)
    }

    def soak_records(program: Program) -> Records:
        interpreter = Interpreter(program)
        return np.concatenate([capture.by(interpreter) for capture in soaked])

    def caught(program: Program) -> str | None:
        for name, (capture, floats) in scenes.items():
            config = capture.settings.config
            rows = Rig(config).rows(capture.by(Interpreter(program)))
            try:
                bin_cycles = 1 / config.core.frame_length
                agreement.check(rows, floats.rows, config, bin_cycles, floats.trials)
            except AssertionError as error:
                return f"formulas: with {name}, {error}"
        return None

    assert not (failure := caught(program)), f"the sound program fails {failure}"
    sound = soak_records(program)
    with np.errstate(all="ignore"):
        tried = (
            (fault, wrong, _moved(soak_records(wrong), sound))
            for fault, wrong in mutants(program, rng)
        )
        counted = islice((each for each in tried if each[2]), count)
        return [MutantResult(fault, moved, caught(wrong)) for fault, wrong, moved in counted]


def mutants(program: Program, rng: np.random.Generator) -> Iterator[tuple[Mutant, Program]]:
    """Each step in turn, in a random order, with one thing wrong."""
    for number, index in enumerate(rng.permutation(len(program.steps)).tolist(), 1):
        wrong, step = copy.deepcopy(program), program.steps[index]
        changes = {"a replaced by c": step._replace(a=step.c._replace(negated=False))}
        if step.op == Op.SELECT:
            changes = {"arms swapped": step._replace(b=step.c, c=step.b)}
            changes |= {"always b": step._replace(c=step.b), "always c": step._replace(b=step.c)}
        elif step.op == Op.MAC:
            changes = {}
            for port, operand in (("b", step.b), ("c", step.c)):
                others = {"negated": operand._replace(negated=not operand.negated)}
                others["dropped"] = wrong.number(0).operand()
                if operand.space == Space.CONSTANT:
                    value = program.constants[operand.number] * (-1) ** operand.negated
                    others |= {f"times {f}": wrong.number(value * f).operand() for f in FACTORS}
                for how, other in others.items():
                    changes[f"{port} {how}"] = step._replace(**{port: other})
        change = str(rng.choice([name for name in changes if changes[name] != step] or [*changes]))
        wrong.steps[index] = changes[change]
        yield Mutant(number, "formulas", "program", change, f"step {index}: {step.op.name}"), wrong


def _moved(got: Records, sound: Records) -> str | None:
    """Which field has moved, in the records that are valid either way."""
    valid = [STATUS["valid"].of(records["status"]) == 1 for records in (got, sound)]
    either = valid[0] | valid[1]
    shares = {"valid": np.mean((valid[0] != valid[1])[either])}
    for name in MEASURES:
        small = SMALL_ANGLE_DEG if "azimuth" in name or "elevation" in name else SMALL_VALUE
        allowed = MOVED * np.maximum(np.abs(sound[name]), small)
        shares[name] = np.mean(~(np.abs(got[name] - sound[name]) <= allowed)[either])
    name = max(shares, key=lambda name: shares[name])
    return f"{name} moves in {shares[name]:.0%} of rows" if shares[name] >= MOVED_ROWS else None
