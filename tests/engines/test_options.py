import argparse
import subprocess
import sys

import numpy as np
import pytest

import tridoa
from tridoa.cli import locate, main
from tridoa.config import Config, file
from tridoa.engines.options import READING, Options
from tridoa.engines.scan import scanning

PHASE = 2 * np.pi * 10.01e6 / 80e6 * np.arange(4096)
FIELD = np.outer(np.cos(PHASE), [1, 0, 0]) + np.outer(np.sin(PHASE), [0, -1, 1]) / np.sqrt(2)
COUNTS = np.rint(2000 * FIELD + np.random.default_rng(1).normal(0, 20, FIELD.shape)).astype("i2")


def test_every_option_of_the_search_is_a_typed_keyword():
    parser = argparse.ArgumentParser()
    locate.add_arguments(parser)
    options = vars(parser.parse_args(["sky.npz"])).keys()
    outputs = {"capture", "output", "emitters", "plot", "log_frequency"}
    assert (options - outputs) | READING <= Options.__annotations__.keys()


def test_the_keywords_give_the_rows_of_the_options(tmp_path, capsys):
    np.save(tmp_path / "sky.npy", COUNTS)
    words = "--sample-rate 80e6 --band 9e6 11e6 --hemisphere 0 0 -1 --gain-tolerance-db 0.5"
    assert main(["locate", str(tmp_path / "sky.npy"), *words.split()]) == 0
    (line,) = np.genfromtxt(capsys.readouterr().out.splitlines(), delimiter=",", names=True)[None]
    keywords = {"band": (9e6, 11e6), "hemisphere": np.array([0, 0, -1]), "gain_tolerance_db": 0.5}
    (row,) = tridoa.locate(COUNTS, sample_rate_hz=80e6, **keywords)
    assert row["elevation_deg"] == pytest.approx(-45, abs=0.2) and row["systematic_deg"] > 2
    for name in ("azimuth_deg", "elevation_deg", "systematic_deg"):
        assert row[name] == pytest.approx(line[name], rel=1e-3)
    assert not len(tridoa.locate(COUNTS, sample_rate_hz=80e6, band_hz=[1e6, 2e6]))


def test_a_misspelt_keyword_is_named_with_the_nearest():
    with pytest.raises(tridoa.TridoaError, match=r"locate has no keyword averge.*mean average"):
        tridoa.locate(COUNTS, sample_rate_hz=80e6, averge=1)


def test_which_configuration_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = {}
    for name, average in (("build", 2), ("last", 4)):
        runs[name] = tmp_path / name
        runs[name].mkdir()
        config = Config().replace(detection={"average": average})
        (runs[name] / file.CONFIG_FILE).write_text(config.model_dump_json())
    assert file.chosen(None, None, runs["last"]).detection.average == 4
    for name, average in (("named.toml", 1), ("tridoa.toml", 3)):
        (tmp_path / name).write_text(f"[detection]\naverage = {average}\n")
    given = [tmp_path / "named.toml", runs["build"], runs["last"]]
    winners = [file.chosen(*[None] * n, *given[n:]).detection.average for n in range(3)]
    assert winners == [1, 2, 3]


def test_a_locator_is_reused_only_while_its_files_stay_the_same(tmp_path):
    def located(gain_db):
        axes = ((90, 0, 0), (90, 90, gain_db), (0, 0, 0))
        text = "[[antenna]]\nlength = 1\ncolatitude_deg = %d\nazimuth_deg = %d\ngain_db = %d\n"
        if gain_db is not None:
            (tmp_path / "a.toml").write_text("".join(text % each for each in axes))
        with scanning(COUNTS, sample_rate_hz=80e6, antennas=tmp_path / "a.toml") as scan:
            return scan.locator, next(scan.rows())["elevation_deg"][0]

    (first, level), (again, _), (_, raised) = map(located, (0, None, 6))
    assert again is first
    assert [level, raised] == pytest.approx([45, 26.6], abs=0.3)


@pytest.mark.parametrize("engine", ["fixed", "float"])
def test_a_plain_locate_loads_no_hardware_library(tmp_path, engine):
    np.save(tmp_path / "sky.npy", COUNTS)
    code = "import sys, tridoa.cli; assert not tridoa.cli.main(sys.argv[1:]); print(*sys.modules)"
    words = ["locate", "sky.npy", "--sample-rate", "80e6", "--engine", engine, "--output", "r.csv"]
    done = subprocess.run(
        [sys.executable, "-c", code, *words], cwd=tmp_path, capture_output=True, check=True
    )
    assert not {"amaranth", "tensorflow", "scipy.linalg"} & {*done.stdout.decode().split()}
