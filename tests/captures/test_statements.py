"""What a file states is applied or refused by name, and a guess decides nothing."""

import errno
import json
import struct
import tarfile

import h5py
import numpy as np
import pytest
import sigmf
import soundfile
from cdflib import cdfepoch, cdfwrite
from hypothesis import given
from hypothesis import strategies as st

from tridoa.captures import names, open_capture
from tridoa.config.instrument import Instrument

RATE = {"sample_rate_hz": 1e6}
TUNED = {"sample_rate_hz": 2e6, "centre_frequency_hz": 9.6e6}
NOON = np.datetime64("2024-03-01T12:00", "ns")
MIDNIGHT = np.datetime64("2017-01-01", "ns")  # after a leap second


@pytest.fixture
def csv(tmp_path):
    def csv(header, *columns):
        rows = zip(*(c for each in columns for c in np.atleast_2d(np.transpose(each))), strict=True)
        (tmp_path / "a.csv").write_text("\n".join([header, *(",".join(map(str, r)) for r in rows)]))
        return tmp_path / "a.csv"

    return csv


@pytest.fixture
def pairs(signal):
    return np.stack([signal, signal[::-1]], -1)


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("CH3 (Ex),CH1 (Ey),CH2 (Ez)", "xyz"),
        ("CH1 [z],CH2 [x],CH3 [y]", "zxy"),
        ("ch1_Ez (mV),ch2_Ey (mV),ch3_Ex (mV)", "zyx"),
        ("CH3 (EW),CH1 (NS),CH2 (Up)", "xyz"),
        ("antZ1,antX2,antY3", "zxy"),
        ("SN1043,SN977,SN1102", "xyz"),
        ("ant3,ant1,ant2", "xyz"),
        ("Channel 3,Channel 1,Channel 2", "zxy"),
        ("Ey,Ex,Whip", "yxz"),
        ("ZWhip,XLoop,YLoop", "zxy"),
        ("antz,antx,anty", "zxy"),
        ("U,V,W", "xyz"),
        ("EW,NS,V", "xyz"),
        ("R,T,N", "xyz"),
        ("PA,PB,PC", "xyz"),
        ("E_EW,E_NS,E_V", "xyz"),
        ("Loop 1 (EW),Loop 2 (NS),Whip (V)", "xyz"),
        ("z-axis,x-axis,y-axis", "zxy"),
        ("time_domain_z,time_domain_x,time_domain_y", "zxy"),
        ("Ez,Ex,Ey\nint16,int16,int16", "zxy"),
        ("Ez,Ex,Ey\nCH1,CH2,CH3", "zxy"),
        ("Ez,Ex,Ey\nRadix - SIGNED,SIGNED,SIGNED", "zxy"),
        ("Ez,Ex,Ey\nSIGNED,SIGNED,SIGNED", "zxy"),
    ],
)
def test_names_give_an_order_only_if_they_state_one(tmp_path, csv, read, signal, header, order):
    stored = signal[:, ["xyz".index(axis) for axis in order]]
    assert (read(csv(header, stored), **RATE).counts == signal).all()
    if "\n" not in header:
        np.savez(tmp_path / "a.npz", **dict(zip(header.split(","), stored.T, strict=True)))
        assert (read(tmp_path / "a.npz", **RATE).counts == signal).all()
        for channels in (header, "1,2,3")[: 1 if any(map(str.isdigit, header)) else 2]:
            assert (read(tmp_path / "a.csv", channels=channels, **RATE).counts == stored).all()


@given(st.permutations(range(3)), st.lists(st.integers(0, 9999), min_size=3, max_size=3))
def test_axes_outrank_any_numbers(order, numbers):
    labels = [f"CH{number} (E{'xyz'[axis]})" for number, axis in zip(numbers, order, strict=True)]
    assert [order[n] for n in names.order(labels)] == [0, 1, 2]
    assert names.order([f"SN{number}" for number in numbers]) == [0, 1, 2]


@pytest.mark.parametrize(
    "header", ["EW,NS,Vertical,Spare", "x-axis,y-axis,z-axis,ref", "E_EW,E_NS,T,S"]
)
def test_a_name_is_no_time(tmp_path, csv, read, refused, signal, header):
    four = np.column_stack([signal, signal[::-1, 0]])
    np.savez(tmp_path / "a.npz", **dict(zip(header.split(","), four.T, strict=True)))
    for path in (csv(header, four), tmp_path / "a.npz"):
        refused(path, "4 channels.*--channels", **RATE)
        assert (read(path, channels="1,2,3", **RATE).counts == signal).all()


