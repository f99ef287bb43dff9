"""Error against SNR, for the page."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from tridoa.compare.figures import LABELS, ErrorCurve
from tridoa.report import page

MARKERS = "os^vD<>P"
SIZE_IN = (5.2, 4.4)
CLOSE_UP = (0.8, 3.2)  # in bounds
SPREAD_DB = 0.35  # between methods, so that their bars stand apart; only where curves are level


def errors(curve: ErrorCurve, names: Sequence[str], caption: str) -> page.PagePicture:
    """RMS errors and the bound."""
    with page.figure(*SIZE_IN) as figure:
        axes = _draw(figure, curve, names, [1.0] * len(curve.levels), 0)
        axes.set_ylabel("RMS error (degrees)")
        return page.embed(figure, caption)


def over_bound(
    curve: ErrorCurve, names: Sequence[str], caption: str, *, close: bool
) -> page.PagePicture:
    """The same in units of the bound, which parts curves that coincide."""
    with page.figure(*SIZE_IN) as figure:
        axes = _draw(figure, curve, names, [level.bound_deg for level in curve.levels], SPREAD_DB)
        axes.set_ylabel("RMS error over the bound")
        if close:
            axes.set_ylim(CLOSE_UP)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.25, 1.5, 2, 3) if close else (1, 2, 5)))
        return page.embed(figure, caption)


def _draw(
    figure: Figure,
    curve: ErrorCurve,
    names: Sequence[str],
    units_deg: Sequence[float],
    spread_db: float,
) -> Axes:
    axes = figure.subplots()
    snr_db = np.array([level.snr_db for level in curve.levels])
    bounds = np.divide([level.bound_deg for level in curve.levels], units_deg)
    axes.plot(snr_db, bounds, "k--", lw=1, label="Cramér-Rao bound")
    for index, name in enumerate(names):
        scores = [level.scores.get(name) for level in curve.levels]
        if not any(scores):
            continue
        figures = [(s.rms_deg, *s.interval_deg) if s else [np.nan] * 3 for s in scores]
        rms, low, high = np.transpose(figures) / units_deg
        axes.errorbar(
            snr_db + spread_db * (index - (len(names) - 1) / 2),
            rms,
            np.abs([rms - low, high - rms]),
            color=page.COLOURS[index],
            marker=MARKERS[index],
            ms=4,
            lw=1 if index else 2,
            elinewidth=0.8,
            zorder=2 if index else 3,
            label=LABELS[name],
        )
    axes.set(xlabel="SNR (dB)", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside lower center", ncols=3, fontsize=9)
    return axes
