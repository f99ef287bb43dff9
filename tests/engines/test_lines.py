"""Averaged lines: which are one source, and what their Stokes parameters are."""

from dataclasses import replace

import numpy as np
import pytest

from tridoa import Config, Flag, Locator
from tridoa.sky import synthetic
from tridoa.sky.directions import directions, nearest_deg
from tridoa.sky.geometry import transverse, unit_vector

N, M, RATE = 512, 16, 80e6
pytestmark = pytest.mark.parametrize("engine", ["float", "fixed"])


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def located(engine, rng, waves, noise=3.0, response=None, average=M):
    """The rows of each integration's first wave."""
    config = Config().replace(core={"frame_length": N}, detection={"average": average})
    samples = synthetic.render(rng, waves, N, average, noise=noise, response=response)
    rows = Locator(config, engine=engine).rows(synthetic.digitise(samples))
    rows = rows[np.unique(rows["start_sample"], return_index=True)[1]]
    assert len(rows) == len(waves)
    return rows


def off_deg(rows, toward):
    return nearest_deg(directions(rows), toward[:, None])


def radius_deg(rows):
    return 4 * np.hypot(rows["sigma_deg"], rows["systematic_deg"]) + rows["size_deg"]


def test_stokes_q_and_u_give_the_ellipses_tilt(engine, rng):
    waves = synthetic.draw(rng, 200, axial_ratio=rng.uniform(0.2, 0.7, 200))
    rows = located(engine, rng, waves, average=1)
    # The major axis leaves rising azimuth for falling elevation, so it is 90 degrees further round.
    angle = waves.tilt_rad[:, 0] + np.pi / 2
    ratio = waves.axial_ratio[:, 0]
    true = (1 - ratio**2) / (1 + ratio**2) * np.exp(2j * angle)
    assert abs(rows["stokes_q"] + 1j * rows["stokes_u"] - true).max() < 0.02
    other = unit_vector(rows["other_azimuth_deg"], rows["other_elevation_deg"])
    np.testing.assert_allclose(other, -waves.toward[:, 0], atol=0.005)


def test_an_unpolarised_source_stays_valid_with_unequal_channels(engine, rng):
    waves = synthetic.draw(rng, 300, polarisation_degree=0.0, amplitude=900.0)
    gain_db, delay_s = rng.normal(size=(2, 300, 3)) * [[[0.1]], [[0.1e-9]]]
    gains = 10 ** (gain_db / 20) * np.exp(2j * np.pi * waves.frequency_cycles * RATE * delay_s)
    rows = located(engine, rng, waves, response=gains[..., None] * np.eye(3))
    assert rows["valid"].mean() > 0.97
    assert np.all((off_deg(rows, waves.toward[:, 0]) < radius_deg(rows))[rows["valid"] == 1])


def disc(rng, radius_deg, count=60, patches=24, **given):
    """Patches that are independent from frame to frame, at one frequency."""
    centre = synthetic.draw(rng, count, band_cycles=(0.03, 0.06))
    index = np.arange(patches)
    offset = np.radians(radius_deg) * np.sqrt((index + 0.5) / patches) * np.exp(2.4j * index)
    toward = centre.toward + np.matvec(transverse(centre.toward), np.c_[offset.real, offset.imag])
    waves = synthetic.draw(
        rng, count, patches, toward=toward, frequency_cycles=centre.frequency_cycles, **given
    )
    return centre.toward[:, 0], replace(waves, amplitude=np.full((count, patches), 180.0))


@pytest.mark.parametrize("degree", [0.0, 0.999])
def test_a_line_from_a_small_disc_is_valid_with_its_size(engine, rng, degree):
    toward, waves = disc(rng, 2, polarisation_degree=degree, axial_ratio=1.0)
    rows = located(engine, rng, waves)
    assert rows["valid"].mean() > 0.95
    assert np.median(rows["size_deg"]) == pytest.approx(2, rel=0.2)
    assert np.median(off_deg(rows, toward)) < 0.5


def test_a_line_from_a_wide_disc_is_mixed(engine, rng):
    rows = located(engine, rng, disc(rng, 10, polarisation_degree=0.0)[1])
    assert np.all(rows["flags"] & Flag.MIXED)


def pair(rng, count, ratio, axial_ratio):
    """Two steady carriers, within a bin of each other."""
    cycles = rng.uniform(0.05, 0.35, (count, 1)) + rng.uniform(0.1, 0.6, (count, 1)) * [0, 1 / N]
    amplitude = 1500 * np.array([[1, ratio]])
    return synthetic.draw(
        rng, count, 2, frequency_cycles=cycles, amplitude=amplitude, axial_ratio=axial_ratio
    )


@pytest.mark.parametrize(
    ("ratio", "axial_ratio"), [(0.5, 0.0), (0.1, 0.0), (0.3, 0.5), (0.03, 0.5)]
)
def test_two_carriers_in_a_bin_give_no_wrong_row(engine, rng, ratio, axial_ratio):
    waves = pair(rng, 200, ratio, axial_ratio)
    rows = located(engine, rng, waves)
    error_deg = np.minimum(*(off_deg(rows, waves.toward[:, n]) for n in range(2)))
    assert np.mean((rows["valid"] == 1) & (error_deg > radius_deg(rows))) <= 0.02
