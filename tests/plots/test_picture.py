import pickle

import numpy as np
import pytest
from matplotlib.image import imread

from tridoa import Config
from tridoa.base.errors import TridoaError
from tridoa.plots import picture as plot
from tridoa.plots import skymap
from tridoa.results.rows import ROW, ROWS, SKY_COLUMNS
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.survey.clustering import EMITTERS
from tridoa.survey.spectrogram import Spectrogram

CONFIG = Config().replace(instrument={"sample_rate_hz": 256.0}, core={"frame_length": 256})
START = np.datetime64("2026-03-01T12:00:00", "ns")


def rows_of(count, **columns):
    rows = np.zeros(count, ROW)
    for name, values in ({"valid": 1, "sigma_deg": 2, "frequency_hz": 50} | columns).items():
        rows[name] = values
    return rows


def test_error_circles_have_the_radius_asked_for():
    direction = unit_vector([0, 200], [90, -10])
    circles = skymap.error_circles(direction, np.array([3.0, 12.0]))
    np.testing.assert_allclose(axis_error_deg(circles, direction[:, None]), [[3] * 49, [12] * 49])


def undated(samples):
    return samples / 256, np.full(len(samples), "NaT", "datetime64[ns]")


def picture_of(rows, integrations, blocks=1, times=undated, log=False):
    spectrogram = Spectrogram(CONFIG, integrations, 1, log=log)
    spectrogram.add(np.random.default_rng(0).normal(0, 9, (256 * min(integrations, 30), 3)))
    picture = plot.Picture(spectrogram, 256, times)
    for block in np.array_split(rows, blocks):
        picture.add(block)
    return picture


def panels(*arguments, **options):
    return {axes.get_label(): axes for axes in picture_of(*arguments, **options).figure().axes}


def test_a_drift_through_north_fills_the_azimuth_axis():
    seconds = np.arange(19)
    rows = rows_of(19, start_sample=256 * seconds, azimuth_deg=(350 + seconds) % 360)
    axes = panels(rows, 19, log=True)
    time, azimuth = np.sort(axes["azimuth"].collections[0].get_offsets().data, 0).T
    np.testing.assert_allclose([time, azimuth], [seconds + 0.5, seconds + 350])
    assert np.ptp(axes["azimuth"].get_ylim()) < 25
    assert axes["spectrum"].get_yscale() == "log"


def test_the_circle_is_all_that_a_row_vouches_for():
    rows = rows_of(1, elevation_deg=90, sigma_deg=3, systematic_deg=4, size_deg=7)
    (circle,) = panels(rows, 1)["sky"].collections[-1].get_segments()
    np.testing.assert_allclose(np.degrees(circle[:, 1]), 90 - 27)


def test_emitters_are_marked_where_they_lie_on_the_sky():
    rows = np.zeros(1, ROWS.extended(SKY_COLUMNS).dtype)
    found = np.zeros(3, EMITTERS.extended(SKY_COLUMNS).dtype)
    names = ["valid_rows", "frequency_hz", *SKY_COLUMNS]
    found[names] = [
        (9, 50, 30, -60, np.nan, np.nan),
        (9, 60, 200, 10, 20, -10),
        (0, 70, 0, 0, 0, 0),
    ]
    (sky,) = (axes for axes in picture_of(rows, 1).figure(found).axes if axes.get_label() == "sky")
    alone, paired = (np.degrees(each.get_offsets().data) for each in sky.collections[-2:])
    np.testing.assert_allclose([*alone, *paired], [[150, -60], [-20, 10], [160, -10]])
    assert [text.get_text() for text in sky.texts] == ["50 Hz", "60 Hz"]


def test_snapshots_are_labelled_with_their_own_times():
    def times(samples):
        seconds = np.array([0, 20, 300])[samples // 2560] + samples % 2560 // 256
        return seconds.astype(float), START + seconds.astype("timedelta64[s]")

    axes = panels(rows_of(1), 30, times=times)["elevation"]
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert labels == ["12:00:00", "12:00:20", "12:05:00"] and "2026-03-01" in axes.get_xlabel()


def test_a_picture_keeps_no_more_for_more_rows_and_still_shows_a_rare_one():
    rows = rows_of(300_000, start_sample=256 * np.arange(300_000))
    rows["frequency_hz"][200_000] = 80
    few, many = (picture_of(rows[:count], 300_000, 10) for count in (20_000, 300_000))
    assert len(pickle.dumps(many)) < 1.01 * len(pickle.dumps(few))
    (bearings,) = (axes for axes in many.figure().axes if axes.get_label() == "bearings")
    assert bearings.collections[0].get_offsets()[:, 1].max() == 80


@pytest.mark.parametrize("count", [0, 1])
def test_few_rows_make_a_picture(tmp_path, count):
    picture_of(rows_of(count), 1).save(tmp_path / "my sky.png")
    assert imread(tmp_path / "my sky.png").std() > 0.01


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(TridoaError, match="png"):
        picture_of(rows_of(1), 1).save(tmp_path / "sky.csv")
    assert not any(tmp_path.iterdir())
