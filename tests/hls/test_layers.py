"""Less common layers and files, each against what Keras itself computed."""

from pathlib import Path

import keras
import numpy as np
import pytest
import qkeras
from keras import layers
from qkeras import QActivation, QDense
from qkeras.pruning import MagnitudePruner

from tridoa.base.errors import TridoaError
from tridoa.config.hls import Hls
from tridoa.convert import weight_bits
from tridoa.hls import project
from tridoa.hls.converting import narrowing
from tridoa.hls.proving import own_predictions, qkeras_check, vectors
from tridoa.hls.proving.exact import Exact
from tridoa.hls.reading import load

# Saved by Keras 2.14, qkeras 0.9 and tensorflow-model-optimization, with their predictions.
KERAS_2 = Path(__file__).parents[1] / "fixtures/keras_2.14"
WEIGHTS = "quantized_bits(6,0,alpha=1)"
QUANTISED = {"kernel_quantizer": WEIGHTS, "bias_quantizer": WEIGHTS}
INPUTS = np.random.default_rng(1).integers(-32, 32, (200, 4)) / 16


def outputs(conversion, inputs=INPUTS):
    network = conversion.network
    return network.output_format.values(network.predict(network.input_format.codes(inputs)))


def trained(models, *chain, suffix=".keras"):
    """Saved with random weights, masks and statistics."""
    path, rng = models.save(4, *chain, suffix=suffix), np.random.default_rng(2)
    for each in models.keras.weights:
        if "mask" in each.name:
            each.assign(rng.random(each.shape) > 0.4)
        elif len(each.shape):
            values = rng.normal(0, 0.6, each.shape)
            each.assign(abs(values) + 0.5 if "variance" in each.name else values)
    models.keras.save(path)
    return path


def check(path, predictions, inputs=INPUTS):
    file = project.admit(path, Hls())
    return own_predictions.check(load.layers(file), inputs, predictions, load.left_out(file))


@pytest.mark.parametrize("name", ["activations.keras", "pruned.keras", "pruned.h5"])
def test_the_files_of_keras_2(models, name):
    stored = np.load(KERAS_2 / "predictions.npz")
    conversion = models.convert(KERAS_2 / name, "ap_fixed<6,2>")
    assert np.array_equal(outputs(conversion, stored["inputs"]), stored[Path(name).stem])


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize(
    "layer",
    [
        lambda: qkeras.QDenseBatchnorm(5, **QUANTISED),
        lambda: qkeras.QDenseBatchnorm(5, use_bias=False, activation="relu", **QUANTISED),
        lambda: qkeras.QDenseBatchnorm(5, kernel_pruner=MagnitudePruner(0.5), **QUANTISED),
        lambda: QDense(5, kernel_pruner=MagnitudePruner(0.5), **QUANTISED),
    ],
)
def test_folded_and_pruned_layers(models, layer, suffix):
    path = trained(models, layer(), QDense(3, **QUANTISED), suffix=suffix)
    wanted = models.keras(np.float32(INPUTS)).numpy()
    assert abs(outputs(models.convert(path, "ap_fixed<6,2>")) - wanted).max() < 1e-6


def test_reshapes_and_a_final_sigmoid(models):
    chain = [layers.Reshape((2, 2)), layers.Reshape((1, -1)), QDense(3, **QUANTISED)]
    path = trained(models, *chain, layers.Flatten(), layers.Activation("sigmoid"))
    wanted = models.keras(np.float32(INPUTS)).numpy()
    logits = outputs(models.convert(path, "ap_fixed<6,2>"))
    assert abs(1 / (1 + np.exp(-logits)) - wanted).max() < 1e-6
    for predictions in (wanted, logits):
        assert "gives your 200 predictions" in check(path, predictions)
    with pytest.raises(TridoaError, match=r"shape \(2, 2\); put a Flatten before it"):
        project.admit(models.save(4, layers.Reshape((2, 2)), QDense(3, **QUANTISED)), Hls())


