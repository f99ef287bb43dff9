"""The ports of an hls4ml io_parallel top, as both kinds of open network have them."""

from __future__ import annotations

import re
from typing import Any

from amaranth import Cat, ClockDomain, Elaboratable, Module, Signal

from tridoa.base.errors import TridoaError
from tridoa.firmware.hdl import checks, memories
from tridoa.firmware.hdl.staging import delay_strobe
from tridoa.firmware.hdl.writer.keywords import KEYWORDS
from tridoa.firmware.network.rounding import shape_of
from tridoa.network.integer import Network

TOP = "tridoa_network"
HLS_MACRO = "TRIDOA_HLS_NETWORK"  # defined for a core round a network that has no `memory` ports


def check_name(name: str) -> None:
    """Refuse a name for the module that Verilog, or the C++ named after it, could not have."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise TridoaError(f"the module's name {name!r} must be a letter, then letters, digits or _")
    if name in KEYWORDS:
        raise TridoaError(f"the module's name {name!r} is a keyword of Verilog; choose another")


class NetworkTop(Elaboratable):  # type: ignore[misc]  # Amaranth has no type annotations
    """Hold ap_start, features_ap_vld and features until ap_ready. Each result_<i> is valid with
    its result_<i>_ap_vld, by ap_done. Element 0 of `features` is in its low bits.

    A network that is `loadable` has four more ports than hls4ml's. memory_request and
    memory_answer reach its weights while ap_rst is high, and memory_alarm reports an upset.
    memory_available is always 1, which tells the core that this is not a vendor's network.
    """

    def __init__(self, network: Network, *, loadable: bool = False) -> None:
        self.network, self.loadable = network, loadable
        self.image: memories.Image = {}  # known once it is elaborated
        self.memory_request = Signal(memories.REQUEST.size)
        self.memory_available = Signal()
        self.memory_answer = Signal(memories.WORD_BITS)
        self.memory_alarm = Signal()
        self.domain = ClockDomain("sync")
        self.domain.clk.name, self.domain.rst.name = "ap_clk", "ap_rst"
        self.ap_start = Signal()
        self.ap_done = Signal()
        self.ap_idle = Signal()
        self.ap_ready = Signal()
        self.features = Signal(network.inputs * network.input_format.width)
        self.features_ap_vld = Signal()
        indices = range(network.outputs)
        self.results = [Signal(network.output_format.width, name=f"result_{i}") for i in indices]
        self.valids = [Signal(name=f"result_{i}_ap_vld") for i in indices]

    @property
    def ports(self) -> list[Signal]:
        clocking = [self.domain.clk, self.domain.rst]
        control = [self.ap_start, self.ap_done, self.ap_idle, self.ap_ready]
        data = [self.features, self.features_ap_vld, *self.results, *self.valids]
        memory = [self.memory_request, self.memory_available, self.memory_answer, self.memory_alarm]
        return clocking + control + data + (memory if self.loadable else [])

    def module(self) -> Module:
        """A module in which every result is valid at ap_done."""
        m = Module()
        m.domains.sync = self.domain
        m.d.comb += [valid.eq(self.ap_done) for valid in self.valids]
        return m

    def finished(self, m: Module) -> Module:
        """The module, with any memories and alarms joined to their ports."""
        if self.loadable:
            places = memories.placed(memories.LOAD_PORTS.get(m, ()))
            self.image = memories.image_of(places)
            alarms = Cat(checks.ALARMS.get(m, ()))
            m.d.comb += [
                self.memory_available.eq(1),
                self.memory_answer.eq(
                    memories.serve(m, memories.REQUEST(self.memory_request), places)
                ),
                self.memory_alarm.eq(delay_strobe(m, alarms.any(), name="alarmed")),
            ]
        return m

    def feature(self, m: Module, packed: Any, index: int) -> Signal:
        """One element of a packed input vector."""
        form = self.network.input_format
        element = Signal(shape_of(form), name=f"feature_{index}")
        m.d.comb += element.eq(packed.word_select(index, form.width))
        return element
