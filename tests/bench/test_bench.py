"""That the bench measures what it says. No test here depends on how fast anything is."""

import json

import numpy as np
import pytest

import tridoa.bench
from tridoa import cli
from tridoa.base.errors import TridoaError
from tridoa.bench import Figure, bench, timing
from tridoa.bench.workload import SAMPLE_RATE_HZ, Workload
from tridoa.engines.scan import locate


@pytest.mark.parametrize(
    ("fields", "target"),
    [
        ({"rival_value": 2, "at_least": 2}, "ratio >= 2: met"),
        ({"rival_value": 3, "at_least": 2}, "ratio >= 2: MISSED"),
        ({"rival_value": 50, "at_most": 0.1}, "ratio <= 0.1: met"),
        ({"at_most": 0}, "<= 0 s: MISSED"),
        ({}, ""),
    ],
)
def test_a_target_bounds_the_ratio_or_else_the_value(fields, target):
    assert Figure(what="x", value=4, unit="s", **fields).cells()[-1] == target


def test_a_capture_has_a_source_in_every_frame(tmp_path):
    path = Workload(tmp_path, 100, []).capture(260)
    rows = locate(path, engine="float", sample_rate_hz=SAMPLE_RATE_HZ)
    assert len(np.unique(rows["start_sample"][rows["valid"] == 1])) == 260


def test_a_command_is_judged_by_its_own_status_and_memory(tmp_path):
    ballast = np.ones(200_000_000, np.uint8)
    finished = timing.command("--help", folder=tmp_path)
    assert 0 < finished.peak_mb < ballast.nbytes / 1e6 and not finished.tensorflow
    with pytest.raises(TridoaError, match=r"^`tridoa locate` failed: .*absent\.npy"):
        timing.command("locate", "absent.npy", folder=tmp_path)


def test_a_failed_part_leaves_the_others_as_a_table_and_as_json(tmp_path, monkeypatch, capsys):
    def broken(work):
        raise TridoaError("no simulator")

    monkeypatch.setitem(tridoa.bench.PARTS, "startup", broken)
    monkeypatch.chdir(tmp_path)
    words = "bench --parts startup frame scaling --engines float --frames 100"
    assert cli.main(words.split()) == 1
    table, notices = capsys.readouterr()
    assert notices.splitlines()[-1] == "tridoa: startup: no simulator"
    stored = json.loads((tmp_path / "tridoa-bench.json").read_text())
    figures = [figure for part in stored["parts"].values() for figure in part]
    assert stored["format"] == 1 and len(figures) == 4
    for figure in figures:
        assert figure["ratio"] == figure["value"] / figure["rival_value"] > 0
        assert f"| {figure['what']} " in table


@pytest.mark.parametrize("options", [{"parts": ["x"]}, {"engines": ["x"]}, {"frames": 10**9}])
def test_a_bad_choice_is_refused(options):
    with pytest.raises(TridoaError, match=r"choose from|must be from"):
        bench(**options)


def test_the_host_side_of_a_core_is_timed():
    results = bench(["streams"], frames=100)
    assert not results.failures and len(results.parts["streams"]) == 6
    assert all(figure.value > 0 for figure in results.parts["streams"])


def test_attitudes_matrices_and_budgets_are_timed_on_small_and_large_inputs():
    results = bench(["attitude", "matrices", "budgets"], engines=["float"], frames=100)
    assert not results.failures and [*map(len, results.parts.values())] == [2, 2, 2]
