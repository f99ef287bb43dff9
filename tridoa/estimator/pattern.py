"""The core's direction for antennas with a pattern: the plane's normal, corrected by the network.

A wave from the source gives corrected fields e with n . e = 0, where the antennas' null vector n is
complex. Take axes e1, e2 and k, with k the normal, and write n = (m + i b, 1). Then, with points of
the plane as complex numbers and Stokes parameters q = Q + i U and V of the corrected field,

    m = -i (b + q conj(b)) V / (1 - |q|^2).

That part is steep, and is computed here. The network gives the smooth parts: b, and the step a from
m to the source. In free space it gives them twice, for a source on the side of k and of -k.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from tridoa.estimator import pattern_constants as constants
from tridoa.estimator.direction import Side, Socket, Solution
from tridoa.estimator.program import (
    Number,
    Program,
    Vector,
    dot,
    maximum,
    reciprocal,
    root,
    rsqrt,
    select,
    square,
    total,
)
from tridoa.estimator.sides import either
from tridoa.estimator.source_matrices import SourceMatrices


class Point(NamedTuple):
    """A point of the plane, as a complex number."""

    x: Number
    y: Number

    def times(self, other: Point) -> Point:
        x, y = other
        return Point(self.x * x - self.y * y, self.x * y + self.y * x)

    def scaled(self, factor: Number) -> Point:
        return Point(self.x * factor + 0, self.y * factor + 0)

    def conjugate(self) -> Point:
        return Point(self.x, -self.y)


def solution(program: Program, source: SourceMatrices, socket: Socket) -> Solution:
    """A direction for each side that the network has, and what it knows of their errors."""
    two_sided = socket.outputs > constants.SIDE_OUTPUTS
    pole = [*map(program.number, constants.TWO_SIDED_POLE)] if two_sided else _unit(source.pole)
    k = _unit(_facing(_least_axis(source.adjugate), pole))
    axes = _Axes(k, pole)
    wave = _Stokes(source, axes)
    place = source.line("place")
    outside = abs(place - 0.5) - 0.5
    features = _features(axes, wave, select(outside, place, select(place, 0, 1)))
    outputs = socket.ask(program, features, constants.FEATURE_SCALE)
    front = _side(source, axes, wave, outputs[: constants.SIDE_OUTPUTS])
    if two_sided:
        behind = outputs[constants.SIDE_OUTPUTS :]
        sides = [front, _reversed(_side(source, axes, wave, behind))]
    else:  # the one side that the antennas see is the pole's
        sides = [either(dot(front.toward, pole), _reversed(front), front)]
    return Solution(k, k, sides, axes.e1, constants.PLACE_MARGIN - outside)


def _side(source: SourceMatrices, axes: _Axes, wave: _Stokes, outputs: Vector) -> Side:
    """From one side's outputs, as if that were the side of k."""
    a1, a2, b1, b2, error, magnification, *changes = outputs
    b = Point(b1, b2)
    mirrored = wave.q.times(b.conjugate())
    stretched = Point(mirrored.x + b1, mirrored.y + b2)
    per_area = square(rsqrt(wave.area + constants.SOFTENING)) + 0
    m = Point(stretched.y, -stretched.x).scaled(wave.v * per_area)
    along = m.x + a1, m.y + a2
    e1, e2, k = axes.e1, axes.e2, axes.k
    variance = _power(error, 2 * constants.ERROR_POWER) * constants.ERROR_UNIT**2 + 0

    # n^H C n / |n|^2, less what the network's own error in b could add to it.
    length = b1 * b1 + (b2 * b2 + (m.x * m.x + (m.y * m.y + 1)))
    twist = b1 * dot(source.spin, e2) - b2 * dot(source.spin, e1)
    unpolarised = wave.unpolarised * per_area * (wave.signal * 0.5) + 0
    leak = wave.l3 * length + (unpolarised * dot(b, stretched) + twist * 2)
    allowed = abs(unpolarised) * (variance * constants.NULL_SIGMAS**2)

    return Side(
        toward=_unit([along[0] * e1[i] + (along[1] * e2[i] + k[i]) for i in range(3)]),
        off_plane=(leak - allowed) * reciprocal(length) + 0,
        variance=variance,
        magnification=_power(magnification, constants.MAGNIFICATION_POWER),
        stokes=_stokes(wave, changes),
    )


