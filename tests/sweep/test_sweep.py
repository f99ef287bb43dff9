import os
import socket
from pathlib import Path

import pytest
from distributed import LocalCluster

import tridoa.sweep
from tridoa import cli
from tridoa.base.errors import TridoaError
from tridoa.config.file import load
from tridoa.hls.estimate import Figures
from tridoa.sweep import Sweep, sweep, workers

FOLDER = Path("my sweep")
BITS = "training.weight_bits"


def stored():
    return Sweep.model_validate_json((FOLDER / "sweep.json").read_bytes())


def test_failed_points_cost_no_other_and_a_rerun_does_only_what_is_missing(marks, capsys):
    (marks.folder / "fail-10").touch()
    command = ["sweep", "--output", str(FOLDER), "--one-at-a-time", "--seed", "2"]
    assert cli.main([*command, "--weight-bits", "10", "99"]) == 1
    assert "2 of 4 points failed" in capsys.readouterr().err.splitlines()[-1]
    assert [call[:2] for call in marks.calls()] == [(10, 1), (12, 1), (12, 2)]
    assert [point.on_front for point in stored().points] == [True, False, False, False]
    assert "weight_bits = 99" in stored().points[2].failure
    html = (FOLDER / "sweep.html").read_text()
    assert "&lt;b&gt;no good" in html and html.count('src="data:image') == html.count("src=") == 2
    assert (FOLDER / "front.png").read_bytes().startswith(b"\x89PNG")

    (marks.folder / "fail-10").unlink()
    assert cli.main([*command, "--weight-bits", "10", "--snr", "60"]) == 0
    assert [call[:2] for call in marks.calls()] == [(10, 1)]
    assert [point.on_front for point in stored().points] == [True, True, False]
    assert load(FOLDER / stored().points[1].folder / "tridoa.toml").training.weight_bits == 10


def test_a_point_that_misses_its_budget_or_its_part_is_measured_and_marked(marks, capsys):
    Path("tridoa.toml").write_text("[hls]\npart = 'xc7a35t'\n[budget]\nlut = 10000\n")
    words = ["--weight-bits", "8", "12", "--vary", "budget.latency_clocks", "auto", "79"]
    assert cli.main(["sweep", "--output", str(FOLDER), *words]) == 0
    area, late = "12,000 LUT against 10,000 (budget)", "80 clocks against 79 (budget)"
    assert [point.misses for point in stored().points] == [[], [late], [area], [area, late]]
    printed = capsys.readouterr().out
    assert "1*!" not in printed and "2*!" in printed and f"Point 3 misses: {area}" in printed
    assert area in (FOLDER / "sweep.html").read_text()
    assert load(FOLDER / stored().points[1].folder / "tridoa.toml").budget.latency_clocks == 79
    large = stored().points[0].measured.model_copy(update={"project": Figures(dsp=99, dsp_low=99)})
    assert [*large.misses(load(Path("tridoa.toml")))] == [
        "with the HLS project, an estimated 99 DSP against 90 (xc7a35t)"
    ]


def test_an_interrupted_sweep_ends_its_processes_and_keeps_what_it_had(marks, monkeypatch):
    (marks.folder / "hang-8").touch()
    store = tridoa.sweep._store

    def store_then_interrupt(*arguments):
        store(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tridoa.sweep, "_store", store_then_interrupt)
        sweep({BITS: [8, 12]}, output=FOLDER, jobs=2)
    assert not any(Path(f"/proc/{process}").exists() for _, _, process, _ in marks.calls())
    assert sweep({BITS: [12]}, output=FOLDER).points[0].measured
    assert marks.calls() == []


def test_a_cluster_of_two_workers_measures_the_points_and_survives_a_crash(marks):
    (marks.folder / "crash-8").touch()
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        processes = {nanny.pid for nanny in cluster.workers.values()}
        result = sweep({BITS: [8, 10, 12]}, output=FOLDER, scheduler=cluster.scheduler_address)
    assert {parent for *_, parent in marks.calls()} == processes and os.getpid() not in processes
    assert [point.on_front for point in result.points] == [False, True, True]
    assert "ended early (Killed)" in result.points[0].failure
    assert stored() == result


def test_an_absent_scheduler_is_named(marks, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as closed, pytest.raises(TridoaError, match="cannot reach a Dask sch"):
        closed.bind(("127.0.0.1", 0))
        sweep({BITS: [8]}, output=FOLDER, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "at least one list"),
        ("--vary core.frames 1", "unknown key core.frames"),
        ("--vary hls.backend", "needs a list of values"),
        ("--hidden wide", "training.hidden"),
        ("--reuse-factor 192,1024,96", "too slow for the frame rate"),
        ("--seed 1 --jobs 0", "at least 1"),
        (f"--seed {' '.join(map(str, range(600)))} --weight-bits 8 9", "1,200 points"),
    ],
    ids=lambda text: text[:24],
)
def test_a_sweep_that_cannot_work_is_refused_and_leaves_nothing(marks, capsys, words, cause):
    assert cli.main(["sweep", "--output", str(FOLDER), *words.split()]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert marks.calls() == [] and not FOLDER.exists()


def test_someone_elses_page_is_not_replaced(marks):
    FOLDER.mkdir()
    (FOLDER / "sweep.html").write_text("mine")
    with pytest.raises(TridoaError, match="not from an earlier run"):
        sweep({BITS: [8]}, output=FOLDER)
    assert marks.calls() == [] and (FOLDER / "sweep.html").read_text() == "mine"
