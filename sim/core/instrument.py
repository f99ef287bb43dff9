"""cocotb tests of the core as an instrument: averaging, calibration, flags, detection."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tridoa.config.detection import MAX_AVERAGE
from tridoa.firmware.registers import OFFSETS
from tridoa.results.flags import Flag
from tridoa.sim.harness import expect, mismatch, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.scenes import FULL_SCALE
from tridoa.sky import synthetic
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.sky.scoring import match, rms


@checked
async def averaging(core: Checker) -> None:
    """Unpolarised, partly polarised and polarised lines, in integrations with no break between."""
    average = 21
    await core.load(core.plain(detection={"average": average}))
    degree = np.array([0, 0.5, 1])[np.add.outer(range(3), range(min(core.rig.most_sources, 3))) % 3]
    # A partly polarised line with a thin ellipse is `mixed`, as two linear carriers would be.
    waves = scenes.spaced(
        core.rng, *degree.shape, polarisation_degree=degree, amplitude=300, min_axial_ratio=0.8
    )
    rows = (await core.check(core.render(waves, noise=100))).rtl
    got = match(rows, waves, core.frame_length, average)
    expect.located(got)
    error = np.abs(got.rows["polarisation_degree"] - degree).mean()
    expect.at_most("mean error of polarisation_degree", error, 0.25)


@checked
async def longest_average(core: Checker) -> None:
    """1,024 frames, or fewer of the longest, of a steady tone that all but touches the rails."""
    average = core.many(MAX_AVERAGE)
    await core.load(core.plain(detection={"average": average}))
    amplitude = (FULL_SCALE - 12 * max(core.rig.step, 1)) * np.sqrt(3)
    waves = synthetic.draw(
        core.rng, 1, toward=(1, 1, 1), axial_ratio=1.0, frequency_cycles=0.125, amplitude=amplitude
    )
    got = match(
        (await core.check(core.render(waves, noise=1))).rtl, waves, core.frame_length, average
    )
    expect.located(got)
    expect.near(
        "power_dbfs", got.rows["power_dbfs"], 10 * np.log10(amplitude**2 / FULL_SCALE**2), 0.1
    )


@checked
async def calibration(core: Checker) -> None:
    """A skewed triad that jumps at every band, then one that bends smoothly, and a tilted pole."""
    bands, pole, hz = core.job.config.core.calibration_bands, (0.6, 0.0, -0.8), core.rig.hz
    skew = 0.12 * core.rng.standard_normal((bands, 3, 3, 2)).view(complex)[..., 0]
    banded = Antennas(hz((np.arange(1, bands) + 0.25) / bands * 0.375), np.eye(3) + skew)
    along = np.linspace(0, 1, 9)
    bending = np.eye(3) + skew[0] + skew[1] * along[:, None, None]
    for antennas in (banded, Antennas.sampled(hz(0.001 + along * 0.38), bending)):
        await core.load(core.plain(antennas, instrument={"hemisphere": pole}))
        middles = np.clip((np.arange(bands) + 0.75) / bands * 0.375, 0, 0.374)
        waves = synthetic.draw(core.rng, bands, frequency_cycles=middles, min_axial_ratio=0.5)
        responses = antennas.response_at(hz(middles))
        rows = (await core.check(core.render(waves, noise=15, response=responses))).rtl
        got = match(rows, waves, core.frame_length)
        expect.located(got)
        expect.at_least("height of each direction towards the pole", got.toward @ pole, 0)
        facing = np.sign((got.toward * waves.toward).sum(-1))
        error = rms(got.rows["circularity"] * facing - waves.circularity)
        expect.at_most("RMS error of circularity", error, 0.05)


@checked
async def quality(core: Checker) -> None:
    """Each thing that spoils a direction is reported, with its flag, and is not valid."""
    await core.load(core.plain(detection={"average": 4}))

    async def flagged(
        flag: Flag, waves: synthetic.Waves, counts: np.ndarray, marks: np.ndarray | None = None
    ) -> None:
        rows = (await core.check(counts, marks)).rtl
        found = match(rows, waves, core.frame_length, 4).found
        expect.at_least(f"sources reported that should be {flag.name}", found.sum(), 1)
        expect.equal(f"flag {flag.name}", rows["flags"] & flag, flag)
        expect.equal(f"valid beside flag {flag.name}", rows["valid"], 0)

    linear = scenes.spaced(core.rng, 2, 1, axial_ratio=0.0)
    await flagged(Flag.LINEAR, linear, core.render(linear, noise=10))
    overdriven = scenes.spaced(core.rng, 1, 1, amplitude=3 * FULL_SCALE)
    await flagged(Flag.CLIPPED, overdriven, core.render(overdriven, noise=30))
    pair = synthetic.draw(
        core.rng,
        1,
        2,
        toward=[[(1, 0, 1), (-1, 0, 1)]],
        frequency_cycles=0.2,
        polarisation_degree=0.0,
    )
    await flagged(Flag.MIXED, pair, core.render(pair, noise=10))

    tone = scenes.spaced(core.rng, 1, 1)
    for flag in (Flag.CLIPPED, Flag.GAP):
        marks = np.zeros(4 * core.frame_length, np.uint8)
        marks[-1 if flag == Flag.GAP else 0] = flag
        await flagged(flag, tone, core.render(tone, noise=10), marks)
    stuck, faint = core.render(tone, noise=50), core.render(tone, noise=50)
    stuck[core.frame_length : 2 * core.frame_length, 1] = 7
    faint[:, 2] = core.rng.integers(-2, 3, len(faint)) * (core.rig.step <= 1)
    for counts in (stuck, faint):
        rows = (await core.check(counts)).rtl
        expect.equal("flag DEAD", rows["flags"] & Flag.DEAD, Flag.DEAD)
    expect.located(
        match((await core.check(core.render(tone, noise=10))).rtl, tone, core.frame_length, 4)
    )

    await core.load(core.plain(detection={"average": 4, "max_sigma_deg": 1e-3}))
    await flagged(Flag.UNCERTAIN, tone, core.render(tone, noise=100))


@checked
async def detection(core: Checker) -> None:
    """No false alarms on a sloping sky, no ghosts beside a strong source, and a mask that works."""
    for average, integrations in ((1, 24), (24, 2)):
        await core.load(core.plain(detection={"average": average}))
        nothing = synthetic.draw(core.rng, integrations, amplitude=0)
        rows = (await core.check(core.render(nothing, noise=10, fall_db=30))).rtl
        expect.at_most("false alarms", len(rows), 1)
        expect.equal("valid false alarms", rows["valid"].sum(), 0)

    waves = scenes.spaced(core.rng, 2, 2, amplitude=[[7000, max(7000 / 10**2.5, core.rig.step)]])
    got = match((await core.check(core.render(waves, noise=1))).rtl, waves, core.frame_length, 24)
    most = core.job.config.core.max_sources
    expect.equal("a strong and a weak source found", got.found, [True, most > 1])
    expect.equal("ghosts beside a strong source", got.ghosts, 0)

    await core.load(core.plain())
    pure = synthetic.draw(
        core.rng, 4, frequency_cycles=1 / 16, amplitude=300 * max(core.rig.step / 4, 1)
    )
    rows = (await core.check(core.render(pure, noise=0))).rtl
    expect.equal("records of four tones among the ADC's spurs", len(rows), 4)

    weak = 4 * max(core.rig.step / 2, 1)
    waves = synthetic.draw(
        core.rng, 2, 3, frequency_cycles=[[0.1, 0.2, 0.3]], amplitude=[[1000, 500, weak]]
    )
    counts = core.render(waves, noise=weak * np.sqrt(core.frame_length / 500))
    for changes, wanted in (
        ({}, [True, True, True]),
        ({"mask_hz": [(0.2, 0.2)]}, [True, False, True]),
        ({"threshold": 15}, [True, True, False]),
    ):
        await core.load(core.plain(detection=changes))
        got = match((await core.check(counts)).rtl, waves, core.frame_length)
        expect.equal(
            f"sources found with {changes}", got.found, wanted & (np.cumsum(wanted) <= most)
        )


@checked
async def every_bin(core: Checker) -> None:
    """A broad burst at full rate, with the average that the core asks for, then a shorter one."""
    band = (0.25, 0.25 + 47 / core.frame_length)
    mask = [(0.25 + 10 / core.frame_length,) * 2]
    settings = core.plain(
        instrument={"band_hz": band}, detection={"every_bin": True, "mask_hz": mask}
    )
    for name in ("low_bin", "high_bin"):
        accepted = await core.write(OFFSETS[name], getattr(settings, name))
        expect.equal(f"write to {name} accepted", accepted, True)
    average = await core.read("every_bin_average")
    await core.load(replace(settings, average=average))
    # So short an average cannot tell an unpolarised wave from unequal noise.
    waves = synthetic.draw(
        core.rng, 3, frequency_cycles=0.3, bandwidth_cycles=0.35, min_axial_ratio=0.5
    )
    rows = (await core.check(core.render(waves, noise=50), idle=0)).rtl
    expect.equal("records", len(rows), 3 * 47)
    expect.at_least("share of valid records", rows["valid"].mean(), 0.9)
    truth = waves.toward[rows["start_sample"] // (average * core.frame_length), 0]
    error_deg = axis_error_deg(unit_vector(rows["azimuth_deg"], rows["elevation_deg"]), truth)
    sigmas = rms((error_deg / rows["sigma_deg"])[rows["valid"] == 1])
    expect.at_most("RMS error over sigma_deg", sigmas, 1.5)

    await core.load(settings)
    counts = core.render(synthetic.draw(core.rng, 2 * average), noise=50)
    expected = core.expected(counts)
    got = (await core.play(settings, counts, idle=0)).records
    kept = np.unique(got["frame"])
    overruns = await core.read("overruns")
    expect.at_least("register overruns", overruns, 1)
    expect.equal("register overruns", overruns, 2 * average - len(kept))
    mismatch.check_records(got, expected[np.isin(expected["frame"], kept)])
