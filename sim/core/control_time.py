"""cocotb tests of sample time, sync pulses and aligning."""

from __future__ import annotations

import numpy as np

from tridoa.firmware.records import NO_SYNC, Records, set_sample_time
from tridoa.firmware.registers import Align, Event
from tridoa.sim.core.control_bus import reads, writes
from tridoa.sim.core.control_commit import keeping_up, same_records
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.player import Counts

BLOCK = "timestamper"


def _stamped(core: Checker, counts: Counts, time: int, since_sync: int) -> Records:
    """The model's next integration, with this stamp."""
    records = core.expected(counts)
    records["since_sync"] = since_sync
    set_sample_time(records, np.full(len(records), time))
    return records


@checked
async def sync_stamps(core: Checker) -> None:
    """A pulse stamps its own sample, or the next if the ADC is idle, and disturbs no record."""
    await core.load(keeping_up(core))
    parts = np.split(core.crowd(4), 4)
    length = len(parts[0])
    pulses = [1, 77, 2 * length, 4 * length - 1]
    got = (await core.play(core.settings, np.concatenate(parts), syncs=pulses)).records
    since = NO_SYNC, length - 77, 0, length
    same_records(got, *(_stamped(core, parts[n], n * length, since[n]) for n in range(4)))
    await reads(core, syncs=4, sync_time_low=pulses[-1], sync_time_high=0)

    await writes(core, events=2 ** len(Event) - 1)
    core.dut.sync.value = 1  # and it stays high, which is one pulse
    await core.wait(5)
    got = (await core.play(core.settings, parts[0], idle=0.5)).records
    core.dut.sync.value = 0
    same_records(got, _stamped(core, parts[0], 4 * length, 0))
    await reads(core, syncs=5, sync_time_low=4 * length, events=Event.SYNC | Event.PACKET)


@checked
async def aligning(core: Checker) -> None:
    """Integrations wait for a pulse, once or always, and the time that it sets has 64 bits."""
    await core.load(keeping_up(core))
    first, second, third = np.split(core.crowd(3), 3)
    length, lost = len(first), first[:37]
    core.start(first[:9])
    await core.fed(hurry=True)
    await core.stop()

    # The pulse at sample 20 comes within an integration, so it only stamps.
    time = (0x5A3C_96E1 << 32) + 2**32 - length // 2
    await writes(core, align_time_low=time % 2**32, align_time_high=time >> 32, align=Align.ONCE)
    counts = np.concatenate([first[9:], lost, second, third])
    got = (await core.play(core.settings, counts, syncs=[20, length - 9 + len(lost)])).records
    before = _stamped(core, first, 0, NO_SYNC)
    core.restart_tuner()
    after = _stamped(core, second, time, 0), _stamped(core, third, time + length, length)
    same_records(got, before, *after)
    await reads(core, align=Align.FREE, sync_time_low=time % 2**32, sync_time_high=time >> 32)

    await writes(core, align=Align.ALWAYS)
    counts, time = np.concatenate([lost, first, second, lost]), time + 2 * length + len(lost)
    got = (await core.play(core.settings, counts, syncs=[len(lost), len(lost) + length])).records
    core.restart_tuner()
    same_records(got, _stamped(core, first, time, 0), _stamped(core, second, time + length, 0))
    await reads(core, align=Align.ALWAYS)

    await writes(core, align=Align.FREE)
    got = (await core.play(core.settings, third)).records
    core.restart_tuner()
    same_records(got, _stamped(core, third, time + 2 * length + len(lost), length + len(lost)))
