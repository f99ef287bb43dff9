"""The AXI4-Lite handshakes, apart from what the registers mean."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.staging import Block, delay_strobe
from tridoa.firmware.interface import axi


def access_link(address_bits: int) -> Any:
    """One read or write. All that is sent holds from `start` until the answer is `done`."""
    return wiring.Signature(
        {
            "start": Out(1),
            "writing": Out(1),
            "address": Out(address_bits),
            "word": Out(32),
            "whole": Out(1),  # all four bytes are written
            "done": In(1),
            "answer": In(32),
            "error": In(1),
        }
    )


class Bus(Block):
    """Turns AXI4-Lite into one access at a time, with reads and writes taking turns.

    Every output is a register. A response that is not collected holds up only its own kind.

    s_axil  in   32  AXI4-Lite, with `address_bits`
    access  out  32  one read or write
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"s_axil": In(axi.lite(address_bits)), "access": Out(access_link(address_bits))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, access = self.s_axil, self.access
        working = Signal()
        can_write = bus.awvalid & bus.wvalid & ~bus.bvalid
        can_read = bus.arvalid & ~bus.rvalid
        with m.If(~working & (can_write | can_read)):
            m.d.sync += working.eq(1)
            m.d.sync += access.writing.eq(can_write & ~(can_read & access.writing))
        with m.If(access.done):
            m.d.sync += working.eq(0)

        # The choice is a clock old before it steers the address, which keeps the bus's paths short.
        chosen = delay_strobe(m, ~working & (can_write | can_read))
        m.d.sync += [
            access.start.eq(chosen),
            bus.awready.eq(chosen & access.writing),
            bus.arready.eq(chosen & ~access.writing),
        ]
        m.d.comb += bus.wready.eq(bus.awready)
        with m.If(chosen):
            m.d.sync += access.address.eq(Mux(access.writing, bus.awaddr, bus.araddr))
        with m.If(chosen & access.writing):
            m.d.sync += [access.word.eq(bus.wdata), access.whole.eq(bus.wstrb.all())]

        with m.If(bus.bready):
            m.d.sync += bus.bvalid.eq(0)
        with m.If(bus.rready):
            m.d.sync += bus.rvalid.eq(0)
        response = Mux(access.error, axi.SLVERR, axi.OKAY)
        with m.If(access.done & access.writing):
            m.d.sync += [bus.bvalid.eq(1), bus.bresp.eq(response)]
        with m.If(access.done & ~access.writing):
            m.d.sync += [bus.rvalid.eq(1), bus.rresp.eq(response), bus.rdata.eq(access.answer)]
        return m
