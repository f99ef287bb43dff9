"""Each kind of file, all the way through `tridoa locate`."""

import csv
import io
import json
import tracemalloc

import h5py
import numpy as np
import pytest
import soundfile
from cdflib import cdfwrite

from tridoa import cli
from tridoa.sky import synthetic
from tridoa.sky.geometry import axis_error_deg, unit_vector

RATE, FRAME, FRAMES = 1_000_000, 512, 6
GIVEN = ["--sample-rate", str(RATE)]
_rng = np.random.default_rng(1)
WAVES = synthetic.draw(_rng, FRAMES, amplitude=1500.0, axial_ratio=0.8, band_cycles=(0.05, 0.35))
COUNTS = synthetic.digitise(synthetic.render(_rng, WAVES, FRAME, noise=3.0))  # fits 12 bits
VOLTS = COUNTS * 2.5e-4 + [1.65, 1.6, 1.7]
TIMES = np.arange(len(COUNTS)) / RATE


def write_sigmf(path, values, datatype):
    values.tofile(path.with_suffix(".sigmf-data"))
    about = {"datatype": datatype, "num_channels": 3, "sample_rate": RATE, "version": "1.2.0"}
    about = {f"core:{key}": value for key, value in about.items()}
    path.write_text(json.dumps({"global": about, "captures": [], "annotations": []}))


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/adc", data=values).attrs["sample_rate"] = RATE


def write_cdf(path, values, times=TIMES):
    with cdfwrite.CDF(path) as file:
        about = {"Num_Elements": 1, "Rec_Vary": True}
        epoch = {"Variable": "Epoch", "Data_Type": 33, "Dim_Sizes": []}
        file.write_var(about | epoch, var_data=np.rint(times * 1e9).astype(np.int64))
        field = {"Variable": "E", "Data_Type": 45, "Dim_Sizes": [3]}
        file.write_var(about | field, {"DEPEND_0": "Epoch", "FILLVAL": -999.0}, values)


def write_csv(path, values, times=TIMES):
    table = np.column_stack([times, values])
    np.savetxt(path, table, "%.9g", ",", header="TIME,CH1,CH2,CH3", comments="")


FILES = {  # name: writer, options
    "counts.npy": (lambda p: np.save(p, COUNTS), GIVEN),
    "volts.npy": (lambda p: np.save(p, VOLTS.T), GIVEN),
    "volts.npz": (lambda p: np.savez_compressed(p, e=VOLTS, fs=RATE), []),
    "16-bit.raw": (lambda p: (COUNTS * 16).tofile(p), GIVEN),
    "12-bit offset.bin": (lambda p: (COUNTS + 2048).tofile(p), GIVEN),
    "14-bit offset.bin": (lambda p: (COUNTS * 4 + 8192).tofile(p), GIVEN),
    "16-bit.wav": (lambda p: soundfile.write(p, COUNTS * 16, RATE), []),
    "16-bit offset.sigmf-meta": (
        lambda p: write_sigmf(p, (COUNTS * 16.0 + 32768).astype(">u2"), "ru16_be"),
        [],
    ),
    "counts.h5": (lambda p: write_hdf5(p, COUNTS), []),
    "volts.cdf": (lambda p: write_cdf(p, VOLTS), []),
    "volts.csv": (lambda p: write_csv(p, VOLTS), []),
}


@pytest.fixture
def locate(capsys):
    def locate(path, *options):
        status = cli.main(["locate", str(path), "--frame-length", str(FRAME), *options])
        out, err = capsys.readouterr()
        return status, list(csv.DictReader(io.StringIO(out))), err

    return locate


def good_frames(rows):
    """The frames with a valid row, each of which must have the true direction and frequency."""
    valid = [row for row in rows if row["valid"] == "1"]
    frames = [int(row["start_sample"]) // FRAME for row in valid]
    for frame, row in zip(frames, valid, strict=True):
        toward = unit_vector(float(row["azimuth_deg"]), float(row["elevation_deg"]))
        assert axis_error_deg(toward, WAVES.toward[frame, 0]) < 0.15
        true_hz = WAVES.frequency_cycles[frame, 0] * RATE
        assert float(row["frequency_hz"]) == pytest.approx(true_hz, abs=0.2 * RATE / FRAME)
    return frames


@pytest.mark.parametrize("name", FILES)
def test_every_format_and_encoding_gives_the_true_directions(tmp_path, locate, name):
    write, options = FILES[name]
    write(tmp_path / name)
    status, rows, _ = locate(tmp_path / name, *options)
    assert status == 0 and len(rows) == FRAMES and good_frames(rows) == [*range(FRAMES)]


@pytest.mark.parametrize("engine", ["fixed", "float"])
@pytest.mark.parametrize(
    ("name", "write", "missing"), [("a.csv", write_csv, np.nan), ("a.cdf", write_cdf, -999)]
)
def test_spoilt_frames_are_flagged_and_no_others(tmp_path, locate, engine, name, write, missing):
    volts, times = VOLTS.copy(), TIMES.copy()
    volts[FRAME + 200, 1] = missing
    times[3 * FRAME + 100 :] += 0.01
    write(tmp_path / name, volts[:-12], times[:-12])
    _, rows, notes = locate(tmp_path / name, "--engine", engine)
    assert good_frames(rows) == [0, 2, 4]
    assert {int(r["start_sample"]) // FRAME for r in rows if "gap" in r["flags"]} == {1, 3}
    assert "last 500 samples" in notes and "2 of 5 frames span missing" in notes


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (COUNTS, [], "--sample-rate"),
        (COUNTS[:0], GIVEN, "no samples"),
        (COUNTS[:300], GIVEN, "too short"),
        (COUNTS[:, :2], GIVEN, "2 channels"),
        (COUNTS * 1j, GIVEN, "complex baseband"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(tmp_path, locate, values, options, cause):
    np.save(tmp_path / "a.npy", values)
    status, _, notes = locate(tmp_path / "a.npy", "--output", str(tmp_path / "a.csv"), *options)
    assert status == 1 and cause in notes and notes.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]


def test_a_large_file_is_never_held_in_memory(tmp_path, locate):
    size = 6 * 2**25
    with (tmp_path / "a.raw").open("wb") as file:
        (COUNTS * 16).tofile(file)
        file.truncate(size)
    tracemalloc.start()
    try:
        _, rows, _ = locate(tmp_path / "a.raw", "--engine", "float", *GIVEN)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert good_frames(rows) == [*range(FRAMES)] and peak < size / 2


@pytest.mark.parametrize("noise", [0, 2e-6])
def test_the_float_engine_finds_a_line_90_db_under_another(tmp_path, locate, noise):
    phase = np.arange(4 * FRAME)[:, None] + np.zeros(3)
    values = 0.9 * np.cos(0.5 * phase + [0, 1.5, 4]) + 2.8e-5 * np.cos(1.83 * phase + [0, 2, 4])
    soundfile.write(tmp_path / "a.wav", _rng.normal(values, noise), RATE, "PCM_24")
    _, rows, _ = locate(tmp_path / "a.wav", "--engine", "float")
    assert [round(float(r["frequency_hz"]) / 1e4) for r in rows if r["valid"] == "1"] == [8, 29] * 4
    assert "rounding to the 14-bit ADC has lost" in locate(tmp_path / "a.wav")[2]
