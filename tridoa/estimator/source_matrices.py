"""A source's matrices as the program sees them: background taken off, antennas taken out."""

from __future__ import annotations

from functools import cached_property

from tridoa.estimator import bands, hermitian, window
from tridoa.estimator.hermitian import ENTRIES, Complex
from tridoa.estimator.job import JOB_WORDS
from tridoa.estimator.program import Number, Program, Space, Vector, dot, reciprocal, rsqrt, total

PEAK_BINS = len(window.PEAK_OFFSETS)
SIDE_BINS = 16


class SourceMatrices:
    """Every power is of three bins and M frames. `unit` is a job's power for one count squared.

    With A the correction, C the sum of the source's bins and B the background, `real` and `spin`
    are the two parts of A (C - B) A^H.
    """

    def __init__(self, program: Program, unit: float) -> None:
        self.job = job = program.inputs(Space.JOB, JOB_WORDS)
        self.table = program.inputs(Space.CALIBRATION, tuple(bands.WORDS))
        self.bin = job["bin"] + 0
        self.pole = [job[f"pole_{axis}"] for axis in "xyz"]
        self.average = job["average"] + 0
        self.per_root_m = rsqrt(self.average)
        self.per_m = self.per_root_m * self.per_root_m + 0

        self.correction = hermitian.complex_matrix([self.line(name) for name in bands.CORRECTION])
        self.background_level = self.line("background") * (self.average * (PEAK_BINS * unit))
        shape = [self.table[name] for name in bands.BACKGROUND]
        self.background = [entry * self.background_level + 0 for entry in shape]
        self.peak = [
            job[f"peak_{name}"] - b for name, b in zip(ENTRIES, self.background, strict=True)
        ]
        self.half = hermitian.product(self.correction, self.peak)  # A C
        self.real = hermitian.real_part(self.half, self.correction)
        self.spin = hermitian.spin(self.half, self.correction)
        self.trace = total(self.real[i][i] for i in range(3))
        self.adjugate = hermitian.adjugate(self.real)

        weight = reciprocal(job["floor_bins"]) * PEAK_BINS
        self.floor = [
            job[f"floor_{name}"] * weight - b
            for name, b in zip(ENTRIES, self.background, strict=True)
        ]

    def line(self, name: str) -> Number:
        """A value of the calibration table, at this bin."""
        return self.table[f"{name}_slope"] * self.bin + (self.table[name] + 0)

    @cached_property
    def real_floor(self) -> list[Vector]:
        """What lies around the source and is not the known background, as `real` has the source."""
        return hermitian.real_part(hermitian.product(self.correction, self.floor), self.correction)

    def voltages(self, k: Vector) -> list[Complex]:
        """A^H k: the weights that turn the channels' voltages into the field along k."""
        return hermitian.adjoint_product(self.correction, k)

    def background_along(self, k: Vector) -> Number:
        """The known background's power along the unit vector k."""
        return hermitian.quadratic_form(self.background, self.voltages(k))

    def side_along(self, k: Vector) -> Number:
        """The power along k in the nearest bins, which a neighbour's leakage raises."""
        side = [self.job[f"side_{name}"] for name in ENTRIES]
        return hermitian.quadratic_form(side, self.voltages(k)) * (PEAK_BINS / SIDE_BINS)

    def floor_along(self, k: Vector) -> Number:
        """The noise along k that is still in `real`.

        Only noise along k can move the estimate, and the source's own leakage has no part there.
        """
        return dot(k, [dot(row, k) for row in self.real_floor])
