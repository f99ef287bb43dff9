"""NASA's Common Data Format, with the ISTP attributes that mission archives use."""

from __future__ import annotations

import bisect
import functools
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from cdflib import CDF  # type: ignore[import-untyped]

from tridoa.base import disk
from tridoa.base.errors import TridoaError
from tridoa.captures.arrays import Stored, in_memory
from tridoa.captures.recording import Epoch, Values
from tridoa.captures.variable import Variable

EPOCH, EPOCH16, TT2000 = 31, 32, 33
YEAR_2000_S = 63113904000  # from year 0
UNIX_2000_NS = 946684800 * 10**9
EPOCHS = {  # the unit of each type of date, and what it counts from
    EPOCH: ("ms", Epoch(UNIX_2000_NS - YEAR_2000_S * 10**9, skips_leaps=True)),
    EPOCH16: ("ns", Epoch(UNIX_2000_NS, skips_leaps=True)),
    TT2000: ("ns", Epoch(UNIX_2000_NS + 43_157_816 * 10**6, skips_leaps=False)),  # noon in TT
}
TEXT = (51, 52)
# A block of a variable's records starts with its size (8 bytes) and its kind (4).
BLOCK_HEADER, UNCOMPRESSED = 12, 7


def variables(path: Path, files: ExitStack) -> list[Variable]:
    with disk.unpacking():
        cdf: Any = CDF(path, validate=True, string_encoding="latin-1")  # checks any MD5 sum
    info = cdf.cdf_info()
    plain = Path(cdf.file)  # an inflated copy, if the whole file was compressed
    file = files.enter_context(plain.open("rb"))
    shared = {key.lower(): value for key, value in cdf.globalattsget().items()}
    found = []
    for name in info.zVariables + info.rVariables:
        layout = cdf.vdr_info(name)
        if layout.data_type in TEXT:
            if layout.max_rec == 0:  # perhaps the channels' labels or units
                found.append(Variable(name, in_memory(np.ravel(cdf.varget(name)))))
            continue
        attributes = shared | {key.lower(): value for key, value in cdf.varattsget(name).items()}
        epoch = None
        if layout.data_type in EPOCHS:
            attributes["units"], epoch = EPOCHS[layout.data_type]
        if layout.sparse:
            attributes["missing_value"] = layout.pad  # records never written read as this
        array = _array(cdf, file, layout)
        found.append(Variable(name, array, attributes, epoch, room=plain.stat().st_size))
    return found


def _array(cdf: Any, file: IO[bytes], layout: Any) -> Stored:
    sizes = [
        size for size, varies in zip(layout.dim_sizes, layout.dim_vary, strict=False) if varies
    ]
    empty = cdf._read_data(b"", layout.data_type, 0, layout.num_elements, sizes.copy())
    if not layout.record_vary and layout.max_rec >= 0:
        return Stored(tuple(sizes), empty.dtype, lambda i: np.asarray(cdf.varget(layout.name))[i])
    records = _record_reader(cdf, file, layout, sizes)

    def part(index: Any) -> Values:
        rows, *rest = index if isinstance(index, tuple) else (index,)
        start, stop, _ = rows.indices(layout.max_rec + 1)
        values = records(start, stop).reshape(-1, *sizes) if stop > start else empty
        if layout.data_type == EPOCH16:  # seconds since year 0, and picoseconds
            since_2000_s = (values.real - YEAR_2000_S).clip(-9e9, 9e9).astype(np.int64)
            values = since_2000_s * 10**9 + (values.imag // 1000).clip(0, 1e9).astype(np.int64)
        return values[:, *rest]

    dtype = np.dtype(np.int64) if layout.data_type == EPOCH16 else empty.dtype
    return Stored((layout.max_rec + 1, *sizes), dtype, part)


def _record_reader(
    cdf: Any, file: IO[bytes], layout: Any, sizes: list[int]
) -> Callable[[int, int], Values]:
    """Reads a range of records.

    cdflib's `varget` loads every block that the range touches, and one block can be the whole
    file. This takes only the bytes wanted, and leaves the index and the decoding to cdflib.
    """
    if layout.sparse or cdf.cdfversion != 3:
        return lambda start, stop: np.asarray(
            cdf.varget(layout.name, None, None, None, start, stop - 1)
        )
    record_bytes = cdf._type_size(layout.data_type, layout.num_elements) * cdf._num_values(layout)
    index = functools.cache(lambda: cdf._read_vxrs(layout.head_vxr, [], [], []))
    inflate = functools.lru_cache(1)(cdf._read_vvr_block)

    def records(start: int, stop: int) -> Values:
        offsets, firsts, lasts = index()
        data = bytearray()
        for block in range(bisect.bisect_left(lasts, start), bisect.bisect_left(firsts, stop)):
            begin = max(start - firsts[block], 0) * record_bytes
            end = (min(stop, lasts[block] + 1) - firsts[block]) * record_bytes
            header = os.pread(file.fileno(), BLOCK_HEADER, offsets[block])
            if int.from_bytes(header[8:]) == UNCOMPRESSED:
                data += os.pread(file.fileno(), end - begin, offsets[block] + BLOCK_HEADER + begin)
            else:
                data += inflate(offsets[block])[begin:end]
        if len(data) != (stop - start) * record_bytes:
            raise TridoaError(f"truncated: records of {layout.name} are missing")
        return np.asarray(
            cdf._read_data(data, layout.data_type, stop - start, layout.num_elements, sizes.copy())
        )

    return records
