"""Names that pair I with Q or order the channels, in files and in memory."""

import numpy as np
import pandas
import pytest
import xarray

from tridoa.config.instrument import Instrument

TUNED = {"sample_rate_hz": 2e6, "centre_frequency_hz": 9.6e6}


@pytest.fixture
def pairs(signal):
    return np.stack([signal, signal[::-1]], -1)


def save(path, header, table):
    np.savetxt(path, table, "%d", ",", header=header, comments="")
    return path


@pytest.mark.parametrize(
    "parts",
    [
        "I{},Q{}",
        "{}I,{}Q",
        "i{},q{}",
        "Re{},Im{}",
        "E{}Real,E{}Imag",
        "{}_real,{}_imaginary",
        "Re(E{}),Im(E{})",
        "E{} (I),E{} (Q)",
        "wire_{}_i (mV),wire_{}_q (mV)",
        "{} in-phase,{} quadrature",
    ],
)
def test_names_pair_the_columns_in_any_order(tmp_path, read, pairs, parts):
    names = np.array([parts.format(axis, axis).split(",") for axis in "xyz"]).ravel()
    expected = read(pairs, **TUNED).counts
    for order in ([0, 2, 4, 1, 3, 5], [5, 4, 1, 0, 3, 2]):
        path = save(tmp_path / "a.csv", ",".join(names[order]), pairs.reshape(-1, 6)[:, order])
        assert (read(path, **TUNED).counts == expected).all()


def test_names_that_contradict_their_places_are_refused(tmp_path, refused, pairs):
    path = save(tmp_path / "a.csv", "I north,I east,I up,Q N,Q E,Q U", pairs.reshape(-1, 6))
    refused(path, "cannot tell which of .* go together", **TUNED)


def test_a_stated_centre_serves_for_named_pairs(tmp_path, read, pairs):
    expected, table = read(pairs, **TUNED).counts, pairs.reshape(-1, 6)
    names = ["I1", "Q1", "I2", "Q2", "I3", "Q3"]
    text = save(tmp_path / "a.csv", "# fs = 2 MHz\n# fc = 9.6 MHz\n" + ",".join(names), table)
    np.savez(tmp_path / "six.npz", fs=2e6, fc=9.6e6, **dict(zip(names, table.T, strict=True)))
    np.savez(tmp_path / "two.npz", fs=2e6, fc=9.6e6, Q=pairs[..., 1], I=pairs[..., 0])
    for path in (text, tmp_path / "six.npz", tmp_path / "two.npz"):
        found = read(path)
        assert found.about.centre_frequency_hz == 9.6e6 and (found.counts == expected).all()
    mixed = {"channels": "I1,I2,I3", "instrument": Instrument(offset_hz=9.6e6)}
    assert (read(text, **mixed).counts == pairs[..., 0]).all()


def test_numbers_in_names_are_ordered_by_value(tmp_path, read, signal):
    path = save(tmp_path / "a.csv", "ch10,ch8,ch9", signal[:, [2, 0, 1]])
    assert (read(path, sample_rate_hz=1e6).counts == signal).all()


@pytest.mark.parametrize("form", ["fields", "pandas", "zoned", "dataset", "data array"])
def test_tables_in_memory_keep_their_names_and_times(read, signal, form):
    time = np.datetime64("2024-03-01T12:00", "ns") + np.arange(len(signal)).astype("m8[us]")
    coordinates = {"time": time, "axis": ["Ez", "Ex", "Ey"]}
    array = xarray.DataArray(signal[:, [2, 0, 1]], coordinates, ("time", "axis"))
    source = {
        "fields": np.asarray(array.to_pandas().to_records()),
        "pandas": array.to_pandas(),
        "zoned": array.to_pandas().tz_localize("UTC").tz_convert("+01:00"),
        "dataset": array.to_dataset("axis"),
        "data array": array,
    }[form]
    found = read(source)
    assert (found.counts == signal).all()
    assert (found.rate, found.about.start_time) == (1e6, time[0])


def test_tables_with_no_names_are_plain_arrays(read, signal):
    for source in (xarray.DataArray(signal), xarray.DataArray(signal).to_pandas()):
        assert (read(source, sample_rate_hz=1e6).counts == signal).all()


def test_tables_with_awkward_labels(read, signal):
    table = pandas.DataFrame
    shuffled = signal[:, [2, 0, 1]]
    for source in (
        table(signal, columns=["R", "T", "N"]),
        table(shuffled, columns=["Ez (V/m)", "Ex (V/m)", "Ey (V/m)"]),
        table(shuffled.T, index=["Ez", "Ex", "Ey"]),
    ):
        assert (read(source, sample_rate_hz=1e6).counts == signal).all()
    found = read(table(signal, index=np.datetime64("2024-01-01", "us") + np.arange(len(signal))))
    assert found.rate == 1e6 and (found.counts == signal).all()
