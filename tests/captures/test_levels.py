import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.captures import capture, open_capture, range_scan
from tridoa.config.instrument import Instrument
from tridoa.results.flags import Flag

RATE = {"sample_rate_hz": 1e6}


def overdriven(signal, scale):
    """The signal at a peak of about 0.75 * scale, and twice that in frames 2 and 5."""
    gain = np.repeat([1, 1, 2, 1, 1, 2, 1, 1], 256)[:, None]
    return signal * gain * (scale / 8192)


@pytest.mark.parametrize("dtype", ["i2", ">i2", "i4", "i8"])
def test_counts_that_fit_14_bits_pass_unchanged(read, signal, dtype):
    for counts in (
        (signal * 1.5).clip(-8192, 8191).round(),
        signal // 4,
        signal // 1000,
        signal // 4 + 2048,
    ):
        got = read(counts.astype(dtype), **RATE)
        assert (got.counts == counts).all() and not got.marks.any()


def test_counts_in_memory_are_not_copied(signal):
    (block,) = open_capture(signal, **RATE).blocks(256, 8)
    assert np.shares_memory(block.counts, signal) and block.marks is None


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [
        (4, 0, "i2"),
        (4, 32768, "u2"),
        (1, 8192, "u2"),
        (1, 8192, "i2"),
        (1, 32768, "u2"),
        (1024, 0, "i4"),
        (2**18, 2**31, "u4"),
    ],
)
def test_wide_and_offset_binary_captures_give_the_same_counts(read, signal, gain, offset, dtype):
    got = read((signal.astype(int) * gain + offset).astype(dtype), **RATE)
    assert (got.counts == signal).all() and not got.marks.any()


def test_integers_on_a_large_dc_level_keep_every_bit(read, signal, same_signal):
    same_signal(read(signal + np.array([5_000_000, -70_000, 3]), **RATE).counts, signal)


def test_a_normalised_16_bit_capture_is_not_clipped(read, signal):
    got = read(np.rint(signal / abs(signal).max() * 32767).astype(np.int16), **RATE)
    assert not got.marks.any() and -8192 < got.counts.min() < -8100 < 8100 < got.counts.max() < 8191


@given(decade=st.integers(-20, 20), dc=st.floats(-1e6, 1e6), seed=st.integers(0, 99))
def test_volts_of_any_size_fill_the_range_without_touching_the_rails(decade, dc, seed):
    noise = np.random.default_rng(seed).normal(size=(1000, 3)) * [1, 0.5, 0.1]
    opened = open_capture((noise + dc * np.array([1, 0, -1])) * 10.0**decade, **RATE)
    counts, marks = opened.block(0, 1000, 250)
    assert marks is None and abs(counts).max() == 8000
    gain = opened.counts_per_unit * 10.0**decade
    assert abs(counts - gain * (noise - noise.mean(0))).max() < 0.51


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-128, 127, "i1"),
        (0, 255, "u1"),
        (-2048, 2047, "i2"),
        (0, 4095, "i2"),
        (0, 4095, "u2"),
        (0, 16383, "u2"),
        (-32768, 32767, "i2"),
        (0, 65535, "u2"),
        (-1900, 1800, "i2"),
        (-0.4, 0.4, "f4"),
        (1.0, 3.3, "f8"),
    ],
)
def test_a_capture_clipped_at_its_own_rails_is_marked_there(read, signal, low, high, dtype):
    values = overdriven(signal, (high - low) / 2) + (high + low) / 2
    values = (values if "f" in dtype else values.round()).clip(low, high).astype(dtype)
    got = read(values, **RATE)
    assert got.clipped == [2, 5] and not got.gaps
    assert ((got.marks > 0) == ((values == values.min()) | (values == values.max())).any(1)).all()
    assert abs(got.counts.astype(int)).max() <= 8191 and got.counts.max() < 8191


def test_12_bits_stored_in_the_top_of_16_are_clipped_below_the_limit(read, signal):
    codes = (overdriven(signal, 1500) + 600).round().clip(-2048, 2047).astype(np.int16)
    assert read(codes * 16, **RATE).clipped == [2, 5]


def test_one_channel_clipped_on_one_side_beside_a_spike(read, signal):
    volts = overdriven(signal, 1.0)
    volts[:, 1] = volts[:, 1].clip(None, 0.6)
    volts[7 * 256 + 9, 1] = 1e4
    assert read(volts, **RATE).clipped == [2, 5, 7]


@pytest.mark.parametrize("period", [3, 4, 5, 6, 8, 16, 64, 100, 256, 7.3, 1000.1])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_a_noise_free_tone_is_not_a_flat_top(read, period, dtype):
    phase = 2 * np.pi * np.arange(8192)[:, None] / period + [0, np.pi / 2, 0.3]
    for amplitude in (100, 2047, 2048, 4096):
        tone = amplitude * np.cos(phase)
        assert not read((tone.round() if dtype == "i2" else tone).astype(dtype), **RATE).clipped


@pytest.mark.parametrize("noise", [0.2, 0.5, 2, 40])
def test_quiet_noise_is_not_a_flat_top(read, noise):
    counts = np.random.default_rng(3).normal([0, 0.3, 90], noise, (2**16, 3)).round()
    assert not read(counts.astype(np.int16), **RATE).clipped and not read(counts, **RATE).clipped


def test_a_lone_spike_spoils_only_its_frame(read, signal, same_signal):
    volts = signal * 1e-6
    volts[300:303, 2] = [50, -30, 8]
    got = read(volts, **RATE)
    assert got.clipped == [1]
    same_signal(got.counts[512:], signal[512:], min_peak=1500)


