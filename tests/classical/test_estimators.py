import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa import classical
from tridoa.base.errors import TridoaError
from tridoa.classical import ESTIMATORS
from tridoa.classical.pencil import pencil_frequencies
from tridoa.sky import synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.sky.observation import Observation

LENGTH = 256
SKEWED = np.array([[1.1, 0.3, -0.4], [-0.9, 0.4j, -0.3], [0.1, 0.5, 0.9]]) * [[1], [1j], [0.8]]


def observe(waves, samples, response=None, matrices=None):
    """What a front end would see, with frequencies a tenth of a bin out."""
    records, sources = waves.amplitude.shape
    response = np.broadcast_to(
        np.eye(3) if response is None else response, (records, sources, 3, 3)
    )
    if matrices is None:
        modes = response @ waves.modes
        matrices = modes @ modes.conj().mT
    return Observation(
        samples=samples,
        frame_length=LENGTH,
        integration=np.repeat(np.arange(records), sources),
        frequency_cycles=waves.frequency_cycles.ravel() + 0.1 / LENGTH,
        voltage_matrix=matrices.reshape(-1, 3, 3),
        response=response.reshape(-1, 3, 3).astype(complex),
    )


def observe_noisy(rng, waves, average, noise, response):
    samples = synthetic.render(rng, waves, LENGTH, average, noise=noise, response=response)
    carrier = np.exp(-2j * np.pi * waves.frequency_cycles * np.arange(LENGTH))
    bins = np.einsum("rmnc,rn->rcm", samples.reshape(-1, average, LENGTH, 3), carrier)
    return observe(waves, samples, response, bins @ bins.conj().mT)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("response", [None, SKEWED], ids=["ideal", "skewed"])
@pytest.mark.parametrize(("sources", "average"), [(1, 1), (3, 4)])
def test_noise_free_directions_are_exact(name, response, sources, average):
    rng = np.random.default_rng(1)
    waves = synthetic.draw(
        rng, 40, sources, amplitude=[[1000, 10, 300][:sources]], band_cycles=(0.02, 0.4)
    )
    samples = synthetic.render(rng, waves, LENGTH, average, response=response, dtype=float)
    samples += [40, -7, 0]  # the ADCs' offsets
    found = ESTIMATORS[name](observe(waves, samples, response))
    assert axis_error_deg(found, waves.toward.reshape(-1, 3)).max() < 1e-6
    np.testing.assert_allclose(np.linalg.norm(found, axis=-1), 1)


@given(st.sampled_from(range(0, 360, 45)), st.sampled_from(range(-90, 91, 45)), st.floats(0.01, 1))
def test_axes_poles_and_horizon_are_not_special(azimuth, elevation, ratio):
    rng = np.random.default_rng(2)
    toward = unit_vector(azimuth, elevation)
    waves = synthetic.draw(
        rng, 2, toward=toward, axial_ratio=[ratio, -ratio], frequency_cycles=0.21
    )
    seen = observe(waves, synthetic.render(rng, waves, LENGTH, dtype=float))
    for estimate in ESTIMATORS.values():
        assert axis_error_deg(estimate(seen), toward).max() < 1e-6


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("amplitude", [0, 1000], ids=["silence", "linear"])
def test_no_direction_without_a_plane(name, amplitude):
    rng = np.random.default_rng(3)
    waves = synthetic.draw(rng, 10, axial_ratio=0, amplitude=amplitude)
    seen = observe(waves, synthetic.render(rng, waves, LENGTH, 2, dtype=float))
    assert np.isnan(ESTIMATORS[name](seen)).all()


def test_only_svd_and_music_locate_an_unpolarised_matrix():
    waves = synthetic.draw(np.random.default_rng(4), 20, polarisation_degree=0)
    matrix = waves.modes @ waves.modes.conj().mT
    for method in (classical.svd, classical.music):
        assert axis_error_deg(method(matrix), waves.toward).max() < 1e-6
    for method in (classical.pseudo_vector, classical.inversion):
        assert np.isnan(method(matrix)).all()


@pytest.mark.parametrize(
    ("name", "degree", "average"),
    [
        *((name, 1, m) for name in ESTIMATORS for m in (1, 4)),
        ("svd", 0, 32),
        ("music", 0, 32),
        ("mpm", 0, 32),
    ],
)
def test_estimators_reach_the_bound_through_a_skewed_triad(name, degree, average):
    rng = np.random.default_rng(5)
    waves = synthetic.draw(rng, 600, polarisation_degree=degree, band_cycles=(0.1, 0.4))
    noise = synthetic.noise_for_snr(waves, 10, SKEWED)
    found = ESTIMATORS[name](observe_noisy(rng, waves, average, noise, SKEWED))
    ratio = axis_error_deg(found[:, None], waves.toward) / bound_deg(
        waves, noise, LENGTH, average, SKEWED
    )
    assert 0.92 < np.sqrt(np.mean(ratio**2)) < 1.12


def test_pencil_resolves_tones_half_a_bin_apart():
    rng = np.random.default_rng(6)
    waves = synthetic.draw(rng, 5, 2, frequency_cycles=[[0.2, 0.2 + 0.5 / LENGTH]])
    series = synthetic.render(rng, waves, LENGTH, dtype=float).mT
    found = pencil_frequencies(series, waves.frequency_cycles + np.array([-0.3, 0.3]) / LENGTH)
    np.testing.assert_allclose(found, waves.frequency_cycles, atol=1e-10)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("kept", [[], [8, 0, 6, 1, 7, 2]], ids=["none", "ragged"])
def test_records_may_hold_any_number_of_sources(name, kept):
    rng = np.random.default_rng(7)
    present = np.isin(np.arange(12), [*kept, 9]).reshape(4, 3)
    waves = synthetic.draw(rng, 4, 3, amplitude=1000 * present, band_cycles=(0.02, 0.4))
    seen = observe(waves, synthetic.render(rng, waves, LENGTH, dtype=float))
    kept = np.array([*kept, 9] if kept else [], int)
    columns = (seen.integration, seen.frequency_cycles, seen.voltage_matrix, seen.response)
    found = ESTIMATORS[name](Observation(seen.samples, LENGTH, *(c[kept] for c in columns)))
    assert found.shape == (len(kept), 3)
    assert (axis_error_deg(found, waves.toward.reshape(-1, 3)[kept]) < 1e-6).all()


def test_pencil_refuses_a_whole_spectrum():
    waves = synthetic.draw(np.random.default_rng(8), 1, 40)
    with pytest.raises(TridoaError, match="up to 16 tones"):
        ESTIMATORS["mpm"](observe(waves, np.zeros((1, LENGTH, 3))))
