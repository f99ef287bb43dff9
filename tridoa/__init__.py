"""Radio direction finding with three co-located antennas, on a small FPGA.

The names below are the public interface, with `tridoa.pipeline` for the stages of a build. Each
is imported on first use, so that the command line starts at once.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tridoa.base.errors import TridoaError as TridoaError
    from tridoa.calibration import KnownSource as KnownSource
    from tridoa.calibration import calibrate as calibrate
    from tridoa.captures import open_capture as open_capture
    from tridoa.config import Config as Config
    from tridoa.engines.locating import measure_background as measure_background
    from tridoa.engines.locator import Locator as Locator
    from tridoa.engines.scan import locate as locate
    from tridoa.firmware.interface.settings import Settings as Settings
    from tridoa.firmware.records import decode as decode
    from tridoa.results.flags import Flag as Flag
    from tridoa.results.rows import ROW as ROW
    from tridoa.sky.antennas import Antennas as Antennas
    from tridoa.survey import emitters as emitters

_HOMES = {
    "Antennas": "sky.antennas",
    "Config": "config",
    "Flag": "results.flags",
    "KnownSource": "calibration",
    "Locator": "engines.locator",
    "ROW": "results.rows",
    "Settings": "firmware.interface.settings",
    "TridoaError": "base.errors",
    "calibrate": "calibration",
    "decode": "firmware.records",
    "emitters": "survey",
    "locate": "engines.scan",
    "measure_background": "engines.locating",
    "open_capture": "captures",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tridoa' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"tridoa.{_HOMES[name]}"), name)
        return globals()[name]
