"""The detection's hardware against its integer model, and against the clocks that it claims."""

from collections import defaultdict, deque

import numpy as np
from amaranth.sim import Simulator

from tridoa import Config, Settings
from tridoa.estimator.job import FLOAT_WORDS
from tridoa.firmware.detection.detector import Detector, clocks
from tridoa.firmware.detection.integer import IntegerDetector
from tridoa.firmware.formats import MANTISSA_BITS
from tridoa.firmware.hdl.staging import READ_CLOCKS
from tridoa.firmware.spectrum.accumulator import Accumulator
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.firmware.spectrum.sequencer import Sequencer


def record_of(config, tones, noise, seed):
    """The settings and matrices of one record with these (bin, amplitude) tones."""
    rng, settings = np.random.default_rng(seed), Settings.for_host(config)
    length = config.core.frame_length
    turns = np.arange(length * settings.average)[:, None] / length
    samples = noise * rng.standard_normal((len(turns), 3)) + [9, -4, 2]
    for place, amplitude in tones:
        samples += amplitude * np.cos(2 * np.pi * (place * turns + rng.random(3)))
    spectra = IntegerSpectra(config, settings.average)
    mantissa, exponent, _ = next(spectra.integrations(np.rint(samples).astype(np.int16)))
    return settings, mantissa, exponent


def packed(rows, bits):
    shifts = np.cumsum([0, *bits[:-1]]).tolist()
    return [
        sum(
            value % 2**width << shift for value, width, shift in zip(row, bits, shifts, strict=True)
        )
        for row in rows.tolist()
    ]


def run(records, stall=lambda clock: False, full=lambda clock: False):
    """Each record's events: {name: [(clocks since its last `written`, word)]}.

    The next record is written while this one is read, and ends as soon as the Detector is idle.
    """
    config = records[0][0].config
    detector, bins = Detector(config), config.core.frame_length // 2
    link, events = detector.integration, [defaultdict(list) for _ in records]
    order = [int(f"{k:0{bins.bit_length() - 1}b}"[::-1], 2) for k in range(bins)]
    words = [
        packed(np.vstack([mantissa[0], exponent]).T, [MANTISSA_BITS] * 9 + [8])
        for _, mantissa, exponent in records
    ]
    probes = detector.probes() | {"dropped": (detector.dropped_records, 0), "busy": (link.busy, 0)}
    probes["tags"] = (detector.tags.valid, detector.tags.payload.as_value())
    probes["band"] = (detector.jobs.start, detector.jobs.band)
    state = {"record": 0, "clock": 0, "ended": 0}

    async def write(context):
        for number, (settings, *_) in enumerate(records):
            for k in order:
                while k == order[-1] and context.get(link.busy):
                    await context.tick().repeat(2)
                await context.tick()
                context.set(link.written.payload.matrix.as_value(), words[number][k])
                context.set(link.written.payload.bin, k), context.set(link.written.valid, 1)
                await context.tick()
                context.set(link.written.valid, 0)
            state.update(record=number, ended=state["clock"])
            await context.tick().repeat(Sequencer.latency_clocks - 1)
            context.set(link.summary.average, settings.average), context.set(link.start, 1)
            await context.tick()
            context.set(link.start, 0)
            values = dict(zip(FLOAT_WORDS, settings.floats.view(np.uint32).tolist(), strict=True))
            values |= {n: int(getattr(settings, n)) for n in ("every_bin", "low_bin", "high_bin")}
            context.set(detector.settings, values | {"threshold": settings.threshold_code})
        await context.tick().repeat(2)
        await context.tick().until(~link.busy)

    async def serve(context):
        matrices, entries = (
            deque([0] * (Accumulator.read_clocks - 1)),
            deque([0] * (READ_CLOCKS - 1)),
        )
        watched = [signal for pair in probes.values() for signal in pair]
        async for _, _, address, k, *seen in context.tick().sample(
            link.address, detector.bins.address, *watched
        ):
            state["clock"] += 1
            number, clock = state["record"], state["clock"]
            assert clock - state["ended"] < 20_000, "the Detector hangs"
            for name, strobe, word in zip(probes, seen[::2], seen[1::2], strict=True):
                if strobe:
                    events[number][name].append((clock - state["ended"], word))
            settings = records[number][0]
            matrices.append(words[number][address])
            entries.append({"masked": int(settings.masked[k]), "band": k % 16})
            context.set(link.matrix.as_value(), matrices.popleft())
            context.set(detector.bins.word, entries.popleft() or {})
            context.set(detector.jobs.room, not stall(clock))
            context.set(detector.tags.full, full(clock - state["ended"]))

    simulator = Simulator(detector)
    simulator.add_clock(1e-8)
    simulator.add_process(serve)
    simulator.add_testbench(write)
    simulator.run()
    return events


