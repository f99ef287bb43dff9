"""The reference's front end: each integration's spectral matrices and faults, in floating point."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.config import Config
from tridoa.estimator import window
from tridoa.results.flags import Flag

Array = NDArray[Any]
PAIRS = ((0, 1), (0, 2), (1, 2))
BATCH_SAMPLES = 2**16  # transformed at a time, which keeps the work in the cache
FFT_LANES = 4  # NumPy transforms so many rows at once, in little more than the time of one
CLIPPED, DEAD = int(Flag.CLIPPED), int(Flag.DEAD)


class Spectra:
    """Takes counts as integers or floats."""

    def __init__(self, config: Config, average: int) -> None:
        self.length, self.average = config.core.frame_length, average
        self.rails = config.instrument.rails
        self.batch_frames = max(BATCH_SAMPLES // self.length, FFT_LANES)
        self.window = window.shape(self.length)

    def integrations(
        self, samples: Array, marks: Array | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """A few at a time: their matrices (integrations, 9, bins), and their Flag bits.

        An entry is the sum over the integration's frames of a product of two DFT / N, in counts
        squared. The order is xx, yy, zz, then the real and imaginary parts of x y*, x z* and y z*.
        """
        average, length = self.average, self.length
        frames = np.ascontiguousarray(samples).reshape(-1, 3 * length)
        frames.flags.writeable = False  # so that the kernels are compiled once for both kinds
        # Single precision is 30 dB finer than whole counts, but a long sum needs more.
        real = np.float32 if frames.dtype == np.int16 else np.float64
        kind, shape = real if average == 1 else np.float64, self.window.astype(real)
        most = min(self.batch_frames, len(frames))
        rows = np.zeros((_in_lanes(3 * most), length), real)
        bins = np.empty((len(rows), length // 2 + 1), np.result_type(real, 1j))
        windowed, spectra = (each[: 3 * most].reshape(most, 3, -1) for each in (rows, bins))
        step = max(self.batch_frames // average, 1) * average
        for start in range(0, len(frames), step):
            part = frames[start : start + step]
            matrix = np.empty((len(part) // average, 9, length // 2), kind)
            faults = np.zeros(len(matrix), np.uint8)
            for first in range(0, len(part), self.batch_frames):
                batch = part[first : first + self.batch_frames]
                _prepare(batch, first, average, self.rails, shape, windowed, faults)
                lanes = slice(_in_lanes(3 * len(batch)))
                np.fft.rfft(rows[lanes], norm="forward", out=bins[lanes])
                _accumulate(spectra[: len(batch)].view(real), first, average, matrix)
            find_quiet(matrix, faults)
            if marks is not None:
                marked = marks[start * length : (start + step) * length]
                faults |= np.bitwise_or.reduce(marked.reshape(len(matrix), -1), 1)
            yield matrix, faults


def _in_lanes(rows: int) -> int:
    return rows + -rows % FFT_LANES


@kernel
def _faults(lanes: Array, low: int, high: int) -> int:
    """Whether a frame reaches a rail, and whether one of its channels never changes."""
    lowest, highest, outside = lanes.dtype.type(low), lanes.dtype.type(high), False
    for n in range(len(lanes)):
        outside |= (lanes[n] <= lowest) | (lanes[n] >= highest)
    for channel in range(3):
        for value in lanes[channel::3]:
            if value != lanes[channel]:
                break
        else:
            return CLIPPED * outside | DEAD
    return CLIPPED * outside


@kernel
def find_quiet(matrix: Array, faults: Array) -> None:
    """Flag the integrations in which a channel has under 1/32 of the power in 3/4 of the bins."""
    for integration in range(len(matrix)):
        x, y, z = matrix[integration, 0], matrix[integration, 1], matrix[integration, 2]
        for power in (x, y, z):
            quiet = np.int32(0)
            for k in range(len(power)):
                quiet = np.int32(quiet + (power[k] * np.float32(32) < x[k] + y[k] + z[k]))
            faults[integration] |= DEAD * (quiet >= 0.75 * len(power))


@kernel
def _window(lanes: Array, shape: Array, x: Array, y: Array, z: Array) -> None:
    """Apart from the loop over frames, inside which LLVM cannot tell that x, y and z differ."""
    for n in range(len(shape)):
        x[n] = x.dtype.type(lanes[3 * n]) * shape[n]
        y[n] = x.dtype.type(lanes[3 * n + 1]) * shape[n]
        z[n] = x.dtype.type(lanes[3 * n + 2]) * shape[n]


@kernel
def _prepare(
    frames: Array,
    first: int,
    average: int,
    rails: tuple[int, int],
    shape: Array,
    out: Array,
    faults: Array,
) -> None:
    """Window the frames, and add the faults of each to its integration's."""
    for frame in range(len(frames)):
        faults[(first + frame) // average] |= _faults(frames[frame], rails[0], rails[1])
        _window(frames[frame], shape, out[frame, 0], out[frame, 1], out[frame, 2])


@kernel
def _accumulate(spectra: Array, first_frame: int, average: int, matrix: Array) -> None:
    """Add spectra (frames, 3, real and imaginary parts in turn) to their integrations' matrices."""
    bins = matrix.shape[2]
    for frame in range(len(spectra)):
        integration, place = divmod(first_frame + frame, average)
        total, spectrum = matrix[integration], spectra[frame]
        spectrum[:, :2] = 0
        for channel in range(3):
            a, power = spectrum[channel], total[channel]
            for k in range(bins):
                term = a[2 * k] * a[2 * k] + a[2 * k + 1] * a[2 * k + 1]
                power[k] = power[k] + term if place else term
        for index, (i, j) in enumerate(PAIRS):
            a, b = spectrum[i], spectrum[j]
            real, imaginary = total[3 + 2 * index], total[3 + 2 * index + 1]
            for k in range(bins):
                along = a[2 * k] * b[2 * k] + a[2 * k + 1] * b[2 * k + 1]
                across = a[2 * k + 1] * b[2 * k] - a[2 * k] * b[2 * k + 1]
                real[k] = real[k] + along if place else along
                imaginary[k] = imaginary[k] + across if place else across
