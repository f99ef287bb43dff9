"""A hemisphere drawn as a disc."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from tridoa.results.rows import Rows
from tridoa.sky.geometry import Floats, angles_deg, unit_vector

RIM_DEG = 90.0
_HALO = [withStroke(linewidth=2, foreground="white")]


class SkyMap:
    """A hemisphere as a disc on which the distance from the centre is the angle from its pole."""

    def __init__(self, pole: ArrayLike) -> None:
        pole = np.asarray(pole, np.float64) / np.linalg.norm(np.asarray(pole, np.float64))
        if abs(pole[2]) > 0.999999:
            right, up = np.eye(3)[:2]
        else:  # as seen by someone who faces the pole with +z overhead
            right = unit_vector(angles_deg(pole)[0] - 90, 0)
            up = np.cross(right, pole)
        self.axes = np.array([right, up, pole])

    def project(self, direction: Floats) -> Floats:
        """Places (..., 2) on the disc, in degrees."""
        local = direction @ self.axes.T
        across = np.maximum(np.hypot(local[..., 0], local[..., 1]), 1e-30)
        scale = np.degrees(np.arctan2(across, local[..., 2])) / across
        return np.asarray(local[..., :2] * scale[..., None])

    def directions(self, rows: Rows) -> Floats:
        """The end of each row's axis that lies in this hemisphere."""
        direction = unit_vector(rows["azimuth_deg"], rows["elevation_deg"])
        return np.where(direction @ self.axes[2:].T < -1e-3, -direction, direction)


def draw_grid(axes: Axes, sky: SkyMap, azimuth_step: int, size: float) -> Circle:
    """Lines of azimuth and elevation, labelled. Returns the rim."""
    rim = Circle((0, 0), RIM_DEG, fill=False, color="0.3", linewidth=0.8)
    axes.add_patch(rim)
    sweep = np.linspace(-1, 1, 361)
    azimuths, elevations = range(0, 360, azimuth_step), range(-60, 61, 30)
    curves = [unit_vector(azimuth, 90 * sweep) for azimuth in azimuths]
    curves += [unit_vector(180 * sweep, elevation) for elevation in elevations]
    seen = [np.where(c @ sky.axes[2:].T > -0.01, sky.project(c), np.nan) for c in curves]
    axes.add_collection(LineCollection(seen, colors="0.75", linewidths=0.5, zorder=0.5))

    def label(text: str, azimuth: float, elevation: float, shade: str) -> None:
        place = sky.project(unit_vector(azimuth, elevation))
        radius = np.hypot(*place)
        if radius < RIM_DEG + 0.01:
            x, y = place * (1 + 8 / size**2 if radius > RIM_DEG - 0.01 else 1)
            style = {"size": size, "color": shade, "ha": "center", "va": "center"}
            axes.text(x, y, text.replace("-", "\u2212"), fontdict=style, path_effects=_HALO)

    for azimuth in azimuths:
        label(f"{azimuth}°", azimuth, 0, "black")
    beside = (angles_deg(sky.axes[2])[0] // azimuth_step + 0.5) * azimuth_step
    for elevation in filter(None, elevations):
        label(f"{elevation:+}°", float(beside), elevation, "0.35")
    reach = 1.22 * RIM_DEG
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()
    return rim


def error_circles(direction: Floats, radius_deg: Floats) -> Floats:
    """Points (rows, 49, 3) at a given angle from each direction."""
    across = unit_vector(angles_deg(direction)[0] + 90, 0)
    frame = np.stack([across, np.cross(direction, across), direction], 1)
    return np.asarray(unit_vector(np.linspace(0, 360, 49), 90 - radius_deg[:, None]) @ frame)
