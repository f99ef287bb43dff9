"""Keeps the last few locators, since setting one up can take longer than a short capture."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path

from tridoa.base.files import digest
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.estimator.background import Background

KEPT = 8
SMALL_BYTES = 2**18  # such a file may be saved twice within one tick of the file system's clock

_locators: dict[object, Locator] = {}
_lock = threading.Lock()


def locator_for(
    config: Config,
    engine: str,
    build: str | Path | None = None,
    background: Background | None = None,
    port: str | None = None,
) -> Locator:
    """As `Locator`, but the same one again while no file that it has read has changed."""
    if port is not None or engine == "board":
        return Locator(config, engine=engine, build=build, background=background, port=port)
    paths = [*config.instrument.pattern_paths, *filter(None, [config.instrument.antennas])]
    if build is not None:
        paths += [Path(build, "model"), Path(build, "hls", "network.json")]
    arrays = (background.matrix, background.error, background.lines) if background else ()
    key = config, engine, *map(_state, paths), *[digest(each.tobytes()) for each in arrays]
    if (locator := _locators.get(key)) is None:
        locator = Locator(config, engine=engine, build=build, background=background)
        with _lock:
            _locators[key] = locator
            if len(_locators) > KEPT:
                del _locators[next(iter(_locators))]
    return locator


def _state(path: Path) -> object:
    """What changes whenever a file does, or any file in a folder."""
    with suppress(OSError):
        if path.is_dir():
            return tuple(_state(each) for each in sorted(path.iterdir()) if each.is_file())
        status = path.stat()
        contents = digest(path) if status.st_size < SMALL_BYTES and path.is_file() else None
        return path.absolute(), status.st_ino, status.st_ctime_ns, contents
    return path
