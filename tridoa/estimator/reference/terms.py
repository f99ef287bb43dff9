"""What the reference measures of each source, from the eigenvalues l1 >= l2 >= l3 of its matrix.

docs/conventions.md gives the physics. The core's program shares only constants with this.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.estimator import false_alarm, window
from tridoa.estimator.reference.bearing import margin
from tridoa.estimator.reference.fields import TINY, Corrector
from tridoa.estimator.spurs import DITHER_FLOOR, SPUR_CEILING

Array = NDArray[Any]
ROUNDING = 1e-6  # of a matrix in single precision, over its trace, with room for its tail
compiled_margin = kernel(margin)
TERMS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("d1", "d2", "trace", "spread"),  # l1 - l3, l2 - l3, l1 + l2 + l3, 1 / d1 + 1 / d2
            "stokes_v",
            *("floor", "side", "known", "noise"),  # along the normal; the last is floor + known
            "off_plane",  # the power that no single wave explains, less the rounding in it
            "rounding",
            *("level", "level_in_plane"),  # of all that is not the source
            "breadth",  # the floor's power over the source's
            "spur",  # the most that an undithered ADC makes
            *("skew", "drift", "background_error"),  # how uneven the noise is, and may be
            *("by_noise", "usual_leak"),  # the most of `off_plane` from noise; from a point source
            *("noise_variance", "instrument_variance"),  # of the normal, in radians squared
            *("planar", "single"),  # the margins of spanning a plane, and of being one source
        )
    ]
)


@lru_cache(maxsize=32)
def rules_of(corrector: Corrector, finer: int) -> NDArray[np.void]:
    """One record of what is the same for all sources, in samples so many times `finer`."""
    config, average, peak = corrector.config, corrector.average, window.peak()
    instrument, length = config.instrument, config.core.frame_length
    step = average * 4**instrument.adc_shift / finer**2
    least, per_m = false_alarm.UNPOLARISED_LINE
    rules = {
        "every_bin": config.detection.every_bin,
        "has_background": corrector.background is not None,
        "dither_floor": DITHER_FLOOR * step / length,
        "spur_ceiling": SPUR_CEILING * step,
        "imbalance": 10 ** (instrument.noise_imbalance_db / 10),
        "noise_weight": peak.noise_gain / (6 * average),
        "third": false_alarm.third_eigenvalue(average),
        "gap": false_alarm.eigenvalue_gap(average),
        "disc": false_alarm.SMALL_DISC**2 * max(1 - false_alarm.DISC_FRAMES / average, 0),
        "unpolarised": least + per_m / average,
        "most_variance": math.radians(config.detection.max_sigma_deg) ** 2,
        "full_scale": average * peak.power_gain * instrument.rails[1] ** 2 / 2,
        "snr_gain": 2 / (peak.share * length),
    }
    return np.array([tuple(rules.values())], [(name, np.float64) for name in rules])


@kernel
def measure(
    rules: Array,
    strengths: Array,
    axes: Array,
    normals: Array,
    matrix: Array,
    around: Array,
    voltages: Array,
    voltage_floor: Array,
    correction: Array,
    given: Array,
    terms: Array,
) -> None:
    """Fill in TERMS, from the eigenvalues and vectors, the method's normals, and a `Field`.

    The rows of `given` are the leak, the skew, the background's error, and an `Uncertainty`.
    """
    for n in range(len(terms)):
        s, rule, own, l3 = terms[n], rules[0], matrix[n], strengths[n, 0]
        s.d2, s.d1 = max(strengths[n, 1] - l3, TINY), max(strengths[n, 2] - l3, TINY)
        s.trace, s.spread = _trace(own), 1 / s.d1 + 1 / s.d2
        normal = x, y, z = normals[n, 0], normals[n, 1], normals[n, 2]
        s.stokes_v = -2 * (x * own[1, 2].imag + y * own[2, 0].imag + z * own[0, 1].imag)
        # Along the normal that was found, since a linear wave's own is any of a great circle.
        s.floor = form(normal, around[0, n], normal).real
        s.side = form(normal, around[1, n], normal).real
        s.known = form(normal, around[2, n], normal).real
        s.noise, known_level = max(s.floor + s.known, TINY), _trace(around[2, n]) / 3
        s.breadth = abs(_trace(around[0, n])) / (abs(s.trace) + TINY)
        s.rounding = ROUNDING * abs(s.trace)
        s.off_plane = given[0, n] - s.rounding
        s.level = max(s.floor, s.off_plane) + s.known
        s.level_in_plane = max(s.level, (3 * known_level - s.known) / 2)
        s.spur = rule.spur_ceiling if s.noise < rule.dither_floor else 0.0
        s.background_error = given[2, n] * known_level
        if rule.has_background:
            s.skew, s.drift = 1.0, false_alarm.BACKGROUND_DRIFT
        else:  # the correction makes equal noise uneven
            s.skew, s.drift = given[1, n], given[1, n] * rule.imbalance - 1

        miss = by_gain = by_phase = 0.0  # squared turns of the normal
        for column, d in ((1, s.d2), (2, s.d1)):
            axis = axes[n, 0, column], axes[n, 1, column], axes[n, 2, column]
            miss += ((form(axis, own, normal) - form(axis, around[0, n], normal)).real / d) ** 2
            for channel in range(3):
                change = _change(axis, axes[n], correction[n], voltages[n], channel)
                by_gain, by_phase = (
                    by_gain + (change.real / d) ** 2,
                    by_phase + (change.imag / d) ** 2,
                )
        gain, phase, turn, twist = given[3, n], given[4, n], given[5, n], given[6, n]
        # From each channel's gain and phase, from the whole response, and from the background.
        s.instrument_variance = (
            (gain**2 * by_gain + phase**2 * by_phase)
            + (2 * turn**2 + (twist * s.stokes_v / 2) ** 2 * (1 / s.d1**2 + 1 / s.d2**2))
            + (s.background_error * s.spread) ** 2
        )
        s.noise_variance = _noise_variance(s, rule, miss)
        phase_variance = phase**2 + 2 * twist**2
        s.single = _is_one_source(s, rule, phase_variance)
        s.planar = _spans_a_plane(s, rule, phase_variance, _across(voltages[n], voltage_floor[n]))


@kernel
def form(left: Any, matrix: Array, right: Any) -> Any:
    """The product of a real vector, a complex matrix and another real vector."""
    total = 0j
    for i in range(3):
        for j in range(3):
            total += left[i] * right[j] * matrix[i, j]
    return total


@kernel
def _trace(matrix: Array) -> Any:
    return matrix[0, 0].real + matrix[1, 1].real + matrix[2, 2].real


@kernel
def _change(axis: Any, axes: Array, correction: Array, voltages: Array, channel: int) -> Any:
    """Of R k along an axis, for a unit change in a channel's gain (real) or phase (imaginary)."""
    heard = weight = 0j
    for i in range(3):
        weight += axes[i, 0] * correction[i, channel].conjugate()
        for j in range(3):
            heard += axis[i] * correction[i, j] * voltages[j, channel]
    return heard * weight


