"""The reference's front end: each integration's spectral matrices and faults, in floating point."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base import fourier
from tridoa.base.kernel import kernel, scratch
from tridoa.config import Config
from tridoa.estimator import window
from tridoa.results.flags import Flag

Array = NDArray[Any]
PAIRS = ((0, 1), (0, 2), (1, 2))
BATCH_SAMPLES = 2**17  # integrations are given about so much at a time, which stays in the cache
CLIPPED, DEAD = int(Flag.CLIPPED), int(Flag.DEAD)


class Spectra:
    """Takes counts as integers or floats."""

    def __init__(self, config: Config, average: int) -> None:
        self.length, self.average = config.core.frame_length, average
        self.rails = config.instrument.rails

    def integrations(
        self, samples: Array, marks: Array | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """A few at a time: their matrices (integrations, 9, bins), and their Flag bits.

        An entry is the sum over the integration's frames of a product of two DFT / N, in counts
        squared. The order is xx, yy, zz, then the real and imaginary parts of x y*, x z* and y z*.
        """
        average, length = self.average, self.length
        frames = np.ascontiguousarray(samples).reshape(-1, 3 * length)
        # Single precision is 30 dB finer than whole counts, but a long sum needs more.
        real = np.float32 if frames.dtype == np.int16 else np.float64
        kind, step = (
            real if average == 1 else np.float64,
            max(BATCH_SAMPLES // length // average, 1),
        )
        for first in range(0, len(frames) // average, step):
            start, stop = first * average, (first + step) * average
            part = frames[start:stop]
            matrix = np.empty((len(part) // average, 9, length // 2), kind)
            faults = np.zeros(len(matrix), np.uint8)
            work = scratch("spectra", (5, 2, length // 2 + fourier.PAD), real)
            _add_frames(part, average, *self.rails, *_tables(length, real), work, matrix, faults)
            find_quiet(matrix, faults)
            if marks is not None:
                marked = marks[start * length : stop * length]
                faults |= np.bitwise_or.reduce(marked.reshape(len(matrix), -1), 1)
            yield matrix, faults


@lru_cache(maxsize=8)
def _tables(length: int, real: Any) -> tuple[Array, Array, Array, Array]:
    """The window, the FFT's plan, and the weights that make DFT / N of it, with 0 in bin 0."""
    weights = fourier.real_weights(length // 2) / length
    weights[:, 0] = 0
    shape = window.shape(length).astype(real)
    return shape, *fourier.plan(length // 2, real), fourier.in_rows(weights, real)


@kernel
def _faults(lanes: Array, low: int, high: int) -> int:
    """Whether a frame reaches a rail, and whether one of its channels never changes."""
    lowest, highest, outside = lanes.dtype.type(low), lanes.dtype.type(high), False
    for n in range(len(lanes)):
        outside |= (lanes[n] <= lowest) | (lanes[n] >= highest)
    for channel in range(3):
        for n in range(channel, len(lanes), 3):
            if lanes[n] != lanes[channel]:
                break
        else:
            return CLIPPED * outside | DEAD
    return CLIPPED * outside


@kernel
def find_quiet(matrix: Array, faults: Array) -> None:
    """Flag the integrations in which a channel has under 1/32 of the power in 3/4 of the bins."""
    for integration in range(len(matrix)):
        x, y, z = matrix[integration, 0], matrix[integration, 1], matrix[integration, 2]
        for channel in range(3):
            power, quiet = matrix[integration, channel], np.int32(0)
            for k in range(len(power)):
                quiet = np.int32(quiet + (power[k] * np.float32(32) < x[k] + y[k] + z[k]))
            faults[integration] |= DEAD * (quiet >= 0.75 * len(power))


@kernel
def _add_frames(
    frames: Array,
    average: int,
    low: int,
    high: int,
    shape: Array,
    turns: Array,
    order: Array,
    weights: Array,
    work: Array,
    matrix: Array,
    faults: Array,
) -> None:
    """Fill in each integration's matrices and faults. `work` begins with the channels' spectra."""
    for frame in range(len(frames)):
        lanes, total, is_first = frames[frame], matrix[frame // average], frame % average == 0
        faults[frame // average] |= _faults(lanes, low, high)
        for channel in range(3):
            _window(lanes[channel:], shape, work[3, 0], work[3, 1])
            dft, _ = fourier.transform(work[3], work[4], turns, order)
            re, im = work[channel, 0], work[channel, 1]
            fourier.combine(dft[0], dft[1], weights, re, im)
            _add(total[channel], is_first, re, re, 1, im, im)
        for index, (i, j) in enumerate(PAIRS):
            a_re, a_im, b_re, b_im = work[i, 0], work[i, 1], work[j, 0], work[j, 1]
            _add(total[3 + 2 * index], is_first, a_re, b_re, 1, a_im, b_im)
            _add(total[4 + 2 * index], is_first, a_im, b_re, -1, a_re, b_im)


@kernel
def _window(lanes: Array, shape: Array, even: Array, odd: Array) -> None:
    for n in range(len(shape) // 2):
        a, b = shape.dtype.type(lanes[6 * n]), shape.dtype.type(lanes[6 * n + 3])
        even[n], odd[n] = a * shape[2 * n], b * shape[2 * n + 1]


@kernel
def _add(total: Array, is_first: bool, a: Array, b: Array, sign: int, c: Array, d: Array) -> None:
    for k in range(len(total)):
        term = a[k] * b[k] + np.float32(sign) * c[k] * d[k]
        total[k] = term if is_first else total[k] + term
