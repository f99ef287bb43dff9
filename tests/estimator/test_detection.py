"""What is and is not a source, for the float reference and the integer model alike."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tridoa import Config, Locator, Settings
from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator import threshold
from tridoa.estimator.hermitian import ENTRIES
from tridoa.estimator.job import JOB_WORDS, SIDE_OFFSETS
from tridoa.estimator.reference.peaks import Peaks
from tridoa.estimator.reference.spectra import Spectra
from tridoa.firmware.detection import job_model, level_model
from tridoa.firmware.detection.integer import IntegerDetector, job_unit
from tridoa.firmware.detection.level_model import OCTAVE, model_level
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.results.flags import Flag

engines = pytest.mark.parametrize("engine", ["float", "fixed"])


def configured(length, average=1, most=8, instrument=None, **detection):
    return Config().replace(
        core={"frame_length": length, "max_sources": most},
        instrument={"band_hz": (0, 40e6)} if instrument is None else instrument,
        detection={"average": average} | detection,
    )


def noise(config, records, rms, seed=0):
    shape = (records, config.detection.average * config.core.frame_length, 3)
    return np.random.default_rng(seed).standard_normal(shape, np.float32) * np.float32(rms)


def shaped(samples, config, power):
    """With the power of each frequency, in bins, multiplied by a function of it."""
    bins = np.fft.rfftfreq(samples.shape[1]) * config.core.frame_length
    return np.fft.irfft(np.fft.rfft(samples, axis=1) * np.sqrt(power(bins))[:, None], axis=1)


def tones(config, bins, amplitude, seed=0):
    """For each record, a circular wave from its own direction."""
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(bins), 3, 3)))[0]
    time = np.arange(config.detection.average * config.core.frame_length) / config.core.frame_length
    phase = 2 * np.pi * np.multiply.outer(bins, time)[..., None]
    wave = np.cos(phase) * axes[:, None, 0] + np.sin(phase) * axes[:, None, 1]
    return np.reshape(amplitude, (-1, 1, 1)) * wave


def counts(samples):
    return np.rint(samples).astype(np.int16).reshape(-1, 3)


def detector_of(engine, config):
    if engine == "float":
        return Peaks(config, config.detection.average)
    return IntegerDetector(config, Settings.for_host(config))


def detect(engine, config, samples):
    detector, spectra = (
        detector_of(engine, config),
        Spectra if engine == "float" else IntegerSpectra,
    )
    batches = [
        b[:-1] for b in spectra(config, config.detection.average).integrations(counts(samples))
    ]
    return detector.find(*map(np.concatenate, zip(*batches, strict=True)))


def summed(sources, name):
    return sources.jobs[:, [JOB_WORDS.index(f"{name}_{entry}") for entry in ENTRIES]]


def floor_of(engine, config, sources):
    """The mean matrix of the floor's bins, in counts squared."""
    if engine == "float":
        return sources.floor
    bins = sources.jobs[:, JOB_WORDS.index("floor_bins"), None]
    assert bins.min() >= 12
    return summed(sources, "floor") / bins / job_unit(config)


@pytest.mark.parametrize("average", [1, 3, 37, MAX_AVERAGE])
def test_noise_in_two_channels_raises_about_one_false_alarm_in_a_million_bins(average):
    config, rng = configured(8192, average), np.random.default_rng(average)
    detectors, found = [detector_of(engine, config) for engine in ("float", "fixed")], np.zeros(2)
    mantissa, exponent = np.zeros((64, 9, 4096), np.int32), np.full((64, 4096), 6, np.int32)
    for _ in range(40):  # 10.5 million bins
        traces = rng.standard_gamma(2 * average, exponent.shape, np.float32)
        mantissa[:, 0] = traces * (2**15 / average)
        found[0] += len(detectors[0].find(mantissa.astype(np.float32)).bins)
        found[1] += len(detectors[1].find(mantissa, exponent).bins)
    assert 2 <= found.min() <= found.max() <= 22


@engines
@pytest.mark.parametrize("average", [1, 16])
def test_the_distribution_holds_for_windowed_noise(engine, average):
    config = configured(1024, average, threshold=0.5)
    records = 1600 // int(np.sqrt(average))
    found = detect(engine, config, noise(config, records, [30, 30, 0]))
    chance = threshold.false_alarms(1 + threshold.margin(average) / 2, 2 * average)
    assert 0.5 < len(found.bins) / (chance * records * 512) < 1.5


