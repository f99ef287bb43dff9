"""Spectral matrices, as space receivers send them in place of waveforms.

Entry i, j of a matrix is the mean of E_i conj(E_j). There is one for each time and frequency.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import formats, names, stated, timeline, unapplied, units, variables
from tridoa.captures.attributes import validity
from tridoa.captures.range_scan import without_fills
from tridoa.captures.recording import ChannelColumn, Instants, OpenFiles, Recording, Values, texts
from tridoa.captures.variable import POINTERS, SCALE_KEYS, Notes, Variable, nearest

ASYMMETRY = 1e-3  # of the trace: rounding leaves less, even in four digits
INDEFINITE = 0.02  # of the trace: an eigenvalue further below 0 is no rounding of a mean of powers
_AVERAGE = r"(n|num|number)?_?(of_)?(average|averages|avg|spectra)"


class MatrixBlock(NamedTuple):
    start: int  # the index of its first time
    matrices: NDArray[np.complex128]  # (times, frequencies, 3, 3), Hermitian; 0 where missing
    missing: NDArray[np.bool_]  # (times, frequencies): NaN, a fill value, or impossible


def among(stored: Sequence[Variable], wanted: Sequence[str]) -> Notes | None:
    """The matrices among a file's arrays, with what is said of them."""
    everything = variables.unpacked(stored)
    chosen = [variables.named(each, everything) for each in wanted]
    chosen = chosen or [v for v in everything if v.leaf.lower() == "matrices"]
    if not any(v.leaf.lower() == "matrices" or v.array.shape[1:][-2:] == (3, 3) for v in chosen):
        return None
    chosen = variables.as_one(chosen) or chosen
    if len(chosen) > 1:
        raise TridoaError("name one array with --variable, or two named like asm_re and asm_im")
    return Notes(chosen[0], everything)


