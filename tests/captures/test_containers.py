"""What receivers' own files and archives state."""

import errno
import struct
import tarfile

import h5py
import numpy as np
import pytest
import sigmf
import soundfile
from cdflib import cdfwrite

from tridoa import locate
from tridoa.captures import open_capture
from tridoa.captures.formats import npy

RATE = {"sample_rate_hz": 1e6}
TUNED = {"sample_rate_hz": 2e6, "centre_frequency_hz": 9.6e6}
NOON = np.datetime64("2024-03-01T12:00", "ns")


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


def test_an_archive_of_two_recordings_asks_for_one(tmp_path, read, refused, signal, write_sigmf):
    write_sigmf(tmp_path / "first", signal, [])
    write_sigmf(tmp_path / "second", -signal, [])
    refused(archived(tmp_path), r"2 recording\(s\) \(first, second\); choose one with --variable")
    assert (read(tmp_path / "all.sigmf", variable="second").counts == -signal).all()


def test_a_sigmf_collection(tmp_path, read, refused, pairs, write_sigmf):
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


def test_a_file_of_named_arrays_is_opened_once(tmp_path, monkeypatch, signal):
    np.savez(tmp_path / "a.npz", samples=signal)
    opened, variables = [], npy.variables
    monkeypatch.setattr(npy, "variables", lambda *given: opened.append(1) or variables(*given))
    options = {"sample_rate_hz": 80e6, "frame_length": 256}
    assert locate(tmp_path / "a.npz", **options).tobytes() == locate(signal, **options).tobytes()
    assert len(opened) == 1
