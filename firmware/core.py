"""`tridoa_core`: the blocks, wired in the order in which data flows through them."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import Any

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Fragment,
    Instance,
    Module,
    ResetSignal,
    Signal,
)
from amaranth.lib.wiring import In, connect, flipped

from tridoa.config import Config
from tridoa.firmware.detection.detector import Detector
from tridoa.firmware.hdl import checks, memories
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface.control import BinCost
from tridoa.firmware.interface.control_status import ControlStatus, ports
from tridoa.firmware.interface.resets import Resets
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.network import loading
from tridoa.firmware.processor.processor import Processor
from tridoa.firmware.records import Fault
from tridoa.firmware.spectrum.front_end import FrontEnd
from tridoa.firmware.timing import clocks_per_integration
from tridoa.firmware.tuner.down_converter import DownConverter
from tridoa.network.integer import Network

# Blocks whose alarms do not go to the fault of the part that they lie in.
BLAMED = {
    "bin_table": Fault.TABLES,
    "calibration_table": Fault.TABLES,
    "packetiser": Fault.PACKETISER,
    "health": Fault.SEQUENCE,
    "resets": Fault.SEQUENCE,
    "self_test": Fault.SELF_TEST,
}


def bin_cost(first: Settings, network_clocks: int) -> BinCost:
    """The line that bounds an integration's clocks with every bin, for any band of two or more."""
    config = first.config

    def clocks(bins: int) -> int:
        band = replace(first, every_bin=True, low_bin=0, high_bin=bins - 1)
        return clocks_per_integration(band, config.core.max_sources, network_clocks, config)

    most = config.core.frame_length // 2
    each = clocks(most) - clocks(most - 1)
    return BinCost(each, max(clocks(bins) - each * bins for bins in (*range(2, 64), most)))


