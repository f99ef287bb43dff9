"""Emitters from made-up rows, whose truth is exact."""

import pickle

import numpy as np
import pytest

from tridoa import ROW, Config, Flag
from tridoa.attitude.pointing import Pointing
from tridoa.results.rows import ROWS, SKY_COLUMNS
from tridoa.sky.directions import ANTENNAS, SKY, angle_deg, directions, set_directions
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.survey.clustering import EmitterClustering

SAMPLES = 4096
CONFIG = Config().replace(instrument={"sample_rate_hz": 2.048e6, "offset_hz": 7e6})  # 500 Hz bins
START = np.datetime64("2026-03-01T12:00:00", "ns")


def times(samples):
    return samples / SAMPLES, START + samples // SAMPLES * np.timedelta64(1, "s")


def station(integrations, hz, azimuth, elevation, sigma=0.2, scatter=None, seed=0, **columns):
    """Rows as an engine gives them: in the upper hemisphere, with the hand that goes with that."""
    rows, rng = np.zeros(len(integrations), ROW), np.random.default_rng([seed, int(np.mean(hz))])
    noise = rng.normal(size=(len(rows), 3)) * np.radians(scatter or sigma) / np.sqrt(2)
    toward = unit_vector(azimuth, elevation) + noise
    side = np.sign(toward[:, 2])
    set_directions(rows, ANTENNAS, np.outer(side, [1, -1])[..., None] * toward[:, None])
    rows["start_sample"], rows["circularity"] = np.array(integrations) * SAMPLES, 0.8 * side
    usual = {"frequency_hz": hz, "sigma_deg": sigma, "valid": 1, "power_dbfs": -30}
    for name, value in (usual | columns).items():
        rows[name] = value
    return rows


