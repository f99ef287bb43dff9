"""The records that the core sends: their layout, the packetiser's model, and their decoder."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.kernel import kernel
from tridoa.base.progress import log
from tridoa.config.instrument import Instrument
from tridoa.config.tuner import TUNING_BITS
from tridoa.results.flags import REASONS, Flag
from tridoa.results.rows import COLUMNS, OTHER, ROW, TWO_SIDED, WORDS, Rows

VERSION = 3
NO_SYNC = 2**31  # where `since_sync` starts, and stops

_FRAMING = {  # the words that the processor does not compute: beat, type and meaning
    "frame": (0, "<u4", "number of the integration's first frame since reset"),
    "status": (1, "<u4", "flags, settings and `valid`: see the status bits"),
    "time_low": (12, "<u4", "sample time of the integration's first sample: its low word"),
    "time_high": (13, "<u4", "its high word"),
    "since_sync": (14, "<u4", "samples from the latest sync pulse to that one; 2^31 if none"),
    "tuning": (15, "<i4", "frequency of bin 0, in 2^-32 of the sample rate; 0 without a tuner"),
    "faults": (20, "<u4", "a bit for each block that has found a fault in itself"),
    "checksum": (21, "<u4", "makes the sum of the record's words 0xffffffff, modulo 2^32"),
}
_PLACED = _FRAMING | {name: (beat, "<f4", meaning) for beat, name, meaning in WORDS.values()}
# name: type, meaning. One 32-bit beat each, in this order.
FIELDS = {name: _PLACED[name][1:] for name in sorted(_PLACED, key=_PLACED.__getitem__)}
MEASURES = tuple(WORDS)
RECORD = np.dtype([(name, kind) for name, (kind, _) in FIELDS.items()])
# By the code in `version`: the layout, and the first status bit that it left at zero.
VERSIONS = {
    0: (np.dtype(RECORD.descr[:10]), 19),
    2: (np.dtype(RECORD.descr[:16]), 23),
    VERSION: (RECORD, 27),
}


class Fault(enum.IntFlag):
    """The bits of `faults`, in a record and in the register."""

    INTERFACE = 1
    TABLES = 2
    TUNER = 4
    SPECTRUM = 8
    DETECTION = 16
    PROCESSOR = 32
    NETWORK = 64
    PACKETISER = 128
    SEQUENCE = 256
    SELF_TEST = 512
    MEMORIES = 1024


class Bits(NamedTuple):
    """A part of a register or of the status word."""

    lowest: int
    width: int
    meaning: str

    def of(self, word: Any) -> Any:
        """This part of an integer, or of each of an array of them."""
        return (word >> self.lowest) & (2**self.width - 1)


# The host adds the other flags.
FLAGS = {str(flag.name).lower(): flag for flag in Flag if flag <= Flag.FAULT}
STATUS = {
    "clipped": Bits(0, 1, REASONS[Flag.CLIPPED]),
    "gap": Bits(1, 1, REASONS[Flag.GAP]),
    "dead": Bits(2, 1, REASONS[Flag.DEAD]),
    "linear": Bits(3, 1, REASONS[Flag.LINEAR]),
    "mixed": Bits(4, 1, REASONS[Flag.MIXED]),
    "uncertain": Bits(5, 1, REASONS[Flag.UNCERTAIN]),
    "every_bin": Bits(6, 1, "the record is of a bin, not of a peak"),
    "epoch": Bits(7, 1, "changes with each commit of the settings"),
    "average": Bits(8, 11, "frames in the integration"),
    "product": Bits(19, 1, REASONS[Flag.PRODUCT]),
    "ambiguous": Bits(20, 1, REASONS[Flag.AMBIGUOUS]),
    "crowded": Bits(21, 1, "these frames held more sources than the core reports"),
    "last": Bits(22, 1, "no further record of these frames follows"),
    "fault": Bits(23, 1, REASONS[Flag.FAULT]),
    "two_sided": Bits(24, 1, "the second direction fits as well; if 0, ignore its two words"),
    "version": Bits(27, 4, f"of the record's layout: {VERSION}, or 0 in a record of ten words"),
    "valid": Bits(31, 1, f"none of {', '.join(FLAGS)} is set"),
}
FLAG_MASK = sum(1 << STATUS[name].lowest for name in FLAGS)
FAULTS = Flag.CLIPPED | Flag.GAP | Flag.DEAD  # found by the spectrum
VERDICTS = Flag.LINEAR | Flag.MIXED | Flag.UNCERTAIN | Flag.AMBIGUOUS  # by the processor

Records = NDArray[np.void]

# For the kernels. What the packetiser is told of each source, of which the first go in the status.
_IN_STATUS = ("every_bin", "epoch", "average", "crowded", "last")
_CONTEXT = (*_IN_STATUS, "faults", "product", "frame", "tuning")
_LOWEST = tuple(STATUS[name].lowest for name in _IN_STATUS)
_VALID, _CROWDED, _TWO_SIDED = (STATUS[name].lowest for name in ("valid", "crowded", "two_sided"))
_VERSION = VERSION << STATUS["version"].lowest
_FLAG_BITS = tuple((int(flag), STATUS[name].lowest) for name, flag in FLAGS.items())
_FAULTS, _VERDICTS, _PRODUCT = int(FAULTS), int(VERDICTS), int(Flag.PRODUCT)
_WORDS, _BEATS = len(FIELDS), tuple(word.beat for word in WORDS.values())
# The words that are columns as they stand: beat, first byte in a row, and whether it is OTHER.
_PLAIN = [name for name in WORDS if name in COLUMNS]
_COPIES = np.array([(WORDS[name].beat, ROW.fields[name][1], name in OTHER) for name in _PLAIN])  # type: ignore[index]
_RANGES = np.array([(COLUMNS[name].low, COLUMNS[name].high) for name in _PLAIN], np.float32)
_NO_TIME = np.datetime64("NaT", "ns")


def pack(
    results: Mapping[str, NDArray[Any]] | NDArray[np.float32],
    *,
    frame: ArrayLike,
    frame_length: int,
    average: ArrayLike,
    faults: ArrayLike,
    every_bin: ArrayLike = 0,
    epoch: ArrayLike = 0,
    product: ArrayLike = 0,
    crowded: ArrayLike = 0,
    last: ArrayLike = 0,
    decimation: int = 1,
    tuning: ArrayLike = 0,
) -> Records:
    """The packetiser's model: what it sends for the processor's `results`, with no sync pulse.

    `results` holds RESULTS, by name or as columns. The flags are in the low bits of their word.
    """
    if not isinstance(results, np.ndarray):
        flags = results["flags"]
        flags = flags if flags.dtype.kind == "f" else flags.astype(np.uint32).view(np.float32)
        results = np.stack([flags, *(results[name] for name in MEASURES)], 1, dtype=np.float32)
    records, context = np.zeros(len(results), RECORD), np.empty((len(_CONTEXT), len(results)), int)
    for row, value in enumerate(
        (every_bin, epoch, average, crowded, last, faults, product, frame, tuning)
    ):
        context[row] = value
    words = records.view("<u4")
    _pack(results.view(np.uint32), context, frame_length * decimation, records, words)
    return records


@kernel
def _pack(
    results: NDArray[np.uint32], context: Any, frame_samples: int, records: Any, words: Any
) -> None:
    for n in range(len(records)):
        record, own, verdicts = records[n], words[n * _WORDS :], np.int64(results[n, 0])
        for index in range(len(_BEATS)):
            own[_BEATS[index]] = results[n, index + 1]
        flags = verdicts & _VERDICTS | context[-4, n] & _FAULTS | context[-3, n] * _PRODUCT
        status = _VERSION | (flags == 0) << _VALID | (verdicts & TWO_SIDED != 0) << _TWO_SIDED
        for flag, place in _FLAG_BITS:
            status |= (flags & flag != 0) << place
        for index in range(len(_LOWEST)):
            status |= context[index, n] << _LOWEST[index]
        time = context[-2, n] * frame_samples
        record.frame, record.status, record.tuning = context[-2, n], status, context[-1, n]
        record.time_low, record.time_high, record.since_sync = time, time >> 32, NO_SYNC
        total = 0
        for word in own[:_WORDS]:
            total += word
        record.checksum = ~total


def sample_time(records: Records) -> NDArray[np.int64]:
    """The two words of each record's time, joined."""
    return np.asarray(records["time_high"].astype(np.int64) << 32 | records["time_low"])


