"""Finding the samples among the named arrays of a file."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tridoa.base.errors import TridoaError
from tridoa.captures import channels, names, stated
from tridoa.captures.arrays import MAX_CHANNELS, Stored, squeezed, with_pairs
from tridoa.captures.attributes import recording_of
from tridoa.captures.recording import ReadOptions, Recording, listed, paired
from tridoa.captures.variable import OFFSET_KEYS, SCALE_KEYS, UNIT_KEYS, Notes, Variable

LIKELY_CHANNELS = 16  # a wider array, such as a spectrogram, is read only if asked for
MIN_SAMPLES = 256
# Deflate packs at most 1,032 bytes into one. Past that, an array was declared and never written.
MAX_PACKING, ALWAYS_READ = 1100, 2**24


def choose(stored: Sequence[Variable], options: ReadOptions) -> Recording:
    """The recording that the user named, or the only one that the file could mean."""
    everything = unpacked(stored)
    chosen = [named(name, everything) for name in options.variables] or _likely(everything)
    chosen = as_one(chosen) or chosen
    check_written(chosen[0])
    if len(chosen) > MAX_CHANNELS:
        raise TridoaError(f"it holds {_described(chosen)}; name three with --variable")
    notes = [Notes(variable, everything) for variable in chosen]
    recording = recording_of(notes[0], chosen[0].array) if len(chosen) == 1 else _joined(notes)
    return replace(recording, variable=", ".join(variable.name for variable in chosen))


def check_written(variable: Variable) -> None:
    """Refuse an array that is empty, or larger than its file could hold."""
    values, room = math.prod(variable.array.shape), variable.room
    if not values:
        raise TridoaError(f"{variable.name} has no records")
    if room and values * variable.array.dtype.itemsize > max(MAX_PACKING * room, ALWAYS_READ):
        raise TridoaError(
            f"{variable.name} declares {values:,} values, which {room:,} bytes cannot hold; "
            "most were never written"
        )


def unpacked(stored: Sequence[Variable]) -> list[Variable]:
    """With each I joined to its Q, and a table's named fields as variables of their own."""
    return [part for variable in stored for part in _fields(variable)]


def _fields(variable: Variable) -> Iterator[Variable]:
    array = squeezed(with_pairs(variable.array))
    shape, dtype, part = array[:3]
    if not dtype.names:
        yield variable if array is variable.array else replace(variable, array=array)
    for name in dtype.names or ():
        field = Stored(
            shape + dtype[name].shape,
            dtype[name].base,
            lambda index, name=name: part(index)[name],  # type: ignore[misc]
        )
        label = f"{variable.name}/{name}".lstrip("/")
        yield replace(variable, name=label, array=with_pairs(field))


def _described(variables: Sequence[Variable]) -> str:
    return listed([f"{variable.name} {list(variable.array.shape)}" for variable in variables[:17]])


def named(name: str, everything: Sequence[Variable]) -> Variable:
    """The variable that the user means by a name, or by the end of a path."""
    found = [v for v in everything if v.name == name.lstrip("/")]
    for path in (name, name.replace(".", "/")):  # the second as MATLAB names a field
        ending = "/" + path.lower().lstrip("/")
        found = found or [v for v in everything if f"/{v.name.lower()}".endswith(ending)]
    if len(found) != 1:
        raise TridoaError(
            f"{'more than one' if found else 'no'} variable {name!r}; "
            f"there are {_described(found or everything)}"
        )
    return found[0]


def _likely(everything: Sequence[Variable]) -> list[Variable]:
    """One array of three or more channels, or else the longest single channels."""
    data = [
        v
        for v in everything
        if v.array.dtype.kind in "iufc"
        and v.array.shape
        and v.text("var_type").lower() in ("", "data")
        and not (v.is_time or stated.meaning(v.leaf) == "rate")
    ]
    wide = [v for v in data if len(v.array.shape) in (2, 3)]
    tables = [v for v in wide if 3 <= _channels(v) <= LIKELY_CHANNELS]
    longest = max((v.array.shape for v in data if len(v.array.shape) == 1), default=None)
    lines = [v for v in data if v.array.shape == longest]
    long = [v for v in tables if math.prod(v.array.shape) >= MIN_SAMPLES * _channels(v)]
    if not long and len(lines) >= 3 and lines[0].array.shape[0] >= MIN_SAMPLES:
        return lines
    tables = long or [v for v in tables if all(v.array.shape)] or tables
    if len(tables) > 1 and not any(all(v.array.shape) for v in tables):
        raise TridoaError(f"there are no records in {_described(tables)}")
    if len(tables) > 1 and not as_one(tables):
        raise TridoaError(f"it holds {_described(tables)}; choose one with --variable")
    if tables or len(wide) == 1 or (lines and not wide):
        return tables or wide or lines
    if matrices := [v for v in data if len(v.array.shape) == 4 and v.array.shape[2:] == (3, 3)]:
        raise TridoaError(f"for the spectral matrices in {_described(matrices)}, give --variable")
    raise TridoaError(
        f"no array has three channels among {_described(everything) or 'its contents'}; "
        "name one for each antenna with --variable"
    )


def as_one(variables: Sequence[Variable]) -> list[Variable]:
    """One complex array in place of two whose names say that they are its I and its Q."""
    pair = names.stated_pairs([v.name for v in variables]) if len(variables) == 2 else None
    if not pair:
        return []
    i, q = (variables[n] for n in next(iter(pair.values())))
    notes = [
        [str(v.attributes.get(key)) for key in (*SCALE_KEYS, *OFFSET_KEYS, *UNIT_KEYS)]
        for v in (i, q)
    ]
    is_real = i.array.dtype.kind in "iuf" and not i.array.is_paired
    if not is_real or i.array[:2] != q.array[:2] or notes[0] != notes[1]:
        return []
    array = i.array._replace(
        part=lambda index: paired(i.array.part(index), q.array.part(index)), is_paired=True
    )
    return [replace(i, name=f"{i.name} + j{q.leaf}", array=array)]


def _channels(variable: Variable) -> int:
    return min(variable.array.shape[-2:]) or variable.array.shape[-1]


def _joined(notes: Sequence[Notes]) -> Recording:
    """One channel from each variable: (samples,) or (snapshots, samples)."""
    chosen = [each.variable for each in notes]
    if len({v.array.shape for v in chosen}) > 1 or len(chosen[0].array.shape) not in (1, 2):
        raise TridoaError(f"{_described(chosen)} are not single channels of the same length")
    if len({variable.name for variable in chosen}) < len(chosen):
        raise TridoaError("the same variable is named twice")
    distinct = len({variable.leaf for variable in chosen}) == len(chosen)
    labels = [variable.leaf if distinct else variable.name for variable in chosen]
    parts = [recording_of(each, _as_channel(each.variable.array)) for each in notes]
    recording = channels.side_by_side(dict(zip(labels, parts, strict=True)))
    shared = {clock.name: source for source, clock in recording.clocks.items()}
    return replace(recording, clocks={each: recording.clocks[each] for each in shared.values()})


def _as_channel(array: Stored) -> Stored:
    if len(array.shape) == 1:
        return array
    return array._replace(shape=(*array.shape, 1), part=lambda index: array.part(index)[..., None])
