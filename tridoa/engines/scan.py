"""`locate`: from a source and its options to rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from tridoa.attitude import pointing_of
from tridoa.attitude.pointing import Pointing, Times
from tridoa.captures import Capture, Source, listed, open_matrices
from tridoa.engines.locating import Watch, prepare, stream
from tridoa.engines.locator import Locator
from tridoa.engines.options import Options
from tridoa.results.rows import Rows

if TYPE_CHECKING:
    from tridoa.captures.matrices import SpectralMatrices


class Scan(NamedTuple):
    """An open source, and the engine that is set up for it."""

    source: Capture | SpectralMatrices
    locator: Locator
    blocks: Callable[[Watch | None], Iterator[Rows]]
    times: Times  # seconds and UTC, for values of `start_sample`
    integration_samples: int  # in the same units; 0 for a matrix, whose duration is not known
    integrations: int
    pointing: Pointing = Pointing()

    def rows(self, watch: Watch | None = None) -> Iterator[Rows]:
        """In order, a block at a time. For `watch`, see `stream`."""
        return self.pointing.oriented(self.blocks(watch))


def locate(source: Source, **options: Unpack[Options]) -> Rows:
    """Find the sources in a capture: a file, a file for each channel, or an array (samples, 3).

    Returns a structured array with a row for each source in each integration; see `tridoa.ROW`.
    A file or a mapping of spectral matrices gives a row for each matrix.

    The keywords follow the options of `tridoa locate`:

    - `engine`, `config`, `build`, `background` and `port`;
    - `attitude` and `attitude_frame`, or `heading_deg`, which add columns;
    - `band` (or `band_hz`), `frame_length`, `average`, `max_sources`, `every_bin`, `decimation`,
      `tune_hz`, `hemisphere`, `antennas`, `gain_tolerance_db`, `delay_tolerance_ns` and
      `adc_shift`, which override the configuration;
    - those of `tridoa.open_capture`, such as `sample_rate_hz`.
    """
    with ExitStack() as stack:
        blocks = list(_opened(source, options, stack).rows())
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


@contextmanager
def scanning(source: Source, **options: Unpack[Options]) -> Iterator[Scan]:
    """The `Scan` for the arguments of `locate`."""
    with ExitStack() as stack:
        yield _opened(source, options, stack)


def _opened(source: Source, options: Options, stack: ExitStack) -> Scan:
    matrices = None
    if not isinstance(source, np.ndarray):
        matrices = open_matrices(
            source := listed(source, stack),
            variable=options.get("variable"),
            channels=options.get("channels"),
            average=options.get("average"),
            start_time=options.get("start_time"),
        )
    if matrices is not None:
        from tridoa.engines.matrices import MatrixScan

        each = MatrixScan(stack.enter_context(matrices), options)
        scan = Scan(matrices, each.locator, lambda _: each.rows(), each.times, 0, matrices.count)
    else:
        capture, locator = prepare(source, options, stack)
        length, blocks = locator.record_samples, partial(stream, capture, locator)
        count = capture.samples // length
        scan = Scan(capture, locator, blocks, capture.times, length // capture.ratio, count)
    attitude, frame = options.get("attitude"), options.get("attitude_frame")
    heading = options.get("heading_deg")
    if attitude is None and frame is None and heading is None:
        return scan
    where = scan.times, scan.integration_samples, scan.integrations, scan.locator.config
    pointing = pointing_of(*where, attitude=attitude, attitude_frame=frame, heading_deg=heading)
    return scan._replace(pointing=stack.enter_context(pointing))
