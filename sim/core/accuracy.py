"""cocotb tests of the core's directions against the truth, the bound and the float reference."""

from __future__ import annotations

from typing import Any

import numpy as np

from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.checker import Checked, Checker, checked
from tridoa.sky import synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.sky.scoring import match, rms

SNR_LEVELS_DB = (-10, 0, 10, 15, 20, 30, 40, 60)
ROOMY_FRAME = 4096
CLEAR_BOUND_DEG = 2.0  # a tone whose bound is below this must be found and valid


@checked
async def accuracy(core: Checker) -> None:
    """Tones anywhere in sky, band and level, against the truth and the reference."""
    await core.load(core.plain())
    count = core.many(max(core.job.config.cosim.frames // 10, 16), 4)
    levels = []
    for snr_db in SNR_LEVELS_DB:
        waves, noise = _tones(core, count, snr_db)
        outcome = await core.check(core.render(waves, noise=noise))
        levels.append({"snr_db": snr_db} | _judge(core, outcome, waves, noise, f"{snr_db} dB"))
    core.note(accuracy=[level for level in levels if level["sources"]])


@checked
async def edges(core: Checker) -> None:
    """Zenith, horizon, axes and diagonals; band edges, bin centres and half bins."""
    await core.load(core.plain())
    waves = scenes.edges(core.rng, core.frame_length)
    waves, noise = synthetic.random_level(core.rng, waves, 30)
    noise = np.maximum(noise, core.rig.step)
    _judge(core, await core.check(core.render(waves, noise=noise)), waves, noise, "the edges")


@checked
async def paper_test_point(core: Checker) -> None:
    """A circular tone at azimuth 180 and elevation 45, at 15 dB."""
    await core.load(core.plain())
    count = core.many(max(core.job.config.cosim.frames // 4, 16), 4)
    waves, noise = _tones(core, count, 15, toward=unit_vector(180, 45), axial_ratio=1.0)
    outcome = await core.check(core.render(waves, noise=noise))
    core.note(paper_test_point=_judge(core, outcome, waves, noise, "the paper's test point"))


def _tones(core: Checker, count: int, snr_db: float, **fixed: Any) -> tuple[synthetic.Waves, Any]:
    """At any level that leaves the ADC its dither, and a tuner room for the whole band's noise."""
    # A long frame has room for several, which spares as many frames. Each has the SNR by itself.
    apart = core.frame_length >= ROOMY_FRAME and core.settings.decimation == 1
    each = min(core.rig.most_sources, 4) if apart and not core.rig.has_pattern else 1
    snr_db += 10 * np.log10(each)
    waves = synthetic.draw(core.rng, -(-count // each), each, band_cycles=core.rig.band, **fixed)
    waves, response = core.rig.in_view(core.rng, waves), core.rig.response
    if core.settings.decimation == 1 and core.rig.step <= 1:
        return synthetic.random_level(core.rng, waves, snr_db, response)
    noise = synthetic.noise_for_snr(core.rig.at_adc(waves), snr_db, response)
    gain = np.minimum(max(20, 2 * core.rig.step) / noise, 6)
    return waves.scaled(gain), np.maximum(noise * gain, core.rig.step)


def _judge(
    core: Checker, outcome: Checked, waves: synthetic.Waves, noise: Any, scene: str
) -> dict[str, Any]:
    """Hold a scene of tones to the configured budgets, and return its figures."""
    budgets = core.job.config.cosim
    rtl, quantised, reference = (
        match(rows, waves, core.frame_length)
        for rows in (outcome.rtl, outcome.quantised, outcome.reference)
    )
    bound = bound_deg(core.rig.at_adc(waves), noise, core.frame_length, response=core.rig.response)
    clear = bound < CLEAR_BOUND_DEG
    # Through a pattern some tones are ambiguous, and the network's own error is part of the claim.
    findable = clear & (reference.valid | (not core.rig.has_pattern))
    unknown_deg = reference.rows["systematic_deg"] * core.rig.has_pattern
    lost, spared = np.count_nonzero(findable & ~rtl.valid), 0.05 if core.rig.has_pattern else 0.01
    expect.at_most(f"clear tones lost of {clear.sum()} at {scene}", lost, 1 + spared * clear.sum())
    # A pattern's errors have a long tail, which the median leaves out.
    typical: Any = np.median if core.rig.has_pattern else rms
    both = rtl.valid & reference.valid
    apart = axis_error_deg(rtl.toward, reference.toward)
    if (judged := both & clear).any():
        what = f"at {scene}, degrees RMS from the float reference (cosim.reference_budget_deg)"
        # A narrow ADC has a narrow FFT, whose rounding adds a little to the noise.
        beyond = np.maximum(apart - unknown_deg / 2 - bound / 3 * (core.rig.step > 1), 0)
        expect.at_most(what, typical(beyond[judged]), budgets.reference_budget_deg)
        allowed = np.hypot(bound * budgets.bound_budget, budgets.reference_budget_deg)
        share = typical((rtl.error_deg / np.hypot(allowed, unknown_deg))[judged])
        # The RMS of n errors is itself uncertain, by up to 1 / sqrt(2n).
        what = f"at {scene}, the RTL's error over what cosim.bound_budget allows"
        expect.at_most(what, share, 1 + 3 / np.sqrt(2 * judged.sum()))
    errors = {
        "bound_deg": bound,
        "float_deg": reference.error_deg,
        "quantised_deg": quantised.error_deg,
        "rtl_deg": rtl.error_deg,
        "rtl_to_float_deg": apart,
    }
    figures = {name: rms(values[both]) if both.any() else None for name, values in errors.items()}
    return {"sources": both.sum(), "tones": both.size, **figures}
