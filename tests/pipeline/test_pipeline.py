import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tridoa import cli, pipeline
from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.network import trained

RUN = Path("my run")
ALL = "train hls firmware cosim report"


def build(**tables):
    return pipeline.report(Config.parse(tables), RUN)


def raiser(error):
    def hook(folder):
        raise error

    return hook


def test_a_run_fills_a_folder_with_a_space_and_is_then_reused(stages):
    build()
    assert stages.since() == ALL
    names = {".tridoa", "config.json", "model", "hls", "firmware", "cosim"}
    assert {path.name for path in RUN.iterdir()} == names | {"report.html", "report.json"}
    build()
    assert stages.since() == ""
    assert pipeline.recorded_config(RUN) == Config()


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"training": {"seed": 2}}, ALL),
        ({"hls": {"backend": "vitis"}}, "hls firmware cosim report"),
        ({"core": {"frame_length": 8192}}, "firmware cosim report"),
        ({"cosim": {"seed": 2}}, "cosim report"),
        ({"budget": {"lut": 9}}, "report"),
    ],
    ids=str,
)
def test_a_setting_redoes_only_what_depends_on_it(stages, change, redone):
    build()
    stages.since()
    build(**change)
    assert stages.since() == redone


def test_a_new_simulator_redoes_the_simulation(stages, put_on_path):
    pipeline.cosim(output=RUN)
    stages.since()
    put_on_path("verilator", "5.102")
    pipeline.cosim(output=RUN)
    assert stages.since() == "cosim"


def test_a_named_file_counts_by_its_contents(stages):
    config = Config().replace(training={"model": "mine.keras"})
    with pytest.raises(TridoaError, match=r"mine\.keras is not a file"):
        pipeline.train(config, RUN)
    for comment, redone in ((b"a", "train"), (b"a", ""), (b"b", "train")):
        with zipfile.ZipFile(shutil.copy(trained.shipped().model_file, "mine.keras"), "a") as file:
            file.comment = comment
        pipeline.train(config, RUN)
        assert stages.since() == redone


def test_another_folder_takes_the_first_three_stages_from_the_cache(stages):
    build()
    stages.since()
    pipeline.report(output="other")
    assert stages.since() == "cosim report"


