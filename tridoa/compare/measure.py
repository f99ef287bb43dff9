"""Errors with their confidence intervals, and times."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from scipy.stats import bootstrap

from tridoa.compare.figures import Level, MethodScore, Time
from tridoa.compare.methods import Counts, Method
from tridoa.compare.scenes import ComparedScene
from tridoa.sky.geometry import Floats, axis_error_deg
from tridoa.sky.scoring import rms
from tridoa.training.paper.perceptron import FRAME_LENGTH

BLOCK_FRAMES = 128
RESAMPLES = 1000
BATCHES = 2


def level(
    rng: np.random.Generator,
    scene: ComparedScene,
    snr_db: float,
    integrations: int,
    methods: Mapping[str, Method],
) -> Level:
    """Give every method the same integrations. `methods` must hold the float engine.

    The paper's network answers even where there is nothing to see, and the others only after a
    detection. So all are scored on the sources that the float front end detected.
    """
    step = max(BLOCK_FRAMES // scene.average, 1)
    errors = {name: np.empty(integrations) for name in methods}
    bound = np.empty(integrations)
    for first in range(0, integrations, step):
        block = slice(first, first + step)
        signals = scene.signals(rng, min(step, integrations - first), snr_db)
        bound[block] = signals.bound_deg
        for name, method in methods.items():
            toward = method.directions(signals)
            errors[name][block] = axis_error_deg(toward, signals.waves.toward[:, 0])
    detected = np.isfinite(errors["float"])
    answered = {name: each[detected & np.isfinite(each)] for name, each in errors.items()}
    return Level(
        snr_db=snr_db,
        sources=integrations,
        detected=int(detected.sum()),
        bound_deg=rms(bound[detected] if detected.any() else bound),
        scores={name: score(each) for name, each in answered.items() if len(each) > 1},
    )


def score(errors_deg: Floats) -> MethodScore:
    """The statistics of two or more errors."""
    low, high = bootstrap(
        (errors_deg**2,),
        np.mean,
        n_resamples=RESAMPLES,
        batch=100,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return MethodScore(
        sources=len(errors_deg),
        rms_deg=rms(errors_deg),
        interval_deg=(low**0.5, high**0.5),
        median_deg=float(np.median(errors_deg)),
    )


def cpu_seconds(estimate: Callable[[Counts], object], counts: Counts) -> float:
    """The time for a call in the quickest of several batches, without any wait for a core.

    Some systems count CPU time in ticks of 10 or 16 ms, so a batch lasts at least 0.2 s.
    """
    timer = timeit.Timer(partial(estimate, counts), timer=time.process_time)
    calls, first_s = timer.autorange()
    return min(first_s, *timer.repeat(BATCHES - 1, calls)) / calls


def speed(method: Method, counts: Counts) -> Time:
    """The time for the first frame alone, and for each when all are given together."""
    return Time(
        alone_s=cpu_seconds(method.estimate, counts[:FRAME_LENGTH]),
        batched_s=cpu_seconds(method.estimate, counts) * FRAME_LENGTH / len(counts),
    )
