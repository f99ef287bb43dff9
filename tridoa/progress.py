"""Progress bars and notices, silent unless the command line has asked for them."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("tridoa")


@contextmanager
def task(
    label: str, total: float | None = None, unit: str = ""
) -> Iterator[Callable[[float], object]]:
    """Show a bar while the block runs, and yield the function that advances it."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda _: None
        return
    from tqdm import tqdm

    layout = None if total else "{desc} [{elapsed}]"
    with tqdm(
        desc=label, total=total, unit=unit, unit_scale=True, leave=False, bar_format=layout
    ) as bar:
        yield bar.update
