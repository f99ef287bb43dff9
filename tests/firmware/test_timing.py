import pytest

from tridoa import Config, TridoaError
from tridoa.firmware import timing


def test_the_default_core_reports_every_frame():
    assert timing.check(Config()) == 1


def test_short_frames_are_averaged_until_the_core_keeps_up():
    assert timing.check(Config().replace(core={"frame_length": 256})) == 16
    assert timing.check(Config().replace(core={"frame_length": 1024, "max_sources": 1})) == 1


@pytest.mark.parametrize(
    ("changes", "network_clocks", "cause"),
    [
        ({}, 1400, "too slow for the frame rate: lower hls.reuse_factor"),
        ({"hls": {"clock_mhz": 50}}, 200, "too slow for 80 MS/s"),
        ({"detection": {"every_bin": True, "average": 8}}, 200, "must be at least 188"),
        ({"instrument": {"band_hz": (0, 100)}}, 200, "holds none of the bins"),
    ],
)
def test_what_cannot_keep_up_is_refused(changes, network_clocks, cause):
    with pytest.raises(TridoaError, match=cause):
        timing.check(Config().replace(**changes), network_clocks)


@pytest.mark.parametrize(
    ("core", "detection"),
    [
        ({"frame_length": 256}, {"average": 16}),
        ({"frame_length": 512, "max_sources": 1}, {"average": 1}),
        ({"frame_length": 2048, "max_sources": 4}, {"average": 1}),
        ({"frame_length": 8192}, {"average": 188, "every_bin": True}),
        ({"max_sources": 1}, {"average": 188, "every_bin": True}),
    ],
)
def test_the_least_averages_of_the_first_release_still_keep_up(core, detection):
    assert timing.check(Config().replace(core=core, detection=detection)) == detection["average"]


def test_the_time_for_a_source_follows_the_frame_the_clock_and_the_count():
    def clocks(**tables):
        return timing.clocks_per_source(205, Config().replace(**tables))

    roomy = 2 * clocks()
    assert 8 * clocks() <= 4096 and clocks(core={"max_sources": 4}) == roomy
    assert clocks(core={"frame_length": 8192}) == clocks(hls={"clock_mhz": 160}) == roomy
