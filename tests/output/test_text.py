import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.output.text import to_csv
from tridoa.results.columns import Column, Layout

FORMS = ("%.2f", "%.6f", "%.9f", "%.4g", "%.10g")


def printed(values, form, kind="f8"):
    layout = Layout("line", "", {"a": Column("1", "", form=form, kind=kind)}, ("a", "a"))
    return to_csv(np.array(values, kind).view(layout.dtype), layout).splitlines()


@pytest.mark.parametrize("form", FORMS)
@given(st.lists(st.floats() | st.floats(-1e4, 1e4, width=16)))
def test_any_number_is_printed_as_python_would(form, values):
    assert printed(values, form) == [form % value for value in values]


@pytest.mark.parametrize("form", FORMS)
def test_so_are_those_beside_a_tie_or_a_power_of_ten(form):
    digits = np.r_[np.random.default_rng(0).integers(0, 10**5, 99), 0, 9999, 99995, 10**10 - 1]
    near = np.outer(np.r_[digits + 0.5, digits, 1], 10.0 ** np.arange(-14, 7)).ravel()
    values = np.r_[near, -near, np.nextafter(near, 0), np.nextafter(near, np.inf)].tolist()
    assert printed(values, form) == [form % value for value in values]


def test_integers_keep_every_digit():
    values = [0, -7, 10**15 - 1, 2**53 + 1, 2**62]
    assert printed(values, "%d", "i8") == [str(value) for value in values]
