"""Radio direction finding with three co-located antennas, on a small FPGA.

The names below are the public interface, with `tridoa.pipeline` for the stages of a build. Each
is imported on first use, so that the command line starts at once.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tridoa.antennas import Antennas as Antennas
    from tridoa.calibration import KnownSource as KnownSource
    from tridoa.calibration import calibrate as calibrate
    from tridoa.captures import open_capture as open_capture
    from tridoa.config import Config as Config
    from tridoa.engines import Locator as Locator
    from tridoa.errors import TridoaError as TridoaError
    from tridoa.firmware.records import decode as decode
    from tridoa.firmware.settings import Settings as Settings
    from tridoa.locating import locate as locate
    from tridoa.rows import ROW as ROW
    from tridoa.rows import Flag as Flag

_HOMES = {
    "Antennas": "antennas",
    "Config": "config",
    "Flag": "rows",
    "KnownSource": "calibration",
    "Locator": "engines",
    "ROW": "rows",
    "Settings": "firmware.settings",
    "TridoaError": "errors",
    "calibrate": "calibration",
    "decode": "firmware.records",
    "locate": "locating",
    "open_capture": "captures",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tridoa' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"tridoa.{_HOMES[name]}"), name)
        return globals()[name]
