"""The memory of the spectral matrices."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, ram, read, stage, write
from tridoa.firmware.links import MATRIX, flow


def bank_link(frame_length: int) -> Any:
    """The accumulator's use of its bank. A `word` answers a `read` after Banks.read_clocks.

    Reads are two clocks apart or more. So are the sums `written`, and each holds for two.
    """
    bins = range(frame_length // 2)
    return wiring.Signature(
        {
            "read": Out(flow(bins)),
            "word": In(MATRIX),
            "written": Out(flow(data.StructLayout({"matrix": MATRIX, "bin": bins}))),
        }
    )


class Banks(Block):
    """Holds two banks of matrices: the integration that is being summed, and the one before it.

    They are halves of one RAM. Gathering takes one of its ports, on which each write slips in
    between two reads.

    gathering  in   194         the accumulator's reads and writes
    swap       in   1           one clock after an integration's last sum
    address    in   log2 N - 1  a bin of the last integration
    matrix     out  194         its sum, `read_clocks` later
    """

    read_clocks = 1 + READ_CLOCKS

    def __init__(self, frame_length: int) -> None:
        self.bins = frame_length // 2
        super().__init__(
            {
                "gathering": In(bank_link(frame_length)),
                "swap": In(1),
                "address": In(range(self.bins)),
                "matrix": Out(MATRIX),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        reads, written = self.gathering.read, self.gathering.written
        bank = Signal()
        with m.If(self.swap):
            m.d.sync += bank.eq(~bank)
        watch(m, "bank", bank, unless=self.swap)
        memory = ram(m, "sums", MATRIX.size, 2 * self.bins)

        put_off = delay_strobe(m, written.valid & reads.valid)
        writing = delay_strobe(m, (written.valid & ~reads.valid) | put_off)
        place = stage(m, Cat(Mux(reads.valid, reads.payload, written.payload.bin), bank))
        new_sum = stage(m, written.payload.matrix)
        write(m, memory, place, new_sum, writing)
        port = memory.read_port()
        m.d.comb += [port.addr.eq(place), port.en.eq(~writing)]
        m.d.comb += self.gathering.word.eq(stage(m, port.data, name="old_sum"))

        wanted = stage(m, Cat(self.address, ~bank))
        m.d.comb += self.matrix.eq(read(m, memory, wanted, "finished_sum"))
        return m
