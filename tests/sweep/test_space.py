import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.base.parts import Area
from tridoa.cli.sweep import _value
from tridoa.config import Config
from tridoa.sweep import space
from tridoa.sweep.front import DesignPoint, Measured, PointAccuracy, Sweep, shown

SETTINGS = {"training.hidden": [(16,), (32, 32), [16]], "training.seed": [1, 2]}


def values(one_at_a_time):
    found = space.choices(Config(), SETTINGS, one_at_a_time=one_at_a_time)
    return [tuple(choice.values()) for choice in found]


def test_a_grid_has_every_combination_once():
    assert values(False) == [([16], 1), ([16], 2), ([32, 32], 1), ([32, 32], 2)]


def test_one_at_a_time_starts_from_the_configuration():
    assert values(True) == [([32, 32], 1), ([16], 1), ([32, 32], 2)]


@pytest.mark.parametrize(
    ("key", "word", "value"),
    [
        ("training.hidden", "16", [16]),
        ("training.hidden", "16,8", [16, 8]),
        ("hls.reuse_factor", "2", 2),
        ("hls.reuse_factor", "auto", None),
        ("hls.part", "xc7a35tcpg236-1", "xc7a35tcpg236-1"),
        ("detection.every_bin", "true", True),
    ],
)
def test_a_value_is_read_as_the_table_shows_it(key, word, value):
    assert _value(key, word) == value
    assert shown(value) == word


@given(st.lists(st.tuples(*[st.integers(1, 3)] * 3), min_size=1, max_size=8))
def test_the_front_is_the_least_set_that_is_as_good_as_every_point(costs):
    def point(error, lut, latency):
        level = PointAccuracy(snr_db=30, tones=1, found=1, error_deg=error, bound_deg=1)
        figures = {"latency_clocks": 1, "latency_us": latency, "simulator": "", "synthesiser": ""}
        measured = Measured(accuracy=[level], area=Area(lut=lut), **figures)
        return DesignPoint(number=1, settings={}, measured=measured)

    points = Sweep.of("", "unlisted", 30, [point(*each) for each in costs]).points
    front = {each for each, marked in zip(costs, points, strict=True) if marked.on_front}
    for each in costs:
        as_good = {best for best in front if all(map(int.__le__, best, each))}
        assert as_good == {each} if each in front else as_good
