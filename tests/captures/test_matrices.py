"""Spectral matrices: every layout gives the same values, and faults are named."""

import h5py
import netCDF4
import numpy as np
import pytest
from cdflib import cdfepoch, cdfwrite

from tridoa import TridoaError
from tridoa.captures import open_matrices

_FIELDS = np.random.default_rng(0).normal(size=(4, 5, 3, 8, 2)).view(complex)[..., 0]
MATRICES = _FIELDS @ _FIELDS.conj().swapaxes(2, 3) / 8
HERTZ = np.array([1e6, 1.5e6, 4e6, 9e6, 25e6])
PLAIN = {"matrices": MATRICES, "frequency_hz": HERTZ, "average": 8, "time_s": np.arange(4) + 7.5}


def read(source, **options):
    with open_matrices(source, **options) as found:
        blocks = list(found.blocks(10))
    assert [block.start for block in blocks] == [0, 2]
    return found, *(np.concatenate(each) for each in [*zip(*blocks, strict=True)][1:])


def test_an_archive_and_a_mapping(tmp_path):
    np.savez(tmp_path / "a.npz", **PLAIN)
    for source in (tmp_path / "a.npz", PLAIN, np.load(tmp_path / "a.npz")):
        found, matrices, missing = read(source, start_time="2024-03-01T12:00")
        assert np.allclose(matrices, MATRICES) and not missing.any()
        assert (found.frequency_hz == HERTZ).all() and (found.average == np.full((4, 5), 8)).all()
        assert found.time_s.tolist() == [7.5, 8.5, 9.5, 10.5]
        assert found.time_utc[3] == np.datetime64("2024-03-01T12:00:03")


def test_waveforms_are_left_alone(tmp_path, signal):
    np.savez(tmp_path / "a.npz", e=signal, response=np.eye(3))
    for source in (tmp_path / "a.npz", tmp_path / "a.csv", signal):
        assert open_matrices(source) is None


def test_frequencies_rise_and_labels_give_the_order():
    turned = MATRICES[:, ::-1][..., [2, 0, 1], :][..., [2, 0, 1]]
    changes = {"matrices": turned, "frequency_hz": HERTZ[::-1], "average": [5, 4, 3, 2, 1]}
    found, matrices, _ = read(PLAIN | changes | {"labels": ["Ez", "Ex", "Ey"]})
    assert np.allclose(matrices, MATRICES) and found.average[0].tolist() == [1, 2, 3, 4, 5]


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/asm"], file["run/freq_mhz"] = MATRICES, HERTZ / 1e6
        file["run/time"] = [f"2016-12-31T23:59:{s}" for s in (58, 59, 60)] + ["2017-01-01T00:00:00"]
        file.attrs["average"] = 8


def write_netcdf(path):
    with netCDF4.Dataset(path, "w") as file:
        for name, size in {"time": 4, "nu": 5, "i": 3, "j": 3, "part": 2}.items():
            file.createDimension(name, size)
        file.createVariable("asm", "f8", [*file.dimensions])[:] = MATRICES[..., None].view(float)
        file.createVariable("nu", "f8", "nu")[:] = HERTZ / 1e3
        file.createVariable("time", "i4", "time")[:] = range(4)
        file["nu"].units, file["time"].units = "kHz", "seconds since 2024-01-01"
        file["asm"].average = 8


def write_cdf(path):
    epochs = cdfepoch.compute_tt2000([2016, 12, 31, 23, 59, 58, 0, 0, 0]) + np.arange(4) * 10**9
    arrays = {"Epoch": epochs, "asm_re": MATRICES.real, "asm_im": MATRICES.imag}
    arrays |= {"FREQUENCY": np.tile(HERTZ, (4, 1)), "average": np.full(4, 8.0)}
    with cdfwrite.CDF(path, {"Majority": "row_major"}) as file:
        for name, values in arrays.items():
            layout = {"Variable": name, "Data_Type": 33 if name == "Epoch" else 45}
            layout |= {"Num_Elements": 1, "Rec_Vary": True, "Dim_Sizes": [*values.shape[1:]]}
            file.write_var(layout, {"UNITS": "Hz"} if name == "FREQUENCY" else {}, values.copy())


@pytest.mark.parametrize(
    ("name", "write", "variable"),
    [
        ("a.h5", write_hdf5, "asm"),
        ("a.nc", write_netcdf, "asm"),
        ("a.cdf", write_cdf, "asm_im,asm_re"),
    ],
)
def test_formats(tmp_path, name, write, variable):
    write(tmp_path / name)
    found, matrices, _ = read(tmp_path / name, variable=variable)
    assert np.allclose(matrices, MATRICES) and np.allclose(found.frequency_hz, HERTZ)
    assert found.time_s.tolist() == [0, 1, 2, 3] and found.start_time is not None


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e31, -50])
def test_a_spoilt_matrix_is_missing(value):
    spoilt = MATRICES.copy()
    spoilt[3, 1, 2, 2] = value
    _, matrices, missing = read(PLAIN | {"matrices": spoilt})
    assert np.argwhere(missing).tolist() == [[3, 1]] and not matrices[3, 1].any()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"matrices": MATRICES[..., :2, :2]}, "must have shape"),
        ({"matrices": MATRICES[:0]}, "no records"),
        ({"matrices": MATRICES.real}, "must be complex"),
        ({"matrices": np.triu(MATRICES)}, "not Hermitian"),
        ({"frequency_hz": None}, "one array frequency_hz"),
        ({"frequency_hz": None, "frequency": HERTZ}, "no unit"),
        ({"frequency_hz": HERTZ[1:]}, "must hold 5 numbers"),
        ({"frequency_hz": HERTZ * [1, 1, np.nan, 1, 1]}, "finite"),
        ({"frequency_hz": np.ones(5)}, "distinct"),
        ({"frequency_hz": np.outer([1, 1, 1, 2], HERTZ)}, "change with time"),
        ({"average": None}, "--average"),
        ({"average": 0}, "1 or more"),
        ({"average": "many"}, "1 or more"),
        ({"average": [1, 2]}, "one number"),
        ({"time_s": [0, 1]}, "a time for each"),
        ({"time_s": [0, 2, 1, 3]}, "backwards"),
        ({"time_s": [0, 1, np.nan, 3]}, "finite"),
        ({"gain": [1, 2, 1]}, "differ in gain"),
    ],
)
def test_faults_are_named(changes, cause):
    with pytest.raises(TridoaError, match=cause):
        read({key: value for key, value in (PLAIN | changes).items() if value is not None})
