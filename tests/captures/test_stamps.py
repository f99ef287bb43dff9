"""The step and the gaps that a column of time stamps shows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.captures.recording import Clock
from tridoa.captures.stamps import CHUNK
from tridoa.captures.stamps import examine as examine_clock


def examine(stamps):
    return examine_clock(Clock("t", lambda start, stop: stamps[start:stop], 1), len(stamps))


@given(step=st.floats(0.05, 50).filter(lambda s: abs(s - 1) > 0.06), gap=st.integers(1, 9000))
def test_rounded_stamps_give_the_true_step_and_the_true_gap(step, gap):
    index = np.arange(10_000)
    found = examine(np.round(step * (index + 500 * (index >= gap))))
    assert found.step == pytest.approx(step, rel=5e-3) and found.breaks.tolist() == [gap]


def test_gaps_are_found_at_the_seams_of_long_captures():
    gaps = [CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK + 5]
    steps = np.ones(2 * CHUNK + 9)
    steps[gaps] = 2
    found = examine(np.cumsum(steps))
    assert found.step == 1 and found.breaks.tolist() == gaps


@pytest.mark.parametrize("change_at", [5000, CHUNK])
def test_a_change_of_rate_is_not_averaged_away(change_at):
    steps = np.where(np.arange(2 * change_at) < change_at, 1.0, 1.25)
    assert examine(np.cumsum(steps)).step is None
