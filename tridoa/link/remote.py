"""A board as the host sees it: identified, restarted, loaded, and emptied of its records."""

from __future__ import annotations

import random
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.firmware import records
from tridoa.firmware.boards import protocol
from tridoa.firmware.boards.controls import pace_word
from tridoa.firmware.boards.protocol import AddressSpace, BoardRegister, Source
from tridoa.firmware.boards.sources import BoardCore
from tridoa.firmware.hdl.memories import sum_of
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import FIELDS, RECORD, STATUS, Records
from tridoa.firmware.registers import OFFSETS, REFUSAL, Cause, memory_writes
from tridoa.link.line import Line, Restarted
from tridoa.network.integer import Network

GREETING_S = 5.0  # for a first answer
COMMIT_POLLS = 1000
BATCH_RECORDS = protocol.MOST_READ // len(FIELDS)
WRAP = 2**32


class Remote:
    """The board on `port`, which must hold a core for these settings that this network fits.

    `fetched` counts this session's records.
    """

    def __init__(self, port: str, settings: Settings, network: Network, patience_s: float) -> None:
        self.core = BoardCore(settings.config, network)
        self.fetched, self._faulty = 0, False
        self._tables: tuple[Settings, int] | None = None  # what was loaded, and into which page
        self.line = Line(port, GREETING_S)
        try:
            self.identify(settings)
        except BaseException:
            self.line.close()
            raise
        self.line.patience_s = patience_s

    def own(self, register: BoardRegister) -> int:
        """One of the board's registers."""
        return int(self.line.read(AddressSpace.BOARD, register)[0])

    def set(self, register: BoardRegister, word: int) -> None:
        self.line.write(AddressSpace.BOARD, register, [word % WRAP])

    def registers(self, *names: str) -> list[int]:
        """Some of the core's registers, which should lie close together."""
        places = [OFFSETS[name] // 4 for name in names]
        words = self.line.read(AddressSpace.CORE, min(places), max(places) - min(places) + 1)
        return [int(words[place - min(places)]) for place in places]

    def identify(self, settings: Settings) -> None:
        """Check the bitstream. Call it again after a restart, which may have brought another."""
        self.line.session = self._tables = None
        port, config = self.line.port, settings.config
        version, self.clock_hz, self.capacity = map(int, self.line.read(AddressSpace.BOARD, 0, 3))
        if version != protocol.VERSION:
            raise TridoaError(
                f"the board on {port} speaks version {version} of the link, and this release "
                f"{protocol.VERSION}; build its bitstream again"
            )
        sizes = {
            "frame_length": config.core.frame_length,
            "max_sources": config.core.max_sources,
            "calibration_bands": config.core.calibration_bands,
            "decimation": settings.decimation,
        }
        build_id, *built = self.registers("build_id", *sizes)
        advice = "name its run with --build, or make a new bitstream with `tridoa bitstream`"
        for (name, wanted), has in zip(sizes.items(), built, strict=True):
            if has != wanted:
                raise TridoaError(
                    f"the board on {port} was built with {name} = {has}, not {wanted}; {advice}"
                )
        if len(settings.calibration) > config.core.calibration_bands:
            raise TridoaError(
                f"the calibration needs {len(settings.calibration)} bands, and the board has "
                f"{config.core.calibration_bands}; raise core.calibration_bands and build again"
            )
        self._built_alike = build_id == self.core.build_id
        if self.registers("design_id") != [self.core.design_id]:
            raise TridoaError(
                f"the board on {port} holds build 0x{build_id:08x}, not "
                f"0x{self.core.build_id:08x}, so its network's sizes, ADC format or release of "
                f"tridoa is another; {advice}"
            )

    def most_records(self, settings: Settings) -> int:
        """Of one integration, all of which must fit in the board's buffer."""
        bins = int(settings.searched.sum())
        most = bins if settings.every_bin else min(bins, settings.config.core.max_sources)
        if most > self.capacity:
            raise TridoaError(
                f"the board holds {self.capacity} records, and one integration can make {most}; "
                "narrow the band"
            )
        return max(most, 1)

    def adc_rate(self) -> tuple[float, float]:
        """The ADC's rate by the board's oscillator, and how far off that may be, in hertz."""
        while True:
            before = self.line.read(AddressSpace.BOARD, BoardRegister.CLOCKS, 2)
            began, repeats = time.monotonic(), self.line.repeats
            time.sleep(0.1)
            clocks, samples = map(
                int, self.line.read(AddressSpace.BOARD, BoardRegister.CLOCKS, 2) - before
            )
            if repeats == self.line.repeats or time.monotonic() - began < WRAP / self.clock_hz / 2:
                return samples / clocks * self.clock_hz, 4 / clocks * self.clock_hz

    def start(self, source: Source, settings: Settings, samples_per_clock: float) -> None:
        """Reset the core, load the settings and any new network, and let samples through."""
        line = self.line
        if line.session is not None:
            self.own(BoardRegister.SESSION)  # if power was lost meanwhile, the tables went with it
        number = random.randrange(1, 2 ** protocol.SESSION["number"].width)
        session = protocol.SESSION.const({"number": number, "source": source}).as_bits()
        line.session, repeats = None, line.repeats
        self.set(BoardRegister.SESSION, session)
        line.session, self.fetched = session, 0
        if line.repeats != repeats:  # or just then, which the new session would hide
            self.identify(settings)
            line.session = session
        checksum = sum_of(self.core.image)
        (loaded,) = self.registers("memory_checksum")
        loading = self._faulty or (loaded != checksum if loaded else not self._built_alike)
        if loading:  # the core cannot run again until it has the right checksum
            self._write([(OFFSETS["halt"], 1), (OFFSETS["memory_checksum"], ~checksum % WRAP)])
            self._write(memory_writes(self.core.image))
        if not self._tables or self._tables[0] is not settings:  # a reset keeps them
            page = 1 - self.registers("active_page")[0]
            self._write(settings.table_writes(page))
            self._tables = settings, page
        self._write(settings.register_writes(self._tables[1]))
        self._committed()
        if loading:
            self._write([(OFFSETS["memory_checksum"], checksum), (OFFSETS["halt"], 0)])
            self._await_ready()
            self._faulty = False
        line.write(AddressSpace.BOARD, BoardRegister.PACE, [pace_word(samples_per_clock), 1])

    def check(self) -> None:
        """Raise Restarted if the core has a fault, which may also have stopped its records."""
        if self.registers("faults")[0]:
            raise self._fault()

    def flush(self) -> None:
        """Wait for the records of all samples so far, which must be whole integrations."""
        self._write([(OFFSETS["commit"], 1)])
        self._committed()

    def fetch(self, stored: int) -> Iterator[Records]:
        """Whole integrations, up to `stored` records. The board then forgets them."""
        held = np.empty(0, RECORD)
        while count := min((stored - self.fetched - len(held)) % WRAP, BATCH_RECORDS):
            slot = (self.fetched + len(held)) % (self.capacity + 1)
            count = min(count, self.capacity + 1 - slot)  # a read cannot go round the buffer's end
            words = self.line.read(AddressSpace.RECORDS, slot * len(FIELDS), count * len(FIELDS))
            held = np.concatenate([held, self._sound(words)])
            whole = 1 + np.flatnonzero(STATUS["last"].of(held["status"])).max(initial=-1)
            ready, held = held[:whole], held[whole:]
            self.fetched += len(ready)
            if len(ready):
                yield ready
                self.set(BoardRegister.RELEASED, self.fetched)

    def _sound(self, words: Any) -> Records:
        """These records, unless the core has a fault. Then it needs to be loaded afresh."""
        with suppress(TridoaError):
            if not (found := records.parse(words))["faults"].any():
                return found
        raise self._fault()

    def _fault(self) -> Restarted:
        self._faulty = True
        return Restarted(f"the core on {self.line.port} has found a fault in itself")

    def _await_ready(self) -> None:
        for _ in range(COMMIT_POLLS):
            ready, faults = self.registers("ready", "faults")
            if ready:
                return
            if faults:
                break
        cause = str(records.Fault(faults).name).lower() if faults else "it gives no cause"
        raise TridoaError(f"the core on {self.line.port} is not ready after loading: {cause}")

    def _write(self, writes: Iterable[tuple[int, int]]) -> None:
        """(byte address, word) pairs, in order."""
        for _, run in groupby(enumerate(writes), lambda item: item[1][0] // 4 - item[0]):
            addresses, words = zip(*(write for _, write in run), strict=True)
            self.line.write(AddressSpace.CORE, addresses[0] // 4, words)

    def _committed(self) -> None:
        for _ in range(COMMIT_POLLS):
            if not self.registers("commit")[0]:
                break
        else:
            raise TridoaError(f"the core on {self.line.port} does not finish its commit")
        (refusal,) = self.registers("refusal")
        address, cause = (part.of(refusal) for part in REFUSAL.values())
        # A commit that is asked for twice can meet itself.
        if cause and (address, cause) != (OFFSETS["commit"], Cause.PENDING):
            raise TridoaError(
                f"the core refused a write to {address:#x}: {Cause(cause).name.lower()}"
            )
