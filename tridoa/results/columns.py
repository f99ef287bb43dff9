"""How a table describes itself, so that every file format can follow from one declaration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FORMAT = 1  # of the netCDF and CDF files
STAMP = "datetime64[ns]"
Block = NDArray[np.void]


class Word(NamedTuple):
    """A float that the core's processor computes, and its place in the record."""

    beat: int
    name: str = ""  # with `meaning`, only if the record holds it in other units than the row
    meaning: str = ""


class Tolerance(NamedTuple):
    """How far the core may lie from the float reference: `least`, and a share of the value."""

    least: float
    share: float = 0


class Column(NamedTuple):
    """One field of a table."""

    unit: str  # as UDUNITS spells it; empty for a time stamp
    meaning: str
    low: float = 0.0  # the range of its values
    high: float = 1e15
    form: str = "%.4g"  # in CSV
    kind: str = "f8"  # NumPy's
    word: Word | None = None
    tolerance: Tolerance | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    """One kind of table."""

    name: str  # of one line
    title: str
    columns: Mapping[str, Column]
    clock: tuple[str, str]  # the columns that date a line: in seconds, and in UTC
    flags: Mapping[str, int] = field(default_factory=dict)  # the bits of the column `flags`

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(name, column.kind) for name, column in self.columns.items()])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def is_stamp(self, name: str) -> bool:
        return self.columns[name].kind == STAMP

    def extended(self, more: Mapping[str, Column]) -> Layout:
        """With these columns at the end."""
        return replace(self, columns={**self.columns, **more})


class About(NamedTuple):
    """Where a table came from."""

    start: np.datetime64 | None  # of the capture, in UTC; without it time stamps are left out
    settings: Mapping[str, Any]  # text and numbers, stored as the file's attributes