class CoreTop(Block):
    """Finds the directions of radio sources in the samples of three co-located antennas.

    aclk, aresetn  in   1 each  the one clock, and its synchronous reset, active low
    s_axis_*       in   48 + 2  samples: tdata = {z, y, x} and tuser = {missing, over range}; a lane
                                of 16 bits holds instrument.adc_bits, shifted left by
                                instrument.adc_shift and sign-extended; tready is always 1
    sync           in   1       a rising edge stamps the next sample; tie it to 0 if unused
    m_axis_*       out  32      records, laid out as in tridoa.h; tlast ends a packet, which after a
                                reset is one record; tkeep is always 0xf
    s_axil_*       in   32      registers, as in tridoa.h
    irq            out  1       high while an enabled event has not been cleared

    The network is the separate module `tridoa_network`.
    """

    def __init__(
        self,
        config: Config,
        first: Settings,
        network: Network,
        *,
        network_clocks: int,
        identifiers: dict[str, int],
    ) -> None:
        self.tuner = DownConverter(config) if config.tuner.decimation > 1 else None
        self.spectrum = FrontEnd(config.tuned)
        self.detection = Detector(config.tuned)
        self.processor = Processor(config.tuned, network)
        # The data path is elaborated first, as the interface must know what memories it has.
        self.path = {
            name: Fragment.get(DomainRenamer(name)(block), None)
            for name, block in vars(self).items()
            if isinstance(block, Block)
        }
        weights = loading.image(network, config.hls)
        found = (checks.gathered(memories.LOAD_PORTS, part) for part in self.path.values())
        self.places = memories.placed((port for _, port in chain(*found)), memories.end_of(weights))
        self.image = weights | memories.image_of(self.places)
        self.interface = ControlStatus(
            first,
            identifiers=identifiers,
            cost=bin_cost(first, network_clocks),
            memory_words=memories.end_of(self.image),
            patience_clocks=4 * max(config.core.frame_length, self.processor.latency_clocks),
        )
        super().__init__({"aclk": In(1), "aresetn": In(1), **ports(first.address_map.address_bits)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        resets = Resets([*self.path, "network"])
        m.d.comb += resets.stopping.eq(self.interface.stopping)
        own = {name: getattr(resets, name) for name in self.path}
        for name, reset in {"sync": ~self.aresetn, **own}.items():
            m.domains += ClockDomain(name, local=True)
            m.d.comb += [ClockSignal(name).eq(self.aclk), ResetSignal(name).eq(reset)]
        common = {"resets": resets, "interface": self.interface}
        parts = {name: Fragment.get(block, platform) for name, block in common.items()} | self.path
        for name, part in parts.items():
            m.submodules[name] = part
        self._ports(m)
        self._data_path(m)
        self._oversight(m)
        self._protection(m, parts, *self._network(m, resets.network))
        for name, (valid, word) in self.probes().items():
            # Named wires that a bench can watch. Nothing reads them, so they cost nothing.
            m.d.comb += Signal(name=f"probe_{name}_valid").eq(valid)
            m.d.comb += Signal(len(Cat(word)), name=f"probe_{name}").eq(word)
        return m

    def probes(self) -> dict[str, tuple[Any, Any]]:
        """Each block's output: its strobe and its word."""
        samples, active = self.interface.samples, self.interface.active
        used = Cat(active[name] for name, _ in active.shape() if name != "page")
        probes = {
            "timestamper": (samples.valid, samples.payload),
            "commit": (self.spectrum.integration.start, used),
        }
        for block in filter(None, (self.tuner, self.spectrum, self.detection, self.processor)):
            probes |= block.probes()
        return probes

    def _ports(self, m: Module) -> None:
        interface = self.interface
        connect(m, flipped(self.s_axis), interface.s_axis)
        connect(m, flipped(self.m_axis), interface.m_axis)
        connect(m, flipped(self.s_axil), interface.s_axil)
        m.d.comb += [interface.sync.eq(self.sync), self.irq.eq(interface.irq)]

    def _data_path(self, m: Module) -> None:
        interface, detection, processor = self.interface, self.detection, self.processor
        samples = interface.samples
        if self.tuner:
            connect(m, samples, self.tuner.samples)
            m.d.comb += [
                self.tuner.fresh.eq(interface.fresh),
                self.tuner.tuning.eq(interface.tuning),
            ]
            samples = self.tuner.tuned
        connect(m, samples, self.spectrum.samples)
        connect(m, self.spectrum.integration, detection.integration)
        connect(m, detection.jobs, processor.jobs)
        connect(m, detection.tags, interface.tags)
        connect(m, processor.results, interface.results)
        connect(m, detection.bins, interface.bins)
        connect(m, processor.calibration, interface.calibration)

    def _oversight(self, m: Module) -> None:
        """The settings that the data path gets, and what it tells of its progress."""
        interface, spectrum, detection = self.interface, self.spectrum, self.detection
        m.d.comb += [
            spectrum.average.eq(interface.average),
            detection.settings.eq(interface.active),
            self.processor.page.eq(interface.active.page),
            interface.began.eq(spectrum.began),
            interface.start.eq(spectrum.integration.start),
            interface.summary.eq(spectrum.integration.summary),
            interface.busy.eq(detection.integration.busy),
            interface.tallies.frames.eq(spectrum.frames),
            interface.tallies.clipped_frames.eq(spectrum.clipped_frames),
            interface.tallies.overruns.eq(spectrum.overruns),
            interface.tallies.dropped_records.eq(detection.dropped_records),
        ]

    def _protection(self, m: Module, parts: dict[str, Any], answer: Any, alarm: Any) -> None:
        """Join all memories to the loader, and all alarms to their faults."""
        interface = self.interface
        connect(m, interface.self_test, self.processor.self_test)
        m.d.comb += interface.answer.eq(memories.serve(m, interface.request, self.places) | answer)
        alarms: dict[Fault, list[Any]] = {fault: [] for fault in Fault} | {Fault.NETWORK: [alarm]}
        for name, part in parts.items():
            for path, raised in checks.gathered(checks.ALARMS, part, name):
                alarms[BLAMED.get(path[-1]) or Fault[name.upper()]].append(raised)
        m.d.sync += interface.alarms.eq(Cat(Cat(raised).any() for raised in alarms.values()))
        m.d.comb += Signal(len(Fault), name="probe_faults").eq(interface.health.control.faults)

    def _network(self, m: Module, reset: Any) -> tuple[Any, Any]:
        """Returns its answer to the loader, and its alarm."""
        link = self.processor.network
        answer, alarm = Signal(memories.WORD_BITS, name="weights"), Signal(name="network_alarm")
        results = {}
        for i in range(len(link.outputs)):
            results[f"o_result_{i}"] = link.outputs.as_value().word_select(i, len(link.outputs[i]))
            results[f"o_result_{i}_ap_vld"] = link.outputs_valid[i]
        m.submodules.network = Instance(
            "tridoa_network",
            i_ap_clk=ClockSignal(),
            i_ap_rst=reset,
            i_ap_start=link.start,
            i_features=link.features.as_value(),
            i_features_ap_vld=link.start,
            i_memory_request=self.interface.request.as_value(),
            o_memory_available=self.processor.prompt,
            o_memory_answer=answer,
            o_memory_alarm=alarm,
            o_ap_ready=link.ready,
            o_ap_done=link.done,
            o_ap_idle=Signal(name="network_idle"),
            **results,
        )
        return answer, alarm
