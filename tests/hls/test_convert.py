"""`tridoa convert` from end to end, and its bench on RTL that is broken or a vendor's."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from keras.layers import Softmax
from qkeras import QActivation, QDense

from tridoa import cli
from tridoa.config.hls import Hls
from tridoa.firmware.network import module as network_rtl
from tridoa.network.fixed_point import Format
from tridoa.network.integer import Network
from tridoa.report import model
from tridoa.sim.harness import runner
from tridoa.sim.network import against_csim as regression
from tridoa.sim.network import stream

TOP = 127 / 128
WEIGHTS = "quantized_bits(8,0,alpha=1)"
NAME = 'int <b>"$(it\'s)"'
# A pipeline with the habits of HLS's: it stalls while started without an input, has a ROM in a
# file, and is in several modules.
STAND_IN = """\
`timescale 1 ns / 1 ps
module myproject (ap_clk, ap_rst, ap_start, ap_done, ap_idle, ap_ready, {x}_ap_vld, {x}, {names});
input   ap_clk;
input   ap_rst;
input   ap_start;
output   ap_done;
output   ap_idle;
output   ap_ready;
input   {x}_ap_vld;
input  [511:0] {x};
reg [2:0] full;
wire moving = !ap_start || {x}_ap_vld;
always @(posedge ap_clk) if (ap_rst) full <= 0; else if (moving) full <= {{full[1:0], ap_start}};
assign ap_ready = ap_start && moving;
assign ap_done = full[2] && moving;
assign ap_idle = !ap_start && !full;
{outputs}
endmodule
"""
OUTPUT = """\
output  [{top}:0] {y};
output   {y}_ap_vld;
neuron #({index}) neuron_{index} (.ap_clk(ap_clk), .moving(moving), .x({x}), .y({y}));
assign {y}_ap_vld = ap_done;
"""
NEURON = """\
module neuron #(parameter INDEX = 0) (
    input ap_clk, moving, input [511:0] x, output reg [{top}:0] y);
reg signed [8:0] rom[0:191];
reg signed [{top}:0] sum, first, second;
initial $readmemh("./weights_rom.dat", rom);
integer i;
always @* begin
    sum = 0;
    for (i = 0; i < 64; i = i + 1) sum = sum + rom[3 * i + INDEX] * $signed(x[8 * i +: 8]);
end
always @(posedge ap_clk) if (moving) {{first, second, y}} <= {{sum, first, second}};
endmodule
"""


def convert(*words):
    return cli.main(["convert", *map(str, words), "--vectors", "1000"])


class Converted:
    """64 inputs into neurons with every weight at its maximum, at its minimum, and one awkward."""

    def __init__(self, models):
        self.kernel = np.zeros((64, 3))
        self.kernel[:, 0], self.kernel[:, 1], self.kernel[0, 2] = TOP, -1, 0.3203125
        dense = QDense(3, kernel_quantizer=WEIGHTS, use_bias=False, name="module \"$x\" 'y'")
        saved = models.save(
            64,
            QActivation(WEIGHTS, name="input"),
            (dense, self.kernel),
            Softmax(name="for"),
            name="class $a b",
        )
        self.model = saved.rename(saved.with_name(f"{NAME}.keras"))
        self.inputs, self.output = models.folder / "x.npy", models.folder / "wire $out 'a' \"b\""
        np.save(self.inputs, np.tile([[TOP], [-1], [0.5], [200], [-40.0]], 64))
        assert self.again(self.output) == 0
        self.project = self.output / "hls"
        self.network = Network.load(self.project / "network.json")

    def again(self, output, *options):
        return convert(self.model, "--inputs", self.inputs, "--output", output, *options)

    def stand_in(self, folder, suffix):
        """Write RTL as Vivado HLS names its ports (suffix _V), or as Vitis HLS does."""
        folder = folder / "myproject_prj/solution1/syn/verilog"
        folder.mkdir(parents=True)
        fields = {"x": f"features{suffix}", "top": self.network.output_format.width - 1}
        names = [f"layer2_out_{index}{suffix}" for index in range(3)]
        outputs = "".join(OUTPUT.format(y=y, index=i, **fields) for i, y in enumerate(names))
        ports = ", ".join(f"{name}, {name}_ap_vld" for name in names)
        (folder / "myproject.v").write_text(STAND_IN.format(names=ports, outputs=outputs, **fields))
        (folder / "neuron.v").write_text(NEURON.format(**fields))
        words = [f"{int(weight * 128) % 512:x}\n" for weight in self.kernel.flat]
        (folder / "weights_rom.dat").write_text("".join(words))
        return folder


@pytest.fixture(scope="module")
def converted(shared_models):
    return Converted(shared_models)


def test_no_digit_is_lost_and_nothing_wraps(converted):
    largest = [64 * TOP * TOP, -64 * TOP, 0.3203125 * TOP]
    least = [-64 * TOP, 64, -0.3203125]
    half = [32 * TOP, -32, 0.16015625]
    outputs = np.load(converted.project / "outputs.npy")
    assert outputs.tolist() == [largest, least, half, largest, least]
    assert "0.3203125" in next(converted.project.glob("firmware/weights/w*.h")).read_text()


def test_the_report(converted, tmp_path, capsys):
    assert converted.again(tmp_path) == 0
    printed = capsys.readouterr().out
    for words in ("input type is ap_fixed<8,1>", "128 input values lie outside", "its logits"):
        assert words in printed
    report = model.load(tmp_path / "report.json")
    assert (report.name, report.failures, report.network.mismatches) == (NAME, [], 0)
    assert report.network.vectors > 1000 and report.synthesis.total.lut > 0
    cases = runner.read_results(tmp_path / "cosim/results.xml")
    assert [case.passed for case in cases] == [True] * 6
    ranges = [(r.least, r.greatest, r.saturated_share) for r in report.evaluation.ranges]
    assert ranges == [(-40, 200, 0.4), (-64 * TOP, 64, 0)]


def test_no_name_reaches_the_sources(converted):
    assert "<b>" not in (converted.output / "report.html").read_text()
    sources = [p for p in converted.output.rglob("*") if p.suffix in (".v", ".cpp", ".h", ".tcl")]
    assert len(sources) > 10
    for path in sources:
        assert not re.search(r'"\$x"|\$a b|it\'s\)|wire \$out', path.read_text())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input-type", "ap_fixed<16,6>"], "the input 200 (row 3, element 0) does not fit"),
        (["--reuse-factor", "0"], "reuse_factor must be at least 1"),
        (["--reuse-factor", "3"], "cannot have reuse factor 3"),
        (["--reuse-factor", "4", "--strategy", "latency"], "needs strategy resource"),
        (["--module", "wire"], "is a keyword of Verilog"),
        (["--module", "network_bench"], "that of the test bench"),
        (["--module", "a; b"], "must be a letter"),
        (["--vendor-rtl", "absent"], "absent is not a folder"),
        (["--labels", "absent.npy"], "absent.npy is not a .npy file"),
    ],
)
def test_a_refusal_leaves_nothing(converted, tmp_path, capsys, options, cause):
    assert converted.again(tmp_path / "out", *options) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_someone_else_s_files_are_safe(converted, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    assert converted.again(tmp_path) == 1
    assert "report.html is not from an earlier run" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_wrapper_that_starts_the_network_with_its_queue_full_is_caught(converted, tmp_path):
    sources = {path.name: path.read_text() for path in converted.output.glob("stream/*.v")}
    top, figures = "tridoa_network_axis", model.load(converted.output / "report.json").network
    sources[f"{top}.v"], count = re.subn(r"(assign start = full) & \w+", r"\1", sources[f"{top}.v"])
    cases = stream.check(converted.project, top, sources, tmp_path, figures)
    assert count == 1 and not cases[0].passed


def test_vivado_s_rtl_in_the_network_s_place(converted, tmp_path, capsys):
    output = shutil.copytree(converted.output, tmp_path / "out")
    verilog = converted.stand_in(output / "hls", "_V")
    assert converted.again(output, "--vendor-rtl", output / "hls") == 0
    run = model.load(output / "report.json").network
    assert (run.vendor_rtl, run.mismatches, run.latency_clocks, run.interval_clocks) == (1, 0, 3, 1)

    assert (output / "stream/myproject.v").is_file()
    rom = verilog / "weights_rom.dat"
    rom.write_text(rom.read_text().replace("29\n", "28\n"))
    assert converted.again(output, "--vendor-rtl", output / "hls") == 1
    assert re.search(r"output 2 is \S+, not \S+, for the input \[", capsys.readouterr().err)
    assert model.load(output / "report.json").network.mismatches > 500


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/tutorial-model.md").read_text()
    [script], [settings], (_, *commands) = (
        re.findall(rf"(?s)```{kind}\n(.*?)```", page) for kind in ("python", "toml", "sh")
    )
    monkeypatch.chdir(tmp_path)
    exec(script, {})
    Path("tridoa.toml").write_text(settings)
    first, copy, gate = map(shlex.split, "".join(commands).replace("\\\n", "").splitlines())
    assert convert(*first[2:]) == 0
    assert "gives your 497 predictions" in capsys.readouterr().out
    texts = "".join(path.read_text() for path in tmp_path.glob("*/**/digits*.[vh]"))
    for declared in ("module digits ", "module digits_axis", "digits_hls(", "digits_pack("):
        assert declared in texts
    assert "tridoa_network" not in texts

    report = model.load(Path(copy[1]))
    assert not any("--predictions" in each or "--labels" in each for each in report.unchecked)
    assert all(test.covers for test in report.network.tests)
    assert max(report.network.latency_clocks, report.hls.estimate.latency_clocks) <= 200
    score, outputs = report.evaluation.score, np.load("tridoa-convert/hls/outputs.npy")
    assert score.hardware == pytest.approx(100 * np.mean(outputs.argmax(1) == np.load("y.npy")))
    assert score.hardware >= score.keras - 1 > 80
    assert Format.parse(report.hls.layers[0].weight_type).width < 8

    better = json.loads(Path(copy[1]).read_text())
    better["evaluation"]["score"]["hardware"] = 100
    Path(copy[2]).write_text(json.dumps(better))
    assert convert(*gate[2:]) == 1
    assert re.search(r"fails: [^;]*accuracy \(%\) went from 100 to [^;]*$", capsys.readouterr().err)


def test_vitis_s_rtl_against_its_own_project(converted, tmp_path, capsys):
    project = shutil.copytree(converted.project, tmp_path / "project")
    (project / "network.json").unlink()
    verilog = converted.stand_in(project, "")
    assert convert(project, "--output", tmp_path, "--inputs", project / "inputs.npy") == 0
    printed = capsys.readouterr().out
    assert re.search(r" 0 mismatches in 1,\d{3} vectors.\nLatency 3 and interval 1 ", printed)

    top = (verilog / "myproject.v").read_text()
    bare = top.replace("features_ap_vld, ", "").replace("input   features_ap_vld;", "")
    (verilog / "myproject.v").write_text(bare.replace("features_ap_vld", "1"))  # as in 2021.1
    assert convert(project, "--output", tmp_path) == 0
    for old, new, cause in [
        ("full[2] && moving", "full[2] && !full[1]", r"ap_done came \d+ times for \d+ inputs"),
        ("[511:0] features", "[503:0] features", r"inputs have \[504\] bits, not \[512\]"),
        ("input   ap_rst;", "input   ap_rst_n;", "has ap_rst_n, so it is not .* io_parallel"),
    ]:
        (verilog / "myproject.v").write_text(top.replace(old, new))
        assert convert(project, "--output", tmp_path) == 1
        assert re.search(cause, capsys.readouterr().err)
    (verilog / "weights_rom.dat").unlink()
    assert convert(project, "--output", tmp_path) == 1
    assert "reads weights_rom.dat, which is not in" in capsys.readouterr().err


@pytest.mark.parametrize(("strategy", "index"), [("resource", 1), ("latency", 0)])
def test_a_flipped_weight_bit_is_traced_to_its_layer(shared_models, strategy, index, tmp_path):
    rng = np.random.default_rng(1)
    options = {"kernel_quantizer": WEIGHTS, "use_bias": False, "activation": WEIGHTS}
    layers = [(QDense(3, name=name, **options), rng.normal(0, 0.5, (3, 3))) for name in "abc"]
    conversion = shared_models.convert(shared_models.save(3, *layers), "ap_fixed<8,1>")
    network, project = conversion.network, shared_models.project(conversion)
    flipped = list(network.layers)
    flipped[index] = replace(flipped[index], kernel=flipped[index].kernel.copy())
    flipped[index].kernel[2, 1] ^= 1
    sources = network_rtl.sources(replace(network, layers=tuple(flipped)), Hls(strategy=strategy))
    cases, figures = regression.check(project, sources, tmp_path, vectors=500)
    assert figures.mismatches > 0
    assert re.search(rf"first in layer '{'abc'[index]}'.* for the input \[", cases[1].failure)
