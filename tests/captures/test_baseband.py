"""Complex baseband gives the rows that real samples of the same waves give."""

import json

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import tridoa
from tridoa.captures import open_capture
from tridoa.estimator import window
from tridoa.results.flags import Flag

RATE, CENTRE, FRAME = 2e6, 10e6, 512
GIVEN = {"sample_rate_hz": RATE, "centre_frequency_hz": CENTRE}
FIELD = np.array([1, 0.8j * 0.5**0.5, -0.8j * 0.5**0.5])  # from azimuth 90 and elevation 45


def wave(hz, amplitude=3000, field=FIELD, rate=RATE, samples=4 * FRAME):
    return amplitude * np.exp(2j * np.pi * hz / rate * np.arange(samples))[:, None] * field


NOISE = np.random.default_rng(1).normal(0, 5, (4 * FRAME, 3, 2)).view(complex)[..., 0]
SAMPLES = np.round(wave(-313e3) + NOISE)
PAIRS = SAMPLES[..., None].view(float).astype(np.int16)


def locate(source, **options):
    return tridoa.locate(source, **{"frame_length": FRAME, "average": 1} | options)


def check(rows, hz=CENTRE - 313e3):
    assert rows["start_sample"].tolist() == [0, FRAME, 2 * FRAME, 3 * FRAME] and rows["valid"].all()
    assert rows["time_s"] == pytest.approx(rows["start_sample"] / RATE)
    assert rows["frequency_hz"] == pytest.approx(hz, abs=0.2 * RATE / FRAME)
    assert rows["azimuth_deg"] == pytest.approx(90, abs=0.2)
    assert rows["elevation_deg"] == pytest.approx(45, abs=0.2)


@given(seed=st.integers(0, 999), bits=st.integers(7, 10))
def test_the_windowed_spectrum_is_that_of_the_complex_samples(seed, bits):
    rng, n = np.random.default_rng(seed), 2**bits
    samples = wave(rng.uniform(-0.5, 0.5), 1, rate=1, samples=n) + rng.normal(0, 0.01, (n, 3))
    instrument = tridoa.Config().replace(instrument={"adc_bits": 16}).instrument
    with open_capture(samples, instrument=instrument, **GIVEN) as capture:
        counts, marks = capture.block(0, 2 * n, 2 * n)
    shape = window.shape(2 * n)[:, None]
    got = np.fft.rfft(counts * shape, axis=0)[:n] / capture.counts_per_unit
    wanted = np.fft.fftshift(np.fft.fft(samples * shape[::2], axis=0), 0)
    assert marks is None and abs(got - wanted)[6:-6].max() < 10 ** (-90 / 20) * abs(wanted).max()


@pytest.mark.parametrize("engine", ["fixed", "float"])
@pytest.mark.parametrize("hz", [-940e3, -313e3, 940e3])
def test_baseband_agrees_with_real_samples(engine, hz):
    rows = locate((wave(hz) + NOISE) / 8192, full_scale=1, engine=engine, **GIVEN)
    check(rows, CENTRE + hz)
    counts = np.round(wave(CENTRE + hz, rate=80e6) + NOISE).real.astype(np.int16)
    real = locate(counts, sample_rate_hz=80e6, engine=engine)
    assert rows["circularity"] == pytest.approx(real["circularity"], abs=0.01)
    assert rows["power_dbfs"] == pytest.approx(real["power_dbfs"], abs=0.3)


def write_sigmf(path, values=PAIRS, datatype="ci16_le", centres=(CENTRE,)):
    about = {"datatype": datatype, "num_channels": 3, "sample_rate": RATE, "version": "1.2.0"}
    about = {f"core:{key}": value for key, value in about.items()}
    parts = [{"core:sample_start": n * FRAME, "core:frequency": c} for n, c in enumerate(centres)]
    path.write_text(json.dumps({"global": about, "captures": parts, "annotations": []}))
    values.tofile(path.with_suffix(".sigmf-data"))


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file.create_dataset("iq", data=values).attrs.update(fs=RATE, center_frequency="10 MHz")


def write_csv(path):
    columns = PAIRS.swapaxes(1, 2).reshape(-1, 6)
    np.savetxt(path, columns, "%d", ",", header="x_i,y_i,z_i,x_q,y_q,z_q", comments="")