@pytest.mark.parametrize("average", [1, 7, 1024])
def test_the_threshold_gives_its_rate_by_scipys_gamma_distribution(average):
    trace, reach = stats.gamma(2 * average), np.arange(threshold.REACH_CELLS + 1)
    rarity = np.linspace(0, 30, 601)
    under = trace.cdf(trace.isf(np.exp(-rarity)) / (1 + threshold.margin(average)))
    side = stats.binom.pmf(reach, threshold.REACH_CELLS, 1 - (1 - under[:, None] ** 2) ** 2)
    enough = np.minimum.outer(reach, reach) >= threshold.QUIET_EACH_SIDE
    enough &= np.add.outer(reach, reach) >= threshold.QUIET_IN_ALL
    rate = np.trapezoid(np.sum(side @ enough * side, 1) * np.exp(-rarity), rarity)
    assert rate == pytest.approx(threshold.FALSE_ALARMS, rel=0.01)


def test_the_core_has_the_threshold_of_every_average_and_scale():
    for average in [*range(1, 40), *range(40, MAX_AVERAGE, 41), MAX_AVERAGE]:
        for scale in (0.25, 1, 15):
            exact = OCTAVE * np.log2(1 + threshold.margin(average) * scale)
            ratio = level_model.model_limits(4096, average, round(scale * 256)).ratio
            assert 0.97 * exact - 0.6 <= ratio <= 1.07 * exact + 0.6


@engines
def test_a_long_average_finds_nothing_beside_the_blank_bin(engine):
    config = configured(1024, 1024)
    assert not len(detect(engine, config, noise(config, 3, 20)).bins)


@engines
@pytest.mark.parametrize("average", [1, 8, 128])
def test_slopes_steps_and_offsets_are_not_sources(engine, average):
    config, records = configured(256, average), 1024 // average
    plain = noise(config, records, 6)
    offsets = np.geomspace(0.2, 200, records)[:, None, None]
    backgrounds = [
        plain + offsets,
        plain + offsets * (-1.0) ** np.arange(plain.shape[1])[:, None],
        shaped(plain, config, lambda bins: 10 ** (bins / 40)),
        shaped(plain, config, lambda bins: 10 ** (3 - bins / 40)),
        shaped(plain, config, lambda bins: np.where((bins > 35) & (bins < 90), 1000, 1)),
    ]
    assert sum(len(detect(engine, config, samples).bins) for samples in backgrounds) == 0
    # In a single frame, noise that rises without bound can make a peak within the first cell.
    pink = detect(engine, config, shaped(plain, config, lambda bins: 1 + 100 / bins.clip(0.5)))
    assert len(pink.bins) <= 0.015 * records
    assert pink.bins.max(initial=0) <= 4


@engines
@pytest.mark.parametrize(("rms", "rate"), [((40, 40, 20), 1e-6), ((40, 12.6, 12.6), 2e-4)])
@pytest.mark.parametrize("average", [1, 16])
def test_unequal_channels_do_not_flood_it(engine, rms, rate, average):
    config = configured(1024, average)
    assert len(detect(engine, config, noise(config, 200, rms)).bins) <= rate * 200 * 512


