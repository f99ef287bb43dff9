"""The whole detection, bit for bit: from integrations' matrices to the job of each source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.estimator import spurs, threshold
from tridoa.estimator.job import FLOAT_WORDS, JOB_WORDS
from tridoa.firmware.detection import job_model, level_model, peak_model
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.parameters import Parameters
from tridoa.firmware.spectrum.formats import log2

Array = NDArray[Any]


class Jobs(NamedTuple):
    """Detected sources, in the order in which the core reports them."""

    record: NDArray[np.int64]
    bins: NDArray[np.int64]
    jobs: NDArray[np.float32]  # (sources, JOB_WORDS)
    product: NDArray[np.bool_]
    crowded: NDArray[np.bool_]


def job_unit(config: Config) -> float:
    """What a job holds for a |DFT / N|^2 of one count squared."""
    return float(2.0**job_model.JOB_OCTAVES / 4**config.instrument.adc_shift)


class IntegerDetector:
    """Keeps nothing from one call to the next."""

    def __init__(self, config: Config, settings: Parameters) -> None:
        length = config.core.frame_length
        self.config, self.settings, self.searched = config, settings, settings.searched
        self.limits = level_model.model_limits(length, settings.average, settings.threshold_code)
        self.fraction = job_model.job_fraction(length)
        self.sidelobe_mask = np.array(threshold.mask_octaves())
        self.orders = np.array(spurs.product_orders(config))
        given = dict(zip(FLOAT_WORDS, settings.floats, strict=True))
        given |= {"average": settings.average, "interpolate": not settings.every_bin}
        self.blank_job = np.array([[given.get(name, 0) for name in JOB_WORDS]], np.float32)

    def find(self, mantissa: Array, exponent: Array) -> Jobs:
        """From mantissas (integrations, 9, bins) and exponents (integrations, bins)."""
        records, count = exponent.shape
        coarse = peak_model.Cells(*np.empty((3, records, count // threshold.CELL_BINS), np.int32))
        peak_model.fill_cells(mantissa, exponent, *coarse)
        crowded = np.zeros(records, bool)
        if self.settings.every_bin:
            listed = np.where(self.searched, np.arange(count), -1)[None].repeat(records, 0)
        else:
            found = np.zeros(coarse.level.shape, bool)
            peak_model.find_peaks(
                *coarse, self.searched, self.sidelobe_mask, np.array(self.limits), found
            )
            listed = np.full((records, self.config.core.max_sources), -1)
            peak_model.rank_peaks(coarse.level, coarse.bin, found, listed, crowded)
        record, bins = np.nonzero(listed >= 0)[0].copy(), listed[listed >= 0]

        product = np.zeros(len(bins), bool)
        peak_model.flag_products(coarse.level, coarse.bin, self.orders, record, bins, product)
        jobs = self.blank_job.repeat(len(bins), 0)
        jobs[:, JOB_WORDS.index("bin")] = bins
        words, margin = jobs.view(np.int32), self.limits.floor
        job_model.fill_jobs(
            mantissa, exponent, coarse.level, margin, self.fraction, record, bins, words
        )
        return Jobs(record, bins, jobs, product, crowded[record])

    def traces(self, sources: Jobs) -> Iterator[tuple[str, Trace]]:
        """What each of `Detector.probes` should show for these sources."""
        frames, count = sources.record * self.settings.average, len(JOB_WORDS)
        last = np.diff(sources.record, append=-1) != 0
        rows = np.column_stack([sources.bins, last, sources.crowded])
        bits = (log2(self.config.core.frame_length // 2), 1, 1)
        yield "detector", Trace(("bin", "last", "crowded"), bits, rows, frames)
        words = sources.jobs.view(np.uint32).ravel()
        rows = np.column_stack([words, np.arange(len(words)) % count])
        word_bits = (32, (count - 1).bit_length())
        yield (
            "job_builder",
            Trace(("value", "word"), word_bits, rows, frames.repeat(count), count, JOB_WORDS),
        )
        yield "products", Trace(("product",), (1,), sources.product[:, None].astype(int), frames)
