"""What the testbench logged while it played."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tridoa.firmware.records import FIELDS, RECORD, Records
from tridoa.sim.harness.failure import Mismatch


@dataclass(frozen=True)
class Playback:
    """For each kind of event, its clocks and its words."""

    events: dict[str, tuple[list[int], list[int]]]

    @classmethod
    def read(cls, path: Path) -> Playback:
        events: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        with path.open() as lines:
            for kind, clock, word in map(str.split, lines):
                events[kind][0].append(int(clock))
                events[kind][1].append(int(word, 16))
        return cls(events)

    def clocks(self, kind: str) -> NDArray[np.int64]:
        return np.array(self.events[kind][0], np.int64)

    def check_streams(self) -> None:
        """The rules of both streams that hold whatever the samples are."""
        for clock in self.events["stall"][0]:
            raise Mismatch(f"s_axis_tready at clock {clock}: expected 1, got 0", clock)
        for clock, word in zip(*self.events["changed"], strict=True):
            raise Mismatch(
                f"block packetiser, clock {clock}: a stalled beat changed; "
                f"{{tvalid, tlast, tdata}}: expected {word >> 34:#x}, got {word % 2**34:#x}",
                clock,
            )

    @property
    def records(self) -> Records:
        """The records, each of which must have been a packet."""
        clocks, beats = self.clocks("beat"), np.array(self.events["beat"][1], np.uint64)
        place = np.arange(len(beats)) % len(FIELDS)
        last = place == len(FIELDS) - 1
        for beat in np.flatnonzero(beats >> 32 != last)[:1]:
            got = int(beats[beat]) >> 32
            raise Mismatch(
                f"block packetiser, record {beat // len(FIELDS)}, beat {place[beat]}: "
                f"expected tlast {int(last[beat])} and tkeep 0xf, "
                f"got {got & 1} and {15 - (got >> 1):#x}",
                int(clocks[beat]),
            )
        if len(beats) % len(FIELDS):
            raise Mismatch(
                f"block packetiser, beats in the last record: expected {len(FIELDS)}, "
                f"got {len(beats) % len(FIELDS)}",
                int(clocks[-1]),
            )
        return beats.astype("<u4").view(RECORD)
