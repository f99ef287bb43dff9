"""How the antennas lie in the world: a fixed station's heading, or a platform's attitude."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from tridoa.attitude.pointing import Attitude, Heading, Pointing, Times, Turning
from tridoa.base.errors import TridoaError
from tridoa.config import Config

AttitudeFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

KERNEL_SUFFIXES = (".bc", ".ck", ".tf", ".tsc", ".tls", ".tpc", ".bpc", ".ti", ".bsp")
META_SUFFIXES = (".tm", ".mk", ".xc")  # a transfer file too, so that SPICE says what to do with it


@contextmanager
def pointing_of(
    times: Times,
    integration_samples: int,
    integrations: int,
    config: Config,
    *,
    attitude: AttitudeFiles | None = None,
    attitude_frame: str | None = None,
    heading_deg: float | None = None,
) -> Iterator[Pointing]:
    """The pointing that `locate`'s options describe, for a capture with these times."""
    if attitude is None:
        if attitude_frame is not None:
            raise TridoaError("--attitude-frame needs SPICE kernels; give them with --attitude")
        yield Pointing() if heading_deg is None else Heading(heading_deg)
        return
    if heading_deg is not None:
        raise TridoaError("give --heading for a fixed station or --attitude, not both")
    names = [attitude] if isinstance(attitude, str | os.PathLike) else attitude
    with _opened([*map(Path, names)], attitude_frame, times) as opened:
        pointing = Turning(opened, times, integration_samples, integrations, config)
        frame = f" ({attitude_frame})" if attitude_frame else ""
        pointing.settings = {"attitude": ", ".join(map(str, names)) + frame}
        yield pointing


def _opened(paths: list[Path], frame: str | None, times: Times) -> AbstractContextManager[Attitude]:
    is_dated = not np.isnat(times(np.zeros(1, np.int64))[1][0])
    if len(paths) == 1 and not (frame or paths[0].is_dir() or _is_kernel(paths[0], META_SUFFIXES)):
        from tridoa.attitude.table import read_table

        return nullcontext(read_table(paths[0], is_dated))
    if not is_dated:
        raise TridoaError("SPICE kernels go by UTC, and the capture has no date; give --start-time")
    try:
        from tridoa.attitude.spice import loaded
    except ImportError:
        raise TridoaError("SPICE kernels need spiceypy: pip install 'tridoa[spice]'") from None
    kernels = []
    for path in paths:
        kernels += sorted(filter(_is_kernel, path.rglob("*"))) if path.is_dir() else [path]
    return loaded(kernels, frame)


def _is_kernel(path: Path, more: tuple[str, ...] = ()) -> bool:
    return path.suffix.lower() in KERNEL_SUFFIXES + more
