import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.hls.estimate import LayerEstimate, ProjectEstimate
from tridoa.report import assemble, document, model, tables, terminal, verdict
from tridoa.report.evaluation import Evaluation, Score
from tridoa.sim import verification
from tridoa.synthesis import lint, route, xilinx

FIXTURES = Path(__file__).parents[1] / "fixtures"
ACCURACY = [
    {
        "snr_db": snr_db,
        "sources": 200,
        "tones": 200,
        "bound_deg": bound,
        "float_deg": 1.1 * bound,
        "quantised_deg": 1.12 * bound,
        "rtl_deg": 1.125 * bound,
        "rtl_to_float_deg": 0.03,
    }
    for snr_db, bound in [(0, 1.6), (15, 0.24)]
]
COSIM = {
    "format": 2,
    "build_id": "0x12ab34cd",
    "latency": {
        case: {"first_clocks": first, "last_clocks": last, "records": 8, "settings": "8 tones"}
        for case, first, last in [("built", 6400, 9928), ("widest_band", 6923, 10_451)]
    },
    "simulator": "Verilator 5.052",
    "tests": [{"name": "full_rate", "passed": True, "seconds": 1.5, "covers": "No lost frame."}],
    "latency_clocks": 6400,
    "clocks_per_sample": 1,
    "interval_clocks": 4096,
    "clocks_per_source": 500,
    "frames": 32,
    "records": 256,
    "network": {"vectors": 1000, "mismatches": 0, "latency_clocks": 200},
    "block_latency_clocks": {"solver": 1},
    "accuracy": ACCURACY,
    "near_decision": {"rows": 8123, "differing": 3},
    "paper_test_point": ACCURACY[1] | {"rtl_deg": 0.321},
    "sky": {"snr_db": 15, "azimuth_deg": [5, 90], "elevation_deg": [10, -4], "error_deg": [1, 2]},
}
HLS = {"format": 1, "hls4ml": "1.3.1", "vectors": 1000, "qkeras": {"largest": 0, "bound": 0.01}}
HLS["layers"] = [
    {"name": "fc", "inputs": 6, "outputs": 32, "reuse_factor": 24}
    | {f"{role}_type": "ap_fixed<15,1>" for role in ("input", "weight", "sum", "output")}
]


@pytest.fixture
def run(design, tmp_path):
    run = tmp_path / "my run"
    shutil.copytree(design, run / "firmware")
    (run / "model").mkdir()
    (run / "model/quantised.keras").write_text("abc")
    for name, contents in {"cosim": COSIM, "hls": HLS}.items():
        (run / name).mkdir()
        (run / name / f"{name}.json").write_text(json.dumps(contents))
    return run


@pytest.fixture
def build(run):
    def report(tables=None, cosim=None, **options):
        (run / "cosim" / "cosim.json").write_text(json.dumps(COSIM | (cosim or {})))
        return assemble.build(Config().replace(**tables or {}), run, run, **options)

    return report


@pytest.fixture
def routes(monkeypatch, tmp_path):
    """Sets what nextpnr finds; test_route.py runs the real one."""

    def finding(fmax_mhz, fault=None, **cap):
        path = [route.PathStep("logic", "solver", "solver.sum", 9.0)]
        result = route.Route(
            "nextpnr 1", route.DEVICE, 1, fmax_mhz, "solver", path, fault=fault, **cap
        )
        (tmp_path / "log").write_text("the log")
        monkeypatch.setattr(route, "route", lambda *_, **__: (result, tmp_path / "log"))

    return finding


def test_a_good_build(run, build):
    report = build()
    verdict.enforce(report)
    assert model.load(run / "report.json") == report
    text, page = terminal.summary(report), (run / "report.html").read_text()
    for shown in (
        "0.2700",
        "0.321°",
        "6,400",
        "80.00 µs",
        "10,451",
        "0x12ab34cd",
        "6 \N{MULTIPLICATION SIGN} 32",
        "solver",
        "2.5 %",
        report.synthesis.tool,
    ):
        assert shown in text and shown in page
    assert report.model_digest == hashlib.sha256(b"abc").hexdigest()
    for shown in ("No lost frame.", "3 such rows in 8,123", f"{report.date:%Y-%m-%d}"):
        assert shown in page
    assert report.model_digest in page and report.source_digest in page
    assert page.count("data:image/svg+xml") == 2 and "<strong>Passed" in page
    assert all(
        link[0] == "#" or link == "data:" for link in re.findall(r'(?:src|href)="(.{5})', page)
    )


