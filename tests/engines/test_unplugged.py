"""An antenna that is unplugged while its receiver still makes noise."""

import numpy as np
import pytest

import tridoa
from tridoa import Antennas, Flag
from tridoa.engines import locating
from tridoa.sky import synthetic

FRAME = 1024
OPTIONS = {"sample_rate_hz": 80e6, "frame_length": FRAME}
SKEWED = np.array([[1, 0.4, 0], [0, 0.8j, 0.3j], [0.2, 0, 1.1]])


def capture(count, sources, plugged, response=None, **given):
    rng = np.random.default_rng(3)
    waves = synthetic.draw(rng, count, sources, axial_ratio=0.9, amplitude=300, **given)
    samples = synthetic.render(rng, waves, FRAME, response=response)
    samples[..., 1] *= np.reshape(plugged, (-1, 1))
    return synthetic.digitise(samples + rng.normal(0, 20, samples.shape))


def dead(rows):
    return rows["flags"] & Flag.DEAD != 0


@pytest.mark.parametrize("engine", ["fixed", "float"])
@pytest.mark.parametrize(("count", "sources"), [(1, 4), (5, 1)])
def test_sources_that_all_miss_one_antenna_are_dead(tmp_path, engine, count, sources):
    Antennas(np.empty(0), SKEWED[None]).save(tmp_path / "a.toml")
    counts = capture(count, sources, 0, SKEWED)
    rows = tridoa.locate(counts, engine=engine, antennas=tmp_path / "a.toml", **OPTIONS)
    assert len(rows) == count * sources and dead(rows).all() and not rows["valid"].any()


@pytest.mark.parametrize("sources", [1, 5])
@pytest.mark.parametrize("block", [3, 100])
def test_only_the_time_without_the_antenna_is_lost(monkeypatch, sources, block):
    monkeypatch.setattr(locating, "BLOCK_SAMPLES", block * FRAME)
    plugged = np.repeat([1, 0, 1], [10, 25, 10])
    rows = tridoa.locate(capture(45, sources, plugged), **OPTIONS)
    assert (dead(rows) == (plugged[rows["start_sample"] // FRAME] == 0)).all()


@pytest.mark.parametrize(
    "toward", [[[0, 1, 0]], [[0, 1, 0]] * 2, [[0, 1, 0]] * 3 + [[1, 1, 1]]], ids=len
)
def test_sources_may_really_lie_on_an_antennas_axis(toward):
    cycles = 0.05 * (1 + np.arange(len(toward)))
    counts = capture(30, len(toward), 1, toward=[toward], frequency_cycles=[cycles])
    assert tridoa.locate(counts, **OPTIONS)["valid"].all()
