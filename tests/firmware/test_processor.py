"""The processor's hardware against its interpreter, round stand-ins for each kind of network."""

from itertools import count

import numpy as np
import pytest
from amaranth.sim import Simulator

from tridoa import Config, Settings
from tridoa.estimator.job import LEADING_WORDS
from tridoa.firmware import timing
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.detection.job_builder import JobBuilder
from tridoa.firmware.network import module as network_rtl
from tridoa.firmware.processor import budget, latency
from tridoa.firmware.processor.processor import Processor
from tridoa.hls import estimate
from tridoa.network.trained import shipped
from tridoa.results.rows import RESULTS
from tridoa.sky import synthetic

NETWORK = shipped().network


def solve(config, jobs, table, layers, prompt):
    """Each job's words, the clock at which it was complete, and the most inferences in flight.

    The network is a dataflow pipeline of `layers`, each a latency and an interval. Like HLS's, it
    is ready only as its first layer ends, and gives its outputs for one clock.
    """
    processor = Processor(config, NETWORK)
    words, finished = np.zeros((len(jobs), len(RESULTS)), np.uint32), []
    flights = []

    async def feed(context):
        link = processor.jobs
        context.set(processor.prompt, prompt)
        for job in jobs.view(np.uint32).tolist():
            await context.tick().until(link.room)
            for index, word in enumerate(job):
                if index == LEADING_WORDS:  # the rest come as late as they may
                    await context.tick().repeat(JobBuilder.trailing_clocks - len(job) + index)
                context.set(link.word, index), context.set(link.data, word)
                context.set(link.write, 1), context.set(link.done, index == len(job) - 1)
                context.set(link.start, index == LEADING_WORDS - 1)
                await context.tick()
                context.set(link.write, 0), context.set(link.start, 0), context.set(link.done, 0)

    async def calibration(context):
        due = 0
        while True:
            *_, address = await context.tick().sample(processor.calibration.address)
            context.set(processor.calibration.word, due)
            due = table[address % len(table)]

    async def network(context):
        link, width = processor.network, NETWORK.input_format.width
        free, ready, due = [0] * len(layers), -1, {}
        for clock in count():
            *_, start, features = await context.tick().sample(link.start, link.features)
            if start and clock > ready:
                held, ready, time = features, clock + layers[0][1] - 1, clock
                for index, (clocks, interval) in enumerate(layers):
                    time = max(time, free[index])
                    free[index], time = time + interval, time + clocks
                codes = np.array([list(features)]) << 64 - width >> 64 - width
                due[time] = NETWORK.predict(codes)[0].tolist()
                flights.append(len(due))
            assert clock > ready or (start and features == held)
            outputs = due.pop(clock + 1, None)
            context.set(link.ready, clock + 1 == ready)
            context.set(link.done, bool(outputs))
            context.set(link.outputs_valid, -bool(outputs))
            context.set(link.outputs, outputs or [0] * NETWORK.outputs)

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
    return processor, words, finished, max(flights)


def open_rtl(config, late_clocks=0):
    return [(network_rtl.latency_clocks(NETWORK, config.hls) + late_clocks, 2)]


def project(config):
    layers = estimate.of(NETWORK, config.hls).layers
    return [(layer.latency_clocks, layer.interval_clocks) for layer in layers]


SLOW = {"hls": {"reuse_factor": (192, 256, 96), "multipliers": 8}}
# Scheduled for 1,416 clocks. No such factors are legal here, but only their sum counts.
LONG = {"hls": {"reuse_factor": (460, 460, 460), "multipliers": 8}}


@pytest.mark.parametrize(
    ("tables", "network", "prompt", "sources", "in_flight"),
    [
        ({}, open_rtl, True, 3, 1),
        ({"core": {"max_sources": 2}}, lambda config: open_rtl(config, 900), False, 2, 1),
        (SLOW, project, False, 3, 2),
        (LONG, open_rtl, False, 4, 1),
        (LONG, open_rtl, True, 7, 1),
        (LONG, lambda config: [(500, 500)] * 3, False, 7, 3),
    ],
    ids=["open RTL", "late", "HLS project", "early", "no extra periods", "late, three in flight"],
)
def test_the_hardware_equals_the_interpreter_and_keeps_its_pace(
    tables, network, prompt, sources, in_flight
):
    rng, config = np.random.default_rng(1), Config().replace(**tables)
    waves = synthetic.draw(rng, sources)
    counts = synthetic.digitise(synthetic.render(rng, waves, 4096, noise=20))
    settings, layers = Settings.for_host(config), network(config)
    model = Model(settings, NETWORK)
    found = model.sources(counts)[0]
    processor, words, finished, flown = solve(
        config, found.jobs, settings.calibration_words(), layers, prompt
    )

    expected = dict(model.processor_traces(found))["processor"].rows[:, 0]
    assert words.ravel().tolist() == expected.tolist()
    assert len(finished) == sources and flown == in_flight
    period, [(own, _)] = processor.plan.pace.period_clocks, open_rtl(config)
    latencies, intervals = zip(*layers, strict=True)
    late = timing.lateness(config, own, sum(latencies), max(intervals))
    assert all(np.diff(finished) >= period)
    assert finished[-1] - finished[0] <= (sources - 1) * (period + late)
    if not late:
        claimed = latency.job_clocks(processor.plan, vendor=not prompt)
        assert finished[0] - LEADING_WORDS == pytest.approx(claimed, abs=2)


def test_the_default_core_has_no_queue_and_waits_only_for_its_own_network():
    clocks = network_rtl.latency_clocks(NETWORK, Config().hls)
    built = budget.of(Config(), clocks)
    assert (built.units, built.awaited_clocks, built.queued) == (2, clocks, False)
    assert estimate.of(NETWORK, Config().hls).latency_clocks <= clocks
