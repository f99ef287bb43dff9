"""Straight-line floating-point programs: written as arithmetic, run by the host or the core.

There are three operations, and either sign of `b` and `c` is free:

    MAC     a * b + c, rounded after each step
    SELECT  b if a < 0, else c
    RSQRT   1 / sqrt(|a|), to nine bits
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike


class Op(enum.IntEnum):
    MAC = 0
    SELECT = 1
    RSQRT = 2


class Space(enum.IntEnum):
    """Where an operand is read from."""

    RESULT = 0  # of an earlier step
    CONSTANT = 1
    JOB = 2
    CALIBRATION = 3
    NETWORK = 4


class Target(enum.IntEnum):
    """Where a step's result goes."""

    REGISTER = 0
    FEATURE = 1
    RECORD = 2


class Operand(NamedTuple):
    space: Space
    number: int
    negated: bool = False


class Step(NamedTuple):
    op: Op
    a: Operand
    b: Operand
    c: Operand
    target: Target = Target.REGISTER
    field: int = 0

    @property
    def operands(self) -> tuple[Operand, Operand, Operand]:
        return self.a, self.b, self.c


# The core's memories do not reach every port of its arithmetic unit.
REGISTERS = {Space.RESULT, Space.CONSTANT}
PORTS = (set(Space), REGISTERS, REGISTERS)
# Adding this leaves a whole number in a float's low bits, in two's complement.
INTEGER_OFFSET = 1.5 * 2**23

Name = TypeVar("Name")


class Program:
    """Collects the steps that arithmetic on its numbers calls for, each only once."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.constants: list[float] = []
        self._known: dict[Step, int] = {}

    def inputs(self, space: Space, names: Iterable[Name]) -> dict[Name, Number]:
        """The words of a memory, in order."""
        return {name: Number(self, Operand(space, index)) for index, name in enumerate(names)}

    def number(self, value: Number | float) -> Number:
        if isinstance(value, Number):
            return value
        size = float(np.float32(abs(value)))
        if size not in self.constants:
            self.constants.append(size)
        return Number(self, Operand(Space.CONSTANT, self.constants.index(size), bool(value < 0)))

    def emit(self, op: Op, *numbers: Number | float) -> Number:
        a, b, c = (self.number(value).operand() for value in numbers)
        misplaced = a.space not in PORTS[0] or b.space not in PORTS[1]
        if op == Op.MAC and misplaced and a.space in PORTS[1] and b.space in PORTS[0]:
            a, b = b, a
        if op == Op.MAC and a.negated:
            a, b = a._replace(negated=False), b._replace(negated=not b.negated)
        if op == Op.SELECT and a.negated:
            a = (Number(self, a) * 1).operand()
        a, b, c = map(self._reachable, (a._replace(negated=False), b, c), PORTS)
        step = Step(op, a, b, c)
        if step not in self._known:
            self._known[step] = len(self.steps)
            self.steps.append(step)
        return Number(self, Operand(Space.RESULT, self._known[step]))

    def _reachable(self, operand: Operand, port: set[Space]) -> Operand:
        if operand.space in port:
            return operand
        copy = self.emit(Op.MAC, Number(self, operand._replace(negated=False)), 1, 0)
        return copy.operand()._replace(negated=operand.negated)

    def store(self, target: Target, values: Iterable[Number]) -> None:
        """Send `values` to the numbered fields of `target`."""
        for field, value in enumerate(values):
            operand = value.operand()
            if operand.space != Space.RESULT or operand.negated:
                operand = self.emit(Op.MAC, value, 1, 0).operand()
            # The step is done once more, and `prune` drops the first unless another step reads it.
            self.steps.append(self.steps[operand.number]._replace(target=target, field=field))

    def prune(self) -> None:
        """Drop the steps on which nothing that is stored depends. No step may be added after."""
        needed = [step.target != Target.REGISTER for step in self.steps]
        for index in reversed(range(len(needed))):
            for operand in self.steps[index].operands if needed[index] else ():
                if operand.space == Space.RESULT:
                    needed[operand.number] = True
        places = np.cumsum(needed) - 1

        def moved(operand: Operand) -> Operand:
            computed = operand.space == Space.RESULT
            return operand._replace(number=int(places[operand.number])) if computed else operand

        self.steps = [
            Step(step.op, moved(step.a), moved(step.b), moved(step.c), step.target, step.field)
            for step, keep in zip(self.steps, needed, strict=True)
            if keep
        ]
        self._known.clear()


@dataclass(frozen=True)
class Number:
    """A value of a program, or a product of two that an addition may yet absorb."""

    program: Program
    value: Operand
    factor: Operand | None = None

    def operand(self) -> Operand:
        return self.value if self.factor is None else (self + 0).value

    def __neg__(self) -> Number:
        return Number(
            self.program, self.value._replace(negated=not self.value.negated), self.factor
        )

    def __mul__(self, other: Number | float) -> Number:
        return Number(self.program, self.operand(), self.program.number(other).operand())

    def __add__(self, other: Number | float) -> Number:
        other = self.program.number(other)
        if (
            self.factor is None
            and self.value.space in REGISTERS
            and other == self.program.number(0)
        ):
            return self
        if other.factor is not None or (self.factor is None and other.value.space not in PORTS[2]):
            self, other = other, self
        factor = 1 if self.factor is None else Number(self.program, self.factor)
        return self.program.emit(Op.MAC, Number(self.program, self.value), factor, other)

    def __sub__(self, other: Number | float) -> Number:
        return self + -other

    def __rsub__(self, other: float) -> Number:
        return -self + other

    def __abs__(self) -> Number:
        return select(self, -self, self)

    __radd__ = __add__
    __rmul__ = __mul__


Vector = list[Number]


def select(condition: Number, negative: Number | float, otherwise: Number | float) -> Number:
    return condition.program.emit(Op.SELECT, condition, negative, otherwise)


def maximum(a: Number, b: Number) -> Number:
    return select(a - b, b, a)


def minimum(a: Number, b: Number) -> Number:
    return select(a - b, a, b)


def rough_rsqrt(x: Number) -> Number:
    """1 / sqrt(|x|) within 0.2 %; large but finite for zero."""
    return x.program.emit(Op.RSQRT, x, 0, 0)


def rsqrt(x: Number) -> Number:
    """1 / sqrt(x) within 6e-6, by one Newton step, which errs low."""
    seed = rough_rsqrt(x)
    return (seed * 0.5) * (3 - (x * seed) * seed)


def square(x: Number) -> Number:
    return x * x


def reciprocal(x: Number) -> Number:
    """1 / |x| within 0.4 %."""
    return square(rough_rsqrt(x))


def root(x: Number) -> Number:
    """sqrt(|x|) within 0.2 %."""
    return abs(x) * rough_rsqrt(x)


def total(terms: Iterable[Number]) -> Number:
    return reduce(lambda a, b: a + b, terms)


def dot(a: Sequence[Number], b: Sequence[Number]) -> Number:
    return total(x * y for x, y in zip(a, b, strict=True))


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """Horner's rule, with the constant term first."""
    value = x.program.number(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def fitted(x: ArrayLike, y: ArrayLike, degree: int) -> list[float]:
    """Coefficients, rounded so that the microcode does not depend on the host's linear algebra."""
    exact = np.polynomial.polynomial.polyfit(np.asarray(x), np.asarray(y), degree)
    return [float(f"{c:.6g}") for c in exact]