@pytest.mark.parametrize(
    ("tables", "cosim", "reason"),
    [
        ({"budget": {"bram36": 3}}, {}, "over budget: 3.5 BRAM36 against 3 "),
        ({"budget": {"dsp": 0}}, {}, "over budget: 1 DSP against 0 "),
        ({"budget": {"latency_clocks": 6399}}, {}, "latency of 6,400 clocks against 6,399"),
        ({}, {"tests": [{"name": "reset", "passed": False, "seconds": 1}]}, "test reset failed"),
        ({}, {"network": COSIM["network"] | {"mismatches": 2}}, "C simulation 2 times"),
    ],
)
def test_a_failing_build_is_reported_and_then_refused(run, build, tables, cosim, reason):
    build(tables, cosim)
    assert reason in (run / "report.html").read_text()
    with pytest.raises(TridoaError, match=reason):
        verdict.enforce(model.load(run / "report.json"))


def test_a_regression_that_found_next_to_nothing(run, build):
    point = dict.fromkeys(model.PaperPoint.model_fields) | {"sources": 0}
    sky = {"snr_db": 15, "azimuth_deg": [], "elevation_deg": [], "error_deg": []}
    bare = {"accuracy": [], "sky": sky, "clocks_per_source": None, "paper_test_point": point}
    text = terminal.summary(build(cosim=bare))
    assert "no source was valid" in text and "between sources" not in text
    assert "<img" not in (run / "report.html").read_text()


def test_limits_are_inclusive(build):
    assert build({"budget": {"bram36": 3.5, "dsp": 1, "latency_clocks": 6400}}).failures == []


def test_fit_and_lint(build, monkeypatch):
    area = xilinx.Area(lut=20_801)
    monkeypatch.setattr(xilinx, "synthesise", lambda *_: xilinx.Synthesis("Y", area, {}, {}))
    monkeypatch.setattr(lint, "check", lambda *_: [lint.Lint("V", ["LATCH: a", "LATCH: b"])])
    assert build({"hls": {"part": "xc7a35tcpg236-1"}}).failures == [
        "does not fit xc7a35tcpg236-1: 20,801 LUT against 20,800 (Y)",
        "V: LATCH: a (and 1 more)",
    ]


def test_the_banner_names_what_was_not_checked(run, build):
    report = build({"hls": {"part": "xc7z02oclg400-1", "clock_mhz": 1000}})
    banner = (run / "report.html").read_text().partition('<dl class="headlines"')[0]
    for words in ("Not checked", "the nearest is xc7z020", "timing on xc7z02oclg400-1 at 1000 MHz"):
        assert words in banner and words in terminal.summary(report)
    assert "every check" not in banner


def test_inner_blocks_are_listed_under_their_sum(build, monkeypatch):
    counts = {"packetiser": 80, "spectrum.fft": 60, "spectrum": 5, "spectrum.window": 30}
    blocks = {name: xilinx.Area(lut=count) for name, count in counts.items()}
    synthesis = xilinx.Synthesis("Y", xilinx.Area(lut=175), blocks, {})
    monkeypatch.setattr(xilinx, "synthesise", lambda *_: synthesis)
    assert [(row[0].strip(), row[1]) for row in tables.area(build()).rows] == [
        *[("spectrum", "95"), ("fft", "60"), ("window", "30"), ("(the rest)", "5")],
        ("packetiser", "80"),
    ]


def test_a_report_of_the_first_release_opens_and_serves_as_a_baseline(build):
    path = FIXTURES / "run_0.1/report.json"
    old = model.load(path)
    assert "2,632" in terminal.summary(old) and "11,159" in document.render(old)
    assert "latency (clocks) went from 2,632 to 6,400" in " ".join(build(against=path).failures)


def test_the_second_release_s_reports_open_and_serve_as_baselines(build, design, tmp_path):
    core, network = (FIXTURES / f"report_0.2_{kind}.json" for kind in ("core", "network"))
    assert "8,734" in terminal.summary(model.load(core))
    assert all("<strong>Passed" in document.render(model.load(path)) for path in (core, network))
    failures = " ".join(build(cosim=valid(100), against=core).failures)
    assert "valid rows at 0 dB (%) went from 93.75 to 50" in failures
    slow = model.NetworkRun(simulator="V 5", vectors=9, mismatches=0, latency_clocks=9999)
    new = assemble.build_network(Config(), design, "tridoa_core", slow, tmp_path, against=network)
    assert "to 9,999" in new.failures[0] and "accuracy against the baseline" in new.unchecked[-1]


