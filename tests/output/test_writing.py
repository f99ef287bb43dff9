"""Each format, read back with the libraries that users have."""

import os
import resource
import tracemalloc
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import cdflib
import netCDF4
import numpy as np
import pytest
import xarray
from cdflib.xarray import cdf_to_xarray

from tridoa import ROW, TridoaError
from tridoa.base import utc
from tridoa.base.files import output_file
from tridoa.output.writing import open_table
from tridoa.results.columns import About
from tridoa.results.rows import ROWS
from tridoa.survey.clustering import EMITTERS

START = np.datetime64("2016-12-31T23:59:58.123456789")  # a leap second follows
ABOUT = About(START, {"engine": "fixed", "average": 4, "source": "mätning µ.npy"})


def table(count, layout=ROWS):
    rng, lines = np.random.default_rng(0), np.zeros(count, layout.dtype)
    for name in layout.names:
        if layout.is_stamp(name):
            lines[name] = START + np.arange(count) * np.timedelta64(700_000_001, "ns")
        else:
            lines[name] = rng.uniform(0, min(layout.columns[name].high + 1, 256), count)
    lines["size_deg"][::2] = np.nan
    return lines


def written(path, lines, layout=ROWS, about=ABOUT):
    with open_table(path, layout, about) as write:
        for block in np.array_split(lines, 5):
            write(block)
    return path


@pytest.mark.parametrize(("layout", "engine"), [(ROWS, "netcdf4"), (EMITTERS, "h5netcdf")])
def test_xarray_opens_netcdf_with_its_units_and_times(tmp_path, layout, engine):
    lines = table(90_000, layout)
    with xarray.open_dataset(written(tmp_path / "a.nc", lines, layout), engine=engine) as found:
        for name in layout.names:
            if layout.is_stamp(name):
                assert abs(found[name].values - lines[name]).max() <= np.timedelta64(1, "ns")
            else:
                np.testing.assert_array_equal(found[name], lines[name])
                assert found[name].attrs["units"] and found[name].attrs["long_name"]
        assert found["azimuth_deg"].attrs["units"] == "degree"
        assert layout.clock[1] in found.coords
        assert ABOUT.settings.items() <= found.attrs.items()


def test_netcdf4_reads_the_times_and_the_flags(tmp_path):
    with netCDF4.Dataset(written(tmp_path / "a.nc", table(3))) as found:
        time, flags = found["time_utc"], found["flags"]
        assert str(netCDF4.num2date(time[1], time.units)) == "2016-12-31 23:59:58.823457"
        assert flags.flag_masks[flags.flag_meanings.split().index("linear")] == 8


@pytest.mark.parametrize("layout", [ROWS, EMITTERS], ids=lambda layout: layout.name)
def test_cdflib_reads_a_cdf_with_istp_attributes(tmp_path, layout):
    lines = table(9, layout)
    found = cdflib.CDF(written(tmp_path / "a.cdf", lines, layout))
    assert [path.name for path in tmp_path.iterdir()] == ["a.cdf"]
    epochs = found.varget("Epoch")
    np.testing.assert_array_equal(cdflib.cdfepoch.to_datetime(epochs), lines[layout.clock[1]])
    assert np.diff(epochs).max() == 1_700_000_001
    for name in layout.names:
        if not layout.is_stamp(name):
            about = found.varattsget(name)
            expected = np.nan_to_num(lines[name], nan=about["FILLVAL"])
            np.testing.assert_array_equal(found.varget(name), expected)
            assert about["DEPEND_0"] == "Epoch" and about["VALIDMIN"] < about["VALIDMAX"]
    assert found.varattsget("frequency_hz")["UNITS"] == "Hz"
    assert found.globalattsget()["Logical_file_id"] == [f"tridoa_l2_{layout.name}s_20161231_v01"]
    assert found.globalattsget()["average"] == ["4"]


def test_a_cdf_becomes_a_dataset_along_its_epoch(tmp_path):
    found = cdf_to_xarray(str(written(tmp_path / "a.cdf", table(4))), fillval_to_nan=True)
    assert found["size_deg"].dims == ("Epoch",)
    assert np.isnan(found["size_deg"].values).tolist() == [True, False, True, False]


@pytest.mark.parametrize("count", [0, 1])
def test_an_undated_table_of_few_rows_has_no_invented_time(tmp_path, count):
    lines, about = table(count), About(None, {})
    with xarray.open_dataset(written(tmp_path / "a.nc", lines, about=about)) as found:
        assert found.sizes == {"row": count} and "time_utc" not in found
    found = cdflib.CDF(written(tmp_path / "a.cdf", lines, about=about))
    assert "not a date" in found.varattsget("Epoch")["CATDESC"]
    assert found.varattsget("time_s")["DEPEND_0"] == "Epoch"
    if count:
        assert found.varget("Epoch") == round(lines["time_s"][0] * 1e9)
    assert found.varinq("azimuth_deg").Last_Rec == count - 1
    assert len(written(tmp_path / "a.csv", lines).read_text().splitlines()) == 1 + count


