"""The processor's hardware against its interpreter, with a network that may be late."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from tridoa import Config, Settings
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.network import module as network_rtl
from tridoa.firmware.processor.processor import Processor
from tridoa.network.trained import shipped
from tridoa.results.rows import RESULTS
from tridoa.sky import synthetic

NETWORK = shipped().network
NETWORK_CLOCKS = network_rtl.latency_clocks(NETWORK, Config().hls)


def solve(config, jobs, table, late_clocks):
    """Each job's words, and the clocks at which the records were complete."""
    processor = Processor(config, NETWORK)
    words, finished = np.zeros((len(jobs), len(RESULTS)), np.uint32), []

    async def feed(context):
        link = processor.jobs
        for job in jobs.view(np.uint32).tolist():
            await context.tick().until(link.room)
            for index, word in enumerate(job):
                context.set(link.word, index), context.set(link.data, word)
                context.set(link.write, 1), context.set(link.done, index == len(job) - 1)
                await context.tick()
            context.set(link.write, 0), context.set(link.done, 0)

    async def calibration(context):
        due = 0
        while True:
            *_, address = await context.tick().sample(processor.calibration.address)
            context.set(processor.calibration.word, due)
            due = table[address % len(table)]

    async def network(context):
        link, width = processor.network, NETWORK.input_format.width
        while True:
            *_, start, features = await context.tick().sample(link.start, link.features)
            if not start:
                continue
            codes = np.array([list(features)]) << 64 - width >> 64 - width
            for _ in range(NETWORK_CLOCKS - 1 + late_clocks):
                await context.tick()
            context.set(link.outputs, NETWORK.predict(codes)[0].tolist())
            strobes = (link.ready, link.done, link.outputs_valid)  # ready as late as HLS gives it
            for level in (-1, 0):
                for strobe in strobes:
                    context.set(strobe, level)
                if level:
                    await context.tick()

    async def collect(context):
        link = processor.results
        for clock in range(20_000):
            *_, write, done, slot, field, word = await context.tick().sample(
                link.write, link.done, link.slot, link.field, link.data
            )
            if write:
                words[slot, field] = word
            if done:
                finished.append(clock)
            if len(finished) == len(jobs):
                return

    simulator = Simulator(processor)
    simulator.add_clock(1e-8)
    for bench in (feed, calibration, network):
        simulator.add_testbench(bench, background=True)
    simulator.add_testbench(collect)
    simulator.run()
    return processor, words, finished


@pytest.mark.parametrize(("sources", "units", "late_clocks"), [(8, 2, 0), (2, 1, 900)])
def test_the_hardware_equals_the_interpreter_and_keeps_its_pace(sources, units, late_clocks):
    rng, config = np.random.default_rng(1), Config().replace(core={"max_sources": sources})
    counts = synthetic.digitise(synthetic.render(rng, synthetic.draw(rng, 3), 4096, noise=20))
    settings = Settings.for_host(config)
    model = Model(settings, NETWORK)
    jobs = model.sources(counts)[0].jobs
    processor, words, finished = solve(config, jobs, settings.calibration_words(), late_clocks)

    expected = dict(model.processor_traces(model.sources(counts)[0]))["processor"].rows[:, 0]
    assert words.ravel().tolist() == expected.tolist()
    assert processor.plan.budget.units == units
    period = processor.plan.budget.period_clocks
    assert all(period <= interval <= period + late_clocks for interval in np.diff(finished))
    if not late_clocks:
        assert finished[0] - jobs.shape[1] == pytest.approx(processor.latency_clocks, abs=2)
