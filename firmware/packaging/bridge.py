"""Register accesses from the bus's clock to the core's."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface import axi
from tridoa.firmware.interface.bus import access_link
from tridoa.firmware.packaging.crossings import register, synchronised

PATIENCE_BITS = 14
NO_ANSWER = 2**32 - 1
REPLY = data.StructLayout({"answer": 32, "error": 1})


class Bridge(Block):
    """Makes each `access` again on AXI4-Lite in the `core` clock, by a four-phase handshake.

    A processor must never wait on a clock that has stopped. So an access that has no answer in
    2**14 clocks is given up, and reads as all ones.

    access                 in   32      one read or write, in the bus's clock
    resetting, core_reset  in   1 each  a reset is under way, as each clock sees it
    m_axil                 out  32      AXI4-Lite, in the core's clock
    """

    def __init__(self, address_bits: int) -> None:
        self.request = data.StructLayout(
            {"writing": 1, "address": address_bits, "word": 32, "whole": 1}
        )
        super().__init__(
            {
                "access": In(access_link(address_bits)),
                "resetting": In(1),
                "core_reset": In(1),
                "m_axil": Out(axi.lite(address_bits)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        asking, request = register("asking"), register("request", self.request)
        replying, reply = register("replying"), register("reply", REPLY)
        self._ask(m, asking, request, synchronised(m, "sync", replying, "replying"), reply)
        self._serve(m, synchronised(m, "core", asking, "asking"), request, replying, reply)
        return m

    def _ask(self, m: Module, asking: Any, request: Any, replied: Any, reply: Any) -> None:
        access = self.access
        waiting = Signal()
        passed_on = Signal()
        waited = Signal(PATIENCE_BITS + 1)
        m.d.sync += waited.eq(Mux(waiting, waited + 1, 0))
        with m.If(access.start):
            m.d.sync += waiting.eq(1)
        with m.If(replied):
            m.d.sync += asking.eq(0)
        with m.Elif(waiting & ~asking & ~self.resetting):
            m.d.sync += [asking.eq(1), passed_on.eq(1)]
            m.d.sync += request.eq(Cat(getattr(access, name) for name, _ in self.request))

        answered = passed_on & replied
        ending = answered | (waiting & waited[-1])
        caught = register("reply_sync_caught", REPLY)
        m.d.sync += access.done.eq(ending)
        with m.If(ending):
            m.d.sync += [waiting.eq(0), passed_on.eq(0)]
            m.d.sync += caught.eq(Mux(answered, reply.as_value(), NO_ANSWER))
        m.d.comb += [access.answer.eq(caught.answer), access.error.eq(caught.error)]

    def _serve(self, m: Module, asked: Any, request: Any, replying: Any, reply: Any) -> None:
        bus, caught = self.m_axil, register("request_core_caught", self.request)
        working, starting = register("working"), register("starting")
        new = asked & ~replying & ~working
        m.d.core += starting.eq(new)
        with m.If(new):
            m.d.core += [caught.eq(request), working.eq(1)]
        m.d.comb += [
            Cat(bus.awaddr, bus.araddr).eq(caught.address.replicate(2)),
            bus.wdata.eq(caught.word),
            bus.wstrb.eq(caught.whole.replicate(4)),
            bus.bready.eq(1),
            bus.rready.eq(1),
        ]
        for valid, ready, wanted in (
            (bus.awvalid, bus.awready, caught.writing),
            (bus.wvalid, bus.wready, caught.writing),
            (bus.arvalid, bus.arready, ~caught.writing),
        ):
            m.d.core += valid.eq(~self.core_reset & Mux(starting, wanted, valid & ~ready))

        with m.If(~asked):
            m.d.core += replying.eq(0)
        with m.If(bus.bvalid | bus.rvalid):
            m.d.core += [replying.eq(1), working.eq(0), reply.answer.eq(bus.rdata)]
            m.d.core += reply.error.eq(Mux(bus.bvalid, bus.bresp, bus.rresp) != axi.OKAY)
        with m.If(self.core_reset):
            m.d.core += [replying.eq(asked), working.eq(0), starting.eq(0)]
