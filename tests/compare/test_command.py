import html
import re
from dataclasses import replace

import pytest

from tridoa.cli import main
from tridoa.compare import MethodComparison, compare, document, tables
from tridoa.training.paper.perceptron import PaperNetwork, case_file

LOSSES = {"epoch": 0.75, "training_loss": 0.0123, "validation_loss": 0.0456}
RECORD = LOSSES | {
    "case": 2,
    "seed": 1,
    "device": "<b>CPU",
    "minutes": 20,
    "cpu_minutes": 7.5,
    "examples": 1000,
    "r_squared": [0.9, 0.8, 0.7],
    "history": [LOSSES],
}
BUDGET = "0.75 epochs in 20 minutes"


@pytest.fixture(scope="module")
def network():
    return PaperNetwork.random()


@pytest.fixture(scope="module")
def plain():
    return compare(sources=8, rtl=False)


def test_without_trained_networks_their_rows_are_absent(plain):
    page = html.unescape(document.render(plain))
    assert "paper's network and its Figures 2 to 4 are absent" in page
    assert "latency is absent" in page
    assert page.index("tripole") < page.index("Polarised scene")
    assert re.findall(r"<figcaption>((?:Table|Figure) \d)", page) == [
        *("Table 2", "Table 3", "Table 4", "Figure 5")
    ]
    rows = {row[0]: row[1:] for row in tables.test_point(plain).rows}
    assert rows["paper's network"][:2] == ["absent", "absent"]
    assert rows["bound"][0] == "0.184"
    assert rows["MPM"][4:] == ["0.0915", "0.183", "98 s"]
    assert not re.search(r'(src|href)="(?!data:|#)', page)


def test_command_with_a_trained_case(tmp_path, monkeypatch, capsys, network, plain):
    monkeypatch.setattr("tridoa.sim.core.speed.latency_clocks", lambda config: 8000)
    replace(network, training=RECORD).save(case_file(tmp_path, 2))
    assert (
        main(["compare", "--sources", "8", "--paper", str(tmp_path), "--output", str(tmp_path)])
        == 0
    )
    assert "case 3 is absent" in capsys.readouterr().out

    stored = MethodComparison.model_validate_json((tmp_path / "comparison.json").read_text())
    assert [*stored.cases] == [2]
    for name, curve in stored.scenes.items():
        for level, without in zip(curve.levels, plain.scenes[name].levels, strict=True):
            assert without.scores == {k: v for k, v in level.scores.items() if k != "paper"}
        assert curve.levels[-1].scores["paper"].rms_deg > 10  # it has learnt nothing

    page = (tmp_path / "comparison.html").read_text(encoding="utf-8")
    captions = re.findall(r"<figcaption>((?:Table|Figure) [234].*)", page)
    assert [BUDGET in caption for caption in captions] == [True] * 6
    assert "8,000 clocks at 80 MHz" in page
    assert "100 µs" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("record", "options", "cause"),
    [
        (None, [], "holds no case1.npz"),
        (None, ["--sources", "3"], "sources must be from 8"),
        (RECORD, [], "was not trained for case 1"),
        (RECORD | {"training_loss": float("nan")}, [], "no usable training_loss"),
    ],
)
def test_bad_requests_are_refused_in_one_line(tmp_path, capsys, network, record, options, cause):
    if record:
        replace(network, training=record).save(case_file(tmp_path, 1))
    assert (
        main(["compare", "--paper", str(tmp_path), "--output", str(tmp_path / "out"), *options])
        == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_a_page_that_is_not_ours_is_kept(tmp_path, capsys):
    (tmp_path / "comparison.html").write_text("mine")
    assert main(["compare", "--output", str(tmp_path)]) == 1
    assert "not from an earlier run" in capsys.readouterr().err
    assert (tmp_path / "comparison.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("value", "text"),
    [(8.2e-6, "8.20 µs"), (9.996e-3, "10.0 ms"), (0.56, "560 ms"), (409.2, "409 s")],
)
def test_times_keep_three_figures(value, text):
    assert tables.seconds(value) == text
