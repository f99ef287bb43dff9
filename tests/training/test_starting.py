"""Building round a network that is there already."""

import shutil

import numpy as np
import pytest

from tridoa import Config, TridoaError, examples
from tridoa.config.file import load
from tridoa.network import trained
from tridoa.pipeline.stages import TRAIN
from tridoa.training import starting, train

TRIPOLE = examples.FOLDERS["tripole"]


def test_the_shipped_network_serves_until_something_that_it_depends_on_changes(tmp_path):
    config = Config().replace(core={"frame_length": 256}, instrument={"sample_rate_hz": 1e6})
    train.build(config, tmp_path)
    assert (tmp_path / "quantised.keras").read_bytes() == trained.shipped().model_file.read_bytes()
    for change in ({"afresh": True}, {"seed": 2}, {"hidden": (32, 16)}, {"weight_bits": 10}):
        assert not starting.shipped_for(Config().replace(training=change))


def test_training_is_keyed_on_the_pattern_and_its_view_alone(tmp_path):
    deck = (TRIPOLE / "tripole.nec").read_text().replace("GN 2 0 0 0 10 0.002", "GN 1")
    (tmp_path / "cables.toml").write_text("[[channel]]\ndelay_ns = 2\n" * 3)

    def key(text=deck, core=None, **keys):
        (tmp_path / "a.nec").write_text(text)
        keys = {"patterns": tmp_path / "a.nec", "band_hz": (8e6, 12e6)} | keys
        return TRAIN.recipe(Config().replace(instrument=keys, core=core or {}))

    same = [key(), key("CM mine\n" + deck), key(core={"frame_length": 256})]
    same += [key(antennas=tmp_path / "cables.toml"), key(sample_rate_hz=125e6, min_elevation_deg=0)]
    assert len({*same}) == 1
    assert same[0] not in (key(min_elevation_deg=5), key(deck.replace("2e-11", "3e-11")))


def test_a_model_of_ones_own_is_not_trained_and_serves_the_float_engine(tmp_path):
    run, (model, mine) = trained.of_run(TRIPOLE), (tmp_path / "model", tmp_path / "mine.keras")
    model.mkdir()
    shutil.copy(run.model_file, mine)
    train.build(load(TRIPOLE / "tridoa.toml").replace(training={"model": mine}), model)
    assert not (model / "float.npz").exists()
    features = np.random.default_rng(0).uniform(-0.2, 0.2, (50, run.network.inputs))
    codes = np.rint(features * 2**run.network.input_format.fraction).astype(np.int64)
    expected = run.network.predict(codes) / 2**run.network.output_format.fraction
    found = trained.Trained(model, run.hls_folder).float_network.predict(features)
    np.testing.assert_allclose(found, expected, atol=5e-3)

    other = load(TRIPOLE / "tridoa.toml").replace(instrument={"min_elevation_deg": 20})
    with pytest.raises(TridoaError, match="min_elevation_deg = 15"):
        train.build(other.replace(training={"model": run.model_file}), model)


def test_retraining_starts_from_the_weights_and_keeps_their_formats(tmp_path):
    shutil.copytree(trained.DEFAULT, tmp_path / "old/model")
    (tmp_path / "new/model").mkdir(parents=True)
    config = Config().replace(training={"start": tmp_path / "old", "steps": 800})
    with pytest.raises(TridoaError, match=r"cannot start from .* training.weight_bits = 12"):
        starting.Start.of(config.replace(training={"weight_bits": 10}))
    train.build(config, tmp_path / "new/model")
    old = starting.Start.of(config)
    new = starting.Start.of(config.replace(training={"start": tmp_path / "new"}))
    assert new.integer_bits == old.integer_bits
    assert np.corrcoef(new.network.weights[2].ravel(), old.network.weights[2].ravel())[0, 1] > 0.8