def _stokes(wave: _Stokes, changes: Vector) -> Vector:
    """The wave's Q, U and V, from the corrected field's."""
    gain = constants.OUTPUT_GAIN
    v = changes[0] * gain + wave.v
    if len(changes) == 3:
        return [changes[1] * gain + wave.q.x, changes[2] * gain + wave.q.y, v]
    linear = square(changes[1] * gain + root(1 - wave.unpolarised)) - v * v
    return [*wave.q.scaled(root(select(linear, 0, linear)) * rsqrt(dot(wave.q, wave.q))), v]


def _reversed(side: Side) -> Side:
    """The same field, coming from the opposite direction."""
    q, u, v = side.stokes
    return side._replace(toward=[-value for value in side.toward], stokes=[q, -u, -v])


def _least_axis(adjugate: Sequence[Vector]) -> Vector:
    """Along the real matrix's least eigenvector: the largest row of the adjugate's 12th power."""
    power = adjugate
    for _ in range(2):
        scale = reciprocal(total(power[i][i] for i in range(3))) + 0
        rows = [[entry * scale + 0 for entry in row] for row in power]
        power = [[dot(rows[min(i, j)], rows[max(i, j)]) for j in range(3)] for i in range(3)]
    first, second, third = power
    order = first[0] - second[1]
    row = [select(order, new, old) for new, old in zip(second, first, strict=True)]
    order = select(order, second[1] - third[2], first[0] - third[2])
    row = [select(order, new, old) for new, old in zip(third, row, strict=True)]
    for _ in range(2):
        row = [dot(each, row) for each in power]
    return row


def _unit(vector: Vector) -> Vector:
    vector = [value + 0 for value in vector]
    shrink = rsqrt(dot(vector, vector))
    return [value * shrink + 0 for value in vector]


def _facing(axis: Vector, pole: Vector) -> Vector:
    side = dot(axis, pole)
    return [select(side, -value, value) for value in axis]


class _Axes:
    """The pole's own two axes, carried along the great circle to k. They are smooth in k."""

    def __init__(self, k: Vector, pole: Vector) -> None:
        x, y, z = pole
        lean = -x * square(rsqrt(abs(z) + 1)) + 0
        first = [lean * x + 1, lean * y + 0, select(z, x, -x)]
        self.k, self.height, across = k, dot(k, pole), dot(k, first)
        lean = -across * square(rsqrt(self.height + 1)) + 0
        self.e1 = e1 = [lean * (k[i] + pole[i]) + first[i] for i in range(3)]
        self.e2 = [k[i - 2] * e1[i - 1] - k[i - 1] * e1[i - 2] for i in range(3)]
        self.position = Point(across, -dot(self.e2, pole))


class _Stokes:
    """The corrected field's polarisation, with l3 taken off so that white noise leaves it alone."""

    def __init__(self, source: SourceMatrices, axes: _Axes) -> None:
        self.l3 = dot(axes.k, [dot(row, axes.k) for row in source.real])
        self.signal = source.trace - self.l3 * 3
        image = [dot(row, axes.e1) for row in source.real]
        halves = [
            dot(image, axes.e1) - (self.signal * 0.5 + self.l3),
            dot(image, axes.e2),
            -dot(source.spin, axes.k),
        ]
        polarised = dot(halves, halves) * (4 * constants.POLARISED_WEIGHT) + 0
        scale = rsqrt(maximum(square(self.signal) + 0, polarised)) * 2 + 0
        q, u, self.v = (half * scale + 0 for half in halves)
        self.q = Point(q, u)
        area = 1 - q * q - u * u
        self.unpolarised = area - self.v * self.v
        self.area = select(self.unpolarised, self.v * self.v, area)


def _features(axes: _Axes, wave: _Stokes, place: Number) -> Vector:
    """Besides the five numbers that describe a source, the products that b and a are made of."""
    softening = constants.FEATURE_SOFTENING
    leverage = wave.v * (2 * sqrt(softening)) * square(rsqrt(wave.area + softening)) + 0
    p, tilted = axes.position, wave.q.scaled(leverage)
    once = tilted.times(p.conjugate())
    return [
        *(*p, axes.height, *p.times(p), *wave.q, wave.v, wave.unpolarised),
        *(leverage, *tilted, *p.scaled(leverage), *once, *once.times(p.conjugate())),
        *(place, (place + constants.ROOT_OFFSET) * rsqrt(place + constants.ROOT_OFFSET)),
    ]


def _power(output: Number, exponent: int) -> Number:
    """What an output stands for, by squaring."""
    if exponent == 1:
        return output * constants.OUTPUT_GAIN + 1
    if exponent % 2:
        return _power(output, exponent - 1) * _power(output, 1) + 0
    return square(_power(output, exponent // 2)) + 0
