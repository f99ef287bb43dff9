"""The picture of a capture: its power spectrum, and its sources against time and on the sky."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from tridoa.attitude.pointing import Times
from tridoa.base.errors import TridoaError
from tridoa.base.files import atomic_file
from tridoa.plots import scales
from tridoa.plots.skymap import PROJECTION, SkyMap
from tridoa.results.columns import Block
from tridoa.results.rows import ROW, Rows
from tridoa.sky.geometry import Floats
from tridoa.survey.spectrogram import Spectrogram

SUFFIXES = (".png", ".pdf", ".svg")
MAX_MARKERS = 12_000
FEW_INTEGRATIONS = 8  # with no more, a line shows how long each lasts
CELLS = 128  # in frequency and in time. A row that is alone in its cell is drawn in preference.
LEAST_RANGE_DB, MOST_RANGE_DB = 15, 90  # of the colour scale, so that plain noise stays dark


def check_suffix(path: str | os.PathLike[str]) -> None:
    """Refuse a file name that cannot be written, before the rows are worked out."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise TridoaError(f"a plot's name must end in {', '.join(SUFFIXES)}")


class Picture:
    """Takes a capture's rows a block at a time, in memory that does not grow with their number.

    The caller feeds the spectrogram. `frame_samples` is a frame's length as `start_sample` counts.
    """

    def __init__(self, spectrogram: Spectrogram, frame_samples: int, times: Times) -> None:
        self._spectrogram, self._frame, self._times = spectrogram, frame_samples, times
        self._count, self._crowd = 0, np.zeros((CELLS, CELLS))
        self._rng = np.random.default_rng(0)
        self._sample, self._keys = np.empty(0, ROW), np.empty(0)

    def add(self, rows: Rows) -> None:
        """Take in more rows."""
        if not self._count:  # the rows may have more columns
            self._sample = np.empty(0, rows.dtype)
        self._count += len(rows)
        rows, spectrogram = rows[rows["valid"] == 1], self._spectrogram
        line = np.searchsorted(spectrogram.edges_hz, rows["frequency_hz"])
        frame = rows["start_sample"] // self._frame
        cells = line * CELLS // (len(spectrogram.edges_hz) + 1), frame * CELLS // spectrogram.frames
        np.add.at(self._crowd, cells, 1)
        # The rows with the lowest keys are kept.
        keys = self._rng.random(len(rows)) * self._crowd[cells]
        if len(self._keys) == MAX_MARKERS:
            better = keys < self._keys[-1]
            rows, keys = rows[better], keys[better]
        if len(rows):
            keys = np.concatenate([self._keys, keys])
            kept = keys.argsort(kind="stable")[:MAX_MARKERS]
            self._sample, self._keys = np.concatenate([self._sample, rows])[kept], keys[kept]

    def save(self, path: str | os.PathLike[str], emitters: Block | None = None) -> None:
        """Write the picture, atomically."""
        check_suffix(path)
        with atomic_file(path) as file:
            self.figure(emitters).savefig(file, dpi=100)

    def figure(self, emitters: Block | None = None) -> Figure:
        """The picture so far. Its axes are labelled spectrum, bearings, azimuth, elevation, sky."""
        spectrogram, rows = self._spectrogram, self._sample[::-1]
        figure = Figure(figsize=(14, 8.6), layout="constrained")
        plan: Any = [["spectrum", "bearings"], ["azimuth", "sky"], ["elevation", "sky"]]
        axes = figure.subplot_mosaic(
            plan,
            width_ratios=[6, 5],
            height_ratios=[2, 1, 1],
            per_subplot_kw={"sky": {"projection": PROJECTION}},
        )
        edges = np.rint(spectrogram.column_edges * self._frame).astype(np.int64)
        time = scales.TimeScale(edges, spectrogram.config.bin_hz * self._frame, self._times)
        unit, unit_hz = scales.unit_for(spectrogram.edges_hz[-1], scales.FREQUENCY_UNITS)
        self._draw_spectrum(figure, axes["spectrum"], time.place(edges), unit_hz)

        frequency = rows["frequency_hz"] / unit_hz
        shading = self._shading(frequency, unit_hz)
        size = 24 if len(rows) < 100 else 9 if len(rows) < 3000 else 3
        dots: dict[str, Any] = {"s": size, "c": shading.to_rgba(frequency), "lw": 0}
        dots["rasterized"] = size < 9
        length = spectrogram.average * self._frame
        start, middle, end = time.place(rows["start_sample"] + np.c_[[0, length / 2, length]])
        azimuth, reach = scales.unwrapped(rows["azimuth_deg"])
        axes["bearings"].scatter(azimuth, frequency, **dots)
        for name, angle in (("azimuth", azimuth), ("elevation", rows["elevation_deg"])):
            axes[name].scatter(middle, angle, **dots)
            if spectrogram.frames <= FEW_INTEGRATIONS * spectrogram.average and len(rows) < 3000:
                axes[name].hlines(angle, start, end, dots["c"], linewidth=0.6)
        sky = SkyMap(axes["sky"], rows.dtype.names or ())
        sky.draw_rows(rows, dots)
        if emitters is not None:
            sky.mark(emitters, unit, unit_hz)

        axes["bearings"].set(xlim=reach, xlabel="Azimuth (°)")
        axes["azimuth"].set(ylim=reach, ylabel="Azimuth (°)")
        for axis in (axes["bearings"].xaxis, axes["azimuth"].yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[9] if reach == (0, 360) else [1, 2, 5]))
            axis.set_major_formatter(lambda x, _: f"{x if reach == (0, 360) else x % 360:g}")
        heights = scales.limits(rows["elevation_deg"]) if len(rows) else (0, 90)
        axes["elevation"].set(ylim=heights, ylabel="Elevation (°)")
        for name in ("spectrum", "azimuth", "elevation"):
            time.mark(axes[name])
            time.label(axes[name])
        for name in ("spectrum", "azimuth"):
            axes[name].set_xlabel("")
        axes["azimuth"].tick_params(labelbottom=False)
        for name in ("spectrum", "bearings"):
            self._frequency_axis(axes[name], unit, unit_hz)
        for name in ("bearings", "azimuth", "elevation"):
            axes[name].grid(color="0.9")
            axes[name].set_axisbelow(True)
        key = figure.colorbar(
            shading, ax=[axes["azimuth"], axes["elevation"]], pad=0.015, aspect=25
        )
        key.set_label(f"Colour of a row: its frequency ({unit})")
        if isinstance(shading.norm, LogNorm):
            _plain_log_ticks(key.ax)
        valid = int(self._crowd.sum())
        some = f"; {len(rows):,} are drawn" * (len(rows) < valid)
        title = f"{valid:,} of {self._count:,} directions are valid{some}"
        axes["bearings"].set_title(title if self._count else "No sources found", size=11)
        return figure

    def _shading(self, frequency: Floats, unit_hz: float) -> ScalarMappable:
        low, high = self._spectrogram.edges_hz[[0, -1]] / unit_hz
        if len(frequency) and np.ptp(frequency) > (high - low) / 20:
            low, high = frequency.min(), frequency.max()
        log = self._spectrogram.log and high > 3 * low > 0
        return ScalarMappable((LogNorm if log else Normalize)(low, high), "turbo")

    def _draw_spectrum(self, figure: Figure, axes: Axes, times: Floats, unit_hz: float) -> None:
        power = self._spectrogram.power_dbfs
        known = power[np.isfinite(power)]
        weak, strong = np.quantile(known, [0.05, 1]).tolist() if len(known) else (-120, 0)
        weak = max(weak, strong - MOST_RANGE_DB)
        scale = Normalize(weak, max(strong, weak + LEAST_RANGE_DB))
        lines = self._spectrogram.edges_hz / unit_hz
        mesh = axes.pcolormesh(times, lines, power, norm=scale, cmap="inferno", rasterized=True)
        unit, size = scales.unit_for(self._spectrogram.config.bin_hz, scales.FREQUENCY_UNITS)
        label = f"dBFS in a bin of {self._spectrogram.config.bin_hz / size:.3g} {unit}"
        figure.colorbar(mesh, ax=axes, label=label, pad=0.015, aspect=25)
        axes.set_title("Power of the three channels", size=11)

    def _frequency_axis(self, axes: Axes, unit: str, unit_hz: float) -> None:
        low, high = self._spectrogram.edges_hz[[0, -1]] / unit_hz
        axes.ticklabel_format(axis="y", useOffset=False)
        if self._spectrogram.log and high > 3 * low:  # narrower, it would look the same
            axes.set_yscale("log")
            _plain_log_ticks(axes)
        axes.set(ylim=(low, high), ylabel=f"Frequency ({unit})")


def _plain_log_ticks(axes: Axes) -> None:
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
