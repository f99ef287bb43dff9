"""The formats that hold named arrays: npz, HDF5 and CDF."""

import h5py
import numpy as np
import pytest
from cdflib import cdfwrite
from hypothesis import given
from hypothesis import strategies as st

from tridoa.captures import open_capture
from tridoa.captures.arrays import from_stored, in_memory

RATE = {"sample_rate_hz": 1e6}
CDF_TYPES = {"int16": 2, "float32": 21, "float64": 22, "int64": 33}  # 33 is TT2000


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_with_one_likely_array(tmp_path, read, signal, save):
    others = {"spectrogram": np.ones((300, 128)), "response": np.eye(3), "notes": np.array([{}])}
    save(tmp_path / "x.npz", samples=signal, sample_rate_hz=8e7, **others)
    got = read(tmp_path / "x.npz")
    assert (got.counts == signal).all() and got.rate == 8e7


def test_several_candidates_are_listed(tmp_path, read, refused, signal):
    path = tmp_path / "x.npz"
    np.savez(path, electric=signal, magnetic=-signal, fs_khz=48)
    refused(path, r"electric \[2048, 3\], magnetic \[2048, 3\]; choose one with --variable")
    refused(path, "no variable 'e'; there are electric", variable="e")
    got = read(path, variable="Magnetic")
    assert (got.counts == -signal).all() and got.rate == 48000


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("t_unix", lambda n: 1.2e9 + n / 8),
        ("time_ms", lambda n: n * 125),
        ("when", lambda n: np.datetime64("2024-01-01") + n * np.timedelta64(125, "ms")),
    ],
)
def test_time_stamps_give_the_rate_and_the_gaps(tmp_path, read, signal, name, stamps):
    index = np.arange(len(signal))
    index += (index >= 300) + 1000 * (index >= 1024) - 50 * (index >= 1800)
    np.savez(tmp_path / "x.npz", b=signal, **{name: stamps(index)})
    got = read(tmp_path / "x.npz")
    assert got.rate == 8 and got.gaps == [1, 7] and (got.counts == signal).all()


