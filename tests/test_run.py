"""One real `tridoa run` of a small core, and what can be done with its folder."""

import gzip
import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

import tridoa
from tridoa import pipeline
from tridoa.cli import main
from tridoa.network import trained
from tridoa.sim import cosim, coverage, plain_testbench
from tridoa.sim.core import suite
from tridoa.sim.harness import lanes, runner
from tridoa.sky import synthetic

FRAME_LENGTH = 512  # an odd power of two, whose FFT ends differently from the default's


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with a space")
    (folder / "tridoa.toml").write_text(
        f"[core]\nframe_length = {FRAME_LENGTH}\n[cosim]\nframes = 64\n"
        f"[training]\nmodel = '{trained.shipped().model_file}'\n"
    )
    assert (
        main(["run", "--config", str(folder / "tridoa.toml"), "--output", str(folder / "run")]) == 0
    )
    return folder / "run"


def test_every_stage_leaves_its_result(run):
    for name in ("hls/build_prj.tcl", "firmware/tridoa_core.v", "firmware/tridoa.h", "report.html"):
        assert (run / name).stat().st_size
    cases = runner.read_results(run / "cosim" / "results.xml")
    assert set(suite.tests(pipeline.recorded_config(run))) < {
        case.name for case in cases if case.passed
    }
    figures = json.loads((run / "cosim" / "cosim.json").read_text())
    assert all(test["covers"] for test in figures["tests"])
    assert figures["build_id"] == json.loads((run / "firmware/core.json").read_text())["build_id"]
    assert 0 < figures["near_decision"]["differing"] < figures["near_decision"]["rows"] / 20
    built, widest = (figures["latency"][name] for name in ("built", "widest_band"))
    assert built["first_clocks"] < built["last_clocks"] and widest["records"] == 8
    assert built["first_clocks"] <= widest["first_clocks"]
    report = json.loads((run / "report.json").read_text())
    assert report["cosim"]["clocks_per_sample"] == 1
    assert report["cosim"]["network"]["vectors"] > 1000
    assert report["synthesis"]["total"]["lut"] > 1000 and not report["failures"]


def test_the_shipped_integers_are_those_of_the_shipped_model(run):
    shipped = trained.DEFAULT / "network.json"
    assert (run / "hls" / "network.json").read_text() == shipped.read_text()


def test_a_second_run_does_nothing(run, capsys):
    assert main(["run", "--config", str(run / "config.json"), "--output", str(run)]) == 0
    assert capsys.readouterr().err.count("unchanged") == 5


@pytest.mark.parametrize("options", [{}, {"average": 3, "every_bin": True}])
def test_the_three_exact_engines_give_the_same_rows(run, options):
    rng = np.random.default_rng(2)
    waves, noise = synthetic.random_level(rng, synthetic.draw(rng, 6, 3, min_axial_ratio=0), 20)
    counts = synthetic.digitise(synthetic.render(rng, waves, FRAME_LENGTH, noise=noise))
    fixed, hls, rtl = (
        tridoa.locate(counts, sample_rate_hz=1e6, engine=engine, build=run, **options)
        for engine in ("fixed", "hls", "rtl")
    )
    assert fixed["valid"].any()
    assert fixed.tobytes() == hls.tobytes() == rtl.tobytes()


