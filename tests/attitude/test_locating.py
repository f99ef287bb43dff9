"""Captures from a turning platform and from a fixed station."""

import re
from pathlib import Path

import numpy as np
import pytest
import spiceypy as spice
from scipy.spatial.transform import Rotation

import tridoa
from tridoa import Flag, TridoaError, cli
from tridoa.sky import synthetic
from tridoa.sky.directions import SKY, directions, nearest_deg
from tridoa.sky.geometry import unit_vector

FRAME, RATE, COUNT = 1024, 1024.0, 40  # so that an integration lasts a second
OPTIONS = {"sample_rate_hz": RATE, "frame_length": FRAME}
TOWARD = unit_vector(70, 25)


def spinning(rate_deg_s, axial_ratio=0.8):
    """One source, as a platform sees it that spins about +z from sample to sample."""
    rng, seconds = np.random.default_rng(0), np.arange(COUNT * FRAME) / RATE
    wave = synthetic.draw(rng, 1, toward=TOWARD, frequency_cycles=0.2, axial_ratio=axial_ratio)
    field = synthetic.render(rng, wave, COUNT * FRAME)[0].astype(float)
    seen = Rotation.from_rotvec(np.outer(-rate_deg_s * seconds, [0, 0, 1]), degrees=True)
    return synthetic.digitise(seen.apply(field) + rng.normal(0, 30, field.shape))


def table(path, rate_deg_s, seconds=range(COUNT + 1)):
    turns = Rotation.from_rotvec(np.outer(seconds, [0, 0, rate_deg_s]), degrees=True)
    lines = np.column_stack([seconds, turns.as_quat()])
    np.savetxt(path / "q.csv", lines, delimiter=",", header="time_s,qx,qy,qz,qw", comments="")
    return path / "q.csv"


def error_deg(found):
    return nearest_deg(directions(found, SKY), TOWARD[None])


def test_rows_are_placed_at_the_middle_of_their_turn_which_joins_their_error(tmp_path):
    rows = tridoa.locate(spinning(2), attitude=table(tmp_path, 2), **OPTIONS)
    assert rows["valid"].all() and error_deg(rows).max() < 0.4
    still = tridoa.locate(spinning(2), **OPTIONS)
    added = np.sqrt(rows["systematic_deg"] ** 2 - still["systematic_deg"] ** 2)
    np.testing.assert_allclose(added, 2 / 12**0.5, rtol=0.02)


@pytest.mark.parametrize(("rate", "axial_ratio"), [(40, 0.8), (360, 0.8), (10, 0.03)])
def test_a_turn_that_spoils_the_direction_leaves_no_row_valid(tmp_path, rate, axial_ratio):
    attitude = table(tmp_path, rate, np.arange(0, COUNT + 1, 0.25))
    rows = tridoa.locate(spinning(rate, axial_ratio), attitude=attitude, **OPTIONS)
    assert len(rows) >= COUNT and (rows["flags"] & Flag.UNCERTAIN).all()


def test_rows_without_an_attitude_are_flagged_and_no_overlap_is_refused(tmp_path):
    attitude = table(tmp_path, 2, np.r_[3:15, 25:41])
    rows = tridoa.locate(spinning(2), attitude=attitude, **OPTIONS)
    unknown = rows["flags"] == Flag.ATTITUDE
    assert unknown.nonzero()[0].tolist() == [0, 1, 2, *range(14, 25)]
    assert (np.isnan(rows["ra_deg"]) == unknown).all() and (rows["valid"] == ~unknown).all()
    with pytest.raises(TridoaError, match=r"none of the capture.*from 100 to 101"):
        tridoa.locate(spinning(2), attitude=table(tmp_path, 2, [100, 101]), **OPTIONS)


def test_a_heading_gives_compass_bearings():
    for find in (tridoa.locate, tridoa.emitters):
        found = find(spinning(0), heading_deg=30, **OPTIONS)
        np.testing.assert_allclose(found["bearing_deg"], 320, atol=0.4)
        np.testing.assert_allclose(found["other_bearing_deg"], 140, atol=0.4)