@engines
@pytest.mark.parametrize(("average", "rms"), [(1, 3), (32, 3), (1, 0), (1, 0.3)])
def test_a_line_of_any_strength_is_one_source(engine, average, rms):
    config, rng = configured(256, average), np.random.default_rng(1)
    bins = rng.uniform(2.6, 125.4, 1600 // average)
    signal = tones(config, bins, np.geomspace(6, 8000, len(bins)))
    found = detect(engine, config, signal + noise(config, len(bins), rms))
    near = abs(found.bins - bins[found.integration]) < 1
    assert near.sum() == len(bins)
    assert (~near).sum() <= (rms < 0.45)  # an undithered ADC's spur may ride on the skirt


@engines
def test_spur_levels_follow_the_adc_s_step(engine):
    config = configured(256, instrument={"adc_bits": 10, "adc_shift": 6})
    steps = np.rint(tones(config, np.linspace(10, 90, 200), np.linspace(3, 300, 200)))
    assert detect(engine, config, steps * 64).integration.tolist() == list(range(200))


@engines
def test_carriers_8_to_14_bins_apart_are_both_valid_with_their_own_snr(engine):
    config, rng = Config().replace(detection={"average": 1}), np.random.default_rng(2)
    low = rng.uniform(100, 1400, 150)
    signal = tones(config, low, 218) + tones(config, low + rng.uniform(8, 14, 150), 218, 1)
    rows = Locator(config, engine=engine).rows(counts(signal + noise(config, 150, 10)))
    assert len(rows) == 300
    assert rows["valid"].mean() >= 0.99
    assert abs(np.median(rows["snr_db"]) - 22) < 2


@engines
def test_a_carrier_20_db_under_its_neighbour_8_bins_away_is_found(engine):
    config = configured(512, 4)
    strong = np.linspace(100, 104, 41)
    signal = tones(config, strong, 2000) + tones(config, strong + 8.2, 200, 1)
    found = detect(engine, config, signal + noise(config, 41, 5))
    assert abs(found.bins.reshape(-1, 2) - strong[:, None] - [0, 8.2]).max() < 1


@engines
def test_a_full_raster_of_am_stations_and_a_narrow_sideband_are_found(engine):
    config = configured(2048, 16, most=1024)
    carriers = 200 + 8.192 * np.arange(60)
    strengths = 10 ** np.random.default_rng(3).uniform(1.7, 2.3, 60)
    signal = tones(config, carriers, strengths).sum(0, keepdims=True)

    def audio(bins):
        own = (abs(bins[:, None] - carriers) < 7.4) @ strengths**2 * 0.125 / 14.8
        return (own + 1e4 * (abs(bins - 800) < 2)) * 1024 / 3

    signal += shaped(noise(config, 1, 1, 1), config, audio) + noise(config, 1, 3)
    found = detect(engine, config, signal)
    gaps = abs(found.bins[:, None] - [*carriers, 800])
    assert (gaps.min(0) <= [*[1] * 60, 2]).all()
    assert len(found.bins) == 61
    assert not found.crowded.any()


@engines
def test_the_strongest_are_reported_and_the_record_says_if_there_were_more(engine):
    config = configured(512, most=3)
    lines = [
        tones(config, [30.0 + 40 * n] * 2, [a, a * (n < 3)])
        for n, a in enumerate([50, 400, 99, 200])
    ]
    found = detect(engine, config, sum(lines) + noise(config, 2, 3))
    assert found.bins.tolist() == [70, 150, 110, 70, 110, 30]
    assert found.crowded.tolist() == [True] * 3 + [False] * 3


@engines
@pytest.mark.parametrize("hidden", [{}, {"mask_hz": [(4e6, 7e6)]}, {"band_hz": (13.2e6, 39e6)}])
def test_products_of_two_stations_are_flagged_even_if_those_are_not_searched(engine, hidden):
    table = "instrument" if "band_hz" in hidden else "detection"
    config = Config().replace(detection={"average": 1}).replace(**{table: hidden})
    rng = np.random.default_rng(4)
    stations = rng.uniform([4.1e6, 9e6], [6.9e6, 13e6], (60, 2)) / config.bin_hz
    signal = tones(config, stations[:, 0], 2500) + tones(config, stations[:, 1], 2500, 1)
    signal -= 0.02 * signal**3 / 8191**2
    rows = Locator(config, engine=engine).rows(counts(signal + noise(config, 60, 3)))
    gaps = rows["frequency_hz"][:, None] / config.bin_hz - stations[rows["start_sample"] // 4096]
    ghosts = abs(gaps).min(1) > 1
    assert ghosts.sum() > 100
    assert ((rows["flags"] & Flag.PRODUCT != 0) == ghosts).all()
    assert (rows["valid"] == ~ghosts).all()


@engines
@pytest.mark.parametrize(("offset_hz", "flagged"), [(0, {100, 124, 400, 424}), (1e8, {100, 400})])
def test_which_weak_lines_are_taken_for_products(engine, offset_hz, flagged):
    instrument = {"offset_hz": offset_hz, "band_hz": (offset_hz, offset_hz + 40e6)}
    config = configured(1024, most=16, instrument=instrument)
    # 2 f1 - f2, the aliases of 3 f2 and 3 f1, 2 f2 - f1, an unrelated line, and a strong f1 + f2.
    weak = (100, 124, 424, 400, 350)
    lines = [(200, 3000), (300, 2900), (500, 100), *((k, 8) for k in weak)]
    signal = sum(tones(config, [k], amplitude, k) for k, amplitude in lines)
    found = detect(engine, config, signal + noise(config, 1, 2))
    assert sorted(found.bins) == sorted(k for k, _ in lines)
    assert set(found.bins[found.product]) == flagged


@engines
def test_the_second_line_may_be_a_close_neighbour_of_the_first(engine):
    config, first = configured(1024), np.linspace(100, 104, 17)
    second = first + 6.3
    signal = tones(config, first, 3000) + tones(config, second, 2000, 1)
    signal += tones(config, first + second, 8, 2) + noise(config, 17, 2)
    assert detect(engine, config, signal).product.tolist() == [False, False, True] * 17


@engines
@pytest.mark.parametrize("average", [1, 16, 256])
@pytest.mark.parametrize("rms", [(20, 20, 20), (20, 20, 2)])
def test_the_floor_of_plain_noise_is_its_mean(engine, average, rms):
    config = configured(512, average, instrument={}, every_bin=True)
    samples = noise(config, max(256 // average, 2), rms)
    floor = floor_of(engine, config, detect(engine, config, samples))[:, :3].sum(1)
    spectra = np.concatenate(
        [batch[0] for batch in Spectra(config, average).integrations(counts(samples))]
    )
    assert floor.mean() / spectra[:, :3, 1:].sum(1).mean() == pytest.approx(1, abs=0.025)


@engines
def test_neighbours_on_both_sides_do_not_raise_the_floor(engine):
    config = configured(512, 16)
    alone = tones(config, [120.0] * 20, 10) + noise(config, 20, 10)
    floors = []
    for samples in (
        alone,
        alone + tones(config, [96.0] * 20, 300) + tones(config, [142.0] * 20, 300),
    ):
        found = detect(engine, config, samples)
        floors.append(floor_of(engine, config, found)[found.bins == 120, :3].sum())
    assert floors[1] / floors[0] == pytest.approx(1, abs=0.08)


def test_a_job_s_sums_are_exact_to_a_millionth_of_their_trace():
    config = configured(256, every_bin=True)
    signal = tones(config, [40.0, 70.4], 8000) + noise(config, 2, 0.6)
    mantissa, exponent, _ = next(IntegerSpectra(config, 1).integrations(counts(signal)))
    found = detector_of("fixed", config).find(mantissa, exponent)
    exact = mantissa * 4.0 ** exponent[:, None] / 2 ** job_model.job_fraction(256)
    mirrored = np.pad(exact, [(0, 0), (0, 0), (9, 9)], "symmetric")
    least_step = 2.0 ** -(job_model.job_fraction(256) + job_model.GUARD_BITS)
    for name, offsets in (("peak", (-1, 0, 1)), ("side", SIDE_OFFSETS)):
        due = sum(mirrored[found.integration, :, found.bins + 9 + offset] for offset in offsets)
        error = abs(summed(found, name) - due).max(1) - least_step
        assert (error <= 1e-6 * due[:, :3].sum(1)).all()


@pytest.mark.parametrize("length", [256, 4096])
def test_a_job_s_powers_leave_the_processor_room(length):
    config = configured(length, MAX_AVERAGE, instrument={"adc_bits": 16}, every_bin=True)
    time = np.arange(length)[:, None] / length
    frame = np.where(np.cos(2 * np.pi * 16 * time + [0.1] * 3) > 0, 32767, -32768)
    jobs = detect("fixed", config, np.tile(frame, (MAX_AVERAGE, 1))).jobs
    assert 2**40 < jobs.max() < 2**42


@given(st.integers(1, 2**23), st.integers(0, 50))
def test_a_level_is_a_logarithm(value, octaves):
    assert -1.4 < model_level(value, octaves) - OCTAVE * (np.log2(value) + octaves) < 0.4


@given(st.integers(-(2**32), 2**32 - 1), st.integers(-40, 30))
def test_a_total_becomes_a_float_cut_towards_zero(total, octaves):
    word = np.int64(job_model.model_float(total, octaves)).astype(np.int32)
    got = float(word.view(np.float32)) / 2.0**octaves
    assert got * total >= 0
    assert 0 <= abs(total) - abs(got) <= (abs(total) >> 23) + (total < 0)
