"""Spectral matrices in place of a capture."""

import numpy as np
import pytest
import xarray

import tridoa
from tridoa import Flag, TridoaError, examples
from tridoa.cli import main
from tridoa.results.rows import OTHER
from tridoa.sky.geometry import transverse, unit_vector
from tridoa.sky.model import model_of

HZ = np.array([0.4e6, 0.45e6, 2e6, 7.7e6, 21e6])
EXACT = {"gain_tolerance_db": 0, "delay_tolerance_ns": 0}
BOTH = pytest.mark.parametrize("engine", ["float", "fixed"])


def waves(rng, times=200, degree=1.0, ratio=0.6, hz=HZ):
    """Directions, and the covariances of unit waves on the two axes across each."""
    toward = unit_vector(
        rng.uniform(0, 360, (times, len(hz))), rng.uniform(20, 70, (times, len(hz)))
    )
    tilt = rng.uniform(0, np.pi, toward.shape[:2])
    jones = np.stack(
        [np.cos(tilt) - 1j * ratio * np.sin(tilt), np.sin(tilt) + 1j * ratio * np.cos(tilt)], -1
    )
    polarised = jones[..., None] * jones[..., None, :].conj() / (1 + ratio**2)
    return toward, degree * polarised + (1 - degree) * np.eye(2) / 2


def field(toward, coherency):
    return transverse(toward) @ coherency @ transverse(toward).mT


def measured(rng, signal, spectra=32, noise=(1, 1, 1), hz=HZ, unit=1e-14):
    """As a receiver would average them, in a small unit."""
    draws = rng.normal(size=(*signal.shape[:2], 3, spectra, 2)).view(complex)[..., 0] / np.sqrt(2)
    voltages = np.linalg.cholesky(signal + np.diag(noise)) @ draws
    matrices = unit * voltages @ voltages.conj().mT / spectra
    return {"matrices": matrices, "frequency_hz": hz, "average": spectra}


def errors_deg(rows, toward):
    found = [unit_vector(rows[a], rows[e]) for a, e in (("azimuth_deg", "elevation_deg"), OTHER)]
    cosine = np.fmax(*(np.sum(each * toward.reshape(-1, 3), 1) for each in found))
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


@BOTH
@pytest.mark.parametrize(("degree", "ratio", "spectra"), [(1, 0.6, 8), (0, 0, 64), (0.6, 0, 64)])
def test_each_matrix_gives_a_row_with_honest_errors(engine, degree, ratio, spectra):
    rng = np.random.default_rng(0)
    toward, coherency = waves(rng, degree=degree, ratio=ratio)
    given = measured(rng, 300 * field(toward, coherency), spectra) | {
        "time_s": 2.0 * np.arange(200)
    }
    rows = tridoa.locate(given, engine=engine, **EXACT)
    assert (rows["frequency_hz"] == np.tile(HZ, 200)).all()
    assert (rows["time_s"] == 2 * rows["start_sample"]).all() and rows["start_sample"][-1] == 199
    valid = rows["valid"] == 1
    pulls = (errors_deg(rows, toward) / rows["sigma_deg"])[valid]
    assert valid.mean() > 0.97 and np.sqrt(np.mean(pulls**2)) == pytest.approx(1, abs=0.1)
    assert np.median(rows["snr_db"]) == pytest.approx(24.8, abs=0.6)
    assert np.median(rows["power_dbfs"]) == pytest.approx(24.8 - 140, abs=0.3)
    assert np.median(rows["polarisation_degree"]) == pytest.approx(degree, abs=0.16)


@BOTH
@pytest.mark.parametrize("spectra", [1, 2, 5, 300])
def test_noise_and_linear_waves_are_never_valid(engine, spectra):
    rng = np.random.default_rng(1)
    signal = field(*waves(rng, 100, ratio=0)) * np.array([0, 1, 1e2, 1e4, 1e7])[:, None, None]
    rows = tridoa.locate(measured(rng, signal, spectra), engine=engine, **EXACT)
    assert (rows["flags"] & Flag.LINEAR).all() and not rows["valid"].any()


@BOTH
def test_a_linear_wave_beside_unequal_noise_is_not_valid(engine):
    rng = np.random.default_rng(1)
    signal = field(*waves(rng, ratio=0)) * np.array([3, 10, 30, 1e2, 1e4])[:, None, None]
    assert not tridoa.locate(measured(rng, signal, 100, (1, 2, 8)), engine=engine)["valid"].any()


@BOTH
def test_sixteen_spectra_serve_an_unpolarised_wave(engine):
    rng = np.random.default_rng(1)
    toward, coherency = waves(rng, 60, degree=0)
    rows = tridoa.locate(measured(rng, 100 * field(toward, coherency), 16), engine=engine)
    assert rows["valid"].mean() > 0.97 and errors_deg(rows, toward).max() < 8


@BOTH
def test_two_sources_are_mixed_or_lie_within_the_size(engine):
    rng = np.random.default_rng(2)
    first, second = waves(rng), waves(rng)
    rows = tridoa.locate(measured(rng, 1e3 * field(*first) + 300 * field(*second)), engine=engine)
    error = np.minimum(errors_deg(rows, first[0]), errors_deg(rows, second[0]))
    allowed = 4 * np.hypot(rows["sigma_deg"], rows["systematic_deg"]) + rows["size_deg"]
    assert np.mean(rows["flags"] & Flag.MIXED != 0) > 0.7
    assert not (rows["valid"] & (error > allowed)).any()


