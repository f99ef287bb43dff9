"""The cocotb tests of a network's AXI4-Stream wrapper against the C simulation, and their run."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from tridoa.base.progress import task
from tridoa.firmware.packaging.network_stream import Packing
from tridoa.hls.proving import csim, vectors
from tridoa.network.fixed_point import Codes
from tridoa.network.integer import Network
from tridoa.sim.harness import runner
from tridoa.sim.network.outcome import NetworkCheck

_JOB = "TRIDOA_STREAM_JOB"
_PERIOD_NS = 10


def check(
    project: Path, top: str, sources: Mapping[str, str], folder: Path, figures: NetworkCheck
) -> list[runner.Case]:
    """Run the tests `stream_*` on the wrapper `top` round a network with these figures."""
    job = json.dumps([str(project.absolute()), figures.latency_clocks, figures.interval_clocks])
    simulator = runner.build(top, sources, optimise=False)
    with task("AXI4-Stream wrapper against C simulation"):
        return simulator.run(__name__, folder, environment={_JOB: job})


def packed(codes: Codes, packing: Packing) -> bytes:
    """Rows of codes as the stream carries them."""
    slots = np.pad(codes, ((0, 0), (0, packing.slots - packing.size)))
    return bytes(slots.astype(f"<i{packing.slot_bits // 8}").tobytes())


class StreamBench:
    """A source and a sink on the wrapper's two streams."""

    def __init__(self, dut: Any) -> None:
        project, latency, interval = json.loads(os.environ[_JOB])
        self.dut, self.network = dut, Network.load(Path(project, "network.json"))
        self.simulation = csim.of_project(Path(project))
        self.given, self.sent = Packing.both(self.network, len(dut.s_axis_tdata))
        self.round_trip_clocks = latency + self.given.beats + self.sent.beats
        each = max(interval, self.given.beats, self.sent.beats)
        self.backlog = max(latency // each, len(self.network.layers)) + 8  # more than it can hold
        self.backlog_clocks = self.round_trip_clocks + self.backlog * each
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        Clock(dut.aclk, _PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        clocking = (dut.aclk, dut.aresetn, False)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), *clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), *clocking)

    async def reset(self) -> None:
        for level in (0, 1):
            self.dut.aresetn.value = level
            await ClockCycles(self.dut.aclk, 3)

    async def expect(self, batch: Codes) -> None:
        """The next packet must be the results of these inputs, and end with the last of them."""
        clocks = 20 * len(batch) * (self.round_trip_clocks + 5)
        got = bytes((await with_timeout(self.sink.recv(), _PERIOD_NS * clocks, "ns")).tdata)
        wanted = packed(self.simulation(batch), self.sent)
        assert len(got) == len(wanted), f"tlast came after {len(got)} bytes, not {len(wanted)}"
        assert got == wanted, f"a batch of {len(batch)} gave {got.hex()}, not {wanted.hex()}"


@cocotb.test()
async def stream_with_gaps_and_stalls(dut: Any) -> None:
    """Batches at full rate, with gaps and stalls, and into a blocked sink: every bit and tlast."""
    bench, rng = StreamBench(dut), np.random.default_rng(1)
    await bench.reset()
    for seed, scene in enumerate(("full rate", "blocked", "pauses")):
        batches = np.split(vectors.for_network(bench.network, bench.backlog, seed), [1, 3, 4])
        for batch in batches:
            bench.source.send_nowait(packed(batch, bench.given))
        if scene == "blocked":
            bench.sink.pause = True
            await ClockCycles(dut.aclk, bench.backlog_clocks)
            bench.sink.pause = False
        elif scene == "pauses":
            for end in (bench.source, bench.sink):
                end.set_pause_generator(iter(lambda: rng.random() < 0.5, None))
        for batch in batches:
            await bench.expect(batch)
    assert not dut.short_packet.value, "short_packet rose on whole vectors"


@cocotb.test()
async def stream_cut_short(dut: Any) -> None:
    """A reset leaves nothing behind; an early tlast is flagged, and spoils no later vector."""
    bench = StreamBench(dut)
    await bench.reset()
    codes, given = vectors.for_network(bench.network, 6)[3:], bench.given
    bench.sink.pause = True
    bench.source.send_nowait(packed(codes, given))
    await ClockCycles(dut.aclk, 3 * bench.round_trip_clocks // 2)
    await bench.reset()
    bench.sink.pause = False
    cut = codes[:2].copy()
    bench.source.send_nowait(packed(cut, given)[: (given.beats + 1) * given.stream_bits // 8])
    bench.source.send_nowait(packed(codes, given))
    cut[1, given.slots // given.beats :] = 0
    await bench.expect(cut)
    await bench.expect(codes)
    assert dut.short_packet.value == (given.beats > 1), "short_packet is wrong after an early tlast"


COVERS = {test.name: test.doc for test in (stream_with_gaps_and_stalls, stream_cut_short)}
