"""Stopwatches for a call in this process, and for the `tridoa` command in another."""

from __future__ import annotations

import logging
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log

MAX_REPEATS, ENOUGH_S = 200, 0.6
# The command's own entry point. A child's ru_maxrss would start from its parent's size.
_COMMAND = """
import sys
from tridoa.cli import program

try:
    program()
finally:
    peak = [line for line in open("/proc/self/status") if line.startswith("VmHWM")]
    print(peak[0].strip(), "tensorflow" in sys.modules, file=sys.stderr)
"""


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time of at least `repeats` calls, and of more if they are quick."""
    times: list[float] = []
    level = log.level
    log.setLevel(logging.WARNING)  # or each call would repeat its notices
    try:
        while len(times) < repeats or (len(times) < MAX_REPEATS and sum(times) < ENOUGH_S):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    finally:
        log.setLevel(level)
    return statistics.median(times)


@dataclass(frozen=True)
class Finished:
    """A command that succeeded. `peak_mb` is the resident memory of its main process."""

    seconds: float
    peak_mb: float
    tensorflow: bool
    notices: str


def command(*words: object, folder: Path, cache: Path | None = None) -> Finished:
    """Run `tridoa WORDS` in `folder`, from the start of Python to its end."""
    variables = dict(os.environ) | ({"TRIDOA_CACHE": str(cache)} if cache else {})
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-P", "-c", _COMMAND, *map(str, words)],
        cwd=folder,
        env=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    elapsed = time.perf_counter() - start
    ending = re.search(r"^VmHWM:\s*(\d+) kB (True|False)$", done.stderr, re.MULTILINE)
    notices = done.stderr[: ending.start()] if ending else done.stderr
    if done.returncode or not ending:
        cause = (notices.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise TridoaError(f"`tridoa {words[0]}` failed: {cause.removeprefix('tridoa: ')}")
    return Finished(elapsed, int(ending[1]) * 1024 / 1e6, ending[2] == "True", notices)
