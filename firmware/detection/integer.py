"""The whole detection, bit for bit: from integrations' matrices to the job of each source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel, scratch
from tridoa.config import Config
from tridoa.estimator import spurs, threshold
from tridoa.estimator.job import FLOAT_WORDS, JOB_WORDS
from tridoa.estimator.threshold import REACH_CELLS
from tridoa.firmware.detection import job_model, level_model, peak_model
from tridoa.firmware.formats import log2
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.parameters import Parameters

Array = NDArray[Any]
EVERY_BIN = 0  # in place of the most sources that an integration may have
BIN, FLOOR = JOB_WORDS.index("bin"), level_model.Levels._fields.index("floor")


class Jobs(NamedTuple):
    """Detected sources, in the order in which the core reports them."""

    integration: NDArray[np.int64]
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
        limits = level_model.model_limits(length, settings.average, settings.threshold_code)
        self.limits = np.array(limits)
        self.fraction = job_model.job_fraction(length)
        self.sidelobe_mask = np.array(threshold.mask_octaves())
        self.orders = np.array(spurs.product_orders(config))
        given = dict(zip(FLOAT_WORDS, settings.floats, strict=True))
        given |= {"average": settings.average, "interpolate": not settings.every_bin}
        self.blank_job = np.array([[given.get(name, 0) for name in JOB_WORDS]], np.float32)

    def find(self, mantissa: Array, exponent: Array) -> Jobs:
        """From mantissas (integrations, 9, bins) and exponents (integrations, bins)."""
        most = EVERY_BIN if self.settings.every_bin else self.config.core.max_sources
        rules = self.searched, self.sidelobe_mask, self.limits, self.orders, self.fraction
        mantissa, exponent = np.ascontiguousarray(mantissa), np.ascontiguousarray(exponent)
        size = len(exponent) * min(most or exponent.shape[1], exponent.shape[1])
        places, marks = np.empty((2, size), np.int64), np.empty((2, size), np.bool_)
        jobs = np.empty((size, len(JOB_WORDS)), np.float32)
        work = scratch("cells", (5, exponent.shape[1]), np.int32)
        n = _find(mantissa, exponent, most, *rules, self.blank_job, work, places, jobs, marks)
        return Jobs(places[0, :n], places[1, :n], jobs[:n], marks[0, :n], marks[1, :n])

    def traces(self, sources: Jobs) -> Iterator[tuple[str, Trace]]:
        """What each of `Detector.probes` should show for these sources."""
        frames, count = sources.integration * self.settings.average, len(JOB_WORDS)
        last = np.diff(sources.integration, append=-1) != 0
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


@kernel
def _find(
    mantissa: Array,
    exponent: Array,
    most: int,
    searched: Array,
    sidelobe_mask: Array,
    limits: Array,
    orders: Array,
    fraction: int,
    blank_job: Array,
    work: Array,
    places: Array,
    jobs: Array,
    marks: Array,
) -> int:
    """Fill in the fields of `Jobs`, two each in `places` and `marks`, and count the sources."""
    cells, count, spare, around = len(searched) // threshold.CELL_BINS, 0, work[0], work[1]
    level, peak_bin, found = work[2, :cells], work[3, :cells], work[4, :cells]
    for index in range(len(exponent)):
        matrix, scale, bins, own = mantissa[index], exponent[index], places[1, count:], 0
        peak_model.fill_cells(matrix, scale, spare, level, peak_bin, around[REACH_CELLS:])
        if most == EVERY_BIN:
            for k in range(len(searched)):
                bins[own] = k
                own += searched[k]
        else:
            peak_model.find_peaks(level, peak_bin, around, searched, sidelobe_mask, limits, found)
            own = peak_model.rank_peaks(level, peak_bin, found, bins[:most])
        bins = bins[: min(own, most or own)]
        peak_model.flag_products(level, peak_bin, orders, bins, marks[0, count:])
        for k in bins:
            places[0, count], marks[1, count] = index, own > len(bins)
            for word in range(len(JOB_WORDS)):
                jobs[count, word] = k if word == BIN else blank_job[0, word]
            job = jobs[count].view(np.int32)
            job_model.fill_job(matrix, scale, level, limits[FLOOR], fraction, k, spare, job)
            count += 1
    return count
