"""The records that the core sends: their layout, the packetiser's model, and their decoder."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError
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

_FLAG_PLACES = np.array([STATUS[name].lowest for name in FLAGS], np.uint32)
_FLAG_VALUES = np.array([int(flag) for flag in FLAGS.values()])
# For each combination of flags, their bits of the status, or `valid`.
_COMBINATIONS = np.arange(2 ** len(FLAGS))[:, None] & _FLAG_VALUES > 0
_STATUS_OF_FLAGS = (_COMBINATIONS << _FLAG_PLACES).sum(1, dtype=np.uint32)
_STATUS_OF_FLAGS[0] = 1 << STATUS["valid"].lowest
# Noise can take a ratio slightly out of its range.
_RANGES = {
    n: [np.array(e, np.float32) for e in (COLUMNS[n].low, COLUMNS[n].high)]
    for n in COLUMNS.keys() & WORDS
}


def pack(
    results: Mapping[str, NDArray[Any]],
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

    `results` holds MEASURES and `flags`, which is integers, or floats with them in their low bits.
    """
    verdicts = results["flags"]
    if verdicts.dtype.kind == "f":
        verdicts = verdicts.astype(np.float32).view(np.uint32)
    records = np.zeros(len(verdicts), RECORD)
    for name in MEASURES:
        records[name] = results[name]
    flags = verdicts & int(VERDICTS) | np.asarray(faults, np.uint8) & int(FAULTS)
    status = _STATUS_OF_FLAGS[flags | np.asarray(product, np.uint8) * int(Flag.PRODUCT)]
    parts: dict[str, Any] = {
        "every_bin": every_bin,
        "epoch": epoch,
        "average": average,
        "crowded": crowded,
        "last": last,
        "two_sided": verdicts & TWO_SIDED != 0,
        "version": VERSION,
    }
    for name, value in parts.items():
        is_plain = isinstance(value, int)  # which Python shifts faster
        status |= (value if is_plain else np.asarray(value, np.uint32)) << STATUS[name].lowest
    records["frame"], records["status"] = frame, status
    records["since_sync"], records["tuning"] = NO_SYNC, tuning
    set_sample_time(records, np.asarray(frame, np.int64) * (frame_length * decimation))
    return records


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
    rails: tuple[int, int] = Instrument().rails,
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
    status, rows = records["status"], np.empty(len(records), ROW)
    bin_hz = np.float64(sample_rate_hz / (frame_length * decimation))
    rows["frequency_hz"] = records["frequency_bins"] * bin_hz + first_hz
    sent = records.dtype.names or ()
    if "time_low" in sent:
        rows["start_sample"] = sample_time(records)
        rows["frequency_hz"] += records["tuning"] * (sample_rate_hz / 2**TUNING_BITS)
    else:
        rows["start_sample"] = records["frame"].astype(np.int64) * frame_length
    for name, (low, high) in _RANGES.items():
        rows[name] = np.minimum(np.maximum(records[name], low), high) if name in sent else np.nan
    one_sided = STATUS["two_sided"].of(status) == 0
    for name in OTHER:
        rows[name][one_sided] = np.nan
    rows["power_dbfs"] = _decibels(records["power"] / np.float64(rails[1] ** 2 / 2))
    rows["snr_db"] = _decibels(records["snr"])
    rows["flags"] = (status[:, None] >> _FLAG_PLACES & 1).dot(_FLAG_VALUES)
    for name in ("valid", "crowded"):
        rows[name] = STATUS[name].of(status)
    rows["time_s"] = rows["start_sample"] / sample_rate_hz
    rows["time_utc"] = np.datetime64("NaT", "ns")
    return rows


def _decibels(ratio: NDArray[np.floating]) -> NDArray[np.floating]:
    """Held within 200 dB of unity, so that an empty bin is still a number."""
    return np.asarray(10 * np.log10(np.minimum(np.maximum(ratio, 1e-20, dtype=np.float64), 1e20)))