def set_sample_time(records: Records, time: NDArray[np.int64]) -> None:
    """The reverse of `sample_time`. It makes the checksums again."""
    records["time_low"], records["time_high"] = time.astype(np.uint32), time >> 32
    seal(records)


def seal(records: Records) -> None:
    """Make the checksums right, after any other word has been set."""
    records["checksum"] += ~_sums(records)


def _sums(records: Records) -> NDArray[np.uint32]:
    words = np.ascontiguousarray(records).view("<u4").reshape(-1, len(FIELDS))
    return np.asarray(words.sum(1, dtype=np.uint32))


def shifted(records: Records, frames: int, frame_length: int, decimation: int = 1) -> Records:
    """The same records, had they come so many frames later."""
    later = records.copy()
    later["frame"] = records["frame"].astype(np.int64) + frames
    set_sample_time(later, sample_time(records) + frames * frame_length * decimation)
    return later


def parse(stream: Any) -> Records:
    """Little-endian bytes as an array of records, of whichever version they are."""
    data = np.frombuffer(stream, np.uint8)
    code = int(STATUS["version"].of(data[4:8].view("<u4")[0])) if len(data) >= 8 else VERSION
    astray = TridoaError(
        f"these bytes are not records up to version {VERSION}, or do not start at the start of one"
    )
    if code not in VERSIONS:
        raise astray
    layout = VERSIONS[code][0]
    if len(data) % layout.itemsize:
        raise TridoaError(
            f"{len(data)} bytes are not a whole number of {layout.itemsize}-byte records, "
            "or do not start at the start of one"
        )
    records = data.view(layout)
    if not _is_status(records["status"], code).all():
        raise astray
    if code == VERSION and len(damaged := np.flatnonzero(~_sums(records))):
        raise TridoaError(f"record {damaged[0]} of {len(records)} fails its checksum")
    return records


