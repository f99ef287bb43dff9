import json
import re
from dataclasses import replace

import numpy as np
import pytest
from keras.layers import Softmax
from qkeras import QActivation, QDense

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.config.hls import Hls
from tridoa.firmware.processor.interpreter import socket_of
from tridoa.hls import project as stage
from tridoa.hls.proving import csim, qkeras_check, vectors
from tridoa.network import trained
from tridoa.network.integer import Network

WEIGHTS = "quantized_bits(6,0,alpha=1)"


def dense(units, name):
    return QDense(units, kernel_quantizer=WEIGHTS, bias_quantizer=WEIGHTS, name=name)


def test_the_shipped_integers_are_those_of_the_shipped_model():
    shipped = trained.shipped()
    codes = vectors.for_network(shipped.network, 2000)
    outputs = stage.compiled(shipped.model_file, Hls())(codes)
    assert np.array_equal(outputs, shipped.network.predict(codes))


def test_a_retrained_network_goes_in_the_core_and_a_wrong_weight_is_traced(models):
    rng = np.random.default_rng(1)
    path = models.save(
        6,
        dense(4, "first"),
        QActivation("quantized_relu(10,2)"),
        (dense(4, "second"), rng.uniform(0.1, 0.4, (4, 4)), np.zeros(4)),
        dense(3, "third"),
        QActivation("quantized_bits(14,3,alpha=1)"),
        suffix=".h5",
    )
    project = models.folder / "hls"
    stage.build(Config(), path, project)
    assert json.loads((project / "hls.json").read_text())["vectors"] == 100_000
    network = Network.load(project / "network.json")
    assert network.input_format == stage.CORE_INPUT
    socket_of(network)

    conversion = models.convert(path, str(stage.CORE_INPUT))
    weights = sorted(project.glob("firmware/weights/w*.txt"))[1]
    header = weights.with_suffix(".h")
    header.write_text(re.sub(r"= \{[^,]+", "= {0", header.read_text()))
    with pytest.raises(TridoaError, match=f"would build 0 as element 0 of weights/{header.name}"):
        csim.of_project(project)
    weights.write_text("0," + weights.read_text().partition(",")[2])
    with pytest.raises(TridoaError, match=r"first in layer 'second': output .* for the input \["):
        stage.prove(conversion, csim.of_project(project), vectors.for_network(network, 200))


def test_the_core_refuses_a_network_that_ends_in_a_softmax(models):
    path = models.save(6, dense(3, "fc"), Softmax())
    with pytest.raises(TridoaError, match="ends in a softmax"):
        stage.build(Config(), path, models.folder / "hls")


def test_a_layer_that_qkeras_computes_otherwise_is_named(models):
    path = models.save(4, dense(4, "first"), dense(3, "second"))
    conversion = models.convert(path, "ap_fixed<8,2>")
    first, second = conversion.loaded
    off = replace(second, keras=lambda x: second.keras(x) + 2.0**-16)
    codes = vectors.for_network(conversion.network, 10)
    with pytest.raises(TridoaError, match=r"'second' is the first to differ .* for the input \["):
        qkeras_check.compare([first, off], conversion.network.input_format, codes)


def test_a_stored_network_is_checked(tmp_path):
    path = tmp_path / "network.json"
    trained.shipped().network.save(path)
    whole = path.read_text()
    for text, cause in {
        whole[:100]: "not a network",
        whole.replace('"format": 1', '"format": 2'): "its format is 2",
        whole.replace('"leak": 0', '"leak": 0.5'): "whole numbers",
    }.items():
        path.write_text(text)
        with pytest.raises(TridoaError, match=cause):
            Network.load(path)
