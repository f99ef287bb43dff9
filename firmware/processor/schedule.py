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
from tridoa.firmware.processor.budget import Pace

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
    budget: Pace

    @property
    def stages(self) -> int:
        """Periods that a source stays for."""
        return max(self.clocks) // self.budget.period_clocks + 1


def asks(step: Step) -> bool:
    return step.target == Target.FEATURE


def listens(step: Step) -> bool:
    return step.a.space == Space.NETWORK


@cache
def schedule(program: Program, budget: Pace, delays: Delays) -> Schedule:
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
        slots = _Slots(budget)
        clocks = _place(steps, needs, order, slots, every, share)
        asked = [clocks[i] for i in features]
        heard = max(clock for clock, step in zip(clocks, steps, strict=True) if listens(step))
        # The network's ports hold one source's features and, but for a queue, one's answers.
        apart = max(asked) - min(asked) + 2 * delays.factor
        if not budget.queued:
            apart = max(apart, heard - max(asked))
        if apart < budget.period_clocks and (best is None or max(clocks) < max(best.clocks)):
            _sink(steps, needs, clocks, slots)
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


class _Slots:
    """The clocks of a unit's round, and of a period for what the units share, that are taken."""

    def __init__(self, budget: Pace) -> None:
        self.period, self.lap = budget.period_clocks, budget.period_clocks * budget.units
        self.busy = bytearray(self.lap)
        self.reading, self.writing = bytearray(self.period), bytearray(self.period)

    def is_free(self, step: Step, clock: int) -> bool:
        tick = clock % self.period
        return not (
            self.busy[clock % self.lap]
            or (self.reading[tick] and step.a.space not in REGISTERS)
            or (self.writing[tick] and step.target != Target.REGISTER)
            or (tick < TURNOVER_CLOCKS and (asks(step) or listens(step)))
        )

    def mark(self, step: Step, clock: int, *, taken: bool) -> None:
        self.busy[clock % self.lap] = taken
        if step.a.space not in REGISTERS:
            self.reading[clock % self.period] = taken
        if step.target != Target.REGISTER:
            self.writing[clock % self.period] = taken


def _place(
    steps: list[Step],
    needs: list[dict[int, int]],
    order: list[int],
    slots: _Slots,
    every: int,
    share: float,
) -> list[int]:
    """Give each step the first free clock, the most urgent first.

    A program begins with steps that could fill every clock, and ends with a thin chain that would
    then find none free on its second round. So in the first `share` of the round, one clock in
    `every` is kept for later rounds.
    """
    clocks, lap = [0] * len(needs), slots.lap
    for index in order:
        step = steps[index]
        ready = max((clocks[earlier] + wait for earlier, wait in needs[index].items()), default=0)
        for clock in range(ready, ready + 2 * lap):
            kept = clock < share * lap and clock % every == every - 1
            if not kept and slots.is_free(step, clock):
                break
        else:
            raise ValueError(f"{len(steps)} steps do not fit in a round of {lap} clocks")
        clocks[index] = clock
        slots.mark(step, clock, taken=True)
    return clocks


def _sink(steps: list[Step], needs: list[dict[int, int]], clocks: list[int], slots: _Slots) -> None:
    """Put off each step for as long as that frees a register, so that fewer values are alive."""
    deadlines: dict[int, int] = {}
    last_read = [0] * len(steps)
    for index, earlier in enumerate(needs):
        for each in earlier:
            last_read[each] = max(last_read[each], clocks[index])
    for index in sorted(range(len(steps)), key=clocks.__getitem__, reverse=True):
        step = steps[index]
        if step.target == Target.REGISTER and not listens(step):
            # One operand may live longer in the result's place, but not two.
            ends = sorted(last_read[each] for each in needs[index])
            latest = min([deadlines[index], *ends[1:2]])
            later = (c for c in range(latest, clocks[index], -1) if slots.is_free(step, c))
            if clock := next(later, 0):
                slots.mark(step, clocks[index], taken=False)
                slots.mark(step, clock, taken=True)
                clocks[index] = clock
        for each, wait in needs[index].items():
            deadlines[each] = min(deadlines.get(each, clocks[index]), clocks[index] - wait)
            last_read[each] = max(last_read[each], clocks[index])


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
