"""`tridoa_ip`: the core between the ADC's clock and the bus's, labelled for IP Integrator."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, connect, flipped

from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface.bus import Bus
from tridoa.firmware.interface.control_status import ports
from tridoa.firmware.links import SAMPLE
from tridoa.firmware.packaging.bridge import Bridge
from tridoa.firmware.packaging.crossings import CrossingQueue, register, synchronised
from tridoa.firmware.registers import OFFSETS
from tridoa.results.flags import Flag

TOP = "tridoa_ip"
# For each port or bus: its kind, the role of a lone signal, and its parameters (AMD's UG994).
INTERFACES = {
    "adc_clk": ("signal:clock", "CLK", "ASSOCIATED_BUSIF s_axis"),
    "core_clk": ("signal:clock", "CLK", ""),
    "aclk": ("signal:clock", "CLK", "ASSOCIATED_BUSIF s_axil:m_axis, ASSOCIATED_RESET aresetn"),
    "aresetn": ("signal:reset", "RST", "POLARITY ACTIVE_LOW"),
    "irq": ("signal:interrupt", "INTERRUPT", "SENSITIVITY LEVEL_HIGH"),
    "s_axis": ("interface:axis", "", ""),
    "m_axis": ("interface:axis", "", ""),
    "s_axil": ("interface:aximm", "", "PROTOCOL AXI4LITE"),
}


class Wrapper(Block):
    """tridoa_core with three clocks, which need have nothing in common.

    adc_clk   in  1  for s_axis_*, and for sync, which may also be asynchronous
    core_clk  in  1  for the core: adc_clk itself, or any clock faster than the samples come
    aclk      in  1  for s_axil_*, m_axis_* and irq; all these ports are as tridoa_core's
    aresetn   in  1  in aclk; a reset of one clock or more reaches the core

    If core_clk is too slow, samples are lost and the next is marked as missing.
    """

    def __init__(self, address_bits: int) -> None:
        self.address_bits = address_bits
        clocks = dict.fromkeys(("adc_clk", "core_clk", "aclk", "aresetn"), In(1))
        super().__init__(clocks | ports(address_bits))
        labelled = set()
        for (name, *role), _, signal in self.signature.flatten(self):
            if name in INTERFACES:
                kind, lone, parameters = INTERFACES[name]
                logical = role[0].upper() if role else lone
                signal.attrs["X_INTERFACE_INFO"] = f"xilinx.com:{kind}:1.0 {name} {logical}"
                if parameters and name not in labelled:
                    signal.attrs["X_INTERFACE_PARAMETER"] = parameters
                labelled.add(name)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = ClockDomain(local=True)
        m.domains.adc = ClockDomain(local=True, reset_less=True)
        m.domains.core = ClockDomain(local=True, reset_less=True)
        m.d.comb += [
            ClockSignal().eq(self.aclk),
            ResetSignal().eq(~self.aresetn),
            ClockSignal("adc").eq(self.adc_clk),
            ClockSignal("core").eq(self.core_clk),
        ]
        signature = wiring.Signature(ports(self.address_bits))
        core = signature.create(path=("core",))
        m.submodules.bus = bus = Bus(self.address_bits)
        m.submodules.bridge = bridge = Bridge(self.address_bits)
        connect(m, flipped(self.s_axil), bus.s_axil)
        connect(m, bus.access, bridge.access)
        connect(m, bridge.m_axil, core.s_axil)
        self._samples(m, core)
        records = self._records(m, core)
        resetting, core_reset = self._reset(m, records.empty)
        m.d.comb += [
            records.flush.eq(resetting | self._flushing(m, bus.access, records.empty)),
            bridge.resetting.eq(resetting),
            bridge.core_reset.eq(core_reset),
            self.irq.eq(synchronised(m, "sync", core.irq, "irq") & ~resetting),
        ]
        pins = {
            ("i_" if member.flow == In else "o_") + "_".join(path): signal
            for path, member, signal in signature.flatten(core)
        }
        m.submodules.core = Instance(
            "tridoa_core", i_aclk=ClockSignal("core"), i_aresetn=~core_reset, **pins
        )
        return m

    def _samples(self, m: Module, core: Any) -> None:
        """A pulse crosses with its sample, which is delayed as long as the pulse's synchroniser."""
        source = self.s_axis
        arriving = Cat(source.tvalid, source.tdata, source.tuser)
        first, second = (register(f"sample_d{n}", len(arriving)) for n in (1, 2))
        m.d.adc += [first.eq(arriving), second.eq(first)]
        valid, sample = second[0], SAMPLE(second[1:])

        queue = CrossingQueue(SAMPLE.size + 1, writer="adc", reader="core")
        m.submodules.samples = queue
        level = synchronised(m, "adc", self.sync, "sync")
        before, unclaimed, lost = map(register, ("sync_before", "unclaimed", "lost"))
        pulse, entering = (level & ~before) | unclaimed, valid & queue.given.ready
        m.d.adc += [
            before.eq(level),
            unclaimed.eq(pulse & ~entering),
            lost.eq((lost | valid) & ~entering),
        ]
        marks = (sample.marks | lost * int(Flag.GAP))[: len(sample.marks)]
        m.d.comb += [
            source.tready.eq(1),
            queue.given.valid.eq(valid),
            queue.given.payload.eq(Cat(sample.lanes, marks, pulse)),
            queue.taken.ready.eq(1),
            core.s_axis.tvalid.eq(queue.taken.valid),
            Cat(core.s_axis.tdata, core.s_axis.tuser).eq(queue.taken.payload),
            core.sync.eq(queue.taken.valid & queue.taken.payload[-1]),
        ]

    def _records(self, m: Module, core: Any) -> CrossingQueue:
        inner, outer = core.m_axis, self.m_axis
        queue = CrossingQueue(len(inner.tdata) + 1, writer="core", reader="sync")
        m.submodules.records = queue
        m.d.comb += [
            queue.given.valid.eq(inner.tvalid),
            queue.given.payload.eq(Cat(inner.tdata, inner.tlast)),
            inner.tready.eq(queue.given.ready),
            outer.tvalid.eq(queue.taken.valid),
            Cat(outer.tdata, outer.tlast).eq(queue.taken.payload),
            outer.tkeep.eq(~0),
            queue.taken.ready.eq(outer.tready),
        ]
        return queue

    def _flushing(self, m: Module, access: Any, drained: Any) -> Any:
        """A copy of the core's `output_flush`, since beats that have left the core must go too."""
        asked = Signal(name="flush_asked")
        flushing = Signal()
        legal = access.writing & access.whole & (access.word[1:] == 0)
        with m.If(access.start & legal & (access.address == OFFSETS["output_flush"])):
            m.d.sync += asked.eq(access.word[0])
        m.d.sync += flushing.eq(asked | flushing & ~drained)
        return flushing

    def _reset(self, m: Module, drained: Any) -> tuple[Any, Any]:
        """Whether a reset is under way, and the core's own.

        It is held until the core has seen it and the last beat from before it has been flushed.
        """
        owed, asking = register("reset_owed"), register("reset_asking")
        core_reset = synchronised(m, "core", asking, "reset")
        echo = register("reset_echo", 3)  # which gives that beat time to cross
        m.d.core += echo.eq(Cat(core_reset, echo))
        seen = synchronised(m, "sync", echo[-1], "echo")
        with m.If(owed & ~seen):
            m.d.sync += asking.eq(1)
        with m.If(asking & seen & drained & self.aresetn):
            m.d.sync += [asking.eq(0), owed.eq(0)]
        with m.If(~self.aresetn):
            m.d.sync += owed.eq(1)
        ending, resetting = register("reset_ending"), Signal(name="resetting")
        m.d.sync += ending.eq(owed | (ending & seen))
        m.d.comb += resetting.eq(~self.aresetn | owed | ending)
        return resetting, core_reset
