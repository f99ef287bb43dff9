"""The whole detection, bit for bit: from integrations' matrices to the job of each source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.config import Config
from tridoa.estimator import spurs, threshold
from tridoa.estimator.job import FLOAT_WORDS, JOB_WORDS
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
        return Jobs._make(_find(mantissa, exponent, most, *rules, self.blank_job[0]))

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
) -> tuple[Array, ...]:
    """The fields of `Jobs`. One call, because threads wait for each other between calls."""
    integrations, half = exponent.shape
    cells = np.empty((3, integrations, half // threshold.CELL_BINS), np.int32)
    level, peak_bin, quiet = cells[0], cells[1], cells[2]
    peak_model.fill_cells(mantissa, exponent, level, peak_bin, quiet)
    listed = np.full((integrations, half if most == EVERY_BIN else most), -1)
    full = np.zeros(integrations, np.bool_)
    if most == EVERY_BIN:
        for k in range(half):
            listed[:, k] = k if searched[k] else -1
    else:
        found = np.zeros(level.shape, np.bool_)
        peak_model.find_peaks(level, peak_bin, quiet, searched, sidelobe_mask, limits, found)
        peak_model.rank_peaks(level, peak_bin, found, listed, full)

    count = 0
    for k in listed.flat:
        count += k >= 0
    integration, bins = np.empty(count, np.int64), np.empty(count, np.int64)
    product, crowded = np.zeros(count, np.bool_), np.empty(count, np.bool_)
    jobs, source = np.empty((count, len(blank_job)), np.float32), 0
    for index in range(integrations):
        for k in listed[index]:
            if k >= 0:
                integration[source], bins[source], crowded[source] = index, k, full[index]
                for word in range(len(blank_job)):
                    jobs[source, word] = k if word == BIN else blank_job[word]
                source += 1
    peak_model.flag_products(level, peak_bin, orders, integration, bins, product)
    words = jobs.view(np.int32)
    job_model.fill_jobs(
        mantissa, exponent, level, limits[FLOOR], fraction, integration, bins, words
    )
    return integration, bins, jobs, product, crowded
