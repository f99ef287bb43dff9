"""The campaign's side inside the simulator. One run goes on undisturbed, and forks for each flip.

It imports nothing but cocotb, since a small process is quick to fork.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer

PLAN, UNDISTURBED = "plan.json", "undisturbed"
BURST_CLOCKS = 500
LAST_CLOCKS = 100  # after an alarm, for the record that was already on its way


async def run_to(dut: Any, clock: int, *, heed_alarm: bool = False) -> None:
    """Run until this clock, or with `heed_alarm` until just after a fault."""
    while (now := int(dut.clock.value)) < clock:
        if heed_alarm and int(dut.alarm.value):
            clock = min(clock, now + LAST_CLOCKS)
        dut.stop.value = min(now + BURST_CLOCKS, clock)
        await Timer(1, "ns")


async def save(dut: Any, name: str) -> None:
    """Write the clock of any alarm, and the beats so far, to NAME.json."""
    dut.saving.value = 1
    await Timer(1, "ns")
    lines = Path("beats.hex").read_text().splitlines()
    beats = [int(line, 16) for line in lines if line.isalnum()][:-1]
    Path(f"{name}.json").write_text(json.dumps([int(dut.alarm.value), beats]))


@cocotb.test
async def flip_each(dut: Any) -> None:
    """Save what follows each flip of the plan under its number, and then the undisturbed run."""
    plan = json.loads(Path(PLAN).read_text())
    dut.stop.value = dut.saving.value = dut.paused.value = dut.asked.value = 0
    await Timer(1, "ns")
    for number, clock, path, word, bit in plan["flips"]:
        await run_to(dut, clock)
        site = dut[f"core.{path}"] if word is None else dut[f"core.{path}"][word]
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0, f"the simulator died after a flip in {path}"
            continue
        status = 1
        try:
            site.value = int(str(site.value), 2) ^ 1 << bit
            await Timer(1, "ns")
            await run_to(dut, clock + plan["watch_clocks"], heed_alarm=True)
            await save(dut, str(number))
            status = 0
        finally:
            os._exit(status)
    await run_to(dut, plan["end_clock"])
    await save(dut, UNDISTURBED)
