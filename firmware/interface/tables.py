"""The bin and calibration tables: two pages each, of which the core reads one."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import log2
from tridoa.firmware.hdl.checks import check_parity
from tridoa.firmware.hdl.memories import parity_words
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, ram, read, stage, write
from tridoa.firmware.registers import TableWindow


def window_link(address_bits: int) -> Any:
    """The bus's way into a table. `inside` and `page` follow a clock after `address`.

    `answer` comes READ_CLOCKS after it.
    """
    return wiring.Signature(
        {
            "address": Out(address_bits),
            "word": Out(32),
            "parity": Out(1),  # of the word, from a clock after it
            "write": Out(1),
            "inside": In(1),
            "page": In(1),
            "answer": In(32),
        }
    )


class PagedTable(Block):
    """A memory that the core reads at one port, and the bus reads and writes at the other.

    Both pages start as `first`.

    bus      in   32              the bus's window
    address  in   log2 words + 1  the core's, with the page in its top bit
    used     in   1               with an address whose word's parity is to be checked
    word     out  width           READ_CLOCKS later
    """

    def __init__(self, table: TableWindow, width: int, address_bits: int, first: list[int]) -> None:
        self.table, self.first = table, first + [0] * (table.words - len(first))
        super().__init__(
            {
                "bus": In(window_link(address_bits)),
                "address": In(range(2 * table.words)),
                "used": In(1),
                "word": Out(width),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, table = self.bus, self.table
        width = len(self.word)
        memory = ram(m, "pages", width + 1, 2 * table.words, parity_words(self.first, width) * 2)
        entry = read(m, memory, self.address, "entry")
        check_parity(m, "entry", entry, delay_strobe(m, self.used, READ_CLOCKS))
        m.d.comb += self.word.eq(entry)

        top, page_bit = 2 + log2(table.words), log2(table.page_bytes)
        place = Cat(bus.address[2:top], bus.address[page_bit])
        m.d.sync += [
            bus.inside.eq((bus.address[page_bit + 1 :] == 1) & ~bus.address[top:page_bit].any()),
            bus.page.eq(bus.address[page_bit]),
        ]
        write(m, memory, place, Cat(bus.word[:width], bus.parity), bus.write)
        # A port that reads while it writes would need a block RAM's slowest mode.
        port = memory.read_port()
        m.d.comb += [port.addr.eq(place), port.en.eq(~bus.write)]
        m.d.comb += bus.answer.eq(stage(m, port.data[:width], name="fetched"))
        return m
