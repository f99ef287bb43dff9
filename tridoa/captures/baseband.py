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

from tridoa.base.kernel import kernel
from tridoa.captures.levels import Marks, SignalLevels
from tridoa.captures.recording import Recording, Values, flattened
from tridoa.results.flags import Flag

EDGE_BINS = 8  # at each end, where the window and the sum over three bins wrap around
# I and Q may each reach this share of full scale. That leaves room for both at once, and for peaks
# between the samples.
HEADROOM = 0.5
FRINGE = 4  # real samples at each end of a frame, where the kernel rings and the window is nil
BATCH_SAMPLES = 2**16


def unfolded(recording: Recording) -> Recording:
    """The recording with I and Q in alternate rows: as many as there will be real samples."""

    def read(start: int, stop: int) -> Values:
        parts = flattened(recording.read(start // 2, (stop + 1) // 2))
        rows = np.empty((len(parts) // 3, 3), parts.dtype)
        _unfold(parts, rows.reshape(-1))
        return rows[start % 2 : stop - start + start % 2]

    return replace(recording, samples=2 * recording.samples, read=read)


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
    """Real counts and their marks, from unfolded values that start with a frame."""
    from scipy import fft

    counts, marks = np.empty(values.shape, levels.dtype), np.zeros(len(values), np.uint8)
    start, half = 0, levels.adc.half
    while length := min(frame_length, len(values) - start):
        frames = max(min(BATCH_SAMPLES, len(values) - start) // length, 1)
        part = slice(start, start := start + frames * length)
        real = levels.scaled(values[part], marks[part], over_range)
        spectra = fft.rfft(real.reshape(frames, -1, 2, 3)[:, :, 1].swapaxes(1, 2))
        spectra *= _half_sample_on(length // 2)
        _weave(real.reshape(frames, -1), fft.irfft(spectra, length // 2, overwrite_x=True))
        if levels.round(real, counts[part]):
            over = abs(real).reshape(frames, length, 3)[:, FRINGE:-FRINGE].max(2) > half - 1
            marks[part].reshape(-1, length)[:, FRINGE:-FRINGE][over] |= np.uint8(Flag.CLIPPED)
    return counts, marks if marks.any() else None


@functools.lru_cache
def _half_sample_on(samples: int) -> Values:
    return np.exp(1j * np.pi * np.fft.rfftfreq(samples)).astype(np.complex64)


@kernel
def _weave(frames: Values, between: Values) -> None:
    """Mix up by half the rate, in place: the real samples run I, -Q, -I, Q, with Q from between."""
    for frame in range(len(frames)):
        real, q = frames[frame], between[frame]
        for n in range(q.shape[1]):
            sign = np.float32(1 - 2 * (n & 1))
            for channel in range(3):
                real[6 * n + channel] *= sign
                real[6 * n + 3 + channel] = -sign * q[channel, n]
