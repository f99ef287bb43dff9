"""cocotb tests of control events that come in the same clock.

Each write slides past each event of the hardware, a clock at a time. Wherever it lands, the outcome
must be that of one coming before the other. So an outcome that only a few clocks give is a race.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import cache
from itertools import groupby
from typing import NamedTuple

import cocotb
import numpy as np

from tridoa.firmware.records import FIELDS
from tridoa.firmware.registers import OFFSETS, REGISTERS, Align
from tridoa.sim.core.control_bus import writes
from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.player import Counts

LEAD, CLOCKS = 22, 18  # a write begins so long before the event, and slides through so many clocks
BRIEFEST = 4  # clocks; an event of several steps has outcomes between them that last longer
# With longer frames, the clocks between two equal outcomes are skipped, and only the commands and
# `align` are tried at the events that take a frame.
SHORT_FRAME = 512
WATCHED = [r.name for r in REGISTERS if r.kind in ("command", "counter")]
WATCHED += ["align", "active_page", "epoch", "cancelled", "sync_time_low", "faults"]
BLOCKS = {
    "commit": "commit",
    "align": "timestamper",
    "packet": "packetiser",
    "output": "packetiser",
}
Write = tuple[str, int]


class Timing(NamedTuple):
    """When an event that has been set going will come, and how long what follows takes."""

    clock: int
    settling_clocks: int


Event = Callable[[Checker], Awaitable[Timing]]


def _writes(commands_only: bool) -> list[Write]:
    """Each value of the small commands and controls, and the greatest of the others."""
    return [
        (register.name, word)
        for register in REGISTERS
        if register.kind == "command" or register.name == "align" or not commands_only
        if register.kind in ("command", "control") and register.name != "memory_checksum"
        if isinstance(legal := register.legal, range)
        for word in (legal if len(legal) <= len(Align) else legal[-1:])
    ]


@cache
def _tone(core: Checker) -> Counts:
    waves = scenes.spaced(core.rng, 1, 1, core.rig.band)
    return core.render(core.rig.in_view(core.rng, waves), noise=20)


async def _integration_ends(core: Checker) -> Timing:
    """With a commit waiting for it."""
    samples = core.settings.average * core.frame_samples
    core.start(np.zeros((samples, 3), np.int16))
    ends = core.clock + samples
    await core.wait(8)
    await writes(core, commit=1)
    return Timing(ends + 3, core.drain_clocks(core.settings) // 2)


async def _packet_ends(core: Checker) -> Timing:
    """Its last beat leaves."""
    counts = _tone(core)
    stall = len(counts) + core.drain_clocks(core.settings) // 2
    core.start(counts, stalls=[1, stall])
    return Timing(core.clock + stall + len(FIELDS) + 3, 100)


async def _sync_aligns(core: Checker) -> Timing:
    await writes(core, align_time_low=1000, align=Align.ONCE)
    core.start(np.zeros((60, 3), np.int16), syncs=[30])
    return Timing(core.clock + 36, 60)


async def _commit_finishes(core: Checker) -> Timing:
    core.start(np.zeros((0, 3), np.int16))
    await core.bus.write_dword(OFFSETS["commit"], 1)
    return Timing(core.clock + LEAD + 1, 60)


async def _reset_comes(core: Checker) -> Timing:
    async def pulse() -> None:
        await core.wait(LEAD + 2)
        master = core.bus.write_if
        for each in (master, master.aw_channel, master.w_channel, master.b_channel):
            each.assert_reset()
        await core.pulse_reset(1)

    core.start(np.zeros((0, 3), np.int16))
    core.watched = True
    cocotb.start_soon(pulse())
    return Timing(core.clock + LEAD + 11, 40)


async def _outcome(core: Checker, event: Event, write: Write, offset: int) -> dict[str, int]:
    await core.pulse_reset()
    timing = await event(core)
    await core.skip(timing.clock - LEAD + offset - core.clock)
    core.bus.init_write(OFFSETS[write[0]], write[1].to_bytes(4, "little"))
    await core.wait(2 * LEAD - offset)
    await core.skip(timing.settling_clocks)
    core.watched = False
    beats = (await core.stop()).events["beat"][1]
    # A flush and a halt cut the stream wherever they come.
    outcome = {"a sum of the beats": sum(beats)} if write[0] not in ("output_flush", "halt") else {}
    return outcome | {name: await core.read(name) for name in WATCHED}


async def _swept(core: Checker, event: Event, write: Write, *, brief: bool) -> list[dict[str, int]]:
    """The outcome of each clock."""
    found = {n: await _outcome(core, event, write, n) for n in (0, CLOCKS - 1)}
    spans = [(0, CLOCKS - 1)]
    for low, high in spans:
        if brief and found[low] == found[high]:
            found |= dict.fromkeys(range(low, high), found[low])
        elif (middle := (low + high) // 2) > low:
            found[middle] = await _outcome(core, event, write, middle)
            spans += [(low, middle), (middle, high)]
    return [found[n] for n in range(CLOCKS)]


@checked
async def coincidences(core: Checker) -> None:
    """Each command and control is written in each clock round each event of the hardware."""
    long_events: list[Event] = [_integration_ends, _packet_ends]
    short = core.frame_samples <= SHORT_FRAME
    for event in (_sync_aligns, _commit_finishes, _reset_comes, *long_events):
        when = event.__name__.strip("_").replace("_", " ")
        raced = False
        for write in _writes(event in long_events and not short):
            outcomes = await _swept(core, event, write, brief=not short)
            runs = [(outcome, len(list(same))) for outcome, same in groupby(outcomes)]
            raced |= len(runs) > 1
            for (before, _), (odd, clocks), (after, _) in zip(
                runs, runs[1:], runs[2:], strict=False
            ):
                if clocks < BRIEFEST:
                    names = [name for name in odd if not before[name] == odd[name] == after[name]]
                    shown = [{name: each[name] for name in names} for each in (before, after, odd)]
                    raise AssertionError(
                        f"block {BLOCKS.get(write[0].split('_')[0], 'control')}, {write[0]} = "
                        f"{write[1]:#x} written as the {when}: "
                        f"expected {shown[0]} or {shown[1]}, got {shown[2]}"
                    )
        expect.equal(f"whether any write passed the clock in which the {when}", raced, True)