@pytest.mark.parametrize("turn", [0, 200])
def test_a_simulated_platform_gives_its_sources_and_not_its_own_lines(tmp_path, monkeypatch, turn):
    monkeypatch.chdir(tmp_path)
    scene = f"--turn {turn} --sources 5 --platform-lines 2 --integrations 80 --frame-length 1024"
    assert cli.main(f"simulate a.npz {scene}".split()) == 0
    files = "--attitude a.attitude.csv --output r.nc --emitters e.csv"
    assert cli.main(f"locate a.npz --frame-length 1024 {files}".split()) == 0
    truth = np.genfromtxt("a.truth.csv", delimiter=",", names=True)[:5]
    found = np.genfromtxt("e.csv", delimiter=",", names=True)
    is_own = np.isnan(truth["ra_deg"])
    toward = unit_vector(truth["ra_deg"], truth["dec_deg"])[:, None]
    assert nearest_deg(directions(found, SKY), toward)[~is_own].max() < 0.1
    # Only a turn shows whose a line is, and not even that gives ideal antennas one direction.
    assert (found["platform"] == (is_own & bool(turn))).all()
    assert (np.isnan(found["other_ra_deg"]) == found["platform"]).all()
    assert (np.isnan(found["azimuth_deg"]) == bool(turn)).all()


def test_a_line_as_strong_in_the_background_is_reported_but_not_valid():
    def capture(amplitude, seed):
        rng = np.random.default_rng(0)
        waves = synthetic.draw(rng, 1, 4, amplitude=[amplitude], axial_ratio=0.8)
        samples = synthetic.render(np.random.default_rng(seed), waves, FRAME, 32, noise=10)
        return synthetic.digitise(samples)

    quiet = capture([300, 0, 30, 900], 1)
    rows = tridoa.locate(capture([330] * 4, 2), background=quiet, average=4, **OPTIONS)
    flags = np.sort(rows, order=["start_sample", "frequency_hz"])["flags"].reshape(-1, 4)
    assert (flags == [Flag.PLATFORM, 0, 0, Flag.PLATFORM]).all() and rows["valid"].mean() == 0.5


KERNEL = """KPL/FK
\\begindata
DELTET/DELTA_T_A = 32.184
DELTET/K = 0
DELTET/EB = 0
DELTET/M = ( 0 0 )
DELTET/DELTA_AT = ( 32, @1999-JAN-1 )
SCLK_KERNEL_ID = @2000-01-01
SCLK_DATA_TYPE_9 = 1
SCLK01_TIME_SYSTEM_9 = 1
SCLK01_N_FIELDS_9 = 1
SCLK01_MODULI_9 = 1e9
SCLK01_OFFSETS_9 = 0
SCLK01_OUTPUT_DELIM_9 = 1
SCLK_PARTITION_START_9 = 0
SCLK_PARTITION_END_9 = 1e9
SCLK01_COEFFICIENTS_9 = ( 0 64.184 1 )
FRAME_BUS = -9000
FRAME_-9000_NAME = 'BUS'
FRAME_-9000_CLASS = 3
FRAME_-9000_CLASS_ID = -9000
FRAME_-9000_CENTER = -9
CK_-9000_SCLK = -9
CK_-9000_SPK = -9
\\begintext
"""


def test_spice_kernels_give_the_same_place(tmp_path):
    (tmp_path / "all.tf").write_text(KERNEL)  # its clock counts the seconds from `start_time`
    ticks, file = np.arange(31.0), spice.ckopn(str(tmp_path / "spin.bc"), "spin", 0)
    to_bus = [spice.m2q(spice.rotate(np.radians(2 * tick), 3)) for tick in ticks]
    spice.ckw03(
        file, 0, 30, -9000, "J2000", False, "spin", 31, ticks, to_bus, np.zeros((31, 3)), 1, [0]
    )
    spice.ckcls(file)
    options = OPTIONS | {"attitude": tmp_path, "start_time": "2000-01-01T12:00:00Z"}
    rows = tridoa.locate(spinning(2), attitude_frame="BUS", **options)
    assert error_deg(rows[1:30]).max() < 0.4 and (rows["flags"][30:] == Flag.ATTITUDE).all()
    with pytest.raises(TridoaError, match=r"--attitude-frame.*attitude of BUS"):
        tridoa.locate(spinning(2), **options)
    assert spice.ktotal("ALL") == 0


def test_the_tutorial_gives_each_source_one_direction(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(root / "examples")
    Path("craft").symlink_to(root / "examples/spacecraft")  # in place of the first command
    page = (root / "docs/tutorial-spacecraft.md").read_text(encoding="utf-8")
    for command in re.findall(r"(?s)```sh\ntridoa (.*?)```", page)[1:]:
        assert cli.main(command.replace("\\\n", "").split()) == 0
    truth = np.genfromtxt("tumble.truth.csv", delimiter=",", names=True)[:7]
    found = np.genfromtxt("emitters.csv", delimiter=",", names=True)
    is_own = np.isnan(truth["ra_deg"])
    assert (found["platform"] == is_own).all() and np.isnan(found["other_ra_deg"]).all()
    toward = unit_vector(truth["ra_deg"], truth["dec_deg"])[:, None]
    assert nearest_deg(directions(found, SKY), toward)[~is_own].max() < 1
