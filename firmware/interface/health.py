"""Keeps the faults that the blocks have found, and says whether the core can be trusted."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage
from tridoa.firmware.links import SELF_TEST_LINK
from tridoa.firmware.records import Fault

HEALTH_LINK = wiring.Signature(
    {"test": Out(1), "testing": In(1), "faults": In(len(Fault)), "ready": In(1)}
)


class Health(Block):
    """Holds each fault until the data path is stopped, or for INTERFACE until a reset.

    It also checks what no one block can: that work ends, and that the spectrum's frames are
    those that the time was taken of.

    control    in   13  the request for a self-test, and the registers that tell of it
    self_test  out  3   to the processor
    alarms     in   11  a strobe for each Fault
    stopped    in   1   the data path is in reset
    mismatch   in   1   the memories fail their checksum
    frames     in   2 x 32  the integration's first frame, by the timestamper and by the spectrum
    busy       in   1   the detection is reading that integration
    working    in   1   it, or the processor, has work
    progress   in   1   a record has been finished or dropped
    """

    def __init__(self, patience_clocks: int) -> None:
        self.patience_clocks = patience_clocks
        super().__init__(
            {
                "control": In(HEALTH_LINK),
                "self_test": Out(SELF_TEST_LINK),
                "alarms": In(len(Fault)),
                **dict.fromkeys(("stopped", "mismatch", "busy", "working", "progress"), In(1)),
                "frames": In(32).array(2),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        control, self_test = self.control, self.self_test
        apart = stage(m, self.frames[0] != self.frames[1])
        alarm(m, "frame", apart & delay_strobe(m, self.busy & ~self.stopped))
        waited = Signal(self.patience_clocks.bit_length() + 1)
        stalled = delay_strobe(m, (self.working | self_test.busy) & ~self.progress)
        m.d.sync += waited.eq(Mux(stalled, waited + 1, 0))
        alarm(m, "stall", waited[-1])

        kept = Mux(self.stopped, int(Fault.INTERFACE), ~int(Fault.MEMORIES))
        m.d.sync += [
            control.faults.eq(
                (control.faults | self.alarms) & kept | Mux(self.mismatch, int(Fault.MEMORIES), 0)
            ),
            self_test.request.eq(control.test | self.stopped),
            control.ready.eq(self_test.passed & ~self.stopped & ~control.faults.any()),
        ]
        m.d.comb += control.testing.eq(self_test.busy)
        return m
