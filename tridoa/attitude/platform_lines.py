"""Finds the platform's own lines, which stay put among the antennas while the platform turns.

Rows are compared in pairs. Two that agree in the antennas' frame and lie far apart on the sky
cannot be of one source in the sky, whatever else shares their frequency.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows
from tridoa.sky.bins import bins_of
from tridoa.sky.directions import ANTENNAS, SKY, directions, nearest_deg

SAMPLED = 16  # rows of each bin, on average, that are compared
NEIGHBOURS = 3 * SAMPLED  # on either side of a row, in order of frequency
DRIFT = 0.005  # of its frequency: how far a line is followed beyond the next bins
SLACK_DEG, LEAST_TURN_DEG = 0.2, 3.0
LEAST_PAIRS = 3


class PlatformLines:
    """Each call of `blocks` gives all of a capture's rows, with their sky coordinates."""

    def __init__(self, blocks: Callable[[], Iterable[Rows]], config: Config) -> None:
        self._config = config
        counts = np.zeros(config.core.frame_length // 2 + 1)
        for rows in blocks():
            np.add.at(counts, bins_of(rows, self._config), rows["valid"].astype(float))
        rng, picked = np.random.default_rng(0), []
        for rows in blocks():
            lucky = rng.random(len(rows)) * counts[bins_of(rows, self._config)] < SAMPLED
            picked.append(rows[lucky & (rows["valid"] == 1)])
        sample = np.concatenate(picked)
        sample = sample[np.argsort(bins_of(sample, self._config), kind="stable")]
        self._own = sample[self._are_own(sample)]

    def flag(self, rows: Rows) -> None:
        """Flag the rows that have the frequency and the direction of one of those lines."""
        toward, own = directions(rows, ANTENNAS), directions(self._own, ANTENNAS)
        bins, own_bins = bins_of(rows, self._config), bins_of(self._own, self._config)
        first, end = np.searchsorted(own_bins, [bins - 1, bins + 2])
        reach_deg = 1 + 4 * np.hypot(rows["sigma_deg"], rows["systematic_deg"].clip(max=1))
        left = np.flatnonzero(first < end)
        while len(left):
            near = nearest_deg(toward[left], own[first[left]]) < reach_deg[left]
            rows["flags"][left[near]] |= np.uint16(Flag.PLATFORM)
            rows["valid"][left[near]] = 0
            first[left] += 1
            left = left[~near & (first[left] < end[left])]

    def _are_own(self, rows: Rows) -> NDArray[np.bool_]:
        """Which of these, in order of frequency, have more such partners than chance gives."""
        body, sky = directions(rows, ANTENNAS), directions(rows, SKY)
        hz, sigma = rows["frequency_hz"], rows["sigma_deg"]
        reach_hz = np.maximum(2 * self._config.bin_hz, DRIFT * abs(hz))
        score = np.zeros(len(rows))
        for lag in range(1, NEIGHBOURS + 1):
            a = np.flatnonzero(hz[lag:] - hz[:-lag] < reach_hz[lag:])
            b = a + lag
            same_deg = 3 * np.hypot(sigma[a], sigma[b]) + SLACK_DEG
            far_deg = np.maximum(2 * same_deg, LEAST_TURN_DEG)
            body_deg, sky_deg = nearest_deg(body[a], body[b]), nearest_deg(sky[a], sky[b])
            chance = 1 - np.cos(np.radians(same_deg))  # that two unrelated rows agree
            gain = (sky_deg > far_deg) * ((body_deg < same_deg) - 5 * chance)
            gain -= (sky_deg < same_deg) & (body_deg > far_deg)
            score[a] += gain
            score[b] += gain
        return score > LEAST_PAIRS - 0.5
