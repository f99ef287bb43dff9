"""A configuration fitted to one capture: its rate, its band, and frames of its own samples."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import Capture
from tridoa.captures.baseband import EDGE_BINS
from tridoa.config import Config
from tridoa.config.core import Core
from tridoa.config.instrument import DEFAULT_BAND
from tridoa.config.overrides import changes

LOWEST_BINS = 2  # a line below this many bins merges with the zero level, and is not reported
CLEAR_BINS = 8  # and one above this many is clear of it
SUMS = 256  # to which a long frame is cut down, to look at its lowest bins
LINE = 30  # times their median power: noise does not reach it in 10^9 bins


def config_for(
    capture: Capture, config: Config, *, fixed_frames: bool = False, **overrides: Any
) -> Config:
    """`config` for a capture, with these `Overrides`.

    A frame length counts the capture's own samples, so for complex baseband it is doubled, unless
    the core is built already and has `fixed_frames`.
    """
    given = [(k, tuple(v) if np.ndim(v) else v) for k, v in overrides.items() if v is not None]
    offset_hz = capture.offset_hz if capture.ratio > 1 else None
    return _fitted(config, capture.sample_rate_hz, offset_hz, fixed_frames, tuple(given))


@lru_cache(maxsize=32)
def _fitted(
    config: Config,
    rate_hz: float,
    offset_hz: float | None,
    fixed_frames: bool,
    given: tuple[tuple[str, Any], ...],
) -> Config:
    tables = changes(config, dict(given))
    tables["instrument"]["sample_rate_hz"] = rate_hz
    if offset_hz is None:
        return config.replace(**tables)
    if tables["tuner"].get("decimation", config.tuner.decimation) != 1:
        raise TridoaError(
            "complex baseband is tuned already; for narrower bins, leave out the decimation and "
            "raise --frame-length"
        )

    own = tables["core"].get("frame_length", config.core.frame_length)
    length = own if fixed_frames and "frame_length" not in tables["core"] else 2 * own
    try:
        config.replace(core={"frame_length": length})
    except TridoaError as error:
        cause = str(error).partition("; for narrower bins")[0]  # no tuner serves baseband
        raise TridoaError(
            f"a frame of {own} complex samples is {length} real ones: {cause}"
        ) from None
    edge_hz = rate_hz * max(EDGE_BINS / length, DEFAULT_BAND[0])
    low, high = max(offset_hz + edge_hz, 0), offset_hz + rate_hz / 2 - edge_hz
    wanted = tables["instrument"].get("band_hz", config.instrument.band_hz) or (low, high)
    band = max(low, wanted[0]), min(high, wanted[1])
    if band[0] >= band[1]:
        raise TridoaError(
            f"the band from {wanted[0]:g} to {wanted[1]:g} Hz lies outside the capture's, "
            f"{low:.8g} to {high:.8g} Hz; a band is given in radio frequency, in hertz"
        )
    tables["core"]["frame_length"] = length
    tables["instrument"] |= {"offset_hz": offset_hz, "band_hz": band}
    return config.replace(**tables)


def reaching_down(capture: Capture, config: Config) -> Config:
    """With longer frames than the default, if a line of the band lies below their lowest bin.

    That happens above 600 MS/s, where an oscilloscope's bins are wider than 0.15 MHz.
    """
    length, low_hz = int(config.core.frame_length), config.instrument.band[0] - config.first_hz
    if not (
        0 < low_hz < LOWEST_BINS * config.bin_hz
        and length == config.frame_samples == Core.model_fields["frame_length"].default
    ):
        return config
    longer, room = config, capture.samples // (config.detection.average or 1)
    while low_hz < CLEAR_BINS * longer.bin_hz and 2 * length <= room:
        if capture.unbroken(2 * length) < 0.5:
            break
        try:
            longer = config.replace(core={"frame_length": 2 * length})
        except TridoaError:  # there is no longer one
            break
        length *= 2
    hidden = slice(
        int(low_hz / longer.bin_hz), int(LOWEST_BINS * config.bin_hz / longer.bin_hz) + 1
    )
    step = max(2**20 // length, 1) * length
    end = capture.samples - capture.samples % length if longer is not config else 0
    for start in range(0, end, step):
        counts, marks = capture.block(start, min(start + step, end), length)
        sums = counts.reshape(-1, SUMS, length // SUMS, 3).sum(2, dtype=np.float32)
        if marks is not None:
            sums = sums[~marks.reshape(-1, length).any(1)]
        sums = (sums - sums.mean(1, keepdims=True)) * np.hanning(SUMS)[:, None]
        power = (abs(np.fft.rfft(sums, axis=1)) ** 2).sum(2)
        lines = power > LINE * np.median(power, 1, keepdims=True)
        lines &= power > 4 * np.roll(power, -3, 1)  # and not the skirt of a line above
        if lines[:, hidden].any():
            log.info("frames are %d samples long, to reach the foot of the band", length)
            return longer
    return config
