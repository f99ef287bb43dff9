"""The estimator's rules, and that they describe the project that is written."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tridoa.base import toolchain
from tridoa.config.hls import Hls
from tridoa.hls import estimate, project
from tridoa.hls.converting.reuse import Matrix
from tridoa.hls.estimate import Dense
from tridoa.network import trained

ZYNQ, ULTRASCALE = "xc7z020clg400-1", "xczu3eg-sbva484-1-e"
SLOW = Hls(reuse_factor=(96, 256, 96))


@pytest.mark.parametrize(
    ("bits", "part", "slices"),
    [
        ((4, 4), ZYNQ, 0),
        ((25, 18), ZYNQ, 1),
        ((18, 27), ZYNQ, 2),
        ((18, 27), ULTRASCALE, 1),
        ((20, 20), ZYNQ, 2),
        ((32, 32), ZYNQ, 4),
    ],
)
def test_the_slices_of_a_product(bits, part, slices):
    assert estimate.dsp_slices(*bits, part) == slices


def test_a_shared_layer_reads_a_word_of_weights_each_clock():
    layer = Dense(np.full((96, 120), -2048), 15, 33)
    figures = layer.figures(480, Hls())
    assert (figures.multipliers, figures.dsp, figures.interval_clocks) == (24, 24, 480)
    assert figures.bram36 == 24 * 12 / 72 and 480 < figures.latency_clocks < 485
    assert layer.figures(96 * 120, Hls()).bram36 == 4.5  # three by three of 4,096 x 4 bits


def test_constants_need_a_slice_only_if_they_are_hard_and_new_to_their_input():
    kernel = np.array([[0, 64, 65, 63, 85, 85], [85, -85, 1, -96, 0, 0]])
    figures = Dense(kernel, 16, 26).figures(1, Hls(strategy="latency"))
    assert (figures.multipliers, figures.dsp, figures.interval_clocks) == (9, 3, 1)


def test_narrow_products_cannot_fail_a_part_by_their_slices():
    figures = Dense(np.full((16, 16), -128), 8, 20).figures(16, Hls())
    assert (figures.dsp, figures.least_area.dsp) == (16, 0)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(*[st.integers(1, 48)] * 2, *[st.integers(2, 30)] * 2, st.floats(1, 800))
def test_more_reuse_is_never_faster_nor_has_more_multipliers(inputs, outputs, bits, weight, mhz):
    layer = Dense(np.full((inputs, outputs), -1 << weight - 1), bits, bits + weight + 6)
    found = [
        layer.figures(f, Hls(clock_mhz=mhz)) for f in Matrix("", inputs, outputs).reuse_factors()
    ]
    assert all(each.lut_low <= each.lut_high and each.dsp_low <= each.dsp for each in found)
    for key, reverse in (("multipliers", True), ("interval_clocks", False)):
        values = [getattr(each, key) for each in found]
        assert values == sorted(values, reverse=reverse)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hls")
    project._write(project._for_core(trained.shipped().model_file, SLOW), folder)
    return folder


def test_the_figures_are_of_the_layers_in_the_c_code(written):
    figures = estimate.of(trained.shipped().network, SLOW)
    header = (written / "firmware/parameters.h").read_text()
    sizes = [
        re.findall(rf"unsigned {key} = (\d+)", header) for key in ("n_in", "n_out", "reuse_factor")
    ]
    asked = [int(a) * int(b) // int(factor) for a, b, factor in zip(*sizes, strict=True)]
    assert [layer.multipliers for layer in figures.layers] == asked == [2, 4, 1]
    assert (figures.dsp, figures.interval_clocks) == (7, 256)
    assert figures.latency_clocks == sum(layer.latency_clocks for layer in figures.layers)
    # Each layer rounds its own sums, so no FIFO carries them at their full width.
    top = (written / "firmware/tridoa_hls.cpp").read_text()
    assert re.findall(r"nnet::(\w+)<\w+, \w+, \w+>", top) == ["dense"] * 3


@pytest.mark.parametrize(("arguments", "steps"), [("", "1 0"), ("{csim=0 vsynth=1}", "0 1")])
def test_with_no_backend_the_script_takes_either_tool_s_options(written, arguments, steps):
    given = f"set argv {{-f build_prj.tcl {arguments}}}" if arguments else "unset argv"
    script = f'{given}; source build_opt.tcl; puts "$opt(csim) $opt(vsynth) $opt(synth)"'
    tclsh = shutil.which("tclsh") or toolchain.installed("yosys") / "bin" / "tclsh"
    done = subprocess.run([tclsh], input=script, cwd=written, capture_output=True, text=True)
    assert done.stdout == f"{steps} 1\n"
