"""The time of each sample, through gaps and snapshots."""

import json
from datetime import datetime, timedelta, timezone

import h5py
import numpy as np
import pytest
from cdflib import cdfepoch, cdfwrite

from tridoa.captures import open_capture

START = np.datetime64("2024-03-01T12:00:00.123456789")
NS = np.timedelta64(1, "ns")


def times(source, samples, **options):
    with open_capture(source, **options) as capture:
        seconds, utc = capture.times(samples)
    return np.rint(seconds * 1e9).tolist(), utc


def test_a_start_time_is_utc_unless_it_names_a_zone(signal, refused):
    noon, rate = np.datetime64("2024-03-01T12:00"), {"sample_rate_hz": 80e6}
    east = datetime(2024, 3, 1, 13, tzinfo=timezone(timedelta(hours=1)))
    for start in ("2024-03-01T12:00:00Z", "2024-03-01 07:00-05:00", east, noon):
        assert times(signal, [80], start_time=start, **rate)[1] == noon + 1000 * NS
    assert np.isnat(times(signal, [80], **rate)[1])
    for start in ("01/03/2024", "2024-13-01", "9999-01-01", "noon"):
        refused(signal, "ISO 8601", start_time=start, **rate)


@pytest.mark.parametrize("separator", ["T", " ", ","])
def test_iso_stamps_at_80_megasamples(tmp_path, signal, separator):
    since = np.rint(np.arange(2048) * 12.5).astype(int) + 7_000_000_001 * (np.arange(2048) >= 1024)
    stamps = [str(time).replace("T", separator) for time in START + since * NS]
    lines = [f"{stamp},{a},{b},{c}\n" for stamp, (a, b, c) in zip(stamps, signal, strict=True)]
    (tmp_path / "x.csv").write_text("".join(lines))
    elapsed, utc = times(tmp_path / "x.csv", [0, 512, 1024, 1536])
    assert elapsed == since[::512].tolist() and (utc == START + since[::512] * NS).all()
    assert open_capture(tmp_path / "x.csv").sample_rate_hz == 80e6


@pytest.mark.parametrize(
    ("date", "known"),
    [("1 Mar 2024", True), ("01.03.2024", True), ("01/03/2024", False), ("", False)],
)
def test_dates_in_other_forms_are_used_unless_in_doubt(tmp_path, signal, date, known):
    lines = [f"{date} 12:00:0{n / 250:.3f},{a},{b},{c}\n" for n, (a, b, c) in enumerate(signal)]
    (tmp_path / "x.csv").write_text("".join(lines))
    elapsed, utc = times(tmp_path / "x.csv", [250])
    assert elapsed == [1e9]
    assert utc[0] == np.datetime64("2024-03-01T12:00:01") if known else np.isnat(utc[0])


def test_a_lecroy_sequence(tmp_path, signal):
    header = "LECROYWR1,1,Waveform\nSegments,2,SegmentSize,1024\n"
    header += "Segment,TrigTime,TimeSinceSegment1\n#1,01-Jan-2024 10:00:00,0\n"
    header += "#2,01-Jan-2024 10:00:07,7.25\nTime,Ampl"
    for n in range(3):
        table = np.column_stack([np.arange(2048) % 1024 * 1e-8 - 2e-6, signal[:, n]])
        np.savetxt(tmp_path / f"C{n + 1}.csv", table, "%.7g", ",", header=header, comments="")
    assert times(tmp_path / "C1.csv", [512, 1024])[0] == [5120, 7.25e9]


def test_an_index_that_jumps_moves_the_time(signal):
    index = np.arange(2048) + 5000 * (np.arange(2048) >= 1000)
    assert times(np.column_stack([index, signal]), [1024], sample_rate_hz=1e6)[0] == [6_024_000]


@pytest.mark.parametrize(
    ("name", "stamps", "attributes"),
    [
        ("time", lambda ns: ns, {"units": f"nanoseconds since {START}"}),
        ("unix_time_ns", lambda ns: ns + START.astype(int), {}),
        ("t", lambda ns: ns / 1e9 - 5, {"start_time": f"{START}Z"}),
    ],
)
def test_time_arrays(tmp_path, signal, name, stamps, attributes):
    since = 1000 * np.arange(2048) + 3_000_000_007 * (np.arange(2048) >= 1000)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["e"], file[name] = signal, stamps(since)
        (file[name] if "units" in attributes else file).attrs.update(attributes)
    elapsed, utc = times(tmp_path / "x.h5", [0, 1024])
    assert elapsed == since[::1024].tolist() and (utc == START + since[::1024] * NS).all()


