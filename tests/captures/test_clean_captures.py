"""Clean captures are not taken for faulty ones, and what rounding loses is said."""

import numpy as np
import pytest

from tridoa.captures import open_capture

RATE = {"sample_rate_hz": 1e6}


@pytest.mark.parametrize("step_mhz", [2, 1, 0.7])
def test_a_comb_is_not_six_channels(tmp_path, read, step_mhz):
    rng, cycles = np.random.default_rng(0), np.arange(1, 29.5, step_mhz) / 80
    phase = 2 * np.pi * (np.arange(2**15)[:, None] * cycles + rng.random(len(cycles)))
    values = (150 * np.exp(1j * phase).sum(1, keepdims=True) * [1, 0.8j, -0.5 + 0.3j]).real
    rng.normal(values, 5).round().astype("<i2").tofile(tmp_path / "a.bin")
    assert read(tmp_path / "a.bin", sample_rate_hz=80e6).rate == 80e6


@pytest.mark.parametrize("cycles", [0.125, 0.25, 7.1 / 80, 0.1234567])
@pytest.mark.parametrize("dtype", ["i2", "i8"])
@pytest.mark.parametrize("peak", [32767, 32768])
def test_a_clean_normalised_capture_is_not_clipped(read, cycles, dtype, peak):
    tone = np.cos(2 * np.pi * cycles * np.arange(2**15)[:, None] + [0, 1, 2]) * [1, 0.7, 0.4]
    for gain, is_clipped in ((1, False), (1.5, cycles < 0.124)):
        codes = np.rint(tone * peak * gain).clip(-32768, 32767).astype(dtype)
        assert (gain > 1 and not is_clipped) or bool(read(codes, **RATE).clipped) == is_clipped


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_what_rounding_loses_is_kept_or_mentioned(read, caplog, dtype):
    phase = np.arange(2**13)[:, None] + np.array([0, 1.5, 4])
    values = 8e6 * np.cos(0.7131 * phase) + 250 * np.cos(2.1 * phase)
    values = np.random.default_rng(0).normal(values, 18).astype(dtype)
    with open_capture(values, **RATE) as capture:
        capture.keep_fractions()
        ((counts, _),) = capture.blocks(4096, 2)
    assert (
        np.ptp(counts - values * capture.counts_per_unit, axis=0).max() < 0.01 and not caplog.text
    )
    read(values, frame=4096, **RATE)
    assert "rounding to the 14-bit ADC has lost" in caplog.text


def test_a_coarse_adc_in_volts_is_still_rounded(signal, caplog):
    with open_capture(signal * 1e-4, **RATE) as capture:
        capture.keep_fractions()
        assert next(capture.blocks(2048, 1)).counts.dtype == np.int16 and not caplog.text
