"""The reference's rows: each source's directions, flags and fields, from its `terms`."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.estimator import false_alarm
from tridoa.estimator.pattern_constants import SECOND_MODE, SIDE_RATIO
from tridoa.estimator.reference.bearing import Bearing, margin
from tridoa.estimator.reference.fields import TINY, Corrector, Field
from tridoa.estimator.reference.terms import TERMS, compiled_margin, form, measure, rules_of
from tridoa.results.flags import Flag
from tridoa.results.rows import ROW, Rows
from tridoa.sky.geometry import Floats

Array = NDArray[Any]
JUDGED = (Flag.LINEAR, Flag.MIXED, Flag.UNCERTAIN, Flag.AMBIGUOUS)
_BITS, _PRODUCT = tuple(map(int, JUDGED)), int(Flag.PRODUCT)


class Verdict:
    """Each decision is made by a `margin`, which is near 0 where rounding could reverse it."""

    def __init__(self, corrector: Corrector, field: Field, bearing: Bearing) -> None:
        self.corrector, self.field, self.bearing = corrector, field, bearing
        self.config, self.rules = corrector.config, rules_of(corrector, field.finer)
        strengths, axes = np.linalg.eigh(field.matrix.real)
        given, self.terms = np.zeros((7, len(axes))), np.empty(len(axes), TERMS)
        given[0] = strengths[:, 0] if bearing.off_plane is None else bearing.off_plane
        if bearing.behind:
            self.leaks = np.array([bearing.off_plane, bearing.behind.off_plane])
            given[0] = self.leaks.min(0)
        given[1] = field.skew
        if corrector.background:
            given[2] = corrector.background.error[field.sources.bins]
        given[3:] = corrector.antennas.uncertainty_at(field.frequency_hz, self.config.instrument)
        normals = np.ascontiguousarray(bearing.normal, float)
        matrices = field.matrix, field.around, field.voltages, field.voltage_floor, field.correction
        measure(self.rules, strengths, axes, normals, *matrices, given, self.terms)
        if self.config.detection.every_bin and not corrector.background:
            self.terms["planar"] = np.minimum(self.terms["planar"], self.is_more_than_noise())

    @property
    def sized(self) -> Floats:
        """A margin, below 0 where noise explains all that lies off the plane."""
        return np.asarray(margin(self.terms["off_plane"], self.terms["by_noise"]))

    @cached_property
    def two_sided(self) -> Floats:
        """A margin, below 0 where the data leave only one direction."""
        s = self.terms
        if self.bearing.behind is None:  # short antennas cannot tell k from -k
            return np.full(len(s), 1.0 if self.bearing.wave is None else -1.0)
        usual = s["usual_leak"] + s["level_in_plane"] * s["drift"]
        allowed = np.maximum(usual, SIDE_RATIO * s["off_plane"])
        modes = s["d1"] * s["d2"] - (s["stokes_v"] / 2) ** 2  # the product of the two modes' powers
        polarised = margin(SECOND_MODE * (s["d1"] + s["d2"]) ** 2, modes)
        return np.asarray(np.maximum(polarised, margin(allowed, self.leaks.max(0) - s["rounding"])))

    def directions(self) -> tuple[Bearing, Floats]:
        """The first, with the errors of the worse where both stand; and the other."""
        front, back = self.bearing, self.bearing.behind
        if back is None:
            return front, -front.toward
        both, pole = self.two_sided >= 0, self.config.instrument.hemisphere
        turn = np.where(both, front.toward @ pole < back.toward @ pole, self.leaks.argmin(0))

        def of_first(name: str) -> Floats:
            return np.asarray(np.where(turn, getattr(back, name).T, getattr(front, name).T).T)

        def of_worse(name: str, worse: np.ufunc) -> Floats:
            return np.where(both, worse(getattr(front, name), getattr(back, name)), of_first(name))

        first = replace(
            front,
            toward=of_first("toward"),
            wave=np.asarray(of_first("wave"), complex),
            variance=of_worse("variance", np.maximum),
            magnification=of_worse("magnification", np.maximum),
            certainty=of_worse("certainty", np.minimum),
        )
        return first, front.toward + back.toward - first.toward

    @property
    def margins(self) -> dict[Flag, Floats]:
        """Each of these flags is set unless its margin is 0 or more."""
        return dict(zip(JUDGED, self._judged()[1].T, strict=True))

    def rows(self) -> Rows:
        """Everything but the time, and the faults of the integration."""
        return self._judged()[0]

    def _judged(self) -> tuple[Rows, Floats]:
        sources, (first, other), count = self.field.sources, self.directions(), len(self.terms)
        given = np.empty((count, 10))
        given[:, :3], given[:, 3:6], given[:, 6] = first.toward, other, self.two_sided
        given[:, 7], given[:, 8], given[:, 9] = first.variance, first.magnification, first.certainty
        rows, margins = np.zeros(count, ROW), np.empty((count, len(JUDGED)))
        rows["frequency_hz"], rows["crowded"] = self.field.frequency_hz, sources.crowded
        wave = self.field.matrix if first.wave is None else np.ascontiguousarray(first.wave)
        found = np.ascontiguousarray(sources.powers), sources.product
        _fill(self.rules, self.terms, given, wave, first.wave is None, *found, margins, rows)
        return rows, margins

    def is_more_than_noise(self) -> Floats:
        """Whether unequal noise in the channels, alone or beside a linear wave, is ruled out."""
        s, voltages = self.terms, self.field.voltages
        allowed = 1 - false_alarm.incoherence(self.corrector.average)
        powers, cross = np.einsum("nii->ni", voltages).real, voltages[:, [0, 1, 2], [1, 2, 0]]
        coherent = margin(abs(cross) ** 2, allowed * powers * np.roll(powers, -1, 1)).max(1)
        circular = margin((s["stokes_v"] / 2) ** 2, 2 * allowed * s["level"] * s["d1"])
        strong = margin(s["d2"], (false_alarm.UNEQUAL_NOISE - 1) * s["level"])
        scale = powers.prod(1) + TINY
        unpolarised = -np.cbrt(cross.real.prod(1) / scale)
        return np.asarray(np.minimum(coherent, np.max([strong, circular, unpolarised], 0)))


@kernel
def _fill(
    rules: Array,
    terms: Array,
    given: Floats,
    wave: Array,
    is_field: bool,
    powers: Floats,
    product: Array,
    margins: Floats,
    rows: Array,
) -> None:
    """Fill in the `margins` of JUDGED, and the rows.

    `given` has both directions, `two_sided`, and the variance, magnification and certainty of a
    `Bearing`. The `wave` is that bearing's too, unless it `is_field`.
    """
    for n in range(len(rows)):
        s, rule, row = terms[n], rules[0], rows[n]
        by_noise = s.noise_variance * given[n, 8]
        by_instrument = s.instrument_variance * given[n, 8] + given[n, 7]
        margins[n, 0], margins[n, 1], margins[n, 3] = s.planar, s.single, given[n, 9]
        margins[n, 2] = compiled_margin(rule.most_variance, by_noise + by_instrument)
        row["flags"] = _PRODUCT * product[n]
        for index in range(len(_BITS)):
            row["flags"] |= 0 if margins[n, index] >= 0 else _BITS[index]
        row.sigma_deg = min(math.degrees(math.sqrt(by_noise)), 90.0)
        row.systematic_deg = min(math.degrees(math.sqrt(by_instrument)), 90.0)
        row.size_deg = _size_deg(s, rule.every_bin)
        row.power_dbfs = _decibels((powers[n, 0] + powers[n, 1] + powers[n, 2]) / rule.full_scale)
        row.snr_db = _decibels((s.trace - 3 * s.floor) / s.noise * rule.snr_gain)

        row.azimuth_deg, row.elevation_deg = _angles_deg(given[n, 0], given[n, 1], given[n, 2])
        other = _angles_deg(given[n, 3], given[n, 4], given[n, 5])
        row.other_azimuth_deg, row.other_elevation_deg = (
            other if given[n, 6] >= 0 else (np.nan, np.nan)
        )
        q, u, v = _stokes(
            wave[n], s.d1 + s.d2 if is_field else 1.0, row.azimuth_deg, row.elevation_deg
        )
        row.stokes_q, row.stokes_u, row.circularity = (
            _within(q, -1.0, 1.0),
            _within(u, -1.0, 1.0),
            _within(v, -1.0, 1.0),
        )
        row.polarisation_degree = min(math.sqrt(q * q + u * u + v * v), 1.0)


@kernel
def _size_deg(s: Any, every_bin: float) -> Any:
    """The root g of l3 / trace = (2 - cos g - cos^2 g) / 6."""
    if every_bin:
        own = max(s.off_plane, 0.0)
    else:
        own = s.off_plane - s.floor if s.off_plane > s.by_noise else 0.0
    cosine = (math.sqrt(9 - 24 * own / (4 / s.spread + 3 * own)) - 1) / 2
    return math.degrees(math.acos(_within(cosine, 0.0, 1.0)))


@kernel
def _angles_deg(x: float, y: float, z: float) -> tuple[float, float]:
    """As `geometry.angles_deg`."""
    return math.degrees(math.atan2(y, x)) % 360 % 360, math.degrees(math.atan2(z, math.hypot(x, y)))


@kernel
def _stokes(wave: Array, power: float, azimuth_deg: float, elevation_deg: float) -> Any:
    """Q, U and V, on the axes of rising elevation and rising azimuth."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    x, y, z = math.cos(azimuth), math.sin(azimuth), math.sin(elevation)
    up, across = (-z * x, -z * y, math.cos(elevation)), (-y, x, 0.0)
    linear, cross = form(up, wave, up) - form(across, wave, across), 2 * form(up, wave, across)
    return linear.real / power, cross.real / power, cross.imag / power


@kernel
def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def _decibels(ratio: float) -> float:
    return 10 * math.log10(_within(ratio, 1e-20, 1e20))
