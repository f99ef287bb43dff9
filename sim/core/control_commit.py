"""cocotb tests of changing the settings: in mid-stream, with the ADC stopped, and over a reset."""

from __future__ import annotations

from dataclasses import replace
from math import ceil

import numpy as np

from tridoa.config.detection import MAX_AVERAGE
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import Records
from tridoa.firmware.registers import OFFSETS, Cause, Event
from tridoa.sim.core.control_bus import reads, refused, writes
from tridoa.sim.harness import expect, mismatch
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sky.antennas import Antennas

BLOCK = "commit"


def same_records(got: Records, *expected: Records) -> None:
    """Fail on the first field that differs."""
    mismatch.check_records(got, np.concatenate(expected))


def keeping_up(core: Checker, extra: int = 0) -> Settings:
    """Plain settings that take a sample every clock, with so many more frames in an integration."""
    least = ceil(core.integration_clocks(core.plain()) / core.frame_samples)
    return core.plain(detection={"average": min(least + extra, MAX_AVERAGE)})


def skewed(core: Checker, settings: Settings) -> Settings:
    """These settings, with a calibration and a mask that no others have."""
    skew = 0.2 * core.rng.standard_normal((1, 3, 3))
    other = core.plain(Antennas(np.empty(0), (np.eye(3) + skew).astype(np.complex128)))
    masked = np.arange(len(other.masked)) % 64 < core.rng.integers(1, 8)
    return replace(settings, calibration=other.calibration, band=other.band, masked=masked)


@checked
async def commit_in_mid_stream(core: Checker) -> None:
    """New settings and tables act together, from the next integration to begin at the input."""
    before = keeping_up(core, extra=1)
    after = skewed(core, keeping_up(core))
    after = replace(after, floats=after.floats * np.array([1, 1, -1, 1], np.float32))
    await core.load(before)
    await core.committed()
    page = 1 - await core.read("active_page")
    await core.fill(after, page)
    await writes(core, **after.register_values(page))

    counts, pace = core.crowd(4), core.pace(after)
    length = before.average * core.frame_samples
    counts = counts[: 2 * length + 2 * after.average * core.frame_samples]
    core.start(counts, idle=pace - 1)
    await core.skip(int(1.25 * pace * length))
    await writes(core, commit=1)
    await reads(core, commit=1, active_page=1 - page)
    await core.fed(hurry=True)
    await core.skip(core.drain_clocks(after))
    got = (await core.stop()).records
    old = core.expected(counts[: 2 * length])
    core.adopt(after)
    same_records(got, old, core.expected(counts[2 * length :]))
    await reads(core, commit=0, active_page=page, epoch=core.epoch, cancelled=0)


@checked
async def commit_while_stopped(core: Checker) -> None:
    """With no samples, a commit finishes between integrations, and can be cancelled within one."""
    for settings in (keeping_up(core, extra=2), keeping_up(core)):
        await core.load(settings)
        await core.committed()
    await reads(core, events=Event.COMMITTED, epoch=0)
    await writes(core, events=Event.COMMITTED)

    counts, cut = core.crowd(1), core.frame_length // 2
    core.start(counts[:cut])
    await core.fed(hurry=True)
    await core.stop()
    page = await core.read("active_page")
    await writes(core, average=1, every_bin=1, commit=1)
    spare = [table.address(1 - page) for table in core.first.address_map]
    for address in (*spare, *(OFFSETS[name] for name in core.first.register_values(page))):
        await refused(core, Cause.PENDING, address, await core.bus.read_dword(address))
    await refused(core, Cause.PENDING, OFFSETS["commit"], 1)
    await writes(core, packet_timeout=0, events=Event.REFUSED)
    await reads(core, commit=1, cancelled=0)
    await writes(core, commit=0)
    await reads(core, commit=0, cancelled=1, average=1, epoch=0, events=0)
    same_records((await core.play(core.settings, counts[cut:])).records, core.expected(counts))

    # The last integration's sources are still in work, with the page that is to be given up.
    counts, after = core.crowd(1), skewed(core, core.settings)
    await core.fill(after, 1 - page)
    await writes(core, **after.register_values(1 - page))
    core.start(counts)
    await core.fed(hurry=True)
    await writes(core, commit=1)
    await writes(core, commit=0)
    await core.committed()
    await reads(core, cancelled=0, active_page=1 - page)
    await core.fill(after, page)
    await core.skip(core.drain_clocks(after))
    same_records((await core.stop()).records, core.expected(counts))
    core.adopt(after)
    await core.check_bits(core.crowd(1))


@checked
async def reset_keeps_the_tables(core: Checker) -> None:
    """A reset keeps the tables last committed, not older ones or a page that is half written."""
    for uploads, share in ((3, 0), (1, 0.5)):
        for _ in range(uploads):
            await core.load(last := skewed(core, keeping_up(core)))
        await core.committed()
        page = await core.read("active_page")
        await core.fill(skewed(core, last), 1 - page, share)
        await writes(core, page=1 - page)
        await core.pulse_reset()
        await reads(core, page=page, active_page=page, commit=0)

        # The registers are as built, but those may search nowhere near these tones.
        await writes(core, **last.register_values(await core.read("page")), commit=1)
        core.epoch = core.frames = 0
        core.adopt(last)
        counts = core.crowd(1)
        got = (await core.play(last, counts)).records
        expect.at_least("records", len(got), 1)
        same_records(got, core.expected(counts))