def check(records, events):
    """Hold every word to the model. Returns each record's sources."""
    found = []
    for (settings, mantissa, exponent), seen in zip(records, events, strict=True):
        model = IntegerDetector(settings.config, settings)
        sources = model.find(mantissa, exponent)
        for probe, trace in model.traces(sources):
            assert [word for _, word in seen[probe]] == packed(trace.rows, trace.bits), probe
        last = np.arange(len(sources.bins)) == len(sources.bins) - 1
        tags = np.column_stack([sources.product, sources.crowded, last])
        assert [word for _, word in seen["tags"]] == packed(tags, [1, 1, 1])
        assert [word for _, word in seen["band"]] == (sources.bins % 16).tolist()
        found.append(sources)
    return found


def spare_clocks(settings, seen):
    """By how much the claims for the first job, the next ones and the record exceed the truth."""
    claim, done = clocks(settings.config, settings), [clock for clock, _ in seen["tags"]]
    starts = [clock for clock, _ in seen["band"]]
    took = (done[0], starts[0], np.median(np.diff(done)), seen["busy"][-1][0] + 1)
    return tuple(np.subtract(claim, took))


def test_records_with_changing_settings_match_the_model():
    base = Config().replace(core={"frame_length": 512, "max_sources": 4})
    hz = base.bin_hz
    whole = base.replace(instrument={"band_hz": (0, 40e6)})
    narrow = base.replace(instrument={"band_hz": (60 * hz, 110 * hz)})
    masked = {"mask_hz": [(38 * hz, 42 * hz)], "average": 3, "threshold": 2.5}
    comb = [(20.3 + 8.2 * n, 300 + 20 * n) for n in range(12)]
    records = [
        record_of(whole, [(2.6, 900), (253.6, 70), (100.4, 3000), (109, 400)], 3, 1),
        record_of(base, [], 0, 2),
        record_of(base.replace(detection={"average": 19}), comb, 5, 3),
        record_of(base.replace(detection=masked), [(40, 4000), (135.3, 2000), (80, 9)], 2, 4),
        record_of(narrow, [(30.2, 3000), (160.4, 3000), (100, 8), (70, 7)], 2, 5),
        record_of(base.replace(detection={"threshold": 0.25}), [(77.1, 5)], 40, 6),
        record_of(base, [(32, 700)], 0, 7),
    ]
    found = check(records, run(records, stall=lambda clock: clock % 500 < 90))
    assert found[0].bins.tolist() == [100, 3, 109, 254]
    assert [len(found[n].bins) for n in (1, 2, 6)] == [0, 4, 1]
    assert found[2].crowded.all()
    assert found[3].product.tolist() == [False, True]
    assert dict(zip(found[4].bins, found[4].product, strict=True)) == {100: True, 70: False}


def test_every_bin_passes_over_masks_and_marks_the_last():
    base = Config().replace(core={"frame_length": 256})
    hz = base.bin_hz
    base = base.replace(instrument={"band_hz": (40 * hz, 48 * hz)}, detection={"every_bin": True})
    masks = ([(41.5 * hz, 42.5 * hz), (47.2 * hz, 60 * hz)], [(0, 1e9)], [])
    records = [
        record_of(base.replace(detection={"mask_hz": mask}), [(22, 5000)], 2, 1) for mask in masks
    ]
    events = run(records)
    found = check(records, events)
    assert [sources.bins.tolist() for sources in found[:2]] == [[40, 44, 45, 46], []]
    assert found[0].product.tolist() == [False, True, True, True]
    assert spare_clocks(records[2][0], events[2])[2] == 0
    assert min(spare_clocks(records[2][0], events[2])) >= 0


