"""Front or back: which of a pattern's two directions the data leave, and which comes first."""

from __future__ import annotations

from collections.abc import Sequence

from tridoa.estimator import flags
from tridoa.estimator.direction import Side
from tridoa.estimator.pattern_constants import SECOND_MODE, SIDE_RATIO
from tridoa.estimator.plane import ROUNDING_SIGMAS, Plane
from tridoa.estimator.program import Number, Vector, dot, maximum, select, square


def chosen(plane: Plane, sides: Sequence[Side]) -> tuple[Side, Vector, Number | None]:
    """The first side, the other's direction, and a margin that is below 0 if that is ruled out.

    A side is ruled out if the wave has a second polarisation, of which it leaves more unexplained
    than noise and the channels' errors can.
    If both stand, the first is the one nearer the pole, with the errors of the worse.
    """
    if len(sides) == 1:
        return sides[0], sides[0].toward, None
    front, back = sides
    better = back.off_plane - front.off_plane
    worst = select(better, front.off_plane, back.off_plane) - plane.rounding * ROUNDING_SIGMAS
    # The noise along a null vector may exceed that along the normal, by as much as it is uneven.
    usual = plane.level_in_plane * plane.source.table["plane_margin"] + flags.usual_leak(plane)
    fits = maximum(usual, plane.off_plane * SIDE_RATIO + 0) - worst
    polarised = square(plane.signal) * SECOND_MODE - (plane.area - plane.half_v_squared)
    two_sided = select(polarised, fits, 1)
    higher = dot(plane.source.pole, front.toward) - dot(plane.source.pole, back.toward)
    order = select(two_sided, better, higher)
    first = either(order, back, front)
    variance, magnification = (
        select(two_sided, own, maximum(a, b))
        for own, a, b in (
            (first.variance, front.variance, back.variance),
            (first.magnification, front.magnification, back.magnification),
        )
    )
    first = first._replace(variance=variance, magnification=magnification)
    return first, either(order, front, back).toward, two_sided


def either(condition: Number, negative: Side, otherwise: Side) -> Side:
    """`select`, for all that a side holds."""

    def one(a: Number, b: Number) -> Number:
        return a if a == b else select(condition, a, b)

    return Side(
        list(map(one, negative.toward, otherwise.toward)),
        one(negative.off_plane, otherwise.off_plane),
        one(negative.variance, otherwise.variance),
        one(negative.magnification, otherwise.magnification),
        list(map(one, negative.stokes, otherwise.stokes)),
    )
