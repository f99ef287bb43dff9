"""The comparison with the float reference, shown sound rows and rows that are wrong in one way."""

import numpy as np
import pytest

from tridoa import Config, Flag
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.interface.settings import Settings
from tridoa.network.trained import shipped
from tridoa.sim.harness import agreement, scenes
from tridoa.sim.harness.float_run import FloatRun
from tridoa.sim.harness.formula_scenes import FormulaScenes
from tridoa.sim.harness.rig import Rig
from tridoa.sky import synthetic

LENGTH = 256
RIG = Rig(Config().replace(core={"frame_length": LENGTH}))


def both(settings, counts):
    """The integer model's rows, and a function that holds rows to the reference."""
    floats = FloatRun(settings, shipped(), counts)
    rows = Rig(settings.config).rows(Model(settings, shipped().network).records(counts))
    return rows, lambda got: agreement.check(
        got, floats.rows, settings.config, 1 / LENGTH, floats.trials
    )


@pytest.fixture(scope="module")
def tones():
    rng = np.random.default_rng(1)
    waves = scenes.spaced(rng, 16, 4, min_axial_ratio=0.5, amplitude=500)
    rows, check = both(Settings.for_host(RIG.plain()), RIG.render(rng, waves, 1, noise=40))
    assert check(rows)[:2] == (64, 0)
    return rows, check


@pytest.mark.parametrize(
    ("field", "scale", "offset"),
    [
        ("frequency_hz", 1, 0.05 / LENGTH),
        ("azimuth_deg", 0.99, 0),
        ("other_azimuth_deg", 0.99, 0),
        ("sigma_deg", 1.2, 0),
        ("systematic_deg", 0.95, 0),
        ("size_deg", 1, 2),
        ("power_dbfs", 1, 0.02),
        ("snr_db", 1, -0.4),
        ("circularity", -1, 0),
        ("polarisation_degree", 0.99, 0),
        ("stokes_q", 0.9, 0),
        ("stokes_u", -1, 0),
    ],
)
def test_a_field_that_is_a_little_off_in_every_row_is_named(tones, field, scale, offset):
    rows, check = tones[0].copy(), tones[1]
    rows[field] = rows[field] * scale + offset
    named = field.replace("azimuth_deg", "direction").replace("size_deg", "size")
    with pytest.raises(AssertionError, match=f"field {named}.* expected .*, got "):
        check(rows)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("elevation_deg", -60),
        ("power_dbfs", np.nan),
        ("stokes_q", np.nan),
        ("other_azimuth_deg", np.nan),
        ("sigma_deg", 0),
        ("systematic_deg", 0),
        ("valid", 0),
        ("crowded", 1),
        *(("flags", flag) for flag in Flag),
    ],
)
def test_one_row_may_not_be_far_off(tones, field, value):
    rows, check = tones[0].copy(), tones[1]
    rows[field][7] = value
    if field == "flags":
        rows["valid"][7] = 0
    with pytest.raises(AssertionError, match=r"at sample 256, bin .*: expected .*, got "):
        check(rows)


def test_a_row_may_be_neither_missing_nor_extra(tones):
    rows, check = tones
    with pytest.raises(AssertionError, match="only the float reference has"):
        check(rows[1:])
    with pytest.raises(AssertionError, match="only the float reference has"):
        agreement.check(rows[:0], rows[:1], RIG.config, 1 / LENGTH)
    ghost = rows[:1].copy()
    ghost["frequency_hz"] += 5 / LENGTH
    with pytest.raises(AssertionError, match="only the RTL has"):
        check(np.append(rows, ghost))


def test_rows_at_the_threshold_may_differ_and_are_counted():
    rng = np.random.default_rng(1)
    counts = RIG.render(rng, synthetic.draw(rng, 300, amplitude=0), 1, noise=3)
    rows, check = both(Settings.for_host(RIG.plain(detection={"threshold": 0.25})), counts)
    found = check(rows)
    assert 0 < found.differing < found.rows / 4


@pytest.mark.parametrize("seed", range(3))
def test_the_model_agrees_in_the_scenes_of_the_formulas_and_they_are_close(seed):
    flags = []
    for _, settings, counts in FormulaScenes(RIG, np.random.default_rng(seed)):
        rows, check = both(settings, counts)
        check(rows)
        assert rows["valid"].sum() >= 8
        flags.append(rows["flags"])
    for flag in (Flag.LINEAR, Flag.MIXED, Flag.UNCERTAIN):
        assert 0.03 < np.mean(np.concatenate(flags) & flag > 0) < 0.5