def test_a_vendor_s_slower_network_takes_the_open_one_s_place(run, tmp_path, monkeypatch):
    """A stand-in with Vivado HLS's port names, whose results come three clocks later."""
    network, rtl = trained.of_run(run).network, tmp_path / "syn" / "verilog"
    last, outputs = network.output_format.width - 1, range(network.outputs)
    rtl.mkdir(parents=True)
    inner = (run / "firmware" / "tridoa_network.v").read_text()
    (rtl / "inner.v").write_text(inner.replace("tridoa_network", "inner"))
    (rtl / "top.v").write_text(
        f"""module top (input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle,
            output ap_ready, input [{6 * network.input_format.width - 1}:0] x_V, input x_V_ap_vld
            {"".join(f", output reg [{last}:0] y_{i}_V, output y_{i}_V_ap_vld" for i in outputs)});
        wire done; wire [{last}:0] y [0:2]; reg [2:0] late;
        inner net (.ap_clk(ap_clk), .ap_rst(ap_rst), .ap_start(ap_start), .ap_done(done),
            .ap_idle(ap_idle), .ap_ready(ap_ready), .features(x_V), .features_ap_vld(x_V_ap_vld),
            .result_0(y[0]), .result_1(y[1]), .result_2(y[2]));
        always @(posedge ap_clk) late <= ap_rst ? 0 : {{late, done}};
        always @(posedge ap_clk) if (done) {{y_0_V, y_1_V, y_2_V}} <= {{y[0], y[1], y[2]}};
        assign {{ap_done, y_0_V_ap_vld, y_1_V_ap_vld, y_2_V_ap_vld}} = {{4{{late[2]}}}};
        endmodule
        """
    )
    results = tmp_path / "cosim"
    results.mkdir()
    tests = suite.tests(pipeline.recorded_config(run))
    left_out = ("coincidences", "formulas", "background", "longest_average", "nearly_dead")
    monkeypatch.setattr(suite, "tests", lambda _: {k: tests[k] for k in tests if k not in left_out})
    cosim.build(pipeline.recorded_config(run), run, results, vendor_rtl=tmp_path)
    ours, theirs = (json.loads((f / "cosim.json").read_text()) for f in (run / "cosim", results))
    assert theirs["vendor_rtl"] and len(theirs["tests"]) + len(left_out) == len(ours["tests"])
    assert theirs["network"]["latency_clocks"] == ours["network"]["latency_clocks"] + 3
    assert theirs["accuracy"] == ours["accuracy"]
    assert {"top.v", "tridoa_network.v", "core.json"} < {f.name for f in results.glob("network/*")}


# Each fault is switched on by a variable of the environment, so that one build has them all.
FAULTS = {
    "weight": (r"(assign result_0 = )(.*?);", r"\1(\2) ^ ON;"),
    "twiddle": (r"(<=\s+quarter_waves\[\w+\]);", r"\1 ^ {ON, 6'd0};"),
    "enable": (r"(assign queue_read_enable = )", r"\1ON || "),
    "record": (
        r"(assign m_axis_tvalid = )(\w+);",
        r"integer n = 0; always @(posedge aclk) n <= n + \2; \1\2 && !(ON && n / 22 == 2);",
    ),
    "death": (r"(assign s_axis_tready = )", r"initial if (ON) $fatal; \1"),
    "time": (r"( time_low <= )(\w+\[31:0\]);", r"\1\2 + ON;"),
    "cancel": (r"(& boundary_requested) & ~boundary_taken", r"\1 & (ON || !boundary_taken)"),
    "deaf": (r"(assign s_axil_rvalid = )", r"\1!ON && "),
}


@pytest.fixture(scope="module")
def patched(run):
    """A user's own copy of the run's Verilog. What synthesis leaves uncleared starts as junk."""
    folder = run.with_name("patched rtl")
    folder.mkdir()
    text = "".join(path.read_text() for path in sorted(run.glob("firmware/*.v")))
    text, count = re.subn(r"= \w+'d0;(\s+`endif)", r"= {8{$urandom}};\1", text)
    assert count == text.count("`ifndef SYNTHESIS") > 5
    for name, (found, fault) in FAULTS.items():
        fault = fault.replace("ON", f"tridoa_bench.core.on_{name}")
        text, count = re.subn(found, fault, text, count=1, flags=re.DOTALL)
        assert count, f"the Verilog has changed where the fault {name} goes"
    switches = "".join(
        f'  reg on_{name}; initial on_{name} = $c1("(getenv(\\"FAULT_{name}\\") != 0)");\n'
        for name in FAULTS
    )
    text = re.sub(
        r"module tridoa_core \(.*?\);\n", lambda m: m[0] + switches, text, flags=re.DOTALL
    )
    (folder / "mine.v").write_text(text)
    return folder


def failure(run, rtl, name, **options):
    folder = run.with_name("faulty") / name
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(run, folder.parent, dirs_exist_ok=True, ignore=shutil.ignore_patterns("cosim"))
    folder.mkdir()
    with pytest.raises(tridoa.TridoaError) as caught:
        cosim.build(pipeline.recorded_config(run), folder.parent, folder, rtl=rtl, **options)
    assert not all(case.passed for case in runner.read_results(folder / "results.xml"))
    return str(caught.value)


VALUES = r": expected 0x\w+.*, got 0x\w+"


