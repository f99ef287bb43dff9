from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tridoa
from tridoa.firmware.records import MEASURES, NO_SYNC, RECORD, find, pack, seal, shifted
from tridoa.results.flags import Flag

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_3 = 3 << 27


def packed(flags=0, count=1, **given):
    results = {name: np.ones(count, np.float32) for name in MEASURES}
    results["flags"] = np.full(count, 1.5 * 2**23 + flags, np.float32)
    return pack(results, **{"frame": 0, "frame_length": 256, "average": 1, "faults": 0} | given)


def test_bytes_become_rows():
    status = 1 << 31 | VERSION_3 | 1 << 24 | 1 << 21 | 1 << 8
    measures = 512.25, 10, -20, 0.5, 2047**2 / 20, 100, -1.01, 1.2, 0.25, 3
    record = np.array(
        [(3, status, *measures, 5, 2, NO_SYNC, 2**28, 189, 21, 0.5, -0.25, 0, 0)], RECORD
    )
    seal(record)
    (row,) = tridoa.decode(
        record.tobytes(),
        sample_rate_hz=80e6,
        frame_length=4096,
        first_hz=100e6,
        rails=(-2048, 2047),
        decimation=16,
    )
    expected = {
        "start_sample": 2**33 + 5,
        "frequency_hz": 100e6 + 5e6 + 512.25 * 80e6 / 65536,
        "azimuth_deg": 10,
        "elevation_deg": -20,
        "sigma_deg": 0.5,
        "power_dbfs": -10,
        "snr_db": 20,
        "circularity": -1,
        "polarisation_degree": 1,
        "valid": 1,
        "flags": 0,
        "systematic_deg": 0.25,
        "size_deg": 3,
        "crowded": 1,
        "other_azimuth_deg": 189,
        "other_elevation_deg": 21,
        "stokes_q": 0.5,
        "stokes_u": -0.25,
        "time_s": (2**33 + 5) / 80e6,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-8)
    assert {*expected, "time_utc"} == set(row.dtype.names) and np.isnat(row["time_utc"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_stream_of_an_earlier_release_gives_the_rows_that_it_gave_then(version):
    stream = (FIXTURES / f"records_version_{version}.bin").read_bytes()
    then = np.genfromtxt(FIXTURES / f"records_version_{version}.csv", delimiter=",", names=True)
    rows = tridoa.decode(stream, sample_rate_hz=80e6, frame_length=256)
    for name in then.dtype.names:
        np.testing.assert_allclose(rows[name], then[name], rtol=1e-14, err_msg=name)
    assert np.isnan(rows["systematic_deg"]).all() == (version == 1)
    assert np.isnan(rows[["stokes_q", "other_azimuth_deg"]].tolist()).all()


@given(st.integers(0, 3 * 8 * RECORD.itemsize - 1))
def test_no_flipped_bit_gives_a_row(bit):
    stream = bytearray(packed(count=3, frame=np.arange(3)).tobytes())
    stream[bit // 8] ^= 1 << bit % 8
    rows = tridoa.decode(bytes(stream), sample_rate_hz=1, frame_length=256)
    assert set(range(3)) - set(rows["start_sample"] // 256) == {bit // 8 // RECORD.itemsize}


@given(st.lists(st.binary(max_size=100), min_size=4, max_size=4), st.integers(0, 87))
def test_whole_records_are_found_among_other_bytes_which_are_counted(junk, cut):
    whole = packed(count=4, frame=np.arange(4))
    parts = [whole[0].tobytes()[cut + 1 :], *(each.tobytes() for each in whole[1:])]
    stream = b"".join(part + after for part, after in zip(parts, junk, strict=True))
    found, skipped = find(stream)
    assert (found.tobytes(), skipped) == (whole[1:].tobytes(), len(stream) - whole[1:].nbytes)


@given(st.integers(0, 255), st.integers(1, 1024), st.integers(0, 2**32 - 1))
def test_a_record_is_valid_only_without_flags(flags, average, frame):
    record = packed(
        flags, faults=flags % 8, product=bool(flags & Flag.PRODUCT), average=average, frame=frame
    )
    (row,) = tridoa.decode(record.tobytes(), sample_rate_hz=1, frame_length=256)
    assert (row["flags"], row["valid"], row["start_sample"]) == (flags, flags == 0, frame * 256)
    status = int(record["status"][0])
    assert (status % 64, status >> 8 & 2047, status >> 19 & 3) == (flags % 64, average, flags >> 6)


def test_the_time_goes_on_where_the_frame_count_wraps():
    later = shifted(packed(frame=2**32 - 1), 3, 256)
    (row,) = tridoa.decode(later, sample_rate_hz=1, frame_length=256)
    assert (later["frame"][0], row["start_sample"]) == (2, (2**32 + 2) * 256)


def test_an_old_stream_has_no_checksum_and_is_refused_if_cut_in_the_wrong_place():
    size, stream = 40, (FIXTURES / "records_version_1.bin").read_bytes()
    with pytest.raises(tridoa.TridoaError, match=f"not a whole number of {size}-byte"):
        tridoa.decode(stream[:-4], sample_rate_hz=1, frame_length=256)
    for start in range(1, size):
        with pytest.raises(tridoa.TridoaError, match="do not start at the start"):
            tridoa.decode(stream[start : start + 5 * size], sample_rate_hz=1, frame_length=256)


@given(st.binary(max_size=200))
def test_any_bytes_give_rows_or_a_reason(stream):
    try:
        rows = tridoa.decode(stream, sample_rate_hz=1, frame_length=256)
    except tridoa.TridoaError:
        return
    assert len(stream) in (40 * len(rows), 64 * len(rows), 88 * len(rows))
