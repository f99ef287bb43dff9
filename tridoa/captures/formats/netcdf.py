"""Classic netCDF. Version 4 is HDF5, and is read as that."""

from __future__ import annotations

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from scipy.io import netcdf_file

from tridoa.base.errors import TridoaError
from tridoa.captures.arrays import Stored, sparing
from tridoa.captures.variable import Variable


def variables(path: Path, files: ExitStack) -> list[Variable]:
    stream = files.enter_context(path.open("rb"))
    if stream.peek(4)[:4] == b"CDF\x05":
        raise TridoaError("netCDF's 64-bit data format is not read; convert it with nccopy -k nc4")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Cannot close a netcdf_file")  # the map is meant to stay
        with netcdf_file(stream, mmap=True) as file:
            return [
                Variable(
                    name,
                    Stored(each.data.shape, each.data.dtype, sparing(each.data, file._mm)),
                    _lowered(file) | _lowered(each) | {"dimensions": each.dimensions},
                )
                for name, each in file.variables.items()
            ]


def _lowered(node: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in node._attributes.items()}
