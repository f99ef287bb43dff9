"""A network between two AXI4-Streams, for a DMA, and the C header that packs its vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from amaranth import C, Cat, ClockDomain, ClockSignal, Instance, Module, Mux, ResetSignal, Signal
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out, Signature

from tridoa.config.hls import Hls
from tridoa.firmware.hdl import writer
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.network.module import latency_clocks, multipliers
from tridoa.firmware.packaging.rendering import render
from tridoa.network.fixed_point import Format
from tridoa.network.integer import Network

WIDTHS = (32, 64, 128, 256, 512, 1024)  # of tdata
_QUEUE_CLOCKS = 3  # from a result to a free place in the queue


@dataclass(frozen=True)
class Packing:
    """A vector in memory: each code in the narrowest C integer, then padding to whole beats."""

    size: int
    format: Format
    stream_bits: int

    @classmethod
    def both(cls, network: Network, stream_bits: int) -> tuple[Packing, Packing]:
        """Of a network's inputs, and of its outputs."""
        inputs = cls(network.inputs, network.input_format, stream_bits)
        return inputs, cls(network.outputs, network.output_format, stream_bits)

    @property
    def slot_bits(self) -> int:
        return next(bits for bits in (8, 16, 32, 64) if bits >= self.format.width)

    @property
    def beats(self) -> int:
        return -(-self.size * self.slot_bits // self.stream_bits)

    @property
    def slots(self) -> int:
        return self.beats * self.stream_bits // self.slot_bits


class NetworkStream(Block):
    """Gathers beats into vectors for the module `name`, and sends each result as beats.

    A network cannot be stalled, so it is started only when its result has a place in the queue.

    aclk, aresetn  in   1  the clock, and a synchronous reset that is active low
    s_axis         in      tdata (`stream_bits`), tvalid, tready and tlast, which ends a batch
    m_axis         out     the same and tkeep, all ones; tlast ends the batch's last result
    short_packet   out  1  until a reset: tlast came in mid-vector, and zeros made up the rest
    """

    def __init__(self, network: Network, name: str, config: Hls, stream_bits: int) -> None:
        self.name = name
        self.given, self.sent = Packing.both(network, stream_bits)
        in_flight = len(network.layers)  # as in HLS's dataflow
        if multipliers(network, config) == 0:
            in_flight = latency_clocks(network, config) // max(self.given.beats, self.sent.beats)
        self.depth = in_flight + _QUEUE_CLOCKS
        stream = {"tdata": Out(stream_bits), "tvalid": Out(1), "tready": In(1), "tlast": Out(1)}
        super().__init__(
            {
                "aclk": In(1),
                "aresetn": In(1),
                "s_axis": In(Signature(stream)),
                "m_axis": Out(Signature(stream | {"tkeep": Out(stream_bits // 8)})),
                "short_packet": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = ClockDomain(local=True)
        m.d.comb += [ClockSignal().eq(self.aclk), ResetSignal().eq(~self.aresetn)]
        form = self.sent.format
        m.submodules.lasts = lasts = SyncFIFO(width=1, depth=self.depth)
        m.submodules.results = results = SyncFIFO(
            width=self.sent.size * form.width, depth=self.depth
        )
        start, ready = Signal(name="start"), Signal(name="ready")
        features, full, last = self._gather(m, lasts.w_en)
        m.d.comb += [
            start.eq(full & lasts.w_rdy),
            lasts.w_en.eq(start & ready),
            lasts.w_data.eq(last),
        ]
        pins = {"i_ap_clk": self.aclk, "i_ap_rst": ~self.aresetn, "i_features": features}
        pins |= {"i_ap_start": start, "i_features_ap_vld": start, "o_ap_ready": ready}
        pins |= {"o_ap_done": results.w_en, "o_ap_idle": Signal(name="idle")}
        outputs = []
        for index in range(self.sent.size):  # HLS may give an output before ap_done
            name = f"result_{index}"
            result, valid = Signal(form.width, name=name), Signal(name=f"{name}_valid")
            held = Signal(form.width, name=f"{name}_held", reset_less=True)
            pins |= {f"o_{name}": result, f"o_{name}_ap_vld": valid}
            with m.If(valid):
                m.d.sync += held.eq(result)
            outputs.append(Mux(valid, result, held))
        m.d.comb += results.w_data.eq(Cat(outputs))
        m.submodules.network = Instance(self.name, **pins)
        self._send(m, results, lasts)
        return m

    def _gather(self, m: Module, taken: Any) -> tuple[Any, Any, Any]:
        """The vector, whether it is complete, and whether it ends a batch."""
        source, given = self.s_axis, self.given
        width, per_beat = given.format.width, given.slots // given.beats
        beat = Signal(range(max(given.beats, 2)), name="beat_in")
        full, last = Signal(name="full"), Signal(name="last")
        codes = [source.tdata[i * given.slot_bits :][:width] for i in range(per_beat)]
        words = [
            Signal(per_beat * width, name=f"word_{index}", reset_less=True)
            for index in range(given.beats)
        ]
        m.d.comb += source.tready.eq(~full | taken)
        with m.If(taken):
            m.d.sync += full.eq(0)
        with m.If(source.tvalid & source.tready):
            m.d.sync += beat.eq(beat + 1)
            for index, word in enumerate(words):
                with m.If(beat == index):
                    m.d.sync += word.eq(Cat(codes))
                with m.Elif(beat == 0):
                    m.d.sync += word.eq(0)
            with m.If(source.tlast | (beat == given.beats - 1)):
                m.d.sync += [beat.eq(0), full.eq(1), last.eq(source.tlast)]
            with m.If(source.tlast & (beat != given.beats - 1)):
                m.d.sync += self.short_packet.eq(1)
        return Cat(words)[: given.size * width], full, last

    def _send(self, m: Module, results: Any, lasts: Any) -> None:
        sink, sent = self.m_axis, self.sent
        beat = Signal(range(max(sent.beats, 2)), name="beat_out")
        slots = Signal(sent.beats * sent.stream_bits, name="slots")
        width, spare = sent.format.width, sent.slot_bits - sent.format.width
        codes = (results.r_data[index * width :][:width] for index in range(sent.size))
        extended = (Cat(c, (c[-1] if sent.format.signed else C(0)).replicate(spare)) for c in codes)
        m.d.comb += slots.eq(Cat(extended))
        passing, ending = sink.tvalid & sink.tready, beat == sent.beats - 1
        m.d.comb += [
            sink.tvalid.eq(results.r_rdy & lasts.r_rdy),
            sink.tdata.eq(slots.word_select(beat, sent.stream_bits)),
            sink.tkeep.eq(~0),
            sink.tlast.eq(lasts.r_data & ending),
            results.r_en.eq(passing & ending),
            lasts.r_en.eq(passing & ending),
        ]
        with m.If(passing):
            m.d.sync += beat.eq(Mux(ending, 0, beat + 1))


def sources(network: Network, name: str, config: Hls, stream_bits: int) -> dict[str, str]:
    """`NAME_axis.v` and `NAME_axis.h`."""
    top = NetworkStream(network, name, config, stream_bits)
    heading = f"// Generated by tridoa: {name} on AXI4-Stream. {name}_axis.h packs its vectors.\n"
    return {
        f"{name}_axis.v": heading + writer.convert(top, f"{name}_axis"),
        f"{name}_axis.h": render("network_axis.h", name=name, given=top.given, sent=top.sent),
    }
