"""What the core computes for each source, from its job to the fields of its record.

The processor runs this as microcode, and the integer model in the same arithmetic. The float
reference is written apart from it. docs/conventions.md gives the physics.
"""

from __future__ import annotations

from functools import cache

from tridoa.estimator import direction, error, flags, polarisation, sides, window
from tridoa.estimator.direction import FEATURES, OUTPUTS, Socket, Solution
from tridoa.estimator.pattern_constants import MAX_ERROR
from tridoa.estimator.plane import Plane
from tridoa.estimator.program import (
    INTEGER_OFFSET,
    Number,
    Program,
    Target,
    fitted,
    polynomial,
    reciprocal,
    rough_rsqrt,
    select,
    square,
    total,
)
from tridoa.estimator.source_matrices import SourceMatrices
from tridoa.results.flags import Flag
from tridoa.results.rows import RESULTS, TWO_SIDED


@cache
def program(socket: Socket, frame_length: int, unit: float, adc_shift: int) -> Program:
    """`unit` is what a job holds for a |DFT / N|^2 of one count squared."""
    p = Program()
    source = SourceMatrices(p, unit)
    solution = _solution(p, source, socket)
    plane = Plane(source, solution, frame_length, unit * 4**adc_shift)
    results = (_through_pattern if solution.sides else _on_short_antennas)(plane, solution)
    results |= _line(plane, frame_length, unit)
    p.store(Target.RECORD, [results[name] for name in RESULTS])
    p.prune()
    return p


def _solution(p: Program, source: SourceMatrices, socket: Socket) -> Solution:
    if (socket.inputs, socket.outputs) == (FEATURES, OUTPUTS):
        return direction.of_short_antennas(p, source, socket)
    from tridoa.estimator import pattern

    return pattern.solution(p, source, socket)


def _on_short_antennas(plane: Plane, solution: Solution) -> dict[str, Number]:
    """The opposite direction always fits as well."""
    azimuth_deg, elevation_deg = direction.angles_deg(solution.normal)
    opposite_deg = azimuth_deg - 180
    by_noise, by_instrument = error.noise_variance(plane), error.instrument_variance(plane)
    return {
        **_verdict(plane, by_noise, by_instrument, INTEGER_OFFSET + TWO_SIDED),
        **polarisation.of_field(plane, solution.normal),
        "azimuth_deg": azimuth_deg,
        "elevation_deg": elevation_deg,
        "other_azimuth_deg": select(opposite_deg, azimuth_deg + 180, opposite_deg),
        "other_elevation_deg": -elevation_deg,
    }


def _through_pattern(plane: Plane, solution: Solution) -> dict[str, Number]:
    first, other, two_sided = sides.chosen(plane, solution.sides)
    by_noise = error.noise_variance(plane) * first.magnification
    by_instrument = error.instrument_variance(plane) * first.magnification + first.variance
    assert solution.in_band is not None
    certain = select(solution.in_band, -1, MAX_ERROR**2 - first.variance)
    bits = select(certain, INTEGER_OFFSET + Flag.AMBIGUOUS, INTEGER_OFFSET)
    if two_sided is not None:
        bits = bits + select(two_sided, 0, TWO_SIDED)
    names = ("azimuth_deg", "elevation_deg", "other_azimuth_deg", "other_elevation_deg")
    angles = (*direction.angles_deg(first.toward), *direction.angles_deg(other))
    return {
        **_verdict(plane, by_noise, by_instrument, bits),
        **polarisation.of_wave(first, solution.axis),
        **dict(zip(names, angles, strict=True)),
    }


def _verdict(
    plane: Plane, by_noise: Number, by_instrument: Number, bits: Number | float
) -> dict[str, Number]:
    """The errors, and the flags that are added to `bits`."""
    allowed = square(plane.source.job["max_sigma_deg"] * error.RADIANS)
    linear = select(flags.is_more_than_unequal_noise(plane), -1, flags.spans_a_plane(plane))
    bits = select(flags.is_one_source(plane), bits + Flag.MIXED, bits)
    bits = select(linear, bits + Flag.LINEAR, bits)
    return {
        "flags": select(allowed - by_instrument - by_noise, bits + Flag.UNCERTAIN, bits),
        "sigma_deg": error.to_deg(by_noise),
        "systematic_deg": error.to_deg(by_instrument),
        "size_deg": error.size_deg(plane, flags.own_third_eigenvalue(plane)),
    }


def _line(plane: Plane, frame_length: int, unit: float) -> dict[str, Number]:
    """Frequency, power and SNR, as if the source were a tone."""
    source, job, peak = plane.source, plane.source.job, window.peak()
    below, centre, above = (job[f"power_{name}"] + 0 for name in ("below", "centre", "above"))
    # A tone's distance from its bin follows from the amplitude of the larger neighbour.
    lean = above - below
    neighbour = select(lean, below, above)
    ratio = neighbour * rough_rsqrt(neighbour * centre)
    offset = polynomial(ratio, fitted(*window.interpolation(), 3))
    signal = (source.trace - plane.floor * 3) * (2 / peak.share / frame_length)
    return {
        "frequency_bins": job["interpolate"] * select(lean, -offset, offset) + source.bin,
        "power": total([below, centre, above]) * (source.per_m * (1 / (unit * peak.power_gain))),
        "snr": signal * reciprocal(plane.noise),
    }
