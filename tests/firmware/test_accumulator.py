"""The integer sums against exact ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.config.core import LONGEST_FRAME
from tridoa.config.detection import MAX_AVERAGE
from tridoa.firmware.formats import (
    BOOST_BITS,
    DROPPED_BITS,
    EXPONENT_BITS,
    MANTISSA_BITS,
    PAIRS,
    spectrum_bits,
)
from tridoa.firmware.spectrum.accumulator_model import add_frame

BINS = 16
TOP_BIT = spectrum_bits(LONGEST_FRAME, 16) - 1


def summed(spectra):
    bins = spectra.shape[2]
    mantissa, exponent = np.full((9, bins), -7, np.int32), np.full(bins, 9, np.int32)  # stale
    for place, parts in enumerate(spectra.astype(np.int32, order="C")):
        add_frame(parts, place, mantissa, exponent, np.empty(bins, np.int32))
        assert mantissa[:3].sum(0).max() < 2**MANTISSA_BITS
        assert np.abs(mantissa[3:]).max() < 2 ** (MANTISSA_BITS - 1)
    assert exponent.max() < 2**EXPONENT_BITS
    return mantissa, exponent


def relative_errors(spectra):
    """Of each entry and bin, over the trace."""
    mantissa, exponent = summed(spectra)
    v = spectra[:, 0::2] + 1j * spectra[:, 1::2]
    matrix = np.einsum("fik,fjk->ijk", v, v.conj())
    exact = [matrix[i, i].real for i in range(3)]
    exact += [part for i, j in PAIRS for part in (matrix[i, j].real, matrix[i, j].imag)]
    got = mantissa * 4.0**exponent * 2.0 ** (DROPPED_BITS - 2 * BOOST_BITS)
    return (got - exact) / np.maximum(sum(exact[:3]), 1)


@given(st.integers(0, TOP_BIT), st.integers(0, TOP_BIT), st.integers(1, 40), st.integers(0, 99))
def test_sums_follow_a_level_that_jumps(early_bits, late_bits, average, seed):
    limit = 2 ** np.where(np.arange(average) < average // 2, early_bits, late_bits)[:, None, None]
    spectra = np.random.default_rng(seed).integers(-limit, limit, (average, 6, BINS))
    assert np.abs(relative_errors(spectra)).max() < 1e-4


def test_the_longest_average_at_full_scale_neither_overflows_nor_drifts():
    frame = np.random.default_rng(1).integers(2 ** (TOP_BIT - 1), 2**TOP_BIT, (1, 6, BINS))
    frame[..., :2] = 2**TOP_BIT - 1, -(2**TOP_BIT)
    assert np.abs(relative_errors(frame.repeat(MAX_AVERAGE, 0))).max() < 1e-4


@pytest.mark.parametrize("average", [1, 16, 256, 1024])
def test_a_tone_stays_in_its_plane(average):
    rng = np.random.default_rng(1)
    bins = 500
    field = rng.normal(size=(3, bins, 2)).view(complex)[..., 0] * 2 ** rng.uniform(16, 20, bins)
    tones = field * np.exp(2j * np.pi * rng.random((average, 1, bins)))
    mantissa, _ = summed(np.rint(np.stack([tones.real, tones.imag], 2).reshape(average, 6, bins)))
    values = np.linalg.eigvalsh(mantissa[[0, 3, 5, 3, 1, 7, 5, 7, 2]].T.reshape(bins, 3, 3))
    assert np.sqrt(np.mean((values[:, 0] / values.sum(1)) ** 2)) < 1.9e-6 + 0.15e-6 * average**0.5