@pytest.mark.parametrize("stage", ALL.split())
def test_an_interrupted_run_resumes_at_the_stage_that_was_cut(stages, stage):
    stages.hooks[stage] = raiser(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        build()
    assert not list(RUN.glob("report.*")) and not list(RUN.rglob("*.partial"))
    stages.since()
    stages.hooks.clear()
    build()
    assert stages.since() == ALL[ALL.index(stage) :]


def test_a_failed_regression_leaves_its_results_and_is_never_reused(stages, caplog):
    build()
    passed = (RUN / "cosim" / "results.xml").read_text()
    stages.hooks["cosim"] = raiser(TridoaError("test edges failed"))
    for _ in range(2):
        stages.since()
        with pytest.raises(TridoaError, match="test edges failed"):
            build(cosim={"seed": 2})
        assert stages.since() == "cosim"
    assert (RUN / "cosim" / "results.xml").read_text() != passed
    assert "is of an earlier build" in caplog.text


def test_a_partial_regression_never_stands_for_the_whole(stages):
    assert pipeline.cosim(output=RUN, only="edges") == RUN / "replay"
    Path("rtl").mkdir()
    assert pipeline.cosim(output=RUN, rtl="rtl") == RUN / "own-rtl"
    assert pipeline.cosim(output=RUN, coverage=True) == RUN / "coverage"
    assert pipeline.cosim(output=RUN, export=True) == RUN / "export"
    stages.since()
    build()
    assert stages.since() == "cosim report"


def test_the_report_is_of_the_run_with_the_vendors_network(stages, caplog):
    Path("rtl").mkdir()
    for _ in range(2):  # the folder's contents may have changed, so it is never reused
        assert pipeline.cosim(output=RUN, vendor_rtl="rtl") == RUN / "cosim"
        assert stages.since().endswith("cosim")
    build()
    assert stages.since() == "report" and (RUN / "cosim" / "vendor_rtl.txt").is_file()
    build(core={"frame_length": 8192})
    assert stages.since() == "firmware cosim report" and "is replaced" in caplog.text

    stages.hooks["cosim"] = raiser(TridoaError("a mismatch"))
    with pytest.raises(TridoaError, match="a mismatch"):
        pipeline.cosim(output=RUN, vendor_rtl="rtl")
    stages.hooks.clear()
    with pytest.raises(TridoaError, match=r"vendor's network .* did not pass"):
        build()
    pipeline.cosim(output=RUN)
    assert build().failures == []


def test_a_folder_of_the_first_release_is_taken_over(stages):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/run_0.1", RUN)
    config = pipeline.recorded_config(RUN)
    assert config.core.frame_length == 256
    pipeline.report(config.replace(training={"model": None}), RUN)
    assert stages.since() == ALL and not list(RUN.rglob("*~"))


def test_an_edited_or_deleted_result_is_restored_and_the_edit_is_kept(stages):
    build()
    stages.since()
    verilog = RUN / "firmware" / "tridoa_core.v"
    original = verilog.read_text()
    verilog.write_text("mine")
    (RUN / "report.html").unlink()
    (RUN / "model" / "notes.txt").write_text("mine")
    build()
    assert stages.since() == "report"
    assert verilog.read_text() == original
    assert Path(f"{verilog}.~1~").read_text() == (RUN / "model" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["firmware/top.v", "report.html", "config.json"])
def test_someone_elses_file_in_our_place_is_refused_before_any_work(stages, name):
    (RUN / name).parent.mkdir(parents=True)
    (RUN / name).write_text("mine")
    with pytest.raises(TridoaError, match="is not from an earlier run"):
        build()
    assert stages.since() == ""
    assert [path for path in RUN.rglob("*") if path.is_file()] == [RUN / name]
    (RUN / name).rename(RUN / "elsewhere")
    build()
    assert (RUN / "elsewhere").read_text() == "mine"


def test_two_runs_at_once_do_each_stage_once(stages):
    start = threading.Barrier(2)

    def run(_):
        start.wait()
        return build().failures

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(2))) == [[], []]
    assert stages.since() == ALL


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[core]\nframe_lenght = 256", "unknown key core.frame_lenght"),
        ("[training]\nweight_bits = 99", "training.weight_bits = 99"),
        ("[hls]\nreuse_factor = [192, 1024, 96]", "too slow for the frame rate"),
        ("[budget]\nlatency_clocks = 4000", "the nearest is about"),
        ("[hls]\nreuse_factor = 5", "cannot have reuse factor 5"),
        ("[hls]\nclock_mhz = 40", "too slow for 80 MS/s"),
        ("[instrument]\nantennas = 'absent.toml'", "absent.toml"),
    ],
)
def test_a_bad_configuration_is_one_line_before_any_work(stages, capsys, text, cause):
    Path("tridoa.toml").write_text(text)
    assert cli.main(["run", "--output", str(RUN)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert stages.since() == "" and not RUN.exists()


def test_a_stage_command_prints_its_folder_and_takes_a_recorded_configuration(stages, capsys):
    build(training={"seed": 7})
    stages.since()
    assert cli.main(["firmware", "--config", str(RUN / "config.json"), "--output", "copy"]) == 0
    assert capsys.readouterr().out == "copy/firmware\n"
    assert pipeline.recorded_config("copy").training.seed == 7
    assert stages.since() == ""


def test_a_later_stage_keeps_the_runs_configuration_unless_a_file_gives_another(stages):
    build(training={"seed": 7})
    stages.since()
    assert cli.main(["cosim", "--output", str(RUN)]) == 0
    assert stages.since() == "" and pipeline.recorded_config(RUN).training.seed == 7
    Path("tridoa.toml").write_text("")
    assert cli.main(["firmware", "--output", str(RUN)]) == 0
    assert pipeline.recorded_config(RUN) == Config()
