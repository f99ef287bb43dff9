"""WAV and its relatives, with the chunks in which recorders state their tuning and their start."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from tridoa.base.errors import TridoaError
from tridoa.captures import stated
from tridoa.captures.recording import ReadOptions, Recording, Statement, Values, numbered

# The type to read each encoding as, and the bits by which libsndfile then shifts it up.
ENCODINGS = {
    "PCM_U8": ("int16", 8),
    "PCM_S8": ("int16", 8),
    "PCM_16": ("int16", 0),
    "PCM_24": ("int32", 8),
    "PCM_32": ("int32", 0),
    "FLOAT": ("float32", 0),
    "DOUBLE": ("float64", 0),
}
UNKNOWN_LENGTH = 2**32 - 1  # what a recorder that writes to a pipe declares
MAX_CHUNKS = 64
_AUXI = struct.Struct("<HH2xHHHHH16xI")  # SpectraVue's: the start, the stop and the centre
_BEXT = struct.Struct("<338xQ")  # Broadcast WAV's: the samples since midnight


def read(path: Path, options: ReadOptions, files: ExitStack) -> Recording:
    sound = files.enter_context(soundfile.SoundFile(files.enter_context(path.open("rb"))))
    if sound.subtype not in ENCODINGS:
        raise TridoaError(f"{sound.subtype_info} is a lossy encoding; use PCM or floating point")
    # libsndfile reads what there is of a truncated file, and says so only in its log.
    sizes = re.search(r"(?im)^\s*(?:data|riff size)\s*: (\d+) \(should be (\d+)", sound.extra_info)
    if sizes and UNKNOWN_LENGTH != int(sizes[1]) > int(sizes[2]):
        raise TridoaError(f"truncated: it has {int(sizes[2]):,} bytes of {int(sizes[1]):,}")
    dtype, shift = ENCODINGS[sound.subtype]

    def samples(start: int, stop: int) -> Values:
        sound.seek(start)
        values: Values = sound.read(stop - start, dtype, always_2d=True)
        if len(values) < stop - start:
            raise TridoaError(f"truncated after {start + len(values):,} samples")
        return values >> shift if shift else values

    found = stated.collect(_statements(path, sound.samplerate))
    columns = numbered(sound.channels, np.dtype(dtype))
    if "centre" in found and sound.channels % 2 == 0:
        columns = tuple(
            c._replace(name=f"{'IQ'[n % 2]}{n // 2 + 1}") for n, c in enumerate(columns)
        )
    encoding = "floating point" if dtype.startswith("float") else sound.subtype_info
    return Recording(columns, sound.frames, samples, found, encoding=encoding)


def _statements(path: Path, rate_hz: int) -> Iterator[Statement]:
    yield Statement("sample rate", rate_hz)
    for kind, body in _chunks(path):
        if kind == b"bext" and len(body) >= _BEXT.size:
            yield Statement("start", _BEXT.unpack_from(body)[0] / rate_hz)
        elif kind == b"auxi" and b"<?xml" in (xml := body.replace(b"\0", b""))[:9]:  # SDR Console
            for centre in re.findall(rb'RadioCenterFreq="([\d.]+)"', xml):
                yield Statement("centre frequency", centre)
            ms = re.findall(rb' Filename="[^"]* \d{6}\.(\d{3}) ', xml) or [0]  # only there
            for seconds in re.findall(rb'UTCSeconds="(\d{1,10})"', xml):
                yield Statement("start time", np.datetime64(int(seconds) * 1000 + int(ms[0]), "ms"))
        elif kind == b"auxi" and len(body) >= _AUXI.size:
            *date, centre_hz = _AUXI.unpack_from(body)
            if date[0]:
                yield Statement("start time", "{}-{}-{} {}:{}:{}.{:03}".format(*date))
            if centre_hz:
                yield Statement("centre frequency", centre_hz)


def _chunks(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """The name and the first bytes of each RIFF chunk. libsndfile passes over these ones."""
    with path.open("rb") as file:
        place, long_data = 12, 0
        for _ in range(MAX_CHUNKS if file.read(4) in (b"RIFF", b"RF64") else 0):
            file.seek(place)
            kind, size = file.read(4), int.from_bytes(file.read(4), "little")
            body = file.read(min(size, 2**14))
            yield kind, body
            long_data = int.from_bytes(body[8:16], "little") if kind == b"ds64" else long_data
            size = long_data if size == UNKNOWN_LENGTH else size
            place = min(place + 8 + size + size % 2, path.stat().st_size)
