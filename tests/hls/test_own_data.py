"""Labels, ranges, narrower weights and the C header, none of which needs a simulator."""

import ctypes
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tridoa.base.errors import TridoaError
from tridoa.convert import evaluate, weight_bits
from tridoa.convert.labels import Labels
from tridoa.firmware.packaging.network_stream import Packing
from tridoa.firmware.packaging.rendering import render
from tridoa.hls.proving.exact import Affine, ExactModel, Quantiser
from tridoa.hls.reading.load import Loaded
from tridoa.network.fixed_point import Format, format_of
from tridoa.sim.network.stream import packed

THREE = [[2, 0, 1], [0, 3, 1], [0, 1, 4], [5, 0, 0]]
ONE = [[0.9], [0.2], [0.8], [0.6]]


def read(tmp_path, labels, outputs, left_out=None):
    np.save(tmp_path / "y.npy", labels)
    return Labels.read(tmp_path / "y.npy", 4, outputs, left_out)


@pytest.mark.parametrize(
    ("outputs", "labels", "left_out", "metric", "wanted"),
    [
        (THREE, [0, 1, 2, 1], None, "accuracy (%)", 75),
        (THREE, [[0.0], [1], [2], [1]], "softmax", "accuracy (%)", 75),
        (THREE, np.eye(3, dtype=bool)[[0, 1, 2, 1]], None, "accuracy (%)", 75),
        (THREE, 2 * np.eye(3)[[0, 1, 2, 1]] - 1, None, "accuracy (%)", 75),
        (THREE, 0.1 + 0.7 * np.eye(3)[[0, 1, 2, 1]], "softmax", "accuracy (%)", 75),
        (THREE, np.ones((4, 3)), "sigmoid", "accuracy (%)", 700 / 12),
        (THREE, np.add(THREE, 0.5), None, "RMS error", 0.5),
        (ONE, [1, 0, 1, 0], None, "accuracy (%)", 75),
        ([[0.9], [0.2], [2], [0.6]], [1, 0, 1, 0], "sigmoid", "accuracy (%)", 50),
        (ONE, np.ravel(ONE) + 2, None, "RMS error", 2),
        (np.zeros((4, 1)), np.full(4, 0.25), "sigmoid", "RMS error", 0.25),
    ],
)
def test_labels_as_users_keep_them(tmp_path, outputs, labels, left_out, metric, wanted):
    outputs = np.array(outputs, float)
    score = read(tmp_path, labels, outputs.shape[1], left_out).score(outputs, 1 - outputs)
    assert (score.metric, score.keras) == (metric, pytest.approx(wanted))
    assert score.hardware != score.keras


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1, 2, 3, 1], "has 3 in row 2, which is not a class from 0 to 2"),
        ([0, 0.5, 1, 1], "has 0.5 in row 1"),
        ([0, 1, 2], "3 labels for 4 inputs"),
        ([0, 1, 2, np.nan], "labels must be finite"),
        (["a", "b", "c", "a"], "not real numbers"),
        (np.zeros((4, 2)), r"has shape \(4, 2\)"),
    ],
)
def test_labels_that_do_not_fit(tmp_path, labels, cause):
    with pytest.raises(TridoaError, match=cause):
        read(tmp_path, labels, 3)


def test_what_a_relu_drops_is_not_saturation():
    steps = (Affine("fc", np.array([[2.0]]), np.zeros(1)), Quantiser("on", Format(4, 2, False), 0))
    values = np.repeat([[-3.0], [0.5], [1.5], [3]], 1001, axis=0)  # several blocks
    *_, sums, relu = evaluate.ranges(ExactModel(1, Format(8, 4, True), steps), values)
    assert (sums.least, sums.greatest, sums.saturated_share) == (-6, 6, 0)
    assert (relu.least, relu.greatest, relu.saturated_share) == (0, 6, pytest.approx(0.25))
    assert relu.octaves == {0: 1001, 1: 1001, 2: 1001}


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0, 0.3))
def test_the_narrowest_weights_hold_and_no_narrower_do(seed, allowed):
    weight = np.random.default_rng(seed).integers(-128, 128, (8, 8)) / 128
    tried = {}

    def holds(layers):
        narrow = layers[0].steps[0].weight
        tried[format_of(narrow).width] = bool(np.std(narrow - weight) <= allowed)
        return tried[format_of(narrow).width]

    [layer] = weight_bits.narrowest([Loaded("a", None, [Affine("a", weight, np.zeros(8))])], holds)
    narrow = layer.steps[0].weight
    bits = format_of(narrow).width
    assert np.std(narrow - weight) <= allowed and (bits == 2 or not tried[bits - 1])


@pytest.mark.parametrize(
    ("inputs", "outputs", "bits"),
    [
        (Format(9, 3, True), Format(40, -2, True), 32),
        (Format(32, 4, False), Format(3, 5, False), 64),
    ],
)
def test_the_c_header_packs_as_the_bench_does(tmp_path, inputs, outputs, bits):
    taken, sent = Packing(5, inputs, bits), Packing(3, outputs, bits)
    (tmp_path / "n.h").write_text(render("network_axis.h", name="n", given=taken, sent=sent))
    (tmp_path / "n.c").write_text(
        '#include "n.h"\n'
        "int pack(double *values, n_input *input) { return n_pack(values, input); }\n"
        "void unpack(n_output *output, double *values) { n_unpack(output, values); }\n"
    )
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run(["gcc", *strict, "-shared", "-fPIC", "n.c", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(tmp_path / "a.out")
    values = np.ldexp([2.5, 3.5, 77.2, -1e12, 1e12], -inputs.fraction)
    wanted = packed(inputs.codes([values]), taken)
    data = ctypes.create_string_buffer(b"x" * len(wanted), len(wanted))
    assert library.pack(values.ctypes, data) == 2 and data.raw == wanted
    codes, got = np.array([[outputs.low, 1, outputs.high]]), np.zeros(3)
    library.unpack(packed(codes, sent), got.ctypes)
    assert got.tolist() == outputs.values(codes[0]).tolist()
