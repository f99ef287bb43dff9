"""cocotb tests of the blocks that work on one source at a time."""

from __future__ import annotations

from functools import partial

import numpy as np

from tridoa.estimator.job import JOB_WORDS
from tridoa.firmware import links
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.detection.cells import CellStore
from tridoa.firmware.detection.integer import IntegerDetector
from tridoa.firmware.hdl.staging import READ_CLOCKS
from tridoa.firmware.interface.packetiser import context_layout
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import FIELDS, NO_SYNC, RECORD, pack
from tridoa.firmware.spectrum.banks import Banks
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.firmware.spectrum.sequencer import Sequencer
from tridoa.results.rows import RESULTS
from tridoa.sim.blocks.testbench import BlockTestbench, block_test, packed
from tridoa.sim.harness import expect, mismatch

PATIENCE = 40_000  # clocks


def _frame(testbench: BlockTestbench) -> tuple[Settings, np.ndarray]:
    counts = testbench.crowd(1)[: testbench.job.config.core.frame_length]
    return Settings.for_host(testbench.rig.plain()), counts


@block_test
async def block_detection(testbench: BlockTestbench) -> None:
    """A crowded frame whose even bins come with gaps, while the processor often has no room."""
    settings, counts = _frame(testbench)
    spectra, detector = (
        IntegerSpectra(settings.config, 1),
        IntegerDetector(settings.config, settings),
    )
    sums = dict(spectra.traces(counts))["accumulator"]
    traces = dict(detector.traces(detector.find(*next(spectra.integrations(counts))[:2])))
    seen = {name: testbench.probe(name) for name in traces}
    matrices, bins = packed(sums.rows[:, :-1], sums.bits[:-1]), settings.bin_words()
    testbench.answer(
        "integration_address", "integration_matrix", matrices.__getitem__, Banks.read_clocks
    )
    testbench.answer("bins_address", "bins_word", bins.__getitem__, READ_CLOCKS)
    testbench.stall("jobs_room", 0.1)
    testbench.set(
        settings=links.settings_layout(settings.config)
        .const(settings.register_values(page=0))
        .as_bits(),
        integration_summary=links.SUMMARY.const({"average": 1}).as_bits(),
    )
    words = packed(sums.rows, sums.bits)
    await testbench.send("integration_written", words[::2], rest_clocks=1)
    await testbench.tick(CellStore.write_clocks)
    await testbench.send("integration_written", words[1::2], rest_clocks=1, gaps=False)
    await testbench.tick(Sequencer.latency_clocks - 2)
    testbench.set(integration_start=1)
    await testbench.tick()
    testbench.set(integration_start=0)
    await testbench.until("`busy` to fall", lambda: not testbench.get("integration_busy"), PATIENCE)
    expect.at_least("sources", len(traces["detector"].rows), 1)
    for name, trace in traces.items():
        seen[name].check(name, trace)


@block_test
async def block_processor(testbench: BlockTestbench) -> None:
    """Jobs whose words come with gaps and in any order, and a network that is late at random."""
    settings, counts = _frame(testbench)
    network, model = testbench.job.trained.network, Model(settings, testbench.job.trained.network)
    sources = model.sources(counts)[0]
    traces = dict(model.processor_traces(sources))
    seen = {name: testbench.probe(name) for name in traces}
    table = settings.calibration_words()
    testbench.answer(
        "calibration_address", "calibration_word", lambda at: table[at % len(table)], READ_CLOCKS
    )
    answers = iter(packed(traces["network"].rows, traces["network"].bits))
    due = [0]

    def be_the_network() -> None:
        if testbench.get("network_start") and testbench.clock > due[0]:
            due[0] = (
                testbench.clock
                + testbench.job.network_clocks
                + int(testbench.rng.choice([0, 1, 300]))
            )
        done = testbench.clock == due[0] - 1
        testbench.set(network_ready=done, network_done=done)
        testbench.set(network_outputs_valid=done * (2**network.outputs - 1))
        testbench.set(network_outputs=next(answers) if done else 0)

    testbench.each_clock(be_the_network)
    for job, band in zip(sources.jobs.view(np.uint32), settings.band[sources.bins], strict=True):
        await testbench.until("room for a job", partial(testbench.get, "jobs_room"), PATIENCE)
        for count, word in enumerate(testbench.rng.permutation(len(job)), 1):
            await testbench.gap()
            last = count == len(JOB_WORDS)
            testbench.set(jobs_word=word, jobs_data=job[word], jobs_band=band)
            testbench.set(jobs_write=1, jobs_start=last, jobs_done=last)
            await testbench.tick()
            testbench.set(jobs_write=0, jobs_start=0, jobs_done=0)
    total = len(traces["processor"].rows)
    await testbench.until("every result", lambda: len(seen["processor"].words) == total, PATIENCE)
    for name, trace in traces.items():
        seen[name].check(name, trace)


@block_test
async def block_packetiser(testbench: BlockTestbench) -> None:
    """Random results with gaps, more than the packetiser holds, for a sink that stalls."""
    rng, count, length = testbench.rng, links.SLOTS + 16, testbench.job.config.core.frame_length
    words = rng.integers(2**32, size=(count, len(RESULTS)), dtype=np.uint32)
    context = {"frame": 2**32, "average": 1025, "faults": 8, "every_bin": 2, "epoch": 2}
    given = {
        name: rng.integers(limit, size=count)
        for name, limit in (context | dict.fromkeys(links.TAG.members, 2)).items()
    }
    results = dict(zip(RESULTS, words.view(np.float32).T, strict=True))
    expected = pack(results, frame_length=length, **given)  # type: ignore[arg-type]
    beats: list[int] = []

    def receive() -> None:
        if testbench.get("m_axis_tvalid") and testbench.get("m_axis_tready"):
            beats.append(testbench.get("m_axis_tlast") << 32 | testbench.get("m_axis_tdata"))

    testbench.each_clock(receive)
    testbench.set(packets_records=1)
    for job in range(count):
        if job == links.SLOTS:
            await testbench.tick(2)
            expect.equal("`full` with every slot taken", testbench.get("tags_full"), 1)
            testbench.stall("m_axis_tready", 0.6)
        await testbench.until("a free slot", lambda: not testbench.get("tags_full"), PATIENCE)
        own = {name: int(values[job]) for name, values in given.items()}
        stamp = {"time": own["frame"] * length, "since_sync": NO_SYNC}
        shared = {name: own.pop(name) for name in context} | {"stamp": stamp}
        testbench.set(common=context_layout(0).const(shared).as_bits(), tags_valid=1)
        testbench.set(stamp_parity=sum(word.bit_count() for word in stamp.values()) % 2)
        testbench.set(tags_payload=links.TAG.const(own).as_bits())
        await testbench.tick()
        testbench.set(tags_valid=0, results_slot=job % links.SLOTS)
        for done, field in enumerate(rng.permutation(len(RESULTS)), 1 - len(RESULTS)):
            await testbench.gap()
            testbench.set(results_field=field, results_data=words[job, field])
            testbench.set(results_write=1, results_done=not done)
            await testbench.tick()
            testbench.set(results_write=0, results_done=0)
    await testbench.until("every beat", lambda: len(beats) == count * len(FIELDS), PATIENCE)
    sent = np.array(beats, np.uint64)
    expect.equal(
        "tlast", (sent >> 32).reshape(count, -1), np.arange(1, 1 + len(FIELDS)) // len(FIELDS)
    )
    mismatch.check_records(sent.astype("<u4").view(RECORD), expected)
