"""The testbench's own side of a cocotb test: the clock, and samples and stalls in bulk."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge, Timer
from numpy.typing import ArrayLike, NDArray

from tridoa.firmware.bit_exact import Marks
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.playback import Playback

PERIOD_NS = 10
FRAME_END_BIT, SYNC_BIT, IDLE_BIT = 2, 3, 4  # in the top lane of a stimulus word; see testbench.sv
STIMULUS, STALLS, EVENTS = "stimulus.bin", "stalls.bin", "events.txt"
Counts = NDArray[np.int16]


class Player:
    """One for each cocotb test."""

    fault = 0  # the one that a fault campaign has switched on

    def __init__(self, dut: Any) -> None:
        self.dut, self.job = dut, Job.current()
        self.frame_length = self.job.config.core.frame_length
        self.frame_samples = self.job.config.frame_samples  # at the ADC, before any tuner
        self.playing = False
        self.watched = False  # whether cocotb must see every clock of a play
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        for port in (dut.playing, dut.writing, dut.probing, dut.probe_from, dut.hurry):
            port.value = 0
        dut.aresetn.value = dut.s_axis_tvalid.value = dut.sync.value = 0
        dut.m_axis_tready.value, dut.fault.value = 1, self.fault
        dut.waves_from.value, dut.waves_until.value = self.job.watch.waves or (2**63, 0)
        Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        cocotb.start_soon(self._refuse_to_hang())

    async def _refuse_to_hang(self) -> None:
        dut = self.dut
        await RisingEdge(dut.stuck)
        ports = [f"s_axil_{name}" for name in ("aw", "w", "b", "ar", "r")] + ["s_axis_t"]
        states = (
            f"{p}valid {dut[p + 'valid'].value} ready {dut[p + 'ready'].value}" for p in ports
        )
        raise AssertionError(f"block bus: expected a handshake, got none: {', '.join(states)}")

    @property
    def clock(self) -> int:
        """Clocks since power-up."""
        return int(self.dut.clock.value)

    async def wait(self, clocks: int) -> None:
        """Let clocks pass, in sight of other coroutines."""
        await Timer(clocks * PERIOD_NS - PERIOD_NS // 2, "ns")
        await RisingEdge(self.dut.aclk)

    async def skip(self, clocks: int) -> None:
        """`wait`, many times faster. No other coroutine may be watching the clock."""
        if self.watched or clocks < 8:
            await self.wait(clocks)
        else:
            await self._hurry(self.clock + clocks - 1)

    async def _hurry(self, alarm: int) -> None:
        self.dut.alarm.value, self.dut.hurry.value = alarm, 1
        await RisingEdge(self.dut.due)
        self.dut.hurry.value = 0
        await RisingEdge(self.dut.aclk)

    def start(
        self,
        counts: Counts,
        marks: Marks = None,
        idle: ArrayLike = 0,
        syncs: ArrayLike = (),
        stalls: ArrayLike = (),
    ) -> None:
        """Begin to feed samples, with `idle` clocks after each; fractions are spread out.

        `syncs` are the numbers of the samples that come with a sync pulse. `stalls` are numbers of
        clocks for which the output is ready, then stalled, and so on; after them it is ready.
        """
        lanes = np.zeros((len(counts), 4), "<u2")
        lanes[:, :3].view("V6")[:] = np.ascontiguousarray(counts, "<i2").view("V6")
        if np.any(idle):
            waited = np.floor(np.cumsum(np.broadcast_to(idle, len(counts))))
            lanes[:, 3] = np.diff(waited, prepend=0).astype(np.uint16) << IDLE_BIT
        lanes[self.frame_samples - 1 :: self.frame_samples, 3] |= 1 << FRAME_END_BIT
        lanes[np.asarray(syncs, int), 3] |= 1 << SYNC_BIT
        if marks is not None:
            lanes[:, 3] |= marks
        self._begin(lanes, stalls)

    async def write_in_bulk(self, writes: Sequence[tuple[int, int]]) -> None:
        """Make (address, word) writes from the testbench, which must not be playing."""
        self.dut.writing.value = 1
        self._begin(np.array(writes, "<u4")[:, ::-1], ())
        await self.fed(hurry=True)
        await self.stop()
        self.dut.writing.value = 0

    def _begin(self, words: NDArray[Any], stalls: ArrayLike) -> None:
        words.tofile(STIMULUS)
        np.asarray(stalls).astype(">u4").tofile(STALLS)
        self.dut.playing.value = self.playing = True

    async def fed(self, *, hurry: bool = False) -> None:
        """Wait until the last sample has gone in; with `hurry`, as `skip` does."""
        if hurry and not self.watched:
            await self._hurry(0)
        elif not self.dut.fed.value:
            await RisingEdge(self.dut.fed)

    async def stop(self) -> Playback:
        self.dut.playing.value = self.playing = False
        await self.wait(2)
        playback = Playback.read(Path(EVENTS))
        playback.check_streams()
        return playback