FILES = {
    "ci16.sigmf-meta": (write_sigmf, {}),
    "cf32.sigmf-meta": (lambda p: write_sigmf(p, (SAMPLES / 1e4).astype(">c8"), "cf32_be"), {}),
    "cu16.sigmf-meta": (lambda p: write_sigmf(p, (PAIRS + 32768.0).astype("u2"), "cu16_le"), {}),
    "complex.npy": (lambda p: np.save(p, SAMPLES.T), GIVEN),
    "pairs.npy": (lambda p: np.save(p, PAIRS), GIVEN),
    "six.npy": (lambda p: np.save(p, PAIRS.reshape(-1, 6)), GIVEN),
    "named.npz": (lambda p: np.savez(p, iq=SAMPLES, fs=RATE, centre_frequency_hz=CENTRE), {}),
    "complex.h5": (lambda p: write_hdf5(p, SAMPLES.astype("c8")), {}),
    "compound.h5": (lambda p: write_hdf5(p, PAIRS.view([("r", "i2"), ("i", "i2")])[..., 0]), {}),
    "x.mat": (lambda p: scipy.io.savemat(p, {"iq": SAMPLES, "Fs": RATE, "fc": CENTRE}), {}),
    "int16.bin": (PAIRS.tofile, GIVEN),
    "six.bin": (PAIRS.tofile, GIVEN | {"raw_type": "int16", "raw_channels": 6}),
    "typed.bin": (SAMPLES.astype("c8").tofile, GIVEN | {"raw_type": "complex64"}),
    "x.cf32": (SAMPLES.astype("c8").tofile, GIVEN),
    "x.cs16": (PAIRS.tofile, GIVEN),
    "x.csv": (write_csv, GIVEN),
}


@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name):
    write, options = FILES[name]
    write(tmp_path / name)
    check(locate(tmp_path / name, engine="float", **options))


@pytest.mark.parametrize("every_bin", [False, True])
def test_the_dc_spike_and_the_image_are_flagged(every_bin):
    spoilt = SAMPLES + 0.02 * SAMPLES.conj() * [1, 1.2, 0.9] + np.array([200, 150j, 90 - 50j])
    rows = locate(spoilt, average=4, every_bin=every_bin, **GIVEN)
    apart = (rows["frequency_hz"] - CENTRE) / (RATE / FRAME)
    assert rows["valid"].any() and (abs(apart[rows["valid"] == 1] + 80) < 30).all()
    for place in (0, 80):
        near = rows["flags"][abs(apart - place) < 1]
        assert len(near) and (near & Flag.PRODUCT).all()


def test_an_image_is_flagged_when_its_line_is_outside_the_band():
    rows = locate(SAMPLES + 0.02 * SAMPLES.conj(), band_hz=(10.1e6, 30e6), **GIVEN)
    assert len(rows) == 4 and not rows["valid"].any()


def test_mirrored_stations_of_like_strength_are_both_valid():
    assert locate(SAMPLES + wave(313e3, 600), **GIVEN)["valid"].tolist() == [1] * 8


@pytest.mark.parametrize("centre", [0, RATE / 2])
def test_low_centres(centre, caplog):
    rows = locate(wave(813e3) + NOISE, sample_rate_hz=RATE, centre_frequency_hz=centre)
    check(rows, centre + 813e3)
    assert ("below 0 Hz" in caplog.text) == (centre == 0)


def test_spoilt_samples_mark_only_their_own_frames(read):
    samples = SAMPLES.copy()
    samples[FRAME - 1, 0], samples[2 * FRAME : 2 * FRAME + 16, 1] = np.nan, -99999
    got = read(samples, frame=2 * FRAME, **GIVEN)
    assert got.gaps == [0] and got.clipped == [2] and got.rate == 2 * RATE
    assert (got.counts == read(samples, 2 * FRAME, frames_per_block=1, **GIVEN).counts).all()
    pairs = PAIRS // 2
    pairs[FRAME + 9, 2, 1] = 2047
    assert read(pairs, frame=2 * FRAME, adc_bits=12, **GIVEN).clipped == [1]


def test_refusals(tmp_path, refused, read):
    refused(SAMPLES, "complex baseband.*--centre-frequency", sample_rate_hz=RATE)
    refused(SAMPLES.real, "3 real channels", **GIVEN)
    refused(SAMPLES, "must be from 0", sample_rate_hz=RATE, centre_frequency_hz=np.nan)
    with pytest.raises(tridoa.TridoaError, match="outside the capture's"):
        locate(SAMPLES, band_hz=(1e5, 9e5), **GIVEN)
    write_sigmf(path := tmp_path / "x.sigmf-meta", centres=(CENTRE, 7e6, CENTRE))
    refused(path, "tuned to 7000000, 10000000 Hz; choose one")
    assert read(path, frame=2 * FRAME, centre_frequency_hz=CENTRE).gaps == [1]
