"""Finding the known sources in their captures, with the float front end."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.calibration.sources import KnownSource
from tridoa.captures import Capture, open_capture
from tridoa.config import Config
from tridoa.config.core import Core
from tridoa.engines import iq_images
from tridoa.engines.fitting import config_for, reaching_down
from tridoa.engines.locating import BLOCK_SAMPLES
from tridoa.engines.locator import Locator
from tridoa.results.flags import Flag
from tridoa.sky.antennas import Complexes

REACH_BINS = 2  # how far a source may be from its listed frequency
SPOILT = Flag.CLIPPED | Flag.GAP | Flag.DEAD


class Sighting(NamedTuple):
    """One known source in one integration."""

    source: int  # its place in the list
    bin_hz: float  # the middle of its bin, since captures may differ in their bins' width
    frequency_hz: float
    matrix: Complexes  # of the voltages, with a trace of 1
    weight: float  # about 1 / the variance of its direction, in radians


def sightings(
    sources: Sequence[KnownSource], config: Config, capture_options: dict[str, Any]
) -> Iterator[Sighting]:
    """Every integration in which a source is found and no sample is spoilt."""
    captures: dict[object, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, source in enumerate(sources):
        is_file = isinstance(source.capture, str | os.PathLike)
        key = str(source.capture) if is_file else id(source.capture)
        captures[key][int(source.start_sample)].append(index)

    with task("calibrate", len(sources), " sources") as advance:
        for spans in captures.values():
            starts = sorted(spans)
            named = sources[spans[starts[0]][0]].capture
            with open_capture(named, instrument=config.instrument, **capture_options) as capture:
                locator = _locator(capture, config, max(map(len, spans.values())))
                if starts[-1] >= capture.about.samples:
                    raise TridoaError(f"{capture.name} ends before start_sample {starts[-1]}")
                for first, end in zip(starts, [*starts[1:], capture.about.samples], strict=True):
                    lines = {n: sources[n].frequency_hz for n in spans[first]}
                    start, stop = first * capture.ratio, end * capture.ratio
                    _check_span(capture, locator, start, stop, lines)
                    yield from _in_span(capture, locator, start, stop, lines)
                    advance(len(lines))


def _locator(capture: Capture, config: Config, lines: int) -> Locator:
    """One that corrects nothing, and has room for every line of a comb and for others beside it."""
    most = Core.model_json_schema()["properties"]["max_sources"]["maximum"]
    room = min(max(config.core.max_sources, 2 * lines), most)
    plain = {"antennas": None, "patterns": None}
    config = config.replace(instrument=plain, core={"max_sources": room})
    if config.tuner.decimation > 1:
        capture.leave_headroom()
    return Locator(reaching_down(capture, config_for(capture, config)), engine="float")


def _check_span(
    capture: Capture, locator: Locator, start: int, stop: int, lines: dict[int, float | None]
) -> None:
    where = f"{capture.name} from sample {start // capture.ratio}"
    if stop - start < locator.record_samples:
        raise TridoaError(
            f"{where} has {(stop - start) // capture.ratio} samples of its source, and an "
            f"integration takes {locator.record_samples // capture.ratio}; "
            "lower --frame-length or --average"
        )
    if len(lines) > 1 and (None in lines.values() or len({*lines.values()}) < len(lines)):
        raise TridoaError(
            f"{where} has {len(lines)} sources; give each its own start_sample or frequency_hz"
        )


def _in_span(
    capture: Capture, locator: Locator, start: int, stop: int, lines: dict[int, float | None]
) -> Iterator[Sighting]:
    length, frame_length = locator.record_samples, locator.config.frame_samples
    reach_hz, average = REACH_BINS * locator.config.bin_hz, locator.settings.average
    stop -= (stop - start) % length
    step = max(BLOCK_SAMPLES // length, 1) * length
    for first in range(start, stop, step):
        counts, marks = capture.block(first, min(first + step, stop), frame_length, average)
        rows, seen = locator.rows(counts, marks), locator.observe(counts)
        usable = (rows["flags"] & SPOILT == 0) & np.isfinite(rows["snr_db"])
        if capture.ratio > 1:  # the receiver's own lines may be stronger than the source
            usable &= ~iq_images.made(rows, counts, locator.config, average)
        for source, listed_hz in lines.items():
            near = abs(rows["frequency_hz"] - listed_hz) <= reach_hz if listed_hz else True
            found = np.flatnonzero(usable & near)
            found = found[np.argsort(-rows["power_dbfs"][found])]
            _, strongest = np.unique(seen.integration[found], return_index=True)
            for n in found[strongest]:
                matrix, snr = seen.voltage_matrix[n], 10 ** (rows["snr_db"][n] / 10)
                frequency_hz = rows["frequency_hz"][n]
                bin_hz = round(frequency_hz / locator.config.bin_hz) * locator.config.bin_hz
                yield Sighting(source, bin_hz, frequency_hz, matrix / matrix.trace(), length * snr)
