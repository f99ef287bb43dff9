import numpy as np
import pytest

from tridoa.report import plots
from tridoa.report.model import Sky


def test_sky_cells_are_equal_and_show_where_the_error_is():
    rng = np.random.default_rng(1)
    azimuth_deg = np.r_[rng.uniform(0, 360, 8000), 360, 0]
    elevation_deg = np.r_[np.degrees(np.arcsin(rng.random(8000))), 0, 90]
    error_deg = np.where((azimuth_deg > 90) & (azimuth_deg < 180), 3.0, 1.0)
    cells = plots.sky_cells(
        Sky(snr_db=0, azimuth_deg=azimuth_deg, elevation_deg=elevation_deg, error_deg=error_deg)
    )
    steradians = [
        2 * np.diff(np.square(c.radii))[0] * np.radians(np.diff(c.azimuths_deg))[0] for c in cells
    ]
    assert steradians == pytest.approx([2 * np.pi / 144] * 144)
    assert all(c.error_deg == (3 if 90 <= c.azimuths_deg[0] < 180 else 1) for c in cells)


def test_a_cell_holds_the_rms_and_may_lie_below_the_horizon():
    sky = Sky(snr_db=0, azimuth_deg=[10, 11], elevation_deg=[-80, -81], error_deg=[1, 7])
    [cell] = plots.sky_cells(sky)
    assert cell.error_deg == 5 and cell.radii[1] == 1
