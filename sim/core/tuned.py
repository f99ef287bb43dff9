"""cocotb tests of a core with a tuner."""

from __future__ import annotations

import numpy as np

from tridoa.config.tuner import CLEAN_SHARE
from tridoa.results.flags import Flag
from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sky import synthetic
from tridoa.sky.scoring import match

APART_BINS = 16.4  # 5 kHz at 80 MS/s, with frames of 4,096 and a decimation of 64


@checked
async def close_carriers(core: Checker) -> None:
    """Carriers 16 bins and 20 dB apart are both located, and a strong one out of band is absent."""
    await core.load(core.plain())
    middle = np.mean(core.rig.band)
    above = core.rig.hz(1) < core.job.config.instrument.band[1]
    outside = 0.25 + (2.2 - CLEAN_SHARE) / 4 * (1 if above else -1)
    cycles = np.array([[middle, middle + APART_BINS / core.frame_length, outside]])
    waves = synthetic.draw(
        core.rng, 3, 3, frequency_cycles=cycles, amplitude=[[1000, 100, 4000]], min_axial_ratio=0.5
    )
    rows = (await core.check(core.render(waves, noise=3))).rtl
    got = match(rows, waves, core.frame_length)
    inside = min(core.job.config.core.max_sources, 2)
    expect.equal("valid carriers", got.valid, np.arange(3) < inside)
    expect.equal("records", len(rows), got.valid.sum())
    expect.at_most("their errors in degrees", got.error_deg[got.valid], 0.5)
    core.note(close_carriers_error_deg=got.error_deg[:, :inside].max(0))


@checked
async def retuning(core: Checker) -> None:
    """After each change of frequency the records are exact, through gaps, marks and stalls."""
    rig = core.rig
    for shift in (0.03, -0.05):
        await core.load(core.plain(tuner={"centre_hz": float(rig.hz(0.25 + shift))}))
        waves = core.rig.crowd(core.rng, 2)
        counts = core.render(waves, noise=5)
        marks = np.zeros(len(counts), np.uint8)
        marks[-1] = Flag.GAP
        idle = core.pace(core.settings) - 1 + (core.rng.random(len(counts)) < 0.1)
        stalls = scenes.stutter(core.rng, int(len(counts) + idle.sum()) + 4 * core.frame_length)
        got = match((await core.check(counts, marks, idle, stalls)).rtl, waves, core.frame_length)
        expect.equal("tones found at the new frequency", got.found, True)
        expect.equal("flag GAP", got.rows["flags"].T & Flag.GAP, [0, Flag.GAP])
