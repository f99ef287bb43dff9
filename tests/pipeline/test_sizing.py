"""A budget in, the smallest design out."""

import re
from itertools import product
from pathlib import Path

import pytest

from tridoa import Config, TridoaError
from tridoa.config.hls import Hls
from tridoa.firmware import timing
from tridoa.firmware.network import module as open_rtl
from tridoa.firmware.processor.latency import first_record_clocks
from tridoa.hls import estimate
from tridoa.network.trained import shipped
from tridoa.pipeline import feasible, sizing
from tridoa.training.plan import plan

NETWORK = shipped().network
SPACECRAFT = Path(__file__).parents[2] / "examples/spacecraft/spacecraft.nec"


def chosen(hls=None, **budget):
    return sizing.for_network(NETWORK, Config().replace(hls=hls or {}, budget=budget))


@pytest.fixture(scope="module")
def every_project():
    legal = product(*(matrix.reuse_factors() for matrix in estimate.matrices(NETWORK)))
    return [estimate.of(NETWORK, Hls(reuse_factor=factors)) for factors in legal]


@pytest.mark.parametrize("clocks", [60, 100, 150, 400, 5000])
def test_no_design_that_is_in_time_has_fewer_multipliers(every_project, clocks):
    hls, note = chosen(latency_clocks=clocks)
    figures = estimate.of(NETWORK, hls)
    assert max(figures.latency_clocks, open_rtl.latency_clocks(NETWORK, hls)) <= clocks
    in_time = [each.multipliers for each in every_project if each.latency_clocks <= clocks]
    assert figures.multipliers == min(in_time) and f" {min(in_time)} multipliers" in note
    shared = [
        n for n in range(1, 33) if open_rtl.latency_clocks(NETWORK, Hls(multipliers=n)) <= clocks
    ]
    assert hls.multipliers == min(shared, default=0)


def test_an_area_alone_changes_only_a_design_that_misses_it(every_project):
    assert chosen() == chosen(dsp=110, lut=26_600) == (Hls(multipliers=8), "")
    hls, _ = chosen(dsp=6)
    fastest = min(each.latency_clocks for each in every_project if each.dsp <= 6)
    assert estimate.of(NETWORK, hls).latency_clocks == fastest and hls.multipliers <= 6


def test_what_the_user_gave_is_kept():
    assert chosen({"reuse_factor": (6, 32, 32)}, latency_clocks=50).hls.reuse_factor == (6, 32, 32)
    assert chosen({"multipliers": 16}, latency_clocks=400).hls.multipliers == 16


@pytest.mark.parametrize(
    "budget", [{"latency_clocks": 5}, {"latency_clocks": 60, "dsp": 10}, {"dsp": 2}]
)
def test_the_nearest_budget_that_is_named_can_be_met_and_none_nearer(budget):
    with pytest.raises(TridoaError, match="the nearest is") as refusal:
        chosen(**budget)
    ways = re.findall(r"(\w+) = (\d+)", str(refusal.value).partition("nearest")[2])
    assert len(ways) == len(budget)
    for key, value in ways:
        assert chosen(**budget | {key: int(value)}).note
        with pytest.raises(TridoaError):
            chosen(**budget | {key: int(value) - 1})


def test_the_default_core_is_left_as_it_is():
    assert feasible.check(Config()) == Config()


def test_the_whole_sky_needs_at_most_60_multipliers_in_either_network():
    config = feasible.check(Config().replace(instrument={"patterns": SPACECRAFT}))
    widths, hls = plan(config).widths, config.hls
    layers = zip(widths, widths[1:], hls.reuse_factor, strict=False)
    assert widths[-1] == 18 and sum(a * b // factor for a, b, factor in layers) <= 60
    assert hls.multipliers <= 60 and 8 * timing.clocks_per_source(502, config) <= 4096
    assert feasible.check(config) == config


def test_a_core_gets_more_multipliers_as_its_budget_tightens():
    usual = first_record_clocks(Config(), open_rtl.latency_clocks(NETWORK, Hls()))
    counts = []
    for limit in (usual + 1000, usual, usual - 120):
        config = feasible.check(Config().replace(budget={"latency_clocks": limit}))
        assert first_record_clocks(config, sizing.open_clocks(NETWORK, config.hls)) <= limit
        counts.append(estimate.of(NETWORK, config.hls).multipliers)
    assert counts[0] < estimate.of(NETWORK, Hls()).multipliers and counts == sorted(set(counts))
    with pytest.raises(TridoaError, match=r"nearest is about \d+, of which the frame takes 4096"):
        feasible.check(Config().replace(budget={"latency_clocks": 4000}))
