"""Rows from a running board, as they come."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator.background import Background
from tridoa.firmware.boards import protocol, tones
from tridoa.firmware.boards.protocol import AddressSpace, BoardRegister, Source
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import RECORD, decode
from tridoa.link.line import LineDown, Restarted
from tridoa.link.remote import WRAP, Remote
from tridoa.network.integer import Network
from tridoa.results.rows import Rows

# The rest of the line's time goes on requests, and on USB's delays.
RECORDS_PER_S = 0.6 * protocol.BAUD / protocol.BITS_PER_BYTE / RECORD.itemsize
RATE_TOLERANCE = 1e-3  # well beyond two crystals' errors
REST_S = 0.05


@dataclass
class Losses:
    """All that the rows do not show."""

    records: int = 0  # made, and never fetched
    integrations: int = 0  # that the core had no time for
    gaps: int = 0  # in the ADC's samples; the rows over each are flagged
    restarts: int = 0  # of the board, which sees nothing until it is loaded again


class Listener:
    """Loads a board and keeps it running. With no `source`: the ADC if its clock runs, else tones.

    It waits `patience_s` for a board that has gone. The source never changes once it is chosen.
    """

    def __init__(
        self,
        port: str,
        config: Config,
        network: Network,
        *,
        source: Source | None = None,
        background: Background | None = None,
        patience_s: float = 60,
    ) -> None:
        settings = Settings.for_host(config, background=background)
        self._stored, self._counts = 0, np.zeros(4, np.uint32)  # the board's, as last read
        self._adc = -1, False  # its count of samples, and whether that stood still
        self.remote = Remote(port, settings, network, patience_s)
        try:
            self.source = self._choose(source, config)
            if self.source is Source.TONES:
                settings = Settings.for_host(tones.config_for(config))
            self.settings = replace(settings, average=self._average(settings))
            self.losses = Losses()
            self._origin_s = self._start()
        except BaseException:
            self.close()
            raise
        now = np.datetime64(time.time_ns(), "ns")
        self.start_time = None if self.source is Source.TONES else now

    def close(self) -> None:
        self.remote.line.close()

    def rows(self, stopping: Callable[[], bool]) -> Iterator[Rows]:
        """Blocks of whole integrations, some empty, until `stopping()` and none is left."""
        remote = self.remote
        remote.line.stopping = stopping
        first_sample, restarted, finished = 0, False, False
        while not finished:
            try:
                if restarted:
                    remote.identify(self.settings)
                    elapsed_s = self._start() - self._origin_s
                    first_sample = round(elapsed_s * self.settings.config.instrument.sample_rate_hz)
                    restarted = False
                if finished := stopping():
                    remote.set(BoardRegister.RUNNING, 0)
                    time.sleep(REST_S)
                yield from self._poll(first_sample)
            except (Restarted, LineDown) as error:
                if not restarted:
                    self.losses.records += (self._stored - remote.fetched) % WRAP
                if isinstance(error, LineDown):
                    raise
                log.warning("%s; loading it again", error)
                self.losses.restarts += 1
                restarted, finished = True, stopping()

    def _poll(self, first_sample: int) -> Iterator[Rows]:
        remote, config, losses = self.remote, self.settings.config, self.losses
        remote.check()
        _, samples, self._stored, *own = map(
            int, remote.line.read(AddressSpace.BOARD, BoardRegister.CLOCKS, 5)
        )
        self._watch_adc(samples)
        counts = np.array([*own, *remote.registers("dropped_records", "overruns")], np.uint32)
        unbuffered, gaps, unsent, skipped = map(int, counts - self._counts)
        self._counts = counts
        losses.records += unbuffered + unsent
        losses.integrations += skipped
        losses.gaps += gaps * (self.source is Source.ADC)

        waiting = (self._stored - remote.fetched) % WRAP
        for records in remote.fetch(self._stored) if waiting else [np.empty(0, RECORD)]:
            rate_hz = config.instrument.sample_rate_hz
            rows = decode(
                records,
                sample_rate_hz=rate_hz,
                frame_length=config.core.frame_length,
                first_hz=config.instrument.offset_hz,
                rails=config.tuned.instrument.rails,
                decimation=config.tuner.decimation,
            )
            rows["start_sample"] += first_sample
            rows["time_s"] = rows["start_sample"] / rate_hz
            if self.start_time is not None:
                rows["time_utc"] = self.start_time + (rows["time_s"] * 1e9).astype(
                    "timedelta64[ns]"
                )
            yield rows
        if waiting < RECORDS_PER_S * REST_S and not (unbuffered or waiting > remote.capacity / 4):
            time.sleep(REST_S)

    def _watch_adc(self, samples: int) -> None:
        """With no samples there are no rows, just as under a quiet sky."""
        before, was_still = self._adc
        self._adc = samples, samples == before
        if self.source is Source.ADC and samples == before and not was_still:
            log.warning("the ADC's clock has stopped")

    def _start(self) -> float:
        """Returns the time of the first sample, by the host's steady clock."""
        remote, rate_hz = self.remote, self.settings.config.instrument.sample_rate_hz
        remote.start(self.source, self.settings, rate_hz / remote.clock_hz)
        self._stored, self._counts = 0, np.zeros_like(self._counts)
        return time.monotonic()

    def _choose(self, source: Source | None, config: Config) -> Source:
        wanted_hz, clock_hz = config.instrument.sample_rate_hz, self.remote.clock_hz
        if wanted_hz >= clock_hz:
            raise TridoaError(
                f"the board's core runs at {clock_hz / 1e6:g} MHz, too slow for "
                f"{wanted_hz / 1e6:g} MS/s; build its bitstream with this configuration"
            )
        if source is Source.TONES:
            return source
        rate_hz, error_hz = self.remote.adc_rate()
        if not rate_hz:
            if source is None:
                return Source.TONES
            raise TridoaError("the ADC's clock is not running")
        if abs(rate_hz - wanted_hz) > RATE_TOLERANCE * wanted_hz + error_hz:
            beyond = " or more" * (rate_hz + error_hz >= clock_hz)
            raise TridoaError(
                f"the ADC's clock runs at {rate_hz / 1e6:.4g} MHz{beyond}, and "
                f"instrument.sample_rate_hz is {wanted_hz / 1e6:g} MHz, so every frequency would "
                "be wrong"
            )
        return Source.ADC

    def _average(self, settings: Settings) -> int:
        """Unless it is set, enough for the serial port to carry every record: then all samples
        count towards some row."""
        remote, config = self.remote, settings.config
        frames_per_s = config.bin_hz
        for_core = ceil(remote.core.integration_clocks(settings) * frames_per_s / remote.clock_hz)
        for_line = ceil(remote.most_records(settings) * frames_per_s / RECORDS_PER_S)
        usual = min(1 << (max(for_core, for_line) - 1).bit_length(), MAX_AVERAGE)
        average = config.detection.average or usual
        if average < for_core:
            remedy = f"an average of {for_core}" if for_core <= MAX_AVERAGE else "a narrower band"
            raise TridoaError(f"to keep up with its samples, the core needs {remedy}")
        if average < for_line:
            log.warning(
                "the serial port is sure to carry every record only from an average of %d; at %d, "
                "whole integrations may be dropped",
                *(for_line, average),
            )
        return average
