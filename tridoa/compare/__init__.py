"""The core, the paper's network and the classical methods, on the same signals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tridoa import examples
from tridoa.base import machine
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.compare import cases, document, measure
from tridoa.compare.figures import PAPER, ErrorCurve, Level, MethodComparison, Snapshots, Time
from tridoa.compare.methods import ENGINES, Method, methods
from tridoa.compare.published import PUBLISHED
from tridoa.compare.scenes import ANY_DIRECTION, SCENES, TEST_POINT, ComparedScene
from tridoa.config import Config
from tridoa.engines.locating import MAX_THREADS
from tridoa.report import antenna
from tridoa.training.paper.perceptron import PaperNetwork

__all__ = ["HTML", "JSON", "MethodComparison", "compare", "write"]

HTML, JSON = "comparison.html", "comparison.json"
SNAPSHOTS = (1, 2, 5, 10, PUBLISHED.sam_snapshots, 50)
MIN_SOURCES, MAX_SOURCES = 8, 100_000
TONES_PER_SOURCE = 3  # for an antenna's maps


def compare(
    *,
    paper: str | Path | None = None,
    sources: int = 1000,
    seed: int = 1,
    rtl: bool = True,
    builds: Sequence[str | Path] = (),
) -> MethodComparison:
    """Measure everything, on the example antennas and on ideal short ones.

    `paper` is a folder from `tridoa paper`. Each point has `sources` integrations, or a quarter as
    many where an integration has several frames. With `rtl`, the core is simulated to count its
    latency. `builds` are runs that were trained on patterns, to take the place of the examples.
    """
    if not MIN_SOURCES <= sources <= MAX_SOURCES:
        raise TridoaError(f"sources must be from {MIN_SOURCES} to {MAX_SOURCES}, not {sources}")
    networks = {} if paper is None else cases.load(Path(paper))
    network = networks[min(networks)] if networks else None
    tones = TONES_PER_SOURCE * sources
    antennas = [
        antenna.measure(Path(build), sources=tones, seed=seed)
        for build in builds or examples.FOLDERS.values()
    ]
    latency_clocks = _latency_clocks() if rtl else None
    pool = ThreadPoolExecutor(min(machine.cores(), MAX_THREADS))
    try:
        with threadpool_limits(1):
            bench = _Bench(pool, sources, seed)
            return MethodComparison(
                format=1,
                generator=f"tridoa {metadata.version('tridoa')}",
                processor=machine.processor(),
                seed=seed,
                clock_mhz=Config().hls.clock_mhz,
                core_latency_clocks=latency_clocks,
                antennas=antennas,
                times=bench.times(network),
                scenes={name: bench.curve(name, scene, network) for name, scene in SCENES.items()},
                test_point=bench.curve("test point", TEST_POINT, network).levels[0],
                any_direction=bench.curve("any direction", ANY_DIRECTION, network).levels[0],
                sam=[bench.snapshots(count) for count in SNAPSHOTS],
                cases={
                    case: cases.evaluate(bench.rng(f"case {case}"), case, each, sources)
                    for case, each in networks.items()
                },
                published=PUBLISHED,
            )
    finally:
        pool.shutdown(cancel_futures=True)


def write(comparison: MethodComparison, folder: Path) -> None:
    """Put the page and its JSON in `folder`."""
    (folder / JSON).write_text(comparison.model_dump_json(indent=1) + "\n", encoding="utf-8")
    (folder / HTML).write_text(document.render(comparison), encoding="utf-8")


class _Bench:
    """Each measurement has a generator of its own, so none depends on which others are made."""

    def __init__(self, pool: ThreadPoolExecutor, sources: int, seed: int) -> None:
        self.pool, self.sources, self.seed = pool, sources, seed

    def rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *name.encode()])

    def level(
        self, name: str, scene: ComparedScene, rivals: Mapping[str, Method], snr_db: float
    ) -> Level:
        integrations = self.sources if scene.average == 1 else self.sources // 4
        return measure.level(self.rng(f"{name} {snr_db}"), scene, snr_db, integrations, rivals)

    def curve(self, name: str, scene: ComparedScene, network: PaperNetwork | None) -> ErrorCurve:
        rivals, levels = methods(scene, network), []
        with task(name, len(scene.snr_db), " levels") as advance:
            for level in self.pool.map(partial(self.level, name, scene, rivals), scene.snr_db):
                levels.append(level)
                advance(1)
        return ErrorCurve(
            description=scene.description, frames_per_record=scene.average, levels=levels
        )

    def times(self, network: PaperNetwork | None) -> dict[str, Time]:
        """The paper's network takes as long untrained, so its time is never absent."""
        counts = TEST_POINT.signals(
            self.rng("times"), measure.BLOCK_FRAMES, *TEST_POINT.snr_db
        ).counts
        timed = methods(TEST_POINT, network or PaperNetwork.random())
        with task("times"):
            return {name: measure.speed(timed[name], counts) for name in (*ENGINES, PAPER)}

    def snapshots(self, count: int) -> Snapshots:
        scene, (snr_db,) = replace(TEST_POINT, average=count), TEST_POINT.snr_db
        rivals = {
            name: each for name, each in methods(scene, None).items() if name in ("float", "sam")
        }
        with task(f"{count} snapshots"):
            level = self.level("test point", scene, rivals, snr_db)
        integration = scene.signals(self.rng("times"), 1, snr_db).counts
        return Snapshots(
            snapshots=count,
            bound_deg=level.bound_deg,
            score=level.scores["sam"],
            cpu_s=measure.cpu_seconds(rivals["sam"].estimate, integration),
        )


def _latency_clocks() -> int:
    from tridoa.sim.core.speed import latency_clocks

    return latency_clocks(Config())
