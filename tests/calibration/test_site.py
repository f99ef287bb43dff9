"""A mast on other soil than its deck's, behind unequal cables."""

from dataclasses import replace

import numpy as np
import pytest

from tridoa import Antennas, Config, Locator, TridoaError, examples
from tridoa.calibration import KnownSource, calibrate
from tridoa.sky import synthetic
from tridoa.sky.antenna_file import Site
from tridoa.sky.geometry import angles_deg
from tridoa.sky.model import model_of
from tridoa.sky.patterns import files, site
from tridoa.sky.patterns.deck import Deck
from tridoa.sky.receiver import Receiver
from tridoa.sky.scoring import match

N, RATE_HZ, COMB_HZ = 1024, 80e6, np.linspace(6.1e6, 13.9e6, 6)
DECK = (examples.FOLDERS["tripole"] / "tripole.nec").read_text().replace("GN 2", "GN 0")
CABLES = "[[channel]]\n[[channel]]\ngain_db = 1\ndelay_ns = 21\n[[channel]]\nphase_deg = 180\n"
SITE = "[site]\npermittivity = 20\nconductivity_s_per_m = 0.02\nlength_m = [1.83, 1.8, 1.77]\n"


@pytest.fixture(scope="module")
def mast(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mast")
    (folder / "mast.nec").write_text(DECK)

    def configured(antenna_file=None, **keys):
        keys = {"patterns": folder / "mast.nec", "band_hz": (6e6, 14e6)} | keys
        if antenna_file:
            keys["antennas"] = folder / f"{hash(antenna_file)}.toml"
            keys["antennas"].write_text(antenna_file)
        keys["min_elevation_deg"] = 15
        return Config().replace(instrument=keys, core={"frame_length": N})

    return configured


def capture(truth, count, **given):
    rng, receiver = np.random.default_rng(count), Receiver.of(truth)
    waves = receiver.draw(rng, count, **given)
    waves, noise = synthetic.random_level(rng, waves, 35, receiver.response)
    samples = synthetic.render(rng, waves, N, noise=noise, response=receiver.response)
    return waves, synthetic.digitise(samples).reshape(-1, 3)


def flight(truth, directions=12):
    toward = Receiver.of(truth).directions(np.random.default_rng(0), directions)
    toward, hz = toward.repeat(len(COMB_HZ), 0), np.tile(COMB_HZ, directions)
    _, counts = capture(
        truth, len(hz), toward=toward[:, None], frequency_cycles=hz[:, None] / RATE_HZ
    )
    angles = zip(*angles_deg(toward), strict=True)
    return [KnownSource(counts, *each, n * N) for n, each in enumerate(angles)]


def fitted(sources, config):
    return calibrate(sources, config=config, sample_rate_hz=RATE_HZ)


def scored(truth, config, engine="search", build=None):
    """The median error, and the shares that are valid and that are valid and wrong."""
    waves, counts = capture(truth, 150)
    found = match(Locator(config, engine=engine, build=build).rows(counts), waves, N, 1, RATE_HZ)
    claim_deg = np.hypot(found.rows["sigma_deg"], found.rows["systematic_deg"])
    wrong = found.valid & (found.error_deg > 4 * claim_deg + found.rows["size_deg"])
    return np.median(found.error_deg), found.valid.mean(), wrong.mean()


def test_a_soil_that_is_not_known_leaves_no_row_wrong(mast):
    truth = mast(SITE + "[[channel]]\n" * 3)
    assert scored(truth, mast(ground_known=True))[2] > 0.3
    assert scored(truth, mast())[2] == 0


def test_solved_patterns_over_soil_carry_the_doubt_too(mast, tmp_path):
    grid = files.pattern_of(mast().instrument).grid
    replace(grid, ground="none").save(tmp_path / "table.npz")
    truth, table = mast(SITE + "[[channel]]\n" * 3), tmp_path / "table.npz"
    assert scored(truth, mast(patterns=table))[2] == 0
    assert scored(mast(), mast(patterns=table, ground_known=True))[1] > 0.8


def test_twelve_directions_give_the_site_and_name_one_that_is_wrong(mast, caplog):
    truth = mast(SITE + CABLES)
    sources = flight(truth, 13)
    sources[:6] = [replace(each, elevation_deg=each.elevation_deg - 5) for each in sources[:6]]
    result = fitted(sources, mast())
    assert "source 0 disagrees with the others" in caplog.text
    true = {"permittivity": 20, "conductivity_s_per_m": 0.02, "length_1_m": 1.83}
    for name, value in (true | {"gain_2_db": 1, "delay_2_ns": 21, "delay_3_ns": 0}).items():
        estimate, error = result.estimates[name]
        assert abs(estimate - value) < 4 * error < 0.1 * value + 1
    median_deg, valid, wrong = scored(truth, mast(result.antennas.to_toml()))
    assert median_deg < 0.15 and valid > 0.8 and wrong <= 0.01


def test_cables_alone_need_no_other_pattern_and_near_sources_are_refused(mast, caplog):
    truth, config = mast(CABLES), mast(ground_known=True)
    sources = flight(truth)
    near = [replace(each, range_m=100) for each in sources]
    with pytest.raises(TridoaError, match=r"near field.*at 6.1 MHz the least range is 48\d m"):
        fitted(near, config)
    with pytest.raises(TridoaError, match="only 4 direction"):
        fitted(sources[:24], config)
    result = fitted([replace(each, range_m=400) for each in sources], config)
    assert "left out what lies in the near field" in caplog.text
    assert result.antennas.site == Site() and result.bands[0].uncertainty_deg > 0.6
    assert result.bands[0].covered_hz[0][0] > 7e6
    assert scored(truth, mast(result.antennas.to_toml(), ground_known=True))[0] < 0.15


def test_a_build_takes_cables_at_run_time(tmp_path):
    (tmp_path / "cables.toml").write_text(CABLES.replace("21", "2"))
    build, keys = examples.FOLDERS["tripole"], {"ground_known": True}
    plain = Config().replace(instrument=keys, core={"frame_length": N})
    cabled = plain.replace(instrument={"antennas": tmp_path / "cables.toml"})
    truth = cabled.replace(instrument={"patterns": build / "model"})
    assert scored(truth, plain, "fixed", build)[0] > 5
    for engine in ("fixed", "float"):
        median_deg, valid, wrong = scored(truth, cabled, engine, build)
        assert median_deg < 0.3 and valid > 0.7 and wrong <= 0.01


def test_a_network_for_another_soil_is_doubted_by_the_difference(mast, tmp_path):
    files.store(mast().instrument, tmp_path)
    truth, stale = mast(SITE + CABLES), mast(SITE + CABLES, patterns=tmp_path)
    assert model_of(truth.instrument).matches(model_of(stale.instrument))
    median_deg, _, wrong = scored(truth, stale)
    assert median_deg > 3 and wrong <= 0.01


def test_a_site_goes_only_with_patterns_and_whole_antennas_only_without(mast):
    with pytest.raises(TridoaError, match="fitted on top of a pattern"):
        Locator(mast(SITE + CABLES, patterns=None))
    skewed = Antennas([], [np.eye(3) + 0.1]).to_toml()
    with pytest.raises(TridoaError, match="describes whole antennas"):
        Locator(mast(skewed), engine="search")


def test_a_monopole_grows_from_its_root_and_a_dipole_from_its_feed():
    for name, fixed in (("spacecraft", lambda ends: ends[0]), ("tripole", lambda e: e.mean(0))):
        deck = Deck.read(examples.FOLDERS[name] / f"{name}.nec")
        longer = site.varied(deck, Site(length_m=(2.1, 1.9, 2.0)))
        np.testing.assert_allclose(site.site_of(longer).length_m, (2.1, 1.9, 2.0))
        before, after = (fixed(each.segments["ends"][deck.sources[0]]) for each in (deck, longer))
        np.testing.assert_allclose(after, before, atol=1e-9)
