"""Arrays, in memory or mapped from a file, and the shapes in which they hold samples."""

from __future__ import annotations

import math
import mmap
from collections.abc import Callable
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.captures.recording import Recording, Values, numbered, paired

MAX_CHANNELS = 64
HELD_BYTES = 2**25
IQ_FIELDS = (("r", "i"), ("re", "im"), ("real", "imag"), ("i", "q"))  # of a complex integer


class PickledError(TridoaError):
    """An array of Python objects, to load which would run code."""


class Stored(NamedTuple):
    """An array of which only the part asked for is read."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    part: Callable[[Any], Values]  # takes a numpy index
    is_paired: bool = False  # `part` gives complex values, whose two parts each have `dtype`


def mapped(
    file: IO[bytes],
    offset: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    order: Literal["C", "F"] = "C",
) -> Stored:
    """An array in a file, which stays readable after the file is closed."""
    if dtype.hasobject:
        raise PickledError("it holds pickled Python objects, which are never loaded")
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    needed = offset + math.prod(shape) * dtype.itemsize
    if len(pages) < needed:
        raise TridoaError(f"truncated: it has {len(pages):,} bytes of {needed:,}")
    array: Values = np.ndarray(shape, dtype, pages, offset, order=order)

    return Stored(shape, dtype, sparing(array, pages))


def sparing(array: Values, pages: mmap.mmap) -> Callable[[Any], Values]:
    """Reads parts of a mapped array. Pages that have been read count as our memory until let go."""
    held = 0

    def part(index: Any) -> Values:
        nonlocal held
        if held >= HELD_BYTES:
            pages.madvise(mmap.MADV_DONTNEED)
            held = 0
        values = np.asarray(array[index])
        # A few channels of many touch the pages of all.
        held += values.nbytes if values.flags.c_contiguous else HELD_BYTES
        return values

    return part


def in_memory(array: Values) -> Stored:
    return Stored(array.shape, array.dtype, np.asarray(array).__getitem__)


def with_pairs(array: Stored) -> Stored:
    """The array with its I and Q joined, if they are two fields or a last axis of two."""
    shape, dtype, part = array[:3]
    if len(shape) < 3 and not dtype.names:
        return array
    names = {name.lower(): name for name in dtype.names or ()}
    for real, imaginary in IQ_FIELDS:
        if names.keys() == {real, imaginary} and not dtype[0].shape:
            fields = names[real], names[imaginary]
            break
    else:
        in_twos = len(shape) > 2 and shape[-1] == 2 and min(shape[-3:-1]) <= MAX_CHANNELS
        if not in_twos or dtype.kind not in "iuf" or array.is_paired:
            return array
        return Stored(shape[:-1], dtype, lambda i: _side_by_side(part(i)), True)

    def joined(index: Any) -> Values:
        values = part(index)
        return paired(values[fields[0]], values[fields[1]])

    return Stored(shape, dtype[0], joined, True)


def _side_by_side(pairs: Values) -> Values:
    kind = np.result_type(pairs, np.complex64)
    return np.ascontiguousarray(pairs, np.finfo(kind).dtype).view(kind)[..., 0]


def squeezed(array: Stored) -> Stored:
    """A row or a column, as MATLAB stores them, as a plain list of values."""
    shape, _, part = array[:3]
    if len(shape) != 2 or 1 not in shape:
        return array
    if shape[1] == 1:
        return array._replace(shape=shape[:1], part=lambda index: part(index)[:, 0])
    return array._replace(shape=shape[1:], part=lambda index: part((slice(None), index))[0])


def interleaved(array: Stored) -> Recording:
    """Samples from (samples, channels), or from (samples, channels, I and Q)."""
    array = with_pairs(array)
    samples, channels = array.shape
    columns, part = numbered(channels, array.dtype), array.part
    return Recording(columns, samples, lambda a, b: part(slice(a, b)), is_complex=array.is_paired)


def from_stored(array: Stored) -> Recording:
    """Samples from (samples, channels) or (snapshots, samples, channels), or channels first."""
    recording = _laid_out(array)
    recording.is_complex = array.is_paired or array.dtype.kind == "c"
    return recording


def _laid_out(array: Stored) -> Recording:
    shape, part = array.shape, array.part
    if len(shape) not in (1, 2, 3) or (len(shape) > 1 and min(shape[-2:]) > MAX_CHANNELS):
        raise TridoaError(f"the samples must have shape (samples, 3), not {shape}")
    if len(shape) == 1:
        return Recording(numbered(1, array.dtype), shape[0], lambda a, b: part(np.s_[a:b])[:, None])
    transposed = 0 < shape[-2] <= MAX_CHANNELS < shape[-1]
    length, channels = shape[:-3:-1] if transposed else shape[-2:]
    columns = numbered(channels, array.dtype)
    if len(shape) == 2:
        if transposed:
            return Recording(columns, length, lambda a, b: part(np.s_[:, a:b]).T)
        return Recording(columns, length, lambda a, b: part(slice(a, b)))

    if not length:
        raise TridoaError("there are no samples in it")

    def within(snapshots: slice, samples: slice) -> Values:
        if transposed:
            return part((snapshots, slice(None), samples)).swapaxes(1, 2).reshape(-1, channels)
        return part((snapshots, samples)).reshape(-1, channels)

    def read(start: int, stop: int) -> Values:
        first, last = start // length, (stop - 1) // length
        start, stop = start - first * length, stop - first * length
        if first == last:
            return within(slice(first, first + 1), slice(start, stop))
        if length < stop - start:
            return within(slice(first, last + 1), slice(None))[start:stop]
        halves = [(first, slice(start, None)), (last, slice(stop - length))]  # of long snapshots
        return np.concatenate([within(slice(n, n + 1), samples) for n, samples in halves])

    return Recording(columns, shape[0] * length, read, breaks=np.arange(1, shape[0]) * length)
