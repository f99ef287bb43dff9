"""Complex baseband as real samples at twice the rate, which every engine takes.

The band from centre - rate / 2 to centre + rate / 2 becomes the upper sideband from 0 to the old
rate, so phases and the sense of rotation are those at the antennas. Each frame is interpolated by
itself, with the ideal half-band kernel of its own length; only Q is needed between the samples.
The window is a short sum of cosines, so the frame's windowed spectrum is then exactly that of the
complex samples, except within the window's reach of the two edges. There is no image, and no frame
depends on its neighbours.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from tridoa.base import fourier
from tridoa.base.kernel import kernel, scratch
from tridoa.captures.levels import Marks, SignalLevels, round_off, scale
from tridoa.captures.recording import Recording, Values, flattened
from tridoa.results.flags import Flag

EDGE_BINS = 8  # at each end, where the window and the sum over three bins wrap around
# I and Q may each reach this share of full scale. That leaves room for both at once, and for peaks
# between the samples.
HEADROOM = 0.5
FRINGE = 4  # real samples at each end of a frame, where the kernel rings and the window is nil
_CLIPPED = int(Flag.CLIPPED)


def unfolded(recording: Recording) -> Recording:
    """The recording with I and Q in alternate rows: as many as there will be real samples."""

    def read(start: int, stop: int) -> Values:
        parts = flattened(folded(start, stop))
        rows = np.empty((len(parts) // 3, 3), parts.dtype)
        _unfold(parts, rows.reshape(-1))
        return rows[start % 2 : stop - start + start % 2]

    def folded(start: int, stop: int) -> Values:
        return recording.read(start // 2, (stop + 1) // 2)

    return replace(recording, samples=2 * recording.samples, read=read, folded=folded)


@kernel
def _unfold(parts: Values, rows: Values) -> None:
    for n in range(len(parts) // 6):  # all read before any is written, so that it is vectorised
        real = parts[6 * n], parts[6 * n + 2], parts[6 * n + 4]
        imaginary = parts[6 * n + 1], parts[6 * n + 3], parts[6 * n + 5]
        rows[6 * n], rows[6 * n + 1], rows[6 * n + 2] = real
        rows[6 * n + 3], rows[6 * n + 4], rows[6 * n + 5] = imaginary


def with_headroom(levels: SignalLevels, codes: bool) -> SignalLevels:
    """Levels that interpolation cannot overflow, and that add little to a quiet ADC's noise."""
    zero = np.zeros(3) if levels.zero is None else levels.zero
    gain, half = levels.counts_per_unit / (1 << levels.adc.shift), levels.adc.half
    if levels.swing:
        swing = levels.swing * gain / levels.gain
    else:
        swing = float(abs(levels.rails - zero).max()) * gain if levels.rails is not None else half
    lift = HEADROOM * (2.0 ** math.floor(math.log2(half / swing)) if codes and swing < half else 1)
    return levels._replace(gain=gain * lift, zero=zero, excess_db=20 * math.log10(lift))


def convert(
    values: Values, levels: SignalLevels, frame_length: int, over_range: bool
) -> tuple[Values, Marks | None]:
    """Real counts and their marks, from complex values that start with a frame."""
    counts, marks = (
        np.empty((2 * len(values), 3), levels.dtype),
        np.zeros(2 * len(values), np.uint8),
    )
    points = max(1 << (frame_length - 1).bit_length(), 256) // 4  # a shorter frame is padded
    work = scratch("between", (4, 2, points + fourier.PAD), np.float32)
    frame = scratch("frame", (2, 12 * points + fourier.PAD), np.float32)
    rules, flat = levels.rules(values, over_range), flattened(values)
    _convert(flat, frame_length, *rules, *_tables(points), work, frame, counts.ravel(), marks)
    return counts, marks if marks.any() else None


@functools.lru_cache(maxsize=8)
def _tables(points: int) -> tuple[Values, Values, Values]:
    """The FFT's plan, and the weights that move twice as many real samples on by half of one.

    They take the DFT of the samples in pairs to that of the moved pairs. Its two parts are then
    swapped, so that a second DFT is the inverse.
    """
    own, mirror = fourier.real_weights(points)
    lower = np.exp(0.5j * np.pi * np.arange(points) / points)  # the bins' factors
    upper = np.r_[0, -1j * lower[1:]]  # and those of the negative frequencies
    weights = [
        lower * abs(own) ** 2 + upper * abs(mirror) ** 2,
        lower * own.conj() * mirror + upper * mirror.conj() * own,
    ]
    return *fourier.plan(points, np.float32), fourier.in_rows(
        np.array(weights) / points, np.float32
    )


@kernel
def _convert(
    values: Values,
    length: int,
    table: Values,
    common: Values,
    turns: Values,
    order: Values,
    weights: Values,
    work: Values,
    frame: Values,
    counts: Values,
    marks: Marks,
) -> None:
    parts, real, points = frame[0], frame[1], len(order)
    for start in range(0, len(marks), length):
        size = 3 * min(length, len(marks) - start)
        scale(values[3 * start :][:size], table, common, parts, marks[start:])
        for n in range(size, 12 * points):
            parts[n] = 0
        for channel in range(3):
            even, odd = work[3, 0], work[3, 1]
            for n in range(points):
                q = np.uint64(12 * n + 2 * channel + 1)
                even[n], odd[n] = parts[q], parts[q + np.uint64(6)]
            dft, other = fourier.transform(work[3], work[channel], turns, order)
            fourier.combine(dft[0], dft[1], weights, other[1], other[0])
            fourier.transform(other, dft, turns, order)  # which ends in work[channel]
        _weave(parts, work, real[: 12 * points])
        if round_off(real[:size], common, counts[3 * start :]):
            for n in range(3 * FRINGE, size - 3 * FRINGE):
                marks[start + n // 3] |= _CLIPPED * (abs(real[n]) > common[1] - 1)


@kernel
def _weave(parts: Values, between: Values, real: Values) -> None:
    """Mix up by half the rate: the real samples run I, -Q, -I, Q, with Q from between."""
    for n in range(len(real) // 12):
        for channel in range(3):
            own, at = 12 * n + 2 * channel, 12 * n + channel
            real[at], real[at + 3] = parts[own], -between[channel, 1, n]
            real[at + 6], real[at + 9] = -parts[own + 6], between[channel, 0, n]
