"""The spectral matrix of a quiet interval, to be taken off every integration's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.estimator import window
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows
from tridoa.sky.bins import bins_of
from tridoa.sky.geometry import Floats

REACH = 16  # bins on each side over which it is smoothed
LINE_SIGMAS = 5
STRONGER_DB = 6  # a row must be, than a line of the quiet interval, to be of another source


@dataclass(frozen=True, eq=False)
class Background:
    """What is there without the sources: receiver noise, the sky, and smooth interference.

    Lines are left out of it, so a line of the quiet interval is still reported, but flagged.
    """

    matrix: Floats  # (bins, 9): |DFT / N|^2 in counts, for one frame
    error: Floats  # (bins,): RMS error of an entry, over the mean of the diagonal
    # The power of all channels in each bin that holds a line, and otherwise zero.
    lines: Floats = field(default_factory=lambda: np.zeros(1), kw_only=True)

    def check(self, config: Config) -> None:
        """Refuse a configuration that it is known not to fit."""
        if len(self.matrix) != config.core.frame_length // 2:
            raise TridoaError(
                f"the background was measured in frames of {2 * len(self.matrix)}, "
                f"not {config.core.frame_length}"
            )

    def flag_lines(self, rows: Rows, config: Config) -> None:
        """Flag the rows that are about as strong as a line here, with powers in the same counts."""
        # A row sums three bins, and its line may have drifted by one.
        power = _around(np.convolve(self.lines, np.ones(3))[1:-1], 1).max(1)
        full_scale = window.peak().power_gain * config.tuned.instrument.rails[1] ** 2 / 2
        known = power[bins_of(rows, config).clip(max=len(power) - 1)] / full_scale
        own = 10 ** ((rows["power_dbfs"] - STRONGER_DB) / 10) < known
        rows["flags"][own] |= np.uint16(Flag.PLATFORM)
        rows["valid"][own] = 0

    @classmethod
    def measure(cls, blocks: Iterable[tuple[NDArray[Any], Any]], config: Config) -> Background:
        """From blocks of whole frames, each as counts (n, 3) and marks (n,) or None.

        Frames that are clipped, have a gap or have a dead channel are passed over.
        """
        from tridoa.estimator.reference.spectra import Spectra
        from tridoa.estimator.reference.tuned import tune

        spectra, frames = Spectra(config.tuned, 1), 0
        total = np.zeros((9, config.core.frame_length // 2))
        for counts, marks in blocks:
            for matrix, faults in spectra.integrations(*tune(config, counts, marks)):
                total += matrix[faults == 0].sum(0, dtype=np.float64)
                frames += int(np.sum(faults == 0))
        if not frames:
            raise TridoaError(
                "the background has no whole frame that is free of clipping, gaps and dead channels"
            )
        return cls.of_mean(total.T / frames, frames)

    @classmethod
    def of_mean(cls, mean: Floats, frames: int) -> Background:
        """From each bin's matrix (bins, 9), averaged over this many frames."""
        power = mean[:, :3].sum(1)
        usual = np.sort(_around(power, REACH))[:, REACH]
        line = power > usual * (1.05 + LINE_SIGMAS / np.sqrt(frames))
        kept = np.asarray(~_around(line, window.TERMS).any(1))
        kept[0] = False
        # A sky that falls steeply with frequency would be smeared by a wide window at low bins.
        bins = np.arange(len(mean))
        reach = np.minimum(np.minimum(bins // 8, bins[::-1]), REACH)
        matrix, count = _smoothed(mean, kept, reach)
        near, near_count = _smoothed(mean, kept, reach // 4)
        level = np.maximum(matrix[:, :3].mean(1), 1e-30)
        # Where a narrower window disagrees by more than chance, the smoothing has blurred an edge.
        blur = np.abs(near - matrix).max(1) / level - LINE_SIGMAS / np.sqrt(frames * near_count)
        error = np.hypot(1 / np.sqrt(frames * count), np.clip(blur, 0, 1))
        return cls(matrix, error, lines=power * line)


def _around(values: NDArray[Any], reach: int) -> NDArray[Any]:
    """Each value with its neighbours. To import SciPy's filters would outlast a short search."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)


def _smoothed(mean: Floats, kept: NDArray[np.bool_], reach: NDArray[Any]) -> tuple[Floats, Floats]:
    """The mean of the kept bins within reach of each, and how many those are."""
    bins, total = np.arange(len(mean)), np.zeros((len(mean), 10))
    weighted = np.column_stack([mean, np.ones(len(mean))]) * kept[:, None]
    for offset in range(-int(reach.max()), int(reach.max()) + 1):
        within = bins[abs(offset) <= reach]
        total[within] += weighted[within + offset]
    count = total[:, -1]
    known = bins[count > 0] if count.any() else bins
    means = (total[known, :-1] / count[known, None] if count.any() else mean).T
    return np.stack([np.interp(bins, known, each) for each in means], 1), np.maximum(count, 1)
