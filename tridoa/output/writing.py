"""Writes a table a block at a time, in the format that its file's name asks for."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from tridoa.base.errors import TridoaError
from tridoa.output.text import to_csv
from tridoa.results.columns import About, Block, Layout

Write = Callable[[Block], None]

TEXT = (".csv", ".txt", ".dat", ".out", ".log", ".tmp", "")
FORMATS = {".nc": "netCDF", ".nc4": "netCDF", ".cdf": "CDF"} | dict.fromkeys(TEXT, "CSV")


def format_of(path: str | os.PathLike[str] | None) -> str:
    """The format for a file of this name, or for standard output."""
    suffix = Path(path or "").suffix.lower()
    if suffix not in FORMATS:
        raise TridoaError(f"{path}: tridoa writes no {suffix} files; use .csv, .nc or .cdf")
    return FORMATS[suffix]


def open_table(
    path: Path | None, layout: Layout, about: About, *, live: bool = False
) -> AbstractContextManager[Write]:
    """Gives the function that adds lines. This replaces `path`: see `files.output_file`.

    If `live`, CSV and netCDF are whole on disk after every block. A CDF is only written at the end.
    """
    kind = format_of(path)
    if path is None or kind == "CSV":
        return _csv(path, layout, live)
    if path.exists() and not path.is_file():
        raise TridoaError(f"{kind} can only be written to a plain file, which {path} is not")
    if kind == "CDF":
        from tridoa.output.cdf import open_cdf

        return open_cdf(path, layout, about)
    from tridoa.output.netcdf import open_netcdf

    return open_netcdf(path, layout, about, live)


@contextmanager
def _csv(path: Path | None, layout: Layout, live: bool) -> Iterator[Write]:
    with path.open("w") if path else nullcontext(sys.stdout) as file:
        # It waits for the first block, so that a refusal leaves standard output empty.
        header = [",".join(layout.names) + "\n"]

        def write(block: Block) -> None:
            file.write("".join(header) + to_csv(block, layout))
            header.clear()
            if live:
                file.flush()

        yield write
        file.writelines(header)
        file.flush()  # another table may follow it on standard output
