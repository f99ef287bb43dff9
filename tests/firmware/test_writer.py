"""Random designs: Icarus must make of their Verilog what Amaranth's simulator makes of them."""

import itertools
import operator
import random
import subprocess

import pytest
from amaranth import (
    Array,
    C,
    Cat,
    ClockDomain,
    Module,
    Mux,
    Print,
    ResetSignal,
    Shape,
    Signal,
    signed,
    unsigned,
)
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from tridoa.base import toolchain
from tridoa.firmware.hdl import writer
from tridoa.firmware.hdl.staging import stage

CLOCKS, OUTPUTS = 60, 24
BINARY = [
    getattr(operator, n)
    for n in ["add", "sub", "mul", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge"]
]
PAIR = data.StructLayout({"table": signed(3), "bins": data.ArrayLayout(2, 2)})


class Tangle(wiring.Component):
    """Every operator, target and statement, nested at random."""

    def __init__(self, seed, depth=1):
        self.rng, self.depth, count = random.Random(seed), depth, OUTPUTS if depth else 4
        ports = {f"i{n}": In(self.shape()) for n in range(6)} | {"pair": In(PAIR)}
        outputs = {f"o{n}": Out(self.shape(12)) for n in range(count)} | {"taps": Out(400)}
        super().__init__(ports | outputs)
        self.inputs = [getattr(self, name) for name in ports]
        self.outputs = [getattr(self, name) for name in outputs]

    def shape(self, most=7):
        return self.rng.choice([signed, unsigned])(self.rng.randint(1, most))

    def value(self, depth=3):
        rng = self.rng
        if depth == 0 or rng.random() < 0.1:
            return rng.choice(
                [*self.known, *self.shared[:3], C(rng.randint(-9, 9)), C(rng.getrandbits(7), 7)]
            )
        a, b = self.value(depth - 1), self.value(depth - 1)
        few, low = Cat(b)[: rng.randint(1, 3)], rng.randint(0, len(a))
        clean = a >> 0  # Amaranth's simulator leaves stray bits past the end of other values
        made = rng.choice(
            [
                *[lambda: rng.choice(BINARY[:3])(a, b), lambda: rng.choice(BINARY)(a, b)] * 3,
                lambda: rng.choice([operator.neg, operator.invert, abs])(a),
                lambda: rng.choice([a.any, a.all, a.xor, a.bool, a.as_unsigned])(),
                lambda: Cat(a, C(0, not len(a))).as_signed(),
                lambda: rng.choice([operator.lshift, operator.rshift])(a, rng.choice([few, low])),
                lambda: a[low : rng.randint(low, len(a))],
                lambda: rng.choice([Cat(a, b), a.replicate(2)]),
                lambda: Mux(self.value(1), a, b),
                lambda: rng.choice([clean.bit_select, clean.word_select])(few + 0, low % 3 + 1),
                lambda: Array([a, b, *(self.value(1) for _ in range(4))])[few] + 0,
                lambda: a.matches("".join(rng.choices("01--", k=len(a)))),
            ]
        )()
        if depth == 1 and rng.random() < 0.05:
            self.shared.append(made)
        return made[:24] if len(made) > 24 else made

    def target(self, first, second):
        rng, few = self.rng, Cat(self.value(1), C(0, 2))[:2]
        low = rng.randrange(len(first))
        whole = [first, second] * 2
        parts = [first[low:], Cat(first, second)[low:-1], first.word_select(few, 2)]
        return rng.choice([*whole, *parts, second.bit_select(few, 3), Array([first, second])[few]])

    def statements(self, m, domain, pair, depth=2):
        for _ in range(self.rng.randint(1, 2)):
            kind = self.rng.randrange(4) if depth else 0
            if kind < 2:
                m.d[domain] += self.target(*pair).eq(self.value())
            elif kind == 2:
                for branch in (m.If, m.Elif, None)[: self.rng.randint(1, 3)]:
                    with branch(Cat(self.value(2), 0)[0]) if branch else m.Else():
                        self.statements(m, domain, pair, depth - 1)
            else:
                with m.Switch(Cat(self.value(2), self.i0, self.i1, self.i2)[:3]):
                    for keys in self.rng.choice([[[0], [1, 5], [2], [7]], [["1-0"], ["--1"]]]):
                        with m.Case(*keys):
                            self.statements(m, domain, pair, 0)
                    with m.Default():
                        self.statements(m, domain, pair, 0)

    def delayed(self, m):
        """Stages of chains that branch, start from different values, and differ in resetting."""
        taps = []
        for source in (self.i0, self.i0, Cat(self.value(2), 0)[0], Cat(self.inputs)[:20]):
            resets, first = self.rng.random() < 0.5, self.rng.getrandbits(1)
            for place in range(8):
                resets ^= self.rng.random() < 0.15
                shape = Shape(len(source), self.rng.random() < 0.3 and len(source) > 1)
                stage = Signal(shape, name="stage", init=first * (place % 2), reset_less=not resets)
                m.d.sync += stage.eq(source)
                taps.append(source := stage)
        for first, keeps in itertools.product((0, 1, 1), (False, True)):
            taps.append(Signal(2, name="twin", init=first, reset_less=keeps))
            m.d.sync += taps[-1].eq(Cat(self.i1, 1, 1)[:2] | 2)
        return taps

    def rams(self, m):
        """The words of every kind of read port. Addresses are few, so that they often collide."""
        words = []
        for lanes, shares, sees, enabled in itertools.product((1, 2), *[(0, 1)] * 2, range(3)):
            bits = Cat(self.rng.sample([*Cat(self.inputs)], 10))
            memory = Memory(shape=4, depth=2, init=[5, 9])
            m.submodules += memory
            write = memory.write_port(granularity=4 // lanes)
            read = memory.read_port(transparent_for=[write] * sees)
            m.d.comb += [write.addr.eq(bits[0]), read.addr.eq(bits[1 - shares])]
            m.d.comb += [write.en.eq(bits[2 : 2 + lanes]), write.data.eq(bits[4:])]
            if enabled:
                m.d.comb += read.en.eq(~bits[2] if enabled == 1 else bits[9])
            words.append(read.data)
        return Cat(words)

    def elaborate(self, platform):
        m, self.shared = Module(), []
        self.known = [*self.inputs[:-1], self.pair.table, self.pair.bins[1]]
        words = [self.rng.getrandbits(6) for _ in range(5)] + [9] * 9
        m.submodules.reg = memory = Memory(shape=6, depth=16, init=words)
        write = memory.write_port(granularity=3)
        reads = [memory.read_port(), memory.read_port(transparent_for=[write])]
        reads.append(memory.read_port(domain="comb"))
        for port in (write.addr, write.data, write.en, reads[0].en, *(r.addr for r in reads)):
            m.d.comb += port.eq(self.value(1))
        was_reset = Signal(reset_less=True)
        m.d.sync += was_reset.eq(was_reset | ResetSignal())
        # That simulator resets a read port, which no hardware does: hide them after the reset.
        self.known += [Mux(was_reset, 0, port.data) for port in reads]
        shared = Signal(6, init=0b101101)
        m.d.comb += shared[:2].eq(self.value(1))
        m.d.sync += shared[3:5].eq(self.value(1))
        taps = self.delayed(m)
        m.d.comb += self.taps.eq(Cat(taps, Mux(was_reset, 0, self.rams(m))))
        self.known += [shared, *taps[3::8]]
        if self.depth:
            m.submodules.i0 = inner = Tangle(self.rng.random(), self.depth - 1)
            m.d.comb += [port.eq(self.value(1)) for port in inner.inputs[1:]]
            self.known += inner.outputs[:-1]
        for pair in zip(self.outputs[:-1:2], self.outputs[1::2], strict=True):
            self.statements(m, self.rng.choice(["comb", "sync"]), pair)
        return m


def simulated(seed, stimulus):
    design, seen = Tangle(seed), []
    top = Module()
    top.domains.sync = domain = ClockDomain()
    top.submodules.design = design

    async def bench(ctx):
        for word in stimulus:
            ctx.set(Cat(domain.rst, *design.inputs), word)
            seen.append(ctx.get(Cat(design.outputs)))
            await ctx.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


@pytest.mark.parametrize("seed", range(3))
def test_the_verilog_does_what_the_design_does_and_lints_clean(seed, tmp_path):
    design, rng = Tangle(seed), random.Random(seed)
    (tmp_path / "tangle.v").write_text(writer.convert(design, "tangle"))
    assert "stage_delays" in (tmp_path / "tangle.v").read_text()
    inputs, outputs = Cat(design.inputs), Cat(design.outputs)
    # It begins with all inputs at rest, which is when logic in `always @*` would stay X.
    stimulus = [0] + [rng.getrandbits(len(inputs)) << 1 | (n == 50) for n in range(CLOCKS)]
    connected = ""
    for bus, ports in (("i", inputs.parts), ("o", outputs.parts)):
        for place, port in enumerate(ports):
            connected += f", .{port.name}({bus}[{len(Cat(ports[:place]))} +: {len(port)}])"
    steps = "".join(
        f'{{i, rst}} = {len(inputs) + 1}\'d{word}; #1 $display("%h", o); clk = 1; #1 clk = 0;\n'
        for word in stimulus
    )
    (tmp_path / "bench.v").write_text(
        f"module bench; reg clk = 0, rst = 0; reg [{len(inputs) - 1}:0] i = 0;"
        f"wire [{len(outputs) - 1}:0] o; tangle dut (.clk(clk), .rst(rst){connected});"
        f"initial begin {steps} end endmodule"
    )
    subprocess.run(["iverilog", "-g2012", "bench.v", "tangle.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True).split()
    for clock, (text, expected) in enumerate(zip(printed, simulated(seed, stimulus), strict=True)):
        wrong = int(text, 16) ^ expected
        for port in design.outputs:
            assert not wrong % (1 << len(port)), f"{port.name} differs at clock {clock}"
            wrong >>= len(port)
    # Random logic compares against constants in ways that no block does.
    lint = [
        toolchain.tool("verilator"),
        "--lint-only",
        "-Wno-UNSIGNED",
        "-Wno-CMPCONST",
        "tangle.v",
    ]
    subprocess.run(lint, cwd=tmp_path, env=toolchain.environment(), check=True)


@pytest.mark.parametrize("statement", [lambda a: a.eq(a // 3), Print])
def test_what_has_no_form_is_refused(statement):
    m, a = Module(), Signal(4)
    m.d.sync += statement(a)
    with pytest.raises(NotImplementedError, match="no Verilog form"):
        writer.convert(m, "top", [a])


def test_a_pipeline_register_is_named_after_its_variable_or_else_what_it_holds():
    m, level = Module(), Signal(3)
    total = stage(m, level + 1)
    others = stage(m, level * level), stage(m, stage(m, level)), stage(m, level)
    names = [register.name for register in (total, *others)]
    assert names == ["total", "level_product_q", "level_q2", "level_q_2"]
    text = writer.convert(m, "top", [level])
    assert all(f" {name} <= " in text for name in names[:3])
    assert "assign level_q_2 = level_q;" in text
