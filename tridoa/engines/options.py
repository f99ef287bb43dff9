"""The keywords of `locate`, and what each is for."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tridoa.attitude import AttitudeFiles
from tridoa.base.errors import TridoaError
from tridoa.captures import Source, open_capture
from tridoa.config import Config, file
from tridoa.config.overrides import OPTIONS, Overrides
from tridoa.estimator.background import Background

READING = set(inspect.signature(open_capture).parameters) - {"source", "instrument", "like"}


class Options(Overrides, total=False):
    """The configuration's `Overrides`, these, and the keywords of `open_capture`."""

    engine: str
    config: Config | None  # by default that of `build`, or else the default one
    build: str | Path | None  # a run's folder, whose networks replace the shipped ones
    background: Source | Background | None  # a quiet interval, to be subtracted
    port: str | None  # the board's, for that engine
    attitude: AttitudeFiles | None  # a table of quaternions, or SPICE kernels
    attitude_frame: str | None  # the antennas' frame in those kernels
    heading_deg: float | None  # of a fixed station's +x axis
    band: Sequence[float] | None  # `band_hz`, as the command names it

    sample_rate_hz: float | None
    channels: str | Sequence[str | int] | None
    variable: str | Sequence[str] | None
    adc_bits: int | None
    full_scale: float | None
    raw_type: str | None
    raw_channels: int | None
    centre_frequency_hz: float | None
    start_time: str | datetime | np.datetime64 | None


KEYWORDS = {*Options.__annotations__, *READING}
_default = cache(Config)


class UnknownKeyword(TridoaError, TypeError):
    """A keyword that is none of the `Options`."""


def config_of(options: Options) -> Config:
    """The configuration that they name, without their overrides."""
    build = options.get("build")
    return options.get("config") or (file.chosen(None, Path(build)) if build else _default())


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The overrides of the configuration that are set, and the keywords for reading the source."""
    overrides, reading = {}, {}
    for keyword, value in options.items():
        if keyword not in KEYWORDS:
            from difflib import get_close_matches

            near = get_close_matches(keyword, KEYWORDS, 1)
            hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(sorted(KEYWORDS))}"
            raise UnknownKeyword(f"locate has no keyword {keyword}; {hint}")
        if value is not None and keyword in READING:
            reading[keyword] = value
        elif value is not None and keyword in OPTIONS:
            overrides[keyword] = value
    if options.get("band") is not None:
        if "band_hz" in overrides:
            raise TridoaError("give band or band_hz, which are the same, and not both")
        overrides["band_hz"] = options["band"]
    return overrides, reading
