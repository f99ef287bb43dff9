"""The widths and scalings of the front end, declared once for hardware and model.

Each width follows from the largest value that any samples can give, so nothing saturates or wraps.
A word of more than 25 bits takes two DSP48s for each of its twiddle products.
"""

from __future__ import annotations

from math import log2 as exact_log2
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator.window import shape

Ints = NDArray[np.int32]

CHANNELS = 3
LANE_BITS = 16  # of each channel's sample, whatever the ADC's width

COEFFICIENT_FRACTION = 17  # of window and twiddle factors, which so fit an 18-bit multiplier
WINDOWED_FRACTION = 2  # puts the window's rounding some 10 dB below the ADC's
# Low enough to spare a bit in the FFT's second memory. It also makes a step of the ADC no whole
# number of the window's, so that faint signals round without a change of gain.
WINDOW_GAIN = 0.83
# A pair of butterflies doubles the noise, so this lets it outgrow the roundings that follow. Times
# sqrt 2 it must stay under 1.
USUAL_TWIDDLE_GAIN = 0.62

# A spectral matrix is Hermitian: nine real numbers, in this order, and one exponent. An entry is
# worth mantissa * 4**exponent, and the three diagonal mantissas sum to less than 2**MANTISSA_BITS.
ENTRIES = ("xx", "yy", "zz", "xy_re", "xy_im", "xz_re", "xz_im", "yz_re", "yz_im")
PAIRS = ((0, 1), (0, 2), (1, 2))
MANTISSA_BITS = 21
EXPONENT_BITS = 5
# A bin's six parts are shifted left by BOOST_BITS and right by its exponent, which keeps them
# within +-2**FACTOR_BITS. Their squares, less DROPPED_BITS, then sum to 3/4 of the largest trace.
BOOST_BITS, FACTOR_BITS = 7, 16
DROPPED_BITS = 2 * FACTOR_BITS + 3 - MANTISSA_BITS


def log2(length: int) -> int:
    """Of a power of two."""
    return length.bit_length() - 1


def twiddle_stages(frame_length: int) -> int:
    """The FFT has log2(N) - 1 butterflies, and a twiddle stage after every second one."""
    return (log2(frame_length) - 1) // 2


def _lost_half_bits(frame_length: int) -> int:
    gain = WINDOW_GAIN * USUAL_TWIDDLE_GAIN ** twiddle_stages(frame_length)
    return round(-2 * exact_log2(gain))


def twiddle_gain(frame_length: int) -> float:
    """The size of every twiddle factor, such that powers are scaled by a power of two in all.

    It is no simple fraction, so products never round as ties, which would bias faint signals.
    """
    gain = 2 ** (-_lost_half_bits(frame_length) / 2) / WINDOW_GAIN
    return float(gain ** (1 / twiddle_stages(frame_length)))


def word_bits(frame_length: int, adc_bits: int, butterflies: int, twiddles: int) -> int:
    """The width that no samples can overflow, after so many of the FFT's stages.

    A word is then a sum of samples that are evenly spaced. Each part of a complex word has its
    own samples until a twiddle mixes them, and the first two stages weigh some by sqrt(1/2).
    """
    weights = shape(frame_length).reshape(1 << butterflies, -1).sum(0).max()
    mixing = (1, sqrt(2), (1 + sqrt(2)) / 2)[butterflies] if twiddles == 0 else sqrt(2)
    gain = WINDOW_GAIN * twiddle_gain(frame_length) ** twiddles
    peak = 2 ** (adc_bits - 1 + WINDOWED_FRACTION) * gain * weights * mixing
    return int(1.01 * peak).bit_length() + 1  # with room for the roundings


def spectrum_bits(frame_length: int, adc_bits: int) -> int:
    """Width of the FFT's output."""
    return word_bits(frame_length, adc_bits, log2(frame_length) - 1, twiddle_stages(frame_length))


def spectrum_fraction(frame_length: int) -> float:
    """An output of the FFT divided by 2**this is DFT / frame_length, in steps of the ADC."""
    return WINDOWED_FRACTION + log2(frame_length) - _lost_half_bits(frame_length) / 2


def power_fraction(frame_length: int) -> int:
    """A matrix entry divided by 2**this is |DFT / frame_length|^2, in ADC steps squared."""
    return round(2 * spectrum_fraction(frame_length)) + 2 * BOOST_BITS - DROPPED_BITS


def power_bits(frame_length: int, adc_bits: int) -> int:
    """Holds any sum of an integration's entries with their exponents applied, by Parseval."""
    return 2 * adc_bits + power_fraction(frame_length) + log2(MAX_AVERAGE)
