"""Drives the core from inside cocotb: its reset, its registers, and bulk samples."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from cocotbext.axi import AxiLiteBus, AxiLiteMaster
from numpy.typing import ArrayLike

from tridoa.firmware import timing
from tridoa.firmware.bit_exact import Marks
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.links import SLOTS
from tridoa.firmware.records import FIELDS
from tridoa.firmware.registers import OFFSETS
from tridoa.sim.harness import expect
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.playback import Playback
from tridoa.sim.harness.player import Counts, Player

COMMIT_POLLS = 1000
BULK_WRITES = 4  # from this many on, the testbench makes them faster than Python does

# The words in the core's tables, which outlive a reset and so a test. Only those that change are
# written.
_tables: dict[int, int] = {}


@cache
def _built() -> Settings:
    return Settings.of(Job.current().config)


def _stale(settings: Settings, page: int) -> list[tuple[int, int]]:
    return [write for write in settings.table_writes(page) if _tables.get(write[0]) != write[1]]


class Driver(Player):
    """One for each cocotb test. Begin with `reset`."""

    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        self.built = _built()
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.aclk)

    async def pulse_reset(self, clocks: int = 2) -> None:
        """Which leaves the tables, and the page in use, as they are."""
        self.dut.aresetn.value = 0
        await self.wait(clocks)
        self.dut.aresetn.value = 1
        await self.wait(1)

    async def reset(self, clocks: int = 2) -> None:
        """A reset, and if need be the tables that the core was built with and another reset."""
        await self.pulse_reset(clocks)
        if _tables and _stale(self.built, await self.read("active_page")):
            await Driver.load(self, self.built)
            await self.committed()
            await self.pulse_reset(clocks)

    async def read(self, name: str) -> int:
        answer = await self.bus.read(OFFSETS[name], 4)
        expect.equal(f"rresp of register {name}", int(answer.resp), 0)
        return int.from_bytes(answer.data, "little")

    async def write(self, address: int, word: int) -> bool:
        """Whether the core accepted the write."""
        return not await self.refusal([(address, word)])

    async def refusal(self, writes: Iterable[tuple[int, int]]) -> int:
        """Make (address, word) writes, and fetch and clear what the core says of them."""
        listed = list(writes)
        if len(listed) >= BULK_WRITES and not (self.playing or self.watched):
            await self.write_in_bulk(listed)
        else:
            for address, word in listed:
                await self.bus.write_dword(address, word)
        refusal = await self.read("refusal")
        if refusal:
            await self.bus.write_dword(OFFSETS["refusal"], 0)
        return refusal

    async def committed(self) -> None:
        """Wait for a commit to finish, as it does with no samples between integrations."""
        for _ in range(COMMIT_POLLS):
            if not await self.read("commit"):
                return
            await self.wait(16)
        raise AssertionError(f"register commit after {COMMIT_POLLS} polls: expected 0, got 1")

    async def fill(self, settings: Settings, page: int, share: float = 1) -> None:
        """Write a page of both tables, or that share of the words in which it differs."""
        if not _tables:
            _tables.update(self.built.table_writes(page=0) + self.built.table_writes(page=1))
        changed = _stale(settings, page)
        changed = changed[: round(len(changed) * share)]
        changed += settings.table_writes(page)[-1:] if changed else []  # which names their layout
        _tables.update(changed)
        expect.equal("register refusal after the tables", await self.refusal(changed), 0)

    async def load(self, settings: Settings) -> None:
        """Write and commit `settings`, as flight software would."""
        await self.committed()
        page = 1 - await self.read("active_page")
        await self.fill(settings, page)
        refusal = await self.refusal(settings.register_writes(page))
        expect.equal("register refusal after the settings", refusal, 0)

    def integration_clocks(self, settings: Settings) -> int:
        job, sources = self.job, self.job.config.core.max_sources
        return timing.clocks_per_integration(
            settings, sources, job.network_clocks, job.config, job.late_clocks
        )

    def pace(self, settings: Settings) -> float:
        """The fewest clocks per sample at which the core keeps up with `settings`."""
        return max(self.integration_clocks(settings) / (self.frame_samples * settings.average), 1)

    def drain_clocks(self, settings: Settings) -> int:
        """Long enough after the last sample for every record to have left."""
        job = self.job
        tail = timing.drain_clocks(job.network_clocks, job.config, job.late_clocks)
        tail += SLOTS * len(FIELDS)
        return 2 * self.frame_length + self.integration_clocks(settings) * 5 // 4 + tail

    async def play(
        self,
        settings: Settings,
        counts: Counts,
        marks: Marks = None,
        idle: ArrayLike | None = None,
        syncs: ArrayLike = (),
        stalls: ArrayLike = (),
    ) -> Playback:
        """Feed samples, by default as fast as `settings` allow, and collect what comes out."""
        end = self.clock + int(np.sum(stalls))
        self.start(counts, marks, self.pace(settings) - 1 if idle is None else idle, syncs, stalls)
        await self.fed(hurry=True)
        await self.skip(max(end - self.clock, 0) + self.drain_clocks(settings))
        return await self.stop()
