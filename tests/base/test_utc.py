"""Dates, zones and leap seconds."""

import numpy as np
import pytest
from cdflib import cdfepoch
from hypothesis import given
from hypothesis import strategies as st

from tridoa.base import utc


@given(st.integers(-(2**62), 2**62), st.integers(-12, 12))
def test_iso_times_keep_their_nanoseconds(unix, zone):
    time = np.datetime64(unix, "ns")
    count = utc.parse(f"{time + np.timedelta64(zone, 'h')}{zone:+03}:00")
    assert count == utc.continuous(time) and utc.dates(count) == time


@pytest.mark.parametrize("date", [(1972, 6, 30), (1998, 12, 31), (2015, 6, 30), (2016, 12, 31)])
def test_a_leap_second_lasts_one_second(date):
    day = np.datetime64("{}-{:02}-{:02}".format(*date))
    texts = [f"{day}T23:59:59.5", f"{day}T23:59:60.5Z", f"{day + 1}T02:00:00.5+02:00"]
    counts = np.array([utc.parse(text) for text in texts])
    assert np.diff(counts).tolist() == [utc.SECOND] * 2
    assert utc.dates(counts)[1] == np.datetime64(f"{day}T23:59:59.999999999")
    tt2000 = cdfepoch.compute_tt2000([*date, 23, 59, 60, 500, 0, 0])
    assert counts[1] - utc.parse("2000-01-01T11:58:55.816") == tt2000


def test_a_zone_in_a_label_applies_or_leaves_no_date():
    def noon(label):
        return utc.parse("1 Mar 2024 12:00", utc.zone_of(label))

    assert noon("Time (UTC+2)") == noon("time [GMT+02:00]") == utc.parse("2024-03-01T10:00")
    assert noon("START TIME") == noon("time_utc") == noon("Date/time") == noon("Date/Time")
    assert noon("Date/Time") == utc.parse("2024-03-01T12:00")
    for label in ("Time (CET)", "gps_time", "Local time", "t (Europe/Oslo)", "Time (UTC+5.5)"):
        assert noon(label) is None
