"""Short measurements of the simulated core: its latency, and how fast each testbench runs."""

from __future__ import annotations

import os
import time
from typing import Any

import numpy as np
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from tridoa.base import files
from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.firmware.records import RECORD
from tridoa.network.trained import Trained, shipped
from tridoa.sim.core import performance
from tridoa.sim.harness import lanes, mismatch, runner
from tridoa.sim.harness.checker import FINISHED, Checker, checked, notes
from tridoa.sim.harness.job import Job

ROUNDS, BULK_INTEGRATIONS, PER_BEAT_INTEGRATIONS, LATENCY_FRAMES = 4, 200, 16, 32


def measure(config: Config) -> dict[str, float]:
    """Frames a second through the regression's testbench, and a per-beat cocotbext-axi one.

    `regression` has as many simulators as `tridoa cosim` starts, by the wall clock. `one_simulator`
    and `per_beat` are for each CPU second.
    """
    alone = _run(config, shipped(), __name__, "both_benches")
    spans = _run(config, shipped(), __name__, "side_by_side", lanes.available())["spans"]
    starts, ends, frames = np.array([*spans.values()]).T
    return alone | {"regression": float(frames.sum() / (ends.max() - starts.min()))}


def latency_clocks(config: Config, trained: Trained | None = None) -> int:
    """The longest time from a frame's last sample to its first record, under full load."""
    short = config.replace(cosim={"frames": LATENCY_FRAMES})
    return int(
        _run(short, trained or shipped(), performance.__name__, "full_rate")["latency_clocks"]
    )


def _run(
    config: Config, trained: Trained, module: str, test: str, copies: int = 1
) -> dict[str, Any]:
    job, network = Job.of(config, trained), trained.network
    simulator = job.simulator(
        verilog.sources(config, network, verilog.first_settings(config, network))
    )
    with files.scratch() as folder:
        runner.check(lanes.run(job, simulator, module, [[test]] * copies, folder)[0])
        return {k: v for k, v in notes(folder).items() if not k.startswith(FINISHED)}


@checked
async def side_by_side(core: Checker) -> None:
    """Notes when its plays began and ended, on a clock that all processes share."""
    bulk = core.crowd(BULK_INTEGRATIONS)
    expected = [core.expected(bulk) for _ in range(ROUNDS)]
    started = time.monotonic()
    for wanted in expected:
        mismatch.check_records((await core.play(core.settings, bulk)).records, wanted)
    frames = ROUNDS * len(bulk) / core.frame_samples
    core.note(spans={os.getpid(): (started, time.monotonic(), frames)})


@checked
async def both_benches(core: Checker) -> None:
    """In turns, so that whatever else the machine does falls on both alike."""
    dut, bulk, per_beat = core.dut, core.crowd(BULK_INTEGRATIONS), core.crowd(PER_BEAT_INTEGRATIONS)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.aclk)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.aclk)
    seconds = np.zeros(2)
    for _ in range(ROUNDS):
        sink.assert_reset(True)
        await core.wait(1)
        dut.m_axis_tready.value = 1
        expected, started = core.expected(bulk), time.process_time()
        records = (await core.play(core.settings, bulk)).records
        seconds[0] += time.process_time() - started
        mismatch.check_records(records, expected)

        sink.assert_reset(False)
        expected, started = core.expected(per_beat), time.process_time()
        await source.send(AxiStreamFrame(per_beat.tobytes()))
        await source.wait()
        seconds[1] += time.process_time() - started
        await core.wait(core.drain_clocks(core.settings))
        sent = b"".join(sink.recv_nowait().tdata for _ in range(sink.count()))
        mismatch.check_records(np.frombuffer(sent, RECORD), expected)
    rates = ROUNDS * np.array([len(bulk), len(per_beat)]) / core.frame_samples / seconds
    core.note(one_simulator=rates[0], per_beat=rates[1])
