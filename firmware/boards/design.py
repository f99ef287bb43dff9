"""`tridoa_board`: all that a board holds bar its PLL and pads, in vendor-neutral Verilog."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Instance, Module, ResetSignal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect

from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.firmware.boards.adc import Adc, pin_layout
from tridoa.firmware.boards.buffer import Buffer
from tridoa.firmware.boards.controls import Controls
from tridoa.firmware.boards.injector import SampleInjector
from tridoa.firmware.boards.leds import LEDS, Leds
from tridoa.firmware.boards.packets import Packer, Unpacker
from tridoa.firmware.boards.protocol import AddressSpace, Source
from tridoa.firmware.boards.server import Server
from tridoa.firmware.boards.tones import Tones
from tridoa.firmware.boards.uart import UartReceiver, UartTransmitter
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage
from tridoa.firmware.interface.control_status import ports
from tridoa.firmware.packaging.crossings import synchronised

NAME = "tridoa_board"


class Design(Block):
    """The core, three sources of samples for it, and a serial port for registers and records.

    clock, locked   in   1 each               the core's clock, and whether its PLL has settled
    adc_clock, adc  in   1, 3 x adc_bits + 1  the ADC's own clock, and its registered pins
    rx              in   1                    the serial port
    tx, leds        out  1, 8                 the serial port, and see Leds
    """

    def __init__(
        self, config: Config, *, address_bits: int, clock_hz: int, bit_clocks: int, slots: int
    ) -> None:
        instrument = config.instrument
        self.address_bits = address_bits
        self.receiver, self.transmitter = UartReceiver(bit_clocks), UartTransmitter(bit_clocks)
        self.unpacker, self.packer, self.server = Unpacker(), Packer(), Server()
        self.controls = Controls(
            clock_hz=clock_hz, sample_rate_hz=instrument.sample_rate_hz, slots=slots
        )
        self.tones, self.crossing, self.injector = (
            Tones(config),
            Adc(instrument),
            SampleInjector(),
        )
        self.buffer, self.led_driver = Buffer(slots), Leds()
        self.blocks = {k: v for k, v in vars(self).items() if isinstance(v, Block)}
        super().__init__(
            {
                **dict.fromkeys(("clock", "locked", "adc_clock", "rx"), In(1)),
                "adc": In(pin_layout(instrument.adc_bits)),
                "tx": Out(1),
                "leds": Out(LEDS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = ClockDomain(local=True)
        m.domains.adc = ClockDomain(local=True, reset_less=True)
        unsettled = stage(m, ~synchronised(m, "sync", self.locked, "locked"))
        m.d.comb += [
            ClockSignal().eq(self.clock),
            ResetSignal().eq(unsettled),
            ClockSignal("adc").eq(self.adc_clock),
        ]
        for name, block in self.blocks.items():
            m.submodules[name] = block
        signature = wiring.Signature(ports(self.address_bits))
        core = signature.create(path=("core",))
        self._serial(m)
        self._registers(m, core.s_axil)
        self._samples(m, core.s_axis)
        self._records(m, core.m_axis)
        pins = {
            ("i_" if member.flow == In else "o_") + "_".join(path): signal
            for path, member, signal in signature.flatten(core)
        }
        awake = stage(m, ~self.controls.clear)
        m.submodules.core = Instance(verilog.TOP, i_aclk=ClockSignal(), i_aresetn=awake, **pins)
        return m

    def _serial(self, m: Module) -> None:
        server = self.server
        connect(m, self.receiver.bytes, self.unpacker.bytes)
        connect(m, self.unpacker.packet, server.request)
        connect(m, server.reply, self.packer.packet)
        connect(m, self.packer.bytes, self.transmitter.bytes)
        connect(m, server.spaces[AddressSpace.BOARD], self.controls.access)
        connect(m, server.spaces[AddressSpace.RECORDS], self.buffer.access)
        connect(m, server.spaces[AddressSpace.SAMPLES], self.injector.access)
        m.d.comb += [
            self.receiver.line.eq(self.rx),
            self.tx.eq(self.transmitter.line),
            server.session.eq(self.controls.session),
        ]

    def _registers(self, m: Module, bus: Any) -> None:
        """The server as the master of the core's AXI4-Lite. The host reads `refusal` itself."""
        access = self.server.spaces[AddressSpace.CORE]
        for valid, ready, wanted in (
            (bus.awvalid, bus.awready, access.writing),
            (bus.wvalid, bus.wready, access.writing),
            (bus.arvalid, bus.arready, ~access.writing),
        ):
            m.d.sync += valid.eq(valid & ~ready | access.start & wanted)
        m.d.comb += [address.eq(access.address << 2) for address in (bus.awaddr, bus.araddr)]
        m.d.comb += [
            bus.wdata.eq(access.word),
            Cat(bus.wstrb, bus.bready, bus.rready).eq(-1),
            access.done.eq(bus.bvalid | bus.rvalid),
            access.answer.eq(bus.rdata),
        ]

    def _samples(self, m: Module, stream: Any) -> None:
        controls = self.controls
        sources = {Source.TONES: self.tones, Source.ADC: self.crossing, Source.HOST: self.injector}
        with m.Switch(controls.session.source):
            for source, block in sources.items():
                with m.Case(int(source)):
                    m.d.sync += Cat(stream.tdata, stream.tuser).eq(block.samples.payload)
                    m.d.sync += stream.tvalid.eq(block.samples.valid & controls.running)
        m.d.comb += [block.tick.eq(controls.tick) for block in sources.values()]
        m.d.comb += [
            self.crossing.pins.eq(self.adc),
            self.injector.clear.eq(controls.clear),
            controls.adc_sample.eq(self.crossing.samples.valid),
            controls.adc_gap.eq(self.crossing.gap),
            self.led_driver.adc_sample.eq(self.crossing.samples.valid),
            self.led_driver.built_in.eq(controls.session.source == Source.TONES),
        ]

    def _records(self, m: Module, stream: Any) -> None:
        controls, buffer = self.controls, self.buffer
        beat = stage(m, stream.tdata)
        beat_valid = delay_strobe(m, stream.tvalid)
        for block in (buffer, self.led_driver):
            m.d.comb += [block.beats.payload.eq(beat), block.beats.valid.eq(beat_valid)]
            m.d.comb += block.clear.eq(controls.clear)
        m.d.comb += [
            stream.tready.eq(1),
            buffer.released.eq(controls.released),
            controls.stored.eq(buffer.stored),
            controls.dropped.eq(buffer.dropped),
            self.leds.eq(self.led_driver.lit),
        ]
