"""`tridoa_core`: the blocks, wired in the order in which data flows through them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib.wiring import In, connect, flipped

from tridoa.config import Config
from tridoa.firmware.detection.detector import Detector
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface.control import BinCost
from tridoa.firmware.interface.control_status import ControlStatus, ports
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.processor.processor import Processor
from tridoa.firmware.spectrum.front_end import FrontEnd
from tridoa.firmware.timing import clocks_per_record
from tridoa.firmware.tuner.down_converter import DownConverter
from tridoa.network.integer import Network


def bin_cost(first: Settings, network_clocks: int) -> BinCost:
    """The line that bounds the clocks of a record of every bin, for any band of two or more."""
    config = first.config

    def clocks(bins: int) -> int:
        band = replace(first, every_bin=True, low_bin=0, high_bin=bins - 1)
        return clocks_per_record(band, config.core.max_sources, network_clocks, config)

    most = config.core.frame_length // 2
    each = clocks(most) - clocks(most - 1)
    return BinCost(each, max(clocks(bins) - each * bins for bins in (*range(2, 64), most)))


class Core(Block):
    """Finds the directions of radio sources in the samples of three co-located antennas.

    aclk, aresetn  the one clock, and its synchronous reset, active low
    s_axis_*       samples: tdata = {z, y, x} and tuser = {missing, over range}; a lane of 16 bits
                   holds instrument.adc_bits, shifted left by instrument.adc_shift and
                   sign-extended; tready is always 1
    sync           a rising edge stamps the next sample, and can align records to it; or tie to 0
    m_axis_*       records of 32-bit beats, laid out as in tridoa.h; tlast ends a packet,
                   which after a reset is one record; tkeep is always 0xf
    s_axil_*       registers, as in tridoa.h
    irq            high while an enabled event has not been cleared

    The network is the separate module `tridoa_network`.
    """

    def __init__(
        self,
        config: Config,
        first: Settings,
        network: Network,
        *,
        network_clocks: int,
        build_id: int,
    ) -> None:
        self.interface = ControlStatus(
            first, build_id=build_id, cost=bin_cost(first, network_clocks)
        )
        self.tuner = DownConverter(config) if config.tuner.decimation > 1 else None
        self.spectrum = FrontEnd(config.tuned)
        self.detection = Detector(config.tuned)
        self.processor = Processor(config.tuned, network)
        self.blocks = {k: v for k, v in vars(self).items() if isinstance(v, Block)}
        super().__init__({"aclk": In(1), "aresetn": In(1), **ports(first.address_map.address_bits)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = ClockDomain(local=True)
        m.d.comb += [ClockSignal().eq(self.aclk), ResetSignal().eq(~self.aresetn)]
        for name, block in self.blocks.items():
            m.submodules[name] = block
        self._ports(m)
        self._data_path(m)
        self._oversight(m)
        self._network(m)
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
            "commit": (self.spectrum.record.start, used),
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
        connect(m, self.spectrum.record, detection.record)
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
            interface.start.eq(spectrum.record.start),
            interface.summary.eq(spectrum.record.summary),
            interface.busy.eq(detection.record.busy),
            interface.tallies.frames.eq(spectrum.frames),
            interface.tallies.clipped_frames.eq(spectrum.clipped_frames),
            interface.tallies.overruns.eq(spectrum.overruns),
            interface.tallies.dropped_records.eq(detection.dropped_records),
        ]

    def _network(self, m: Module) -> None:
        link = self.processor.network
        results = {}
        for i in range(len(link.outputs)):
            results[f"o_result_{i}"] = link.outputs.as_value().word_select(i, len(link.outputs[i]))
            results[f"o_result_{i}_ap_vld"] = link.outputs_valid[i]
        m.submodules.network = Instance(
            "tridoa_network",
            i_ap_clk=ClockSignal(),
            i_ap_rst=ResetSignal(),
            i_ap_start=link.start,
            i_features=link.features.as_value(),
            i_features_ap_vld=link.start,
            o_ap_ready=link.ready,
            o_ap_done=link.done,
            o_ap_idle=Signal(name="network_idle"),
            **results,
        )
