"""The lines that a complex receiver makes by itself: LO leakage, and I/Q images about the centre.

The core cannot know of them, since it sees only real samples. They are judged from the spectrum
and not from the rows, because the strong line may lie outside the band or under a mask.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.config import Config
from tridoa.estimator import window
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows

IMAGE_DB = 20  # unbalanced I and Q leave an image from 25 to 60 dB down
CENTRE_BINS = 1.5
SURE_SHARE = 0.04  # of the power: 6 dB more than an image could have


def flag(rows: Rows, counts: NDArray[Any], config: Config, average: int) -> None:
    """Flag them as products, in rows whose `start_sample` is an index into `counts`."""
    own = made(rows, counts, config, average)
    rows["flags"][own] |= np.uint8(Flag.PRODUCT)
    rows["valid"][own] = 0


def made(rows: Rows, counts: NDArray[Any], config: Config, average: int) -> NDArray[np.bool_]:
    """Which of those rows they are."""
    length = config.core.frame_length
    integrations, centre = counts.reshape(-1, length * average * 3), length // 4
    which = rows["start_sample"] // (length * average)
    place = (rows["frequency_hz"] - config.first_hz) / config.bin_hz
    apart = abs(place - centre)
    found: NDArray[np.bool_] = apart <= CENTRE_BINS
    # A line that holds much of all the power is no image, which spares most of the transforms.
    power = 10 ** (rows["power_dbfs"] / 10) * config.instrument.rails[1] ** 2 / 2
    total = np.empty(len(integrations))
    _mean_squares(integrations, total)
    doubtful = ~found & (~(power > SURE_SHARE * total[which]) | (apart <= window.TERMS + 1))
    if not doubtful.any():
        return found
    looked_at, which = np.unique(which[doubtful], return_inverse=True)
    if len(looked_at) < len(integrations):
        integrations = integrations[looked_at]
    spectra = _power(integrations, config, average)
    bins = np.rint(place[doubtful]).astype(int).clip(0, 2 * centre)
    own = spectra[which, bins]
    is_skirt = (apart[doubtful] <= window.TERMS + 1) & (spectra[which, centre] > own)
    found[doubtful] = is_skirt | (spectra[which, 2 * centre - bins] > own * 10 ** (IMAGE_DB / 10))
    return found


@kernel
def _mean_squares(integrations: NDArray[Any], means: NDArray[np.float64]) -> None:
    """Summed over the three channels."""
    for n in range(len(integrations)):
        values, total = integrations[n], 0
        for k in range(len(values)):
            total += int(np.int32(np.int32(values[k]) * np.int32(values[k])))
        means[n] = 3 * total / len(values)


def _power(counts: NDArray[Any], config: Config, average: int) -> NDArray[Any]:
    """(integrations, bins), summed over the channels and over three bins."""
    from tridoa.estimator.reference.spectra import Spectra

    batches = Spectra(config, average).integrations(counts)
    power = np.pad(
        np.concatenate([matrix[:, :3].sum(1) for matrix, _ in batches]), ((0, 0), (1, 2))
    )
    return np.asarray(power[:, :-2] + power[:, 1:-1] + power[:, 2:])
