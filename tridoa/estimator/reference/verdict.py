"""The reference's rows: every field of a source, from the eigenvalues of its matrix.

docs/conventions.md gives the physics. The core's program shares only constants with this.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from tridoa.estimator import false_alarm, window
from tridoa.estimator.pattern_constants import SECOND_MODE, SIDE_RATIO
from tridoa.estimator.reference.bearing import Bearing, margin
from tridoa.estimator.reference.fields import TINY, Corrector, Field
from tridoa.estimator.spurs import DITHER_FLOOR, SPUR_CEILING
from tridoa.results.flags import Flag
from tridoa.results.rows import OTHER, ROW, Rows
from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats, angles_deg, unit_vector

ROUNDING = 1e-6  # of a matrix in single precision, over its trace, with room for its tail
_NEXT, _PREVIOUS = np.array([[1, 2, 0], [2, 0, 1]])  # axes
_IDENTITY = np.eye(3)


class Verdict:
    """With eigenvalues l1 >= l2 >= l3 of the real matrix, `d` is (l2 - l3, l1 - l3).

    Each decision is made by a `margin`, which is near 0 where rounding could make it the other way.
    """

    def __init__(self, corrector: Corrector, field: Field, bearing: Bearing) -> None:
        self.corrector, self.field, self.bearing = corrector, field, bearing
        self.config, self.average = config, average = corrector.config, corrector.average
        strengths, axes = np.linalg.eigh(field.matrix.real)
        self.k, self.in_plane, l3 = axes[..., 0], axes[..., 1:], strengths[:, 0]
        self.d = np.maximum(strengths[:, 1:] - l3[:, None], TINY)
        self.spread, self.trace = (1 / self.d).sum(1), strengths.sum(1)
        spin = field.matrix.imag[:, _NEXT, _PREVIOUS]
        self.stokes_v = -2 * np.vecdot(spin, bearing.normal)

        # Along the normal that was found, since a linear wave's own is any of a great circle.
        around = np.array([field.floor, field.side, field.background])
        self.floor, self.side, self.known = np.vecdot(
            np.matvec(around, bearing.normal), bearing.normal
        )
        self.noise = np.maximum(self.floor + self.known, TINY)
        self.breadth = abs(_trace(field.floor)) / (abs(self.trace) + TINY)
        self.rounding = ROUNDING * abs(self.trace)
        sides = [bearing, bearing.behind] if bearing.behind else [bearing]
        self.leaks = np.array([l3 if s.off_plane is None else s.off_plane for s in sides])
        self.off_plane = self.leaks.min(0) - self.rounding
        self.level = np.maximum(self.floor, self.off_plane) + self.known
        known_level = _trace(field.background) / 3
        self.level_in_plane = np.maximum(self.level, (3 * known_level - self.known) / 2)
        step = average * 4**config.instrument.adc_shift / field.finer**2
        undithered = self.noise < DITHER_FLOOR * step / config.core.frame_length
        self.spur = undithered * (SPUR_CEILING * step)

        self.uncertainty = corrector.antennas.uncertainty_at(field.frequency_hz, config.instrument)
        if corrector.background:
            self.background_error = corrector.background.error[field.sources.bins] * known_level
            self.skew, self.drift = (
                1 + 0 * known_level,
                false_alarm.BACKGROUND_DRIFT + 0 * known_level,
            )
        else:  # the correction makes equal noise uneven
            self.background_error, self.skew = 0 * known_level, field.skew
            self.drift = self.skew * 10 ** (config.instrument.noise_imbalance_db / 10) - 1

    @cached_property
    def two_sided(self) -> Floats:
        """A margin, below 0 where the data leave only one direction."""
        if self.bearing.behind is None:  # short antennas cannot tell k from -k
            return np.full(len(self.k), 1.0 if self.bearing.wave is None else -1.0)
        usual = self.usual_leak() + self.level_in_plane * self.drift
        allowed = np.maximum(usual, SIDE_RATIO * self.off_plane)
        modes = self.d.prod(1) - (self.stokes_v / 2) ** 2  # the product of the two modes' powers
        polarised = margin(SECOND_MODE * self.d.sum(1) ** 2, modes)
        return np.maximum(polarised, margin(allowed, self.leaks.max(0) - self.rounding))

    @cached_property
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

    @cached_property
    def variances(self) -> tuple[Floats, Floats]:
        """Of the direction, from noise and from the instrument, in radians squared."""
        first = self.directions[0]
        by_instrument = self.instrument_variance() * first.magnification + first.variance
        return self.noise_variance() * first.magnification, by_instrument

    @cached_property
    def margins(self) -> dict[Flag, Floats]:
        """Each of these flags is set unless its margin is 0 or more."""
        allowed = math.radians(self.config.detection.max_sigma_deg) ** 2
        return {
            Flag.LINEAR: self.spans_a_plane(),
            Flag.MIXED: self.is_one_source(),
            Flag.UNCERTAIN: margin(allowed, np.add(*self.variances)),
            Flag.AMBIGUOUS: self.directions[0].certainty + np.zeros(len(self.k)),
        }

    def rows(self) -> Rows:
        """Everything but the time, and the faults of the integration."""
        config, sources, (first, other) = self.config, self.field.sources, self.directions
        failed = ~(np.array(list(self.margins.values())) >= 0)
        rows = np.zeros(len(self.k), ROW)
        rows["flags"] = (
            np.dot([*map(int, self.margins)], failed) + int(Flag.PRODUCT) * sources.product
        )
        rows["frequency_hz"], rows["crowded"] = self.field.frequency_hz, sources.crowded
        other = np.where(self.two_sided[:, None] >= 0, other, np.nan)
        azimuths, elevations = angles_deg([first.toward, other])
        rows["azimuth_deg"], rows[OTHER[0]] = azimuths
        rows["elevation_deg"], rows[OTHER[1]] = elevations
        errors_deg = np.minimum(np.degrees(np.sqrt(self.variances)), 90)
        rows["sigma_deg"], rows["systematic_deg"] = errors_deg
        rows["size_deg"] = self.size_deg()

        power = sources.powers.sum(1) / (self.average * window.peak().power_gain)
        rows["power_dbfs"] = _decibels(power / (config.instrument.rails[1] ** 2 / 2))
        in_bins = (self.trace - 3 * self.floor) / self.noise
        rows["snr_db"] = _decibels(in_bins * 2 / (window.peak().share * config.core.frame_length))
        wave = first.wave
        if wave is None:
            wave = self.field.matrix - self.leaks[0, :, None, None] * _IDENTITY
            wave /= self.d.sum(1)[:, None, None]
        stokes = _stokes(wave, rows["azimuth_deg"], rows["elevation_deg"])
        rows["stokes_q"], rows["stokes_u"], rows["circularity"] = stokes.clip(-1.0, 1.0)
        rows["polarisation_degree"] = np.minimum(np.sqrt(np.vecdot(stokes.T, stokes.T)), 1)
        return rows

    def turned(self, changes: Floats) -> Floats:
        """The squared turn of k, summed over columns of changes (..., n, 3, columns) in R k."""
        return np.asarray(((self.in_plane.mT @ changes / self.d[..., None]) ** 2).sum((-2, -1)))

    def noise_variance(self) -> Floats:
        """n / 2M times the sum of (d + n) / d^2, and then what does not average away."""
        field, bin_noise = self.field, self.level * window.peak().noise_gain / 3
        weights = ((self.d + self.level_in_plane[:, None]) / self.d**2).sum(1)
        variance = (bin_noise / (2 * self.average) + self.spur / 12) * weights
        miss = self.turned((field.matrix.real - field.floor) @ self.bearing.normal[..., None])
        # A broad source is its own floor, and then the miss repeats the error counted already.
        tilt = self.noise * (self.skew - 1) / 2 * self.spread
        return np.asarray(variance + np.maximum(miss - 2 * self.breadth * variance, 0) + tilt**2)

    def instrument_variance(self) -> Floats:
        """From each channel's gain and phase, from the whole response, and from the background."""
        field, (gain, phase, turn, twist) = self.field, self.uncertainty
        changes = field.correction @ field.voltages * (self.k[:, None] @ field.correction.conj())
        by_gain, by_phase = self.turned(np.array([changes.real, changes.imag]))
        channels = gain**2 * by_gain + phase**2 * by_phase
        response = 2 * turn**2 + (twist * self.stokes_v / 2) ** 2 * (1 / self.d**2).sum(1)
        return np.asarray(channels + response + (self.background_error * self.spread) ** 2)

    def by_noise(self, noise: Floats) -> Floats:
        """The most of `off_plane` that this noise gives, bar a rare chance."""
        usual = false_alarm.third_eigenvalue(self.average) * noise
        return np.asarray(usual + self.spur - self.known)

    def usual_leak(self) -> Floats:
        """The same for all that a point source can give, with the channels' errors of phase."""
        (d2, d1), (_, phase, _, twist) = self.d.T, self.uncertainty
        unpolarised = abs((d1 + d2) * (1 - self.stokes_v**2 / (4 * d1 * d2)))
        by_phase = false_alarm.PHASE_LEAK * (phase**2 + 2 * twist**2) * unpolarised
        return np.asarray(self.by_noise(np.maximum(self.noise, self.side)) + by_phase)

    def is_one_source(self) -> Floats:
        """Whether the field lies in one plane, and is not that of two linear carriers."""
        d2, d1 = self.d.T
        disc = false_alarm.SMALL_DISC**2 * max(1 - false_alarm.DISC_FRAMES / self.average, 0)
        flat = margin(
            self.usual_leak() + disc / self.spread + self.known, self.off_plane + self.known
        )
        least, per_m = false_alarm.UNPOLARISED_LINE
        by_chance = least + per_m / self.average + false_alarm.BREADTH_WEIGHT * self.breadth
        unpolarised = margin(by_chance, ((d1 - d2) / (d1 + d2)) ** 2)
        return np.minimum(flat, np.maximum(unpolarised, margin(self.stokes_v**2, d1 * d2)))

    def size_deg(self) -> Floats:
        """The root g of l3 / trace = (2 - cos g - cos^2 g) / 6."""
        own = np.maximum(self.off_plane, 0)
        if not self.config.detection.every_bin:
            own = (self.off_plane > self.by_noise(self.noise)) * (self.off_plane - self.floor)
        cosine = (np.sqrt(9 - 24 * own / (4 / self.spread + 3 * own)) - 1) / 2
        return np.asarray(np.degrees(np.arccos(cosine.clip(0.0, 1.0))))

    def spans_a_plane(self) -> Floats:
        """Whether d2 is more than noise or the channels' errors could have given a linear wave."""
        every_bin, gap = self.config.detection.every_bin, false_alarm.eigenvalue_gap(self.average)
        (d2, d1), (_, phase, _, twist) = self.d.T, self.uncertainty
        least = self.level_in_plane * (gap + self.drift)
        if not every_bin:
            least = np.maximum(least, (self.floor_across() - self.level) * (gap + 1) - self.level)
        least += false_alarm.THIN_ELLIPSE_SIGMAS**2 * (phase**2 + 2 * twist**2) * d1
        least += false_alarm.BACKGROUND_SIGMAS * self.background_error + self.spur + self.rounding
        planar = margin(d2, least + 2 * TINY)
        if every_bin and not self.corrector.background:
            return np.minimum(planar, self.is_more_than_noise())
        return planar

    def floor_across(self) -> Floats:
        """The floor's power across the source's own polarisation, where its leakage has no part."""
        voltages, floor = self.field.voltages, self.field.voltage_floor
        along = np.vecdot(floor.reshape(-1, 9), voltages.reshape(-1, 9)).real / (
            abs(_trace(voltages.real)) + TINY
        )
        return np.asarray(_trace(floor.real) - along)

    def is_more_than_noise(self) -> Floats:
        """Whether unequal noise in the channels, alone or beside a linear wave, is ruled out."""
        voltages, allowed = self.field.voltages, 1 - false_alarm.incoherence(self.average)
        powers, cross = np.einsum("nii->ni", voltages).real, voltages[:, [0, 1, 2], [1, 2, 0]]
        coherent = margin(abs(cross) ** 2, allowed * powers * np.roll(powers, -1, 1)).max(1)
        circular = margin((self.stokes_v / 2) ** 2, 2 * allowed * self.level * self.d[:, 1])
        strong = margin(self.d[:, 0], (false_alarm.UNEQUAL_NOISE - 1) * self.level)
        scale = powers.prod(1) + TINY
        unpolarised = -np.cbrt(cross.real.prod(1) / scale)
        return np.asarray(np.minimum(coherent, np.max([strong, circular, unpolarised], 0)))


def _stokes(wave: Complexes, azimuth_deg: Floats, elevation_deg: Floats) -> Floats:
    """Q, U and V, on the axes of rising elevation and rising azimuth."""
    up, across = unit_vector([azimuth_deg, azimuth_deg + 90], [elevation_deg + 90, 0 * azimuth_deg])
    along, aside = np.vecdot(up, np.matvec(wave, up)), np.matvec(wave, across)
    cross = 2 * np.vecdot(up, aside)
    return np.array([(along - np.vecdot(across, aside)).real, cross.real, cross.imag])


def _trace(matrices: Floats) -> Floats:
    return np.asarray(matrices[:, 0, 0] + matrices[:, 1, 1] + matrices[:, 2, 2])


def _decibels(ratio: Floats) -> Floats:
    return np.asarray(10 * np.log10(ratio.clip(1e-20, 1e20)))
