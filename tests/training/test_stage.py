import json

import numpy as np

from tridoa import Config, examples
from tridoa.config.file import load
from tridoa.network import trained
from tridoa.sky.geometry import axis_error_deg
from tridoa.training import dataset, train


def test_a_short_training_learns_and_quantising_keeps_it(tmp_path):
    train.build(Config().replace(training={"steps": 1000}), tmp_path)
    errors = json.loads((tmp_path / "training.json").read_text())["rms_error_deg"]
    assert errors["float"]["strong_tones"] < 1
    assert errors["quantised"]["strong_tones"] < errors["float"]["strong_tones"] + 0.1
    result = trained.Trained(tmp_path, tmp_path)
    features, directions = dataset.examples(np.random.default_rng(9), 2000)
    assert np.median(axis_error_deg(result.float_network.predict(features), directions)) < 1
    assert result.model_file.name == "quantised.keras"


def test_a_short_training_on_a_pattern_learns_and_gains_over_rounding(tmp_path):
    settings = {"steps": 1500, "hidden": (32, 32), "weight_bits": 6}
    train.build(
        load(examples.FOLDERS["tripole"] / "tridoa.toml").replace(training=settings), tmp_path
    )
    errors = json.loads((tmp_path / "training.json").read_text())["median_error_deg"]
    errors = {step: sets["strong_tones"] for step, sets in errors.items()}
    assert errors["float"] < 1.2
    assert errors["quantised"] < 0.75 * errors["post_training_quantised"]
    assert trained.Trained(tmp_path, tmp_path).view.min_elevation_deg == 15


def test_the_shipped_networks_find_the_exact_eigenvector():
    features = dataset.tones(np.random.default_rng(9), 3000, snr_db=(30, 60))
    exact = np.linalg.eigh(dataset.adjugates(features))[1][..., 2]
    shipped = trained.shipped()
    codes = np.rint(features * 2**shipped.network.input_format.fraction).astype(np.int64)
    for found, limit_deg in (
        (shipped.float_network.predict(features), 0.025),
        (shipped.network.predict(codes).astype(float), 0.04),
    ):
        assert np.sqrt(np.mean(axis_error_deg(found, exact) ** 2)) < limit_deg
