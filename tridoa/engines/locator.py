"""A `Locator` turns whole integrations into rows, with any one of the engines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.engines.names import CLASSICAL_ENGINES, ENGINES, FLOAT_ENGINES
from tridoa.estimator.background import Background
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import Records, decode
from tridoa.network import trained
from tridoa.results.flags import Flag
from tridoa.results.rows import OTHER, Rows
from tridoa.sky.model import model_of

if TYPE_CHECKING:
    from tridoa.estimator.reference import Method, Reference
    from tridoa.firmware.bit_exact import Model
    from tridoa.sky.observation import Observation

Samples = NDArray[Any]
Marks = NDArray[np.uint8] | None


class Locator:
    """Set up once, then called for block after block; from several threads if need be.

    `build` is a run's folder, whose networks replace the shipped ones. The sample rate is the
    configuration's. A `background` is taken off every integration. `port` is the board's.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        engine: str = "fixed",
        build: str | Path | None = None,
        background: Background | None = None,
        port: str | None = None,
    ) -> None:
        if engine not in ENGINES:
            raise TridoaError(f"no engine is called {engine!r}; choose from {', '.join(ENGINES)}")
        if port is not None and engine != "board":
            raise TridoaError(f"a port is for engine board, not {engine}")
        self.config, self.engine, self.port = config or Config(), engine, port
        self.trained = trained.of_run(None if build is None else Path(build))
        if build is not None or engine not in ("search", *CLASSICAL_ENGINES):
            self.config = self.trained.configured(self.config)
        masks, (low, high) = self.config.detection.mask_hz, self.config.band
        if masks and (top := np.max(masks)) < min(low, high / 1000):
            log.warning("detection.mask_hz ends at %g Hz, far below the band; is it in hertz?", top)
        self.settings = Settings.for_host(self.config, background=background)
        self.record_samples = self.config.frame_samples * self.settings.average
        self._rails = self.config.tuned.instrument.rails
        self._rows = self._engine()

    @cached_property
    def reference(self) -> Reference:
        """The float reference, with these settings."""
        from tridoa.estimator.reference import Reference

        settings = self.settings
        return Reference(self.config, settings.average, settings.antennas, settings.background)

    @cached_property
    def method(self) -> Method:
        """How the engines `float` and `search` find a direction."""
        if self.engine == "search":
            from tridoa.estimator.pattern_search import Search

            return Search.of(self.config.instrument, self.settings.average)
        from tridoa.estimator.reference import network_method

        return network_method(self.config, self.trained)

    @cached_property
    def model(self) -> Model:
        """The core's integer model, for the engines `fixed` and `hls`."""
        from tridoa.firmware.bit_exact import Model

        predict = None
        if self.engine == "hls":
            from tridoa.hls import project

            predict = project.compiled(self.trained.model_file, self.config.hls)
        return Model(self.settings, self.trained.network, predict)

    def decoded(self, records: Records) -> Rows:
        """The rows for the records of a core with this configuration."""
        return decode(
            records,
            sample_rate_hz=self.config.instrument.sample_rate_hz,
            frame_length=self.config.core.frame_length,
            first_hz=self.config.instrument.offset_hz,
            rails=self._rails,
            decimation=self.config.tuner.decimation,
        )

    def _engine(self) -> Callable[[Samples, Marks], Rows]:
        if self.engine in CLASSICAL_ENGINES:
            return self._classical
        if self.engine in FLOAT_ENGINES:
            return partial(self.reference.rows, self.method)
        records = self._core()
        return lambda counts, marks: self.decoded(records(counts, marks))

    def _core(self) -> Callable[[Samples, Marks], Records]:
        if self.engine == "board":
            from tridoa.link.engine import OnBoard

            return OnBoard(self.settings, self.trained, self.port).records
        if self.engine == "rtl":
            from tridoa.sim.core.engine import Rtl

            return Rtl(self.config, self.settings, self.trained).records
        return self.model.records

    def rows(self, counts: Samples, marks: Marks = None) -> Rows:
        """Locate the sources in ADC counts (n, 3), where n is a whole number of integrations.

        `marks` (n,) may flag samples as Flag.CLIPPED or Flag.GAP. Only the float and classical
        engines take fractions of a count.
        """
        counts = self._checked(counts)
        if marks is not None:
            marks = np.ascontiguousarray(marks, np.uint8) & np.uint8(Flag.CLIPPED | Flag.GAP)
            if marks.shape != counts.shape[:1]:
                raise TridoaError(f"marks must have shape ({len(counts)},), not {marks.shape}")
        if self.engine not in FLOAT_ENGINES and counts.dtype.kind == "f":
            raise TridoaError(
                f"engine {self.engine} takes whole counts; `locate` scales floats to them"
            )
        return self._rows(counts, marks)

    def observe(self, counts: Samples) -> Observation:
        """The float front end's matrices, one for each row that the float engine gives."""
        counts = self._checked(counts)
        return self.reference.observation(counts, self.reference.field(counts)[0])

    def _classical(self, counts: Samples, marks: Marks) -> Rows:
        """Another method's directions, with the reference's judgement of them."""
        from tridoa.classical import ESTIMATORS
        from tridoa.estimator.reference.bearing import Bearing
        from tridoa.estimator.reference.pattern import misfit_variance

        field, faults = self.reference.field(counts, marks)
        toward = np.empty((0, 3))
        if len(faults):
            toward = ESTIMATORS[self.engine](self.reference.observation(counts, field))
        undefined = np.isnan(toward.sum(1))
        pole = self.config.instrument.hemisphere
        bearing = Bearing.along(np.where(undefined[:, None], pole, toward), pole)
        if view := model_of(self.config.instrument).view:
            variance = misfit_variance(field.matrix, field.frequency_hz, view)
            bearing = replace(bearing, variance=variance)
        rows = self.reference.judged(field, faults | undefined * np.uint8(Flag.UNCERTAIN), bearing)
        rows["sigma_deg"][undefined] = 90
        for name in ("azimuth_deg", "elevation_deg", *OTHER):
            rows[name][undefined] = np.nan
        return rows

    def _checked(self, counts: Samples) -> Samples:
        counts = np.asarray(counts)
        if counts.shape[1:] != (3,) or not counts.size or len(counts) % self.record_samples:
            raise TridoaError(
                f"counts must have shape (n, 3), with n a multiple of {self.record_samples}, "
                f"not {counts.shape}"
            )
        if counts.dtype.kind not in "iuf":
            raise TridoaError(f"counts must be real numbers, not {counts.dtype}")
        if counts.dtype.kind == "f":
            if not np.isfinite(counts).all():
                raise TridoaError("counts must be finite; `locate` flags the frames that are not")
            return np.ascontiguousarray(counts, np.float64)
        if counts.dtype != np.int16:  # what does not fit stays beyond the rails, and so is flagged
            counts = np.clip(counts.astype(np.float64), -(2**15), 2**15 - 1).astype(np.int16)
        return np.ascontiguousarray(counts)
