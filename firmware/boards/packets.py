"""Packets of words from bytes, and back. protocol.unframed and protocol.framed are the models."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from tridoa.firmware.boards.protocol import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.links import flow

# The last word is the CRC. A packet that begins while the reader is `busy` is not shown at all.
ARRIVING = wiring.Signature(
    {"words": Out(flow(32)), "ended": Out(1), "sound": Out(1), "busy": In(1)}
)
# A packet whose last word is `spoilt` goes without its CRC.
LEAVING = stream.Signature(data.StructLayout({"word": 32, "last": 1, "spoilt": 1}))


class Unpacker(Block):
    """Finds the packets in a stream of bytes, and checks them.

    bytes   in   8   a flow from the serial port
    packet  out  32  its words, and then whether it was sound
    """

    def __init__(self) -> None:
        super().__init__({"bytes": In(flow(8)), "packet": Out(ARRIVING)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(8).create()
        byte, packet, words = self.bytes.payload, self.packet, self.packet.words
        begun = Signal()
        ignored = Signal()
        escaped = Signal()
        place = Signal(2)
        m.d.sync += [strobe.eq(0) for strobe in (crc.valid, packet.ended, words.valid)]
        m.d.comb += crc.start.eq(~begun)
        with m.If(self.bytes.valid):
            m.d.sync += [begun.eq(byte != END), escaped.eq(byte == ESCAPE)]
            with m.If(~begun):
                m.d.sync += ignored.eq(packet.busy)
            with m.If(byte == END):
                m.d.sync += [packet.ended.eq(begun & ~ignored), place.eq(0)]
                m.d.sync += packet.sound.eq(crc.match_detected & (place == 0))
            with m.Elif(byte != ESCAPE):
                meant = Mux(escaped, Mux(byte == ESCAPED_END, END, ESCAPE), byte)
                m.d.sync += [crc.data.eq(meant), crc.valid.eq(1)]
        with m.If(crc.valid):
            m.d.sync += [
                words.payload.eq(Cat(words.payload[8:], crc.data)),
                words.valid.eq(place.all() & ~ignored),
                place.eq(place + 1),
            ]
        return m


class Packer(Block):
    """Turns words into the bytes of a packet.

    packet  in   32  its words, and its end
    bytes   out  8   a stream for the serial port
    """

    def __init__(self) -> None:
        super().__init__({"packet": In(LEAVING), "bytes": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(8).create()
        out, held = self.bytes, Signal.like(self.packet.payload, name="held")
        byte, place = held.word[:8], Signal(2, name="place")
        checked = Signal()  # the word in hand is the CRC
        m.d.comb += crc.data.eq(byte)
        with m.FSM(name="packer"):
            with m.State("word"):
                m.d.comb += self.packet.ready.eq(1)
                with m.If(self.packet.valid):
                    m.d.sync += [held.eq(self.packet.payload), checked.eq(0)]
                    m.next = "look"
            with m.State("look"):
                m.d.comb += crc.valid.eq(1)
                m.next = "plain"
                with m.If(byte.matches(END, ESCAPE)):
                    m.next = "escape"
            for state, value, following in (
                ("plain", byte, "advance"),
                ("escape", ESCAPE, "escaped"),
                ("escaped", Mux(byte == END, ESCAPED_END, ESCAPED_ESCAPE), "advance"),
                ("end", END, "second end"),
                ("second end", END, "word"),
            ):
                with m.State(state):
                    m.d.comb += [out.valid.eq(1), out.payload.eq(value)]
                    m.d.comb += crc.start.eq(state == "end")
                    with m.If(out.ready):
                        m.next = following
            with m.State("advance"):
                m.d.sync += [held.word.eq(held.word >> 8), place.eq(place + 1)]
                m.next = "look"
                with m.If(place.all()):
                    with m.If(~held.last):
                        m.next = "word"
                    with m.Elif(checked | held.spoilt):
                        m.next = "end"
                    with m.Else():
                        m.d.sync += [held.word.eq(crc.crc), checked.eq(1)]
        return m
