"""The flags' thresholds against simulated noise, and the window's constants against a real DFT."""

import numpy as np
import pytest

from tridoa.estimator import false_alarm, window

TRIALS = 400_000
LEVEL = 2e-3  # the thresholds are derived for this rate here, which few trials can measure


@pytest.fixture(autouse=True)
def common_false_flags(monkeypatch):
    monkeypatch.setattr(false_alarm, "FALSE_FLAGS", LEVEL)
    monkeypatch.setattr(false_alarm, "FALSE_COHERENCE", LEVEL)


def noise(average):
    """Matrices (trials, 2, 2) of two channels' three bins, and a noise measured from 16 others."""
    rng, trials = np.random.default_rng(average), TRIALS // average
    white = rng.standard_normal((trials, average, 2, 3, 2), np.float32).view(np.complex64)[..., 0]
    bins = white @ np.linalg.cholesky(window.correlation(window.PEAK_OFFSETS)).T
    matrix = np.einsum("nmib,nmjb->nij", bins, bins.conj()) / (6 * average)
    strengths = np.linalg.eigvalsh(window.correlation(false_alarm.NOISE_BINS))
    return matrix, rng.gamma(average, 1 / average, (trials, 16)) @ strengths / 16


@pytest.mark.parametrize("average", [1, 2, 8])
def test_noise_passes_each_threshold_as_often_as_it_should(average):
    matrix, measured = noise(average)
    powers = matrix.real[:, [0, 1], [0, 1]]
    gap = np.hypot(powers[:, 0] - powers[:, 1], 2 * matrix.real[:, 0, 1])
    third = false_alarm.third_eigenvalue.__wrapped__(average) / false_alarm.SLOPE_ALLOWANCE
    rates = [
        np.mean(powers[:, 0] > third * measured),
        np.mean(gap > false_alarm.eigenvalue_gap.__wrapped__(average) * measured),
        np.mean(1 - abs(matrix[:, 0, 1]) ** 2 / powers.prod(1) < false_alarm.incoherence(average)),
    ]
    assert all(0.55 * LEVEL < rate < 1.45 * LEVEL for rate in rates), rates


def test_the_windows_constants_are_those_of_a_real_transform():
    length, rng = 1024, np.random.default_rng(1)
    shape, time = window.shape(length), np.arange(length)
    tones = np.sqrt(2) * np.cos(
        2 * np.pi * np.outer(200 + np.linspace(-0.5, 0.5, 101), time) / length
    )
    power = abs(np.fft.rfft(tones * shape) / length) ** 2
    peak = window.peak()
    assert power[:, 199:202].sum(1).mean() == pytest.approx(peak.power_gain, rel=2e-3)
    assert power[:, 199:202].sum() / power.sum() == pytest.approx(peak.share, rel=2e-3)
    hiss = np.fft.rfft(rng.standard_normal((400, length)) * shape)[:, 8:-8]
    sums = sum(abs(hiss[:, n : n - 3]) ** 2 for n in range(3))
    worth = window.independent_bins(window.PEAK_OFFSETS)
    assert sums.mean() ** 2 / sums.var() == pytest.approx(worth, rel=0.02)
