"""NumPy's `.npy`, and `.npz`, which is a zip archive of them."""

from __future__ import annotations

import functools
import math
import shutil
import struct
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.lib import format as npy

from tridoa.base import disk
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.captures.arrays import Stored, mapped
from tridoa.captures.formats import in_memory
from tridoa.captures.recording import ReadOptions, Recording

if TYPE_CHECKING:
    from tridoa.captures.variable import Variable

_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields after it


def read(path: Path, options: ReadOptions, files: ExitStack) -> Recording:
    with path.open("rb") as file:
        layout = _header(file)
        array = mapped(file, file.tell(), *layout)
        file.seek(math.prod(layout[0]) * layout[1].itemsize, 1)
        if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
            raise TridoaError("it holds several arrays, one after another; save them as one")
    return in_memory.of_array(array, options)


def variables(path: Path, files: ExitStack) -> list[Variable]:
    from tridoa.captures.variable import Variable

    archive = files.enter_context(zipfile.ZipFile(path))
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return [Variable(member.filename[:-4], _array(path, archive, member)) for member in members]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any], Literal["C", "F"]]:
    """Shape, type and order. Leaves the file at the first value."""
    major, _ = npy.read_magic(file)
    parse = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, fortran_order, dtype = parse(file)
    return shape, dtype, "F" if fortran_order else "C"


def _array(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Stored:
    with archive.open(member) as stream:
        shape, dtype, order = _header(stream)
        offset = stream.tell()
    if not dtype.hasobject and offset + math.prod(shape) * dtype.itemsize > member.file_size:
        raise TridoaError(
            f"truncated: {member.filename} declares {math.prod(shape):,} values "
            f"in {member.file_size:,} bytes"
        )

    @functools.cache
    def opened() -> Stored:
        if member.compress_type == zipfile.ZIP_STORED:
            with archive.open(member) as stream, task("checking", member.file_size, "B") as advance:
                while piece := stream.read(2**20):  # zipfile compares the CRC at the end
                    advance(len(piece))
            with path.open("rb") as file:
                file.seek(member.header_offset)
                lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
                return mapped(file, file.tell() + sum(lengths) + offset, shape, dtype, order)
        with archive.open(member) as stream, disk.spool() as inflated:
            shutil.copyfileobj(stream, inflated)
            inflated.flush()
            return mapped(inflated, offset, shape, dtype, order)

    return Stored(shape, dtype, lambda index: opened().part(index))
