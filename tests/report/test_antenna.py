"""The report on antennas that see the whole sky."""

import numpy as np

from tridoa.examples import FOLDERS
from tridoa.report import antenna, antenna_page


def test_it_maps_the_whole_sphere_and_counts_the_sides_that_are_decided():
    report = antenna.measure(FOLDERS["spacecraft"], sources=200)
    heights = np.sin(np.radians([patch.elevations_deg for patch in report.patches]))
    widths = np.diff([patch.azimuths_deg for patch in report.patches]) / 360
    np.testing.assert_allclose(np.diff(heights) * widths, 2 / len(report.patches))
    tones, partial = (report.scenes[scene]["core"] for scene in ("tones", "partial"))
    assert tones.median_deg < 0.5 and tones.decided_share < 0.02 and partial.decided_share > 0.7
    assert "whose side the core decides" in antenna_page.render([report])
