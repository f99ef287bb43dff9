"""The front end's hardware against its model, in Amaranth's simulator."""

import numpy as np
import pytest
from amaranth import Module, Signal, Value, signed
from amaranth.sim import Simulator

from tridoa.config import Config
from tridoa.config.instrument import Instrument
from tridoa.firmware.spectrum import monitor
from tridoa.firmware.spectrum.accumulator import Accumulator
from tridoa.firmware.spectrum.front_end import FrontEnd
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.firmware.spectrum.sequencer import Sequencer
from tridoa.results.flags import Flag


def packed(trace):
    shifts = np.cumsum([0, *trace.bits[:-1]]).astype(object)
    return list((trace.rows.astype(object) % 2 ** np.array(trace.bits, object) << shifts).sum(1))


def play(config, average, samples, gaps):
    """Each probe's words, and for each record its summary, its clocks and its matrices."""
    block, half = FrontEnd(config), config.core.frame_length // 2
    probes, records = block.probes(), []
    seen = {name: [] for name in probes}
    script = [
        row for sample, gap in zip(samples, gaps, strict=True) for row in [None] * gap + [sample]
    ]

    async def bench(sim):
        sim.set(block.average, average)
        taken, ends, written, read = 0, [], [], half + Accumulator.read_clocks
        for clock, sample in enumerate(script + [None] * (3 * half + 120)):
            sim.set(block.samples.valid, sample is not None)
            sim.set(block.samples.payload.lanes, [-1] * 3 if sample is None else sample.tolist())
            if sample is not None and (taken := taken + 1) % (2 * half * average) == 0:
                ends.append(clock)
            for name, (valid, word) in probes.items():
                if sim.get(valid):
                    seen[name].append(sim.get(Value.cast(word)))
            if sim.get(block.integration.start):
                assert (
                    clock - written[(len(records) + 1) * average * half - 1]
                    == Sequencer.latency_clocks
                )
                records.append((sim.get(block.integration.summary), clock - ends[len(records)], []))
                read = 0
            written += [clock] * sim.get(block.integration.written.valid)
            sim.set(block.integration.address, read % half)
            if 0 <= read - Accumulator.read_clocks < half:
                records[-1][2].append(sim.get(block.integration.matrix.as_value()))
            read += 1
            await sim.tick()

    simulator = Simulator(block)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return seen, records


@pytest.mark.parametrize(
    ("length", "bits", "shift", "average"), [(256, 14, 0, 2), (256, 8, 8, 1), (512, 16, 0, 3)]
)
def test_every_word_equals_the_models(length, bits, shift, average):
    config = Config().replace(
        core={"frame_length": length}, instrument={"adc_bits": bits, "adc_shift": shift}
    )
    rng, (lowest, highest) = np.random.default_rng(bits), config.instrument.rails
    count = max(average, 4 * 256 // length)
    # Levels that jump both ways, and a tone on the rails.
    levels = np.array([1e-3, 0.2, 0.01, 1e-2])[:count, None, None] * highest + (1 << shift)
    frames = rng.normal(0, 1, (count, length, 3)) * levels
    frames[-1] += 4 * highest * np.cos(np.pi / 2 * np.arange(length)[:, None] + [0.7, 2, 4])
    samples = np.clip(frames, lowest, highest).astype(np.int16).reshape(-1, 3)
    gaps = rng.integers(0, 4, len(samples)) * (rng.random(len(samples)) < 0.1)
    gaps[length : 3 * length] = 0
    gaps[[length - 1, 2 * length - 1]] = 3, 1  # the second makes reads and writes collide

    seen, records = play(config, average, samples, gaps)
    model = IntegerSpectra(config, average)
    for name, trace in model.traces(samples):
        groups = np.array(seen[name], object).reshape(-1, trace.group)
        assert list(np.sort(groups).ravel()) == packed(trace), name
    numbers = np.array([word >> sum(trace.bits[:-1]) for word in seen[name][: length // 2]])
    assert numbers[0] == 0 and (np.diff(numbers % 2) >= 0).all()

    faults = np.concatenate([found for _, _, found in model.integrations(samples)])
    sums = np.array(packed(trace), object).reshape(count, -1) % 2 ** sum(trace.bits[:-1])
    assert len(records) == len(faults) and faults[-1] and not faults[:-1].any()
    for index, (summary, clocks, matrices) in enumerate(records):
        assert (summary.frame, summary.average) == (index * average, average)
        assert summary.faults == faults[index]
        assert matrices == list(sums[(index + 1) * average - 1])
        assert length < clocks < length + 80


@pytest.mark.parametrize(("bits", "shift"), [(8, 0), (8, 8), (12, 0), (12, 2), (12, 4), (16, 0)])
def test_the_monitor_knows_each_adcs_rails(bits, shift):
    lowest, highest = Instrument(adc_bits=bits, adc_shift=shift).rails
    lane, at_rail, m = Signal(signed(16)), Signal(), Module()
    m.d.comb += at_rail.eq(monitor.at_rail(lane, lowest, highest))
    corners = np.array([0, lowest, highest, *(2 ** np.arange(16)), *(-(2 ** np.arange(16)))])
    values = np.unique((corners[:, None] + [-16, -2, -1, 0, 1, 2, 16]).astype(np.int16))

    async def bench(sim):
        for value in values.tolist():
            sim.set(lane, value)
            assert sim.get(at_rail) == (value <= lowest or value >= highest), value

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()


def test_dead_channels_are_those_of_the_model():
    config = Config().replace(core={"frame_length": 256})
    frames = np.random.default_rng(1).normal(0, 300, (5, 256, 3))
    frames[1, :, 2] = 17
    frames[2, :, 0] /= 10
    frames[3, :, 1] /= 3
    samples = frames.astype(np.int16).reshape(-1, 3)
    _, records = play(config, 1, samples, [0] * len(samples))
    ((_, _, faults),) = IntegerSpectra(config, 1).integrations(samples)
    assert [summary.faults for summary, *_ in records] == list(faults)
    assert list(faults) == [0, Flag.DEAD, Flag.DEAD, 0, 0]
