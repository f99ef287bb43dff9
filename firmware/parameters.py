"""What the data path is told at run time, as the blocks' models and timing need it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import ceil, floor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.estimator import bands
from tridoa.estimator.background import Background
from tridoa.estimator.threshold import SCALE_FRACTION
from tridoa.firmware import registers
from tridoa.sky.antennas import Antennas
from tridoa.sky.model import model_of

SMALLEST = 2.0**registers.SMALLEST_EXPONENT


@dataclass(frozen=True, eq=False)
class Parameters:
    """Everything that can change without rebuilding the core.

    `config`, `antennas` and `background` are what it was made from. The core gets the other fields.
    """

    average: int
    every_bin: bool
    threshold: float
    low_bin: int
    high_bin: int
    floats: NDArray[np.float32]  # job.FLOAT_WORDS
    masked: NDArray[np.bool_]  # for each bin
    band: NDArray[np.int64]  # for each bin, its row of `calibration`
    calibration: NDArray[np.float32]  # (bands, bands.WORDS)
    antennas: Antennas
    config: Config = field(default_factory=Config)
    background: Background | None = None
    decimation: int = 1
    tuning: int = 0  # as a record gives it

    @classmethod
    def for_host(
        cls, config: Config, antennas: Antennas | None = None, background: Background | None = None
    ) -> Self:
        """For an engine that need not keep up with an ADC: an unset average counts as 1."""
        instrument, detection = config.instrument, config.detection
        if background:
            background.check(config)
        model = model_of(instrument)
        antennas = antennas or model.antennas

        def place(hz: float) -> float:
            return (hz - config.first_hz) / config.bin_hz

        legal = registers.legal_values(config.core.frame_length)["low_bin"]
        low, high = (round(place(edge)) for edge in config.band)
        if high < legal[0] or low > legal[-1]:
            lowest, highest = (config.first_hz + k * config.bin_hz for k in (legal[0], legal[-1]))
            start, stop = config.band
            remedy = "its values are in hertz, as in 3e6 for 3 MHz"
            if place(stop) * 32 > legal[0]:  # so near that they may be meant
                remedy += "; if they are right, use longer frames"
            raise TridoaError(
                f"band_hz, {start:g} to {stop:g} Hz, holds none of the bins that can be searched, "
                f"which lie from {lowest:g} to {highest:g} Hz; {remedy}"
            )
        masked = np.zeros(config.core.frame_length // 2, bool)
        for start, stop in detection.mask_hz:
            masked[max(floor(place(start)), 0) : max(ceil(place(stop)) + 1, 0)] = True
        pole = np.array(instrument.hemisphere) / np.abs(instrument.hemisphere).max()
        floats = np.array([*pole, detection.max_sigma_deg], np.float32)
        floats[np.abs(floats) < SMALLEST] = 0
        floats[-1] = max(floats[-1], SMALLEST)
        table = bands.Bands.of(config, antennas, background, model.band_hz)
        return cls(
            average=detection.average or 1,
            every_bin=detection.every_bin,
            threshold=detection.threshold,
            low_bin=max(low, legal[0]),
            high_bin=min(high, legal[-1]),
            floats=floats,
            masked=masked,
            band=table.of_bin,
            calibration=table.words,
            antennas=antennas,
            config=config,
            background=background,
            decimation=config.tuner.decimation,
            tuning=config.tuning,
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that the core gets, in a form that np.savez can store."""
        made_from = ("antennas", "config", "background")
        return {k: np.asarray(v) for k, v in vars(self).items() if k not in made_from}

    def with_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """These settings, with the `arrays` of others in place of their own."""
        loaded: dict[str, Any] = {name: arrays[name] for name in self.arrays()}
        return replace(self, **{k: v if v.ndim else v.item() for k, v in loaded.items()})

    @property
    def threshold_code(self) -> int:
        return round(self.threshold * (1 << SCALE_FRACTION))

    @property
    def searched(self) -> NDArray[np.bool_]:
        """For each bin, whether it may be reported."""
        searched = ~self.masked
        searched[: self.low_bin] = searched[self.high_bin + 1 :] = False
        return searched