ACTIVATIONS = [
    "quantized_linear(4,1)",
    "quantized_linear(4,1,symmetric=0,alpha=0.5)",
    "quantized_linear(4,0,keep_negative=False)",
    "quantized_tanh(4)",
    "quantized_tanh(4,symmetric=True)",
    "quantized_sigmoid(4)",
    "quantized_sigmoid(1)",
    "quantized_sigmoid(4,symmetric=True)",
    "binary_tanh",
    "binary_sigmoid",
]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_activation_equals_qkeras_on_every_input_ties_included(models, activation):
    unit = QDense(1, kernel_quantizer="quantized_bits(4,1,alpha=1)", use_bias=False)
    path = models.save(1, (unit, [[1]]), QActivation(activation))
    every = np.arange(-256, 256)[:, np.newaxis] / 64
    wanted = models.keras(np.float32(every)).numpy()
    assert np.array_equal(outputs(models.convert(path, "ap_fixed<9,3>"), every), wanted)


@pytest.mark.parametrize("strategy", ["resource", "latency"])
def test_those_activations_in_the_c_simulation_and_the_rtl(models, strategy):
    chain, weights = [], np.eye(4) * 0.75 + np.eye(4, k=1) / 8
    for index in (1, 4, 5, 7, 8):
        bias = -0.45 if index > 5 else 0  # the sigmoid before it gives nothing negative
        chain += [(QDense(4, **QUANTISED), weights, [bias] * 4), QActivation(ACTIVATIONS[index])]
    path = models.save(4, *chain, (QDense(4, **QUANTISED), weights, [0] * 4))
    wanted = models.keras(np.float32(INPUTS[:20])).numpy()
    assert len(np.unique(wanted, axis=0)) > 2
    conversion = models.convert(path, "ap_fixed<6,2>", strategy=strategy)
    assert models.hardware(conversion, INPUTS[:20]) == wanted.tolist()


def test_results_too_wide_to_be_exact_are_rounded_within_the_stated_bound(models):
    def pair(units):
        return QDense(units, **QUANTISED), layers.BatchNormalization()

    path = trained(models, *pair(4), *pair(4), layers.ReLU(), *pair(2))
    conversion = models.convert(path, "ap_fixed<14,14>")
    *roundings, last = narrowing.in_words(conversion.exact)
    assert roundings and all("rounded to ap_" in line for line in roundings)
    file, form = project.admit(path, Hls()), conversion.network.input_format
    codes = vectors.for_network(conversion.network, 300)
    exact, built = load.exact_model(file, load.layers(file), form).predict(codes), conversion.exact
    rounded = built.predict(codes)
    moved = abs(exact.plus(Exact(-rounded.codes, rounded.fraction)).values()).max()
    assert 0 < moved <= float(last.split()[-1].rstrip(".")) < 1e-6
    inputs = form.values(codes[:6])
    assert models.hardware(conversion, inputs) == outputs(conversion, inputs).tolist()


def test_predictions_show_a_scale_axis_that_the_file_has_lost(models):
    kernel = np.random.default_rng(3).normal(size=(4, 3)) * [[1], [0.1], [4], [0.02]]
    inputs = np.random.default_rng(4).normal(size=(200, 4))
    for axis in (None, 0):
        quantiser = qkeras.quantized_bits(4, 0, alpha="auto_po2", scale_axis=axis)
        dense = QDense(3, kernel_quantizer=quantiser, use_bias=False)
        path = models.save(4, (dense, kernel), keras.layers.Softmax())
        predictions = models.keras(np.float32(inputs)).numpy()
        if axis is None:
            assert "gives your 200 predictions" in check(path, predictions, inputs)
        else:
            with pytest.raises(TridoaError, match=r"not give your predictions.*scale_axis"):
                check(path, predictions, inputs)


def test_narrowed_weights_are_the_same_in_keras_and_in_exact_arithmetic(models):
    bits = "quantized_bits(8,0)"
    first = QDense(5, kernel_quantizer=bits, bias_quantizer=bits, activation="quantized_relu(6,1)")
    path = models.save(7, first, QDense(2, kernel_quantizer=bits, use_bias=False))
    conversion = models.convert(path, "ap_fixed<8,2>")
    narrow = weight_bits.narrowest(conversion.loaded, lambda layers: True)
    codes = vectors.for_network(conversion.network, 200)
    assert weight_bits.in_words(narrow) == "2, 2"
    assert qkeras_check.compare(narrow, conversion.network.input_format, codes).largest == 0
