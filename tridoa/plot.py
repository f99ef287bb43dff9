"""The picture of a capture: its sources on the sky, and its spectrum coloured by direction."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike, NDArray

from tridoa.errors import TridoaError
from tridoa.files import atomic_file
from tridoa.geometry import Floats, angles_deg, unit_vector
from tridoa.rows import Rows

SUFFIXES = (".png", ".pdf", ".svg")
MAX_MARKERS = 4000  # more rows than this are drawn as images
MAX_CIRCLES, SAMPLED_CIRCLES = 200, 30  # too many would hide the sources
SKY_PIXELS = 240
SPECTRUM_PIXELS = (400, 640)  # frequency, time
RIM_DEG = 90.0
GREY = (0.8, 0.8, 0.8)
_HALO = [withStroke(linewidth=2, foreground="white")]


def check_suffix(path: str | os.PathLike[str]) -> None:
    """Refuse a file name that `plot_rows` cannot write, before the rows are worked out."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise TridoaError(f"a plot's name must end in {', '.join(SUFFIXES)}")


def plot_rows(
    rows: Rows,
    path: str | os.PathLike[str],
    *,
    sample_rate_hz: float,
    frame_length: int,
    average: int,
    hemisphere: ArrayLike = (0, 0, 1),
) -> None:
    """Write the picture. The sky is centred on `hemisphere`, the pole that the rows lie around."""
    check_suffix(path)
    figure = draw(rows, sample_rate_hz, frame_length, average, hemisphere)
    with atomic_file(path) as file:
        figure.savefig(file, dpi=130)


def draw(
    rows: Rows, sample_rate_hz: float, frame_length: int, average: int, hemisphere: ArrayLike
) -> Figure:
    """The figure that `plot_rows` saves."""
    figure = Figure(figsize=(13, 5.2), layout="constrained")
    sky_axes, spectrum_axes, key_axes = figure.subplots(1, 3, width_ratios=[5, 6, 2.6])
    sky = SkyMap(hemisphere)
    _draw_sources(sky_axes, sky, rows)
    record = frame_length * average
    _draw_spectrum(spectrum_axes, sky, rows, record, sample_rate_hz, sample_rate_hz / frame_length)
    _draw_key(key_axes, sky)
    return figure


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


def colour(place: Floats) -> Floats:
    """RGB for places on the disc: dark at the pole, with a bright wheel of hues at the rim."""
    a, b = np.moveaxis(place, -1, 0) / RIM_DEG
    radius = np.minimum(np.hypot(a, b), 1)
    chroma = 0.17 / np.sqrt(np.maximum(radius, 1e-6))
    # Oklab (Ottosson 2020), in which equal steps look about equally large.
    lab = np.stack([0.42 + 0.38 * radius, chroma * a, chroma * b], -1)
    cones = (
        lab @ np.array([[1, 1, 1], [0.3963, -0.1056, -0.0895], [0.2158, -0.0639, -1.2915]])
    ) ** 3
    to_rgb = [[4.0767, -1.2684, -0.0042], [-3.3077, 2.6098, -0.7034], [0.2310, -0.3413, 1.7076]]
    rgb: Floats = (cones @ np.array(to_rgb)).clip(0, 1) ** (1 / 2.2)
    return rgb


def _pixel_places() -> Floats:
    centres = (np.arange(SKY_PIXELS) + 0.5) * (2 * RIM_DEG / SKY_PIXELS) - RIM_DEG
    return np.stack(np.meshgrid(centres, centres), -1)


def _paint_disc(axes: Axes, opacity: Floats) -> None:
    image = np.dstack([colour(_pixel_places()), opacity])
    extent = (-RIM_DEG, RIM_DEG, -RIM_DEG, RIM_DEG)
    axes.imshow(image, origin="lower", extent=extent, interpolation="nearest")


def _draw_grid(axes: Axes, sky: SkyMap, azimuth_step: int, size: float) -> Circle:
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


