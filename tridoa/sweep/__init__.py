"""The design-space sweep: build and measure many configurations, and find the Pareto front.

Each point is stored as soon as it is measured, so a rerun does only what is missing.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from tridoa import pipeline
from tridoa.base.errors import TridoaError
from tridoa.base.files import Manifest, StrPath, digest, output_folder
from tridoa.base.progress import log, task
from tridoa.config import Config
from tridoa.config.budget import Budget
from tridoa.sweep import document, measure, space, workers
from tridoa.sweep.front import DEFAULT_SNR_DB, SNR_LEVELS_DB, DesignPoint, Measured, Sweep

__all__ = ["DesignPoint", "Measured", "Sweep", "sweep"]

DEFAULT_OUTPUT = Path("tridoa-sweep")
JSON, HTML, PICTURE, POINTS = "sweep.json", "sweep.html", "front.png", "points"
POINT_CONFIG, POINT_RESULT = "tridoa.toml", "point.json"
MEASURE = f"{measure.__name__}:measure"


def sweep(
    settings: Mapping[str, Sequence[Any]],
    config: Config | None = None,
    output: StrPath = DEFAULT_OUTPUT,
    *,
    one_at_a_time: bool = False,
    snr_db: int = DEFAULT_SNR_DB,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Sweep:
    """Measure `config` with every combination of `settings`: {"training.weight_bits": [10, 12]}.

    With `one_at_a_time`, measure `config` itself and each single change to it instead. `jobs`
    points run at once, in local processes or on the Dask cluster at the address `scheduler`.
    A point that fails has its `failure` set, and does not stop the others.
    """
    if snr_db not in SNR_LEVELS_DB:
        raise TridoaError(f"the error is measured at {SNR_LEVELS_DB} dB, not at {snr_db}")
    if jobs is not None and jobs < 1:
        raise TridoaError(f"jobs must be at least 1, not {jobs}")
    config, folder = config or Config(), Path(output)
    choices = space.choices(config, settings, one_at_a_time=one_at_a_time)
    with output_folder(folder, job="sweep", entries=[JSON, HTML, PICTURE]) as staging:
        points, missing = _plan(config, choices, folder)
        log.info("points to measure: %d of %d", len(missing), len(points))
        run = partial(workers.on_cluster, scheduler) if scheduler else workers.locally
        with (
            task("sweep", len(missing), " points") as advance,
            closing(run(MEASURE, missing, jobs)) as outcomes,
        ):
            for index, outcome in outcomes if missing else ():
                point = points[index]
                if isinstance(outcome, TridoaError):
                    _fail(point, outcome)
                else:
                    point.measured = outcome
                    _store(folder, point, missing[index][1])
                    log.info("point %d (%s): measured", point.number, point.label)
                advance(1)
        result = Sweep.of(f"tridoa {version('tridoa')}", config.hls.part, snr_db, points)
        (staging / JSON).write_text(result.model_dump_json(indent=1) + "\n", encoding="utf-8")
        (staging / HTML).write_text(document.render(result, staging / PICTURE), encoding="utf-8")
    return result


def _plan(
    base: Config, choices: list[dict[str, Any]], folder: Path
) -> tuple[list[DesignPoint], dict[int, tuple[Config, str]]]:
    """The points, with what is known of them, and the configuration and key of each other one."""
    points, missing = [], {}
    for index, choice in enumerate(choices):
        point = DesignPoint(number=index + 1, settings=choice)
        points.append(point)
        try:
            config = space.applied(base, choice)
            sized = _sized(config)
            key = measure.key(sized)
            point.config = _tables(config)
            point.folder = f"{POINTS}/{digest(json.dumps(point.config))[:8]}"
            stored = Manifest(folder / point.folder, "point")
            stored.check()
        except TridoaError as error:
            _fail(point, error)
            continue
        if stored.holds(key):
            text = (stored.folder / POINT_RESULT).read_bytes()
            point.measured = Measured.model_validate_json(text)
        else:
            missing[index] = (Config.parse(_tables(sized)), key)
    if all(point.failure for point in points):
        raise TridoaError(f"no point can be built; the first: {points[0].failure}")
    return points, missing


def _sized(config: Config) -> Config:
    """What to build. A point whose latency nothing can meet is built too, to be marked."""
    try:
        sized = pipeline.check(config)
    except TridoaError:
        sized = pipeline.check(config.replace(budget={"latency_clocks": None}))
    return sized.model_copy(update={"budget": Budget()})


def _tables(config: Config) -> dict[str, Any]:
    """A configuration as plain data, with paths that hold from any folder."""
    text = json.dumps(config.model_dump(exclude_none=True), default=os.path.abspath)
    return dict(json.loads(text))


def _fail(point: DesignPoint, error: TridoaError) -> None:
    point.failure = str(error)
    log.warning("point %d (%s) failed: %s", point.number, point.label, error)


def _store(folder: Path, point: DesignPoint, key: str) -> None:
    assert point.folder and point.config and point.measured
    with output_folder(folder / point.folder, job="point", key=key) as staging:
        (staging / POINT_CONFIG).write_text(tomli_w.dumps(point.config), encoding="utf-8")
        (staging / POINT_RESULT).write_text(point.measured.model_dump_json(indent=1) + "\n")
