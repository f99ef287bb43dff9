"""Complex baseband as real samples at twice the rate, which every engine takes.

The band from centre - rate / 2 to centre + rate / 2 becomes the upper sideband from 0 to the old
rate, so phases and the sense of rotation are those at the antennas. Each frame is interpolated by
itself, with the ideal half-band kernel of its own length. The window is a short sum of cosines,
so the frame's windowed spectrum is then exactly that of the complex samples, except within the
window's reach of the two edges. There is no image, and no frame depends on its neighbours.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tridoa.captures.levels import Levels, Marks
from tridoa.captures.recording import Recording, Values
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
        values = recording.read(start // 2, (stop + 1) // 2)
        rows = np.empty((2 * len(values), 3), values.real.dtype)
        for channel, lane in enumerate(values.T):  # NumPy is slow along an axis of three
            rows[::2, channel], rows[1::2, channel] = lane.real, lane.imag
        return rows[start % 2 : stop - start + start % 2]

    return replace(recording, samples=2 * recording.samples, read=read)


def with_headroom(levels: Levels, codes: bool) -> Levels:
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
    values: Values, levels: Levels, frame_length: int, over_range: bool
) -> tuple[Values, Marks | None]:
    """Real counts and their marks, from unfolded values that start with a frame."""
    counts, marks = np.empty(values.shape, levels.dtype), np.zeros(len(values), np.uint8)
    whole = len(values) - len(values) % frame_length
    step = max(BATCH_SAMPLES // frame_length, 1) * frame_length
    parts = [slice(start, min(start + step, whole)) for start in range(0, whole, step)]
    half = levels.adc.half
    for part in parts + [slice(whole, len(values))] * (whole < len(values)):
        length = min(frame_length, part.stop - part.start)
        scaled = levels.scaled(values[part], marks[part], over_range).clip(-half, half)
        real = _interpolated(scaled.astype(np.float32, copy=False).reshape(-1, length, 3))
        inner = real[:, FRINGE:-FRINGE]
        if inner.size and max(inner.max(), -inner.min()) > half - 1:
            over = (abs(inner) > half - 1).any(2)
            marks[part].reshape(-1, length)[:, FRINGE:-FRINGE][over] |= np.uint8(Flag.CLIPPED)
        counts[part] = levels.rounded(real).reshape(-1, 3)
    return counts, marks if marks.any() else None


def _interpolated(frames: Values) -> Values:
    """Real frames from unfolded ones of the same shape, (frames, 2 n, 3)."""
    from scipy import fft

    n = frames.shape[1] // 2
    samples = np.empty((len(frames), 3, n), np.complex64)
    samples.real, samples.imag = frames[:, ::2].swapaxes(1, 2), frames[:, 1::2].swapaxes(1, 2)
    samples[..., 1::2] *= -1  # moves the lower edge to bin 0
    real: Values = fft.irfft(fft.fft(samples, overwrite_x=True), 2 * n)
    return real.swapaxes(1, 2)
