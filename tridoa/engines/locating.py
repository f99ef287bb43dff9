"""Streams a capture through an engine, block by block and on every core."""

from __future__ import annotations

import mmap
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from tridoa.base import machine
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log, task
from tridoa.captures import Block, Capture, Source, open_capture, open_matrices
from tridoa.config import Config
from tridoa.engines import unplugged
from tridoa.engines.backgrounds import QuietCapture
from tridoa.engines.fitting import config_for, reaching_down
from tridoa.engines.locator import Locator
from tridoa.engines.names import FLOAT_ENGINES
from tridoa.engines.options import Options, config_of, split
from tridoa.engines.reuse import locator_for
from tridoa.estimator.background import Background
from tridoa.results.rows import Rows

BLOCK_SAMPLES = 2**20
EVERY_BIN_FRAMES = 16  # per block: each of those makes a row of every bin
RTL_BLOCK_SAMPLES = 2**22  # each block starts a simulator
MAX_THREADS = 4
SAMPLES_IN_FLIGHT = 2**24  # bounds memory when one integration is longer than a block
MAX_INTEGRATION = 2**26  # samples, which an engine takes all at once
SPARE_BYTES = 2**28  # for threads, spectra, the compiler and BLAS
THREADLESS = ("hls", "rtl", "board")  # not safe, or not easy to interrupt, on other threads

Watch = Callable[[int, Block, NDArray[np.float64]], object]
_Found = tuple[Rows, unplugged.Hearing]


@contextmanager
def prepared(source: Source, **options: Unpack[Options]) -> Iterator[tuple[Capture, Locator]]:
    """An open capture and its locator."""
    with ExitStack() as stack:
        yield prepare(source, options, stack)


def prepare(source: Source, options: Options, stack: ExitStack) -> tuple[Capture, Locator]:
    """The same, with the capture left for `stack` to close."""
    overrides, reading = split(options)
    engine, build, port = options.get("engine", "fixed"), options.get("build"), options.get("port")
    background = options.get("background")
    config, bits = config_of(options), reading.get("adc_bits")
    if "adc_shift" in overrides:  # it and the width must fit the lane together
        width = bits or config.instrument.adc_bits
        config = config.replace(instrument={"adc_bits": width, "adc_shift": overrides["adc_shift"]})
    instrument = config.instrument
    is_set = isinstance(background, QuietCapture) and (
        background.config.instrument.rails == instrument.rails
    )
    may_widen = engine != "board" and not is_set
    if bits and may_widen and (instrument.adc_bits < bits <= 16 or instrument.adc_shift):
        config = config.replace(instrument={"adc_bits": bits})  # so that no bit is dropped
    capture = open_capture(source, instrument=config.instrument, **reading)
    stack.push(capture)
    config = config_for(capture, config, fixed_frames=engine == "board", **overrides)
    is_free = not ("frame_length" in overrides or build or isinstance(background, Background))
    if is_free and engine != "board":
        config = reaching_down(capture, config)
    if config.tuner.decimation > 1:
        capture.leave_headroom()
    if engine in FLOAT_ENGINES:
        capture.keep_fractions()
    if isinstance(background, QuietCapture):
        background.check(config)
        background.check_scale(capture.scale, capture.name)
    elif isinstance(background, Background):
        background.check(config)
    elif background is not None:
        reading |= {"start_time": None}
        with open_capture(
            background, instrument=config.instrument, like=capture, **reading
        ) as quiet:
            if engine in FLOAT_ENGINES:
                quiet.keep_fractions()
            background = _measured(quiet, config)
    return capture, locator_for(config, engine, build, background, port)


def measure_background(
    source: Source, config: Config | None = None, **capture_options: Any
) -> Background:
    """The background of a quiet capture, for `Locator` or `Settings.of` with the same `config`.

    It is in the capture's counts. So for volts, or integers wider than the ADC, fix the scale of
    this capture and of those that it will serve with `full_scale` or `adc_bits`. That of
    spectral matrices serves `locate` on others with the same frequencies.
    """
    keywords = {key: capture_options.get(key) for key in ("variable", "channels")}
    matrices = open_matrices(source, average=capture_options.pop("average", None), **keywords)
    if matrices is not None:
        from tridoa.engines.quiet_matrices import QuietMatrices

        with matrices:
            return QuietMatrices.of(matrices)
    config = config_of({"config": config})
    with open_capture(source, instrument=config.instrument, **capture_options) as capture:
        return _measured(capture, config_for(capture, config))


