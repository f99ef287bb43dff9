from dataclasses import replace

import numpy as np
import pytest

from tridoa import Config, Settings
from tridoa.firmware import timing
from tridoa.firmware.core import bin_cost
from tridoa.firmware.registers import OFFSETS, AddressMap, legal_values


@pytest.mark.parametrize(
    "changes", [{"core": {"frame_length": 1024}}, {"detection": {"every_bin": True}}]
)
def test_the_core_is_sent_the_average_that_it_needs_and_the_host_keeps_1(changes):
    config = Config().replace(**changes)
    sent = dict(Settings.of(config).register_writes(1))[OFFSETS["average"]]
    assert sent == timing.check(config) >= 4
    assert Settings.for_host(config).average == 1
    assert Settings.of(config.replace(detection={"average": 500})).average == 500


@pytest.mark.parametrize("length", [256, 4096, 131072])
def test_the_register_every_bin_average_is_enough_and_hardly_more(length):
    config = Config().replace(core={"frame_length": length}, hls={"clock_mhz": 160})
    first = Settings.of(config)
    each, besides = bin_cost(first, 100)
    for low, bins in np.random.default_rng(0).integers(2, length // 4, (50, 2)).tolist():
        band = replace(first, every_bin=True, low_bin=low, high_bin=low + bins - 1)
        needed = timing.clocks_per_integration(band, 8, 100, config)
        assert needed <= each * bins + besides < needed + length


def test_the_first_releases_addresses_hold():
    names = ("build_id", "frames", "commit", "average", "pole_x", "max_sigma_deg", "page")
    assert [OFFSETS[name] for name in names] == [0x00, 0x10, 0x20, 0x24, 0x38, 0x44, 0x48]
    for length, bands in ((256, 16), (8192, 32)):
        places = AddressMap.of(length, bands)
        starts = [table.address(page) for table in places for page in (0, 1)]
        assert (starts, places.address_bits) == ([0x4000, 0x6000, 0x8000, 0xC000], 16)


@pytest.mark.parametrize("length", [256, 8192, 16384, 131072])
@pytest.mark.parametrize("bands", [16, 64])
def test_no_two_pages_overlap(length, bands):
    places = AddressMap.of(length, bands)
    spans = [t.address(page, word) for t in places for page in (0, 1) for word in (0, t.words)]
    edges = [4 * len(OFFSETS), *spans, 2**places.address_bits]
    assert edges == sorted(edges) and places.bins.words == length // 2


def test_extreme_but_legal_configurations_give_writes_that_the_core_takes():
    config = Config().replace(
        instrument={"hemisphere": (1e-300, -1e300, 1e290), "offset_hz": 100e6},
        detection={"max_sigma_deg": 1e-40, "mask_hz": [(0, 50e6), (110e6, 110e6)]},
    )
    settings = Settings.of(config)
    assert settings.floats.tolist() == [0, -1, 0, 2.0**-31]
    assert np.flatnonzero(settings.masked).tolist() == [512]
    legal = legal_values(4096)
    assert all(word in legal[name] for name, word in settings.register_values(0).items())
