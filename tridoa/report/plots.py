"""The plots of a core's accuracy, and of a converted model's ranges."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.projections.polar import PolarAxes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from tridoa.report import page
from tridoa.report.evaluation import LayerRange
from tridoa.report.model import Accuracy, Sky

_SOURCES_PER_CELL = 30


class Cell(NamedTuple):
    """A patch of the sky map."""

    radii: tuple[float, float]
    azimuths_deg: tuple[float, float]
    error_deg: float


def error_against_snr(points: list[Accuracy]) -> page.PagePicture:
    """Float, quantised and RTL beside the bound. The curves nearly coincide, so markers nest."""
    snr_db = [at.snr_db for at in points]
    with page.figure() as figure:
        axes = figure.subplots()
        axes.plot(snr_db, [at.bound_deg for at in points], "k--", lw=1, label="Cramér-Rao bound")
        for label, errors, marker, size, fill in (
            ("float", [at.float_deg for at in points], "o", 10, "none"),
            ("quantised", [at.quantised_deg for at in points], "s", 6, "none"),
            ("RTL", [at.rtl_deg for at in points], ".", 5, "full"),
        ):
            axes.plot(snr_db, errors, marker=marker, ms=size, fillstyle=fill, lw=1, label=label)
        axes.set(xlabel="SNR (dB)", ylabel="RMS error (degrees)", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.legend(loc="lower left")
        return page.embed(figure, "Error against the true direction, on the same signals.")


def sky_cells(sky: Sky) -> list[Cell]:
    """The RMS error in cells of equal solid angle, leaving out those with no source.

    In Lambert's projection the rings are equally wide, and ring k has 4 (2k + 1) cells.
    """
    rings = int(np.clip(np.sqrt(len(sky.error_deg) / (4 * _SOURCES_PER_CELL)), 2, 6))
    width = float(lambert_radius(0)) / rings
    ring = (lambert_radius(sky.elevation_deg) * (1 - 1e-12) // width).astype(
        int
    )  # the horizon is inside
    sectors = 4 * (2 * ring + 1)
    sector = (np.array(sky.azimuth_deg) / 360 * sectors // 1).astype(int) % sectors
    squares = np.square(sky.error_deg)
    return [
        Cell(
            radii=(k * width, min((k + 1) * width, 1)),
            azimuths_deg=(360 * j / count, 360 * (j + 1) / count),
            error_deg=float(np.sqrt(squares[(ring == k) & (sector == j)].mean())),
        )
        for k, j, count in np.unique(np.c_[ring, sector, sectors], axis=0).tolist()
    ]


def sky_map(sky: Sky) -> page.PagePicture:
    """Error by true direction, in Lambert's equal-area projection about +z."""
    cells = sky_cells(sky)
    edge = max(float(lambert_radius(0)), *(cell.radii[1] for cell in cells))
    marks = [each for each in (60, 30, 0, -30) if lambert_radius(each) < edge - 1e-6]
    colours = ScalarMappable(Normalize(0, max(cell.error_deg for cell in cells) or 1), "viridis")
    with page.figure() as figure:
        axes = cast(PolarAxes, figure.add_subplot(projection="polar"))
        for cell in cells:
            azimuths = np.radians(np.linspace(*cell.azimuths_deg, 12))
            colour = colours.to_rgba(np.array([cell.error_deg]))
            axes.fill_between(azimuths, *cell.radii, color=colour, linewidth=0.3)
        axes.set_rgrids(lambert_radius(marks), [f"{mark}°" for mark in marks], angle=67.5)
        for label in axes.get_yticklabels():
            label.set_bbox({"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1})
        axes.set_axisbelow(False)
        axes.grid(alpha=0.5)
        axes.set_ylim(0, edge)
        figure.colorbar(colours, ax=axes, label="RMS error (degrees)", shrink=0.85, pad=0.08)
        caption = (
            f"The RTL's error on the full-rate run's {len(sky.error_deg):,} sources at "
            f"{sky.snr_db:g} dB, with the core's own averaging. The worst is "
            f"{max(sky.error_deg):.2g}°. Cells have equal solid angle; azimuth runs round the "
            "edge, and the zenith is in the middle."
        )
        return page.embed(figure, caption)


def layer_ranges(ranges: list[LayerRange]) -> page.PagePicture:
    """A histogram of each layer's magnitudes, by octave, over the span of its type."""
    with page.figure(9, 1 + 0.5 * len(ranges)) as figure:
        axes = figure.subplots()
        for row, each in enumerate(ranges):
            form = each.type
            step, top = -form.fraction, form.width - form.signed - form.fraction
            axes.barh(-row, top - step, 0.86, left=step, color="#dde2e7")
            octaves, counts = np.array([*each.octaves]), np.array([*each.octaves.values()])
            heights = 0.06 + 0.8 * counts / counts.max(initial=1)  # a rare value still shows
            colours = [page.COLOURS[1] if n >= top else page.COLOURS[0] for n in each.octaves]
            axes.bar(octaves + 0.5, heights, 0.9, bottom=-row - 0.43, color=colours)
        rows = -np.arange(len(ranges))
        axes.set_yticks(rows, [f"{r.name[-40:]}\n{r.type}" for r in ranges], parse_math=False)
        saturated = [f"{each.saturated} saturated" for each in ranges]
        axes.secondary_yaxis("right").set_yticks(rows, saturated)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.xaxis.set_major_formatter("$2^{{{x:.0f}}}$")
        axes.set(xlabel="Magnitude", ylim=(0.5 - len(ranges), 0.5))
        axes.grid(visible=False, axis="y")
        caption = (
            "Each layer's values on your inputs, without zeros. Grey is its type, from one step to "
            "full scale. Orange values are too large for it, and any to its left under a step."
        )
        return page.embed(figure, caption)


def lambert_radius(elevation_deg: ArrayLike) -> NDArray[np.float64]:
    """From the middle of an equal-area map of the sky."""
    return np.sin(np.radians(90 - np.asarray(elevation_deg, np.float64)) / 2)
