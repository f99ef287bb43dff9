"""One named array of a file, and what the file says of it in attributes and small arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import stamps, stated
from tridoa.captures.arrays import MAX_CHANNELS, PickledError, Stored
from tridoa.captures.recording import (
    ChannelColumn,
    Clock,
    Epoch,
    Indices,
    Statement,
    Values,
    codes_of,
    texts,
)

SCALE_KEYS = ("scale_factor", "scale_factors", "scaling_factor", "volts_per_count", "yinc")
OFFSET_KEYS = ("add_offset", "yorg")
UNIT_KEYS = ("units", "unit", "yunits")
_LABELS = ("channel_name", "channel_label", "channel_order", "channel", "label", "name", "column")
LABEL_KEYS = [
    key + end for key in (*_LABELS, "column_name", "component", "antenna") for end in ("s", "")
]
# Attributes whose value is the name of another variable, by what that one holds.
POINTERS = {
    "labels": ("labl_ptr_1", "labl_ptr_2", "depend_1", "depend_2", "dimensions", "coordinates"),
    "units": ("unit_ptr",),
}


@dataclass(frozen=True, eq=False)
class Variable:
    """A named array. The keys of its attributes are in lower case."""

    name: str
    array: Stored
    attributes: Mapping[str, Any] = field(default_factory=dict)
    epoch: Epoch | None = None  # of its values, if its type is a date
    clock: Clock | None = None  # of its samples, if the format itself times them
    room: int | None = None  # the file's bytes, in formats where an array need not take any

    @property
    def leaf(self) -> str:
        """The name without its folders."""
        return self.name.rpartition("/")[2]

    @cached_property
    def unit(self) -> str:
        return next(filter(None, map(self.text, UNIT_KEYS)), "")

    @cached_property
    def is_time(self) -> bool:
        kind = self.array.dtype.kind
        if kind in "mM" or self.epoch:
            return True
        if len(self.array.shape) != 1 or not stamps.named_time(ChannelColumn(self.leaf, self.unit)):
            return False
        return kind not in "iuf" or stamps.confirmed(
            self.leaf, self.array.part(np.s_[: stamps.HEAD])
        )

    def text(self, key: str) -> str:
        found = texts(self.attributes.get(key))
        return found[0] if len(found) == 1 else ""

    def values(self) -> Values:
        """All of a small array."""
        try:
            return np.asarray(self.array.part(slice(None) if self.array.shape else ()))
        except PickledError:
            log.warning("%s is pickled, and so is not read", self.name)
            return np.empty(0, str)


def nearest(variable: Variable, others: Sequence[Variable]) -> list[Variable]:
    """Those in the variable's own folder, or else in the nearest one above it that has any."""
    folder = variable.name
    while folder:
        folder = folder.rpartition("/")[0]
        if found := [other for other in others if other.name.rpartition("/")[0] == folder]:
            return found
    return []


