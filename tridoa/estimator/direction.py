"""From a source's matrix to its direction, by way of the network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from tridoa.estimator.program import (
    INTEGER_OFFSET,
    Number,
    Program,
    Space,
    Target,
    Vector,
    dot,
    fitted,
    minimum,
    polynomial,
    rough_rsqrt,
    rsqrt,
    select,
)
from tridoa.estimator.source_matrices import SourceMatrices

FEATURES, OUTPUTS = 6, 3  # of the network for short antennas
FEATURE_PEAK = 0.98  # the largest feature, with room for RSQRT's error below 1
ANGLE_MARGIN_DEG = 2e-4  # keeps the polynomial's error from taking an angle out of its quadrant


class Socket(NamedTuple):
    """A quantised network's sizes, and the fraction bits of its input and output codes."""

    inputs: int
    outputs: int
    feature_fraction: int
    output_fraction: int

    def ask(
        self, program: Program, features: Sequence[Number], scale: Number | float = 1
    ) -> Vector:
        """The network's outputs for `scale` times these features, which must then fit its input.

        Codes travel as floats, each plus INTEGER_OFFSET.
        """
        scale = scale * 2.0**self.feature_fraction
        program.store(Target.FEATURE, [value * scale + INTEGER_OFFSET for value in features])
        unit = 2.0**-self.output_fraction
        codes = program.inputs(Space.NETWORK, range(self.outputs)).values()
        return [code * unit - INTEGER_OFFSET * unit for code in codes]


class Side(NamedTuple):
    """One direction that a pattern gives, with all that depends on which it is."""

    toward: Vector  # unit vector to the source
    off_plane: Number  # the power that a single wave from there leaves unexplained
    variance: Number  # the network's own, in radians squared
    magnification: Number  # of the normal's variance, on its way to `toward`
    # The wave's Q, U and V over I, from the axis `Solution.axis` and about `toward`.
    stokes: Vector


@dataclass(frozen=True)
class Solution:
    """The plane that the corrected field spans, and the directions that go with it."""

    normal: Vector  # unit vector across it; for short antennas, towards the source
    early: Vector  # near enough to `normal` to weigh errors with, and known sooner
    sides: Sequence[Side] = ()  # only with a pattern: one, or one on each side of the plane
    axis: Sequence[Number] = ()  # a unit vector in the plane
    in_band: Number | None = None  # below 0 outside the band that a pattern's network knows


def of_short_antennas(program: Program, source: SourceMatrices, socket: Socket) -> Solution:
    """A wave has no field along k, so k is the least eigenvector of the real matrix.

    The adjugate is close to a multiple of k k^T, and the network takes k from that.
    """
    fold = _Fold(source.adjugate)
    root = rough_rsqrt(fold.diagonal[2])
    output = socket.ask(program, fold.entries(), root * FEATURE_PEAK * root)
    shrink = rsqrt(dot(output, output))
    vector = fold.unfold(output)
    side = dot(source.pole, vector)
    shrink = select(side, -shrink, shrink)
    toward = [value * shrink + 0 for value in vector]
    column = [value * (root * root) + 0 for value in fold.largest(source.adjugate)]
    early = [value * rough_rsqrt(dot(column, column)) + 0 for value in column]
    return Solution(toward, early)


class _Fold:
    """Turns the axes so that the direction lies in the sliver 0 <= x <= y <= z.

    Sorting the adjugate's diagonal and clearing two signs means that the network never meets the
    azimuth's wrap, the pole or the horizon.
    """

    EXCHANGES = ((0, 1), (1, 2), (0, 1))

    def __init__(self, adjugate: list[Vector]) -> None:
        self.diagonal = [adjugate[i][i] for i in range(3)]
        across = [adjugate[1][2], adjugate[0][2], adjugate[0][1]]  # indexed by the missing axis
        self.orders = []
        for i, j in self.EXCHANGES:
            order = self.diagonal[j] - self.diagonal[i]
            self.orders.append(order)
            self.diagonal = _exchanged(order, self.diagonal, i, j)
            across = _exchanged(order, across, i, j)
        self.yz, self.xz, self.xy = across

    def entries(self) -> Vector:
        xy = select(self.yz, -self.xy, self.xy)
        # With a background taken off, l3 can be negative, and then yz can exceed zz.
        yz = minimum(abs(self.yz), self.diagonal[2])
        return [*self.diagonal, select(self.xz, -xy, xy), abs(self.xz), yz]

    def largest(self, columns: list[Vector]) -> Vector:
        """Of the adjugate's columns, the one with the largest diagonal entry."""
        first, second, _ = self.orders
        return [select(second, select(first, x, y), z) for x, y, z in zip(*columns, strict=True)]

    def unfold(self, output: Vector) -> Vector:
        x, y, z = output
        vector = [select(self.xz, -x, x), select(self.yz, -y, y), z]
        for order, (i, j) in zip(self.orders[::-1], self.EXCHANGES[::-1], strict=True):
            vector = _exchanged(order, vector, i, j)
        return vector


def _exchanged(order: Number, values: Vector, i: int, j: int) -> Vector:
    values = list(values)
    values[i], values[j] = select(order, values[j], values[i]), select(order, values[i], values[j])
    return values


def angles_deg(k: Vector) -> tuple[Number, Number]:
    """Azimuth and elevation of a unit vector."""
    x, y, z = k
    level = x * x + y * y
    per_level = rsqrt(level)
    azimuth = _quadrant_deg((abs(y) - abs(x)) * per_level)
    azimuth = select(x, 180 - azimuth, azimuth)
    elevation = _quadrant_deg(abs(z) - level * per_level)
    return select(y, 360 - azimuth, azimuth), select(z, -elevation, elevation)


def _quadrant_deg(u: Number) -> Number:
    """The angle in the first quadrant with sine - cosine = u, which is 45 + asin(u / sqrt 2)."""
    nodes = np.cos(np.linspace(0, np.pi / 2, 64, endpoint=False))
    shrunk = np.degrees(np.arcsin(nodes / sqrt(2))) * (1 - ANGLE_MARGIN_DEG / 45)
    return u * polynomial(u * u, fitted(nodes**2, shrunk / nodes, 6)) + 45