@kernel
def _across(voltages: Array, floor: Array) -> Any:
    """The floor's power across the source's own polarisation, where its leakage has no part."""
    along = 0.0
    for i in range(3):
        for j in range(3):
            along += (floor[i, j].conjugate() * voltages[i, j]).real
    return _trace(floor) - along / (abs(_trace(voltages)) + TINY)


@kernel
def _noise_variance(s: Any, rule: Any, miss: float) -> Any:
    """n / 2M times the sum of (d + n) / d^2, and then what does not average away."""
    weights = (s.d1 + s.level_in_plane) / s.d1**2 + (s.d2 + s.level_in_plane) / s.d2**2
    variance = (s.level * rule.noise_weight + s.spur / 12) * weights
    tilt = s.noise * (s.skew - 1) / 2 * s.spread
    # A broad source is its own floor, and then the miss repeats the error counted already.
    return variance + max(miss - 2 * s.breadth * variance, 0.0) + tilt**2


@kernel
def _is_one_source(s: Any, rule: Any, phase_variance: float) -> Any:
    """Whether the field lies in one plane, and is not that of two linear carriers."""
    d1, d2 = s.d1, s.d2
    s.by_noise = rule.third * s.noise + s.spur - s.known
    unpolarised_power = abs((d1 + d2) * (1 - s.stokes_v**2 / (4 * d1 * d2)))
    by_phase = false_alarm.PHASE_LEAK * phase_variance * unpolarised_power
    s.usual_leak = s.by_noise + rule.third * max(s.side - s.noise, 0.0) + by_phase
    flat = compiled_margin(s.usual_leak + rule.disc / s.spread + s.known, s.off_plane + s.known)
    by_chance = rule.unpolarised + false_alarm.BREADTH_WEIGHT * s.breadth
    unpolarised = compiled_margin(by_chance, ((d1 - d2) / (d1 + d2)) ** 2)
    return min(flat, max(unpolarised, compiled_margin(s.stokes_v**2, d1 * d2)))


@kernel
def _spans_a_plane(s: Any, rule: Any, phase_variance: float, floor_across: float) -> Any:
    """Whether d2 is more than noise or the channels' errors could have given a linear wave."""
    least = s.level_in_plane * (rule.gap + s.drift)
    if not rule.every_bin:
        least = max(least, (floor_across - s.level) * (rule.gap + 1) - s.level)
    least += false_alarm.THIN_ELLIPSE_SIGMAS**2 * phase_variance * s.d1
    least += false_alarm.BACKGROUND_SIGMAS * s.background_error + s.spur + s.rounding
    return compiled_margin(s.d2, least + 2 * TINY)