def test_units_listed_in_a_comment(csv, read, signal, same_signal):
    path = csv("# units: V, mV, V\nx,y,z", signal * [1, 1000, 1])
    same_signal(read(path, **RATE).counts, signal)


def test_one_axis_out_of_place_is_refused(csv, refused, signal):
    refused(csv("Ez,loop1,loop2", signal), "order in doubt; give --channels", **RATE)
    refused(csv("-Ex,Ey,Ez", signal), "negated", **RATE)


def test_a_logic_analyser_export(csv, read, refused, signal):
    head = "Sample in Buffer,Sample in Window,TRIGGER,adc_z[13:0],adc_x[13:0],adc_y[13:0]\n"
    head += "Radix - UNSIGNED,UNSIGNED,UNSIGNED,"
    index, values = np.arange(len(signal)), signal[:, [2, 0, 1]]
    own = index, index % 1100, (index == 9).astype(int)
    found = read(csv(head + "SIGNED,SIGNED,SIGNED", *own, values), **RATE)
    assert (found.counts == signal).all() and found.gaps == [4]
    path = csv(head + "SIGNED,SIGNED,SIGNED", *own, values)
    path.write_text(path.read_text().upper().replace("\n", ",\n"))
    assert (read(path, **RATE).counts == signal).all()
    in_hex = np.char.mod("%04x", values & 0x3FFF)
    refused(csv(head + "HEX,HEX,HEX", *own, in_hex), "adc_x.* is in radix HEX", **RATE)
    unsigned = csv(head + "UNSIGNED,UNSIGNED,UNSIGNED", *own, values & 0x3FFF)
    refused(unsigned, "signed 14-bit values that were saved as unsigned", **RATE)


@pytest.mark.parametrize("header", ["xr,yr,zr,xi,yi,zi", "Ex_r,Ey_r,Ez_r,Ex_i,Ey_i,Ez_i"])
def test_real_and_imaginary_parts_by_initial(csv, read, pairs, header):
    path = csv(header, pairs[..., 0], pairs[..., 1])
    assert (read(path, **TUNED).counts == read(pairs, **TUNED).counts).all()


@pytest.mark.parametrize(
    "header",
    [
        "x1,y1,z1,x2,y2,z2",
        "a0,b0,c0,a90,b90,c90",
        "uc,vc,wc,us,vs,ws",
        "a_mag,a_arg,b_mag,b_arg,c_mag,c_arg",
        "xamp,xph,yamp,yph,zamp,zph",
        "xj,xr,yj,yr,zj,zr",
    ],
)
def test_names_that_pair_otherwise_are_refused(csv, refused, pairs, header):
    refused(csv(header, pairs[..., 0], pairs[..., 1]), "cannot tell which", **TUNED)


def test_nameless_columns_that_are_not_side_by_side_are_refused(tmp_path, read, refused):
    wave = 900 * np.exp(0.7j * np.arange(2048))[:, None] * [1, 0.8j, -0.5 + 0.3j]
    beside = np.random.default_rng(0).normal(wave.view(float), 5).astype("<i2")
    (apart := beside[:, [0, 2, 4, 1, 3, 5]]).tofile(tmp_path / "a.bin")
    assert read(beside, **TUNED).about.samples == 2048
    for source in (apart, tmp_path / "a.bin"):
        refused(source, "look like I, I, I, Q, Q, Q", **TUNED)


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


def write_sigmf(path, values, segments, datatype="ri16_le"):
    about = {"datatype": datatype, "sample_rate": 500, "version": "1.2.0"}
    about["num_channels"] = values.shape[1]
    about, *segments = ({f"core:{k}": v for k, v in each.items()} for each in (about, *segments))
    values.tofile(path.with_suffix(".sigmf-data"))
    path = path.with_suffix(".sigmf-meta")
    path.write_text(json.dumps({"global": about, "captures": segments, "annotations": []}))
    return path


@pytest.mark.parametrize("form", ["text", "unix", "cdf", "sigmf", "given"])
def test_time_runs_on_through_a_leap_second(tmp_path, csv, read, signal, form):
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


def test_an_extension_of_sigmf_is_a_statement(tmp_path, refused, signal):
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


