"""cocotb tests of many records that each lie near a decision, where one wrong bit shows."""

from __future__ import annotations

import numpy as np

from tridoa.sim.harness import expect
from tridoa.sim.harness.checker import Checker, blaming, checked
from tridoa.sim.harness.formula_scenes import FormulaScenes
from tridoa.sky import synthetic

INTEGRATIONS = 64


@checked
async def formulas(core: Checker) -> None:
    """Scenes in which each term of the errors and flags matters, against the float reference."""
    for name, settings, counts in FormulaScenes(core.rig, core.rng, core.many(64) / 64):
        await core.load(settings)
        with blaming("", f", with {name}"):
            await core.check(counts)


@checked
async def near_products(core: Checker) -> None:
    """Weak lines on and just off the mixing products of two strong ones, anywhere in the band."""
    await core.load(core.plain())
    rng, integrations = core.rng, core.many(INTEGRATIONS)
    strong = rng.uniform(*core.rig.band, (integrations, 2))
    orders = rng.integers(-2, 3, (integrations, 5, 2))
    mixes = np.abs(((orders * strong[:, None]).sum(-1) + 0.5) % 1 - 0.5)
    mixes += rng.uniform(-3.5, 3.5, mixes.shape) / core.frame_length
    amplitude = 10 ** np.column_stack(
        [rng.uniform(3, 3.6, strong.shape), rng.uniform(0.8, 1.7, mixes.shape)]
    )
    cycles = np.column_stack([strong, mixes.clip(0.001, 0.499)])
    waves = synthetic.draw(rng, integrations, 7, frequency_cycles=cycles, amplitude=amplitude)
    await core.check(core.render(core.rig.in_view(rng, waves), noise=1.5))


@checked
async def near_the_threshold(core: Checker) -> None:
    """Peaks that barely stand out of noise at every level, with the lowest threshold."""
    await core.load(core.plain(detection={"threshold": 0.25}))
    integrations = core.many(2 * INTEGRATIONS)
    noise = 10 ** core.rng.uniform(0, 3.2, integrations)
    amplitude = (
        noise[:, None] * core.rng.uniform(0, 14, (integrations, 6)) / np.sqrt(core.frame_length)
    )
    waves = synthetic.draw(
        core.rng, integrations, 6, amplitude=amplitude, band_cycles=core.rig.band
    )
    counts = core.render(core.rig.in_view(core.rng, waves), noise=noise)
    expect.at_least("records", len((await core.check(counts)).rtl), 1)


@checked
async def nearly_dead(core: Checker) -> None:
    """Each channel in turn is silent in anything from a quarter of its bins to all of them."""
    await core.load(core.plain())
    integrations, length = core.many(INTEGRATIONS, 3), core.frame_length
    waves = synthetic.draw(core.rng, integrations, amplitude=2500, band_cycles=core.rig.band)
    volts = synthetic.render(core.rng, waves, length, noise=700)
    spectra = np.fft.rfft(volts, axis=1)
    for integration, share in enumerate(np.linspace(0.25, 0.99, integrations)):
        spectra[integration, int((1 - share) * length / 2) :, integration % 3] = 0
    counts = core.rig.digitise(np.fft.irfft(spectra, axis=1))
    expect.at_least("records", len((await core.check_bits(counts))[1]), 1)
