"""`tridoa export` gives the setup of the core that is meant, or nothing that compiles."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tridoa import Config
from tridoa.cli import main
from tridoa.examples import FOLDERS
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.packaging import c_files
from tridoa.network.trained import of_run, shipped

EXPORT = ["export", "--output", "setup.c"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_run_with_patterns_needs_none_of_the_solvers_files():
    run = shutil.copytree(FOLDERS["tripole"], Path("run"))
    stored = Config().replace(instrument={"patterns": run / "model", "min_elevation_deg": 15})
    for patterns in (None, "moved.npz"):
        recorded = stored.replace(instrument={"patterns": patterns})
        (run / "config.json").write_text(recorded.model_dump_json())
        assert main([*EXPORT, "--build", "run"]) == 0
        weights = c_files.Weights.of(stored, of_run(run).network)
        assert Path("setup.c").read_text() == c_files.setup(Settings.of(stored), "setup", weights)


@pytest.mark.parametrize(
    ("instrument", "compiles"),
    [
        ({"sample_rate_hz": 80.0001e6}, True),
        ({"sample_rate_hz": 125e6}, False),
        ({"offset_hz": 1e6}, False),
        ({"adc_bits": 12}, False),
        ({"patterns": FOLDERS["tripole"] / "model"}, False),
    ],
)
def test_a_setup_for_another_instrument_does_not_compile(instrument, compiles):
    built = Settings.of(Config().replace(instrument=instrument))
    weights = c_files.Weights.of(Config(), shipped().network)
    for name, text in c_files.files(built, shipped().network, 1, 100, weights.image).items():
        Path(name).write_text(text)
    assert main(EXPORT) == 0
    done = subprocess.run(["gcc", "-fsyntax-only", "setup.c"], capture_output=True, text=True)
    assert (done.returncode == 0) == compiles == ("export it with --build" not in done.stderr)


@pytest.mark.parametrize("name", ["default", "new", "tridoa_setup", "tridoa_load", "uint32_t"])
def test_a_name_that_c_has_taken_is_refused(name, capsys):
    assert main([*EXPORT, "--name", name]) == 1
    assert "already has a meaning" in capsys.readouterr().err


def test_standard_output_holds_only_c(capfd):
    assert main(["export", "--output", "-"]) == 0
    assert capfd.readouterr().out == c_files.setup(Settings.of(Config()), "setup")
