from pathlib import Path

import pytest

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.network import trained
from tridoa.sweep import measure


def test_the_error_is_near_the_bound_in_noise_and_the_networks_own_without():
    locator = Locator(Config().replace(core={"frame_length": 256}))
    noisy, clean = (measure.accuracy(locator, snr_db, 1, tones=300) for snr_db in (15, 60))
    assert noisy.found == clean.found == 300
    assert 0.9 < noisy.error_deg / noisy.bound_deg < 1.4
    assert 2 * clean.bound_deg < clean.error_deg < 0.1


def test_a_pattern_is_scored_through_that_pattern():
    build = Path(__file__).parents[2] / "examples/spacecraft"
    config = measure._scored(Config().replace(core={"frame_length": 256}), trained.of_run(build))
    level = measure.accuracy(Locator(config, engine="float", build=build), 60, 1, tones=100)
    assert level.found > 80 and level.error_deg < 1 and level.bound_deg is None


def test_a_worker_that_would_build_something_else_refuses():
    with pytest.raises(TridoaError, match="not the same on the worker"):
        measure.measure(Config(), measure.key(Config().replace(training={"seed": 2})))
