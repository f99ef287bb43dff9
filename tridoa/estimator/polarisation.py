"""A wave's Stokes parameters over I, as the core computes them.

Q is positive for a field along rising elevation, and U halfway from there to rising azimuth.
"""

from __future__ import annotations

from collections.abc import Sequence

from tridoa.estimator.direction import Side
from tridoa.estimator.plane import Plane
from tridoa.estimator.program import Number, Vector, dot, root, rsqrt, square


def of_field(plane: Plane, toward: Vector) -> dict[str, Number]:
    """For short antennas, whose corrected field is the wave's."""
    x, y, z = toward
    level = x * x + y * y
    # R times the direction of rising azimuth, (-y, x, 0), which is as long as the root of `level`.
    image = [row[1] * x - row[0] * y for row in plane.source.real]
    scale = square(rsqrt(level)) * (plane.per_signal * 2) + 0
    across = image[1] * x - image[0] * y - plane.l3 * level
    return {
        "stokes_q": 1 - across * scale,
        "stokes_u": (image[2] * level - (image[0] * x + image[1] * y) * z) * scale,
        "circularity": plane.stokes_v * plane.per_signal,
        "polarisation_degree": root(square(plane.stokes_v) + plane.linear) * plane.per_signal,
    }


def of_wave(side: Side, axis: Sequence[Number]) -> dict[str, Number]:
    """For a pattern, whose network gives them from `axis`, turning the other way."""
    (x, y, z), (q, u, v) = side.toward, side.stokes
    up, across = axis[2] - dot(axis, side.toward) * z, axis[1] * x - axis[0] * y
    scale = square(rsqrt(up * up + across * across)) + 0
    cosine, sine = (up * up - across * across) * scale + 0, up * across * (scale * 2) + 0
    return {
        "stokes_q": q * cosine + u * sine,
        "stokes_u": q * sine - u * cosine,
        "circularity": v,
        "polarisation_degree": root(dot(side.stokes, side.stokes)),
    }
