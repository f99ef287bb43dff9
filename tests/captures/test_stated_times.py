"""Times that a file states are applied or refused, and a guess decides nothing."""

import numpy as np
import pytest
from cdflib import cdfepoch, cdfwrite

from tridoa.captures import open_capture

NOON = np.datetime64("2024-03-01T12:00", "ns")
MIDNIGHT = np.datetime64("2017-01-01", "ns")  # after a leap second


def test_doubtful_seconds_are_refused_or_mentioned(csv, read, refused, signal, caplog):
    steps = np.arange(len(signal))
    refused(csv("Time,x,y,z", 2024.2 + steps / 213 / 31557600, signal), "no unit of time")
    read(csv("Time,x,y,z", steps / 80e6, signal))
    assert "seconds" not in caplog.text
    read(csv("Time,x,y,z", steps / 80, signal))
    assert "taken to be in seconds" in caplog.text


def test_a_date_needs_an_epoch(csv, read, signal, caplog):
    stamps = [f"{3792139200 + n // 1000}.{n % 1000:03}" for n in range(len(signal))]
    found = read(csv("Timestamp,x,y,z", stamps, signal))
    assert found.rate == 1000 and found.about.start_time is None and "no epoch" in caplog.text
    assert read(csv("t (s since 1904-01-01),x,y,z", stamps, signal)).about.start_time == NOON


@pytest.mark.parametrize("first", [0.5, 61.5, 45352.5, 60370.5, 739312.5, 2460371.0])
@pytest.mark.parametrize("rate", [213, 8, 1000])
def test_days_are_not_taken_for_seconds(csv, read, refused, signal, first, rate):
    days = np.char.mod("%.15g", first + np.arange(len(signal)) / rate / 86400)
    refused(csv("Time,x,y,z", days, signal), "no unit of time")
    assert read(csv("Time,x,y,z", days, signal), sample_rate_hz=rate).rate == rate
    assert read(csv("Time (days),x,y,z", days, signal)).rate == pytest.approx(rate, rel=1e-3)
    seconds = np.char.mod("%.15g", first + np.arange(len(signal)) / rate)
    assert read(csv("Time,x,y,z", seconds, signal)).rate == rate


@pytest.mark.parametrize(
    ("header", "start"),
    [
        ("Time (UTC+2),x,y,z", NOON),
        ("Time [GMT+02:00],x,y,z", NOON),
        ("Time,x,y,z\n(UTC+2),V,V,V", NOON),
        ("Time zone: UTC+2\nTime,x,y,z", NOON),
        ("Time zone,+02:00\nTime,x,y,z", NOON),
        ("Time (UTC + 2),x,y,z", NOON),
        ("Time (+02),x,y,z", NOON),
        ("Time (MSK),x,y,z", None),
        ("GPSTime,x,y,z", None),
        ("Time (EET),x,y,z", None),
        ("time_eet,x,y,z", None),
        ("Local time,x,y,z", None),
        ("Time system: GPS\nTime,x,y,z", None),
    ],
)
def test_a_zone_is_applied_or_leaves_no_date(csv, read, signal, header, start):
    stamps = NOON + np.timedelta64(2, "h") + np.arange(len(signal)).astype("m8[ms]")
    found = read(csv(header, stamps, signal))
    assert found.rate == 1000 and found.about.start_time == start


@pytest.mark.parametrize("form", ["text", "unix", "cdf", "sigmf", "given"])
def test_time_runs_on_through_a_leap_second(tmp_path, csv, read, signal, form, write_sigmf):
    ms, options = 2 * np.arange(len(signal)), {}  # from 23:59:59
    clock = ["2016-12-31T23:59:59", "2016-12-31T23:59:60", *(MIDNIGHT.astype("M8[s]") + range(3))]
    texts = [f"{clock[each // 1000]}.{each % 1000:03}Z" for each in ms]
    if form == "text":
        source = csv("time,x,y,z", texts, signal)
    elif form == "unix":
        source = csv("unix_time_ms,x,y,z", 1483228799000 + ms - 1000 * (ms >= 1000), signal)
    elif form == "cdf":
        first = cdfepoch.compute_tt2000([2016, 12, 31, 23, 59, 59, 0, 0, 0])
        with cdfwrite.CDF(source := tmp_path / "a.cdf") as file:
            about = {"Num_Elements": 1, "Rec_Vary": True, "Dim_Sizes": []}
            file.write_var(about | {"Variable": "Epoch", "Data_Type": 33}, {}, first + ms * 10**6)
            file.write_var(about | {"Variable": "E", "Data_Type": 2, "Dim_Sizes": [3]}, {}, signal)
    elif form == "sigmf":
        segments = [{"sample_start": n, "datetime": texts[n]} for n in (0, 700, 1100)]
        source = write_sigmf(tmp_path / "a", signal, segments)
    else:
        source, options = signal, {"sample_rate_hz": 500, "start_time": texts[0]}
    assert not read(source, **options).gaps
    with open_capture(source, **options) as capture:
        seconds, dates = capture.times([0, 750, 1250])
    assert seconds == pytest.approx([0, 1.5, 2.5])
    assert (dates - MIDNIGHT).astype(int).tolist() == [-(10**9), -1, 5 * 10**8]
