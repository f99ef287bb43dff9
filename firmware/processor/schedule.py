"""Gives each step of a program its clock and its register, with several sources under way at once.

A source may start once in each period, and the units take turns to have it. Every source follows
the same timetable. So two steps must not fall on the same clock of a unit's round, nor on the same
clock of a period if both use something that the units share (modulo scheduling).
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from tridoa.base.errors import TridoaError
from tridoa.estimator.job import LEADING_WORDS
from tridoa.estimator.program import REGISTERS, Program, Space, Step, Target
from tridoa.firmware.processor.budget import Pace

# Where a reserve of clocks begins and ends in a unit's round, and its share of the clocks there.
RESERVES = tuple(product((0, 0.1, 0.2), (0.3, 0.45, 0.55, 0.64, 0.75), (0.25, 0.35, 0.5, 0.7)))
SHAKES = 4
# How far urgency outweighs the program's own order, which keeps fewer values alive. The later
# choices are tried only if the first gives no schedule.
KEENNESS = (1e6, 4, 1, 0.25, 0)
WINDOW_REGISTERS = 128
TURNOVER_CLOCKS = 4  # at a period's start, the sequencer does not yet know which sources it has


class Delays(NamedTuple):
    """Clocks from issuing a step to issuing one that needs its result ..."""

    factor: int  # ... as a or b,
    addend: int  # ... as c,
    network: int  # ... or that needs the network's answer to it.
    trailing: int  # from a job's start until its last words are written


@dataclass(frozen=True)
class Schedule:
    """For each step, its clock from the start of its source, and the register it writes."""

    clocks: tuple[int, ...]
    registers: tuple[int, ...]
    pace: Pace

    @property
    def stages(self) -> int:
        """Periods that a source stays for, at most."""
        return max(self.clocks) // self.pace.period_clocks + 1 + self.pace.extra_periods


def asks(step: Step) -> bool:
    return step.target == Target.FEATURE


def listens(step: Step) -> bool:
    return step.a.space == Space.NETWORK


def first_clock(kind: Callable[[Step], bool], program: Program, plan: Schedule) -> int:
    """Of the steps that `asks` or `listens` picks."""
    return min(clock for step, clock in zip(program.steps, plan.clocks, strict=True) if kind(step))


@cache
def schedule(program: Program, pace: Pace, delays: Delays) -> Schedule:
    """The quickest of several attempts."""
    graph = _Graph(program.steps, delays)
    for keenness in KEENNESS:
        order = sorted(graph.indices, key=lambda index: index - keenness * graph.urgency[index])
        attempts = (_place(graph, order, _Slots(pace), *reserve) for reserve in RESERVES)
        for clocks, slots in sorted(attempts, key=lambda attempt: max(attempt[0])):
            for _ in range(SHAKES):
                _shake(graph, clocks, slots)
            _sink(graph.steps, graph.needs, clocks, slots)
            plan = Schedule(tuple(clocks), _allocate(graph.steps, clocks), pace)
            if _fits(plan, graph.steps, delays):
                return plan
    raise TridoaError(
        f"the processor cannot be scheduled round a network of {delays.network} clocks; "
        "change hls.reuse_factor or core.max_sources"
    )


def _fits(plan: Schedule, steps: list[Step], delays: Delays) -> bool:
    timed = list(zip(steps, plan.clocks, strict=True))
    asked = [clock for step, clock in timed if asks(step)]
    heard = max(clock for step, clock in timed if listens(step))
    # The network's ports hold one source's features and, but for a queue, one's answers.
    apart = max(asked) - min(asked) + 2 * delays.factor
    if not plan.pace.queued:
        apart = max(apart, heard - max(asked))
    return (
        apart < plan.pace.period_clocks
        and max(plan.registers) < WINDOW_REGISTERS
        and plan.stages <= plan.pace.most_stages
    )


class _Graph:
    """For each step, the steps that it `needs` and `feeds`, with the clocks to leave between."""

    def __init__(self, steps: list[Step], delays: Delays) -> None:
        self.steps, self.indices = steps, range(len(steps))
        features = [i for i, step in enumerate(steps) if asks(step)]
        self.needs: list[dict[int, int]] = []
        for step in steps:
            waits = (delays.addend, delays.factor, delays.factor)
            read = zip(step.operands[::-1], waits, strict=True)
            self.needs.append({o.number: wait for o, wait in read if o.space == Space.RESULT})
            if listens(step):
                self.needs[-1] |= dict.fromkeys(features, delays.network)

        # The network's ports hold one source's features, so none is sent until the last can be.
        together = {earlier: wait for i in features for earlier, wait in self.needs[i].items()}
        for index in features:
            self.needs[index] = together

        self.feeds: list[dict[int, int]] = [{} for _ in steps]
        self.urgency = [0] * len(steps)  # the longest chain that waits on each step
        for index in reversed(self.indices):
            for earlier, wait in self.needs[index].items():
                self.feeds[earlier][index] = wait
                self.urgency[earlier] = max(self.urgency[earlier], self.urgency[index] + wait)
        self.released = [
            delays.trailing * (step.a.space == Space.JOB and step.a.number >= LEADING_WORDS)
            for step in steps
        ]

    def ready(self, index: int, clocks: list[int]) -> int:
        """The first clock at which a step has its operands."""
        waits = self.needs[index].items()
        return max([self.released[index], *(clocks[earlier] + wait for earlier, wait in waits)])


class _Slots:
    """The clocks of a unit's round, and of a period for what the units share, that are taken."""

    def __init__(self, pace: Pace) -> None:
        self.period, self.lap = pace.period_clocks, pace.period_clocks * pace.units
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
    graph: _Graph, order: list[int], slots: _Slots, begin: float, end: float, share: float
) -> tuple[list[int], _Slots]:
    """Give each step the first free clock, the most urgent first.

    A program begins with steps that could fill every clock, and its end would then find none free
    on its second round. So from `begin` to `end` of the round, a `share` is kept for later rounds.
    """
    clocks, lap = [0] * len(order), slots.lap
    reserved = {int(n / share) for n in range(int(begin * lap * share), int(end * lap * share))}
    for index in order:
        step, ready = graph.steps[index], graph.ready(index, clocks)
        for clock in range(ready, ready + 2 * lap):
            if clock not in reserved and slots.is_free(step, clock):
                break
        else:
            raise ValueError(f"{len(order)} steps do not fit in a round of {lap} clocks")
        clocks[index] = clock
        slots.mark(step, clock, taken=True)
    return clocks, slots


def _shake(graph: _Graph, clocks: list[int], slots: _Slots) -> None:
    """Slide every step as late as it can go, and then as early, which closes gaps."""

    def slide(index: int, clock: int, direction: int) -> None:
        step = graph.steps[index]
        slots.mark(step, clocks[index], taken=False)
        while not slots.is_free(step, clock):  # at worst, it comes back to where it was
            clock += direction
        clocks[index] = clock
        slots.mark(step, clock, taken=True)

    last = max(clocks)
    for index in sorted(graph.indices, key=clocks.__getitem__, reverse=True):
        waits = graph.feeds[index].items()
        slide(index, min((clocks[later] - wait for later, wait in waits), default=last), -1)
    for index in sorted(graph.indices, key=clocks.__getitem__):
        slide(index, graph.ready(index, clocks), 1)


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
