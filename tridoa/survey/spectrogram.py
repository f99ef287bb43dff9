"""A capture's power spectrum against time, in memory that does not grow with its length."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.fft import rfft

from tridoa.captures import Block, Capture
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.estimator.reference.tuned import tune
from tridoa.sky.geometry import Floats

MAX_COLUMNS, MAX_LINES = 640, 360
MIN_COLUMNS = 128  # an integration's frames are averaged as far as that leaves this many
STEP_SAMPLES = 2**16  # transformed at a time
KAISER_BETA = 12.0  # side lobes 90 dB down
EDGE_DB = 26.0  # an emission ends this far under its peak, as the ITU measures it
ABOVE_NOISE_DB = 3.0


class Spectrogram:
    """Takes a capture's frames in order. Powers are of all channels, in dB over a full-scale sine.

    A column is the mean of whole frames. A line that spans several bins shows their strongest,
    so that a carrier keeps its level however long the frame.
    """

    def __init__(self, config: Config, frames: int, average: int, *, log: bool = False) -> None:
        self._receiver, config = config, config.tuned
        self.config, self.frames, self.log, self.average = config, frames, log, average
        length, (low, high) = config.core.frame_length, config.instrument.band
        window = np.kaiser(length + 1, KAISER_BETA)[:-1]
        full_scale = -config.instrument.rails[0]
        self._window = (window * 2 / window.sum() / full_scale).astype(np.float32)

        first, last = np.rint((np.array([low, high]) - config.first_hz) / config.bin_hz)
        first = max(first, 1, np.ceil(1 - config.first_hz / config.bin_hz) if log else 0)
        end = max(min(last, length // 2), first) + 1
        if log:
            shift = config.first_hz / config.bin_hz
            edges = np.geomspace(first + shift, end + shift, MAX_LINES) - shift
        else:  # whole bins to a line, or a pattern would beat
            edges = np.append(np.arange(first, end, -((first - end) // MAX_LINES)), end)
        self._edges = np.unique(np.rint(edges).astype(np.intp))
        self.edges_hz = config.first_hz + config.bin_hz * (self._edges - 0.5)

        self.column_frames = max(-(-frames // MAX_COLUMNS), min(average, frames // MIN_COLUMNS), 1)
        shape = (len(self._edges) - 1, max(-(-frames // self.column_frames), 1))
        self.power_dbfs = np.full(shape, np.nan, np.float32)  # (lines, columns)
        self._column, self._total = np.zeros((2, length // 2 + 1))  # sums over frames
        self._seen = 0

    @classmethod
    def of(cls, capture: Capture, locator: Locator, *, log: bool = False) -> Spectrogram:
        """An empty one, for the whole integrations of this capture."""
        average, count = locator.settings.average, capture.samples // locator.record_samples
        return cls(locator.config, count * average, average, log=log)

    def watch(self, _start_sample: int, block: Block, offset_db: ArrayLike) -> None:
        """For `stream` to call, with a level for each integration."""
        self.add(block.counts, np.repeat(offset_db, self.average))

    def add(self, counts: NDArray[Any], offset_db: ArrayLike = 0.0) -> None:
        """Take the next whole frames (n, 3), and what to add to the level of each."""
        frames = tune(self._receiver, counts, None)[0].reshape(-1, len(self._window), 3)
        gains = np.broadcast_to(10 ** (np.asarray(offset_db) / 10), len(frames))
        start = 0
        while start < len(frames):
            column, done = divmod(self._seen, self.column_frames)
            count = min(self.column_frames - done, max(STEP_SAMPLES // len(self._window), 1))
            part = slice(start, start + count)
            spectra = rfft(np.multiply(frames[part].mT, self._window, dtype=np.float32, order="C"))
            power = gains[part] @ (spectra.real**2 + spectra.imag**2).sum(1)
            self._total += power
            self._column = self._column + power if done else power
            start, self._seen = start + len(spectra), self._seen + len(spectra)
            peaks = np.maximum.reduceat(self._column[: self._edges[-1]], self._edges[:-1])
            self.power_dbfs[:, column] = 10 * np.log10(peaks / (done + len(spectra)) + 1e-20)

    def bandwidth_hz(self, low_hz: float, high_hz: float, room_hz: tuple[float, float]) -> float:
        """The width of the emission that fills these frequencies and may spread over `room_hz`.

        It ends where the mean spectrum falls EDGE_DB under its peak, or to the noise. The window's
        own width is taken off, so a carrier gets about one bin.
        """
        bins = np.rint(
            (np.array([*room_hz, low_hz, high_hz]) - self.config.first_hz) / self.config.bin_hz
        )
        floor, ceiling, low, high = bins.clip(0, len(self._total) - 1).astype(int)
        power, peak = self._total, self._total[low : high + 1].max()
        margin = max(high - low, 64)
        noise = np.quantile(power[max(low - margin, 0) : high + margin + 1], 0.2)
        # The mean of few frames is rough.
        level = noise * (10 ** (ABOVE_NOISE_DB / 10) + 4 / np.sqrt(max(self._seen, 1)))
        level = max(level, peak * 10 ** (-EDGE_DB / 10), 1e-30)
        found = high - low + 1
        while low > floor and power[low - 1] > level:
            low -= 1
        while high < ceiling and power[high + 1] > level:
            high += 1
        # The main lobe is nearly Gaussian: exp(-(pi bins)^2 / beta) in power.
        body = np.median(power[low : high + 1])
        lobe = 2 * np.sqrt(KAISER_BETA * np.log(max(body / level, 1))) / np.pi
        return float(max(high - low + 1 - lobe, found) * self.config.bin_hz)

    @property
    def column_edges(self) -> Floats:
        """In frames from the start."""
        edges = np.arange(self.power_dbfs.shape[1] + 1.0) * self.column_frames
        return np.minimum(edges, max(self.frames, 1))