def test_routing(run, build, routes):
    routes(80)
    assert "Fmax 80 MHz" in terminal.summary(build(route=True))
    assert model.load(run / "report.json").failures == []
    assert (run / "route.log").read_text() == "the log"
    routes(79.99)
    [failure] = build(route=True).failures
    assert "79.99 MHz against 80, with the critical path in solver" in failure
    routes(70, capped_by="a block RAM", uncapped_mhz=300)
    report = build(route=True)
    assert report.failures[0].endswith("limited by a block RAM")
    assert "gave 300 MHz, but the limit is a block RAM" in (run / "report.html").read_text()
    assert "routed only on a Lattice" in report.unchecked[0]
    routes(None, "no room")
    assert build(route=True).failures[0].endswith("no room")


@pytest.fixture
def old(run, build, tmp_path):
    build()
    return shutil.copy(run / "report.json", tmp_path / "old.json")


def valid(count):
    return {"accuracy": [ACCURACY[0] | {"sources": count}, ACCURACY[1]]}


def worse_by(factor):
    return {"accuracy": [ACCURACY[0], ACCURACY[1] | {"rtl_deg": 0.27 * factor}]}


@pytest.mark.parametrize(
    ("cosim", "failure"),
    [
        (worse_by(1.04) | {"latency_clocks": 100}, None),
        (worse_by(1.06), "RTL error at 15 dB (degrees) went from 0.27 to 0.2862"),
        (valid(196), None),
        (
            valid(195),
            "valid rows at 0 dB (%) went from 100 to 97.5, past the tolerance of 2 p",
        ),
        ({"latency_clocks": 6401}, "latency (clocks) went from 6,400 to 6,401"),
        ({"clocks_per_source": None}, "interval (clocks) is in old.json but was not measured now"),
    ],
)
def test_against(build, old, cosim, failure):
    failures = build(cosim=cosim, against=old).failures
    assert [failure in each for each in failures] == ([True] if failure else [])


def test_training_noise_in_a_tiny_error_passes_the_gate(run, build, old):
    def at_60_db(error):
        return {"accuracy": [ACCURACY[0] | {"snr_db": 60, "rtl_deg": error}]}

    build(cosim=at_60_db(0.0092))
    shutil.copy(run / "report.json", old)
    assert build(cosim=at_60_db(0.0098), against=old).failures == []
    [failure] = build(cosim=at_60_db(0.015), against=old).failures
    assert failure.endswith("past the tolerance of 0.005 degrees")


def test_further_verification_is_shown_while_it_is_current(run, build):
    def save(kind, passed, of_this_core):
        rows = [{"Block": "<fft>", "Caught": 1234}]
        words = {"tool": "V 5", "summary": f"Words on {kind}.", "rows": rows}
        verification.save(run, kind, passed=passed, of_this_core=of_this_core, **words)

    before = assemble.key(Config(), run)
    save("coverage", True, True)
    save("faults", False, False)
    assert assemble.key(Config(), run) != before
    assert build().failures == ["faults failed: Words on faults."]
    page = (run / "report.html").read_text()
    assert "Words on coverage." in page and "&lt;fft&gt;" in page and page.count("not run") == 2
    for kind, digest in (("coverage", "verilog_digest"), ("faults", "source_digest")):
        path = run / f"verification/{kind}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {digest: "another"}))
    report = build()
    assert report.failures == report.verification == []
    assert sum("another design or version" in line for line in report.unchecked) == 2


