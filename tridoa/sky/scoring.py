"""Pairs reported rows with the synthetic waves that caused them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tridoa.results.rows import ROW, Rows
from tridoa.sky.directions import directions, nearest_deg
from tridoa.sky.geometry import Floats, unit_vector
from tridoa.sky.synthetic import Waves

MATCH_BINS = 1.5


@dataclass(frozen=True)
class Matched:
    """Every array is (integrations, sources), like the waves'."""

    rows: Rows  # the nearest in frequency; zeros where none was `found`
    found: NDArray[np.bool_]
    error_deg: Floats  # of the nearer of the row's two directions
    ghosts: int  # rows that belong to no wave, valid or not

    @property
    def valid(self) -> NDArray[np.bool_]:
        return np.asarray(self.rows["valid"] == 1)

    @property
    def toward(self) -> Floats:
        return unit_vector(self.rows["azimuth_deg"], self.rows["elevation_deg"])


def match(
    rows: Rows, waves: Waves, frame_length: int, average: int = 1, sample_rate_hz: float = 1
) -> Matched:
    """`rows` are those of the capture that `waves` were rendered into."""
    integration = rows["start_sample"] // (frame_length * average)
    cycles = rows["frequency_hz"][:, None] / sample_rate_hz
    gap_bins = np.abs(cycles - waves.frequency_cycles[integration]) * frame_length
    row, source = np.nonzero(gap_bins < MATCH_BINS)
    nearest_last = np.argsort(-gap_bins[row, source])
    row, source = row[nearest_last], source[nearest_last]
    picked = np.zeros(waves.frequency_cycles.shape, ROW)
    found = np.zeros(picked.shape, bool)
    picked[integration[row], source], found[integration[row], source] = rows[row], True
    error_deg = nearest_deg(directions(picked), waves.toward[..., None, :])
    return Matched(picked, found, error_deg, len(rows) - int(found.sum()))


def rms(values: Floats) -> float:
    """NaN if there are none."""
    return float(np.sqrt(np.mean(np.square(values)))) if values.size else np.nan
