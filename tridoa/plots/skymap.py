"""The whole sky as an equal-area map, with rows and emitters on it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from tridoa.results.columns import Block
from tridoa.results.rows import Rows
from tridoa.sky.directions import ANTENNAS, SKY, directions
from tridoa.sky.geometry import Floats, angles_deg, unit_vector

PROJECTION = "hammer"
MAX_CIRCLES, MAX_LABELS = 100, 16  # more would hide the sources
_HALO = [withStroke(linewidth=2, foreground="white")]


class SkyMap:
    """Longitude grows to the right, but right ascension to the left, as on a star chart."""

    def __init__(self, axes: Axes, columns: tuple[str, ...]) -> None:
        """The map is in the sky's frame or by compass, if the rows have those `columns`."""
        self._axes, self._frame, self._sense = axes, ANTENNAS, 1
        title = "Azimuth and elevation"
        if "ra_deg" in columns:
            self._frame, self._sense, title = SKY, -1, "Right ascension and declination"
        elif "bearing_deg" in columns:
            self._frame, title = ("bearing_deg", "elevation_deg"), "Compass bearing and elevation"
        ticks = np.arange(-120, 121, 60)
        axes.set_xticks(np.radians(ticks), [f"{180 + self._sense * tick}°" for tick in ticks])
        axes.set_yticks(np.radians([-60, -30, 0, 30, 60]))
        axes.tick_params(labelsize=8, labelcolor="0.35")
        axes.grid(color="0.85")
        axes.set_axisbelow(True)
        axes.set_title(title, size=11)

    def draw_rows(self, rows: Rows, dots: dict[str, Any]) -> None:
        """Each row's direction, its other one in a paler colour, and some rows' error circles."""
        first, other = directions(rows, self._frame).swapaxes(0, 1)
        self._axes.scatter(*self._places(other).T, zorder=2, **dots | {"c": (dots["c"] + 2) / 3})
        self._axes.scatter(*self._places(first).T, zorder=3, **dots)
        shown = np.random.default_rng(0).permutation(len(rows))[:MAX_CIRCLES]
        circles = self._places(error_circles(first[shown], vouched_deg(rows[shown]).clip(max=90)))
        circles[:, 1:][abs(np.diff(circles[..., 0])) > np.pi] = np.nan  # where one leaves the map
        outlines = LineCollection(list(circles), colors=dots["c"][shown], lw=0.6, alpha=0.6)
        self._axes.add_collection(outlines, autolim=False)
        some = f" of {len(shown)} rows" if len(shown) < len(rows) else ""
        self._axes.set_xlabel(
            f"Pale dots: second directions. Circles{some}: 4 hypot(sigma, systematic) + size.\n"
            "+ is an emitter with one direction; \u00d7 marks both of one that has two.",
            size=8,
        )

    def mark(self, emitters: Block, unit: str, unit_hz: float) -> None:
        """Mark the emitters that are located, and name the strongest by their frequency."""
        emitters = emitters[emitters["valid_rows"] > 0]
        emitters = emitters[np.argsort(-emitters["power_dbfs"])]
        places = self._places(directions(emitters, self._frame))
        is_alone = np.isnan(places[:, 1, 0])
        for marker, at in (("+", places[is_alone, 0]), ("x", places[~is_alone].reshape(-1, 2))):
            self._axes.scatter(
                at[:, 0], at[:, 1], s=60 if marker == "+" else 30, c="k", marker=marker, zorder=4
            )
        for hz, place in zip(emitters["frequency_hz"][:MAX_LABELS], places[:, 0], strict=False):
            self._axes.annotate(
                f"{hz / unit_hz:.5g} {unit}",
                place,
                (5, 4),
                textcoords="offset points",
                size=7,
                path_effects=_HALO,
                zorder=5,
            ).set_in_layout(False)

    def _places(self, toward: Floats) -> Floats:
        longitude, latitude = angles_deg(toward)
        return np.stack([self._sense * np.radians(longitude - 180), np.radians(latitude)], -1)


def vouched_deg(rows: Rows) -> Floats:
    """The radius within which a valid row says that a source lies."""
    systematic, size = np.nan_to_num(rows["systematic_deg"]), np.nan_to_num(rows["size_deg"])
    return np.asarray(4 * np.hypot(rows["sigma_deg"], systematic) + size)


def error_circles(direction: Floats, radius_deg: Floats) -> Floats:
    """Points (rows, 49, 3) at a given angle from each direction."""
    across = unit_vector(angles_deg(direction)[0] + 90, 0)
    frame = np.stack([across, np.cross(direction, across), direction], 1)
    return np.asarray(unit_vector(np.linspace(0, 360, 49), 90 - radius_deg[:, None]) @ frame)
