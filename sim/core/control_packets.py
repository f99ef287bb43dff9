"""cocotb tests of packets and the interrupt."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.firmware.links import SLOTS
from tridoa.firmware.records import FIELDS, RECORD, STATUS, Records
from tridoa.firmware.registers import OFFSETS, Event
from tridoa.sim.core.control_bus import reads, writes
from tridoa.sim.core.control_commit import keeping_up, same_records
from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.player import Counts

BLOCK, BEATS = "packetiser", len(FIELDS)


async def packets_of(
    core: Checker, counts: Counts, **pacing: Any
) -> tuple[Records, list[float], NDArray[np.int64]]:
    """The records, how many had been sent at each `tlast`, and the clock of each beat."""
    playback = await core.play(core.settings, counts, **pacing)
    beats = np.array(playback.events["beat"][1], np.uint64)
    expect.equal("beats beyond whole records", len(beats) % BEATS, 0)
    records = beats.astype("<u4").view(RECORD)
    same_records(records, core.expected(counts))
    return records, ((np.flatnonzero(beats >> 32) + 1) / BEATS).tolist(), playback.clocks("beat")


def _tones(core: Checker, records: int) -> Counts:
    waves = scenes.spaced(core.rng, records, 1, core.rig.band, amplitude=500)
    return core.render(core.rig.in_view(core.rng, waves), noise=20)


@checked
async def packets(core: Checker) -> None:
    """A packet ends only at its count, at a time-out or at an integration's last record."""
    await core.load(keeping_up(core))
    await writes(core, packet_records=3)
    records, ends, _ = await packets_of(core, core.crowd(4))
    expect.equal("records at each tlast, in threes", ends, np.arange(3, len(records) + 1, 3))

    await writes(core, packet_records=2**16 - 1, packet_at_last=1)
    records, ends, _ = await packets_of(core, core.crowd(2))
    lasts = np.flatnonzero(np.diff(records["frame"], append=-1)) + 1
    expect.equal(
        "records marked last", np.flatnonzero(STATUS["last"].of(records["status"])) + 1, lasts
    )
    expect.equal("records at each tlast, by integrations", ends, lasts)

    # Two lone records fit in the time-out, and the third has a packet to itself.
    # They lie far enough apart that the processor's own rhythm does not matter.
    samples = core.settings.average * core.frame_samples
    apart = max(4 * core.integration_clocks(core.settings), samples)
    timeout = apart * 3 // 2
    await writes(core, packet_at_last=0, packet_timeout=timeout)
    records, ends, clocks = await packets_of(
        core, _tones(core, 3), idle=apart / samples - 1, stalls=[3 * apart + timeout]
    )
    expect.equal("records at each tlast, by time-outs", ends, [2, 3])
    for first, last in ((0, 2 * BEATS - 1), (2 * BEATS, -1)):
        took = clocks[last] - clocks[first]
        expect.near("clocks in a packet that timed out", took, timeout + 3, 1)

    # A time-out ends no packet while another record waits.
    await writes(core, packet_timeout=1)
    counts = core.crowd(1)
    stall = round(len(counts) * core.pace(core.settings)) + core.drain_clocks(core.settings)
    records, ends, _ = await packets_of(core, counts, stalls=[1, stall])
    expect.equal("records at each tlast, after a stall", ends, [len(records)])


@checked
async def interrupt(core: Checker) -> None:
    """Each event raises `irq` if it is enabled, until it is cleared."""
    settings = core.plain(detection={"every_bin": True})
    await core.load(replace(settings, low_bin=10, high_bin=10 + SLOTS + 8))
    await core.committed()
    await reads(core, events=Event.COMMITTED)
    await core.write(OFFSETS["frames"], 0)
    await reads(core, events=Event.COMMITTED | Event.REFUSED)

    # So many bins in each frame are more than the core can locate, or than the packetiser can keep.
    stall = core.drain_clocks(core.settings)
    playback = await core.play(core.settings, _tones(core, 2), idle=0, syncs=[0], stalls=[1, stall])
    expect.equal("records sent", len(playback.records), SLOTS)
    events = ~Event.FAULT  # which `self_test` raises
    for event in events:
        for enabled, raised in ((~events, 0), (event, 1)):
            await writes(core, irq_enable=enabled)
            expect.equal(
                f"irq, with {events!r} and {enabled!r} enabled", int(core.dut.irq.value), raised
            )
        await reads(core, events=events)
        await writes(core, events=event)
        events &= ~event
    expect.equal("irq, with every event cleared", int(core.dut.irq.value), 0)
    await reads(core, events=0)