class SpectralMatrices(OpenFiles):
    """Open matrices, with rising frequencies and the antennas in order. Close it after use.

    `average` is (times, frequencies). `time_s` is NaN and `time_utc` NaT where they are unknown.
    """

    def __init__(
        self,
        name: str,
        kind: str,
        notes: Notes,
        channels: Sequence[str],
        average: float | None,
        start: int | None,
    ) -> None:
        variable, array = notes.variable, notes.variable.array
        self.name, self.format, self.variable = name, kind, variable.name
        if len(array.shape) not in (3, 4) or array.shape[-2:] != (3, 3):
            raise TridoaError(
                f"{variable.name} must have shape (times, frequencies, 3, 3), not {array.shape}"
            )
        variables.check_written(variable)
        if not (array.is_paired or array.dtype.kind == "c"):
            raise TridoaError(
                f"{variable.name} must be complex, not {array.dtype}; if the imaginary part is an "
                "array of its own, name both with --variable"
            )
        self.unit, self._array = variable.unit, array
        if units.plain(self.unit).startswith("db"):
            raise TridoaError(f"matrices in {self.unit} must be made linear first")
        self.count, width = (1, *array.shape)[-4:-2]
        labels = notes.labels(3) or ["1", "2", "3"]
        self._order = names.find(channels, labels) if channels else names.order(labels)
        self.channels = tuple(labels[n] for n in self._order)
        scale = notes.numbers(1, *SCALE_KEYS)
        self._scale = 1.0 if scale is None else float(scale[0])
        self._valid = validity(notes, [ChannelColumn("", scale=self._scale)], array)

        hertz = _frequencies_hz(notes, self.count, width)
        self._rising = np.argsort(hertz)
        self.frequency_hz = hertz[self._rising]
        averages = _averages(notes, self.count, width, average)
        self.average = np.broadcast_to(
            averages[:, self._rising] if averages.shape[1] > 1 else averages, (self.count, width)
        )
        settings = Recording((), 0, np.arange, stated.collect(notes.statements(None, 3)))
        unapplied.check_channels(settings)
        unapplied.check_order(() if channels else settings.stated.get("order", ()), labels)
        self.time_s, self.time_utc = _times(notes, settings, self.count, start)
        self.start_time = None if np.isnat(self.time_utc[0]) else self.time_utc[0]

    def blocks(self, max_matrices: int = 2**16) -> Iterator[MatrixBlock]:
        """All the matrices, in whole times: as many as `max_matrices` allows, and at least one."""
        step, spoilt = max(max_matrices // len(self.frequency_hz), 1), 0
        for start in range(0, self.count, step):
            with formats.opening(self.name), formats.failures():
                block = self._block(start, min(start + step, self.count))
            spoilt += int(block.missing.sum())
            yield block
        if spoilt:
            log.warning("%d matrices are missing, or hold a negative power", spoilt)

    def _block(self, start: int, stop: int) -> MatrixBlock:
        array = self._array
        values = array.part(np.s_[start:stop]) if len(array.shape) == 4 else array.part(np.s_[:])
        values = without_fills(self._valid(values)).reshape(stop - start, -1, 3, 3)
        values = values[:, self._rising][..., self._order, :][..., self._order]
        values = values * np.complex128(self._scale)
        missing = ~np.isfinite(values).all((2, 3))
        values[missing] = 0
        mirrored, size = values.conj().swapaxes(2, 3), abs(np.einsum("tfii->tfi", values)).sum(2)
        for time, place in np.argwhere(abs(values - mirrored).max((2, 3)) > ASYMMETRY * size)[:1]:
            raise TridoaError(
                f"the matrix at time index {start + time} and {self.frequency_hz[place]:g} Hz is "
                "not Hermitian: entry i, j must be the conjugate of entry j, i"
            )
        values = np.ascontiguousarray((values + mirrored) / 2)
        missing |= np.linalg.eigvalsh(values)[..., 0] < -INDEFINITE * size
        values[missing] = 0
        return MatrixBlock(start, values, missing)


def _frequencies_hz(notes: Notes, count: int, width: int) -> NDArray[np.float64]:
    attributes = notes.variable.attributes
    pointed = {text for key in POINTERS["labels"] for text in texts(attributes.get(key))}
    found = [
        v
        for v in notes.everything
        if re.match(r"f$|f_|freq", v.leaf.lower())
        or (v.name in pointed and units.plain(v.unit) in units.HERTZ)
    ]
    found = [v for v in found if v.name in pointed] or nearest(notes.variable, found)
    found = [v for v in found if v.leaf.lower() == "frequency_hz"] or found
    if len(found) != 1:
        raise TridoaError(f"the matrices need one array frequency_hz, with {width} frequencies")
    axis, values = found[0], found[0].values()
    unit = axis.unit or units.split(axis.leaf)[1]
    multiple = units.hertz(unit) if unit else None
    if multiple is None:
        raise TridoaError(f"{axis.name} states no unit such as Hz; name it frequency_hz")
    is_shaped = values.shape in ((width,), (count, width)) or values.size == width == 1
    if not is_shaped or values.dtype.kind not in "iuf":
        raise TridoaError(
            f"{axis.name} must hold {width} numbers, not {values.dtype}{values.shape}"
        )
    rows = without_fills(values).reshape(-1, width) * np.float64(multiple)
    if not (np.isfinite(rows) & (rows >= 0)).all() or len(np.unique(rows[0])) < width:
        raise TridoaError(
            f"the frequencies in {axis.name} must be finite, distinct and not negative"
        )
    if (rows != rows[0]).any():
        raise TridoaError(f"the frequencies in {axis.name} change with time; split the file there")
    return np.array(rows[0])


def _averages(notes: Notes, count: int, width: int, given: float | None) -> Values:
    """With two axes, of which each has one value or one for each time or frequency."""
    attributes = notes.variable.attributes
    beside = [v for v in notes.everything if re.fullmatch(_AVERAGE, v.leaf.lower())]
    found = [attributes[key] for key in attributes if re.fullmatch(_AVERAGE, key)]
    found += [v.values() for v in nearest(notes.variable, beside) if len(v.array.shape) < 3]
    if given is not None and found and np.any(found[0] != given):
        log.warning("using an average of %g, though the file states another", given)
    if given is None and not found:
        raise TridoaError(
            "it does not state `average`, the number of independent spectra in each matrix; "
            "add that, or give --average"
        )
    values = np.asarray(found[0] if given is None else given)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 1)).all():
        raise TridoaError(f"`average` must be 1 or more, not {' '.join(str(values).split()):.40}")
    fitting = {(1, 1), (count, 1), (1, width), (count, width)}
    fitting = {shape for shape in fitting if shape[0] * shape[1] == values.size}
    fitting &= {values.shape} if values.ndim > 1 else fitting
    if len(fitting) != 1:
        raise TridoaError(
            f"`average` must be one number, or have shape ({count}, 1), (1, {width}) or "
            f"({count}, {width}), not {values.shape}"
        )
    return values.reshape(fitting.pop()).astype(np.float64)


def _times(
    notes: Notes, settings: Recording, count: int, start: int | None
) -> tuple[NDArray[np.float64], Instants]:
    """Seconds as the file has them or, if it has dates, from the first; and UTC."""
    clock = notes.clock(count, stated.zone(settings.stated.get("zone", ())))
    dates = np.full(count, "NaT", "M8[ns]")
    if start is None and not (clock and clock.epoch):
        start = next(iter(stated.starts(settings).dates.values()), None)
    if clock is None:
        if any(v.leaf.lower() in ("time_s", "time_utc") for v in notes.everything):
            raise TridoaError(f"time_s or time_utc must hold a time for each of {count} matrices")
        return np.full(count, np.nan), dates
    if clock.tick_s is None or clock.is_assumed:
        raise TridoaError(f"{clock.name} states no unit of time; name it time_s")
    stamps = clock.read(0, count)
    stamps = stamps.astype(np.int64 if stamps.dtype.kind in "iu" else np.float64)
    span_s = (float(stamps.max()) - float(stamps.min())) * clock.tick_s
    if not span_s < timeline.MAX_SPAN_S or (np.diff(stamps) < 0).any():
        raise TridoaError(f"the times in {clock.name} must be finite, and must not run backwards")
    elapsed_ns, first_s = timeline.nanoseconds(stamps - stamps[0], clock.tick_s), 0.0
    if (date := clock.date(stamps[0])) is None:
        first_s = float(clock.seconds(stamps[0]))
    else:
        counts = date.counts(elapsed_ns)
        start, elapsed_ns = start or int(counts[0]), counts - counts[0]
    return first_s + elapsed_ns / 1e9, dates if start is None else utc.dates(start + elapsed_ns)
