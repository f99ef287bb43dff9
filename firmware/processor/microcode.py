"""The processor's instruction format, and the assembler that fills it from a schedule."""

from __future__ import annotations

from typing import Any

from amaranth.lib import data

from tridoa.estimator.program import REGISTERS, Op, Operand, Program, Space, Target
from tridoa.firmware.processor.schedule import WINDOW_REGISTERS, Schedule, first_clock, listens

# A register of the source's window, or else a constant.
REGISTER = data.StructLayout({"number": range(WINDOW_REGISTERS), "constant": 1})
SIGNED = data.StructLayout({"register": REGISTER, "negated": 1})
# With `outside`, the bits of `a` are these in place of a register.
OUTSIDE_SPACES = (Space.JOB, Space.CALIBRATION, Space.NETWORK)
OUTSIDE = data.StructLayout({"word": 6, "space": range(len(OUTSIDE_SPACES))})
# With `leaves`, the bits of `result` are these. The last feature starts the network, and the last
# field completes the record.
LEAVING = data.StructLayout({"field": 5, "feature": 1, "last": 1})
IDLE = len(Op)


def layout(stages: int) -> Any:
    """An instruction acts on the source in `stage`, which moves up one in each period."""
    return data.StructLayout(
        {
            "op": range(IDLE + 1),
            "a": REGISTER,
            "outside": 1,
            "b": SIGNED,
            "c": SIGNED,
            "result": range(WINDOW_REGISTERS),
            "leaves": 1,
            "stage": range(stages),
        }
    )


def assemble(program: Program, plan: Schedule) -> list[int]:
    """One instruction for each clock of a unit's round."""
    if len(program.constants) > WINDOW_REGISTERS:
        raise ValueError(f"{len(program.constants)} constants exceed {WINDOW_REGISTERS}")

    def place(operand: Operand) -> Any:
        if operand.space not in REGISTERS:
            space = OUTSIDE_SPACES.index(operand.space)
            return REGISTER.from_bits(
                OUTSIDE.const({"word": operand.number, "space": space}).as_bits()
            )
        constant = operand.space == Space.CONSTANT
        number = operand.number if constant else plan.registers[operand.number]
        return REGISTER.const({"number": number, "constant": constant})

    timed = list(zip(program.steps, plan.clocks, plan.registers, strict=True))
    lasts = [max(clock for step, clock, _ in timed if step.target == t) for t in Target if t]
    instruction, period = layout(plan.stages), plan.pace.period_clocks
    listening = first_clock(listens, program, plan)
    words = [instruction.const({"op": IDLE}).as_bits()] * (plan.pace.units * period)
    for step, clock, register in timed:
        leaving = {
            "field": step.field,
            "feature": step.target == Target.FEATURE,
            "last": clock in lasts,
        }
        leaves = step.target != Target.REGISTER
        words[clock % len(words)] = instruction.const(
            {
                "op": int(step.op),
                "a": place(step.a),
                "outside": step.a.space not in REGISTERS,
                "b": {"register": place(step.b), "negated": step.b.negated},
                "c": {"register": place(step.c), "negated": step.c.negated},
                "result": LEAVING.const(leaving).as_bits() if leaves else register,
                "leaves": leaves,
                "stage": clock // period + plan.pace.extra_periods * (clock >= listening),
            }
        ).as_bits()
    return words
