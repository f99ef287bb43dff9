"""cocotb tests that count the core's clocks: its rate, and its latency."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tridoa.firmware import registers
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import FIELDS
from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.playback import Playback
from tridoa.sky import synthetic
from tridoa.sky.geometry import angles_deg
from tridoa.sky.scoring import match

SKY_SNR_DB = 30
LOADED_INTEGRATIONS = 12  # enough for the wait behind earlier integrations to have settled


@checked
async def full_rate(core: Checker) -> None:
    """The core as built and untouched, at the ADC's rate, with all the sources it can report."""
    config, settings, length = core.job.config, core.first, core.frame_length
    band = (settings.low_bin / length, settings.high_bin / length)
    if core.rig.has_pattern:
        band = max(band[0], core.rig.band[0]), min(band[1], core.rig.band[1])
    sources, antennas = core.rig.most_sources, settings.antennas
    amplitude = 0.9 * scenes.FULL_SCALE / sources
    integrations = max(core.many(config.cosim.frames) // settings.average, 2)
    waves = scenes.spaced(core.rng, integrations, sources, band, amplitude=amplitude)
    waves = core.rig.in_view(core.rng, waves)

    instrument = config.instrument

    def response(cycles: Any) -> Any:
        matrices = antennas.response_at(instrument.offset_hz + cycles * instrument.sample_rate_hz)
        return matrices / np.linalg.norm(matrices, 2, axis=(-2, -1), keepdims=True)

    noise = amplitude / np.sqrt(6 * 10 ** (SKY_SNR_DB / 10))
    counts = core.render(waves, noise=noise, response=core.rig.response or response)
    outcome = await core.check(counts, idle=_clocks_per_sample(core) - 1)
    frames = len(counts) // core.frame_samples
    expect.equal("register frames", await core.read("frames"), frames)
    expect.at_least("records", len(outcome.rtl), 1)

    ends = outcome.playback.clocks("frame")
    sent = outcome.playback.clocks("beat")[:: len(FIELDS)]
    same_integration = np.diff(outcome.rtl["start_sample"]) == 0
    interval = (ends[-1] - ends[0]) / (len(ends) - 1)
    got = match(outcome.rtl, waves, length, settings.average)
    azimuth_deg, elevation_deg = angles_deg(waves.toward[got.valid])
    built = _latency(outcome.playback, settings, 0)
    core.note(
        build_id=f"0x{await core.read('build_id'):08x}",
        frames=frames,
        records=len(outcome.rtl),
        latency_clocks=built["first_clocks"],
        latency={"built": built},
        interval_clocks=round(interval),
        clocks_per_sample=interval / core.frame_samples,
        clocks_per_source=np.diff(sent)[same_integration].max() if same_integration.any() else None,
        sky={
            "snr_db": SKY_SNR_DB,
            "azimuth_deg": azimuth_deg.round(2),
            "elevation_deg": elevation_deg.round(2),
            "error_deg": got.error_deg[got.valid].round(4),
        },
    )


@checked
async def latency(core: Checker) -> None:
    """The clocks in each block, and the latency with the widest band, of peaks and of every bin."""
    await core.load(core.plain())
    core.probed = True
    tone = synthetic.draw(core.rng, 1, axial_ratio=1.0, frequency_cycles=np.mean(core.rig.band))
    tone = core.rig.in_view(core.rng, tone)
    playback = (await core.check(core.render(tone, noise=20), idle=0)).playback
    core.probed = False
    # Each block is timed by its last word, and the processor by its record's first beat.
    done = {name: playback.events[name][0][-1:] for name in core.job.probes}
    done = {name: done[name] for name in done.keys() - {"timestamper", "commit"}}
    if done and all(done.values()):
        network = done.pop("network")[0] - done.pop("features")[0]
        done["processor"] = playback.events["beat"][0][:1]
        order = sorted(done, key=lambda name: done[name])
        ends = [playback.clocks("frame")[0], *(done[name][0] for name in order)]
        steps = {name: b - a for name, (a, b) in zip(order, pairwise(ends), strict=True)}
        steps["processor"] -= network
        core.note(block_latency_clocks=steps | {"network": network})

    legal = registers.legal_values(core.frame_length)["low_bin"]
    widest = replace(core.plain(), low_bin=legal[0], high_bin=legal[-1])
    least = int(np.ceil(core.pace(widest) / _clocks_per_sample(core)))
    found = {}
    for name, settings, integrations in (
        ("widest_band", replace(widest, average=least), core.many(LOADED_INTEGRATIONS)),
        ("every_bin", replace(widest, every_bin=True), 1),
    ):
        await core.load(settings)
        first_frame, idle = core.frames, _clocks_per_sample(core) - 1
        playback, _ = await core.check_bits(core.crowd(integrations), idle=idle)
        found[name] = _latency(playback, settings, first_frame)
    core.note(latency=found)


def _clocks_per_sample(core: Checker) -> float:
    return core.job.config.hls.clock_mhz * 1e6 / core.job.config.instrument.sample_rate_hz


def _latency(playback: Playback, settings: Settings, first_frame: int) -> dict[str, Any]:
    """The longest times from an integration's last sample to its first and its last record."""
    frames = playback.records["frame"].astype(int) - first_frame
    waits = playback.clocks("beat")[:: len(FIELDS)]
    waits = waits - playback.clocks("frame")[frames + settings.average - 1]
    _, firsts, records = np.unique(frames, return_index=True, return_counts=True)
    kind = "every bin" if settings.every_bin else "peaks"
    return {
        "first_clocks": waits[firsts].max(),
        "last_clocks": waits.max(),
        "records": records.max(),
        "settings": f"{kind} from bin {settings.low_bin} to {settings.high_bin}"
        + f", average {settings.average}" * (not settings.every_bin),
    }