def _is_status(words: NDArray[np.uint32], code: int) -> NDArray[np.bool_]:
    """Whether each word could be the status of a record whose `version` is this."""
    valid, newer = STATUS["valid"], VERSIONS[code][1]
    used = sum(2**width - 1 << bit for bit, width, _ in STATUS.values() if bit < newer)
    return np.asarray(
        (words & ~np.uint32(used | 1 << valid.lowest) == code << STATUS["version"].lowest)
        & (STATUS["average"].of(words) != 0)
        & (valid.of(words) == (words & FLAG_MASK == 0))
    )


def find(stream: Any) -> tuple[Records, int]:
    """The whole records in little-endian bytes, and the number of bytes that lie in none.

    Records of older versions have no checksum to be known by, so all of those must be whole.
    """
    data = np.frombuffer(stream, np.uint8)
    try:
        return parse(data), 0
    except TridoaError:
        starts = np.sort(np.concatenate([4 * _starts(data[n:]) + n for n in range(4)]))
        if not len(starts):
            raise
    starts = starts[np.diff(starts, prepend=-RECORD.itemsize) >= RECORD.itemsize]
    found = np.lib.stride_tricks.sliding_window_view(data, RECORD.itemsize)[starts]
    return found.view(RECORD).ravel(), len(data) - found.size


