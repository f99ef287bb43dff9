"""Timing every stage and engine, each beside its rival, on this machine and in one run.

Times are wall-clock, but a single simulator's are CPU time. One untimed call first compiles what an
engine needs. A command's time runs from the start of Python to its exit, and includes writing the
CSV. Captures have a new tone at 20 dB in each frame, and are read from the page cache. The paper's
network runs in NumPy float32 with untrained weights, which cost the same as trained ones.
"""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version

from tridoa.base import files, machine
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.bench import building, locating, missions, surveying
from tridoa.bench.results import Figure, Results
from tridoa.bench.workload import Workload
from tridoa.engines.names import HOST_ENGINES

__all__ = ["PARTS", "Figure", "Results", "bench"]

PARTS: dict[str, Callable[[Workload], Iterator[Figure]]] = {
    "startup": locating.startup,
    "frame": locating.one_frame,
    "engines": locating.engines,
    "scaling": locating.scaling,
    "options": surveying.options,
    "long": surveying.long_frames,
    "patterns": surveying.patterns,
    "streams": surveying.streams,
    "attitude": missions.attitude,
    "matrices": missions.matrices,
    "decks": missions.decks,
    "sites": missions.sites,
    "budgets": missions.budgets,
    "regression": building.regression,
    "stages": building.small_build,
    "build": building.default_build,
}
DEFAULT_PARTS = tuple(name for name in PARTS if name != "build")  # which alone takes minutes
DEFAULT_FRAMES, MIN_FRAMES, MAX_FRAMES = 40_000, 100, 1_000_000


def bench(
    parts: Sequence[str] = DEFAULT_PARTS,
    *,
    engines: Sequence[str] = HOST_ENGINES,
    frames: int = DEFAULT_FRAMES,
) -> Results:
    """Time these parts, with `frames` in the large capture. A failure stops only its part."""
    for kind, chosen, known in (("part", parts, PARTS), ("engine", engines, HOST_ENGINES)):
        if unknown := [name for name in chosen if name not in known]:
            raise TridoaError(f"no {kind} is called {unknown[0]!r}; choose from {', '.join(known)}")
    if not MIN_FRAMES <= frames <= MAX_FRAMES:
        raise TridoaError(f"frames must be from {MIN_FRAMES} to {MAX_FRAMES:,}, not {frames}")
    results = Results(
        generator=f"tridoa {version('tridoa')}",
        processor=machine.processor(),
        cores=machine.cores(),
        python=platform.python_version(),
        load_before=os.getloadavg()[0],
    )
    with files.scratch() as folder:
        workload = Workload(folder, frames, engines)
        for name in (name for name in PARTS if name in parts):
            log.info("timing %s", name)
            results.parts[name] = []
            try:
                for figure in PARTS[name](workload):
                    results.parts[name].append(figure)
            except (TridoaError, OSError) as error:
                results.failures.append(f"{name}: {error}")
    return results
