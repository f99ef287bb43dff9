"""What a file states, would change its rows and is not applied, is refused by name."""

import h5py
import numpy as np
import pytest

from tridoa.config.instrument import Instrument

RATE = {"sample_rate_hz": 1e6}


@pytest.mark.parametrize(
    "setting",
    [
        "Gain,1,2,1",
        "gain_x = 1\ngain_y = 2",
        "Deskew (ns),0,0,3",
        "Invert,Off,On,Off",
        "Range,1,2,1",
        "Probe Atten,1,10,1",
        "phase_deg,0,12,0",
        "XOrg:,0,0,1e-5",
    ],
)
def test_what_differs_between_channels_and_is_not_applied_is_refused(csv, refused, signal, setting):
    refused(csv(f"{setting}\nx,y,z", signal), f"{setting[:4]}|not sampled together", **RATE)


@pytest.mark.parametrize(
    ("key", "cause"), [("gain", "differ in gain"), ("delay", "differ in delay"), ("t0", "together")]
)
def test_variables_that_differ_are_refused(tmp_path, refused, signal, key, cause):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values, own in zip("xyz", signal.T, (1, 1, 2), strict=True):
            file.create_dataset(name, data=values).attrs[key] = own
    refused(tmp_path / "a.h5", cause, **RATE)


def write_hdf5(folder, values, **attributes):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("data", data=values).attrs.update(attributes | {"fs": 1e6})
    return folder / "a.h5"


@pytest.mark.parametrize(
    ("key", "value", "harmless", "remedy"),
    [
        ("decimation", 8, 1, RATE),
        ("nyquist_zone", 2, 1, None),
        ("centre_frequency", 9.6e6, 2e5, {"instrument": Instrument(offset_hz=9e6)}),
        ("lo_frequency", 2e5, 0, {"instrument": Instrument(offset_hz=2e5)}),
        ("spectral_inversion", True, False, None),
        ("sideband", "LSB", "USB", None),
        ("input_range", [1, 2, 1], [-1, 1], None),
        ("axes", "z x y", "x y z", {"channels": "2,3,1"}),
        ("channel_map", [2, 0, 1], [0, 1, 2], {"channels": "2,3,1"}),
    ],
)
def test_what_would_change_the_rows_is_refused(
    tmp_path, read, refused, signal, key, value, harmless, remedy
):
    assert (read(write_hdf5(tmp_path, signal, **{key: harmless})).counts == signal).all()
    refused(path := write_hdf5(tmp_path, signal, **{key: value}), key)
    assert remedy is None or read(path, **remedy).rate == 1e6


def test_three_gains_beside_three_snapshots_are_refused(refused, signal):
    refused({"x": signal[:1536].reshape(3, -1, 3), "gain": [1, 2, 1]}, "differ in gain", **RATE)


def test_ranges_do_not_matter_to_volts(csv, read, signal, same_signal):
    same_signal(read(csv("Range,1,2,1\nx,y,z", signal / 7), **RATE).counts, signal)


def test_axes_stated_apart_from_the_names(tmp_path, csv, refused, signal):
    refused(csv("# CH1 = Ez\n# CH2 = Ex\n# CH3 = Ey\nCH1,CH2,CH3", signal), "Ez, Ex, Ey", **RATE)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for n, label in enumerate(["Ez", "Ex", "Ey"]):
            file.create_dataset(f"ch{n}", data=signal[:, n]).attrs["long_name"] = label
    refused(tmp_path / "a.h5", "long_name = Ez, Ex, Ey; order them with --channels", **RATE)


def test_an_extension_of_sigmf_is_a_statement(tmp_path, refused, signal, write_sigmf):
    path = write_sigmf(tmp_path / "a", signal, [])
    path.write_text(
        path.read_text().replace('"core:version"', '"rx:gain": [1, 2, 1], "core:version"')
    )
    refused(path, "differ in gain")


def test_variables_with_times_of_their_own_are_compared(tmp_path, refused, signal):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values, late in zip("xyz", signal.T, (0, 0, 1), strict=True):
            file[f"{name}/v"], file[f"{name}/time_us"] = values, np.arange(len(signal)) + late
    refused(tmp_path / "a.h5", "not sampled together")
