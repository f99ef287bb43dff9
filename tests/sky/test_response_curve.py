import numpy as np
import pytest
from scipy.interpolate import Akima1DInterpolator

from tridoa.sky.response_curve import makima


@pytest.mark.parametrize("points", [2, 3, 4, 30])
def test_the_curve_is_scipys(points):
    rng = np.random.default_rng(points)
    x, y = rng.uniform(1e3, 1e6, points).cumsum(), rng.normal(size=(points, 3, 8))
    y[:, 0, 0], y[: points // 2, 1] = 0, 1
    at = np.r_[x, rng.uniform(x[0], x[-1], 99)]
    curve = Akima1DInterpolator(x, y, method="makima")
    for order, found in enumerate(makima(x, y, at)):
        expected = curve(at, order)
        assert abs(found - expected).max() < 1e-12 * abs(expected).max()