class Notes:
    """What a file says of one variable: in its attributes, or in other variables beside it."""

    def __init__(self, variable: Variable, everything: Sequence[Variable]) -> None:
        self.variable, self.everything = variable, everything
        self._small: dict[str, list[Variable]] = {}
        for other in everything:
            if 0 < math.prod(other.array.shape) <= 64 * MAX_CHANNELS:
                self._small.setdefault(other.leaf.lower(), []).append(other)

    def find(self, *keys: str, pointers: Sequence[str] = ()) -> list[Any]:
        """The values under any of these names, the variable's own first."""
        attributes = self.variable.attributes
        found = [attributes[key] for key in keys if key in attributes]
        names = [
            name
            for key in pointers
            for text in texts(attributes.get(key))
            for name in (text, *text.split())
        ]
        own = [f"{self.variable.leaf}_{key}" for key in keys]
        for name in (*names, *own, *keys):
            others = self._small.get(name.rpartition("/")[2].lower(), [])
            found += [v.values() for v in nearest(self.variable, others) if v is not self.variable]
        return found

    def numbers(self, count: int, *keys: str) -> Values | None:
        """One number for each of `count` channels."""
        for value in self.find(*keys):
            try:
                words = [word for text in texts(value) for word in _split(text)]
                values = np.array(words, np.float64) if words else np.ravel(value)
                if values.dtype.kind in "iuf":
                    return np.broadcast_to(values, count)
            except ValueError:
                pass
            shown = " ".join(str(value).split())[:60]
            raise TridoaError(
                f"{self.variable.name} has {count} channel(s), and its {keys[0]} is {shown}: "
                "neither one number nor one for each"
            )
        return None

    def words(self, count: int, keys: Sequence[str], pointers: Sequence[str]) -> list[str] | None:
        """One string for each of `count` channels."""
        for value in self.find(*keys, pointers=pointers):
            found = texts(value)
            found = _split(found[0]) if len(found) == 1 and count > 1 else found
            if len(found) == count:
                return found
        return None

    def labels(self, count: int) -> list[str] | None:
        """The channels' names."""
        found = self.words(count, LABEL_KEYS, POINTERS["labels"]) if count > 1 else None
        return found if found and len({*found}) == count else None

    def statements(self, starts: Indices | None, channels: int) -> Iterator[Statement]:
        """Its attributes and the settings beside it. `starts` are those of its snapshots."""
        attributes, count = self.variable.attributes, 1 if starts is None else len(starts)
        entries = [(key, attributes[key], "") for key in attributes if stated.meaning(key)]
        for meaning in stated.MEANINGS:
            others = [v for v in self.everything if stated.meaning(v.leaf) == meaning]
            for other in nearest(self.variable, others):
                sizes = (1, count) if meaning in ("rate", "centre") else (1,)
                size = math.prod(other.array.shape)
                is_each = size != count or meaning in stated.OF_CHANNELS  # and not each snapshot's
                if size in sizes or (size in (3, channels) and is_each):
                    entries.append((other.leaf, other.values(), other.unit))
        for label, value, unit in entries:
            key = stated.meaning(label)
            if key in ("gain", "range") and self.find(*SCALE_KEYS):
                continue
            if key in stated.OF_CHANNELS and len(words := texts(value)) == 1 and "," in words[0]:
                value = _split(words[0])
            ends = [f"{label.lower()}{end}" for end in ("_units", "_unit", "units")]
            varies = count > 1 and np.size(value) == count and key in ("rate", "centre")
            unit = (self.words(1, ends, ()) or [unit])[0]
            yield Statement(label, value, unit, starts if varies else None)

    def clock(self, count: int, zone: str) -> Clock | None:
        """From the variable that holds `count` times for this one."""
        fitting = [v for v in self.everything if v.array.shape == (count,)]
        times = [v for v in fitting if v.name == self.variable.text("depend_0")]
        times = times or nearest(self.variable, [v for v in fitting if v.is_time])
        clocks = filter(None, (_clock_of(time, zone) for time in times))
        return max(clocks, key=lambda c: (c.tick_s is not None, c.epoch is not None), default=None)


def _clock_of(time: Variable, zone: str) -> Clock | None:
    dtype, part = time.array.dtype, time.array.part
    zone = time.text("time_zone") or time.text("timezone") or utc.zone_of(time.leaf) or zone
    if dtype.kind in "USO":
        counts = [utc.parse(text, zone) for text in texts(time.values())]
        if len(counts) != time.array.shape[0] or None in counts:
            return None
        return Clock(time.name, lambda a, b: np.array(counts[a:b]), 1e-9, Epoch(0, False))
    if dtype.kind in "mM":
        tick_s = float(np.ones((), dtype.str.replace("M", "m")) / np.timedelta64(1, "s"))
        epoch = stamps.UNIX if dtype.kind == "M" else None
        return Clock(time.name, lambda a, b: part(slice(a, b)).astype(np.int64), tick_s, epoch)
    if dtype.kind not in "iuf":
        return None
    own = getattr(time.attributes, "maps", [time.attributes])[0]  # a group's scale is its samples'
    scale, offset = (
        np.ravel(own.get(k, v))[0] for k, v in (("scale_factor", 1), ("add_offset", 0))
    )
    column = ChannelColumn(time.leaf, time.unit, codes_of(dtype), float(scale), float(offset))
    clock = stamps.clock(column, lambda a, b: part(slice(a, b)), time.name, zone)
    if time.text("calendar").lower() not in ("", "standard", "gregorian", "proleptic_gregorian"):
        return clock._replace(epoch=None)
    return clock._replace(epoch=time.epoch or clock.epoch)


def _split(text: str) -> list[str]:
    """A list written as one string, such as "[Ez, Ex, Ey]"."""
    text = text.strip("[]{} ").replace(";", ",")
    return [word.strip(" '\"") for word in (text.split(",") if "," in text else text.split())]
