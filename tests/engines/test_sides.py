"""Front and back, through the example spacecraft, which sees the whole sky."""

import numpy as np
import pytest

from tridoa import Config, Locator, examples
from tridoa.sky import synthetic
from tridoa.sky.directions import angle_deg, directions
from tridoa.sky.receiver import Receiver
from tridoa.sky.scoring import match

N, RATE_HZ = 1024, 80e6
BUILD = examples.FOLDERS["spacecraft"]
pytestmark = pytest.mark.parametrize("engine", ["fixed", "float", "search"])


def observe(engine, count, average=1, hemisphere=(0, 0, 1), snr_db=35, **given):
    config = Config().replace(
        core={"frame_length": N},
        detection={"average": average},
        instrument={"hemisphere": hemisphere},
    )
    rng, locator = np.random.default_rng(5), Locator(config, engine=engine, build=BUILD)
    receiver = Receiver.of(locator.config)
    waves = receiver.draw(rng, count, 1, **given)
    waves, noise = synthetic.random_level(rng, waves, snr_db, receiver.response)
    samples = synthetic.render(rng, waves, N, average, noise=noise, response=receiver.response)
    found = match(locator.rows(synthetic.digitise(samples)), waves, N, average, RATE_HZ)
    valid = found.valid[:, 0]
    return waves[valid], found.rows[valid, 0], found.error_deg[valid, 0], valid.mean()


def radius_deg(rows):
    return 4 * np.hypot(rows["sigma_deg"], rows["systematic_deg"]) + rows["size_deg"]


@pytest.mark.parametrize("pole", [(0, 0, 1), (-1, 0, 0)])
def test_a_polarised_source_anywhere_is_at_one_of_two_directions(engine, pole):
    waves, rows, error_deg, share = observe(engine, 200, hemisphere=pole)
    assert 0.4 < np.mean(waves.toward[..., 2] < 0) < 0.6 and share > 0.7
    assert np.median(error_deg) < 0.25 and np.mean(error_deg > radius_deg(rows)) <= 0.01
    first, other = np.moveaxis(directions(rows), 1, 0) @ pole
    assert np.mean(np.isnan(rows["other_azimuth_deg"])) < 0.03
    assert not np.any(first < other - 1e-3)


@pytest.mark.parametrize("snr_db", [15, 30])
def test_a_long_average_rules_out_no_side_of_a_polarised_source(engine, snr_db):
    _, rows, _, share = observe(engine, 24, 128, snr_db=snr_db, frequency_cycles=0.3625)
    assert share > 0.3 and not np.isnan(rows["other_azimuth_deg"]).any()


def test_an_unpolarised_source_is_given_one_direction(engine):
    cycles = np.linspace(0.1, 0.35, 80)
    waves, rows, _, share = observe(engine, 80, 16, polarisation_degree=0, frequency_cycles=cycles)
    decided = np.isnan(rows["other_azimuth_deg"])
    assert share > 0.85 and decided.mean() > 0.7
    error_deg = angle_deg(directions(rows)[:, 0], waves.toward[:, 0])
    assert np.all((error_deg < radius_deg(rows))[decided])


@pytest.mark.parametrize("pole", [(0, 0, 1), (0, 0, -1)])
def test_the_stokes_parameters_are_the_waves_on_either_side(engine, pole):
    waves, rows, _, _ = observe(engine, 150, hemisphere=pole)
    first = angle_deg(directions(rows)[:, 0], waves.toward[:, 0]) < 1
    ratio = waves.axial_ratio[:, 0]
    true = -(1 - ratio**2) / (1 + ratio**2) * np.exp(2j * waves.tilt_rad[:, 0])
    assert first.sum() > 40
    assert np.median(abs(rows["stokes_q"] + 1j * rows["stokes_u"] - true)[first]) < 0.04
    assert np.median(abs(rows["circularity"] - waves.circularity[:, 0])[first]) < 0.03
