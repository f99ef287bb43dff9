"""Interleaved samples with no header."""

from __future__ import annotations

import re
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.captures.arrays import MAX_CHANNELS, interleaved, mapped
from tridoa.captures.formats import COMPLEX_SUFFIXES, raw_layout
from tridoa.captures.recording import ReadOptions, Recording, codes_of

# Files that share these suffixes, and would read as plausible noise.
NOT_RAW = {
    (b"AG10", b"AG01", b"AG03"): "a Keysight waveform file; export it as CSV",
    (b"RG01", b"RG03"): "a Rigol waveform file; export it as CSV",
    (b"\x93NUMPY",): "a NumPy file; name it .npy",
    (b"RIFF", b"RF64"): "a WAV file; name it .wav",
    (b"\x89HDF",): "an HDF5 file; name it .h5",
    (b"MATLAB",): "a MATLAB file; name it .mat",
    (b"PK\x03\x04", b"\x1f\x8b\x08"): "a compressed file; unpack it",
}
SUFFIX_TYPES = {".cfile": "cf32", ".iq": "ci16"}


def read(path: Path, options: ReadOptions, files: ExitStack) -> Recording:
    suffix = path.suffix.lower()
    named = SUFFIX_TYPES.get(suffix, suffix[1:]) if suffix in COMPLEX_SUFFIXES else "<i2"
    dtype, is_complex = _type(options.raw_type or named)
    channels = options.raw_channels
    if channels is None:
        channels = 1 if options.one_channel else 3
        is_complex |= options.centre_frequency_hz is not None
    elif channels < 6 and options.centre_frequency_hz is not None:
        is_complex = True  # six or more are I and Q, counted singly
    if not 1 <= channels <= MAX_CHANNELS:
        raise TridoaError(f"--raw-channels must be from 3 to {MAX_CHANNELS}, not {channels}")
    lanes, size = channels * (1 + is_complex), path.stat().st_size
    with path.open("rb") as file:
        _check_not_red_pitaya(file)
        if not options.raw_type:
            file.seek(0)
            _check_headerless(file.read(16))
            if named == "<i2" or suffix == ".iq":
                raw_layout.check_int16(mapped(file, 0, (size // 2,), dtype))
        samples, spare = divmod(size, lanes * dtype.itemsize)
        if spare:
            raise TridoaError(
                f"truncated, or not {channels} channels of {'complex ' * is_complex}{dtype}: "
                f"{spare} byte(s) are left over (see --raw-channels and --raw-type)"
            )
        if options.raw_channels is None and channels == 3:
            stream = mapped(
                file, 0, (samples * lanes, 1) if not is_complex else (samples * 3, 2), dtype
            )
            raw_layout.check_three_channels(stream)
        if channels == 3 and is_complex:
            raw_layout.check_side_by_side(mapped(file, 0, (samples, 6), dtype).part(np.s_[:4096]))
        return interleaved(mapped(file, 0, (samples, channels, *[2] * is_complex), dtype))


def _type(name: str) -> tuple[np.dtype[Any], bool]:
    """The type of a sample, or of its I and its Q: by numpy's name, SigMF's or an SDR's."""
    aliases = {"sc": "ci", "fc": "cf", "cs": "ci", "cint": "ci", "cuint": "cu", "cfloat": "cf"}
    spelt = re.sub(r"^[a-z]+(?=\d)", lambda word: aliases.get(word[0], word[0]), name.lower())
    try:
        if found := re.fullmatch(r"([rc])([iuf])(8|16|32|64)(?:_([lb])e)?", spelt):
            order = ">" if found[4] == "b" else "<"
            return np.dtype(f"{order}{found[2]}{int(found[3]) // 8}"), found[1] == "c"
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        raise TridoaError(
            f"--raw-type {name!r} is not a type such as int16, uint16, float32, >i2, or for "
            "complex samples ci16, cu8 or complex64"
        ) from None
    codes_of(dtype)
    if dtype.kind == "c":
        return np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}"), True
    return dtype, False


def _check_headerless(head: bytes) -> None:
    for signatures, kind in NOT_RAW.items():
        if head.startswith(signatures):
            raise TridoaError(f"not raw samples but {kind}")


def _check_not_red_pitaya(file: IO[bytes]) -> None:
    """A header gives the size of a sample and of each channel's block; 12 full bytes end them."""
    head = file.read(20).ljust(20, b"\xff")
    for channels, unit in ((2, head[0]), (4, 1)):  # the older counts samples, the newer bytes
        sizes = np.frombuffer(head, "<u4", channels, 4).tolist()
        file.seek(sum(sizes) * unit)
        is_header = (
            max(head[: channels - 1]) <= 4 and len({*sizes} - {0}) == 1 and max(sizes) >= 256
        )
        if is_header and b"\xff" * 12 in file.read(256):
            raise TridoaError(
                "not raw samples but a Red Pitaya stream, with headers between its blocks; "
                "convert it to WAV or CSV with Red Pitaya's convert_tool"
            )
