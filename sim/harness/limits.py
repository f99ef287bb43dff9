"""How far each field of the core's row lies from the float reference's, and how far it may."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.config.instrument import Instrument
from tridoa.results.flags import Flag
from tridoa.results.rows import COLUMNS, OTHER, Rows
from tridoa.sky.geometry import Floats, unit_vector
from tridoa.sky.model import model_of
from tridoa.sky.patterns.view import unit_pole

TOLERANCES = {name: each.tolerance for name, each in COLUMNS.items() if each.tolerance}
SIGNED_STOKES = ("stokes_q", "stokes_u", "circularity")
LEAST_SIGMA = "sigma_deg (many times too small)"  # a gap that has only an outer bound
FREQUENCY_BINS = 0.02
ROUNDING_DEG = 0.2  # of noise in a thin ellipse, that the core cannot tell from its own rounding
ROUNDING_STEPS = 0.25  # the RMS noise, in steps of the ADC, that stands for the FFT's rounding
FAINT_DB = 20
PATTERN_FACTOR = 5  # on all that a pattern's network gives, and whose rounding it therefore has
NO_PLANE = Flag.LINEAR | Flag.DEAD


class Gap(NamedTuple):
    """The core's value less the reference's, in each row. No `limit` holds where it is infinite."""

    value: Floats
    limit: Floats

    @property
    def excess(self) -> Floats:
        return np.abs(self.value) / self.limit


def is_planar(rows: Rows) -> NDArray[np.bool_]:
    """Whether the field gives one direction, without which all that follows from it is chance."""
    return np.asarray(rows["flags"] & (NO_PLANE | Flag.AMBIGUOUS) == 0)


def is_sized(rows: Rows, config: Config) -> NDArray[np.bool_]:
    """A line's size is 0 until it is significant. A bin always has one."""
    return np.asarray((rows["size_deg"] > 0) | config.detection.every_bin)


