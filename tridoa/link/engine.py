"""The `board` engine: a user's samples through the core on a board."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.firmware.boards.protocol import SAMPLE_WORDS, AddressSpace, BoardRegister, Source
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import RECORD, Records
from tridoa.link.line import Restarted
from tridoa.link.remote import Remote
from tridoa.network.trained import Trained

PATIENCE_S = 20.0
RESTARTS = 3  # of the board, in one call


class OnBoard:
    """Gives all of the core's records or raises. It holds the port only during a call."""

    def __init__(self, settings: Settings, trained: Trained, port: str | None) -> None:
        if not port:
            raise TridoaError(
                "engine board needs the board's serial port, as in --port /dev/ttyUSB0"
            )
        self.settings = settings
        self.remote = Remote(port, settings, trained.network, PATIENCE_S)
        self.remote.line.close()

    def records(self, samples: NDArray[Any], marks: NDArray[np.uint8] | None = None) -> Records:
        """What the core sends for whole integrations of samples."""
        words = np.zeros((len(samples), 2 * SAMPLE_WORDS), "<i2")
        words[:, :3], words[:, 3] = samples, 0 if marks is None else marks
        with closing(self.remote.line):
            for _ in range(RESTARTS):
                try:
                    return self._play(words.view("<u4"))
                except Restarted as error:
                    log.warning("%s; sending the samples again", error)
                    self.remote.identify(self.settings)
            return self._play(words.view("<u4"))

    def _play(self, words: NDArray[np.uint32]) -> Records:
        remote, settings = self.remote, self.settings
        frame = settings.config.frame_samples
        average = frame * settings.average
        # At this pace, an integration's records are out before the next one ends. So if each
        # batch stops one sample short of an end, the buffer holds no more than a batch can make.
        batch = remote.capacity // remote.most_records(settings) * average
        remote.start(Source.HOST, settings, average / remote.core.latency_clocks(settings))
        found, start = [np.empty(0, RECORD)], 0
        for stop in (*range(batch + average - 1, len(words), batch), len(words)):
            remote.line.write(AddressSpace.SAMPLES, start * SAMPLE_WORDS, words[start:stop])
            if (start := stop) == len(words):
                remote.flush()
            found += remote.fetch(remote.own(BoardRegister.STORED))

        counts = remote.registers("frames", "dropped_records", "overruns")
        dropped = counts[1] + remote.own(BoardRegister.DROPPED)
        if (counts[0], dropped, counts[2]) != (len(words) // frame, 0, 0):
            raise TridoaError(
                f"the core took {counts[0]} frames of {len(words) // frame}, skipped {counts[2]} "
                f"averages and dropped {dropped} records"
            )
        return np.concatenate(found)
