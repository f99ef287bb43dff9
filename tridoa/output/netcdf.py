"""Tables as netCDF-4, with the attributes of the CF conventions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5netcdf
import numpy as np

from tridoa.results.columns import FORMAT, About, Block, Layout

CHUNK = 8192  # lines
HELD = 8 * CHUNK  # before they are written, as each write has a cost of its own


@contextmanager
def open_netcdf(
    path: Path, layout: Layout, about: About, live: bool
) -> Iterator[Callable[[Block], None]]:
    """A variable for each column, along one unlimited dimension."""
    # netCDF4's calendar stops at microseconds, and a double holds the nanoseconds of 50 days.
    origin = None if about.start is None else about.start.astype("datetime64[s]")
    names = [name for name in layout.names if origin is not None or not layout.is_stamp(name)]
    with h5netcdf.File(path, "w") as file:
        file.attrs.update(Conventions="CF-1.11", title=layout.title, tridoa_format=FORMAT)
        file.attrs.update(about.settings)
        file.dimensions[layout.name] = None
        coordinates = [name for name in (*layout.clock, "frequency_hz") if name in names]
        for name in names:
            column, stamp = layout.columns[name], layout.is_stamp(name)
            dtype = np.dtype(np.float64) if stamp else layout.dtype[name]
            variable = file.create_variable(
                name,
                (layout.name,),
                dtype,
                fillvalue=np.nan if dtype.kind == "f" else None,
                chunks=(CHUNK,),
                compression="gzip",
                compression_opts=1,
                shuffle=True,
            )
            variable.attrs.update(long_name=column.meaning, units=column.unit)
            if stamp:
                variable.attrs.update(units=f"seconds since {origin}", calendar="standard")
            if name == "flags":
                masks = np.array([*layout.flags.values()], dtype)
                variable.attrs.update(flag_masks=masks, flag_meanings=" ".join(layout.flags))
            if name not in coordinates:
                variable.attrs["coordinates"] = " ".join(coordinates)
    held, waiting = [np.empty(0, layout.dtype)], 0

    def store() -> None:
        """The file is closed in between, as HDF5 lets nobody read one that is being written."""
        nonlocal waiting
        block, held[1:], waiting = np.concatenate(held), [], 0
        with h5netcdf.File(path, "a") as file:
            written = file.dimensions[layout.name].size
            file.resize_dimension(layout.name, written + len(block))
            for name in names if len(block) else ():
                values = block[name]
                if layout.is_stamp(name):
                    values = (values - origin) / np.timedelta64(1, "s")
                file[name][written:] = values

    def write(block: Block) -> None:
        nonlocal waiting
        held.append(block)
        waiting += len(block) + 1
        if live or waiting >= HELD:
            store()

    try:
        yield write
    finally:
        store()