@pytest.mark.parametrize(
    ("figures", "budget", "failure", "doubt"),
    [
        ({"dsp": 220, "dsp_low": 220}, {}, None, False),
        ({"dsp": 221, "dsp_low": 221}, {}, "cannot fit xc7z020clg400-1: at least 221 DSP", False),
        ({"dsp": 221}, {}, None, True),
        ({"lut_low": 30_000, "lut_high": 60_000}, {}, None, True),
        ({"bram36": 30}, {"bram36": 20}, "is over budget: at least 3", False),
    ],
)
def test_an_hls_project_that_cannot_fit_fails(run, build, figures, budget, failure, doubt):
    estimate = ProjectEstimate(layers=[LayerEstimate(name="fc", **figures)], **figures)
    (run / "hls/hls.json").write_text(json.dumps(HLS | {"estimate": estimate.model_dump()}))
    report = build({"budget": budget})  # the core's one DSP is in the network, which HLS replaces
    assert [failure in each for each in report.failures] == ([True] if failure else [])
    assert any("HLS project fits" in each for each in report.unchecked) == doubt
    assert "Core with it" in terminal.summary(report)
    assert "not measurements" in (run / "report.html").read_text()


def test_against_shows_the_block_and_the_setting_that_changed(build, old):
    stored = json.loads(old.read_text())
    stored["synthesis"]["total"]["dsp"] = stored["synthesis"]["blocks"]["solver.network"]["dsp"] = 0
    stored["config"]["instrument"]["sample_rate_hz"] = 80_000_000  # as jq rewrites a float
    old.write_text(json.dumps(stored))
    report = build({"training": {"seed": 7}}, against=old)
    assert report.failures == ["DSP went from 0 to 1, past the tolerance of 2 %"]
    assert re.search(r"DSP in solver.network +0 +1 ", terminal.summary(report))
    assert report.comparison.settings == {"training.seed": ("1", "7")}


def test_against_gates_fmax_downwards(run, build, routes, old):
    routes(120)
    assert build(route=True, against=old).failures == []
    shutil.copy(run / "report.json", old)
    assert "add --route" in build(against=old).failures[0]
    for fmax_mhz, failures in [(200, 0), (109, 0), (107, 1)]:
        routes(fmax_mhz)
        assert len(build(route=True, against=old).failures) == failures


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:200], "Invalid JSON"),
        (lambda text: "[]", "should be an object"),
        (lambda text: text.replace('"format": 1', '"format": 2', 1), "its format is 2"),
        (lambda text: text.replace('"rtl_deg": 0.27', '"rtl_deg": NaN'), "finite"),
    ],
)
def test_a_bad_old_report_is_named(old, spoil, cause):
    old.write_text(spoil(old.read_text()))
    with pytest.raises(TridoaError, match=f"old.json is not a tridoa report.json: .*{cause}"):
        model.load(old)


