"""The packed netlist is simulated beside its source, with each kind of hard block of the core.

`python -m tridoa.sim.lockstep ecp5` does the same for a whole core, which takes minutes.
"""

import json
import subprocess
from collections import Counter

import pytest
from amaranth import Cat, Module, Mux, signed
from amaranth.lib.wiring import In, Out

from tridoa.base.parts import Area
from tridoa.firmware.hdl import writer
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, ram, read, stage, write
from tridoa.firmware.spectrum.banks import Banks
from tridoa.synthesis import ecp5, fanout, gates, xilinx, yosys


class Products(Block):
    x: In(96)
    y: Out(160)

    def elaborate(self, platform):
        m = Module()
        p = Pipeline(m, self.x)
        a, b = self.x[:25].as_signed(), self.x[25:43].as_signed()
        c, d = self.x[43:67], self.x[67:84]
        chained = multiply(p, a, b, plus=multiply(p, d, b))
        assert (p.age(chained), chained.shape()) == (4, signed(44))
        memory = ram(m, "memory", 9, 2048)
        address = Cat(self.x[84:88], self.x[88].replicate(7))
        write(m, memory, address, a, self.x[89])
        word = read(m, memory, address ^ 1)
        exposed = stage(m, a[:9]) * stage(m, b[:9])  # read by more than its register
        m.d.comb += self.y.eq(Cat(chained, multiply(p, c, d), word, exposed, stage(m, exposed)))
        return m


class Memories(Block):
    """The core's own RAMs: one that reads on port A too, and one of 36 bits with contents."""

    x: In(96)
    y: Out(160)

    def elaborate(self, platform):
        m, x = Module(), self.x
        m.submodules.banks = banks = Banks(1024)
        reads, written = banks.gathering.read, banks.gathering.written
        few = [Cat(x[n : n + 2], x[n + 2].replicate(7)) for n in (0, 3, 6, 9, 12)]
        m.d.comb += [reads.payload.eq(few[0]), written.payload.bin.eq(few[1])]
        m.d.comb += [banks.address.eq(few[2]), written.payload.matrix.as_value().eq(x[20:56])]
        m.d.comb += Cat(reads.valid, written.valid, banks.swap).eq(x[90:])
        wide = ram(m, "wide", 36, 512, [0x9E3779B97 * n % 2**36 for n in range(1, 513)])
        write(m, wide, few[3], x[56:92], x[93:].all())
        words = banks.gathering.word.as_value()[:36], banks.matrix.as_value()[:36]
        m.d.comb += self.y.eq(Cat(*words, read(m, wide, few[4] ^ x[95])))
        return m


class Cleared(Block):
    """One register clears 96 others, through an inverter."""

    x: In(96)
    y: Out(160)

    def elaborate(self, platform):
        m = Module()
        running = stage(m, self.x[:3].any())
        m.d.comb += self.y.eq(stage(m, Mux(running, self.x, 0)))
        return m


BENCH = """
module bench;
  reg clk = 0;
  reg [95:0] x = 0;
  wire [159:0] y;
  top top(.clk(clk), .rst(1'b0), .x(x), .y(y));
  initial repeat (300) begin
    x = {$random, $random, $random};
    #1 clk = 1;
    #1 clk = 0;
    $display("%h", y);
  end
endmodule
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    (folder / "top.v").write_text(writer.convert(Products(), "top"))
    return folder


def simulate(work, text):
    (work / "bench").write_text(text + BENCH)
    command = ["iverilog", "-g2012", "-s", "bench", "bench"]
    subprocess.run(command, cwd=work, check=True, capture_output=True)
    return subprocess.check_output(["vvp", "a.out"], cwd=work, text=True).splitlines()[8:]


def packed(source):
    """The netlist, once it has behaved as its source does."""
    with yosys.workspace(source) as work:
        expected = simulate(work, (source / "top.v").read_text())
        netlist = ecp5.synthesise(work, "top")
        assert simulate(work, "".join(gates.ecp5_sources(work, "top").values())) == expected
    assert len(set(expected)) > 200 and "x" not in "".join(expected)
    return netlist


def modes(netlist, kind, *keys):
    cells = [cell for cell in netlist["top"]["cells"].values() if cell["type"] == kind]
    return sorted(tuple(cell["parameters"].get(key, "") for key in keys) for cell in cells)


def test_each_product_is_one_dsp48_and_no_logic(source):
    total = xilinx.synthesise(source, "top").total
    assert total == Area(lut=1, ff=total.ff, dsp=4, bram36=0.5)  # the LUT inverts the address


def test_registers_move_into_the_hard_blocks_and_change_nothing(source):
    netlist = packed(source)
    products = modes(netlist, "MULT18X18D", "REG_INPUTA_CLK", "REG_OUTPUT_CLK")
    assert products == [("CLK0", "")] + 5 * [("CLK0", "CLK0")]
    assert modes(netlist, "DP16KD", "REGMODE_B") == [("OUTREG",)]
    assert ecp5.speed_limit(netlist) == (pytest.approx(212, abs=0.1), "a block RAM")


def test_registers_move_into_a_wide_ram_and_into_port_a(tmp_path):
    (tmp_path / "top.v").write_text(writer.convert(Memories(), "top"))
    rams = modes(packed(tmp_path), "DP16KD", "DATA_WIDTH_B", "REGMODE_A", "REGMODE_B")
    assert {(int(bits, 2), *rest) for bits, *rest in rams} >= {
        (18, "OUTREG", "OUTREG"),
        (36, "OUTREG", "OUTREG"),
    }


def test_a_register_with_many_readers_is_copied_and_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(fanout, "MOST_READERS", 20)
    (tmp_path / "top.v").write_text(writer.convert(Cleared(), "top"))
    packed(tmp_path)
    with yosys.workspace(tmp_path) as work:
        ecp5.synthesise(work, "top")
        cells = json.loads((work / ecp5.NETLIST).read_text())["modules"]["top"]["cells"]
    flip_flops = [cell for cell in cells.values() if cell["type"] == fanout.FLIP_FLOP]
    cleared = Counter(cell["connections"]["LSR"][0] for cell in flip_flops)
    del cleared["0"]
    assert cleared.total() == 96 and max(cleared.values()) <= 20


@pytest.mark.parametrize(
    ("kind", "mode", "mhz"),
    [("MULT18X18D", "", 225), ("DP16KD", "NORMAL", 211), ("DP16KD", "READBEFOREWRITE", 154)],
)
def test_each_hard_block_has_its_documented_cap(kind, mode, mhz):
    cell = {"type": kind, "parameters": {"WRITEMODE_A": mode}}
    limit_mhz, _ = ecp5.speed_limit({"top": {"cells": {"block": cell}}})
    assert int(limit_mhz) == mhz
