"""The lines that a complex receiver makes by itself: at its centre, and mirrored about it.

The core cannot know of them, since it sees only real samples. They are judged from the spectrum
and not from the rows, because the strong line may lie outside the band or under a mask.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tridoa.config import Config
from tridoa.estimator import window
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows

IMAGE_DB = 20  # unbalanced I and Q leave an image from 25 to 60 dB down
CENTRE_BINS = 1.5
BATCH_SAMPLES = 2**17


def flag(rows: Rows, counts: NDArray[np.int16], config: Config, average: int) -> None:
    """Flag them as products, in rows whose `start_sample` is an index into `counts`."""
    own = made(rows, counts, config, average)
    rows["flags"][own] |= np.uint8(Flag.PRODUCT)
    rows["valid"][own] = 0


def made(rows: Rows, counts: NDArray[np.int16], config: Config, average: int) -> NDArray[np.bool_]:
    """Which of those rows they are."""
    if not len(rows):
        return np.zeros(0, bool)
    length = config.core.frame_length
    power = _power(counts, length, average)
    record, centre = rows["start_sample"] // (length * average), length // 4
    place = (rows["frequency_hz"] - config.first_hz) / config.bin_hz
    bins = np.rint(place).astype(int).clip(0, 2 * centre)
    own, apart = power[record, bins], abs(place - centre)
    is_skirt = (apart <= window.TERMS + 1) & (power[record, centre] > own)
    is_image = power[record, 2 * centre - bins] > own * 10 ** (IMAGE_DB / 10)
    found: NDArray[np.bool_] = (apart <= CENTRE_BINS) | is_skirt | is_image
    return found


def _power(counts: NDArray[np.int16], length: int, average: int) -> NDArray[np.float32]:
    """(records, bins), summed over the channels and over three bins."""
    frames, shape = counts.reshape(-1, length, 3), window.shape(length).astype(np.float32)
    power = np.zeros((len(frames) // average, length // 2 + 3), np.float32)
    step = max(BATCH_SAMPLES // length, 1)
    for first in range(0, len(frames), step):
        spectra = fft.rfft(
            np.multiply(frames[first : first + step].swapaxes(1, 2), shape, order="C")
        )
        for frame, each in enumerate((spectra.real**2 + spectra.imag**2).sum(1), first):
            power[frame // average, 1:-1] += each
    return power[:, :-2] + power[:, 1:-1] + power[:, 2:]
