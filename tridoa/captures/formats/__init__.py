"""Which reader opens a file, and one way for all of them to fail.

A format of plain samples has a function `read`, and one of named arrays has `variables`.
"""

from __future__ import annotations

import errno
import importlib
import os
from collections.abc import Sequence
from contextlib import ContextDecorator, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tridoa.base.disk import TemporaryFull
from tridoa.base.errors import TridoaError
from tridoa.captures.recording import Read, ReadOptions, Recording, Values

if TYPE_CHECKING:
    from tridoa.captures.variable import Variable

COMPLEX_SUFFIXES = (".cf32", ".cf64", ".cs16", ".ci16", ".cs8", ".ci8", ".cu8", ".cfile", ".iq")
READERS = {  # each format's suffixes
    "npy": (".npy",),
    "npz": (".npz",),
    "sigmf": (".sigmf", ".sigmf-meta", ".sigmf-data", ".sigmf-collection"),
    "cdf": (".cdf",),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    "netcdf": (".nc", ".nc4"),
    "matlab": (".mat",),
    "wav": (".wav", ".rf64", ".w64", ".flac"),
    "text": (".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz"),
    "raw": (".raw", ".bin", ".dat", ".i16", ".s16", *COMPLEX_SUFFIXES),
}
NAMES = {"npy": "NumPy", "npz": "NumPy archive", "sigmf": "SigMF", "cdf": "CDF", "hdf5": "HDF5"}
NAMES |= {"netcdf": "netCDF", "matlab": "MATLAB", "wav": "WAV"}
WITH_VARIABLES = ("npz", "cdf", "hdf5", "netcdf", "matlab")
DIGITAL_RF = "drf_properties.h5"
NETCDF_3, HDF5 = (b"CDF\x01", b"CDF\x02", b"CDF\x05"), b"\x89HDF"


def listing(names: str | Sequence[str | int] | None) -> list[str]:
    """An option's names, which may come with commas between them."""
    if names is None:
        return []
    return [str(part).strip() for part in (names.split(",") if isinstance(names, str) else names)]


def name_of(paths: Sequence[Path], otherwise: str) -> str:
    """The files' names as text that any output can hold, even if they are not UTF-8."""
    names = [os.fsencode(path).decode(errors="backslashreplace") for path in paths]
    return ", ".join(names) or otherwise


class opening(ExitStack):
    """Names the capture in a refusal, and closes the files that the block has not taken over."""

    def __init__(self, name: str = "") -> None:
        super().__init__()
        self.name = name

    def __exit__(self, *raised: Any) -> None:
        super().__exit__(*raised)
        if isinstance(raised[1], TridoaError) and not isinstance(raised[1], TemporaryFull):
            raise TridoaError(f"{self.name}: {raised[1]}") from None


class failures(ContextDecorator):
    """Each format's library has its own ways to fail. They become one."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if not isinstance(error, Exception) or isinstance(error, TridoaError | MemoryError):
            return
        if isinstance(error, PermissionError):
            raise TridoaError(f"cannot be read: {error.strerror}") from None
        if getattr(error, "errno", None) == errno.ENOMEM:
            raise MemoryError from None
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise TridoaError(f"cannot be read; truncated or damaged? ({cause})") from error


class Listed:
    """A path whose named arrays are open already, for that may unpack and check all of it."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self.path, self.found = path, variables(path, files)

    def __fspath__(self) -> str:
        return str(self.path)


@failures()
def variables(path: Path, files: ExitStack, source: Any = None) -> tuple[str, list[Variable]]:
    """The name of a file's format, and its named arrays. The user's `source` may have them."""
    if isinstance(source, Listed) and source.path == path:
        return source.found
    reader = _reader(path, ReadOptions())
    return NAMES[reader], _module(reader).variables(path, files)


@failures()
def read(path: Path, options: ReadOptions, files: ExitStack) -> tuple[str, Recording]:
    """The name of a file's format, and its recording."""
    reader = _reader(path, options)
    if reader in WITH_VARIABLES:
        from tridoa.captures.variables import choose

        recording = choose(variables(path, files, options.source)[1], options)
    elif options.variables and reader != "sigmf":
        raise TridoaError(f"a {path.suffix} file has no variables; choose columns with --channels")
    else:
        recording = _module(reader).read(path, options, files)
    recording.read = _guarded(recording.read)
    recording.clocks = {k: c._replace(read=_guarded(c.read)) for k, c in recording.clocks.items()}
    return NAMES.get(reader, reader), recording


def _module(reader: str) -> Any:
    return importlib.import_module(f"{__name__}.{'npy' if reader == 'npz' else reader}")


def _guarded(read: Read) -> Read:
    def guarded(start: int, stop: int) -> Values:
        with failures():
            return np.asarray(read(start, stop))

    return guarded


def applicable(path: Path, options: ReadOptions) -> ReadOptions:
    """Without those options that this file's format has no use for."""
    reader = by_suffix(path)
    if reader not in (None, "raw"):
        options = options._replace(raw_type=None, raw_channels=None)
    return options if reader in WITH_VARIABLES else options._replace(variables=())


def by_suffix(path: Path) -> str | None:
    """The key of READERS."""
    return next((name for name, known in READERS.items() if path.suffix.lower() in known), None)


def _reader(path: Path, options: ReadOptions) -> str:
    """By the suffix, and by the first bytes where formats share one."""
    suffix, reader = path.suffix.lower(), by_suffix(path)
    if path.name == DIGITAL_RF or (path / DIGITAL_RF).is_file():
        raise TridoaError("a Digital RF channel is not read whole; give one of its rf@*.h5 files")
    if not path.is_file():
        raise TridoaError("not a plain file" if path.exists() else "no such file")
    if not path.stat().st_size:
        raise TridoaError("the file is empty")
    if options.raw_type or options.raw_channels is not None:
        if reader not in (None, "raw"):
            raise TridoaError(f"--raw-type and --raw-channels do not apply to a {suffix} file")
        return "raw"
    if reader is None:
        known = " ".join(suffixes[0] for suffixes in READERS.values())
        raise TridoaError(f"unknown format; the suffix must be one of {known}, or give --raw-type")
    inner = path.with_suffix("").suffix.lower()
    if suffix in READERS["text"][3:] and inner not in ("", ".dat", *READERS["text"]):
        raise TridoaError("only text is read while compressed; unpack it first")
    with path.open("rb") as file:
        head = file.read(1024)
    if reader in ("cdf", "hdf5", "netcdf"):
        return (
            "netcdf" if head.startswith(NETCDF_3) else "hdf5" if head.startswith(HDF5) else reader
        )
    printable = sum(32 <= byte < 127 or byte in b"\t\r\n" for byte in head)
    if reader == "raw" and printable > 0.98 * len(head) and b"\n" in head:
        return "text"
    return reader
