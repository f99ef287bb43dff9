"""`tridoa locate` from a capture to its files and its summary."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import cdflib
import numpy as np
import pytest
import xarray

import tridoa
from tridoa import cli
from tridoa.engines.locating import prepared
from tridoa.sky import synthetic
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.survey import emitters, summary
from tridoa.survey.clustering import EMITTERS

RATE, FRAME, RECORDS = 80e6, 4096, 40
STEADY, HORIZON = unit_vector(120, 35), unit_vector(70, 0)


@pytest.fixture(scope="module")
def counts():
    """A station that is on for half the time, one on the horizon, and one by two paths."""
    rng = np.random.default_rng(1)
    toward = [[STEADY, HORIZON, unit_vector(250, 30), unit_vector(250, 45)]]
    amplitude = np.tile([900.0, 900, 900, 500], (RECORDS, 1))
    amplitude[RECORDS // 2 :, 0] = 0
    waves = synthetic.draw(
        rng,
        RECORDS,
        4,
        toward=toward,
        frequency_cycles=np.array([[5e6, 9.01e6, 15.3e6, 15.3e6]]) / RATE,
        amplitude=amplitude,
        axial_ratio=0.8,
    )
    return synthetic.digitise(synthetic.render(rng, waves, FRAME, noise=30))


@pytest.fixture
def locate(tmp_path, monkeypatch, capsys, counts):
    monkeypatch.chdir(tmp_path)
    np.save("band.npy", counts)

    def locate(options, status=0, capture="band.npy"):
        assert cli.main(f"locate {capture} --sample-rate 80e6 {options}".split()) == status
        return capsys.readouterr().err

    return locate


def test_a_survey_gives_rows_emitters_and_a_picture(locate, counts):
    notes = locate("--start-time 2026-03-01T12:00:00Z --output r.nc --emitters e.csv --plot p.svg")
    assert "emitters: 3, located: 3, multipath: 1" in notes
    steady, horizon, sky = csv.DictReader(Path("e.csv").read_text().splitlines())
    for line, truth in ((steady, STEADY), (horizon, HORIZON)):
        found = unit_vector(float(line["azimuth_deg"]), float(line["elevation_deg"]))
        assert axis_error_deg(found, truth) < 0.1 and line["multipath"] == "0"
    assert [line["duty_cycle"] for line in (steady, horizon, sky)] == ["0.5", "1", "1"]
    assert (steady["horizon"], horizon["horizon"], sky["multipath"]) == ("0", "1", "1")
    assert steady["last_time_utc"] == "2026-03-01T12:00:00.000972800Z"
    assert float(steady["bandwidth_hz"]) < 2 * RATE / FRAME

    rows, stored = tridoa.locate(counts, sample_rate_hz=RATE), xarray.load_dataset("r.nc")
    np.testing.assert_array_equal(stored["azimuth_deg"], rows["azimuth_deg"])
    Path("again.toml").write_text(stored.attrs["configuration"])
    locate("--config again.toml --output r.cdf")
    np.testing.assert_array_equal(cdflib.CDF("r.cdf").varget("azimuth_deg"), rows["azimuth_deg"])
    assert f"{rows['valid'].sum()} of {len(rows)} directions are valid" in Path("p.svg").read_text()


def test_python_gives_the_emitters_too(counts):
    found = emitters(counts, sample_rate_hz=RATE, engine="float")
    np.testing.assert_allclose(found["frequency_hz"], [5e6, 9.01e6, 15.3e6], atol=2e3)
    assert found["multipath"].tolist() == [0, 0, 1]


def test_the_summary_says_what_was_taken_and_assumed(locate):
    notes = locate("--gain-tolerance-db 0.5 --delay-tolerance-ns 0 --band 1e6 20e6")
    for phrase in ("163,840 samples at 80 MHz", "1 to 20 MHz", "0.5 dB and 0 ns", "channels:"):
        assert phrase in notes


def test_integrations_with_more_sources_than_were_reported_are_counted(counts):
    rows, found = np.zeros(5, tridoa.ROW), summary.Counts()
    rows["start_sample"], rows["crowded"] = np.array([0, 0, 1, 2, 2]) * FRAME, [1, 1, 0, 1, 1]
    found.add(rows)
    with prepared(counts, sample_rate_hz=RATE, max_sources=2) as opened:
        assert "2 integration(s) held more than 2 sources" in str(
            summary.lines(*opened, found, None)
        )


def test_a_background_gives_a_burst_its_size(locate):
    rng = np.random.default_rng(2)
    burst = synthetic.draw(
        rng, 1, toward=STEADY, frequency_cycles=0.1, bandwidth_cycles=0.05, polarisation_degree=0
    )
    for name, gain in (("quiet", 0), ("burst", 0.1)):
        samples = synthetic.render(rng, burst.scaled(np.array([gain])), FRAME, 64, noise=40)
        np.save(name, synthetic.digitise(samples))
    sizes = []
    for option in ("", "--background quiet.npy"):
        notes = locate(f"--every-bin --average 64 --emitters e.nc {option}", capture="burst.npy")
        (size,) = xarray.load_dataset("e.nc")["size_deg"].values
        sizes.append(size)
    assert "less the background quiet.npy" in notes and sizes[1] < sizes[0] / 2


def test_wider_tolerances_reach_the_rows(locate):
    locate("--output tight.nc")
    locate("--output loose.nc --gain-tolerance-db 0.3 --delay-tolerance-ns 0.3")
    tight, loose = (xarray.load_dataset(f"{n}.nc")["systematic_deg"] for n in ("tight", "loose"))
    assert np.median(loose / tight) == pytest.approx(3, rel=0.05)


def test_finding_nothing_says_what_to_try_and_still_writes_each_file(locate):
    assert "--every-bin" in locate("--band 20e6 25e6 --output r.csv --emitters e.nc --plot p.png")
    assert Path("r.csv").read_text().count("\n") == 1
    assert xarray.load_dataset("e.nc").sizes == {"emitter": 0}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--output rows.xlsx", "no .xlsx files"),
        ("--output a.csv --emitters ./a.csv", "same file"),
        ("--output band.npy", "no .npy files"),
        ("--output a.cdf --gain-tolerance-db nan", "gain_tolerance_db"),
        ("--output a.nc --max-sources 0", "max_sources"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(locate, options, cause):
    notes = locate(options, status=1)
    assert cause in notes and notes.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["band.npy"]


def test_a_catalogue_that_was_added_to_is_kept_and_a_rerun_needs_no_cache(locate, monkeypatch):
    locate("--output all.csv --emitters e.cdf")
    monkeypatch.setenv("TRIDOA_CACHE", "another cache")
    locate("--output all.csv --emitters e.cdf --average 2")
    merged = Path("all.csv").read_text() * 2
    Path("all.csv").write_text(merged)
    assert "all.csv exists" in locate("--output all.csv", status=1)
    assert Path("all.csv").read_text() == merged


def test_appending_through_dev_stdout_keeps_the_earlier_rows(locate):
    locate("--output one.csv")
    Path("all.csv").write_text("earlier\n")
    with Path("all.csv").open("a") as file:
        command = "-m tridoa locate band.npy --sample-rate 80e6 --output /dev/stdout"
        subprocess.run([sys.executable, *command.split()], stdout=file, check=True)
    assert Path("all.csv").read_text() == "earlier\n" + Path("one.csv").read_text()


def test_the_manual_lists_every_column_of_an_emitter():
    page = (Path(__file__).parents[2] / "docs/survey.md").read_text(encoding="utf-8")
    assert set(EMITTERS.names) <= set(re.findall(r"`(\w+)`", page))


def test_a_dash_is_standard_output_where_emitters_follow_the_rows(tmp_path, counts):
    np.save(tmp_path / "band.npy", counts)
    command = [sys.executable, "-m", "tridoa", "locate", "band.npy", "--sample-rate", "80e6"]
    done = subprocess.run(
        [*command, "--emitters", "-"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    rows, found = done.stdout.split(",".join(EMITTERS.names) + "\n")
    assert len(rows.splitlines()) == 101 and len(found.splitlines()) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["band.npy"]