def _measured(capture: Capture, config: Config) -> Background:
    length = config.frame_samples
    with task("background"):
        found = Background.measure(capture.blocks(length, max(BLOCK_SAMPLES // length, 1)), config)
    return QuietCapture(found.matrix, found.error, config, capture.scale, lines=found.lines)


class _Job(NamedTuple):
    start: int  # among the real samples
    block: Block  # of whole integrations
    offsets_db: NDArray[np.float64]  # for the power of each


def stream(capture: Capture, locator: Locator, watch: Watch | None = None) -> Iterator[Rows]:
    """The capture's rows, in order, a block at a time. Memory does not grow with its length.

    `watch` sees each block first: its start_sample, its counts and marks, and for each
    integration what to add to a power in dB that is found from them.
    """
    length, average = locator.config.frame_samples, locator.settings.average
    span = locator.record_samples
    frames = capture.samples // length
    if span > MAX_INTEGRATION:
        raise TridoaError(
            f"an integration of {average} frames would take {6 * span / 1e6:,.0f} MB; "
            f"at this frame length, use --average {MAX_INTEGRATION // length} or less"
        )
    if 0 < frames < average:
        raise TridoaError(
            f"{capture.name} is too short: it has {capture.about.samples} samples, and an "
            f"integration of {average} frames takes {span // capture.ratio}"
        )
    if frames % average:
        log.info("frames left out at the end, too few for an integration: %d", frames % average)
    if average > 1 and capture.about.gaps and capture.unbroken(span) < capture.unbroken(length) / 2:
        log.warning("most integrations run across a gap, and are flagged; lower --average")
    # The tuner starts afresh with each block, so behind one every engine must get the same blocks.
    long_blocks = locator.engine == "rtl" or locator.settings.decimation > 1
    count = max((RTL_BLOCK_SAMPLES if long_blocks else BLOCK_SAMPLES) // span, 1)
    if locator.settings.every_bin and not long_blocks:
        count = min(count, EVERY_BIN_FRAMES)

    if capture.samples > BLOCK_SAMPLES:
        _check_memory(count * span)

    def work(job: _Job) -> _Found:
        rows = locator.rows(*job.block)
        if capture.ratio > 1:
            from tridoa.engines import iq_images

            iq_images.flag(rows, job.block.counts, locator.config, average)
        if background := locator.settings.background:
            background.flag_lines(rows, locator.config)
        heard = unplugged.hearing(rows, job.block.counts, locator.config, average)
        if np.count_nonzero(job.offsets_db):
            rows["power_dbfs"] += job.offsets_db[rows["start_sample"] // span]
        if job.start or capture.ratio > 1:
            rows["start_sample"] = (rows["start_sample"] + job.start) // capture.ratio
        rows["time_s"], rows["time_utc"] = capture.times(rows["start_sample"])
        return rows, heard

    def watched(job: _Job) -> _Job:
        assert watch
        watch(job.start // capture.ratio, job.block, job.offsets_db)
        return job

    jobs = _jobs(capture, locator, count)
    jobs = map(watched, jobs) if watch else jobs
    if frames <= count * average:
        yield from unplugged.flagged(map(work, jobs), locator.config)
        return
    threads = min(machine.cores(), MAX_THREADS, SAMPLES_IN_FLIGHT // (count * span))
    with task("locate", frames, " frames") as advance:
        found = _in_order(work, jobs, 0 if locator.engine in THREADLESS else threads)
        for rows in unplugged.flagged(found, locator.config):
            yield rows
            advance(count * average)


def _check_memory(samples: int) -> None:
    """Fail now if a block will not fit: BLAS spins, and LLVM aborts, when memory runs out."""
    needed = 6 * samples + SPARE_BYTES
    try:
        mmap.mmap(-1, needed, mmap.MAP_PRIVATE).close()
    except OSError:
        remedy = "; lower --average or --frame-length" if samples > BLOCK_SAMPLES else ""
        raise MemoryError(f"another {needed / 1e6:,.0f} MB are needed{remedy}") from None


def _jobs(capture: Capture, locator: Locator, count: int) -> Iterator[_Job]:
    length, average = locator.config.frame_samples, locator.settings.average
    span, start = locator.record_samples, 0
    for counts, marks in capture.views(length, count * average, average):
        if whole := len(counts) - len(counts) % span:
            block = Block(counts[:whole], None if marks is None else marks[:whole])
            if locator.settings.background is None:
                yield _Job(start, block, capture.amplify(block, start, length, average))
            else:  # which was measured at the capture's own scale
                yield _Job(start, block, np.full(whole // span, capture.offset_db))
            del block
        start += whole
        del counts, marks  # a long integration must be gone before the next is read


def _in_order(
    work: Callable[[_Job], _Found], jobs: Iterable[_Job], threads: int
) -> Iterator[_Found]:
    """Like `Executor.map`, but reading only as far ahead as there are threads to keep busy."""
    if not threads:
        yield from map(work, jobs)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with machine.one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Found]] = deque()
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