@pytest.mark.parametrize("length", [1, 16, 200, 700])
@pytest.mark.parametrize("channels", [1, slice(None)])
@pytest.mark.parametrize("value", [-9.99, -999, -9999, 1e20])
def test_a_glitch_does_not_set_the_scale(read, signal, same_signal, length, channels, value):
    volts = signal / 24000
    volts[520 : 520 + length, channels] = value
    got = read(volts, **RATE)
    assert got.clipped == [*range(2, (519 + length) // 256 + 1)] and not got.gaps
    same_signal(got.counts[1280:], signal[1280:], min_peak=7800)


@pytest.mark.parametrize(("dtype", "value"), [("i2", -9999), ("i2", -32768), ("i4", 2**31 - 1)])
def test_counts_stay_unchanged_beside_a_glitch(read, signal, dtype, value):
    counts = (signal // 16).astype(dtype)
    counts[520:560, 0] = value
    got = read(counts, **RATE)
    assert got.clipped == [2] and (got.counts[560:] == counts[560:]).all()


@pytest.mark.parametrize(("bits", "shift"), [(8, 0), (12, 0), (12, 4), (14, 2), (16, 0)])
def test_counts_suit_a_declared_adc(read, signal, same_signal, bits, shift):
    instrument = Instrument(adc_bits=bits, adc_shift=shift)
    low, high = instrument.rails
    own = np.rint(signal * 2.0 ** (bits - 14)).astype(np.int16) << shift
    own[1000, 2] = high
    options = RATE | {"instrument": instrument}
    got = read(own, **options)
    assert got.clipped == [3] and (got.counts == own).all()
    for other in (own.astype(int) - low, own >> shift):  # offset binary, and not shifted
        got = read(other, **options)
        assert got.clipped == [3] and (got.counts[1024:] == own[1024:]).all()
    counts = read(signal / 77, **options).counts
    assert low < counts.min() < 0.9 * low and counts.max() < high and not (counts % 2**shift).any()


def test_a_short_strong_burst_is_signal(read, signal, same_signal):
    volts = signal * 1e-3
    volts[700:800] = signal[700:800]
    got = read(volts, **RATE)
    assert not got.clipped
    same_signal(got.counts, volts)


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, -1e31, 9.9e37])
def test_missing_values_spoil_only_their_frames(read, signal, same_signal, missing):
    volts = (signal / 100 + 7).astype(np.float32)
    volts[10, 0] = volts[500:800] = missing
    got = read(volts, **RATE)
    assert got.gaps == [0, 1, 2, 3] and not got.clipped
    assert np.count_nonzero(got.marks == Flag.GAP) == 301
    same_signal(got.counts[1024:], signal[1024:])


def test_a_long_block_is_the_same_when_read_in_parts(read, signal, monkeypatch):
    volts = signal * 1e-3
    volts[[299, 1400], 1] = np.nan
    whole = read(volts, **RATE)
    monkeypatch.setattr(capture, "MAX_READ", 100)
    parts = read(volts, **RATE)
    assert (parts.counts == whole.counts).all() and (parts.marks == whole.marks).all()
    assert parts.gaps == [1, 5]


def test_masked_counts_are_missing(read, signal):
    masked = np.ma.masked_array(signal)
    masked[600, 1] = np.ma.masked
    got = read(masked, **RATE)
    assert got.gaps == [2] and (got.counts[601:] == signal[601:]).all()


def test_a_channel_with_no_values_is_refused(refused, signal):
    refused(signal * [1, np.nan, 1], "channel 2 holds nothing but NaN", **RATE)


@pytest.mark.parametrize("level", [0.0, 2.5])
def test_constant_volts_are_zero_counts(read, level):
    got = read(np.full((512, 3), level), **RATE)
    assert not got.counts.any() and not got.marks.any()


def test_one_factor_serves_a_capture_of_many_chunks(read, same_signal):
    volts = (
        np.random.default_rng(2).normal(size=(3 * range_scan.CHUNK + 4096, 3)).astype(np.float32)
    )
    volts[-2000:] = (volts[-2000:] * 5).clip(-8, 8)
    got = read(volts, frame=4096, frames_per_block=7, **RATE)
    same_signal(got.counts, volts.astype(float))
    assert got.clipped == [len(volts) // 4096 - 1]


@pytest.mark.parametrize(("offset", "dtype"), [(0, "i2"), (2048, "i2"), (2048, "u2")])
def test_a_stated_width_makes_one_touch_of_the_rail_a_clip(read, signal, offset, dtype):
    codes = signal // 4
    codes[1000, 2] = 2047
    assert not read((codes + offset).astype(dtype), **RATE).clipped
    got = read((codes + offset).astype(dtype), adc_bits=12, **RATE)
    assert got.clipped == [3] and (got.counts == codes).all()


def test_stated_scales_do_not_depend_on_the_signal(read, signal):
    assert (read(signal // 16 * 4, adc_bits=16, **RATE).counts == signal // 16).all()
    assert (read(signal / 4096, full_scale=2, **RATE).counts == signal).all()
    assert read(overdriven(signal, 2), full_scale=2, **RATE).clipped == [2, 5]


def test_stated_scales_must_suit_the_samples(refused, signal):
    refused(signal / 2, "--full-scale", adc_bits=12, **RATE)
    refused(signal, "from 4 to 16", adc_bits=24, **RATE)
    refused(signal, "positive", full_scale=-1, **RATE)
