"""The serial link, as both its ends know it. It has 8 data bits, no parity and one stop bit.

The host asks and the board answers, one packet at a time. A packet is little-endian 32-bit words
and their CRC-32, framed as in SLIP (RFC 1055). Every request may be repeated without harm, so the
cure for any fault on the line is to ask again.
"""

from __future__ import annotations

import enum
import zlib

from amaranth.lib import data

VERSION = 1
BAUD = 3_000_000
BITS_PER_BYTE = 10  # with the start and stop bits
END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
ADDRESS_BITS = 24
PACE_BITS = 32
MOST_WRITTEN = 1023  # words in a request; with its CRC they fill a RAM
MOST_READ = 8192


class AddressSpace(enum.IntEnum):
    """What an address, which counts words, is an address of."""

    CORE = 0  # its registers and tables
    BOARD = 1  # `BoardRegister`
    RECORDS = 2  # all that have been stored, end to end
    SAMPLES = 3  # likewise; a word is taken only if it is the next, so none is taken twice


class Source(enum.IntEnum):
    """Where the core's samples come from."""

    TONES = 0
    ADC = 1
    HOST = 2


class BoardRegister(enum.IntEnum):
    """The board's own. Counters wrap."""

    VERSION = 0
    CLOCK_HZ = 1  # of the core
    CAPACITY = 2  # records that can wait for the host
    CLOCKS = 3  # counted since power came on
    ADC_SAMPLES = 4  # likewise, as at the last read of CLOCKS
    STORED = 5  # records, in whole integrations
    DROPPED = 6  # records of the averages that found no room
    ADC_GAPS = 7  # times that samples were lost
    SESSION = 8  # writing it resets the core, the three counters above, RUNNING and RELEASED
    PACE = 9  # samples a clock from the tones or the host, in 2^-PACE_BITS
    RUNNING = 10  # 1 lets samples through
    RELEASED = 11  # records that the host has, and the board may forget


# The first words of a request. A write's words follow.
REQUEST = data.StructLayout(
    {"address": ADDRESS_BITS, "space": 2, "writing": 1, "_": 5, "count": 16, "tag": 16}
)
# The source changes only with the session, and every reply names both. So the host knows whose
# records it has, and whether the board has lost power: that sets the session to 0.
SESSION = data.StructLayout({"number": 14, "source": 2})
# The first word of a reply. A read's words follow. A damaged request gets a reply with no CRC.
REPLY = data.StructLayout({"tag": 16, "session": SESSION})
SAMPLE_WORDS = 2  # x, y, z and the marks, 16 bits each


def framed(body: bytes) -> bytes:
    """A packet. Each END is doubled, so that losing one costs no time-out."""
    body += zlib.crc32(body).to_bytes(4, "little")
    body = body.replace(bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE]))
    ends = bytes([END, END])
    return ends + body.replace(bytes([END]), bytes([ESCAPE, ESCAPED_END])) + ends


def unframed(packet: bytes) -> bytes | None:
    """The body of what lay between two ENDs, or None if it is damaged."""
    body = packet.replace(bytes([ESCAPE, ESCAPED_END]), bytes([END]))
    body = body.replace(bytes([ESCAPE, ESCAPED_ESCAPE]), bytes([ESCAPE]))
    body, check = body[:-4], body[-4:]
    return body if body and check == zlib.crc32(body).to_bytes(4, "little") else None