def test_more_sources_than_the_list_holds_come_in_order():
    config = Config().replace(core={"frame_length": 512, "max_sources": 17})
    settings, mantissa, exponent = record_of(
        config, [(12 + 9.5 * n, 200 + 30 * (n % 3)) for n in range(18)], 3, 1
    )
    mantissa[..., 100:180], exponent[:, 100:180] = mantissa[..., 20:100], exponent[:, 20:100]
    # The first has equal peaks on both sides of a rescan, and leaves some in the list.
    few = [(12 + 20 * n, 200) for n in range(9)]
    records = [(settings, mantissa, exponent), record_of(config, few, 3, 2)]
    events = run(records)
    found = check(records, events)
    assert [(len(sources.bins), sources.crowded[0]) for sources in found] == [(17, 1), (9, 0)]
    assert min(spare_clocks(settings, events[0])) >= 0


def test_peaks_in_consecutive_cells_are_ranked():
    config = Config().replace(core={"frame_length": 256}, instrument={"band_hz": (0, 40e6)})
    rng, records = np.random.default_rng(5), []
    for _ in range(3):
        mantissa, exponent = np.zeros((1, 9, 128), np.int32), np.zeros((1, 128), np.int32)
        mantissa[0, 0] = 2000
        for first in (12, 52, 92):  # five bins apart, so each in the next cell
            mantissa[0, 0, first : first + 16 : 5] = rng.integers(8, 12, 4) * 10_000
        records.append((Settings.for_host(config), mantissa, exponent))
    assert [len(sources.bins) for sources in check(records, run(records))] == [8] * 3


def test_the_strongest_line_starts_its_job_before_the_scan_unless_it_is_masked():
    tones = [(100.4 + 170 * n, 500) for n in range(8)]
    masked = Config().replace(detection={"mask_hz": [(3.4e6, 3.7e6)]})
    records = [record_of(config, [(181, 900), *tones], 5, 1) for config in (masked, Config())]
    events = run(records)
    assert [181 in sources.bins for sources in check(records, events)] == [False, True]
    assert spare_clocks(records[0][0], events[0]) == (0, 0, 0, 0)
    assert min(spare_clocks(records[1][0], events[1])) >= 0
    assert events[1]["band"][0][0] < 100 < events[0]["band"][0][0] < 550
    assert clocks(Config(), records[0][0]).per_source <= 380


def test_a_peak_beside_the_offset_may_outrank_the_strongest_line():
    config = Config().replace(core={"frame_length": 256}, instrument={"band_hz": (0, 40e6)})
    records = [record_of(config, [(5, 3000), (60, 500)], 3, 1)]
    assert check(records, run(records))[0].bins.tolist() == [5, 60]


def test_in_long_frames_a_job_starts_with_its_tag():
    config = Config().replace(core={"frame_length": 8192}, instrument={"band_hz": (2e6, 3e6)})
    records = [record_of(config, [(230, 900), (280, 500)], 3, 1)]
    (seen,) = run(records)
    check(records, [seen])
    assert [clock for clock, _ in seen["band"]] == [clock for clock, _ in seen["tags"]]
    assert spare_clocks(records[0][0], seen)[:2] == (0, 0)


def test_a_full_packetiser_drops_whole_jobs_and_counts_them():
    config = Config().replace(core={"frame_length": 256})
    records = [record_of(config, [(20, 900), (50, 500), (80, 200)], 3, 1)]
    (seen,) = run(records, full=lambda clock: True)
    assert (len(seen["band"]), len(seen["tags"]), len(seen["dropped"])) == (0, 0, 3)
    (seen,) = run(records, full=lambda clock: clock > 160)
    assert (len(seen["tags"]), len(seen["dropped"])) == (1, 2)
    assert seen["job_builder"][-1][0] < seen["tags"][0][0]
