"""Rows from spectral matrices, which enter an engine where its front end would hand them on.

Each is given to the estimator as a single bin of a broad source, with the noise that the matrix
itself shows in place of the quiet bins beside it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.engines.locator import Locator
from tridoa.engines.quiet_matrices import QuietMatrices
from tridoa.estimator import bands, false_alarm, matrix_noise, window
from tridoa.estimator.background import Background
from tridoa.estimator.hermitian import ENTRIES
from tridoa.estimator.job import JOB_WORDS, SIDE_OFFSETS
from tridoa.estimator.reference.fields import TINY, Corrector, entries, hermitian
from tridoa.estimator.reference.peaks import Detections
from tridoa.estimator.reference.verdict import Verdict
from tridoa.results.flags import Flag
from tridoa.results.rows import ROW, Rows
from tridoa.sky.antennas import Complexes
from tridoa.sky.geometry import Floats

TRACE = 2.0**31  # each matrix is scaled to this: far above an ADC's step, and within a job's range
BINS = len(window.PEAK_OFFSETS)
STEPS = 16  # in an octave of averages, since the reference has thresholds for each
# The share of its own plane that a source's floor must hold, for it to count as broad.
BROAD = 1.2 / false_alarm.BREADTH_WEIGHT


class _Bins(NamedTuple):
    """Matrices as the front end would give them: nine entries each, for one bin and all frames."""

    column: NDArray[np.intp]  # the place of each one's frequency
    frames: Floats  # that would be worth as many independent spectra
    own: Floats
    noise: Floats
    floor: Floats
    side: Floats
    background: Floats
    is_planar: NDArray[np.bool_]  # beyond what unequal noise could make of a linear wave


class _Verdict(Verdict):
    def is_more_than_noise(self) -> Floats:
        """A matrix has had a sharper test than the core has time for."""
        return np.ones(len(self.terms))


class MatrixLocator:
    """For matrices at these frequencies, with a `locator` that reports every bin of one frame."""

    def __init__(self, locator: Locator, hz: Floats, background: QuietMatrices | None) -> None:
        self.locator, self.hz, self.background = locator, hz, background
        self.response = locator.settings.antennas.response_at(hz)
        self.correction: Complexes = np.linalg.inv(self.response).astype(complex)

    def rows(self, matrices: Complexes, column: NDArray[np.intp], spectra: Floats) -> Rows:
        """A row, with no time, for each of these (n, 3, 3): the mean of so many `spectra`."""
        powers = np.einsum("nii->ni", matrices).real
        bins = self._bins(matrices, powers.sum(1), column, spectra)
        is_float = self.locator.engine in ("float", "search")
        rows = self._by_reference(bins) if is_float else self._by_core(bins)
        rows["frequency_hz"] = self.hz[column]
        rows["power_dbfs"] = 10 * np.log10(np.maximum(powers.sum(1), 1e-300))
        own, noise = (each[:, :3].sum(1) + TINY for each in (bins.own, bins.noise))
        rows["snr_db"] = 10 * np.log10(np.clip(3 * (own / noise - 1), 1e-20, 1e20))
        rows["flags"] |= ~bins.is_planar * np.uint16(Flag.LINEAR)
        # A linear wave has no plane to lie off.
        rows["flags"][rows["flags"] & Flag.LINEAR != 0] &= ~np.uint16(Flag.MIXED)
        rows["flags"] |= (powers.min(1) <= 0) * np.uint16(Flag.DEAD)
        rows["valid"] = rows["flags"] == 0
        return rows

    def _bins(
        self, matrices: Complexes, power: Floats, column: NDArray[np.intp], spectra: Floats
    ) -> _Bins:
        correction, response = self.correction[column], self.response[column]
        if self.background is None:
            shape, known = np.eye(3, dtype=complex)[None], np.zeros_like(matrices)
            imbalance = 10 ** (self.locator.config.instrument.noise_imbalance_db / 10)
            noise = matrix_noise.of_unknown(matrices, spectra, imbalance)
            is_planar = matrix_noise.spans_a_plane(matrices, correction, spectra, noise.level)
        else:
            shape = known = hermitian(self.background.matrix[column])
            noise = matrix_noise.over_background(matrices, known)
            is_planar = np.ones(len(column), bool)
        exact = spectra * window.peak().noise_gain / BINS
        frames = 2 ** (np.floor(STEPS * np.log2(np.maximum(exact, 1))) / STEPS)
        plane = (correction @ (matrices - known) @ correction.conj().mT).real
        plane -= np.linalg.eigvalsh(plane)[:, :1, None] * np.eye(3)
        broad = BROAD * entries(response @ plane @ response.conj().mT)
        quiet, unit = entries(known), entries(shape)
        scale = TRACE / BINS / np.maximum(np.maximum(power, quiet[:, :3].sum(1)), 1e-290)
        parts = (
            entries(matrices),
            noise.level[:, None] * unit,
            noise.most[:, None] * unit,
            quiet,
            broad,
        )
        own, level, most, quiet, broad = (part * scale[:, None] for part in parts)
        # Less than a frame's worth is passed on as one frame with more noise.
        more = np.maximum(1 / exact, 1)[:, None]
        floor = more * level + broad
        return _Bins(column, frames, own, level, floor, more * most, quiet, is_planar)

    def _by_reference(self, bins: _Bins) -> Rows:
        locator, rows = self.locator, np.empty(len(bins.column), ROW)
        for frames in np.unique(bins.frames).tolist():
            part = _Bins._make(each[bins.frames == frames] for each in bins)
            place, no = np.arange(len(part.own)), np.zeros(len(part.own), bool)
            powers = part.own[:, :3].sum(1, keepdims=True).repeat(BINS, 1)
            sources = Detections(
                place, place, powers, BINS * part.own, part.side, part.floor, no, no
            )
            background = self.background and Background(
                part.background / frames, self.background.error[part.column]
            )
            corrector = Corrector(locator.config, frames, locator.settings.antennas, background)
            field = corrector.field(sources, self.hz[part.column])
            # A search takes this for the noise of the locator's one frame.
            bearing = locator.method(
                replace(field, voltage_floor=hermitian(part.noise) * BINS / frames)
            )
            rows[bins.frames == frames] = _Verdict(corrector, field, bearing).rows()
        return rows

    def _by_core(self, bins: _Bins) -> Rows:
        from tridoa.firmware.detection.integer import Jobs, job_unit

        locator, count = self.locator, len(bins.column)
        config, settings, model = locator.config, locator.settings, locator.model
        hz, unit = self.hz[bins.column], job_unit(config)
        words: dict[str, Any] = {"bin": hz / config.bin_hz, "average": bins.frames, "floor_bins": 1}
        for name in ("power_below", "power_centre", "power_above"):
            words[name] = unit * bins.own[:, :3].sum(1)
        sums = {"peak": BINS * bins.own, "side": len(SIDE_OFFSETS) * bins.side, "floor": bins.floor}
        for kind, each in sums.items():
            words |= {f"{kind}_{name}": unit * each[:, n] for n, name in enumerate(ENTRIES)}
        jobs = _with(model.detector.blank_job.repeat(count, 0), JOB_WORDS, words)

        # The table's row is that of the bin below, unless the response steps between the two.
        below, edges_hz = (hz // config.bin_hz).astype(int), settings.antennas.edges_hz
        steps = np.searchsorted(edges_hz, [below * config.bin_hz, hz], side="right")
        table = settings.calibration[settings.band[below + (steps[0] != steps[1])]]
        words = {"background_error": 0}  # as `_Verdict`: one that is not negative skips that test
        if self.background is not None:
            level = bins.background[:, :3].mean(1)
            words = dict(zip(bands.BACKGROUND, bins.background.T / level, strict=True))
            words |= {"background": level / bins.frames, "skew_bias": 0}
            words |= {"background_error": self.background.error[bins.column]}
            words |= {"plane_margin": false_alarm.BACKGROUND_DRIFT}
        table = _with(table, tuple(bands.WORDS), words)
        first, no = np.zeros(count, np.int64), np.zeros(count, bool)
        return locator.decoded(model.records_of(Jobs(first, below, jobs, no, no), first, table))


def _with(
    table: NDArray[np.float32], names: tuple[str, ...], words: dict[str, Any]
) -> NDArray[np.float32]:
    """The table with these columns filled in. The processor has no subnormal numbers."""
    for name, values in words.items():
        table[:, names.index(name)] = np.where(np.abs(values) < 1e-25, 0, values)
    return table
