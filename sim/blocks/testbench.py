"""Drives one block's ports clock by clock."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge
from numpy.typing import ArrayLike

from tridoa.firmware.hdl.probes import Trace
from tridoa.sim import blocks
from tridoa.sim.harness import expect, mismatch
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.player import PERIOD_NS, Counts
from tridoa.sim.harness.rig import Rig

LONGEST_CLOCKS = 2_000_000
GAP_SHARE, LONG_GAP_SHARE, LONG_GAP_CLOCKS = 0.25, 0.003, 90


class BlockTestbench:
    """`testbench["jobs_room"]` is a port of the block under test."""

    def __init__(self, dut: Any, block: str) -> None:
        self.dut, self.block, self.job = dut, block, Job.current()
        self.rig, self.clock = Rig(self.job.config.tuned), 0
        self.rng = np.random.default_rng([self.job.config.cosim.seed, *block.encode()])
        self._edge = RisingEdge(dut.clk)
        self._each_clock: list[Callable[[], None]] = []

    def __getitem__(self, port: str) -> Any:
        return self.dut[port if port.startswith("probe_") else f"{self.block}_{port}"]

    def get(self, port: str) -> int:
        return int(self[port].value)

    def set(self, **values: int) -> None:
        for port, value in values.items():
            self[port].value = int(value)

    async def tick(self, clocks: int = 1) -> None:
        """Afterwards `get` gives what the ports held up to the last edge."""
        for _ in range(clocks):
            await self._edge
            self.clock += 1
            for action in self._each_clock:
                action()

    async def until(self, what: str, done: Callable[[], object], clocks: int) -> None:
        for _ in range(clocks):
            await self.tick()
            if done():
                return
        raise AssertionError(f"block {self.block}: expected {what} in {clocks} clocks, got none")

    async def gap(self) -> None:
        """Mostly no clock, sometimes one, and now and then many."""
        chance = self.rng.random()
        await self.tick(LONG_GAP_CLOCKS if chance < LONG_GAP_SHARE else int(chance < GAP_SHARE))

    async def send(
        self, flow: str, words: Iterable[int], rest_clocks: int = 0, *, gaps: bool = True
    ) -> None:
        """Feed a stream that cannot be held up."""
        valid, payload = self[f"{flow}_valid"], self[f"{flow}_payload"]
        for word in words:
            if gaps:
                await self.gap()
            valid.value, payload.value = 1, word
            await self.tick()
            valid.value = 0
            await self.tick(rest_clocks)

    def each_clock(self, action: Callable[[], None]) -> None:
        self._each_clock.append(action)

    def watch(self, valid: str, word: str) -> Seen:
        seen, strobe, port = Seen(), self[valid], self[word]

        def look() -> None:
            if strobe.value:
                seen.words.append(int(port.value))
                seen.clocks.append(self.clock)

        self.each_clock(look)
        return seen

    def probe(self, name: str) -> Seen:
        return self.watch(f"probe_{name}_valid", f"probe_{name}")

    def answer(self, address: str, word: str, table: Callable[[int], int], clocks: int) -> None:
        """Be a memory, whose word comes so many clocks after its address."""
        coming = deque([0] * (clocks - 1))

        def step() -> None:
            coming.append(table(self.get(address)))
            self.set(**{word: coming.popleft()})

        self.each_clock(step)

    def stall(self, port: str, share: float) -> None:
        """Turn a port on and off in spells, on for this share of them."""

        def step() -> None:
            if self.rng.random() < 0.2:
                self[port].value = int(self.rng.random() < share)

        self.each_clock(step)

    def crowd(self, integrations: int, average: int = 1) -> Counts:
        """Samples for the spectrum, with as many tones in each integration as the core reports."""
        return self.rig.render(self.rng, self.rig.crowd(self.rng, integrations), average, noise=20)


class Seen:
    """The words that a strobe has marked so far."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.clocks: list[int] = []

    def check(self, block: str, trace: Trace) -> None:
        mismatch.check_words(block, trace, *mismatch.in_order(trace, self.words, self.clocks))
        expect.equal(f"block {block}, words", len(self.words), len(trace.rows))


def packed(rows: ArrayLike, bits: Sequence[int]) -> list[int]:
    """A word for each row, with its first field lowest."""
    widths = np.array(bits, object)
    fields = np.asarray(rows).astype(object) % (1 << widths)
    return [int(word) for word in (fields << np.cumsum(widths) - widths).sum(1)]


def block_test(scene: Callable[[BlockTestbench], Awaitable[None]]) -> Any:
    """Make a cocotb test of a function `block_NAME`, which gets that block after a reset."""

    @functools.wraps(scene)
    async def test(dut: Any) -> None:
        testbench = BlockTestbench(dut, scene.__name__.removeprefix(blocks.PREFIX))
        Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        dut.rst.value = 1
        await testbench.tick(2)
        dut.rst.value = 0
        await scene(testbench)

    return cocotb.test(timeout_time=LONGEST_CLOCKS * PERIOD_NS, timeout_unit="ns")(test)
