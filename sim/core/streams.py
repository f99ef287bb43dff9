"""cocotb tests of the whole core as a machine: every block's words, and its streams' edge cases."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from tridoa.firmware.links import SLOTS
from tridoa.firmware.records import RECORD
from tridoa.results.flags import Flag
from tridoa.sim.harness import expect, mismatch, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.player import Counts
from tridoa.sky import synthetic
from tridoa.sky.scoring import match


def _extremes(core: Checker) -> Counts:
    return scenes.extremes(core.rng, core.frame_length, core.job.config.instrument.rails)


@checked
async def blocks(core: Checker) -> None:
    """Every word out of every block, for a crowd of tones and for averaged frames at full scale."""
    core.probed = True
    await core.load(core.plain())
    await core.check(core.crowd(1))
    await core.load(core.plain(detection={"average": 2}))
    rails = _extremes(core).repeat(core.settings.decimation, 0)
    await core.check_bits(
        rails[: 2 * core.many(scenes.EXTREME_FRAMES // 2, 1) * core.frame_samples]
    )


@checked
async def full_scale(core: Checker) -> None:
    """Zeros say nothing; rails and square waves overflow nothing and are never valid."""
    await core.load(core.plain())
    silence = (await core.check(np.zeros((2 * core.frame_length, 3), np.int16))).rtl
    expect.equal("records of silence", len(silence), 0)
    rails = _extremes(core)
    flags = (await core.check(rails)).rtl["flags"]
    expect.equal("the clipped flag of records at the rails", flags & Flag.CLIPPED, Flag.CLIPPED)
    cycles = 1.1 * np.mean(core.rig.band)
    waves = synthetic.draw(core.rng, 4, toward=(1, 1, 1), axial_ratio=1.0, frequency_cycles=cycles)
    peak = scenes.FULL_SCALE - 12 * max(core.rig.step, 1)
    waves = replace(waves, amplitude=np.full((4, 1), peak * np.sqrt(3)))
    rows = (await core.check(core.render(waves, noise=1, response=None))).rtl
    got = match(rows, waves, core.frame_length)
    expect.equal("tones found just inside the rails", got.found, True)
    expect.equal("their clipped flag", got.rows["flags"] & Flag.CLIPPED, 0)
    expect.equal(
        "register clipped_frames", await core.read("clipped_frames"), scenes.EXTREME_FRAMES
    )


@checked
async def input_gaps(core: Checker) -> None:
    """Idle clocks between samples change nothing, from the testbench or an AXI4-Stream source."""
    await core.load(core.plain())
    counts = core.crowd(4)
    pauses = core.rng.geometric(0.6, len(counts)) - 1 + 700 * (core.rng.random(len(counts)) < 3e-4)
    await core.check(counts, idle=pauses + core.pace(core.settings) - 1)

    counts = core.crowd(1)
    source = AxiStreamSource(AxiStreamBus.from_prefix(core.dut, "s_axis"), core.dut.aclk)
    source.set_pause_generator(iter(lambda: core.rng.random() < 0.3, None))
    core.start(counts[:0])
    await source.send(AxiStreamFrame(counts.tobytes()))
    await source.wait()
    source.clear_pause_generator()
    await core.skip(core.drain_clocks(core.settings))
    playback = await core.stop()
    mismatch.check_records(playback.records, core.expected(counts), playback.events["beat"][0])


@checked
async def back_pressure(core: Checker) -> None:
    """Short stalls of the output lose nothing. A long one drops whole records and counts each."""
    await core.load(core.plain())
    counts, pace = core.crowd(6), core.pace(core.settings)
    clocks = int(len(counts) * pace) + core.drain_clocks(core.settings) // 2
    await core.check(counts, stalls=scenes.stutter(core.rng, clocks))

    counts = core.crowd(2 * (SLOTS // core.rig.most_sources + 3))
    expected = core.expected(counts)
    playback = await core.play(core.settings, counts, stalls=[1, int(len(counts) * pace * 0.75)])
    got, dropped = playback.records, await core.read("dropped_records")
    expect.at_least("register dropped_records after a long stall", dropped, 1)
    expect.equal("register dropped_records", dropped, len(expected) - len(got))
    kept = np.delete(expected, np.s_[SLOTS : SLOTS + dropped])
    mismatch.check_records(got, kept, playback.events["beat"][0])


@checked
async def stream_sink(core: Checker) -> None:
    """An AXI4-Stream sink that is ready only after the offer gets a packet for each record."""
    await core.load(core.plain())
    counts, dut = core.crowd(1), core.dut
    expected = core.expected(counts)
    dut.m_axis_tready.value = 0
    await core.play(core.settings, counts)
    expect.equal("m_axis_tvalid while m_axis_tready is low", int(dut.m_axis_tvalid.value), 1)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.aclk)
    sink.set_pause_generator(iter(lambda: core.rng.random() < 0.4, None))
    await core.wait(expected.nbytes)
    packets = [bytes(sink.recv_nowait().tdata) for _ in range(sink.count())]
    expect.equal("bytes in each packet", list(map(len, packets)), [RECORD.itemsize] * len(expected))
    mismatch.check_records(np.frombuffer(b"".join(packets), RECORD), expected)


@checked
async def reset_in_mid_frame(core: Checker) -> None:
    """Whatever a reset interrupts, nothing of it is sent and what follows is exact."""
    for clocks in (1, 2, 1, 9):
        await core.load(core.plain())
        counts = core.crowd(3)[: -core.rng.integers(1, core.frame_length)]
        core.start(counts, idle=core.pace(core.settings) - 1)
        await core.fed(hurry=True)
        await core.reset(clocks)
        await core.stop()
        expect.equal("register frames after a reset", await core.read("frames"), 0)
        await core.load(core.plain())
        await core.check(core.crowd(2))
        await core.reset()
