"""Counts frames into integrations, and sums up each for the detector."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import CHANNELS, MANTISSA_BITS
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay_strobe
from tridoa.firmware.links import AVERAGE, FAULT_BITS, MATRIX, SUMMARY, flow
from tridoa.firmware.spectrum.accumulator import FRAME_LINK, entries
from tridoa.firmware.spectrum.fault_model import DEAD, QUIET_BITS


class Sequencer(Block):
    """Counts frames into integrations, and hands each to the detection.

    frame    in   3 + 10  the accumulator's strobes; gives it the frame's place
    faults   in   3       the monitor's, for that frame
    average  in   11      is taken as an integration begins
    sums     in   194     a flow of the matrices as they are stored
    busy     in   1       the last integration is still being read
    began    out  1       an integration has begun
    overrun  out  1       one has ended while `busy`, and is skipped whole
    swap     out  1       one has ended otherwise, and the banks change places
    start    out  1       follows `swap`
    summary  out  46      its first frame, average and faults, which hold from `start`
    """

    latency_clocks = 5  # from a record's last sum to `start`

    def __init__(self, frame_length: int) -> None:
        self.bins = frame_length // 2
        super().__init__(
            {
                "frame": In(FRAME_LINK),
                "faults": In(FAULT_BITS),
                "average": In(AVERAGE),
                "sums": In(flow(MATRIX)),
                "busy": In(1),
                "began": Out(1),
                "swap": Out(1),
                "overrun": Out(1),
                "start": Out(1),
                "summary": Out(SUMMARY),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        frame = self.frame
        current = Signal(SUMMARY)
        frames = Signal.like(current.frame, name="frames")
        remaining = Signal(AVERAGE)
        between = Signal(init=1)
        with m.If(frame.first):
            m.d.sync += [
                frames.eq(frames + 1),
                current.faults.eq(Mux(between, 0, current.faults) | self.faults),
                frame.place.eq(Mux(between, 0, frame.place + 1)),
                remaining.eq(Mux(between, self.average, remaining - 1)),
            ]
            with m.If(between):
                m.d.sync += [current.frame.eq(frames), current.average.eq(self.average)]
        m.d.sync += [between.eq(remaining[1:] == 0), self.began.eq(frame.first & between)]
        watch(m, "place", Cat(frame.place, remaining), unless=frame.first)

        # The next integration may begin while this one's last bins are in the accumulator.
        ended = Signal(SUMMARY, reset_less=True)
        whole = Signal()
        with m.If(frame.last):
            m.d.sync += [ended.eq(current), whole.eq(between)]
        busy = delay_strobe(m, self.busy, name="was_busy")
        m.d.sync += self.swap.eq(frame.written & whole & ~busy)
        m.d.sync += self.overrun.eq(frame.written & whole & busy)

        p = Pipeline(m, self.sums.payload, strobes=[self.sums.valid, frame.written])
        p.enter(self.swap, 1, strobe=True)
        dead = self._dead(p)
        handing_over = p.at(self.swap, self.latency_clocks - 1)
        m.d.sync += self.start.eq(handing_over)
        with m.If(handing_over):
            m.d.sync += self.summary.eq(ended)
            m.d.sync += self.summary.faults.eq(ended.faults | Mux(dead, DEAD, 0))
        return m

    def _dead(self, p: Pipeline) -> Any:
        """`model_dead` of a frame's sums, in the clock before `start`."""
        m, age = p.m, self.latency_clocks - 2
        diagonal = entries(self.sums.payload)[:CHANNELS]
        trace = p.stage(sum(diagonal), MANTISSA_BITS)
        # Each sum holds for two clocks, and so is still there to meet its trace.
        share = trace[QUIET_BITS:]
        quiet = Signal(CHANNELS, reset_less=True)
        m.d.sync += quiet.eq(
            Cat(~power[len(share) :].any() & (power[: len(share)] < share) for power in diagonal)
        )
        counted = p.enter(quiet, p.age(trace) + 1) & self.sums.valid.replicate(CHANNELS)
        restart = p.at(self.frame.written, age + 1)
        counts = [Signal(range(self.bins), name=f"quiet_{axis}_bins") for axis in "xyz"]
        for count, bit in zip(counts, p.at(counted, age), strict=True):
            with m.If(restart):
                m.d.sync += count.eq(0)
            with m.Elif(bit):
                m.d.sync += count.eq(count + 1)
        return Cat(count[-2:].all() for count in counts).any()
