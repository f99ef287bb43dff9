"""NumPy's `.npz`: a zip archive of `.npy` files."""

from __future__ import annotations

import functools
import shutil
import struct
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

from tridoa.captures import npy
from tridoa.captures.arrays import Stored, mapped
from tridoa.captures.recording import Options, Recording
from tridoa.captures.variables import Variable, choose

_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields after it


def read(path: Path, options: Options, files: ExitStack) -> Recording:
    archive = files.enter_context(zipfile.ZipFile(path))
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return choose([Variable(m.filename[:-4], _array(path, archive, m)) for m in members], options)


def _array(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Stored:
    with archive.open(member) as stream:
        shape, dtype, order = npy.header(stream)
        offset = stream.tell()

    @functools.cache
    def opened() -> Stored:
        if member.compress_type == zipfile.ZIP_STORED:
            with path.open("rb") as file:
                file.seek(member.header_offset)
                lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
                return mapped(file, file.tell() + sum(lengths) + offset, shape, dtype, order)
        with archive.open(member) as stream, tempfile.TemporaryFile() as inflated:
            shutil.copyfileobj(stream, inflated)
            inflated.flush()
            return mapped(inflated, offset, shape, dtype, order)

    return Stored(shape, dtype, lambda index: opened().part(index))
