"""Antennas with a pattern, through the shipped examples."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from amaranth.hdl import Fragment

from tridoa import Config, Flag, Locator, TridoaError, examples, locate
from tridoa.cli import main
from tridoa.config.file import load
from tridoa.firmware import timing
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.network import module
from tridoa.firmware.processor.processor import Processor
from tridoa.network import trained
from tridoa.sky import synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sky.geometry import axis_error_deg
from tridoa.sky.receiver import Receiver
from tridoa.sky.scoring import match, rms
from tridoa.training import starting

N, RATE_HZ = 4096, 80e6
SPACECRAFT, TRIPOLE = examples.FOLDERS.values()
RELEASED = Path(__file__).parents[1] / "fixtures/pattern_run_0.2"  # one side, and 8 outputs
EXACT = Config().replace(
    instrument={"gain_tolerance_db": 0, "delay_tolerance_ns": 0, "ground_known": True}
)


def observe(build, engines, records, snr_db, config=EXACT, sources=1, **given):
    rng, locators = (
        np.random.default_rng(1),
        [Locator(config, engine=e, build=build) for e in engines],
    )
    receiver, average = Receiver.of(locators[0].config), locators[0].settings.average
    waves = receiver.draw(rng, records, sources, **given)
    waves, noise = synthetic.random_level(rng, waves, snr_db, receiver.response)
    samples = synthetic.render(rng, waves, N, average, noise=noise, response=receiver.response)
    counts = synthetic.digitise(samples)
    found = [match(each.rows(counts), waves, N, average, RATE_HZ) for each in locators]
    return waves, bound_deg(waves, noise, N, average, receiver.response), *found


def claim_deg(found):
    return np.hypot(found.rows["sigma_deg"], found.rows["systematic_deg"])


@pytest.mark.parametrize("build", [SPACECRAFT, TRIPOLE, RELEASED], ids=lambda path: path.name)
def test_the_core_is_accurate_and_knows_its_error(build):
    waves, _, core, reference, plain = observe(build, ("fixed", "float", "svd"), 500, 30)
    assert np.median(core.error_deg) < 0.2 < np.median(plain.error_deg) / 15
    assert core.valid.mean() > 0.8
    assert 0.7 < rms((core.error_deg / claim_deg(core))[core.valid]) < 1.3
    for found in (core, plain):
        assert np.mean(found.valid & (found.error_deg > 4 * claim_deg(found))) < 0.01
    in_front = waves.toward[..., 2] > 0  # circularity is that of a row's first direction
    assert np.median(abs(core.rows["circularity"] - waves.circularity)[in_front]) < 0.03

    both = core.valid & reference.valid
    assert np.mean(core.valid != reference.valid) < 0.03
    assert np.median(axis_error_deg(core.toward, reference.toward)) < 0.08
    for column in ("sigma_deg", "systematic_deg", "polarisation_degree"):
        assert np.median(abs(core.rows[column] / reference.rows[column] - 1)[both]) < 0.1


def test_both_engines_come_near_the_patterns_bound():
    _, bound, core, search = observe(TRIPOLE, ("fixed", "search"), 300, 5)
    for found in (core, search):
        assert 0.9 < rms((found.error_deg / bound)[found.valid]) < 1.35
        assert 1 < np.median((found.rows["sigma_deg"] / bound)[found.valid]) < 1.3


def test_the_search_is_exact_unless_two_directions_fit():
    waves, _, search = observe(RELEASED, ("search",), 300, 60, frequency_cycles=0.35)
    assert np.percentile(search.error_deg[search.valid], 98) < 0.05
    assert np.median(abs(search.rows["circularity"] - waves.circularity)) < 1e-3
    astray = search.error_deg > 5
    assert astray.any()
    assert (search.rows["flags"][astray] & Flag.AMBIGUOUS).all()


def test_one_unpolarised_source_is_valid_and_two_tones_in_a_bin_are_mixed():
    config, rng = EXACT.replace(detection={"average": 8}), np.random.default_rng(2)
    engines = ("fixed", "float")
    for one in observe(TRIPOLE, engines, 40, 45, config, polarisation_degree=0)[2:]:
        assert one.valid.mean() > 0.9
        assert np.median(one.error_deg) < 0.15
    cycles = rng.uniform(0.05, 0.35, (40, 1)) + np.array([0, 0.3 / N])
    for two in observe(TRIPOLE, engines, 40, 30, config, 2, frequency_cycles=cycles)[2:]:
        assert not two.valid.any()
        assert np.mean(two.rows["flags"][two.found] & Flag.MIXED > 0) > 0.7  # the rest: ambiguous


def test_rows_outside_the_trained_band_are_not_valid():
    config = EXACT.replace(instrument={"band_hz": (0.3e6, 39e6)})
    for found in observe(
        TRIPOLE, ("fixed", "float", "search"), 8, 30, config, frequency_cycles=0.38
    )[2:]:
        assert (found.rows["flags"] & Flag.AMBIGUOUS).all()


@pytest.mark.parametrize("pole", [(1, 0, 0), (-2, 1, -2)])
def test_the_core_and_the_reference_agree_about_any_pole(tmp_path, pole):
    build = shutil.copytree(TRIPOLE, tmp_path / "build")
    view = trained.of_run(build).view
    replace(view, pole=tuple(pole / np.linalg.norm(pole))).save(build / "model")
    toward = np.random.default_rng(3).normal(size=(100, 3))
    toward[:, 2] = abs(toward[:, 2]) + 0.5
    *_, core, reference = observe(build, ("fixed", "float"), 100, 30, toward=toward)
    assert np.median(axis_error_deg(core.toward, reference.toward)) < 0.1


def test_the_core_keeps_eight_sources_a_frame():
    networks = trained.of_run(SPACECRAFT)
    config = networks.configured(Config())
    assert module.multipliers(networks.network, config.hls) <= 60
    assert timing.check(config, module.latency_clocks(networks.network, config.hls)) == 1
    solver = Processor(config, networks.network)
    Fragment.get(solver, None)
    assert 8 * solver.plan.pace.period_clocks <= N


def test_a_build_needs_none_of_its_patterns_files_and_refuses_others(tmp_path):
    own = load(TRIPOLE / "tridoa.toml")
    capture = tmp_path / "sky.npz"
    assert main(["simulate", str(capture), "--config", str(TRIPOLE / "tridoa.toml")]) == 0
    rows = locate(capture, build=TRIPOLE)
    truth = np.genfromtxt(tmp_path / "sky.truth.csv", delimiter=",", names=True)
    assert truth["elevation_deg"].min() >= 15
    assert np.median(abs(rows["elevation_deg"] - truth["elevation_deg"])) < 0.3
    for config in (own, own.replace(instrument={"patterns": tmp_path / "gone.npz"})):
        assert locate(capture, config=config, build=TRIPOLE).tobytes() == rows.tobytes()

    for instrument, build, cause in (
        ({"patterns": SPACECRAFT / "model/pattern.npz"}, TRIPOLE, "trained on other patterns"),
        ({"min_elevation_deg": 20}, TRIPOLE, "min_elevation_deg = 15"),
        ({"patterns": None, "hemisphere": (0, 0, -1)}, TRIPOLE, "instrument.hemisphere"),
        (
            {"patterns": None, "antennas": SPACECRAFT / "model/antennas.toml"},
            TRIPOLE,
            "whole antennas",
        ),
        ({}, None, "the shipped network was not trained"),
    ):
        with pytest.raises(TridoaError, match=cause):
            Locator(own.replace(instrument=instrument), build=build)
    with pytest.raises(TridoaError, match=r"needs instrument\.patterns"):
        Locator(engine="search")


@pytest.mark.parametrize("folder", [SPACECRAFT, TRIPOLE], ids=examples.FOLDERS)
def test_an_examples_network_was_trained_on_what_its_configuration_gives(folder):
    config = load(folder / "tridoa.toml")
    assert starting.shipped_for(config) == trained.of_run(folder)
    assert not starting.shipped_for(config.replace(instrument={"min_elevation_deg": 20}))
    assert len(Settings.of(config).calibration) <= config.core.calibration_bands


def test_the_report_shows_what_a_wrong_model_costs(tmp_path, capsys):
    def median_deg(*options):
        command = ["antenna", str(TRIPOLE), "--sources", "200", "--output", str(tmp_path)]
        assert main([*command, *options]) == 0
        (report,) = json.loads((tmp_path / "antenna.json").read_text())
        assert sum(patch["outcomes"]["core"]["sources"] for patch in report["patches"]) == 200
        return {name: each["median_deg"] for name, each in report["scenes"]["tones"].items()}

    right = median_deg()
    assert right["search"] < right["core"] < right["correction"] / 10
    assert (tmp_path / "antenna.html").read_text().count("<img") == 5
    assert median_deg("--actual", str(SPACECRAFT / "model/pattern.npz"))["core"] > 5
    assert main(["antenna", str(tmp_path), "--output", str(tmp_path)]) == 1
    assert "no network that was trained" in capsys.readouterr().err