def read(path):
    """The column `start_sample`, if every column is as long."""
    if path.suffix == ".csv":
        lines = path.read_text().splitlines(keepends=True)
        assert all(line.endswith("\n") for line in lines)
        return [int(line.split(",")[0]) for line in lines[1:]]
    found = xarray.load_dataset(path) if path.suffix == ".nc" else cdf_to_xarray(str(path))
    assert len(found["size_deg"]) == len(found["start_sample"])
    return found["start_sample"].values.tolist()


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["a.csv", "a.nc", "a.cdf"])
def test_a_live_table_can_be_read_after_every_block(tmp_path, name):
    path, lines = tmp_path / name, table(700)
    with open_table(path, ROWS, ABOUT, live=True) as write, ExitStack() as readers:
        for start, stop in pairwise([0, 3, 128, 129, 600, 700]):
            write(lines[start:stop])
            assert read(path) == lines["start_sample"][:stop].tolist()
            if name == "a.nc":
                readers.enter_context(xarray.open_dataset(path))
    assert [*tmp_path.iterdir()] == [path]
    plain = written(tmp_path / f"plain{path.suffix}", lines)
    if name == "a.nc":
        assert xarray.load_dataset(path, engine="h5netcdf").identical(xarray.load_dataset(plain))
    elif name == "a.cdf":
        assert cdf_to_xarray(str(path)).equals(cdf_to_xarray(str(plain)))


@pytest.mark.parametrize("name", ["a.csv", "a.nc", "a.cdf"])
def test_a_live_table_keeps_every_block_that_it_took_before_the_disk_filled(tmp_path, name):
    lines, taken = table(2000), 0
    with pytest.raises(OSError, match="too large"), room_for(100_000):
        with open_table(tmp_path / name, ROWS, ABOUT, live=True) as write:
            for block in np.split(lines, 40):
                write(block)
                taken += len(block)
    assert taken >= 300 and read(tmp_path / name) == lines["start_sample"][:taken].tolist()


@pytest.mark.parametrize("name", ["a.nc", "a.cdf"])
def test_a_live_table_is_whole_between_any_two_writes(tmp_path, name, monkeypatch):
    """As a run that is killed there would leave it."""
    path, lines, pwrite, seen = tmp_path / name, table(140), os.pwrite, []

    def spied(*args):
        seen.append(path.read_bytes())
        return pwrite(*args)

    with open_table(path, ROWS, ABOUT, live=True) as write:
        write(lines[:120])
        monkeypatch.setattr(os, "pwrite", spied)
        write(lines[120:])
    for state in seen[::-9]:
        path.write_bytes(state)
        assert read(path) == lines["start_sample"][:120].tolist()


@pytest.mark.parametrize(
    ("name", "room"), [("a.nc", 10**5), ("a.nc", 12 * 10**6), ("a.cdf", 10**5)]
)
def test_a_full_disk_is_an_error_that_names_the_output(tmp_path, name, room):
    lines = table(70_000)
    with pytest.raises(TridoaError, match=f"cannot write .*{name}: File too large"), room_for(room):
        with output_file(tmp_path / name, "rows") as file, open_table(file, ROWS, ABOUT) as write:
            write(lines)
            write(lines)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("suffix", [".nc", ".cdf"])
def test_names_need_not_be_utf_8(tmp_path, suffix, live):
    name = os.fsdecode(b"m\xe4tning")
    (tmp_path / name).mkdir()
    path = tmp_path / name / f"{name}{suffix}"
    with open_table(path, ROWS, About(START, {"source": name}), live=live) as write:
        write(table(2))
    assert len(read(path.rename(tmp_path / f"plain{suffix}"))) == 2


@pytest.mark.parametrize("name", ["a.nc", "a.cdf"])
def test_rows_are_not_held_in_memory(tmp_path, name):
    block = np.zeros(10_000, ROW)
    tracemalloc.start()
    with open_table(tmp_path / name, ROWS, About(None, {})) as write:
        for _ in range(80):
            write(block.copy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * block.nbytes / 3


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.h5", "rows.csv.gz", "rows.json"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    with pytest.raises(TridoaError, match=r"use \.csv, \.nc or \.cdf"):
        written(tmp_path / name, table(1))


def test_a_cdf_counts_on_through_a_leap_second(tmp_path):
    lines, start = table(5), np.datetime64("2016-12-31T23:59:59.25", "ns")
    lines["time_s"] = np.arange(5) / 2
    lines["time_utc"] = utc.dates(utc.continuous(start) + np.arange(5) * 500_000_000)
    path = written(tmp_path / "a.cdf", lines, about=About(start, {}))
    assert (np.diff(cdflib.CDF(path).varget("Epoch")) == 500_000_000).all()


def test_a_closed_standard_output_is_named(monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    with pytest.raises(TridoaError, match="standard output is closed"):
        written(None, table(5))
