"""Streams a file of spectral matrices through an engine."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.captures import open_matrices
from tridoa.captures.matrices import SpectralMatrices
from tridoa.config import Config
from tridoa.config.core import Core
from tridoa.config.overrides import changes
from tridoa.engines import unplugged
from tridoa.engines.matrix_locator import MatrixLocator
from tridoa.engines.options import Options, config_of, split
from tridoa.engines.quiet_matrices import QuietMatrices
from tridoa.engines.reuse import locator_for
from tridoa.results.flags import Flag
from tridoa.results.rows import ROW, Rows
from tridoa.sky.geometry import Floats

ENGINES = ("fixed", "float", "hls", "search")
READING = ("variable", "channels", "start_time")
WAVEFORM_KEYS = ("frame_length", "max_sources", "decimation", "tune_hz", "adc_shift")
BLOCK = 2**13  # matrices


class MatrixScan:
    """A row for each matrix in the band. `start_sample` numbers the times."""

    def __init__(self, matrices: SpectralMatrices, options: Options) -> None:
        config, (overrides, reading) = config_of(options), split(options)
        name, engine = matrices.name, options.get("engine", "fixed")
        for keyword in sorted({*overrides} & {*WAVEFORM_KEYS} | {*reading} - {*READING}):
            option = keyword.removesuffix("_hz").replace("_", "-")
            raise TridoaError(f"--{option} is for waveforms, and not for spectral matrices")
        if engine not in ENGINES:
            raise TridoaError(f"spectral matrices need one of the engines {', '.join(ENGINES)}")
        if options.get("attitude") is not None and np.isnan(matrices.time_s[0]):
            raise TridoaError(f"{name}: an attitude needs the time of each matrix; add time_s")
        self.matrices, hz = matrices, matrices.frequency_hz
        low, high = overrides.get("band_hz", config.instrument.band_hz or (0, np.inf))
        wanted = (hz > 0) & (hz >= low) & (hz <= high)
        for start, stop in config.detection.mask_hz:
            wanted &= (hz < start) | (hz > stop)
        if not wanted.any():
            raise TridoaError(
                f"{name}: of the frequencies from {hz[0]:g} to {hz[-1]:g} Hz, none is left by the "
                f"band, {low:g} to {high:g} Hz, and the mask"
            )
        self.columns, self._least_spectra = np.flatnonzero(wanted), matrices.average.min()
        config = _spanning(config, overrides, hz[wanted])
        self.locator = locator_for(config, engine, options.get("build"), port=options.get("port"))
        quiet = _quiet(options.get("background"), matrices, overrides, reading)
        self._locate = MatrixLocator(self.locator, hz[wanted], quiet and quiet.at(hz[wanted])).rows

    def times(self, index: NDArray[np.int64]) -> tuple[Floats, NDArray[np.datetime64]]:
        """Seconds and UTC for values of `start_sample`."""
        return self.matrices.time_s[index], self.matrices.time_utc[index]

    def rows(self) -> Iterator[Rows]:
        """In order of time and then of frequency, a block at a time."""
        return unplugged.flagged(self._blocks(), self.locator.config)

    def _blocks(self) -> Iterator[tuple[Rows, unplugged.Hearing]]:
        matrices, columns = self.matrices, self.columns
        with task("locate", matrices.count, " times") as advance:
            for block in matrices.blocks(BLOCK):
                present = ~block.missing[:, columns]
                time, column = np.nonzero(present)
                rows = np.zeros(present.shape, ROW)
                for name in ROW.names or ():
                    if ROW[name].kind == "f":
                        rows[name] = np.nan
                rows["flags"] = Flag.GAP
                if len(time):
                    spectra = matrices.average[block.start + time, columns[column]]
                    rows[present] = self._locate(
                        block.matrices[time, columns[column]], column, spectra
                    )
                rows["frequency_hz"] = matrices.frequency_hz[columns]
                rows["start_sample"] = block.start + np.arange(len(rows))[:, None]
                rows["time_s"], rows["time_utc"] = self.times(rows["start_sample"])
                powers = np.einsum("tfii->tfi", block.matrices[:, columns]).real.reshape(-1, 3)
                yield rows.ravel(), self._heard(rows.ravel(), powers)
                advance(len(rows))

    def _heard(self, rows: Rows, powers: Floats) -> unplugged.Hearing:
        config, per_sample = self.locator.config, rows[["snr_db", "valid"]].copy()
        per_sample["snr_db"] -= 10 * np.log10(config.core.frame_length)
        return unplugged.hearing_of(per_sample, powers, config, self._least_spectra)


def _spanning(config: Config, overrides: dict[str, Any], hz: Floats) -> Config:
    """A core whose bins reach past these frequencies, so that its calibration table holds them."""
    tables = changes(config, overrides)
    tables["core"]["frame_length"] = Core().frame_length
    tables["tuner"] |= {"decimation": 1, "centre_hz": None}
    tables["detection"] = {"every_bin": True, "average": 1, "mask_hz": ()}
    tables["instrument"] |= {"sample_rate_hz": 2.1 * hz[-1], "offset_hz": 0, "adc_shift": 0}
    tables["instrument"]["band_hz"] = min(hz[0], 0.99 * hz[-1]), hz[-1]
    return config.replace(**tables)


def _quiet(
    background: Any, like: SpectralMatrices, overrides: dict[str, Any], reading: dict[str, Any]
) -> QuietMatrices | None:
    if background is None:
        return None
    if isinstance(background, QuietMatrices):
        quiet = background
    else:
        keywords = reading | {"start_time": None, "average": overrides.get("average")}
        if (opened := open_matrices(background, **keywords)) is None:
            raise TridoaError("the background of spectral matrices must be spectral matrices too")
        with opened:
            quiet = QuietMatrices.of(opened)
    if like.unit and quiet.unit and like.unit != quiet.unit:
        raise TridoaError(f"the background is in {quiet.unit}, but {like.name} in {like.unit}")
    return quiet
