"""A file for each channel: finding them, and whether they were sampled together."""

import json

import numpy as np
import pytest
import soundfile

from tridoa.captures import open_capture

RATE = 100e6
NOON = np.datetime64("2024-03-01T12:00:00", "ns")


def dated(path, values, index):
    np.savez(path := path.with_suffix(".npz"), v=values, time=NOON + 10 * index.astype("m8[ns]"))
    return path


def after_a_long_gap(path, values, index):
    time = index / RATE + 300 * (np.arange(len(index)) >= 1024)
    np.savez(path := path.with_suffix(".npz"), v=values, time=time)
    return path


def with_t0(path, values, index):
    np.savez(path := path.with_suffix(".npz"), v=values, fs=RATE, t0=index[0] / RATE)
    return path


def text(path, head, times, values):
    rows = "".join(f"{time},{value}\n" for time, value in zip(times, values, strict=True))
    (path := path.with_suffix(".csv")).write_text(f"{head}\n{rows}")
    return path


def rigol(path, values, index):
    head = f"X,CH1,Start,Increment,\nSequence,Volt,{index[0] / RATE - 1e-5:.8e},1e-08"
    return text(path, head, range(len(values)), values)


def time_of_day(path, values, index):
    return text(path, "time,v", [f"12:00:00.{10 * n:09d}" for n in index], values)


def unix(path, values, index):
    return text(path, "unix_time,v", [f"1709294400.{10 * n:09d}" for n in index], values)


def sigmf(path, values, index):
    values.tofile(path.with_suffix(".sigmf-data"))
    stamps = {n: f"{NOON + np.timedelta64(10 * index[n], 'ns')}Z" for n in (0, 1024, 1536)}
    meta = {
        "global": {"core:datatype": "ri16_le", "core:sample_rate": RATE, "core:version": "1.0.0"},
        "captures": [{"core:sample_start": n, "core:datetime": t} for n, t in stamps.items()],
        "annotations": [],
    }
    (path := path.with_suffix(".sigmf-meta")).write_text(json.dumps(meta))
    return path


@pytest.mark.parametrize(
    "write", [dated, after_a_long_gap, with_t0, rigol, time_of_day, unix, sigmf]
)
def test_one_sample_late_is_refused(tmp_path, read, refused, signal, write):
    index = np.arange(len(signal))
    paths = [write(tmp_path / name, signal[:, n], index) for n, name in enumerate("abc")]
    found = read(paths)
    assert found.rate == RATE and (found.counts == signal).all()
    write(tmp_path / "c", signal[:, 2], index + 1)
    refused(paths, "a and c (were not sampled together|start at)")


@pytest.mark.parametrize("write", [dated, unix, sigmf])
def test_files_that_agree_only_at_their_ends_are_refused(tmp_path, refused, signal, write):
    index = np.arange(len(signal))
    lost = [index + (index >= place) for place in (1024, 1536, 1024)]
    paths = [write(tmp_path / name, signal[:, n], lost[n]) for n, name in enumerate("abc")]
    refused(paths, r"a and b were not sampled together: their times differ by 1 sample")


def test_the_first_file_need_not_be_the_one_with_times(tmp_path, read, refused, signal):
    index = np.arange(len(signal))
    np.save(tmp_path / "a.npy", signal[:, 0])
    paths = [tmp_path / "a.npy", *(dated(tmp_path / f"b{n}", signal[:, n], index) for n in (1, 2))]
    assert read(paths).about.start_time == NOON
    dated(paths[2], signal[:, 2], index + 1)
    refused(paths, "b1 and b2 were not sampled together")


@pytest.mark.parametrize(
    ("name", "first", "is_channel"),
    [("ch{}", 0, True), ("rxCh0{}", 1, True), ("batch{}", 1, False), ("EPOCH_{}", 1, False)],
)
def test_siblings(tmp_path, read, refused, signal, name, first, is_channel):
    paths = [tmp_path / f"{name.format(first + n)}.npy" for n in range(3)]
    for path, values in zip(paths, signal.T, strict=True):
        np.save(path, values)
    if is_channel:
        assert (read(paths[0], sample_rate_hz=RATE).counts == signal).all()
    else:
        refused(paths[0], "found 1 channel", sample_rate_hz=RATE)


def test_a_raw_file_brings_its_siblings_once_it_is_said_to_be_one_channel(tmp_path, read, signal):
    for n in range(3):
        signal[:, n].tofile(tmp_path / f"C{n + 1}.bin")
    assert (read(tmp_path / "C1.bin", sample_rate_hz=RATE, raw_channels=1).counts == signal).all()


def test_a_stereo_file_of_i_and_q_for_each_channel(tmp_path, read, refused, signal):
    pairs = np.stack([signal, signal[::-1]], -1)
    paths = [tmp_path / f"rx_ch{n + 1}.wav" for n in range(3)]
    for n, path in enumerate(paths):
        soundfile.write(path, pairs[:, n], 2_000_000)
    expected = read(pairs, sample_rate_hz=2e6, centre_frequency_hz=9.6e6).counts
    for source in (paths, paths[1]):
        assert (read(source, centre_frequency_hz=9.6e6).counts == expected).all()
    refused(paths, "for I and Q, give --centre-frequency")


def test_sound_files_of_unlike_depth_are_not_compared(tmp_path, refused, signal):
    for name, values, depth in (("all", signal, 16), ("quiet", signal, 24)):
        soundfile.write(tmp_path / f"{name}.wav", values, 48000, f"PCM_{depth}")
    with open_capture(tmp_path / "all.wav") as like:
        refused(tmp_path / "quiet.wav", "it is in Signed 24 bit PCM, but", like=like)
    for n, depth in enumerate((16, 24, 16)):
        soundfile.write(tmp_path / f"ch{n}.wav", signal[:, n], 48000, f"PCM_{depth}")
    refused(tmp_path / "ch0.wav", "ch0 and ch1 differ in scale")