def test_vendor_folders(run, build, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    with pytest.raises(TridoaError, match="is not a folder"):
        build(vendor=[elsewhere])
    shutil.copytree(run / "firmware", elsewhere / "built_from")
    with pytest.raises(TridoaError, match="holds no csynth XML"):
        build(vendor=[elsewhere])
    (elsewhere / "timing.rpt").write_text(
        "| Tool Version : Vivado v.2023.2\n| Command : report_timing_summary\n"
        " WNS(ns) TNS(ns)\n ---\n -0.777 -9 1 100 0.1 0 0 100 5.0 0 0 9\n"
    )
    assert "slack -0.777 ns" in build(vendor=[elsewhere]).failures[0]

    (elsewhere / "built_from" / "tridoa_core.v").write_text("an earlier core")
    with pytest.raises(TridoaError, match="are stale"):
        build(vendor=[elsewhere])
    shutil.move(elsewhere, run / "firmware" / "vivado")
    assert build().failures == []
    page = (run / "report.html").read_text()
    assert "STALE" in page and "-0.777" not in page + (run / "report.json").read_text()


@pytest.mark.parametrize(("design_name", "failures"), [("tridoa_core", 1), ("a_whole_board", 0)])
def test_the_budget_holds_for_vivados_count_of_the_core(build, tmp_path, design_name, failures):
    rows = {"Slice LUTs": 9000, "Slice Registers": 1, "DSPs": 1, "Block RAM Tile": 1}
    (tmp_path / "built").mkdir()
    (tmp_path / "built" / "area.rpt").write_text(
        f"| Tool Version : Vivado v.2023.2\n| Command : report_utilization\n"
        f"| Design : {design_name}\n"
        + "".join(f"| {site} | {used} | 0 | 53200 | 1 |\n" for site, used in rows.items())
    )
    report = build({"budget": {"lut": 8000}}, vendor=[tmp_path / "built"])
    assert report.failures == ["over budget: 9,000 LUT against 8,000 (Vivado 2023.2)"] * failures


def test_against_gates_the_vendors_figures(run, build, old, tmp_path):
    def built(lut):
        rows = {"Slice LUTs": lut, "Slice Registers": 1, "DSPs": 1, "Block RAM Tile": 1}
        (tmp_path / f"{lut}").mkdir()
        (tmp_path / f"{lut}" / "area.rpt").write_text(
            "| Tool Version : Vivado v.2023.2\n| Command : report_utilization\n"
            "| Design : tridoa_core\n"
            + "".join(f"| {site} | {used} | 0 | 53200 | 1 |\n" for site, used in rows.items())
        )
        return [tmp_path / f"{lut}"]

    assert build(vendor=built(9000), against=old).failures == []
    shutil.copy(run / "report.json", old)
    assert build(vendor=built(9100), against=old).failures == []
    assert build(vendor=built(9300) + built(8000), against=old).failures == [
        "Vivado area of tridoa_core: LUT went from 9,000 to 9,300, past the tolerance of 2 %"
    ]
    assert build(against=old).failures[0].endswith("add --vendor")


def test_fingerprint_follows_every_input(run, old):
    def fingerprint(config=None, **options):
        return assemble.key(config or Config(), run, **options)

    seen = [fingerprint(), fingerprint(route=True), fingerprint(against=old)]
    seen.append(fingerprint(Config().replace(budget={"lut": 1})))
    assert fingerprint() == seen[0]
    for path in (
        old,
        run / "firmware/tridoa_core.v",
        run / "cosim/cosim.json",
        run / "hls/hls.json",
    ):
        path.write_text(path.read_text() + "\n")
        seen.append(fingerprint(against=old))
    assert len(set(seen)) == len(seen)


def test_a_network_alone(design, tmp_path, old):
    def build(**options):
        checked = model.NetworkRun(simulator="V 5", vectors=9, mismatches=0, latency_clocks=8)
        return assemble.build_network(Config(), design, "tridoa_core", checked, tmp_path, **options)

    report = build(name="<script>", notes=["a <b> note"])
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "a &lt;b&gt; note" in page and "Accuracy" not in page
    assert "100.0 ns" in terminal.summary(report)
    with pytest.raises(TridoaError, match="one report is of a core, one of a network"):
        build(against=old)
    with pytest.raises(TridoaError, match="holds no csynth XML"):
        build(vendor=[design])


def test_a_network_s_accuracy_is_gated_or_else_its_outputs(design, tmp_path):
    def build(outputs, hardware=None, keras=None, digest="x", metric="accuracy (%)", **options):
        figures = {"metric": metric, "keras": keras or hardware, "hardware": hardware}
        score = hardware and Score(rule="", rows=9, **figures)
        rows = [[each, 7] for each in outputs]
        options["evaluation"] = Evaluation(inputs_digest=digest, outputs=rows, score=score)
        checked = model.NetworkRun(simulator="V 5", vectors=9, mismatches=0, latency_clocks=8)
        return assemble.build_network(Config(), design, "tridoa_core", checked, tmp_path, **options)

    def failures(*arguments, **options):
        return "; ".join(build(*arguments, **options, against=old).failures)

    assert "91 in Keras, more than 1 point worse" in build([], 80, keras=91).failures[0]
    build([1, -1], 91)
    old = shutil.copy(tmp_path / "report.json", tmp_path / "old.json")
    assert failures([5, 0], 90) == failures([5, 0], 99) == ""
    assert "accuracy (%) went from 91 to 3," in failures([1, -1], 3)
    assert "add --inputs and --labels" in failures([1, -1])

    build([1, -1], 0.5, metric="RMS error")
    shutil.copy(tmp_path / "report.json", old)
    assert failures([1, -1], 0.1, metric="RMS error") == ""
    assert "RMS error went from 0.5 to 0.6" in failures([1, -1], 0.6, metric="RMS error")

    assert "the model's accuracy" in " ".join(build([1, -1]).unchecked)
    shutil.copy(tmp_path / "report.json", old)
    assert failures([1.01, -1]) == ""
    assert "spread) went from 0 to 200" in failures([-1, 1])
    assert "same inputs" in build([-1, 1], digest="y", against=old).unchecked[-1]


def test_a_baseline_may_have_passed_through_powershell(old):
    report = model.load(old)
    old.write_text(old.read_text(encoding="utf-8"), encoding="utf-16")
    assert model.load(old) == report