def write_wav(path, values, kind, body):
    soundfile.write(path, values, 2_000_000)
    rest = path.read_bytes()[8:] + kind + struct.pack("<I", len(body)) + body
    path.write_bytes(b"RIFF" + struct.pack("<I", len(rest)) + rest)
    return path


def test_a_receiver_states_its_tuning_and_start_in_a_wav(tmp_path, read, refused, pairs):
    def write(n, ms=0, centre=9_600_000):
        body = struct.pack("<8H16xI128x", 2024, 3, 5, 1, 12, 0, 0, ms, centre)
        return write_wav(tmp_path / f"{'xyz'[n]}.wav", pairs[:, n], b"auxi", body)

    paths = [write(n) for n in range(3)]
    found = read(paths)
    assert (found.counts == read(pairs, **TUNED).counts).all()
    assert (found.about.centre_frequency_hz, found.about.start_time) == (9.6e6, NOON)
    refused([*paths[:2], write(2, ms=3)], "x and z were not sampled together.* 6000", **TUNED)
    refused([*paths[:2], write(2, centre=9_700_000)], "x and z differ in centre", **TUNED)


def test_sdr_console_states_them_in_xml(tmp_path, read, refused, pairs):
    def write(n, ms):
        xml = f'<?xml version="1.0"?><SDR-XML-Root><Definition Filename="1-Mar-2024 140000.{ms} '
        xml += '9.600MHz.wav" RadioCenterFreq="9600000" UTCSeconds="1709294400"/></SDR-XML-Root>'
        return write_wav(tmp_path / f"{'xyz'[n]}.wav", pairs[:, n], b"auxi", xml.encode("utf-16le"))

    paths = [write(n, "000") for n in range(3)]
    assert read(paths).about[5:7] == (9.6e6, NOON)
    refused([*paths[:2], write(2, "003")], "x and z were not sampled together")


def test_broadcast_wavs_are_compared_by_their_time_references(tmp_path, refused, signal):
    bodies = [struct.pack("<338xQ256x", first) for first in (9000, 9000, 9001)]
    paths = [write_wav(tmp_path / f"{n}.wav", signal[:, n], b"bext", bodies[n]) for n in range(3)]
    refused(paths, "0 and 2 were not sampled together")


def test_digital_rf(tmp_path, read, refused, pairs):
    (tmp_path / "drf_properties.h5").touch()
    refused(tmp_path, "a Digital RF channel is not read whole")
    first = 2_000_000 * 1709294400
    with h5py.File(tmp_path / "rf.h5", "w") as file:
        file["rf_data"] = pairs.view([("r", "i2"), ("i", "i2")])[..., 0]
        file["rf_data"].attrs.update(sample_rate_numerator=4_000_000, sample_rate_denominator=2)
        file["rf_data_index"] = np.uint64([[first, 0], [first + 300, 300], [first + 10**6, 1100]])
    found = read(tmp_path / "rf.h5", frame=512, centre_frequency_hz=9.6e6)
    assert (found.about.sample_rate_hz, found.about.start_time, found.gaps) == (2e6, NOON, [4])
    with open_capture(tmp_path / "rf.h5", centre_frequency_hz=9.6e6) as capture:
        assert capture.times([1100])[0] == 0.5


@pytest.mark.parametrize("options", [{}, {"raw_channels": 6, "raw_type": "int16"}])
def test_a_red_pitaya_stream_is_refused_by_name(tmp_path, refused, signal, options):
    header = struct.pack("<4B4I124x", 2, 2, 2, 0, *[2 * len(signal)] * 3, 0)
    (tmp_path / "a.bin").write_bytes(2 * (header + signal.T.tobytes() + b"\xff" * 12))
    refused(tmp_path / "a.bin", "Red Pitaya", **RATE | options)
    older = struct.pack("<B3x4I", 2, len(signal), len(signal), 0, 4 * len(signal))
    (tmp_path / "a.bin").write_bytes(3 * (older + signal.T[:2].tobytes() + b"\xff" * 12))
    refused(tmp_path / "a.bin", "Red Pitaya", **RATE | options)


def test_a_cdf_is_not_blamed_for_a_full_temporary_folder(tmp_path, monkeypatch, refused, signal):
    with cdfwrite.CDF(tmp_path / "a.cdf", {"Compressed": 6}) as file:
        about = {"Variable": "E", "Data_Type": 2, "Dim_Sizes": [3], "Num_Elements": 1}
        file.write_var(about | {"Rec_Vary": True}, {}, signal)

    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.NamedTemporaryFile", full)
    refused(tmp_path / "a.cdf", "^there is no room in the temporary folder", **RATE)


