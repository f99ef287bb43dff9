"""The calibration table: what the estimator is told about the instrument in each band.

Within a band, whatever varies with frequency is a straight line in the bin's number. The edges are
placed where the lines fit best, and what they still miss is added to the stated uncertainty.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.estimator import false_alarm
from tridoa.estimator.background import Background
from tridoa.estimator.hermitian import ENTRIES
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import Floats

STRIDE = 64
CORRECTION = tuple(
    f"correction_{i}{j}_{part}" for i in "xyz" for j in "xyz" for part in ("re", "im")
)
BACKGROUND = tuple(f"background_{entry}" for entry in ENTRIES)
LINES = {  # each is followed by NAME_slope, and is worth NAME + bin * NAME_slope
    **dict.fromkeys(CORRECTION, "an entry of the matrix that turns voltages into the field"),
    "gain": "RMS error of each channel's gain, as a ratio",
    "phase": "RMS error of each channel's phase, in radians",
    "turn": "RMS error of each real entry of the corrected response",
    "twist": "RMS error of each imaginary entry of the corrected response",
    "place": "the frequency, from 0 to 1 across the band that the network was trained on",
    "background": "mean of the background's diagonal: (DFT / N)^2 in counts, for one frame",
}
WORDS = {
    **{
        name + suffix: text
        for name, meaning in LINES.items()
        for suffix, text in (("", meaning), ("_slope", "its change from bin to bin"))
    },
    **dict.fromkeys(BACKGROUND, "an entry of the background's matrix, over `background`"),
    "background_error": "RMS error of those entries; -1 if no background is known",
    "plane_margin": "share of the noise by which a plane must stand out, beyond chance",
    "skew_bias": "tilt from noise that the correction makes uneven, per unit of noise / signal",
}

GRID_POINTS = 2048
UNKNOWN = 0.25  # radians of uncertainty past which no row is valid anyway
OUTSIDE_WEIGHT = 0.01  # of bins that are not searched


@dataclass(frozen=True, eq=False)
class Bands:
    """The contents of a page of the calibration table, and the band of each bin."""

    of_bin: NDArray[np.int64]
    words: NDArray[np.float32]  # (bands, WORDS)

    @classmethod
    def of(
        cls,
        config: Config,
        antennas: Antennas,
        background: Background | None = None,
        span_hz: tuple[float, float] | None = None,
    ) -> Bands:
        """`span_hz` is the band that the network was trained on, by default the one searched."""
        curves = _Curves(config, antennas, background, span_hz or config.instrument.band)
        most = max(config.core.calibration_bands, len(curves.breaks) - 1)
        loose, tight = 1.0, 1.0
        while not (edges := curves.edges(loose, most)):
            tight, loose = loose, 4 * loose
        while loose > 1.2 * tight:
            middle = np.sqrt(loose * tight)
            closer = curves.edges(middle, most)
            tight, loose, edges = (tight, middle, closer) if closer else (middle, loose, edges)
        words = np.array([curves.words(slice(*pair)) for pair in pairwise(edges)])
        every = np.arange(config.core.frame_length // 2)
        of_bin = np.searchsorted(curves.bins[edges[1:-1]], every, side="right")
        # The processor has no subnormals.
        return cls(
            of_bin.astype(np.int64), np.where(abs(words) < 1e-25, 0, words).astype(np.float32)
        )


def _noise_ratio(correction: NDArray[np.complexfloating]) -> Floats:
    """Equal noise in the channels is this many times stronger along one axis than along another."""
    noise = np.linalg.eigvalsh((correction @ correction.conj().mT).real)
    return np.asarray(noise[:, -1] / noise[:, 0])


class _Curves:
    """The exact values that the table stands for, on a grid of bins."""

    def __init__(
        self,
        config: Config,
        antennas: Antennas,
        background: Background | None,
        span_hz: tuple[float, float],
    ) -> None:
        count = config.core.frame_length // 2
        every_hz = config.first_hz + np.arange(count) * config.bin_hz
        jumps = np.searchsorted(every_hz, antennas.edges_hz)
        jumps = np.flatnonzero(np.bincount(jumps[(jumps > 0) & (jumps < count)]))
        grid = np.r_[0 : count : max(count // GRID_POINTS, 1), jumps - 1, jumps]
        self.bins = np.flatnonzero(np.bincount(grid))  # np.unique would import np.ma, slowly
        self.breaks = [0, *np.searchsorted(self.bins, jumps), len(self.bins)]
        hz = every_hz[self.bins]
        low, high = config.band
        self.weight = np.where((hz >= low) & (hz <= high), 1, OUTSIDE_WEIGHT)
        self.place = (hz - span_hz[0]) / (span_hz[1] - span_hz[0])
        self.imbalance = 10 ** (config.instrument.noise_imbalance_db / 10)
        self.uncertainty = np.stack(antennas.uncertainty_at(hz, config.instrument), 1)

        # A factor common to the channels is free: take unit mean gain, and the steadiest phase.
        response = antennas.response_at(hz)
        if np.all(response == response[0]):
            response = response[:1]
        correction = np.linalg.inv(response)
        steps = np.angle(np.sum(correction[1:] * correction[:-1].conj(), (1, 2)))
        common = np.exp(-1j * np.r_[0, np.cumsum(steps)]) / np.linalg.norm(correction, axis=(1, 2))
        common = np.sqrt(3) * common[:, None, None]
        self.correction = np.broadcast_to(correction * common, (len(hz), 3, 3))
        self.response = np.broadcast_to(response / common, (len(hz), 3, 3))
        # A line lies anywhere in its bin, but is corrected as if at the centre.
        change = np.gradient(self.correction, self.bins, axis=0)
        change[[*self.breaks[1:-1], *np.subtract(self.breaks[1:-1], 1)]] = 0
        self.off_centre = _variances(change @ self.response) / 12
        self.ratio = np.broadcast_to(_noise_ratio(correction), len(hz))
        self.background = background and Background(
            background.matrix[self.bins], np.maximum.reduceat(background.error, self.bins)
        )
        self._costs: dict[tuple[object, int, int], float] = {}

    def edges(self, tolerance: float, most: int) -> list[int]:
        """Bands as long as `tolerance` allows, or none if that takes more than `most`."""
        edges = [0]
        for end in self.breaks[1:]:
            while edges[-1] < end:
                good, bad, stop = edges[-1] + 1, end + 1, end
                while bad - good > 1 + (good - edges[-1]) // 32:
                    fits = self._fits(edges[-1], stop, tolerance)
                    good, bad = (stop, bad) if fits else (good, stop)
                    stop = (good + bad) // 2
                edges.append(good)
                if len(edges) > most + 1:
                    return []
        return edges

    def words(self, part: slice) -> Floats:
        """Those of a band."""
        ratio = self.ratio[part].max()
        rest = np.r_[np.zeros(2 + len(BACKGROUND)), -1, ratio * self.imbalance - 1, (ratio - 1) / 2]
        if self.background:
            rest = np.r_[self._fit_background(part)[0], false_alarm.BACKGROUND_DRIFT, 0]
        place = _line(self.bins[part], self.place[part, None])[0]
        return np.concatenate([self._fit_response(part)[0], place[0], rest])

    def _fits(self, start: int, stop: int, tolerance: float) -> bool:
        """Whether one band can span these places. Each cost is worked out once, if it is needed."""
        for fit in (self._fit_background, self._fit_response)[0 if self.background else 1 :]:
            if (key := (fit, start, stop)) not in self._costs:
                self._costs[key] = fit(slice(start, stop))[1]
            if not self._costs[key] <= tolerance:
                return False
        return True

    def _fit_response(self, part: slice) -> tuple[Floats, float]:
        """Some words, and how far they overstate any error: 1 is not worth another band."""
        bins, own = self.bins[part], np.sqrt(self.uncertainty[part] ** 2 + self.off_centre[part])
        parts = self.correction[part].reshape(-1, 9).copy().view(np.float64)
        correction, fitted = _line(bins, parts)
        miss = _variances(_matrices(fitted - parts) @ self.response[part]).max(0)
        total = np.sqrt(own**2 + miss)
        uncertainty, claimed = _line(bins, total)
        lift = (total - claimed).max(0)
        uncertainty[:, 0] += lift
        excess = (np.minimum(claimed + lift, UNKNOWN) - own) / (0.3 * own + 2e-4)
        words = np.concatenate([correction.ravel(), uncertainty.ravel()])
        return words, float((excess * self.weight[part, None]).max())

    def _fit_background(self, part: slice) -> tuple[Floats, float]:
        """The same for the background."""
        assert self.background
        matrix, own = self.background.matrix[part], self.background.error[part]
        level = np.maximum(matrix[:, :3] @ np.full((3, 1), 1 / 3), 1e-20)
        shape, (line, fitted) = (1 / level[:, 0]) @ matrix / len(own), _line(self.bins[part], level)
        worst = (np.abs(shape * fitted - matrix) / level - 3 * own[:, None]).max()
        error = np.hypot(own.max(), max(worst, 0) / 2)
        cost = (error - own) / (0.5 * own + 0.005) * self.weight[part]
        return np.concatenate([line[0], shape, [error]]), float(cost.max())


def _matrices(parts: Floats) -> NDArray[np.complex128]:
    return parts.view(np.complex128).reshape(-1, 3, 3)


def _variances(error: NDArray[np.complex128]) -> Floats:
    """Errors (n, 3, 3) of the corrected response, as the squares of an Uncertainty's four terms."""
    common = np.einsum("nii->n", error)
    parts = error.view(np.float64).reshape(-1, 9, 2)
    variances = np.zeros((len(error), 4))
    # A part that is common to the diagonal does no harm.
    variances[:, 2] = np.einsum("ni,ni->n", parts[..., 0], parts[..., 0]) - common.real**2 / 3
    variances[:, 3] = np.einsum("ni,ni->n", parts[..., 1], parts[..., 1]) - common.imag**2 / 3
    return np.maximum(variances / 9, 0)


def _line(bins: NDArray[np.int64], values: Floats) -> tuple[Floats, Floats]:
    """Each column's least-squares line as (value at bin 0, slope), and its values at `bins`."""
    middle, changes = bins.sum() / len(bins), values - values[0]
    centred, mean = bins - middle, values[0] + np.ones(len(bins)) @ changes / len(bins)
    slope = centred @ changes / max(centred @ centred, 1e-9)
    return np.array([mean - slope * middle, slope]).T, mean + centred[:, None] * slope