def test_a_variable_for_each_antenna(tmp_path, read, refused, signal):
    path, (x, y, z) = tmp_path / "x.npz", signal.T
    np.savez(path, ez=z, ex=x, ey=y, time=np.arange(len(x)) / 50)
    got = read(path)
    assert (got.counts == signal).all() and got.rate == 50
    assert (read(path, variable="ey,ex,ez").counts == signal[:, [1, 0, 2]]).all()
    refused(path, "2 channels", variable="time,ex,ey")
    np.savez(path, u=x, v=y, w=z, monitor=x // 2)
    refused(path, "u, v, w, monitor.*--channels", **RATE)
    assert (read(path, channels="u,v,w", **RATE).counts == signal).all()


def test_rates_that_disagree_are_not_chosen_between(tmp_path, read, refused, signal):
    path = tmp_path / "x.npz"
    np.savez(path, e=signal, fs=100, dt=0.02)
    refused(path, "both 50 and 100 Hz")
    assert read(path, sample_rate_hz=50).rate == 50
    np.savez(path, e=signal, fs=100, t=np.arange(len(signal)) / 25)
    refused(path, "100 Hz, but t steps at 25 Hz")


def test_hdf5_attributes(tmp_path, read, refused, signal):
    path, stored = tmp_path / "x.h5", signal.copy()
    stored[700, 1] = -32768
    with h5py.File(path, "w") as file:
        data = file.create_dataset("run 1/adc", data=stored, compression="gzip")
        data.attrs["_FillValue"] = np.int16(-32768)
        file["run 1"].attrs["SampleRate"] = 2.5e6
    got = read(path)
    assert got.rate == 2.5e6 and got.gaps == [2] and not got.clipped
    assert (got.counts[701:] == signal[701:]).all()
    path.write_bytes(path.read_bytes()[:-600])
    refused(path, "truncated")


def test_hdf5_channels_with_scales_of_their_own(tmp_path, read, signal, same_signal):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        for n, gain in enumerate([1, 2, 4]):
            group = file.create_group(f"Waveforms/Channel {n + 1}")
            group[f"Channel {n + 1}Data"] = signal[:, n] * gain
            group.attrs.update(XInc=1e-9, YInc=1e-4 / gain)
    got = read(tmp_path / "x.h5")
    assert got.rate == 1e9
    same_signal(got.counts, signal)


def write_cdf(path, variables, compress=0, majority="row_major", epoch_type=33):
    with cdfwrite.CDF(path, {"Majority": majority}, delete=True) as cdf:
        for name, values in variables.items():
            kind = epoch_type if name == "Epoch" else CDF_TYPES[values.dtype.name]
            layout = {"Variable": name, "Data_Type": kind, "Num_Elements": 1, "Rec_Vary": True}
            layout |= {"Dim_Sizes": list(values.shape[1:]), "Compress": compress}
            attributes = {"VAR_TYPE": "support_data"}
            if name == "SAMPLING_RATE":
                attributes["UNITS"] = "Hz"
            elif name != "Epoch":
                attributes = {"VAR_TYPE": "data", "DEPEND_0": "Epoch"}
                attributes["FILLVAL"] = [-9999.0, "CDF_REAL4"]
            if majority == "column_major" and values.ndim == 3:  # cdflib writes as it is given
                values = values.swapaxes(1, 2).reshape(values.shape)
            cdf.write_var(layout, attributes, values if len(values) else None)
    return path


@pytest.mark.parametrize("compress", [0, 6])
@pytest.mark.parametrize("epoch_type", [31, 33])
def test_cdf_time_series(tmp_path, read, refused, signal, same_signal, compress, epoch_type):
    field = np.tile(signal, (4, 1)).astype(np.float32)
    field[260, 0] = -9999
    index = np.arange(len(field)) + 77 * (np.arange(len(field)) >= 7000)
    epoch = 6 * 10**17 + index * 125_000_000 if epoch_type == 33 else 6.3e13 + index * 125.0
    path = write_cdf(
        tmp_path / "x.cdf", {"Epoch": epoch, "B": field}, compress, epoch_type=epoch_type
    )
    got = read(path)
    assert got.rate == 8 and got.gaps == [1, 27] and not got.clipped
    same_signal(got.counts[512:], field[512:].astype(float))
    path.write_bytes(path.read_bytes()[:-6000])
    refused(path, "truncated")


def snapshots(signal, length, starts_s, rates_hz):
    return {
        "Epoch": (np.array(starts_s) * 10**9).astype(np.int64),
        "SAMPLING_RATE": np.array(rates_hz, np.float32),
        "EAC": signal[: length * len(starts_s)].reshape(-1, length, 3),
    }


@pytest.mark.parametrize("majority", ["row_major", "column_major"])
def test_cdf_snapshots(tmp_path, read, refused, signal, majority):
    path = tmp_path / "x.cdf"
    write_cdf(path, snapshots(signal, 512, [0, 300, 600, 900], [256] * 4), majority=majority)
    got = read(path)
    assert got.rate == 256 and (got.counts == signal).all() and not got.gaps
    refused(path, "without a gap for at most 512 .* --frame-length 512", frame=1024)


def test_only_snapshots_that_do_not_follow_on_are_gaps(tmp_path, read, signal):
    variables = snapshots(signal, 400, [0, 4, 100, 104, 200], [100] * 5)
    assert read(write_cdf(tmp_path / "x.cdf", variables)).gaps == [3, 6]


def test_snapshots_at_several_rates(tmp_path, read, refused, signal):
    path = write_cdf(tmp_path / "x.cdf", snapshots(signal, 512, [0, 9, 30, 39], [256, 4096] * 2))
    refused(path, "sampled at 256, 4096 Hz; choose one with --sample-rate")
    got = read(path, sample_rate_hz=4096)
    assert got.gaps == [0, 1, 4, 5] and (got.counts[512:1024] == signal[512:1024]).all()


def test_snapshots_with_a_variable_for_each_antenna(tmp_path, read, signal):
    variables = snapshots(signal, 512, [0, 300, 600, 900], [256] * 4)
    channels = np.moveaxis(variables.pop("EAC"), -1, 0)
    variables |= {
        name: lane.copy() for name, lane in zip(["Eu", "Ev", "Ew"], channels, strict=True)
    }
    got = read(write_cdf(tmp_path / "x.cdf", variables), variable="Eu,Ev,Ew")
    assert got.rate == 256 and (got.counts == signal).all()


def test_cdf_with_no_records(tmp_path, refused, signal):
    variables = snapshots(signal, 512, [], [])
    refused(write_cdf(tmp_path / "x.cdf", variables), "EAC has no records")


@given(
    length=st.integers(65, 90),
    ends=st.lists(st.integers(0, 325), min_size=2, max_size=2, unique=True),
)
def test_any_range_of_snapshots_reads_as_if_joined(length, ends):
    array = np.arange(5 * length * 3).reshape(5, length, 3)
    for stored in (array, array.swapaxes(1, 2)):
        got = from_stored(in_memory(stored)).read(min(ends), max(ends))
        assert np.array_equal(got, array.reshape(-1, 3)[min(ends) : max(ends)])


def test_a_background_may_have_another_format(tmp_path, read, refused, signal):
    signal.tofile(tmp_path / "a.bin")
    np.savez(tmp_path / "b.npz", sky=signal)
    np.save(tmp_path / "c.npy", signal)
    with open_capture(signal, sample_rate_hz=1e6) as like:
        assert (read(tmp_path / "b.npz", like=like, raw_type="int16").counts == signal).all()
        assert (read(tmp_path / "c.npy", like=like, variable="sky").counts == signal).all()
    for main, quiet in ((signal * 1e-5, signal), (signal, signal * 1e-5)):
        with open_capture(main, sample_rate_hz=1e6) as like:
            refused(quiet, "the background: it and the capture must both hold counts", like=like)


def test_one_compressed_chunk_fits_the_cache(tmp_path):
    values = np.zeros((3, 2**19), np.int16)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("e", data=values, chunks=(1, 2**19), compression="gzip")
    with open_capture(tmp_path / "x.h5", **RATE):
        opened = h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET)
        assert max(each.get_access_plist().get_chunk_cache()[1] for each in opened) >= values.nbytes