@pytest.mark.parametrize(("kind", "parts"), [(31, 7), (33, 9)])
def test_cdf_snapshots_keep_their_epochs(tmp_path, read, signal, kind, parts):
    dates = [(2016, 12, 31, 23, 59, 0), (2016, 12, 31, 23, 59, 1), (2017, 1, 1, 0, 4, 0)]
    epochs = cdfepoch.compute([[*date, 123, 456, 789][:parts] for date in dates])
    with cdfwrite.CDF(tmp_path / "x.cdf") as cdf:
        about = {"Num_Elements": 1, "Rec_Vary": True}
        cdf.write_var(about | {"Variable": "Epoch", "Data_Type": kind, "Dim_Sizes": []}, {}, epochs)
        field = about | {"Variable": "E", "Data_Type": 2, "Dim_Sizes": [512, 3]}
        cdf.write_var(field, {"DEPEND_0": "Epoch"}, signal[:1536].reshape(3, 512, 3))
    elapsed, utc = times(tmp_path / "x.cdf", [0, 512, 1024], sample_rate_hz=1e6)
    assert elapsed == [0, 1e9, 301e9 if kind == 33 else 300e9]  # TT2000 counts the leap second
    fraction = "123456789"[: 3 * parts - 18]
    assert (utc == [np.datetime64(f"{datetime(*d).isoformat()}.{fraction}") for d in dates]).all()


def test_snapshots_with_no_times_have_no_date_after_the_first(signal, caplog):
    options = {"sample_rate_hz": 1e6, "start_time": START}
    elapsed, utc = times(signal.reshape(2, 1024, 3), [0, 1024], **options)
    assert elapsed == [0, 1_024_000] and utc[0] == START and np.isnat(utc[1])
    assert "does not time its gaps" in caplog.text


@pytest.mark.parametrize(("offset", "first"), [(0, 0), (9000, 9000), (9000, 0), (100, 0)])
def test_sigmf_segments(tmp_path, read, signal, offset, first):
    segments = [
        {"core:sample_start": first, "core:datetime": f"{START}Z"},
        {"core:sample_start": first + 600, "core:datetime": f"{START + 300_000_000_001 * NS}Z"},
        {"core:sample_start": first + 1100, "core:global_index": first + 1300},
    ]
    about = {"datatype": "ri16_le", "num_channels": 3, "sample_rate": 1e6, "offset": offset}
    about = {f"core:{key}": value for key, value in (about | {"version": "1.2.0"}).items()}
    path = tmp_path / "x.sigmf-meta"
    path.write_text(json.dumps({"global": about, "captures": segments, "annotations": []}))
    signal.tofile(tmp_path / "x.sigmf-data")
    assert read(path).gaps == [2, 4]
    elapsed, utc = times(path, [0, 700, 1100])
    assert elapsed == [0, 300_000_100_001, 300_000_700_001]
    assert (utc == START + np.int64(elapsed) * NS).all()


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("unix_time", "1709294400.{:09d}"),
        ("Unix Time", '"1,709,294,400.{:09d}"'),
        ("unix_timestamp (ns)", "1709294400{:09d}"),
    ],
)
def test_unix_times_in_text_keep_every_digit(tmp_path, read, signal, name, form):
    stamps = 123456789 + 10 * np.arange(len(signal)) + 30 * (np.arange(len(signal)) > 1100)
    rows = [f"{form.format(t)},{x},{y},{z}" for t, (x, y, z) in zip(stamps, signal, strict=True)]
    (path := tmp_path / "a.csv").write_text("\n".join([f"{name},Ex,Ey,Ez", *rows]))
    found = read(path)
    assert (found.rate, found.gaps) == (100e6, [4])
    assert (times(path, [0, 2000])[1] == START + np.array([0, 20030]) * NS).all()


@pytest.mark.parametrize("rate", [1e6, 1.5e6, 2e6])
def test_the_rounding_of_floating_point_stamps_is_no_gap(tmp_path, read, signal, rate):
    index = np.arange(len(signal)) + 3 * (np.arange(len(signal)) > 1100)
    np.savez(tmp_path / "a.npz", x=signal, fs=rate, unix_time=1709294400 + index / rate)
    assert read(tmp_path / "a.npz").gaps == [4]


def test_stamps_too_coarse_for_the_rate_are_mentioned(tmp_path, read, signal, caplog):
    for start, is_coarse in ((0, False), (5, True)):
        time = np.float32(start + np.arange(len(signal)) / 80e6)
        np.savez(tmp_path / "a.npz", x=signal, time=time)
        read(tmp_path / "a.npz")
        assert ("give --sample-rate" in caplog.text) == is_coarse


def test_snapshots_dated_in_text_and_one_with_no_date(tmp_path, signal, caplog):
    snapshots, dates = signal.reshape(4, 512, 3), START + np.array([0, 1, 300, 301], "m8[s]")
    path, starts = tmp_path / "a.npz", 512 * np.arange(4)
    np.savez(path, x=snapshots, fs=1e6, time=dates.astype(str))
    assert (times(path, starts)[1] == dates).all()
    dates[2] = "NaT"
    np.savez(path, x=snapshots, fs=1e6, time=dates)
    assert np.array_equal(times(path, starts)[1], dates, equal_nan=True)
    assert "1 snapshot(s) have no time" in caplog.text


def test_a_start_time_is_read_whole_or_mentioned(tmp_path, read, signal, caplog):
    def start(text):
        np.savetxt(tmp_path / "a.csv", signal, "%d", ",", header=f"Start time: {text}")
        return read(tmp_path / "a.csv", sample_rate_hz=1e6).about.start_time

    assert start("2024-03-01T13:00:00,123456789+01:00") == START
    assert start("2024-03-01 13:00:00 CET") is None
    assert "give --start-time" in caplog.text
