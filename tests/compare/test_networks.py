import json

import numpy as np
import pytest

from tridoa.compare.networks import rounded, stand_ins
from tridoa.network import trained
from tridoa.sky.geometry import axis_error_deg
from tridoa.sky.scoring import rms
from tridoa.training import dataset


@pytest.fixture(scope="module")
def features():
    return dataset.tones(np.random.default_rng(1), 6000, snr_db=(30, 60))


def test_post_training_quantisation_has_the_error_that_qkeras_recorded(features):
    network = rounded(trained.shipped().float_network, trained.shipped().network)
    exact = np.linalg.eigh(dataset.adjugates(features))[1][..., 2]
    error = rms(axis_error_deg(network.predict(network.input_format.codes(features)), exact))
    recorded = json.loads((trained.DEFAULT / "training.json").read_text())["rms_error_deg"]
    assert error == pytest.approx(recorded["post_training_quantised"]["strong_tones"], rel=0.05)


def test_no_network_is_the_adjugates_largest_row(features):
    codes = trained.shipped().network.input_format.codes(features)
    matrices = dataset.adjugates(codes)
    largest = matrices[np.arange(len(codes)), np.linalg.norm(matrices, axis=-1).argmax(-1)]
    found = stand_ins(trained.shipped())["no-network"](codes)
    assert axis_error_deg(found, largest).max() < 0.02
