"""The integer window and FFT against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.estimator.window import TERMS, shape
from tridoa.firmware.formats import log2, spectrum_bits, spectrum_fraction
from tridoa.firmware.spectrum import fft_model, window_model

LENGTHS = [256, 512, 1024, 2048, 4096, 8192, 2**17, 2**18]
ADC_NOISE = 12**-0.5


def words_of(counts, bits=14, shift=0):
    frames, length, _ = counts.shape
    words, weights = (
        np.empty((frames, 3 * length), np.int32),
        window_model.coefficients(length).repeat(3),
    )
    for frame, out in zip(counts.astype(np.int16).reshape(frames, -1), words, strict=True):
        window_model.apply_window(frame, weights, bits, shift, out)
        if fft_model.transform(out, spare := np.empty_like(out), fft_model.factors(length)):
            out[:] = spare
    return words[:, fft_model.places(length)]


def spectra(counts, bits=14, shift=0):
    """The integer DFT / N and NumPy's, (frames, bins from 1, 3), in steps of the ADC."""
    length = counts.shape[1]
    words, (number, mirrored) = words_of(counts, bits, shift), fft_model.point_bins(length)
    points = (words[:, 0::2] + 1j * words[:, 1::2]) / 2 ** spectrum_fraction(length)
    points = np.where(mirrored[:, None], points, points.conj())[:, np.argsort(number)]
    exact = np.fft.rfft((counts >> shift) * shape(length)[:, None], axis=1)[:, :-1] / length
    return (points * np.exp(-1j * phases(length))[:, None])[:, 1:], exact[:, 1:]


def phases(length):
    """Of each bin: half a turn for each difference taken, and half a step for each twiddle."""
    number, mirrored = fft_model.point_bins(length)
    point = np.arange(length // 2)
    turns = np.bitwise_count(point) / 2
    for words in length >> np.arange(2, log2(length), 2):
        turns = turns + (2 * point >= words) / (8 * words)
    return 2 * np.pi * np.where(mirrored, turns, -turns)[np.argsort(number)]


def error_in_adc_steps(counts, bits=14, shift=0):
    """As the RMS input noise that would do the same."""
    got, exact = spectra(counts, bits, shift)
    return np.sqrt(counts.shape[1] * np.mean(np.abs(got - exact) ** 2))


@pytest.mark.parametrize("length", LENGTHS)
def test_rounding_stays_below_the_adcs_own(length):
    counts = np.random.default_rng(1).normal(0, 1500, (2, length, 3)).astype(int)
    assert error_in_adc_steps(counts) < 0.7 * ADC_NOISE


@pytest.mark.parametrize(("bits", "shift"), [(8, 0), (8, 8), (12, 4), (14, 2), (16, 0)])
def test_every_adc_keeps_its_resolution(bits, shift):
    steps = np.random.default_rng(1).normal(0, 20, (2, 1024, 3)).astype(int)
    below = np.random.default_rng(2).integers(0, 1 << shift, steps.shape)
    assert error_in_adc_steps(steps << shift | below, bits, shift) < 0.7 * ADC_NOISE


def test_faint_signals_have_one_gain_in_all_bins_and_no_bias():
    counts = np.rint(np.random.default_rng(1).normal(0, 2, (4000, 256, 3))).astype(int)
    got, exact = spectra(counts)
    gain = (got * exact.conj()).real.sum((0, 2)) / (np.abs(exact) ** 2).sum((0, 2))
    assert np.abs(gain - 1).max() < 0.006
    # A bias would be a line on all channels, which the longest average must not bring out.
    assert np.abs((got - exact).mean((0, 2))).max() ** 2 < np.mean(np.abs(exact) ** 2) / 1024


def test_every_impulse_gives_its_own_spectrum():
    impulses = (8191 * np.eye(256)[:, :, None] * [1, -1, 0.5]).astype(int)
    assert max(error_in_adc_steps(frame[None]) for frame in impulses) < ADC_NOISE


@pytest.mark.parametrize("length", LENGTHS)
def test_samples_on_the_rails_fit_the_output(length):
    cycles = np.array([0, 1 / 2, 1 / 4, 1 / 8, 3 / 8, 1 / 16])[:, None, None]
    waves = np.cos(2 * np.pi * cycles * np.arange(length)[:, None] + [0.1, 0.8, 3.5])
    counts = np.where(waves > 0, 2**15 - 1, -(2**15))
    assert 1 / 4 < np.abs(words_of(counts, 16)).max() / 2 ** (spectrum_bits(length, 16) - 1) < 1
    got, exact = spectra(counts, 16)
    assert np.abs(got - exact).max() < 2**15 * 10 ** (-100 / 20)


@given(st.sampled_from(LENGTHS[:5]), st.floats(0, 0.5), st.floats(0, 1), st.integers(0, 2))
def test_a_tone_on_one_channel_leaves_the_others_silent(length, cycles, level, channel):
    counts = np.zeros((1, length, 3), int)
    counts[0, :, channel] = level * 8191 * np.cos(2 * np.pi * cycles * np.arange(length))
    assert error_in_adc_steps(counts) < ADC_NOISE
    assert not np.delete(words_of(counts), channel, 2).any()


@pytest.mark.parametrize("length", LENGTHS[:6])
def test_spurs_lie_100_db_below_a_tone(length):
    cycles = np.random.default_rng(1).uniform(0.03, 0.47, (40, 1, 3))
    counts = np.rint(32000 * np.cos(2 * np.pi * cycles * np.arange(length)[:, None])).astype(int)
    got, exact = spectra(counts, 16)
    tone = np.abs(exact).max(1, keepdims=True)
    spurs = (np.abs(got - exact) / tone)[np.abs(exact) < tone / 10]
    assert 20 * np.log10(spurs.max()) < -100


@pytest.mark.parametrize(
    ("length", "advice"),
    [(2**19, "tuner.decimation"), (128, "shortest is 256"), (5000, "4096 or 8192, not 5000")],
)
def test_a_frame_that_cannot_be_transformed_is_refused_with_the_way_round(length, advice):
    with pytest.raises(TridoaError, match=f"core.frame_length: .*{advice}"):
        Config().replace(core={"frame_length": length})


def test_an_offset_stays_out_of_the_band():
    got, exact = spectra(np.full((1, 4096, 3), 8000))
    assert np.abs(exact[:, TERMS - 1 :]).max() < 1e-12 * 8000
    assert np.abs(got[:, TERMS - 1 :]).max() < 1e-5 * 8000
