"""cocotb tests of the blocks that take a sample every clock."""

from __future__ import annotations

import numpy as np

from tridoa.estimator.decimation import MEMORY
from tridoa.firmware import links
from tridoa.firmware.formats import CHANNELS, LANE_BITS
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.spectrum.banks import Banks
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.firmware.tuner import down_converter
from tridoa.results.flags import Flag
from tridoa.sim import blocks
from tridoa.sim.blocks.testbench import BlockTestbench, block_test, packed
from tridoa.sim.harness import expect, scenes
from tridoa.sim.harness.player import Counts

LANES = [LANE_BITS] * CHANNELS
SAMPLE = [*LANES, links.MARK_BITS]
FLUSH_CLOCKS = 200


def _frames(testbench: BlockTestbench, count: int) -> Counts:
    """Tones, and last a frame that jumps between the rails."""
    config = testbench.rig.config
    rails = scenes.extremes(testbench.rng, config.core.frame_length, config.instrument.rails)
    tones = testbench.crowd(count - 1)[: (count - 1) * config.core.frame_length]
    return np.concatenate([tones, rails[-config.core.frame_length :]])


@block_test
async def block_tuner(testbench: BlockTestbench) -> None:
    """Full-scale noise with gaps and marks, and then a fresh start on another frequency."""
    config, seen = blocks.tuned(testbench.job.config), testbench.probe("tuner")
    (low, high), rows = config.instrument.rails, []
    for fresh, tuning in enumerate((config.tuning, -1234567)):
        length = (MEMORY + 16) // 4 * 4 * config.tuner.decimation
        counts = testbench.rng.integers(low + 1, high, (length, CHANNELS), np.int16)
        marks = np.zeros(length, np.uint8)
        marks[3], counts[-9, 1] = Flag.GAP, high
        rows.append(np.column_stack(down_converter.model(config, tuning, counts, marks)))
        first, *others = packed(np.column_stack([counts, marks]), SAMPLE)
        testbench.set(tuning=tuning % 2**32, fresh=fresh)
        await testbench.send("samples", [first])
        testbench.set(fresh=0)
        await testbench.send("samples", others)
    await testbench.tick(FLUSH_CLOCKS)
    table = np.concatenate(rows)
    seen.check("tuner", Trace(("x", "y", "z", "marks"), SAMPLE, table, np.zeros(len(table), int)))


@block_test
async def block_window(testbench: BlockTestbench) -> None:
    """Two frames with gaps."""
    counts, seen = _frames(testbench, 2), testbench.watch("o_valid", "o_payload")
    await testbench.send("i", packed(counts, LANES))
    await testbench.tick(FLUSH_CLOCKS)
    seen.check("window", dict(IntegerSpectra(testbench.rig.config, 1).traces(counts))["window"])


@block_test
async def block_fft(testbench: BlockTestbench) -> None:
    """Two frames with gaps, of which the second must come out with nothing behind it."""
    traces = dict(IntegerSpectra(testbench.rig.config, 1).traces(_frames(testbench, 2)))
    seen = testbench.watch("o_valid", "o_payload")
    await testbench.send("i", packed(traces["window"].rows, traces["window"].bits))
    await testbench.tick(testbench.rig.config.core.frame_length + FLUSH_CLOCKS)
    seen.check("fft", traces["fft"])


@block_test
async def block_spectrum(testbench: BlockTestbench) -> None:
    """Three averages with gaps. The reader stalls over the second, and keeps the first intact."""
    length, average = testbench.rig.config.core.frame_length, 2
    counts, spectra = _frames(testbench, 3 * average), IntegerSpectra(testbench.rig.config, average)
    marks = np.zeros(len(counts), np.uint8)
    marks[average * length - 1] = Flag.GAP
    sums = dict(spectra.traces(counts))["accumulator"]
    matrices = np.reshape(packed(sums.rows[:, :-1], sums.bits[:-1]), (3, average, -1))[:, -1]
    faults = np.concatenate([found for *_, found in spectra.integrations(counts, marks)])
    written, skipped = testbench.probe("accumulator"), testbench.watch("overruns", "overruns")
    started = testbench.watch("integration_start", "integration_start")
    testbench.set(average=average)
    samples = np.reshape(np.array(packed(np.column_stack([counts, marks]), SAMPLE)), (3, -1))
    for words, held in zip(samples.tolist(), (0, 0, 2), strict=True):
        await testbench.send("samples", words)
        await testbench.tick(length + FLUSH_CLOCKS)
        summary = links.SUMMARY.from_bits(testbench.get("integration_summary"))
        got = [summary.frame, summary.average, summary.faults]
        expect.equal("frame, average and faults", got, [held * average, average, faults[held]])
        for place in testbench.rng.integers(length // 2, size=16):
            testbench.set(integration_address=place)
            await testbench.tick(Banks.read_clocks + 1)
            due = matrices[held, place]
            expect.equal(
                f"matrix of bin {place}", hex(testbench.get("integration_matrix")), hex(due)
            )
        testbench.set(integration_busy=not skipped.words)
    written.check("accumulator", sums)
    expect.equal(
        "integrations started and skipped", [len(started.words), len(skipped.words)], [2, 1]
    )
