"""The plane that a source's field spans, and the noise across it.

With eigenvalues l1 >= l2 >= l3 of the real matrix R, the signal's are d = l - l3. They come from
the characteristic polynomial, since the normal k gives l3 = k R k.
"""

from __future__ import annotations

from functools import reduce

from tridoa.estimator.direction import Solution
from tridoa.estimator.program import (
    Vector,
    dot,
    maximum,
    minimum,
    reciprocal,
    root,
    rsqrt,
    select,
    square,
    total,
)
from tridoa.estimator.source_matrices import SourceMatrices
from tridoa.estimator.spurs import DITHER_FLOOR, SPUR_CEILING

# The arithmetic's own RMS error in a matrix entry, over the trace: a + b sqrt(M).
ROUNDING = (1.8e-6, 0.15e-6)
ROUNDING_SIGMAS = 8


class Plane:
    """`step_power` is a job's power for one step of the ADC, squared."""

    def __init__(
        self, source: SourceMatrices, solution: Solution, frame_length: int, step_power: float
    ) -> None:
        self.source, self.early = source, solution.early
        real, trace, k = source.real, source.trace, solution.normal
        image = [dot(row, k) for row in real]
        self.l3 = l3 = dot(k, image)
        self.signal = signal = trace - l3 * 3  # d1 + d2
        minors = total(source.adjugate[i][i] for i in range(3))
        self.area = area = minors - l3 * (trace * 2 - l3 * 3)  # d1 d2
        self.per_area = reciprocal(area) + 0
        self.per_signal = square(rsqrt(signal)) + 0
        self.spread = signal * self.per_area + 0  # 1/d1 + 1/d2
        self.linear = signal * signal - area * 4  # (d1 - d2)^2
        self.d1_twice = root(self.linear) + signal
        self.stokes_v = dot(source.spin, k) * -2

        # Within the plane, (R - l3)^-1 is (l1 + l2 - l3 - R) / area. Along k it is to be 0.
        along, rest = [-signal * value for value in k], trace - l3 * 2
        self.cofactors = [
            [
                along[min(i, j)] * k[max(i, j)] + (rest - real[i][i] if i == j else -real[i][j])
                for j in range(3)
            ]
            for i in range(3)
        ]

        self.half_v_squared = square(dot(source.spin, k))
        # Twice the power that is not polarised, weighted as a complex error in k would leak it.
        self.unpolarised = signal - self.half_v_squared * self.spread
        self.skew = square(source.line("phase")) + square(source.line("twist")) * 2
        # The floor's power over the source's: near 0 for a line, and near 1 for a broad source.
        self.breadth = abs(total(source.floor[:3]) * reciprocal(total(source.peak[:3])))

        self.floor = source.floor_along(k)
        self.background = source.background_along(self.early)
        self.noise = self.floor + self.background
        # How far k lies from the true axis, through the network's error and through the pull of
        # an uneven floor: (R - l3)^-1 of (R - floor) k.
        pulled = [image[i] - dot(source.real_floor[i], k) for i in range(3)]
        self.miss = self.turn(pulled)

        # l3, less what k's error and the arithmetic may have added to it.
        self.rounding = abs(trace) * (
            source.average * source.per_root_m * ROUNDING[1] + ROUNDING[0]
        )
        if solution.sides:
            least = reduce(minimum, (side.off_plane for side in solution.sides))
            self.off_plane = least - self.rounding * ROUNDING_SIGMAS
        else:
            allowed = l3 - self.rounding * ROUNDING_SIGMAS
            self.off_plane = allowed - dot(image, self.miss)
        self.level = maximum(self.floor, self.off_plane) + self.background
        # A known background may be brighter within the plane than across it.
        brighter = (source.background_level * 3 - self.background) * 0.5
        self.level_in_plane = maximum(self.level, brighter + 0)

        # An ADC with too little noise to dither it makes spurs, which the floor does not show.
        undithered = self.noise - source.average * (DITHER_FLOOR * step_power / frame_length)
        self.spur = select(undithered, source.average * (SPUR_CEILING * step_power), 0)

    def turn(self, change: Vector) -> Vector:
        """How k turns when R k changes by this: (R - l3)^-1 of it, within the plane."""
        return [dot([entry * self.per_area for entry in row], change) for row in self.cofactors]
