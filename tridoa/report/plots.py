"""The two plots of accuracy."""

from __future__ import annotations

from typing import cast

import numpy as np
from matplotlib.projections.polar import PolarAxes

from tridoa.report import page
from tridoa.report.model import Accuracy, Sky


def error_against_snr(points: list[Accuracy]) -> page.Picture:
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


def sky_map(sky: Sky) -> page.Picture:
    """Each source at its true direction, in Lambert's equal-area projection about +z."""

    def radius(elevation_deg: list[float]) -> np.ndarray:
        return np.sin(np.radians(90 - np.array(elevation_deg)) / 2)

    order = np.argsort(sky.error_deg)  # the worst on top
    rings = [60.0, 30.0, 0.0] + ([-30.0, -90.0] if min(sky.elevation_deg) < 0 else [])
    with page.figure() as figure:
        axes = cast(PolarAxes, figure.add_subplot(projection="polar"))
        dots = axes.scatter(
            np.radians(sky.azimuth_deg)[order],
            radius(sky.elevation_deg)[order],
            c=np.array(sky.error_deg)[order],
            s=np.clip(12_000 / len(order), 3, 30),
            vmin=0,
            linewidths=0,
            clip_on=False,
            rasterized=len(order) > 1000,
        )
        axes.set_rgrids(radius(rings[:-1]), [f"{ring:g}°" for ring in rings[:-1]], angle=67.5)
        for label in axes.get_yticklabels():
            label.set_bbox({"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1})
        axes.set_axisbelow(False)
        axes.set_ylim(0, radius(rings)[-1])
        figure.colorbar(dots, label="error (degrees)", shrink=0.85)
        caption = (
            f"The RTL's error on {len(order):,} sources at {sky.snr_db:g} dB. Azimuth runs round "
            "the edge; the rings are elevations, with the zenith in the middle."
        )
        return page.embed(figure, caption)