@BOTH
def test_a_background_takes_the_tilt_out_of_uneven_noise(engine):
    rng, noise = np.random.default_rng(3), (1, 3, 9)
    toward, coherency = waves(rng, 60)
    given = measured(rng, 60 * field(toward, coherency), 400, noise)
    quiet = measured(rng, np.zeros((30, 5, 3, 3)), 400, noise)
    plain, *less = (
        tridoa.locate(given, engine=engine, background=background)
        for background in (None, quiet, tridoa.measure_background(quiet))
    )
    assert less[0].tobytes() == less[1].tobytes() and less[0]["valid"].mean() > 0.98
    assert np.median(errors_deg(less[0], toward)) < np.median(errors_deg(plain, toward)) / 4
    with pytest.raises(TridoaError, match="no matrices at 400000 Hz"):
        tridoa.locate(given, background=quiet | {"frequency_hz": HZ * 1.01})
    with pytest.raises(TridoaError, match="cannot serve a waveform"):
        counts = rng.normal(size=(4096, 3))
        tridoa.locate(counts, sample_rate_hz=1e6, background=tridoa.measure_background(quiet))


@BOTH
def test_an_antenna_file_is_taken_out_on_each_side_of_a_step(engine, tmp_path):
    rng, hz = np.random.default_rng(4), np.array([1e6, 7.9999e6, 8.0001e6, 29e6])
    keys = ("colatitude_deg", "azimuth_deg", "gain_db", "delay_ns")
    table = "[[antenna]]\nlength = 1\n" + "".join(f"{key} = {{}}\n" for key in keys)
    each = (100, 10, [0, 0], 0), (75, 120, [3, -4], 4), (25, 200, [-2, 2], -3)
    (tmp_path / "a.toml").write_text("edges_hz = [8e6]\n" + "".join(table.format(*a) for a in each))
    response = tridoa.Antennas.load(tmp_path / "a.toml").response_at(hz)
    toward, coherency = waves(rng, 30, hz=hz)
    given = measured(rng, 1e6 * response @ field(toward, coherency) @ response.conj().mT, hz=hz)
    rows = tridoa.locate(given, engine=engine, antennas=tmp_path / "a.toml")
    assert rows["valid"].all() and errors_deg(rows, toward).max() < 0.3


@pytest.mark.parametrize("engine", ["float", "fixed", "search"])
def test_a_pattern_is_followed(engine):
    rng, hz, build = (
        np.random.default_rng(5),
        np.array([3e6, 9e6, 20e6]),
        examples.FOLDERS["spacecraft"],
    )
    pattern = model_of(tridoa.Locator(build=build, engine="float").config.instrument).pattern
    toward, coherency = waves(rng, 40, degree=0.5, hz=hz)
    steering = pattern.steering(toward, hz)
    steering /= np.linalg.norm(steering, axis=(-2, -1), keepdims=True)
    given = measured(rng, 1e4 * steering @ coherency @ steering.conj().mT, 64, hz=hz)
    rows = tridoa.locate(given, engine=engine, build=build)
    valid = rows["valid"] == 1
    assert valid.mean() > 0.9 and np.median(errors_deg(rows, toward)[valid]) < 0.3


@BOTH
def test_missing_matrices_and_silent_channels_are_flagged(engine):
    rng = np.random.default_rng(6)
    signal = 1e3 * field(*waves(rng, 3))
    given = measured(rng, signal)
    given["matrices"][0, 1] = np.nan
    given["matrices"][1, 2, 2] = given["matrices"][1, 2, :, 2] = given["matrices"][2, 3] = 0
    rows = tridoa.locate(given, engine=engine)
    assert rows["flags"][1] == Flag.GAP and np.isnan(rows["azimuth_deg"][1])
    assert np.flatnonzero(rows["flags"] & Flag.DEAD).tolist() == [7, 13]
    assert rows["valid"].sum() == 12
    signal[..., 2, :] = signal[..., :, 2] = 0  # unplugged, with its receiver's noise
    assert not tridoa.locate(measured(rng, signal), engine=engine)["valid"].any()


def test_the_average_may_differ_between_frequencies():
    rng = np.random.default_rng(7)
    given = measured(rng, 1e3 * field(*waves(rng, 9)), 64)
    usual = tridoa.locate(given, engine="float", band=(1e6, 10e6))
    assert usual["frequency_hz"].tolist() == [2e6, 7.7e6] * 9
    more = given | {"average": np.array([64, 64, 64, 256, 64])}
    ratio = tridoa.locate(more, engine="float", band=(1e6, 10e6))["sigma_deg"] / usual["sigma_deg"]
    assert ratio == pytest.approx([1, 0.5] * 9, rel=0.03)


def test_the_command_writes_rows_and_emitters_and_refuses_what_is_for_waveforms(tmp_path, capsys):
    rng, path = np.random.default_rng(8), tmp_path / "m.npz"
    signal = 1e3 * field(*waves(rng, 1)).repeat(20, 0)
    np.savez(path, **measured(rng, signal), time_s=np.arange(20.0))
    outputs = ["--output", str(tmp_path / "r.nc"), "--emitters", str(tmp_path / "e.cdf")]
    assert main(["locate", str(path), *outputs, "--start-time", "2024-01-01T00:00:00Z"]) == 0
    said = capsys.readouterr().err
    assert "rows: 100, valid: 100" in said and "emitters: 5, located: 5" in said
    assert xarray.load_dataset(tmp_path / "r.nc").time_utc[-1] == np.datetime64(
        "2024-01-01T00:00:19"
    )
    for words in (["--frame-length", "256"], ["--sample-rate", "1e6"], ["--engine", "mpm"]):
        assert main(["locate", str(path), *words]) == 1
        assert "spectral matrices" in capsys.readouterr().err
