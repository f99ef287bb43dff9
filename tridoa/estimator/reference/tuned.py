"""The reference's tuner: one mixer and one long filter, in floating point."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.config.tuner import OUTPUT_BITS
from tridoa.estimator import decimation
from tridoa.results.flags import Flag

Array = NDArray[Any]


def impulse_response(factor: int) -> Array:
    """Of both filters together, at the ADC's rate."""
    rate = factor // 2
    response = np.kron(decimation.taps(factor), np.eye(rate)[0])
    for _ in range(decimation.CIC_ORDER):
        response = np.convolve(response, np.ones(rate) / rate)
    return response


def tune(config: Config, counts: Array, marks: Array | None) -> tuple[Array, Array | None]:
    """The samples and marks of `config.tuned`. Its first samples are 0, as the filters settle."""
    factor, instrument = config.tuner.decimation, config.instrument
    if factor == 1:
        return counts, marks
    from scipy.signal import upfirdn

    # Filtering round the centre and decimating leaves it at `turns` an output. It is wanted at 1/4.
    turns = (config.first_hz - instrument.offset_hz) / instrument.sample_rate_hz * factor + 1 / 4
    lowpass = impulse_response(factor)
    bandpass = np.r_[0, lowpass * np.exp(2j * np.pi * turns / factor * np.arange(len(lowpass)))]
    real, imaginary = (
        upfirdn(part, counts, down=factor, axis=0)[1 : len(counts) // factor + 1]
        for part in (bandpass.real, bandpass.imag)
    )
    n = np.arange(len(real))[:, None]
    angle = 2 * np.pi * (n / 4 - turns * (n + 1 - 1 / factor))
    gain = 2.0 ** (OUTPUT_BITS - instrument.adc_bits - instrument.adc_shift)
    tuned = gain * (real * np.cos(angle) - imaginary * np.sin(angle))
    tuned[: decimation.MEMORY] = 0

    low, high = instrument.rails
    blocks = counts.reshape(len(tuned), -1)
    spoilt = np.uint8(Flag.CLIPPED) * ((blocks.min(1) <= low) | (blocks.max(1) >= high))
    if marks is not None:
        spoilt |= np.bitwise_or.reduce(marks.reshape(len(tuned), -1), 1)
    reached = spoilt.copy()
    for age in range(1, decimation.MEMORY):
        reached[age:] |= spoilt[:-age]
    return tuned, reached
