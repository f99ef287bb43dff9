from itertools import zip_longest

import numpy as np
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from tridoa.estimator.program import Op
from tridoa.firmware.processor.alu import Alu
from tridoa.firmware.processor.alu_model import LARGEST, SEEDS, SMALLEST, model_mac, model_rsqrt

SIZES = st.floats(float(SMALLEST), float(LARGEST), width=32)
NUMBERS = st.one_of(st.just(0.0), SIZES, SIZES.map(lambda x: -x))


def model(op, a, b, c):
    if op == Op.SELECT:
        return b if a < 0 else c
    return model_mac(a, b, c) if op == Op.MAC else model_rsqrt(a)


def assert_hardware_equals_model(ops, operands):
    operands = np.asarray(operands, np.float32)
    alu, results = Alu(), []

    async def bench(context):
        late = np.pad(operands, [(0, alu.latency_clocks - 1), (0, 0)]).view(np.uint32)
        late[:, 2] = np.roll(late[:, 2], alu.addend_clocks)
        for op, words in zip_longest(ops, late.tolist(), fillvalue=Op.MAC):
            context.set(alu.op, Op(op))
            for port, word in zip((alu.a, alu.b, alu.c), words, strict=True):
                context.set(port.as_value(), word)
            await context.tick()
            results.append(context.get(alu.result.as_value()))
            assert context.get(alu.parity) == results[-1].bit_count() % 2

    async def seeds(context):
        due = 0
        async for *_, row in context.tick().sample(alu.seeds.address):
            context.set(alu.seeds.word, due)
            due = int(SEEDS[row])

    simulator = Simulator(alu)
    simulator.add_process(seeds)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    expected = np.float32([model(op, *row) for op, row in zip(ops, operands, strict=True)])
    assert results[alu.latency_clocks - 1 :] == expected.view(np.uint32).tolist()


@settings(max_examples=4)
@given(st.lists(st.tuples(st.sampled_from(Op), NUMBERS, NUMBERS, NUMBERS), min_size=100))
def test_any_operands(steps):
    assert_hardware_equals_model([step[0] for step in steps], [step[1:] for step in steps])


def test_cancellation_and_rounding_ties():
    rng = np.random.default_rng(1)
    a, b = np.float32(rng.integers(-(2**13), 2**13, (2, 2000)))  # products with few bits to lose
    near = -a * b * np.float32(1 + rng.integers(-4, 5, len(a)) * 2.0**-23)
    far = np.float32(rng.integers(-3, 4, len(a)) * 2.0 ** rng.integers(-8, 52, len(a)))
    c = np.where(rng.random(len(a)) < 0.5, near, far) + np.float32(0)
    assert_hardware_equals_model([Op.MAC] * len(a), np.column_stack([a, b, c]))


@given(SIZES)
def test_the_reciprocal_root_is_good_to_nine_bits(x):
    assert abs(model_rsqrt(np.float32(x)) * np.sqrt(x) - 1) < 2**-9
