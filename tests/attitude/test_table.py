"""Reading a table of quaternions, and the attitude between its lines."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tridoa import TridoaError
from tridoa.attitude.table import QuaternionTable, read_table

HEADER = "time_s,qx,qy,qz,qw\n"


def matrices(table, seconds):
    return table.at(np.array(seconds, float), np.full(len(seconds), "NaT", "M8[ns]"))


@pytest.fixture
def read(tmp_path):
    def read(text, is_dated=False):
        (tmp_path / "a.csv").write_text(text)
        return read_table(tmp_path / "a.csv", is_dated)

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "0,0,0,0,1\n1,0,0,0.707107,0.707107\n",
        HEADER + "1,0,0,-0.71,-0.71\n0.5,,,,\n0,0,0,0,1\n0,0,0,0,1\n",
        "Pass 7\n\nQW;QX;QY;QZ;Time (s)\n-;-;-;-;s\n1;0;0;0;0\n;;;;\n0,7071;0;0;0,7071;1\n",
    ],
)
def test_the_quaternion_turns_the_antennas_frame_into_the_skys(read, text):
    (matrix,), _ = matrices(read(text), [0.5])
    np.testing.assert_allclose(matrix @ [1, 0, 0], [0.5**0.5, 0.5**0.5, 0], atol=1e-9)


def test_utc_counts_a_leap_second(read):
    text = (
        "time_utc,qx,qy,qz,qw\n2016-12-31T23:59:59Z,0,0,0,1\n2017-01-01T00:00:01Z,0,0,.7071,.7071"
    )
    found, _ = read(text, True).at(np.zeros(2), np.array(["2017-01-01", "NaT"], "M8[ns]"))
    assert found[0, 0, 0] == pytest.approx(np.cos(np.radians(60))) and np.isnan(found[1]).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "0,0,0,0,1\n1,0,0,0,0.9\n", "line 3: the quaternion's length is 0.9"),
        (HEADER + "0,0,0,0,1\n1,0,0,,1\n", "line 3: a number is missing"),
        (HEADER + "0,0,0,0,1\n2,0,0,0,1\n1,0,0,0,1\n", "line 4: its time is not after"),
        (HEADER + "0,0,0,0,1\n", "at least two lines"),
        (HEADER + "ms,,,,\n0,0,0,0,1\n1,0,0,0,1\n", "'ms' is no time_s"),
        ("time_s,q0,q1,q2,q3\n0,1,0,0,0\n", "needs a header"),
        ("time_utc,qx,qy,qz,qw\n2020-01-01,0,0,0,1\n", "--start-time"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(TridoaError, match=cause):
        read(text)


def test_nothing_is_known_outside_the_table_or_in_a_gap_but_a_slower_rate_is_no_gap():
    seconds = np.r_[0:10, 20:30, 30:200:10].astype(float)
    table = QuaternionTable(seconds, np.tile([0, 0, 0, 1], (len(seconds), 1)), None)
    found, _ = matrices(table, [-0.1, 0, 9, 15, 20, 45, 95, 190, 190.1])
    assert np.isnan(found[:, 0, 0]).nonzero()[0].tolist() == [0, 3, 8]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(*[st.tuples(*[st.floats(-limit, limit)] * 3) for limit in (0.3, 0.01)])
def test_the_stated_error_covers_a_turn_that_speeds_up(rate, acceleration):
    def truth(t):
        return Rotation.from_rotvec(np.outer(t, rate)) * Rotation.from_rotvec(
            np.outer(t**2, acceleration)
        )

    lines, between = np.arange(8.0), np.linspace(0, 7, 40)
    found, error = matrices(QuaternionTable(lines, truth(lines).as_quat(), None), between)
    missed = (Rotation.from_matrix(found) * truth(between).inv()).magnitude()
    assert (missed <= 1.2 * error + 1e-9).all() and error.max() <= 2 * missed.max() + 1e-9
