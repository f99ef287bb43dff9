from pathlib import Path

import pytest

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.firmware.network import module
from tridoa.network import trained
from tridoa.pipeline import feasible


@pytest.mark.parametrize("reuse_factor", [None, 1, (48, 256, 96)])
def test_the_outline_takes_as_long_as_the_trained_network(reuse_factor):
    config = Config().replace(hls={"reuse_factor": reuse_factor})
    outline, real = feasible._outline(feasible._matrices(config)), trained.shipped().network
    assert module.latency_clocks(outline, config.hls) == module.latency_clocks(real, config.hls)


def test_a_model_of_another_shape_is_refused_unloaded():
    model = Path(__file__).parents[1] / "fixtures/keras_2.14/pruned.h5"
    with pytest.raises(TridoaError, match=r"6 inputs and 3 outputs; .* has 4 inputs and 3 outputs"):
        feasible.check(Config().replace(training={"model": model}))