@pytest.mark.parametrize(
    ("fault", "test", "named"),
    [
        ("weight", "full_rate", r"block network, frame \d+, item \d+, field result_0" + VALUES),
        ("twiddle", "full_rate", r"block fft, frame \d+, item \d+, field [xyz]" + VALUES),
        ("enable", "back_pressure", r"back_pressure: block packetiser, .*" + VALUES),
        ("record", "full_rate", r"block packetiser, frame 0, records: expected 8, got 7"),
        ("time", "sync_stamps", r"sync_stamps: block timestamper, .*" + VALUES),
        ("cancel", "coincidences", r"block commit, commit = 0x0 written as the integration ends"),
        ("death", "full_rate", r"the simulator died"),
        ("deaf", "full_scale", r"block bus: expected a handshake, got none"),
    ],
)
def test_the_bench_fails_on_a_fault_and_names_it(run, patched, fault, test, named, monkeypatch):
    monkeypatch.setenv(f"FAULT_{fault}", "on")
    assert re.search(named, failure(run, patched, "own-rtl", only=test))


def test_a_fault_that_needs_a_stall_is_replayed_in_a_small_waveform(run, patched, monkeypatch):
    monkeypatch.setenv("FAULT_enable", "on")
    found, command = failure(run, patched, "own-rtl", only="back_pressure").split("\n")
    words = shlex.split(command.split("waveforms: ")[1])
    assert words[-5:] == ["--rtl", str(patched), "--only", "mismatch", "--waves"]
    again, last = failure(run, patched, "replay", only="mismatch", waves=True).split("\n")
    assert again == found
    waves = run.with_name("faulty") / "replay" / suite.WAVES
    assert waves.stat().st_size < 10e6
    with gzip.open(waves, "rt") as file:
        text = file.read()
    assert "queue_read_enable" in text
    code = re.search(r"\$var wire +64 (\S+) clock ", text)[1]
    assert f"b{int(last.split()[-1]):064b} {code}\n" in text


def test_a_fault_that_shows_in_another_simulator_is_named_and_replayed(run, patched, monkeypatch):
    monkeypatch.setattr(lanes, "available", lambda: 2)
    monkeypatch.setattr(
        suite,
        "tests",
        lambda _: dict.fromkeys(["back_pressure", "register_map", "tables", "full_rate"]),
    )
    monkeypatch.setenv("FAULT_enable", "on")
    found = failure(run, patched, "own-rtl").split("\n")[0]
    assert re.match(r"1 of 4 cocotb tests failed; back_pressure: block packetiser", found)
    assert (
        failure(run, patched, "replay", only="mismatch")
        .split("\n")[0]
        .endswith(found.split(";", 1)[1])
    )


@pytest.mark.parametrize("test", ["blocks", "averaging"])
def test_nothing_depends_on_what_a_scratch_ram_starts_with(run, patched, tmp_path, test):
    cosim.build(pipeline.recorded_config(run), run, tmp_path, rtl=patched, only=test)
    assert [case.passed for case in runner.read_results(tmp_path / "results.xml")] == [True]


def test_coverage_is_given_for_each_block(run, tmp_path):
    cosim.build(pipeline.recorded_config(run), run, tmp_path, only="blocks", coverage=True)
    rows = {row["block"]: row for row in coverage.summarise(tmp_path)}
    fft, total = rows["spectrum.fft"], rows.pop("total")
    assert fft["lines_hit"] > 0.9 * fft["lines"] > 0 and fft["toggles_hit"] > 0.8 * fft["toggles"]
    assert sum(row["toggles"] for row in rows.values()) == total["toggles"] > total["toggles_hit"]
    assert "spectrum.fft" in (tmp_path / coverage.TABLE).read_text()


def test_the_exported_bench_passes_under_icarus_and_can_fail(run, tmp_path):
    cosim.build(pipeline.recorded_config(run), run, tmp_path, export=True)
    command = re.search(r"Icarus +(.*)", (tmp_path / "README.txt").read_text())[1]

    def last_lines():
        done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, "\n".join(done.stdout.splitlines()[-2:])

    status, printed = last_lines()
    assert status == 0 and re.search(r"PASS: [1-9]\d+ records", printed)
    beats = (tmp_path / plain_testbench.EXPECTED).read_text().splitlines()
    right, beats[3] = beats[3], "12345678"
    (tmp_path / plain_testbench.EXPECTED).write_text("\n".join(beats))
    status, printed = last_lines()
    assert status == 1 and "FAIL" in printed
    assert f"field azimuth_deg: expected 12345678 with tlast 0, got {right}" in printed
