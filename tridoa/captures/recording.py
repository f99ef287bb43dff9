"""What every format's reader returns: columns of values as stored, and what the file states."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tridoa.base import utc
from tridoa.base.errors import TridoaError

Values = NDArray[Any]
Read = Callable[[int, int], Values]  # rows from start up to stop
Indices = NDArray[np.int64]
Instants = NDArray[np.datetime64]

NO_BREAKS: Indices = np.empty(0, np.int64)


class ReadOptions(NamedTuple):
    """The choices that a reader may need. See `open_capture`."""

    sample_rate_hz: float | None = None
    variables: Sequence[str] = ()
    raw_type: str | None = None
    raw_channels: int | None = None
    centre_frequency_hz: float | None = None
    one_channel: bool = False  # the file is one of several
    source: Any = None  # as it was given, which may be `Listed`


class ChannelColumn(NamedTuple):
    """One channel, or a time or an index. In its unit, a value means value * scale + offset."""

    name: str  # as the file has it, perhaps with a unit
    unit: str = ""  # if that is stated apart from the name
    codes: np.dtype[Any] | None = None  # the integer type, if the values are an ADC's codes
    scale: float = 1.0
    offset: float | Fraction = 0.0
    fault: str = ""  # why it cannot serve as an antenna


class Statement(NamedTuple):
    """One entry of a file's metadata. `stated.py` says what it means."""

    label: str
    value: Any  # text or numbers: one, one for each channel, or one for each of `starts`
    unit: str = ""
    starts: Indices | None = None  # the first samples of snapshots or segments
    decimal_mark: str = "."
    source: str = ""  # the channel whose own file or variable it comes from


class Epoch(NamedTuple):
    """A date in nanoseconds: a count of `base.utc`, or Unix time if it `skips_leaps`."""

    ns: int
    skips_leaps: bool

    def counts(self, after_ns: Any = 0) -> Indices:
        """The counts of `base.utc` for times that lie so far after it, by its own calendar."""
        times = np.asarray(self.ns + after_ns)
        return utc.continuous(times) if self.skips_leaps else times


class Clock(NamedTuple):
    """A time stamp, or a running count, for each sample or for each of `starts`."""

    name: str
    read: Read
    tick_s: float | None  # None if the file does not give the unit
    epoch: Epoch | None = None  # what the stamps count from, if the file states it
    starts: Indices | None = None
    offset: Fraction = Fraction(0)  # of every stamp, kept apart so that no digit is lost
    is_assumed: bool = False  # no unit is stated, and seconds must prove credible

    def seconds(self, stamp: Any) -> Fraction:
        """Exactly what a stamp stands for."""
        return (Fraction(stamp.item()) + self.offset) * Fraction(str(self.tick_s))

    def date(self, stamp: Any, before_ns: int = 0) -> Epoch | None:
        """The date so long before a stamp, if there is an epoch and nanoseconds can count it."""
        if self.epoch is None:
            return None
        ns = self.epoch.ns + round(self.seconds(stamp) * utc.SECOND) - before_ns
        return self.epoch._replace(ns=ns) if abs(ns) < utc.MAX_COUNT else None


@dataclass
class Recording:
    """A table of samples that can be read piece by piece. A missing value reads as NaN."""

    columns: Sequence[ChannelColumn]
    samples: int
    read: Read
    stated: Mapping[str, list[Statement]] = field(default_factory=dict)  # by their meaning
    clocks: Mapping[str, Clock] = field(default_factory=dict)  # by their source
    breaks: Indices = field(default_factory=lambda: NO_BREAKS)  # beyond those that clocks show
    is_complex: bool = False
    variable: str = ""
    encoding: str = ""  # of a sound file, whose values compare only with others in the same one
    over_range: bool = False  # an infinity is a sample beyond the rails, not a missing one
    # If `read` has I and Q in alternate rows: the same rows as complex values, spared that copy.
    folded: Read | None = None

    @property
    def is_timed(self) -> bool:
        """Whether each sample has a time."""
        return any(clock.tick_s and clock.starts is None for clock in self.clocks.values())


class OpenFiles:
    """Holds files open. Use it as a context manager, or call `close`."""

    files: ExitStack | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the files."""
        if self.files:
            self.files.close()


def codes_of(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The type if it is an integer, None if it is floating-point, and otherwise a refusal."""
    if dtype.kind not in "iufc":
        raise TridoaError(f"the samples must be integers or floating-point numbers, not {dtype}")
    return dtype if dtype.kind in "iu" else None


@functools.lru_cache
def numbered(count: int, dtype: np.dtype[Any] | None) -> tuple[ChannelColumn, ...]:
    """Columns that have no names of their own."""
    codes = None if dtype is None else codes_of(dtype)
    return tuple(ChannelColumn(str(number), "", codes) for number in range(1, count + 1))


def blank(values: Values, missing: NDArray[np.bool_]) -> Values:
    """The values, with NaN in place of those that are missing."""
    if not missing.any():
        return values
    return np.where(missing, np.nan, values.astype(np.result_type(values, np.float32)))


def paired(real: Values, imaginary: Values) -> Values:
    """Complex values, wide enough to hold their parts exactly."""
    values = np.empty(real.shape, np.result_type(real, np.complex64))
    values.real, values.imag = real, imaginary
    return values


def flattened(values: Values) -> Values:
    """Real values in one row, in one form for each type, so that a kernel is compiled once."""
    if values.dtype.kind == "f" and values.itemsize not in (4, 8):
        values = values.astype(np.float64)
    if not (values.dtype.isnative and values.flags.aligned):
        values = values.astype(values.dtype.newbyteorder("="))
    flat = values.ravel()
    return flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat


def texts(value: Any) -> list[str]:
    """The strings in an attribute or a small array."""
    items = np.asarray(value if value is not None else ())
    if items.ndim == 2 and items.dtype == "S1":  # netCDF's strings are rows of characters
        items = np.array([b"".join(row) for row in items.tolist()])
    found = []
    for item in (items.astype(str) if items.dtype.kind == "M" else items).ravel().tolist():
        if isinstance(item, str | bytes):
            text = item.decode("latin-1") if isinstance(item, bytes) else item
            for misread in ("\xc2\xb5", "\xce\xbc", "\udcb5"):  # a micro sign is all that matters
                text = text.replace(misread, "\xb5")
            found.append(text.strip("\0").strip())
    return found


def listed(names: Sequence[str]) -> str:
    """Names for a one-line message."""
    shown = ", ".join(" ".join(name.split())[:60] for name in names[:16])
    return shown + ", ..." * (len(names) > 16)