def _starts(data: NDArray[np.uint8]) -> NDArray[np.intp]:
    """The numbers of the words at which a record begins that has the right checksum."""
    words, size = data[: len(data) // 4 * 4].view("<u4"), len(FIELDS)
    if len(words) < size:
        return np.empty(0, np.intp)
    records = np.lib.stride_tricks.sliding_window_view(words, size)
    starts = np.flatnonzero(_is_status(records[:, list(FIELDS).index("status")], VERSION))
    return np.asarray(starts[~records[starts].sum(1, dtype=np.uint32) == 0])


def decode(
    stream: bytes | Records,
    *,
    sample_rate_hz: float,
    frame_length: int,
    first_hz: float = 0,
    rails: tuple[int, int] = Instrument.model_construct().rails,
    decimation: int = 1,
) -> Rows:
    """Turn the core's output, as little-endian bytes or an array of records, into rows.

    `sample_rate_hz` and `rails` are the ADC's, and `first_hz` is the radio frequency that 0 Hz
    stands for there. What an older version of the record lacks is NaN. Bytes that lie in no whole
    record are skipped, with a warning that counts them; `find` returns that count.
    """
    is_array = isinstance(stream, np.ndarray) and stream.dtype.names
    records, skipped = (np.asarray(stream), 0) if is_array else find(stream)
    if skipped:
        log.warning("skipped %d bytes that lie in no whole record with a good checksum", skipped)
    if records.dtype != RECORD:
        records = _widened(records, frame_length)
    records, rows = np.ascontiguousarray(records), np.empty(len(records), ROW)
    ratios, full_scale = np.empty((2, len(rows))), rails[1] ** 2 / 2
    scales = float(sample_rate_hz), frame_length * decimation, float(first_hz), full_scale
    _unpack(records, records.view("<f4"), *scales, rows, rows.view(np.uint8), ratios)
    decibels = 10 * np.log10(ratios)
    rows["power_dbfs"], rows["snr_db"] = decibels[0], decibels[1]
    return rows


def _widened(older: Records, frame_length: int) -> Records:
    """Records of an older version in today's layout."""
    records, sent = np.zeros(len(older), RECORD), older.dtype.names or ()
    for name in MEASURES:
        records[name] = np.nan
    set_sample_time(records, older["frame"].astype(np.int64) * frame_length)
    for name in FIELDS.keys() & sent:
        records[name] = older[name]
    return records


@kernel
def _unpack(
    records: Any,
    floats: NDArray[np.float32],
    rate_hz: float,
    frame_samples: int,
    first_hz: float,
    full_scale: float,
    rows: Any,
    row_bytes: NDArray[np.uint8],
    ratios: NDArray[np.float64],
) -> None:
    """Fill in the rows, bar those two `ratios` that they give in decibels."""
    for n in range(len(rows)):
        record, row, status = records[n], rows[n], np.int64(records[n].status)
        row.start_sample = np.int64(record.time_high) << 32 | record.time_low
        row.time_s, row.time_utc = row.start_sample / rate_hz, _NO_TIME
        row.frequency_hz = record.frequency_bins * (rate_hz / frame_samples) + first_hz
        row.frequency_hz += record.tuning * (rate_hz / 2**TUNING_BITS)
        row.valid, row.crowded, row["flags"] = status >> _VALID & 1, status >> _CROWDED & 1, 0
        for flag, place in _FLAG_BITS:
            row["flags"] |= (status >> place & 1) * flag
        for index in range(len(_COPIES)):  # noise can take a ratio slightly out of its range
            value = _within(
                floats[n * _WORDS + _COPIES[index, 0]], _RANGES[index, 0], _RANGES[index, 1]
            )
            cell = row_bytes[n * rows.itemsize + _COPIES[index, 1] :][:8].view(np.float64)
            cell[0] = np.nan if _COPIES[index, 2] > status >> _TWO_SIDED & 1 else value
        # Within 200 dB of unity, so that an empty bin is still a number.
        ratios[0, n] = _within(record.power / full_scale, 1e-20, 1e20)
        ratios[1, n] = _within(np.float64(record.snr), 1e-20, 1e20)


@kernel
def _within(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
