"""cocotb tests of the core in an imperfect receiver and a busy sky, and under random settings."""

from __future__ import annotations

from dataclasses import astuple, replace

import numpy as np

from tridoa.estimator.background import Background
from tridoa.firmware import registers
from tridoa.results.flags import Flag
from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.player import Counts
from tridoa.sky import synthetic
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.sky.scoring import match, rms

ROUNDS, INTEGRATIONS_PER_ROUND = 10, 6


@checked
async def random_settings(core: Checker) -> None:
    """Random bands, masks, thresholds, poles and averages on random skies, with gaps and stalls."""
    rng, legal = core.rng, registers.legal_values(core.frame_length)["low_bin"]
    for turn in range(ROUNDS):
        skew = 0.1 * rng.standard_normal((1, 3, 3, 2)).view(complex)[..., 0]
        antennas = Antennas(np.empty(0), np.eye(3) + skew) if turn >= ROUNDS // 2 else None
        masks = rng.uniform(0, 0.5, (3, 1)) + np.array([0, 4]) / core.frame_length
        detection = {
            "average": int(rng.choice([1, 1, 2, 3, 5])),
            "every_bin": turn % 3 == 2,
            "threshold": float(np.clip(np.exp(rng.normal(-0.3, 1)), 0.25, 15)),
            "max_sigma_deg": rng.uniform(0.5, 15),
            "mask_hz": masks,
        }
        instrument = {"hemisphere": rng.standard_normal(3).tolist()}
        settings = core.plain(
            antennas,
            _any_background(core) if turn % 4 == 3 else None,
            instrument=instrument,
            detection=detection,
        )
        low, high = legal[0], legal[-1]
        if settings.every_bin:
            low = int(np.clip(rng.integers(-high, 2 * high), low, high - 9))
            high = low + 9
        elif turn % 3:
            low, high = int(rng.integers(low, high // 4)), int(rng.integers(high * 3 // 4, high))
        await core.load(replace(settings, low_bin=low, high_bin=high))
        counts = _any_sky(core, (low / core.frame_length, high / core.frame_length))
        marks = np.zeros(len(counts), np.uint8)
        marks[rng.integers(len(marks))] = rng.integers(4)
        idle = core.pace(core.settings) - 1 + (rng.random(len(counts)) < 0.2) * (turn % 2)
        await core.check_bits(counts, marks, idle, scenes.stutter(rng, int(idle.sum())))


def _any_background(core: Checker) -> Background:
    quiet = synthetic.draw(core.rng, 4, amplitude=0)
    counts = core.render(quiet, noise=core.rng.uniform(2, 30, (4, 3)), fall_db=20)
    return Background.measure([(counts, None)], core.settings.config)


def _any_sky(core: Checker, band: tuple[float, float]) -> Counts:
    """Sources of any strength, width and polarisation, some beside or upon another."""
    rng, shape = core.rng, (INTEGRATIONS_PER_ROUND, min(core.job.config.core.max_sources, 16) + 3)
    cycles = rng.uniform(*band, shape)
    cycles[:, 1] = cycles[:, 0] + rng.uniform(-12, 12, shape[0]) / core.frame_length
    level = 10 ** rng.uniform(1, 3.8, (shape[0], 1))
    present = rng.random(shape) < rng.uniform(0.2, 1.5, (shape[0], 1))
    waves = synthetic.draw(
        rng,
        *shape,
        frequency_cycles=np.clip(cycles, 0.001, 0.499),
        amplitude=level
        * present
        * 10 ** (rng.uniform(-1, 0, shape) * rng.uniform(0, 4, level.shape)),
        polarisation_degree=np.minimum(rng.uniform(0, 2, shape), 1),
        bandwidth_cycles=(rng.random(shape) < 0.05) * rng.uniform(0, 0.1, shape),
        min_axial_ratio=0,
    )
    noise = level * 10 ** rng.uniform(-4, -0.5, level.shape) * rng.uniform(0.8, 1.2, (1, 3))
    return core.render(core.rig.in_view(rng, waves), noise=noise, fall_db=rng.choice([0, 20]))


@checked
async def unequal_channels(core: Checker) -> None:
    """Gains and delays that are off by their tolerances cost what `systematic_deg` says."""
    await core.load(core.plain())
    count, instrument = 32, core.settings.config.instrument
    waves = scenes.tones(core.rng, core.frame_length, count, min_axial_ratio=0.4)
    gain_db, delay_ns = core.rng.standard_normal((2, count, 3))
    turns = delay_ns * instrument.delay_tolerance_ns * 1e-9 * core.rig.hz(waves.frequency_cycles)
    gains = 10 ** (gain_db * instrument.gain_tolerance_db / 20) * np.exp(2j * np.pi * turns)
    counts = core.render(waves, noise=3, response=gains[:, :, None] * np.eye(3))
    got = match((await core.check(counts)).rtl, waves, core.frame_length)
    expect.at_least("valid records", got.valid.sum(), count * 3 // 4)
    claimed = np.hypot(got.rows["sigma_deg"], got.rows["systematic_deg"])[got.valid]
    expect.near("RMS error over the error claimed", rms(got.error_deg[got.valid] / claimed), 1, 0.5)


@checked
async def background(core: Checker) -> None:
    """A measured background is taken off: unequal noise then neither tilts nor widens a burst."""
    loud = max(core.rig.step / 8, 1)  # a measured background lacks the FFT's own rounding
    noise, average, bins = loud * np.array([[30, 45, 60]]), 16, 24
    await core.load(core.plain(detection={"average": 4 * average}))
    quiet = core.render(synthetic.draw(core.rng, 1, amplitude=0), noise=noise)
    known = Background.measure([(quiet, None)], core.settings.config)
    # The core keeps a background for each band, and the reference one for each bin.
    known = Background(*(np.broadcast_to(np.median(a, 0), a.shape) for a in astuple(known)[:2]))
    band = (0.25, 0.25 + (bins - 1) / core.frame_length)
    detection = {"every_bin": True, "average": average}
    await core.load(core.plain(None, known, instrument={"band_hz": band}, detection=detection))
    waves = synthetic.draw(
        core.rng,
        1,
        frequency_cycles=0.3,
        bandwidth_cycles=0.2,
        amplitude=400 * loud,
        polarisation_degree=0,
    )
    rows = (await core.check(core.render(waves, noise=noise))).rtl
    expect.at_least("valid records", rows["valid"].sum(), bins * 3 // 4)
    valid = rows[rows["valid"] == 1]
    error_deg = axis_error_deg(
        unit_vector(valid["azimuth_deg"], valid["elevation_deg"]), waves.toward[0]
    )
    claimed = np.hypot(valid["sigma_deg"], valid["systematic_deg"])
    expect.at_most("RMS error over the error claimed", rms(error_deg / claimed), 1.6)


@checked
async def products(core: Checker) -> None:
    """Weak lines where two strong ones would mix are flagged, and a weak line elsewhere is not."""
    sources = min(core.job.config.core.max_sources, 4)
    average, weak = (4, 10) if core.rig.step <= 8 else (64, 20)  # above a coarse ADC's noise
    await core.load(core.plain(detection={"average": average}))
    first, second = 0.11, 0.19
    mixes = np.abs(
        np.array([(2, 0), (1, 1), (-1, 1), (2, -1), (-1, 2), (3, 0), (0, 3)]) @ [first, second]
    )
    mixes = np.minimum(mixes, 1 - mixes)
    mixes = mixes[(mixes < 0.37) & (np.abs(mixes[:, None] - [first, second]).min(1) > 0.04)]
    cycles = np.column_stack(np.broadcast_arrays(first, second, 0.35, mixes))[:, :sources]
    amplitude = np.array([[3000, 2900, 1.2 * weak, weak]])[:, :sources]
    waves = synthetic.draw(
        core.rng, len(mixes), sources, frequency_cycles=cycles, amplitude=amplitude
    )
    rows = (await core.check(core.render(waves, noise=2))).rtl
    got = match(rows, waves, core.frame_length, average)
    expect.equal("lines found", got.found, True)
    flagged = [0, 0, 0, Flag.PRODUCT][:sources]
    expect.equal("flag PRODUCT", got.rows["flags"] & Flag.PRODUCT, flagged)


@checked
async def crowded(core: Checker) -> None:
    """Of more sources than it can report, the core gives the strongest, and says so."""
    most = core.job.config.core.max_sources
    await core.load(core.plain(detection={"average": 2}))
    amplitude = core.rng.permuted(
        np.tile(np.append(np.linspace(500, 250, most), 100), (4, 1)), axis=1
    )
    amplitude[2:] *= amplitude[2:] > amplitude.min()
    waves = scenes.spaced(core.rng, 4, most + 1, amplitude=amplitude)
    got = match((await core.check(core.render(waves, noise=5))).rtl, waves, core.frame_length, 2)
    expect.equal("sources found", got.found, amplitude > amplitude[0].min())
    expect.equal("crowded", got.rows["crowded"].max(1), [1, 1, 0, 0])
