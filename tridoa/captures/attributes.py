"""A named array as a recording, with its labels, scales, invalid values and times."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tridoa.captures import stated
from tridoa.captures.arrays import Stored, from_stored
from tridoa.captures.recording import NO_BREAKS, ChannelColumn, Recording, Values, blank, texts
from tridoa.captures.variable import OFFSET_KEYS, POINTERS, SCALE_KEYS, UNIT_KEYS, Notes

FILL_KEYS = ("fillval", "_fillvalue", "fill_value", "missing_value")


def recording_of(notes: Notes, array: Stored) -> Recording:
    """A variable's samples, with names, units and scales, and with its invalid values missing."""
    variable = notes.variable
    if variable.text("_unsigned").lower() == "true" and array.dtype.kind == "i":
        signed, unsigned = array.part, np.dtype(array.dtype.str.replace("i", "u"))
        array = array._replace(dtype=unsigned, part=lambda index: signed(index).astype(unsigned))
    recording = from_stored(array)
    count, samples = len(recording.columns), recording.read
    names = notes.labels(count) or [column.name for column in recording.columns]
    own_units = (
        None
        if variable.unit and "," not in variable.unit
        else notes.words(count, UNIT_KEYS, POINTERS["units"])
    )
    shared = variable.unit or next(iter(notes.words(1, UNIT_KEYS, ()) or ()), "")
    scales, offsets = notes.numbers(count, *SCALE_KEYS), notes.numbers(count, *OFFSET_KEYS)
    columns = []
    for n, name in enumerate(names):
        unit = own_units[n] if own_units else shared
        scale = 1.0 if scales is None else float(scales[n])
        offset = 0.0 if offsets is None else float(offsets[n])
        columns.append(ChannelColumn(name, unit, recording.columns[n].codes, scale, offset))

    valid = validity(notes, columns, array)
    recording = replace(recording, columns=columns, read=lambda a, b: valid(samples(a, b)))
    starts = np.append(0, recording.breaks) if len(array.shape) == 3 else None
    recording.stated = stated.collect(notes.statements(starts, count))
    zone = stated.zone(recording.stated.get("zone", ()))
    clock = variable.clock or (notes.clock(recording.samples, zone) if starts is None else None)
    if clock is None:  # a plain series may have one stamp, which is its start
        starts = np.zeros(1, np.int64) if starts is None else starts
        clock = notes.clock(len(starts), zone)
        clock = clock and clock._replace(starts=starts)
    return replace(recording, clocks={"": clock}, breaks=NO_BREAKS) if clock else recording


def validity(
    notes: Notes, columns: list[ChannelColumn], array: Stored
) -> Callable[[Values], Values]:
    """Puts NaN for the values that are fills, or lie outside the valid range."""
    attributes = notes.variable.attributes
    fills = [np.ravel(attributes[key]) for key in FILL_KEYS if key in attributes]
    fills = [fill for each in fills for fill in _as_stored(each, array.dtype)]
    low, high = _valid_range(notes, columns, array.dtype)

    def valid(values: Values) -> Values:
        for part in (values.real, values.imag) if values.dtype.kind == "c" else (values,):
            for fill in fills:
                values = blank(values, part == fill)
            if low is not None:
                values = blank(values, part < low)
            if high is not None:
                values = blank(values, part > high)
        return values

    return valid


def _as_stored(values: Values, dtype: np.dtype[Any]) -> list[Any]:
    """Numbers, or text that is one, rounded as the array's own values were."""
    try:
        values = values if values.dtype.kind in "iuf" else np.array(texts(values), np.float64)
    except ValueError:
        return []
    with np.errstate(over="ignore"):
        return [*(values.astype(np.finfo(dtype).dtype) if dtype.kind in "fc" else values)]


def _valid_range(
    notes: Notes, columns: list[ChannelColumn], dtype: np.dtype[Any]
) -> list[Values | None]:
    """The lowest and highest valid value of each channel as stored, by ISTP's rules and CF's."""
    count, attributes = len(columns), notes.variable.attributes
    ends = [notes.numbers(count, f"valid{end}", f"valid_{end}") for end in ("min", "max")]
    if "valid_range" in attributes and (both := notes.numbers(2, "valid_range")) is not None:
        ends = [np.broadcast_to(end, count) for end in both]
    if all(end is not None for end in ends) and (ends[0] >= ends[1]).any():  # type: ignore[operator]
        return [None, None]  # left unset
    scale, offset = np.array([(column.scale, column.offset) for column in columns]).T
    for side, end in enumerate(ends):
        if end is not None and dtype.kind in "iu" and end.dtype.kind == "f" and (scale > 0).all():
            ends[side] = (end - offset) / scale  # fractions are of the unpacked values
        elif end is not None:
            ends[side] = np.array(_as_stored(end, dtype))
    return ends
