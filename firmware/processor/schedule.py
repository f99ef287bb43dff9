"""Gives each step of a program its clock and its register, with several sources under way at once.

A source may start once in each period, and the units take turns to have it. Every source follows
the same timetable. So two steps must not fall on the same clock of a unit's round, nor on the same
clock of a period if both use something that the units share (modulo scheduling).
"""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from tridoa.base.errors import TridoaError
from tridoa.estimator.program import REGISTERS, Program, Space, Step, Target
from tridoa.firmware.processor.budget import Budget

RESERVED_EVERY, RESERVED_SHARES = (2, 3), (0, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8)
# How far urgency outweighs the program's own order, which keeps fewer values alive. The later
# choices are tried only if the first gives no schedule.
KEENNESS = (1e6, 4, 1, 0.25, 0)
WINDOW_REGISTERS = 128
TURNOVER_CLOCKS = 3  # at a period's start, the sequencer does not yet know which sources it has


class Delays(NamedTuple):
    """Clocks from issuing a step to issuing one that needs its result ..."""

    factor: int  # ... as a or b,
    addend: int  # ... as c,
    network: int  # ... or that needs the network's answer to it.


@dataclass(frozen=True)
class Schedule:
    """For each step, its clock from the start of its source, and the register it writes."""

    clocks: tuple[int, ...]
    registers: tuple[int, ...]
    budget: Budget

    @property
    def stages(self) -> int:
        """Periods that a source stays for."""
        return max(self.clocks) // self.budget.period_clocks + 1


def asks(step: Step) -> bool:
    return step.target == Target.FEATURE


def listens(step: Step) -> bool:
    return step.a.space == Space.NETWORK


@cache
def schedule(program: Program, budget: Budget, delays: Delays) -> Schedule:
    """The quickest of a few attempts."""
    steps = program.steps
    features = [i for i, step in enumerate(steps) if asks(step)]
    needs: list[dict[int, int]] = []  # for each step: earlier step, clocks to leave after it
    for step in steps:
        waits = zip(step.operands[::-1], (delays.addend, delays.factor, delays.factor), strict=True)
        needs.append({o.number: wait for o, wait in waits if o.space == Space.RESULT})
        if listens(step):
            needs[-1] |= dict.fromkeys(features, delays.network)

    # The network's ports hold one source's features, so none is sent until the last can be.
    together = {earlier: wait for i in features for earlier, wait in needs[i].items()}
    for index in features:
        needs[index] = together

    urgency = [0] * len(steps)  # the longest chain that waits on each step
    for index in reversed(range(len(steps))):
        for earlier, wait in needs[index].items():
            urgency[earlier] = max(urgency[earlier], urgency[index] + wait)

    best = None
    for keenness, every, share in product(KEENNESS, RESERVED_EVERY, RESERVED_SHARES):
        if best and keenness != KEENNESS[0]:
            break
        order = sorted(range(len(steps)), key=lambda index: index - keenness * urgency[index])
        clocks = _place(steps, needs, order, budget, every, share)
        asked = [clocks[i] for i in features]
        heard = max(clock for clock, step in zip(clocks, steps, strict=True) if listens(step))
        # The network's ports hold one source's features and, but for a queue, one's answers.
        apart = max(asked) - min(asked) + 2 * delays.factor
        if not budget.queued:
            apart = max(apart, heard - max(asked))
        if apart < budget.period_clocks and (best is None or max(clocks) < max(best.clocks)):
            registers = _allocate(steps, clocks)
            if (
                max(registers) < WINDOW_REGISTERS
                and max(clocks) < budget.most_stages * budget.period_clocks
            ):
                best = Schedule(tuple(clocks), registers, budget)
    if best is None:
        raise TridoaError(
            f"the processor cannot be scheduled round a network of {delays.network} clocks; "
            "change hls.reuse_factor or core.max_sources"
        )
    return best


def _place(
    steps: list[Step],
    needs: list[dict[int, int]],
    order: list[int],
    budget: Budget,
    every: int,
    share: float,
) -> list[int]:
    """Give each step the first free clock, the most urgent first.

    A program begins with steps that could fill every clock, and ends with a thin chain that would
    then find none free on its second round. So in the first `share` of the round, one clock in
    `every` is kept for later rounds.
    """
    period, clocks = budget.period_clocks, [0] * len(needs)
    lap = period * budget.units
    busy, reading, writing = bytearray(lap), bytearray(period), bytearray(period)
    for index in order:
        step = steps[index]
        reads, writes = step.a.space not in REGISTERS, step.target != Target.REGISTER
        first = TURNOVER_CLOCKS * (asks(step) or listens(step))
        ready = max((clocks[earlier] + wait for earlier, wait in needs[index].items()), default=0)
        for clock in range(ready, ready + 2 * lap):
            tick = clock % period
            shared = (reads and reading[tick]) or (writes and writing[tick])
            kept = clock < share * lap and clock % every == every - 1
            if not (busy[clock % lap] or shared or kept or tick < first):
                break
        else:
            raise ValueError(f"{len(steps)} steps do not fit in {budget}")
        clocks[index], busy[clock % lap] = clock, 1
        reading[tick] |= reads
        writing[tick] |= writes
    return clocks


def _allocate(steps: list[Step], clocks: list[int]) -> tuple[int, ...]:
    readers = Counter(o.number for step in steps for o in step.operands if o.space == Space.RESULT)
    free, registers = list(range(len(steps))), [0] * len(steps)
    for index in sorted(range(len(steps)), key=clocks.__getitem__):
        for operand in steps[index].operands:
            if operand.space == Space.RESULT:
                readers[operand.number] -= 1
                if not readers[operand.number]:
                    heapq.heappush(free, registers[operand.number])
        if steps[index].target == Target.REGISTER:
            registers[index] = heapq.heappop(free)
    return tuple(registers)