def gaps(got: Rows, expected: Rows, config: Config, bin_hz: float) -> dict[str, Gap]:
    """For rows that are of the same sources."""
    instrument, sigma_deg = config.instrument, expected["sigma_deg"]
    has_pattern = model_of(instrument).has_pattern
    value = {name: got[name] - expected[name] for name in TOLERANCES}
    limit = {
        name: least + share * np.abs(expected[name]) for name, (least, share) in TOLERANCES.items()
    }
    value["frequency_hz"] = (got["frequency_hz"] - expected["frequency_hz"]) / bin_hz
    limit["frequency_hz"] = np.full(len(got), FREQUENCY_BINS)

    allowed_deg = 3 * config.cosim.reference_budget_deg + 0.2 * sigma_deg
    allowed_deg += 0.5 * expected["systematic_deg"] * has_pattern
    (first, other), (their_first, their_other) = map(_directions, (got, expected))
    # Two directions that are as near to the pole may come in either order. So may any two, of which
    # one side has ruled one out.
    rise_deg = np.degrees(np.abs((their_first - their_other) @ unit_pole(instrument)))
    one_more = np.isnan(other[:, 0]) != np.isnan(their_other[:, 0])
    crossed = np.fmin(_angle_deg(first, their_other), _angle_deg(other, their_first))
    swapped = (crossed < _angle_deg(first, their_first)) & (one_more | (rise_deg < 4 * allowed_deg))
    value["direction"] = angle_deg = np.where(swapped, crossed, _angle_deg(first, their_first))
    second = _angle_deg(other, np.where(swapped[:, None], their_first, their_other))
    value["other_direction"] = np.nan_to_num(second)
    limit["direction"] = limit["other_direction"] = allowed_deg

    # Each side's sigma holds its own network's miss of the eigenvector, and its third eigenvalue.
    hidden_deg = (value["sigma_deg"] < 0) * (np.hypot(sigma_deg, ROUNDING_DEG) - sigma_deg)
    limit["sigma_deg"] += angle_deg + hidden_deg
    # But however small it is, the core may not claim an error many times smaller.
    value[LEAST_SIGMA] = np.minimum(value["sigma_deg"], 0)
    limit[LEAST_SIGMA] = np.where(got["sigma_deg"] > 0, got["sigma_deg"] + angle_deg, 1e-9)
    if has_pattern:
        for name in ("systematic_deg", "polarisation_degree", *SIGNED_STOKES):
            limit[name] *= PATTERN_FACTOR
        # The core's normal is rougher in noise, and it counts that in.
        limit["sigma_deg"] += (value["sigma_deg"] > 0) * sigma_deg * np.sqrt(sigma_deg) / 4
    # The core weighs the channels' errors by a rough normal, which errs as the direction does.
    limit["systematic_deg"] += np.radians(sigma_deg) * np.hypot(2 * expected["systematic_deg"], 1)
    # The FFT's words narrow with the ADC's, and their rounding shows in a faint line.
    coarser = max(2 ** ((Instrument().adc_bits - instrument.adc_bits) / 2), 1)
    steps = 10 ** (expected["power_dbfs"] / 20) * 2 ** (instrument.adc_bits - 1)
    rounding = ROUNDING_STEPS / (steps * np.sqrt(config.core.frame_length))
    limit["frequency_hz"] += rounding
    limit["power_dbfs"] = limit["power_dbfs"] * coarser + 20 * np.log10(1 + rounding)
    for name in ("polarisation_degree", *SIGNED_STOKES):
        limit[name] = limit[name] * coarser + 2 * rounding
    # Near the zenith, a small step turns the axes of Q and U far.
    turn = np.radians(np.abs((got["azimuth_deg"] - expected["azimuth_deg"] + 180) % 360 - 180))
    for name in SIGNED_STOKES[:2]:
        limit[name] += 2 * turn * np.hypot(expected["stokes_q"], expected["stokes_u"])
    # A size is the root of a small difference, which noise and the background's table move.
    limit["size_deg"] += sigma_deg / 2
    # A tone with no noise at all has an SNR that only the arithmetic sets.
    ceiling_db = expected["power_dbfs"] + 6 * instrument.adc_bits - 3
    ours, theirs = (np.minimum(rows["snr_db"], ceiling_db) for rows in (got, expected))
    value["snr_db"] = ours - theirs
    limit["snr_db"] += 10 * np.log10(1 + 10 ** ((theirs - ceiling_db) / 10))
    if config.detection.every_bin:  # whose floor is mostly source, so each cell chosen tells
        limit["snr_db"] *= 10

    planar = is_planar(got) & is_planar(expected)
    # Noise decides to which side of its bin a peak leans, if that is hardly above it.
    faint = expected["snr_db"] + 10 * np.log10(config.core.frame_length) < FAINT_DB
    limit["frequency_hz"] += 0.25 * (faint & ~planar)
    free = dict.fromkeys(value.keys() - {"frequency_hz", "power_dbfs"}, ~planar)
    free["size_deg"] = ~planar | (is_sized(got, config) != is_sized(expected, config))
    free |= dict.fromkeys(SIGNED_STOKES, ~planar | swapped)
    free |= dict.fromkeys(("sigma_deg", LEAST_SIGMA, "systematic_deg"), ~planar | one_more)
    order = ("frequency_hz", "direction", "other_direction", *TOLERANCES, LEAST_SIGMA)
    return {
        name: Gap(value[name], np.where(free.get(name, False), np.inf, limit[name]))
        for name in order
    }


def _directions(rows: Rows) -> tuple[Floats, Floats]:
    first = unit_vector(rows["azimuth_deg"], rows["elevation_deg"])
    return first, unit_vector(*(rows[name] for name in OTHER))


def _angle_deg(first: Floats, second: Floats) -> Floats:
    chord = np.linalg.norm(first - second, axis=-1)
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1))))