def _draw_sources(axes: Axes, sky: SkyMap, rows: Rows) -> None:
    valid = rows[rows["valid"] == 1]
    places = sky.project(sky.directions(valid))
    title = f"{len(valid):,} valid direction{'s' * (len(valid) != 1)} of {len(rows):,}"
    if len(valid) > MAX_MARKERS:
        pixel = (
            ((places + RIM_DEG) * (SKY_PIXELS / 2 / RIM_DEG)).astype(int).clip(0, SKY_PIXELS - 1)
        )
        crowd = np.bincount(pixel @ [1, SKY_PIXELS], minlength=SKY_PIXELS**2)
        _paint_disc(axes, (np.log1p(crowd) / np.log1p(crowd.max())).reshape(SKY_PIXELS, -1) ** 0.7)
        title += ", shaded by density"
    else:
        size = 24 if len(valid) < 50 else 8
        axes.scatter(places[:, 0], places[:, 1], size, colour(places), lw=0, zorder=3)
    rim = _draw_grid(axes, sky, 30, 9)

    count = len(valid) if len(valid) <= MAX_CIRCLES else SAMPLED_CIRCLES
    shown = np.random.default_rng(0).choice(len(valid), count, replace=False)
    circles = sky.project(error_circles(sky.directions(valid[shown]), valid["sigma_deg"][shown]))
    outlines = LineCollection(list(circles), colors="0.2", linewidths=0.5, alpha=0.6)
    axes.add_collection(outlines).set_clip_path(rim)
    some = f" ({len(shown)} at random)" if len(shown) < len(valid) else ""
    axes.set_title(title, size=11)
    caption = f"Azimuth in black, elevation in grey. Circles{some} have radius σ."  # noqa: RUF001
    axes.text(0.5, 0, caption, transform=axes.transAxes, ha="center", va="top", size=9)


def error_circles(direction: Floats, radius_deg: Floats) -> Floats:
    """Points (rows, 49, 3) at a given angle from each direction."""
    across = unit_vector(angles_deg(direction)[0] + 90, 0)
    frame = np.stack([across, np.cross(direction, across), direction], 1)
    return np.asarray(unit_vector(np.linspace(0, 360, 49), 90 - radius_deg[:, None]) @ frame)


def _draw_spectrum(
    axes: Axes, sky: SkyMap, rows: Rows, record: int, sample_rate_hz: float, bin_hz: float
) -> None:
    axes.set_title("Dynamic spectrum, coloured by direction", size=11)
    axes.set(xlabel="Time from the start of the capture", ylabel="Frequency")
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.yaxis.set_major_formatter(EngFormatter("Hz"))
    axes.locator_params("x", nbins=6)
    record_s = record / sample_rate_hz
    if not len(rows):
        axes.set(xlim=(0, record_s), ylim=(0, sample_rate_hz / 2))
        axes.text(0.5, 0.5, "No sources found", transform=axes.transAxes, ha="center")
        return
    records = rows["start_sample"] // record
    bins = np.rint(rows["frequency_hz"] / bin_hz).astype(np.int64)
    margin = max(int(np.ptp(bins)) // 40, 2)
    first = np.array([max(bins.min() - margin, 0), records.min()])
    cells = np.array([bins.max() + margin, records.max()]) + 1 - first
    merged = -(-cells // SPECTRUM_PIXELS)  # whole cells to a pixel, or a pattern would beat
    shape = -(-cells // merged)
    (low, start), (high, stop) = first, first + shape * merged
    extent = (start * record_s, stop * record_s, (low - 0.5) * bin_hz, (high - 0.5) * bin_hz)

    if len(rows) <= MAX_MARKERS and len(rows) < shape.prod() / 4:
        rows = rows[np.argsort(rows["valid"], kind="stable")]
        time_s = rows["start_sample"] / sample_rate_hz + record_s / 2
        size = 30 if len(rows) < 200 else 9
        axes.scatter(time_s, rows["frequency_hz"], size, _row_colours(sky, rows), marker="s", lw=0)
    else:
        pixel = (bins - low) // merged[0] * shape[1] + (records - start) // merged[1]
        winners = _strongest(rows, pixel, int(shape.prod()))
        image = np.ones((shape.prod(), 3))
        image[pixel[winners]] = _row_colours(sky, rows[winners])
        image = image.reshape(*shape, 3)
        axes.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    axes.set(xlim=extent[:2], ylim=extent[2:])


def _strongest(rows: Rows, pixel: NDArray[np.int64], pixels: int) -> NDArray[np.intp]:
    """The rows to show: in each pixel the strongest valid one, or else the strongest."""
    merit = np.nan_to_num(rows["power_dbfs"], nan=-500).clip(-500, 500) + 2000.0 * rows["valid"]
    best = np.full(pixels, -np.inf)
    np.maximum.at(best, pixel, merit)
    return np.flatnonzero(merit == best[pixel])


def _row_colours(sky: SkyMap, rows: Rows) -> Floats:
    return np.where(rows["valid"][:, None] == 1, colour(sky.project(sky.directions(rows))), GREY)


def _draw_key(axes: Axes, sky: SkyMap) -> None:
    _paint_disc(axes, 1.0 * (np.linalg.norm(_pixel_places(), axis=-1) <= RIM_DEG))
    _draw_grid(axes, sky, 90, 7)
    axes.set(xlim=(-1.4 * RIM_DEG, 1.4 * RIM_DEG), ylim=(-1.3 * RIM_DEG, 1.3 * RIM_DEG))
    axes.set_title("Key", size=11)
    invalid = Line2D([], [], color=GREY, marker="s", linestyle="", label="not valid")
    axes.legend(handles=[invalid], loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)