def clustering_of(stations, integrations, blocks=3, config=CONFIG):
    rows, clustering = (
        np.concatenate(stations),
        EmitterClustering(config, SAMPLES, integrations, Pointing()),
    )
    for block in np.array_split(np.arange(integrations), blocks):
        clustering.add(rows[np.isin(rows["start_sample"] // SAMPLES, block)])
    return clustering


def emitters(*stations, integrations=100, **options):
    return clustering_of(stations, integrations, **options).emitters(times)


def error_deg(found, azimuth, elevation):
    toward = unit_vector(found["azimuth_deg"], found["elevation_deg"])
    return axis_error_deg(toward, unit_vector(azimuth, elevation))


def test_a_steady_station_whose_peak_hops_between_two_bins():
    hz = 7.20025e6 + 20 * (-1) ** np.arange(40)
    (found,) = emitters(station(range(10, 90, 2), hz, 359.9, 30))
    assert found["frequency_hz"] == pytest.approx(7.20025e6)
    assert error_deg(found, 359.9, 30) < 0.1
    assert found["scatter_deg"] == pytest.approx(0.2, rel=0.25)
    assert found[["expected_scatter_deg", "power_dbfs"]].tolist() == pytest.approx((0.2, -30))
    assert found[["records", "duty_cycle", "multipath", "horizon"]].tolist() == (40, 0.4, 0, 0)
    assert found[["first_time_s", "last_time_s"]].tolist() == (10, 88)
    assert found["last_time_utc"] == np.datetime64("2026-03-01T12:01:28")


def test_a_source_on_the_horizon_is_one_emitter_with_one_hand():
    rows = station(range(100), 7.2e6, 40, 0)
    assert 30 < np.sum(rows["azimuth_deg"] > 180) < 70
    (found,) = emitters(rows)
    assert error_deg(found, 40, 0) < 0.1 and found["scatter_deg"] < 0.25
    hand = 0.8 if found["azimuth_deg"] < 180 else -0.8
    assert found["circularity"] == pytest.approx(hand, abs=0.01)
    assert (found["horizon"], found["multipath"]) == (1, 0)


@pytest.mark.parametrize("scatter", [1, 4, 15])
@pytest.mark.parametrize("seed", range(3))
def test_a_wandering_bearing_is_one_emitter_and_is_flagged(scatter, seed):
    (found,) = emitters(station(range(40), 7.2e6, 100, 45, scatter=scatter, seed=seed))
    assert found["multipath"] and found["scatter_deg"] == pytest.approx(scatter, rel=0.3)


def test_steady_stations_are_not_flagged_however_few_their_integrations():
    stations = [station(range(1 + n % 7), 7.1e6 + 5e3 * n, 10, 50, 0.1 + n % 5) for n in range(150)]
    found = emitters(*stations)
    assert len(found) == 150 and not found["multipath"].any()


def test_sidebands_join_their_carrier_and_the_next_channel_does_not():
    carrier = station(range(50), 7.2e6, 100, 45)
    sides = [station(range(50), 7.2e6 + hz, 100, 45, 2, power_dbfs=-50) for hz in (-3e3, 3e3)]
    found = emitters(carrier, *sides, station(range(100), 7.205e6, 130, 45))
    assert found["frequency_hz"] == pytest.approx([7.2e6, 7.205e6])
    assert found["duty_cycle"].tolist() == [0.5, 1]


def test_two_stations_that_take_turns_on_a_frequency_are_two():
    one, other = station(range(0, 100, 4), 7.2e6, 10, 30), station(range(1, 100, 2), 7.2e6, 35, 30)
    found = emitters(one, other)
    assert sorted(found["duty_cycle"]) == [0.25, 0.5] and not found["multipath"].any()


def test_rows_that_are_not_valid_count_as_on_but_give_no_direction():
    linear = {"valid": 0, "flags": Flag.LINEAR, "sigma_deg": 90}
    found = emitters(
        station(range(50), 7.2e6, 10, 30),
        station(range(50, 80), 7.2e6, 200, 70, **linear),
        station(range(20), 7.3e6, 0, 0, **linear),
        station([5], 7.4e6, 0, 0, **linear),  # a false alarm
        station(range(80), 7.5e6, 10, 30, valid=0, flags=Flag.PRODUCT),
        station(range(80, 100), 7.6e6, 10, 30, valid=0, flags=Flag.CLIPPED),
    )
    assert found[["duty_cycle", "valid_rows"]].tolist() == [(1, 50), (0.25, 0)]
    assert error_deg(found[0], 10, 30) < 0.1 and np.isnan(found[1]["azimuth_deg"])


def test_a_patchy_burst_in_every_bin_is_one_emitter():
    config = CONFIG.replace(detection={"every_bin": True})
    bins = [
        station(range(20, 30), 7.2e6 + 500 * n, 10, 30, 2)
        for n in range(200)
        if n % 50 < 10 or n % 50 > 20
    ]
    (found,) = emitters(*bins, config=config)
    assert found[["bandwidth_hz", "duty_cycle", "multipath"]].tolist() == (100e3, 0.1, 0)


def test_a_moving_burst_does_not_take_in_another_source():
    config, integrations = CONFIG.replace(detection={"every_bin": True}), np.arange(20)
    moving = [station(integrations, 7.2e6 + 500 * n, 10 + integrations, 30, 1) for n in range(100)]
    steady = [station(integrations + 30, 7.24e6 + 500 * n, 60, 30, 1) for n in range(40)]
    found = emitters(*moving, *steady, config=config)
    assert found[["valid_rows", "multipath"]].tolist() == [(2000, 1), (800, 0)]


def test_a_sky_wave_keeps_its_sidebands_and_takes_in_no_steady_station():
    levels = {7.197e6: -45, 7.2e6: -30, 7.203e6: -45}
    wave = [station(range(90), hz, 100, 45, scatter=6, power_dbfs=db) for hz, db in levels.items()]
    others = station(range(90, 100), 7.2e6, 280, 30), station(range(90), 7.205e6, 110, 45)
    found = emitters(*wave, *others)
    assert sorted(found[["valid_rows", "multipath"]].tolist()) == [(10, 0), (90, 0), (270, 1)]


def test_no_rows_make_no_emitters():
    assert len(emitters(station([], 7.2e6, 0, 0))) == 0


def test_a_longer_capture_takes_no_more_memory():
    def kept(integrations):
        stations = [
            station(range(0, integrations, n), 7.1e6 + 1e4 * n, 30 * n, 40) for n in (1, 2, 3)
        ]
        clustering = clustering_of(stations, integrations, 20)
        duty = clustering.emitters(times)["duty_cycle"]
        np.testing.assert_allclose(duty, [1, 1 / 2, 1 / 3], rtol=1e-3)
        return len(pickle.dumps(clustering))

    assert kept(60_000) < 1.01 * kept(3000)


@pytest.mark.parametrize("every_bin", [False, True])
def test_spoilt_integrations_do_not_lower_the_duty_cycle(every_bin):
    config = CONFIG.replace(detection={"every_bin": every_bin})
    spoilt = station(range(75, 100), 7.2e6, 10, 30, valid=0, flags=Flag.GAP)
    (found,) = emitters(station(range(75), 7.2e6, 10, 30), spoilt, config=config)
    assert found[["records", "duty_cycle"]].tolist() == (75, 1)


def test_a_few_valid_rows_among_many_give_no_direction():
    linear = station(range(1, 168), 7.2e6, 200, 70, valid=0, flags=Flag.LINEAR)
    beside = station(range(1, 168), 7.3e6, 10, 30)
    flukes = [station([0], hz, 120, 10) for hz in (7.2e6, 7.3e6)]
    found = emitters(linear, beside, *flukes, station([5], 7.4e6, 10, 30), integrations=168)
    assert found[["records", "valid_rows"]].tolist() == [(168, 0), (168, 167), (1, 1)]
    assert np.isnan(found[0]["azimuth_deg"]) and error_deg(found[1], 10, 30) < 0.1


def test_the_error_of_a_mean_is_its_rms_miss():
    found = emitters(*(station(range(25), 7.1e6 + 5e3 * n, 10, 50, 1) for n in range(150)))
    missed = error_deg(found, 10, 50) / found["sigma_deg"]
    assert np.sqrt(np.mean(missed**2)) == pytest.approx(0.95, abs=0.1)


@pytest.mark.parametrize(
    ("alone", "wrongly_alone", "is_decided"), [(0, 0, 0), (0, 1, 0), (30, 1, 1), (30, 30, 0)]
)
def test_rows_that_rule_out_a_direction_decide(alone, wrongly_alone, is_decided):
    """The source is behind, so the rows that give both give it second."""
    rows, truth = station(range(100), 7.2e6, 40, -30), unit_vector(40, -30)
    rows["azimuth_deg"] += 15
    both, ruled = directions(rows), slice(10, 10 + alone)
    both[ruled, 0], rows["circularity"][ruled] = both[ruled, 1], 0.8
    both[10 : 10 + alone + wrongly_alone, 1] = np.nan
    set_directions(rows, ANTENNAS, both)
    (found,) = emitters(rows)
    assert np.isnan(found["other_azimuth_deg"]) == is_decided and not found["multipath"]
    assert angle_deg(directions(found)[0 if is_decided else 1], truth) < 0.1
    assert found["circularity"] == pytest.approx(0.8 if is_decided else -0.8)


@pytest.mark.parametrize(
    ("turn_deg", "wander_deg", "is_decided"), [(90, 0, 0), (90, 2, 1), (90, 90, 1), (0, 90, 0)]
)
def test_a_direction_that_wanders_as_the_platform_turns_goes(turn_deg, wander_deg, is_decided):
    pointing, plain = Pointing(), station(range(100), 7.2e6, 40, -30)
    pointing.columns, pointing.frame = SKY_COLUMNS, SKY
    rows = np.zeros(100, ROWS.extended(SKY_COLUMNS).dtype)
    rows[list(ROW.names)] = plain
    set_directions(rows, SKY, directions(plain))
    rows["ra_deg"] += np.linspace(0, wander_deg, 100)
    for name in ("azimuth_deg", "other_azimuth_deg"):
        rows[name] += np.linspace(0, turn_deg, 100)
    clustering = EmitterClustering(CONFIG, SAMPLES, 100, pointing)
    clustering.add(rows)
    (found,) = clustering.emitters(times)
    assert np.isnan(found["other_ra_deg"]) == is_decided
    assert angle_deg(directions(found, SKY)[0 if is_decided else 1], unit_vector(40, -30)) < 0.1


@pytest.mark.parametrize(("snr_db", "located"), [(0, 0), (-30, 1)])
def test_in_every_bin_only_a_source_and_not_noise_outweighs_a_valid_row(snr_db, located):
    config = CONFIG.replace(detection={"every_bin": True})
    rest = station(range(1, 100), 7.2e6, 0, 0, valid=0, flags=Flag.LINEAR, snr_db=snr_db)
    assert len(emitters(station([0], 7.2e6, 10, 30), rest, config=config)) == located
