"""How far a direction may be trusted: errors from noise and from the instrument, and size.

With R's eigenvalues l1 >= l2 >= l3, a change X of the matrix turns the direction k by
(R - l3)^-1 Re(X) k, within the wave's plane. All three figures follow from that. The noise is
measured along k, where a source's own leakage has no part; l3 stands in where it is larger.
"""

from __future__ import annotations

from math import radians

import numpy as np

from tridoa.estimator import hermitian, window
from tridoa.estimator.plane import Plane
from tridoa.estimator.program import (
    Number,
    dot,
    fitted,
    polynomial,
    reciprocal,
    root,
    rough_rsqrt,
    select,
    square,
    total,
)

RADIANS = radians(1)


def noise_variance(plane: Plane) -> Number:
    """n / 2M times the sum of (d + n) / d^2 over d1 and d2, plus what does not average away.

    Here n is the noise of one bin, a third of `level`, raised by the window's correlation.
    """
    source, spread = plane.source, plane.spread
    per_level = source.per_m * (window.peak().noise_gain / 6)
    second_order = plane.level_in_plane * (spread - plane.per_signal * 2) + 1
    variance = (plane.level * per_level + plane.spur * (1 / 12)) * spread * second_order
    # A broad source is its own floor, and then the miss repeats the error counted already.
    unexplained = dot(plane.miss, plane.miss) - variance * (plane.breadth * 2)
    bias = (source.table["skew_bias"] * plane.noise + plane.rounding) * spread
    return select(unexplained, 0, unexplained) + (bias * bias + variance)


def instrument_variance(plane: Plane) -> Number:
    """If the corrected field is (1 + E) times the true one, k turns by (R - l3)^-1 Re(S E^H k).

    An error e in channel i makes S E^H k = e* v_i (A C)_i, with v = A^H k and (A C)_i a column.
    Its real part is the gain's doing and its imaginary part the phase's. Errors in all of E give
    2 turn^2 + twist^2 (V / 2)^2 (1/d1^2 + 1/d2^2), which grows as the wave nears linear.
    """
    source = plane.source
    by_gain: list[Number] = []
    by_phase: list[Number] = []
    for i, weight in enumerate(source.voltages(plane.early)):
        change = [hermitian.times(weight, row[i]) for row in source.half]
        for squares, part in (
            (by_gain, [x.real for x in change]),
            (by_phase, [x.imag for x in change]),
        ):
            turn = plane.turn(part)
            squares.append(dot(turn, turn))
    gain, phase, turn_rms, twist = (
        square(source.line(name)) for name in ("gain", "phase", "turn", "twist")
    )
    thinness = plane.half_v_squared * (square(plane.spread) - plane.per_area * 2)
    # An error in the background that was taken off tilts the plane as uneven noise does.
    tilt = square(source.table["background_error"] * source.background_level * plane.spread)
    return (
        twist * thinness + (tilt + turn_rms * 2) + gain * total(by_gain) + phase * total(by_phase)
    )


def size_deg(plane: Plane, unexplained: Number) -> Number:
    """The radius g of the uniform disc with l3 / trace = (2 - cos g - cos^2 g) / 6.

    `unexplained` is the source's own part of l3. A disc has d1 = d2; for any other wave their
    harmonic mean stands in, since it is the lesser of the two that a blend can tilt.
    """
    relative = unexplained * plane.spread + 0
    share = relative * reciprocal(relative * 3 + 4)
    radii = np.linspace(0.01, np.pi / 2, 64)
    shares = (2 - np.cos(radii) - np.cos(radii) ** 2) / 6
    return root(share) * polynomial(share, fitted(shares, np.degrees(radii) / np.sqrt(shares), 5))


def to_deg(variance: Number) -> Number:
    """The RMS angle of a variance in radians squared."""
    return abs(variance) * (rough_rsqrt(variance) * (1 / RADIANS))
