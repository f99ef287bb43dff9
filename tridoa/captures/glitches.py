"""Telling a glitch from a burst, so that only a wave can set a capture's scale.

A burst moves at least two antennas through many values. A glitch is a few samples, a run of one
value such as -999, or a fault of one channel.
"""

from __future__ import annotations

import numpy as np

from tridoa.base.progress import task
from tridoa.captures.range_scan import CHUNK, Bounds, chunk_at, without_fills
from tridoa.captures.recording import Recording, Values

CELL = 256  # samples judged together: the shortest frame
GLIMPSES, GLIMPSE = 16, 64  # how many runs of how many samples show the usual level
# Noise peaks at under 6 times the upper quartile of its size, even in 10^10 samples.
SUSPECT = 10
WAVE_SAMPLES, WAVE_LEVELS = 24, 6  # a wave has this many loud values, and this many different
LOUD, SECOND_CHANNEL = 1 / 8, 1 / 16  # shares of a cell's swing


def believable(recording: Recording, peak: Bounds) -> Bounds | None:
    """The bounds beyond which samples are glitches, or None if there are none."""
    middle, usual = _usual(recording, peak)
    if recording.columns[0].codes is not None:
        usual = max(usual, 1)
    limit, furthest = SUSPECT * usual, float(abs(peak - middle).max())
    if not 0 < limit < furthest:
        return None
    with task("looking for glitches", recording.samples, " samples") as advance:
        for start in range(0, recording.samples, CHUNK):
            sizes = np.nan_to_num(chunk_at(recording, start) - middle)
            cells = np.pad(sizes, ((0, -len(sizes) % CELL), (0, 0))).reshape(-1, CELL, 3)
            swings = abs(cells).reshape(len(cells), -1).max(1)
            loud = swings > limit / 2
            waves = swings[loud][_are_waves(cells[loud], swings[loud])]
            # Twice, since a burst may peak in a cell that holds too little of it to judge.
            limit = max(limit, 2 * waves.max(initial=0))
            if limit >= furthest:
                return None
            advance(CHUNK)
    return np.array([middle - limit, middle + limit])


def _usual(recording: Recording, peak: Bounds) -> tuple[Values, float]:
    """Each channel's middle, and the upper quartile of the liveliest one's distance from it."""
    if recording.samples <= CHUNK:
        values = recording.read(0, recording.samples)
        starts = np.linspace(0, max(len(values) - GLIMPSE, 0), GLIMPSES).astype(int)
        runs = [values[start : start + GLIMPSE] for start in starts]
    else:
        starts = np.linspace(0, recording.samples - 16 * GLIMPSE, GLIMPSES).astype(int)
        runs = [recording.read(start, start + 16 * GLIMPSE)[::15] for start in starts.tolist()]
    middle, usual = peak.mean(0), 0.0
    for channel, lane in enumerate(without_fills(np.concatenate(runs)).T.astype(np.float64)):
        known = lane[np.isfinite(lane)]
        moving = known[2:][known[2:] != known[:-2]]  # two apart, as I and Q alternate
        ranked = np.sort(moving if len(moving) > GLIMPSE else known)
        if len(ranked):
            middle[channel] = ranked[len(ranked) // 2]
            usual = max(usual, np.sort(abs(ranked - middle[channel]))[len(ranked) * 3 // 4])
    return middle, usual


def _are_waves(cells: Values, swings: Values) -> Values:
    """For cells (n, CELL, 3) about their middle, whether each holds a wave."""
    sizes = abs(cells)
    loud = sizes > LOUD * swings[:, None, None]
    levels = np.sort(np.where(loud, cells, 0).reshape(len(cells), 3 * CELL))
    varied = np.count_nonzero(np.diff(levels), axis=1) >= WAVE_LEVELS
    second = np.sort(sizes.max(1))[:, 1] > SECOND_CHANNEL * swings
    waves: Values = varied & second & (loud.any(2).sum(1) >= WAVE_SAMPLES)
    return waves
