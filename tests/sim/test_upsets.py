"""The upset campaign on a small core, and the C driver's recovery on the same simulator."""

import pickle
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tridoa import Config, Settings
from tridoa.cli import main
from tridoa.firmware import generate, records
from tridoa.firmware.bit_exact import Model
from tridoa.network.trained import DEFAULT, shipped
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job
from tridoa.sim.upsets.__main__ import passed, rows
from tridoa.sim.upsets.campaign import Campaign, Outcome
from tridoa.sim.upsets.sites import Flip
from tridoa.sky.antennas import Antennas

SMALL = Config().replace(core={"frame_length": 256, "max_sources": 1})


@pytest.fixture(scope="module")
def campaign():
    return Campaign(Job.of(SMALL, shipped()), seed=1, optimise=False)


def test_a_flip_in_each_kind_of_state_is_detected_before_it_does_harm(campaign):
    sites, clock = {site.path: site for site in campaign.sites}, campaign.draw(1)[0].clock
    chosen = {
        "interface_.calibration_table.pages": (0, 30),
        "interface_.commit.adopted": (None, 90),
        "interface_.timestamper.time_low": (None, 20),
        "interface_.timestamper.records_closed": (None, 0),
        "interface_.timestamper.last_sample": (None, 0),
        "resets.of_detection.stopped": (None, 0),
        "spectrum.sequencer.frame_place": (None, 3),
        "detection.cells.start_delays": (None, 1),
        "detection.job_builder.running": (None, 0),
        "detection.job_builder.tags_valid": (None, 0),
        "network.ap_done": (None, 0),
        "interface_.packetiser.issued": (None, 4),
        "spectrum.window.curves": (9, 0),
        "spectrum.fft.butterfly_32.count": (None, 7),
        "spectrum.fft.butterfly_16.read_at_stride": (None, 2),
        "spectrum.fft.twiddle_16.count": (None, 5),
        "processor.dispatcher.microcode_0": (100, 3),
        "processor.received": (None, 4),
        "network.control": (50, 20),
    }
    flips = [Flip(sites[path], word, bit, clock) for path, (word, bit) in chosen.items()]
    flips.append(Flip(sites["interface_.control.align_time_low"], None, 0, clock))
    *found, idle = campaign.run(flips)
    assert [str(each.flip) for each in found if each.wrong or each.clocks is None] == []
    assert not idle.changed
    assert rows("small", [*found, idle])[-1]["Detected"] == len(chosen)


def test_the_judge_sees_a_wrong_direction_frequency_or_time(campaign):
    usual = Model(campaign.first, shipped().network).records(campaign.counts)
    flip = Flip(campaign.sites[0], None, 0, -campaign.watch)
    changes = {"snr": 1, "azimuth_deg": 60, "frequency_bins": 3, "time_low": 1}
    for field, change in changes.items():
        sent = usual.copy()
        sent[field] += change
        records.seal(sent)
        outcome = campaign.judge(flip, usual, 0, sent.tobytes())
        assert outcome.changed and not outcome.detected
        assert bool(outcome.wrong) == (field != "snr"), field
    good, brief, lasting = (Outcome(flip, True, False, None, wrong) for wrong in (0, 2, 3))
    assert passed([good] * 99 + [brief])
    assert not passed([good] * 98 + [brief]) and not passed([good] * 999 + [lasting])


def test_the_driver_starts_a_core_full_of_junk_and_gives_it_a_new_network(
    campaign, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("firmware").mkdir()
    generate.build(SMALL, DEFAULT, Path("firmware"))
    network, rng = shipped().network, np.random.default_rng(1)
    layers = (
        replace(x, kernel=x.kernel + rng.integers(-3, 4, x.kernel.shape)) for x in network.layers
    )
    retrained = replace(network, layers=tuple(layers))
    for folder in ("model", "hls"):
        shutil.copytree(DEFAULT, f"run/{folder}")
    retrained.save(Path("run/hls/network.json"))
    Path("run/config.json").write_text(SMALL.model_dump_json())
    antennas = Antennas(np.empty(0), np.diag([1, 1.1j, 0.9])[np.newaxis])
    Path("antennas.toml").write_text(antennas.to_toml())
    export = [
        "export",
        "antennas.toml",
        "--build",
        "run",
        "--name",
        "retrained",
        "--output",
        "new.c",
    ]
    assert main(export) == 0
    sources = ["new.c", *Path("firmware").glob("*.c")]
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Ifirmware", "-o", "driver.so", *sources], check=True
    )

    first = Model(campaign.first, network)
    first.epoch = 1
    then = Model(Settings.of(SMALL.replace(instrument={"antennas": "antennas.toml"})), retrained)
    counts = campaign.counts
    given = campaign.sites, len(counts), campaign.watch, first.records(counts), then.records(counts)
    Path("given.pickle").write_bytes(pickle.dumps(given))
    campaign.write_samples(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    environment = {"DRIVER": str(tmp_path / "driver.so")}
    runner.check(campaign.simulator.run("recovery_bench", tmp_path, environment=environment))
