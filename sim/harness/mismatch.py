"""Finds the first block, frame and field in which the RTL differs from the integer model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from tridoa.firmware.bit_exact import Array, Marks, Model
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.records import FIELDS, MEASURES, STATUS, Records
from tridoa.sim.harness.failure import Mismatch
from tridoa.sim.harness.job import PROBED_WORDS
from tridoa.sim.harness.playback import Playback
from tridoa.sim.harness.player import Counts

CHUNK_SAMPLES = 2**16  # whose traces are held at once
# The block that gives the packetiser each of these words, or parts of the status.
SOURCES = dict.fromkeys(("time_low", "time_high", "since_sync", "average"), "timestamper")
SOURCES |= dict.fromkeys(("tuning", "epoch", "every_bin"), "commit") | {"frame": "spectrum"}


class RecordMismatch(Mismatch):
    """The output differs. `frame` is the first of its integration, as the core counts."""

    def __init__(self, frame: int, field: str, difference: str, clock: int | None) -> None:
        where = f"block {SOURCES[field]}" if field in SOURCES else "the output"
        super().__init__(f"{where}, frame {frame}, {difference}", clock)
        self.frame, self.field, self.difference = frame, field, difference

    def after_sound_blocks(self) -> Mismatch:
        """The same, once every probe is known to have been right."""
        block = SOURCES.get(self.field, "packetiser")
        return Mismatch(f"block {block}, frame {self.frame}, {self.difference}", self.clock)


def check_records(got: Records, expected: Records, clocks: Sequence[int] = ()) -> None:
    """Raise the first difference. `clocks` are those of the beats."""
    if got.tobytes() == expected.tobytes():
        return
    words = [records.view(np.uint32).reshape(-1, len(FIELDS)) for records in (got, expected)]
    shared = min(map(len, words))
    wrong = np.argwhere(words[0][:shared] != words[1][:shared])
    row, column = map(int, wrong[0]) if len(wrong) else (shared, 0)
    beat = row * len(FIELDS) + column
    clock = clocks[beat] if beat < len(clocks) else None
    frame = int(
        expected["frame"][min(row, len(expected) - 1)] if len(expected) else got["frame"][0]
    )
    if len(got) != len(expected):
        sent, due = (np.count_nonzero(records["frame"] == frame) for records in (got, expected))
        counts = (due, sent) if sent != due else (len(expected), len(got))
        if sent != due or row == shared:
            raise RecordMismatch(frame, "count", "records: expected %d, got %d" % counts, clock)  # noqa: UP031
    field, item = list(FIELDS)[column], row - np.searchsorted(expected["frame"], frame)
    values = [
        f"{table[row, column]:#010x}" + f" ({records[field][row]:.7g})" * (field in MEASURES)
        for table, records in zip(words, (got, expected), strict=True)
    ]
    if field == "status":
        bits = words[0][row, column] ^ words[1][row, column]
        field = next((name for name in SOURCES if name in STATUS and STATUS[name].of(bits)), field)
    difference = f"record {item}, field {field}: expected {values[1]}, got {values[0]}"
    raise RecordMismatch(frame, field, difference, clock)


def in_order(trace: Trace, words: Sequence[int], clocks: Sequence[int]) -> tuple[Array, Array]:
    """Words and their clocks in the trace's order. A group may begin before the last ends."""
    listed = np.array(words, object)
    order = np.arange(len(listed))
    if trace.group > 1:
        numbers = (listed >> sum(trace.bits[:-1])).astype(np.int64)
        by_number = np.argsort(numbers, kind="stable")
        turn = order - np.searchsorted(numbers[by_number], numbers[by_number])
        order = by_number[np.argsort(turn, kind="stable")]
    return listed[order], np.array(clocks, np.int64)[order]


def check_words(
    block: str, trace: Trace, words: Array, clocks: Array, first_frame: int = 0
) -> None:
    """Hold words that are `in_order` to as many of a trace's, from its first."""
    count = min(len(words), len(trace.rows)) // trace.group * trace.group
    bits = np.array(trace.bits, object)
    got = ((words[:count, None] >> np.cumsum(bits) - bits) % (1 << bits)).astype(np.int64)
    expected = trace.rows[:count].astype(np.int64) & ((1 << bits) - 1).astype(np.int64)
    rows, columns = np.nonzero(got != expected)
    if len(rows):
        first = np.argmin(clocks[rows])
        row, column = rows[first], columns[first]
        frame = trace.frames[row]
        item = row - np.searchsorted(trace.frames, frame)
        field = trace.fields[column]
        if trace.labels:
            item, field = item // trace.group, trace.labels[row % trace.group]
        raise Mismatch(
            f"block {block}, frame {frame + first_frame}, item {item}, field {field}: "
            f"expected {expected[row, column]:#x}, got {got[row, column]:#x}",
            int(clocks[row]),
        )


def check_blocks(
    playback: Playback,
    probes: Sequence[str],
    model: Model,
    counts: Counts,
    marks: Marks,
    first_frame: int,
    *,
    whole: bool = True,
) -> None:
    """Raise the first difference among the probes, in the order of the data flow.

    Unless the samples are the `whole` of the play, the probes may have shown more.
    """
    seen: Counter[str] = Counter()
    logs: dict[str, tuple[int, Array, Array]] = {}
    for frame, last, block, trace in _traces(model, counts, marks):
        if block not in probes:
            continue
        if block not in logs:
            clocks, words = playback.events[block]
            skipped = sum(playback.events[f"{block}_skipped"][1])
            cut = -skipped % trace.group
            logs[block] = skipped + cut, *in_order(trace, words[cut:], clocks[cut:])
        skipped, shown, times = logs[block]
        start, seen[block] = seen[block], seen[block] + len(trace.rows)
        unlogged = max(skipped - start, 0)
        trace = trace._replace(rows=trace.rows[unlogged:], frames=trace.frames[unlogged:])
        logged = slice(max(start - skipped, 0), max(seen[block] - skipped, 0))
        check_words(block, trace, shown[logged], times[logged], first_frame + frame)
        sent, full = skipped + len(shown), len(playback.events[block][0]) == PROBED_WORDS
        short = sent < seen[block] and not full and (len(shown) or last)
        if short or (last and whole and sent > seen[block]):
            raise Mismatch(
                f"block {block}, frame {first_frame + frame}, words: "
                f"expected {seen[block]}, got {sent}",
                int(times[min(logged.stop, len(times) - 1)]) if len(times) else None,
            )


def _traces(model: Model, counts: Array, marks: Marks) -> Iterator[tuple[int, bool, str, Trace]]:
    """Each with the frame at which it begins, and whether it is its probe's last."""
    length = model.settings.config.frame_samples
    step = max(CHUNK_SAMPLES // (length * model.settings.average), 1)
    step *= length * model.settings.average
    if model.settings.decimation > 1:  # its filters remember earlier records
        step = len(counts)
    for start in range(0, len(counts), step):
        part = slice(start, start + step)
        for block, trace in model.traces(counts[part], None if marks is None else marks[part]):
            yield start // length, part.stop >= len(counts), block, trace