def archived(folder):
    with tarfile.open(folder / "all.sigmf", "w") as archive:
        for path in sorted(folder.glob("*.sigmf-*")):
            archive.add(path, f"all/{path.name}")
    return folder / "all.sigmf"


def test_an_archive_of_two_recordings_asks_for_one(tmp_path, read, refused, signal):
    write_sigmf(tmp_path / "first", signal, [])
    write_sigmf(tmp_path / "second", -signal, [])
    refused(archived(tmp_path), r"2 recording\(s\) \(first, second\); choose one with --variable")
    assert (read(tmp_path / "all.sigmf", variable="second").counts == -signal).all()


def test_a_sigmf_collection(tmp_path, read, refused, pairs):
    def write(late=""):
        for n, name in enumerate(["west", "south", "up"]):
            start = {"sample_start": 0, "frequency": 9.6e6, "datetime": f"{NOON}Z"}
            start |= {"datetime": late} if late and n == 2 else {}
            yield write_sigmf(tmp_path / name, pairs[:, n : n + 1], [start], "ci16_le").name

    def collect(files):
        sigmf.SigMFCollection([*files], base_path=tmp_path).tofile(path, overwrite=True)

    path = tmp_path / "all.sigmf-collection"
    collect(write())
    for source in (path, archived(tmp_path)):
        found = read(source)
        assert (
            found.counts == read(pairs, **TUNED).counts
        ).all() and found.about.start_time == NOON
    late = [*write("2024-03-01T12:00:00.002Z")]
    refused(path, "up.sigmf-meta is damaged or changed")
    collect(late)
    refused(path, "west and up were not sampled together")


@pytest.mark.parametrize("step_mhz", [2, 1, 0.7])
def test_a_comb_is_not_six_channels(tmp_path, read, step_mhz):
    rng, cycles = np.random.default_rng(0), np.arange(1, 29.5, step_mhz) / 80
    phase = 2 * np.pi * (np.arange(2**15)[:, None] * cycles + rng.random(len(cycles)))
    values = (150 * np.exp(1j * phase).sum(1, keepdims=True) * [1, 0.8j, -0.5 + 0.3j]).real
    rng.normal(values, 5).round().astype("<i2").tofile(tmp_path / "a.bin")
    assert read(tmp_path / "a.bin", sample_rate_hz=80e6).rate == 80e6


@pytest.mark.parametrize("cycles", [0.125, 0.25, 7.1 / 80, 0.1234567])
@pytest.mark.parametrize("dtype", ["i2", "i8"])
@pytest.mark.parametrize("peak", [32767, 32768])
def test_a_clean_normalised_capture_is_not_clipped(read, cycles, dtype, peak):
    tone = np.cos(2 * np.pi * cycles * np.arange(2**15)[:, None] + [0, 1, 2]) * [1, 0.7, 0.4]
    for gain, is_clipped in ((1, False), (1.5, cycles < 0.124)):
        codes = np.rint(tone * peak * gain).clip(-32768, 32767).astype(dtype)
        assert (gain > 1 and not is_clipped) or bool(read(codes, **RATE).clipped) == is_clipped


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_what_rounding_loses_is_kept_or_mentioned(read, caplog, dtype):
    phase = np.arange(2**13)[:, None] + np.array([0, 1.5, 4])
    values = 8e6 * np.cos(0.7131 * phase) + 250 * np.cos(2.1 * phase)
    values = np.random.default_rng(0).normal(values, 18).astype(dtype)
    with open_capture(values, **RATE) as capture:
        capture.keep_fractions()
        ((counts, _),) = capture.blocks(4096, 2)
    assert (
        np.ptp(counts - values * capture.counts_per_unit, axis=0).max() < 0.01 and not caplog.text
    )
    read(values, frame=4096, **RATE)
    assert "rounding to the 14-bit ADC has lost" in caplog.text


def test_a_coarse_adc_in_volts_is_still_rounded(signal, caplog):
    with open_capture(signal * 1e-4, **RATE) as capture:
        capture.keep_fractions()
        assert next(capture.blocks(2048, 1)).counts.dtype == np.int16 and not caplog.text
