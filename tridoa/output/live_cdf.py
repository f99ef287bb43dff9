"""A CDF that grows as rows come, and is whole at every instant.

cdflib writes the file with no records, but cannot add any. The places below are those of NASA's
CDF Internal Format Description, version 3.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

import numpy as np

from tridoa.base import disk, files
from tridoa.output import Write
from tridoa.output.cdf import open_cdf, variables
from tridoa.results.columns import About, Block, Layout

LINK, NUMBER = struct.Struct(">q"), struct.Struct(">i")
GLOBAL_LINK = 20  # from the start of the file, to its global descriptor
FIRST_VARIABLE, END_OF_FILE = 20, 36  # within that
NEXT, LAST_RECORD, FIRST_INDEX, LAST_INDEX = 12, 24, 28, 36  # within a variable's descriptor
# An index of one entry (VXR), and then the head of the values that it points to (VVR).
INDEX, VALUES = struct.Struct(">qiqiiiiq"), struct.Struct(">qi")
INDEX_TYPE, VALUES_TYPE = 6, 7
LEAST_ROOM = 128  # records


class _Growing:
    """Room is set aside for each variable, filled, and only then counted in the descriptors."""

    def __init__(self, file: FileIO, header: bytes, sizes: list[int]) -> None:
        self.file, self.header, self.sizes = file, bytearray(header), sizes
        self.descriptor = self._link(GLOBAL_LINK)
        self.variables = [self._link(self.descriptor + FIRST_VARIABLE)]
        while following := self._link(self.variables[-1] + NEXT):
            self.variables.append(following)
        self.count = self.room = 0
        self.places = [0] * len(sizes)  # of each variable's next value
        disk.append(file, header)

    def add(self, columns: list[bytes]) -> None:
        left = len(columns[0]) // self.sizes[0]
        while left:
            if not self.room:
                self._grow(max(left, self.count // 8, LEAST_ROOM))
            taken = min(left, self.room)
            for n, (column, size) in enumerate(zip(columns, self.sizes, strict=True)):
                part = column[len(column) - left * size :][: taken * size]
                self.places[n] += os.pwrite(self.file.fileno(), part, self.places[n])
                NUMBER.pack_into(
                    self.header, self.variables[n] + LAST_RECORD, self.count + taken - 1
                )
            self.count, self.room, left = self.count + taken, self.room - taken, left - taken
        os.pwrite(self.file.fileno(), self.header, 0)

    def _grow(self, room: int) -> None:
        for n, (variable, size) in enumerate(zip(self.variables, self.sizes, strict=True)):
            start, span = self.file.seek(0, os.SEEK_END), (self.count, self.count + room - 1)
            index = INDEX.pack(INDEX.size, INDEX_TYPE, 0, 1, 1, *span, start + INDEX.size)
            values = VALUES.pack(VALUES.size + room * size, VALUES_TYPE) + bytes(room * size)
            disk.append(self.file, index + values)
            self.places[n] = start + INDEX.size + VALUES.size
            if previous := self._link(variable + LAST_INDEX):
                os.pwrite(self.file.fileno(), LINK.pack(start), previous + NEXT)
            else:
                LINK.pack_into(self.header, variable + FIRST_INDEX, start)
            LINK.pack_into(self.header, variable + LAST_INDEX, start)
        LINK.pack_into(self.header, self.descriptor + END_OF_FILE, self.file.tell())
        self.room = room

    def _link(self, place: int) -> int:
        return int(LINK.unpack_from(self.header, place)[0])


@contextmanager
def open_live_cdf(path: Path, layout: Layout, about: About) -> Iterator[Write]:
    """As `open_cdf`, but each block is on disk when it has been written."""
    with disk.workroom(files.resolved(path).parent) as folder:
        with open_cdf(folder / "new.cdf", layout, about):
            pass
        header = (folder / "new.cdf").read_bytes()
    sizes = [
        values.itemsize for values in variables(np.empty(0, layout.dtype), layout, about).values()
    ]
    with path.open("wb", buffering=0) as file:
        growing = _Growing(file, header, sizes)

        def write(block: Block) -> None:
            growing.add([values.tobytes() for values in variables(block, layout, about).values()])

        yield write
