"""cocotb tests that set the core's flip-flops from outside: full counters, and junk at a reset."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from cocotb.triggers import FallingEdge

from tridoa.firmware.links import SLOTS
from tridoa.firmware.records import NO_SYNC, seal
from tridoa.firmware.registers import OFFSETS, REGISTERS, Align
from tridoa.results.flags import Flag
from tridoa.sim.core.control_bus import reads, writes
from tridoa.sim.core.control_commit import keeping_up, same_records
from tridoa.sim.core.control_packets import packets_of
from tridoa.sim.harness import backdoor, expect
from tridoa.sim.harness.backdoor import FlipFlops
from tridoa.sim.harness.checker import Checker, blaming, checked
from tridoa.sim.harness.player import Counts

COUNTERS = [register.name for register in REGISTERS if register.kind == "counter"]
# These are meant to outlive a reset, as the memories that they describe do. The last are the
# loader's write strobes, which work while the data path is in reset.
KEPT = r"commit\.kept|loader\.changed|.*\.(memory_checksum|unsealed|known_answer|to_\w+)"


async def _preload(core: Checker, block: str, name: str, value: int) -> int:
    """Put in this or the next lower number, whichever upsets no check of parity, and return it."""
    found = [each for each in backdoor.reached() if (each.block, each.name) == (block, name)]
    expect.equal(f"block {block}, wide counters called {name}", len(found), 1)
    await FallingEdge(core.dut.aclk)
    value -= (value ^ int(found[0].handle(core.dut).value)).bit_count() % 2
    found[0].set(core.dut, value)
    await core.wait(8)
    return value


@checked
async def counters(core: Checker) -> None:
    """Each counter, the frame and the time carry into their top bit."""
    settings = replace(core.plain(detection={"every_bin": True}), low_bin=10, high_bin=18 + SLOTS)
    counts = np.tile(core.crowd(1), (24, 1))
    marks = np.full(len(counts), Flag.CLIPPED, np.uint8)
    frames = [("timestamper", "frames"), ("spectrum.sequencer", "frames")]
    start, runs = 2**31 - 2, []
    for first in (0, start):  # the two runs are alike to the clock
        await core.reset()
        await core.load(settings)
        await core.committed()
        for counter in frames + [("control", name) for name in COUNTERS]:
            await _preload(core, *counter, first)
        stalls = [1, len(counts) + core.drain_clocks(settings)]
        playback = await core.play(settings, counts, marks, 0, [0, 9], stalls)
        runs.append((playback.records, {name: await core.read(name) for name in COUNTERS}))
    (records, counted), (later, _) = runs
    with blaming("control"):
        await reads(core, **{name: start + count for name, count in counted.items()})
    records["frame"] += start
    seal(records)
    same_records(later, records)
    expect.at_least(f"the counts in {counted}", [*counted.values()], 2)

    await core.reset()
    await core.load(keeping_up(core))
    counts, time = core.crowd(1), 2**63 - 5
    await writes(core, align_time_low=time % 2**32, align_time_high=time >> 32, align=Align.ONCE)
    await core.play(core.settings, counts, syncs=[0])
    for since in (NO_SYNC // 2 - 5, NO_SYNC - 5):
        since = await _preload(core, "timestamper", "since_sync", since)
        got = (await core.play(core.settings, np.tile(counts, (2, 1)))).records[-1]
        time += 2 * len(counts)
        with blaming("timestamper"):
            expect.equal("since_sync", got["since_sync"], min(since + 1 + len(counts), NO_SYNC))
            expect.equal("the time", int(got["time_high"]) << 32 | int(got["time_low"]), time)


@checked
async def long_packets(core: Checker) -> None:
    """A packet's count and its time-out are compared in all their bits."""
    await core.load(keeping_up(core))
    counts = core.crowd(3)
    with blaming("packetiser"):
        most = 2**15 + 1
        await writes(core, packet_records=most)
        _, ends, _ = await packets_of(core, counts)
        expect.equal(f"tlasts long before {most} records", len(ends), 0)
        count = await _preload(core, "packetiser", "count", most - 1)
        _, ends, _ = await packets_of(core, counts)
        expect.equal(f"records until the packet has {most}", ends[:1], [most - count + 1])

        for timeout in (2**20 + 50, 2**31 + 50):
            await core.reset()
            await writes(core, packet_records=most, packet_timeout=timeout)
            core.start(core.crowd(1))
            await core.fed(hurry=True)
            await core.skip(core.drain_clocks(core.settings))
            age = await _preload(core, "packetiser", "age", timeout - 100)
            due = core.clock - 8 + timeout - age
            await core.skip(200)
            clocks, beats = (await core.stop()).events["beat"]
            ends = [clock for clock, beat in zip(clocks, beats, strict=True) if beat >> 32]
            expect.near(f"the clock of tlast, with a time-out of {timeout}", ends, due + 6, 6)


@checked
async def resets(core: Checker) -> None:
    """Nothing depends on what a flip-flop held before a reset, if the reset does not reach it."""
    spared = [
        each
        for each in backdoor.reached()
        if each.spared and each.fault in (0, core.fault)
        if not re.fullmatch(KEPT, f"{each.block}.{each.name}")
    ]
    counts = core.crowd(2)
    clean = [int(each.handle(core.dut).value) for each in spared]

    async def life(dirty: Sequence[FlipFlops], junk: int) -> dict[str, list[int]]:
        values = (junk >> n % 256 if f in dirty else clean[n] for n, f in enumerate(spared))
        return await _after_reset(core, counts, zip(spared, values, strict=True))

    sound = await life([], 0)
    for junk in (-1, int.from_bytes(core.rng.bytes(64)), int.from_bytes(core.rng.bytes(64))):
        suspects = spared
        if (found := await life(suspects, junk)) == sound:
            continue
        while len(suspects) > 1:
            half = len(suspects) // 2
            harmless = await life(suspects[:half], junk) == sound
            suspects = suspects[half:] if harmless else suspects[:half]
        what = next(name for name in sound if found[name] != sound[name])
        with blaming(suspects[0].block, f", if {suspects[0].name} holds junk at a reset"):
            expect.equal(what, found[what], sound[what])


async def _after_reset(
    core: Checker, counts: Counts, values: Iterable[tuple[FlipFlops, int]]
) -> dict[str, list[int]]:
    """All that the core shows in a short life, if those flip-flops begin it with these values."""
    await core.reset()
    core.dut.aresetn.value = 0
    await core.wait(4)
    await FallingEdge(core.dut.aclk)
    for each, value in values:
        each.set(core.dut, value)
    core.dut.aresetn.value = 1  # so the junk is what the reset's last clock has left
    await core.wait(2)
    seen = {"irq": [int(core.dut.irq.value)]}
    seen |= {f"register {each.name}": [await core.read(each.name)] for each in REGISTERS}
    began = core.clock
    await core.refusal([(OFFSETS["packet_records"], 3), (OFFSETS["packet_timeout"], 500)])
    clocks, beats = (await core.play(core.settings, counts, syncs=[5])).events["beat"]
    seen |= {"{tlast, tdata}": beats, "their clocks": [clock - began for clock in clocks]}
    await core.write(OFFSETS["commit"], 1)
    await core.skip(core.drain_clocks(core.settings))
    return seen | {f"later, register {r.name}": [await core.read(r.name)] for r in REGISTERS}
