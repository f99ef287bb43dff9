"""Writes a table a block at a time, in the format that its file's name asks for."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from tridoa.base import disk
from tridoa.base.errors import TridoaError
from tridoa.output import Write
from tridoa.output.text import to_csv
from tridoa.results.columns import About, Layout

TEXT = (".csv", ".txt", ".dat", ".out", ".log", ".tmp", "")
FORMATS = {".nc": "netCDF", ".nc4": "netCDF", ".cdf": "CDF"} | dict.fromkeys(TEXT, "CSV")


def format_of(path: str | os.PathLike[str] | None) -> str:
    """The format for a file of this name, or for standard output."""
    suffix = Path(path or "").suffix.lower()
    if suffix not in FORMATS:
        raise TridoaError(f"{path}: tridoa writes no {suffix} files; use .csv, .nc or .cdf")
    return FORMATS[suffix]


@contextmanager
def open_table(
    path: Path | None, layout: Layout, about: About, *, live: bool = False
) -> Iterator[Write]:
    """Gives the function that adds lines. This replaces `path`: see `files.output_file`.

    If `live`, the file is whole at every instant, and holds each block once that has been written.
    """
    try:
        with _opened(path, layout, about, live) as write:
            yield write
    except OSError as error:
        if error.errno in disk.NO_ROOM and error.filename is None:
            error.filename = str(path or "standard output")
        raise


def _opened(
    path: Path | None, layout: Layout, about: About, live: bool
) -> AbstractContextManager[Write]:
    kind = format_of(path)
    if path is None or kind == "CSV":
        return _csv(path, layout, live)
    if path.exists() and not path.is_file():
        raise TridoaError(f"{kind} can only be written to a plain file, which {path} is not")
    if kind == "CDF":
        from tridoa.output import cdf, live_cdf

        return (live_cdf.open_live_cdf if live else cdf.open_cdf)(path, layout, about)
    from tridoa.output import netcdf

    return (netcdf.open_live_netcdf if live else netcdf.open_netcdf)(path, layout, about)


@contextmanager
def _csv(path: Path | None, layout: Layout, live: bool) -> Iterator[Write]:
    if not (path or sys.stdout):
        raise TridoaError("standard output is closed; give --output")
    with ExitStack() as stack:
        if live and path and (path.is_file() or not path.exists()):
            raw = stack.enter_context(path.open("wb", buffering=0))
        else:
            raw, file = None, stack.enter_context(path.open("w")) if path else sys.stdout
        # It waits for the first block, so that a refusal leaves standard output empty.
        header = ",".join(layout.names) + "\n"

        def put(text: str) -> None:
            nonlocal header
            if raw:
                disk.append(raw, (header + text).encode())
            else:
                file.write(header + text)
                file.flush()
            header = ""

        yield lambda block: put(to_csv(block, layout))
        put("")
