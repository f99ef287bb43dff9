"""Holds every field of the core's rows to the float reference, which shares no code with it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.config.instrument import Instrument
from tridoa.results.columns import Tolerance
from tridoa.results.rows import COLUMNS, Rows
from tridoa.sky.geometry import Floats, axis_error_deg, unit_vector

STRAY_SHARE, STRAY_ROWS = 0.05, 1  # which lie at a threshold
# Twice as many may stray in these. The FFT's rounding shows in a faint line, the two sides can
# choose different cells for a floor, and a size is the root of a small difference.
SENSITIVE = ("power_dbfs", "snr_db", "sigma_deg", "systematic_deg", "size_deg")
PAIRED_BINS = 0.5
TOLERANCES = {name: each.tolerance for name, each in COLUMNS.items() if each.tolerance}
TOLERANCES |= dict.fromkeys(("flags", "crowded"), Tolerance(0))
FREQUENCY_BINS = 0.02
ROUNDING_DEG = 0.2  # of noise in a thin ellipse, that the core cannot tell from its own rounding
PATTERN_FACTOR = 5


def paired(rows: Rows, reference: Rows, bin_hz: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places in each of the rows that are of one source."""
    if not (len(rows) and len(reference)):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    # A record begins at least a frame after the last, and a frame has fewer bins than samples.
    ours, theirs = (
        each["start_sample"] + each["frequency_hz"] / bin_hz for each in (rows, reference)
    )
    order = np.argsort(theirs)
    nearest = order[np.searchsorted((theirs[order][1:] + theirs[order][:-1]) / 2, ours)]
    near = np.flatnonzero(np.abs(theirs[nearest] - ours) < PAIRED_BINS)
    return near, nearest[near]


def check(rows: Rows, reference: Rows, config: Config, bin_hz: float) -> dict[str, Floats]:
    """Raise on a field that disagrees. Gives each field's gaps, where either row is valid."""
    here, there = paired(rows, reference, bin_hz)
    for name, own, others, found in (
        ("the RTL", rows, reference, here),
        ("the float reference", reference, rows, there),
    ):
        alone = np.delete(own, found)
        alone = alone[alone["valid"] == 1]
        if len(alone) > STRAY_ROWS + STRAY_SHARE * len(own):
            raise AssertionError(
                f"valid rows that only {name} has: expected none, got {len(alone)} of {len(own)} "
                f"against {len(others)}; the first is at sample {alone['start_sample'][0]}, "
                f"bin {alone['frequency_hz'][0] / bin_hz:.1f}"
            )
    got, expected = rows[here], reference[there]
    either = (got["valid"] | expected["valid"]) == 1
    got, expected = got[either], expected[either]
    toward = (unit_vector(each["azimuth_deg"], each["elevation_deg"]) for each in (got, expected))
    angle_deg = 3 * config.cosim.reference_budget_deg + 0.3 * expected["sigma_deg"]
    angle_deg += 0.5 * expected["systematic_deg"] * bool(config.instrument.patterns)
    gaps = {
        "frequency_hz": (got["frequency_hz"] - expected["frequency_hz"]) / bin_hz,
        "direction": axis_error_deg(*toward),
    }
    allowed = {"frequency_hz": FREQUENCY_BINS, "direction": angle_deg}
    for name, (least, share) in TOLERANCES.items():
        gaps[name] = got[name].astype(float) - expected[name]
        allowed[name] = least + share * np.abs(expected[name])
    # Each side's sigma holds its own network's miss of the eigenvector, and its third eigenvalue.
    sigma_deg = expected["sigma_deg"]
    allowed["sigma_deg"] += gaps["direction"] + np.hypot(sigma_deg, ROUNDING_DEG) - sigma_deg
    # With a pattern this is the exponential of an output of the network.
    allowed["systematic_deg"] *= PATTERN_FACTOR if config.instrument.patterns else 1
    # The FFT's words narrow with the ADC's.
    coarser = max(2 ** ((Instrument().adc_bits - config.instrument.adc_bits) / 2), 1)
    for name in ("power_dbfs", "circularity", "polarisation_degree", "stokes_q", "stokes_u"):
        allowed[name] *= coarser
    # A size is the root of a small difference, which noise and the background's table move.
    allowed["size_deg"] += expected["sigma_deg"] / 2
    # A tone with no noise at all has an SNR that only the arithmetic sets.
    ceiling_db = expected["power_dbfs"] + 6 * config.instrument.adc_bits - 3
    gaps["snr_db"] = np.minimum(got["snr_db"], ceiling_db) - np.minimum(
        expected["snr_db"], ceiling_db
    )
    for name, gap in gaps.items():
        astray = np.flatnonzero(~(np.abs(gap) <= allowed[name]))
        if len(astray) > (STRAY_ROWS + STRAY_SHARE * len(gap)) * (1 + (name in SENSITIVE)):
            first = astray[0]
            fields = ["azimuth_deg", "elevation_deg"] if name == "direction" else [name]
            values = [", ".join(f"{r[f][first]:.6g}" for f in fields) for r in (expected, got)]
            raise AssertionError(
                f"field {name} of {len(astray)} rows in {len(gap)} is off the float reference; at "
                f"sample {got['start_sample'][first]}: expected {values[0]}, got {values[1]}"
            )
    return gaps
