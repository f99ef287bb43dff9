"""Tables as netCDF, with the attributes of the CF conventions."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from tridoa.base import disk, files
from tridoa.base.errors import TridoaError
from tridoa.output import Write
from tridoa.results.columns import FORMAT, About, Block, Layout

CHUNK = 8192  # lines
HELD = 8 * CHUNK  # before they are written, as each write has a cost of its own
DECIBELS = "0.1 lg(re 1)"  # as UDUNITS spells it
COUNT_AT = 4  # where a classic file's header has its number of records


class _Variables:
    """A variable for each column, along one unlimited dimension."""

    def __init__(self, layout: Layout, about: About) -> None:
        # netCDF4's calendar stops at microseconds, and a double holds the nanoseconds of 50 days.
        self.origin = None if about.start is None else about.start.astype("datetime64[s]")
        self.layout, is_dated = layout, about.start is not None
        self.names = [name for name in layout.names if is_dated or not layout.is_stamp(name)]
        self.dtype = np.dtype(
            [(name, "f8" if layout.is_stamp(name) else layout.dtype[name]) for name in self.names]
        )
        own = {"Conventions": "CF-1.11", "title": layout.title, "history": "written by tridoa"}
        settings = {  # a file's name need not be UTF-8
            key: value.encode(errors="backslashreplace").decode()
            if isinstance(value, str)
            else value
            for key, value in about.settings.items()
        }
        self.globals = own | {"tridoa_format": FORMAT} | settings

    def attributes(self, name: str, dtype: np.dtype[Any]) -> dict[str, Any]:
        layout, column = self.layout, self.layout.columns[name]
        found: dict[str, Any] = {"long_name": column.meaning, "units": column.unit}
        if column.unit == "dB":
            found = {"long_name": f"{column.meaning}, in dB", "units": DECIBELS}
        if layout.is_stamp(name):
            found |= {"units": f"seconds since {self.origin}", "calendar": "standard"}
        if name == "flags":
            found["flag_masks"] = np.array([*layout.flags.values()], dtype)
            found["flag_meanings"] = " ".join(layout.flags)
        coordinates = [each for each in (*layout.clock, "frequency_hz") if each in self.names]
        if name not in coordinates:
            found["coordinates"] = " ".join(coordinates)
        return found

    def values(self, block: Block) -> Block:
        """The lines as they are stored, with times in seconds. Lines that are so already stay."""
        stored = np.empty(len(block), self.dtype)
        for name in self.names:
            is_time = block.dtype[name].kind == "M"
            second = np.timedelta64(1, "s")
            stored[name] = (block[name] - self.origin) / second if is_time else block[name]
        return stored

    def define(self, file: Any) -> None:
        """Start a netCDF-4 file."""
        file.attrs.update(self.globals)
        file.dimensions[self.layout.name] = None
        for name in self.names:
            variable = file.create_variable(
                name,
                (self.layout.name,),
                self.dtype[name],
                fillvalue=np.nan if self.dtype[name].kind == "f" else None,
                chunks=(CHUNK,),
                compression="gzip",
                compression_opts=1,
                shuffle=True,
            )
            variable.attrs.update(self.attributes(name, self.dtype[name]))

    def extend(self, file: Any, lines: Block) -> None:
        """Add stored lines to it."""
        written = file.dimensions[self.layout.name].size
        file.resize_dimension(self.layout.name, written + len(lines))
        for name in self.names if len(lines) else ():
            file[name][written:] = lines[name]


@contextmanager
def open_netcdf(path: Path, layout: Layout, about: About) -> Iterator[Write]:
    """netCDF-4. HDF5 crashes if a write fails, so it is never the one to find the disk full."""
    variables = _Variables(layout, about)
    held, waiting, size = [np.empty(0, variables.dtype)], 0, 0

    def store() -> None:
        nonlocal waiting, size
        lines, held[1:], waiting = np.concatenate(held), [], 0
        if size:
            with path.open("r+b") as raw:  # HDF5 gives back what it does not use
                os.posix_fallocate(raw.fileno(), size, 2 * lines.nbytes + CHUNK * lines.itemsize)
            with h5netcdf.File(path, "a") as file:
                variables.extend(file, lines)
        else:
            with h5netcdf.File(image := io.BytesIO(), "w") as file:
                variables.define(file)
                variables.extend(file, lines)
            path.write_bytes(image.getbuffer())
        size = path.stat().st_size

    def write(block: Block) -> None:
        nonlocal waiting
        held.append(variables.values(block))
        waiting += len(block) + 1
        if waiting >= HELD:
            store()

    yield write
    store()


@contextmanager
def open_live_netcdf(path: Path, layout: Layout, about: About) -> Iterator[Write]:
    """Classic netCDF while it grows, which becomes netCDF-4 at the end if there is room.

    A classic file is a header and then its records. They are counted in the header only once they
    are written, so the file is whole at every instant, and a reader needs no lock.
    """
    variables, count = _Variables(layout, about), 0
    record = np.dtype(  # the format has neither unsigned nor 64-bit integers
        [
            (name, ">f8" if variables.dtype[name].itemsize == 8 else ">i4")
            for name in variables.names
        ]
    )
    header = _classic_header(variables, record)
    with path.open("wb", buffering=0) as file:
        disk.append(file, header)

        def write(block: Block) -> None:
            nonlocal count
            disk.append(file, variables.values(block).astype(record).tobytes())
            count += len(block)
            os.pwrite(file.fileno(), count.to_bytes(4), COUNT_AT)

        yield write
    with (
        suppress(TridoaError, OSError),
        files.atomic_file(path) as new,
        open_netcdf(new, layout, about) as copy,
    ):
        new.chmod(path.stat().st_mode)
        for first in range(0, count, HELD):
            copy(np.fromfile(path, record, HELD, offset=len(header) + first * record.itemsize))


def _classic_header(variables: _Variables, record: np.dtype[np.void]) -> bytes:
    """SciPy works out the sizes from a first record, which is then cut off."""
    from scipy.io import netcdf_file

    def describe(target: object, attributes: dict[str, Any]) -> None:
        for key, value in attributes.items():
            wide = np.float64(value) if isinstance(value, float) else value
            setattr(target, key, value.encode() if isinstance(value, str) else wide)

    dimension = variables.layout.name
    with netcdf_file(image := io.BytesIO(), "w", version=2) as file:
        describe(file, variables.globals)
        file.createDimension(dimension, None)
        for name in variables.names:
            variable = file.createVariable(name, record[name], (dimension,))
            variable[0] = 0
            describe(variable, variables.attributes(name, record[name]))
        file.flush()
        header = bytearray(image.getvalue()[: -record.itemsize])
    header[COUNT_AT : COUNT_AT + 4] = bytes(4)
    return bytes(header)
