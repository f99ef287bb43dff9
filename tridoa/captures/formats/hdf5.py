"""HDF5, which includes netCDF-4, MATLAB's version 7.3 and a file of Digital RF."""

from __future__ import annotations

import functools
import math
from collections import ChainMap
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.captures.arrays import MAX_CHANNELS, Stored, in_memory
from tridoa.captures.recording import Clock, Epoch, Values
from tridoa.captures.variable import Variable

MAX_TEXT = 4096
_FRACTION = ("numerator", "denominator")


def variables(path: Path, files: ExitStack) -> list[Variable]:
    file = files.enter_context(h5py.File(path, "r"))
    found, stored_in = [], {path}
    groups = {"": ChainMap(_attributes(file))}  # a dataset inherits from the groups around it

    def visit(name: str, node: Any) -> None:
        attributes = groups.get(name.rpartition("/")[0], groups[""]).new_child(_attributes(node))
        if isinstance(node, h5py.Group):
            groups[name] = attributes
        elif isinstance(node, h5py.Dataset) and node.shape is not None and name[0] != "#":
            if "not a netCDF variable" not in str(attributes.get("name")):
                found.append(
                    Variable(name, _array(node, attributes), _with_scales(node, attributes))
                )
            sources = [s.file_name for s in node.virtual_sources()] if node.is_virtual else []
            stored_in.update(path.parent / other for other in sources)
            stored_in.update(path.parent / other for other, *_ in node.external or ())

    file.visititems(visit)
    room = sum(each.stat().st_size for each in stored_in if each.is_file())
    named = {each.name: replace(each, room=room) for each in found}
    for name in [name for name in named if name.endswith("rf_data") and f"{name}_index" in named]:
        named[name] = _digital_rf(named[name], named.pop(f"{name}_index").values())
    return [*named.values()]


def _digital_rf(data: Variable, index: Values) -> Variable:
    """Each row of the index has a count of samples since the epoch, and its place in the data."""
    notes = dict(data.attributes)
    above, below = (int(np.ravel(notes[f"sample_rate_{key}"])[0]) for key in _FRACTION)
    counts, starts = index.astype(np.int64).T
    if starts[0] or (np.diff(starts) <= 0).any() or starts[-1] >= data.array.shape[0]:
        raise TridoaError("its Digital RF index does not fit its samples")
    epoch = utc.dates(utc.given(data.text("epoch") or "1970-01-01")).astype(np.int64)
    start = Epoch(int(epoch) + int(counts[0]) * below * utc.SECOND // above, skips_leaps=True)
    clock = Clock(
        "rf_data_index", lambda a, b: counts[a:b] - counts[0], below / above, start, starts
    )
    part = data.array.dtype[0] if data.array.dtype.names else data.array.dtype
    if np.any(notes.get("is_continuous")) and part.kind in "iu":
        notes["_fillvalue"] = np.iinfo(part).min  # where nothing was written
    return replace(data, attributes=notes | {"sample_rate": above / below}, clock=clock)


def _reader(node: Any) -> Callable[[Any], Values]:
    """Reads through a cache that holds a row of chunks, or each read would inflate them again."""
    file, name, shape, chunks, size = (
        node.file,
        node.name,
        node.shape,
        node.chunks,
        node.dtype.itemsize,
    )

    @functools.cache
    def dataset() -> Any:
        access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
        if chunks:
            spans = [-(-length // chunk) for length, chunk in zip(shape, chunks, strict=True)]
            along = next((n for n, length in enumerate(shape) if length > MAX_CHANNELS), 0)
            count = 2 * math.prod(spans) // max(spans[along], 1)
            access.set_chunk_cache(10007, max(count * math.prod(chunks) * size, 2**20), 0)
        return h5py.Dataset(h5py.h5d.open(file.id, name.encode(errors="surrogateescape"), access))

    return lambda index: dataset()[index]


def _attributes(node: Any) -> dict[str, Any]:
    return {key.lower(): node.attrs[key] for key in node.attrs if key != "REFERENCE_LIST"}


def _with_scales(node: Any, attributes: ChainMap[str, Any]) -> ChainMap[str, Any]:
    """With the names of its dimension scales, which netCDF calls coordinates."""
    if "dimension_list" not in attributes.maps[0]:
        return attributes
    scales = [scale.name.lstrip("/") for axis in node.dims for scale in axis.values()]
    attributes["dimensions"] = scales
    return attributes


def _array(node: Any, attributes: ChainMap[str, Any]) -> Stored:
    kind, read = attributes.get("matlab_class"), _reader(node)
    if kind is None:
        return Stored(node.shape, node.dtype, read)
    if kind == b"char" and node.ndim and 0 < node.size <= MAX_TEXT:
        return in_memory(np.array([_text(row) for row in node[()].reshape(-1, node.shape[-1]).T]))
    if kind == b"cell" and node.size <= 64 and node.dtype.hasobject:
        cells = [node.file[reference] for reference in node[()].ravel()]
        if all(c.attrs.get("MATLAB_class") == b"char" and c.size <= MAX_TEXT for c in cells):
            return in_memory(np.array([_text(cell[()].ravel()) for cell in cells]))
    if kind in (b"char", b"logical") or attributes.get("matlab_empty"):
        return in_memory(np.empty(0, str))

    def part(index: Any) -> Values:  # MATLAB stores its axes in reverse
        index = index if isinstance(index, tuple) else (index,)
        return np.transpose(read((..., *index[::-1])))

    return Stored(node.shape[::-1], node.dtype, part)


def _text(codes: Values) -> str:
    return "".join(map(chr, codes.tolist()))
