"""Our versions of the paper's Figures 2 to 5. Stars are values from its text and tables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from tridoa.compare.figures import PAPER, MethodComparison
from tridoa.report import page
from tridoa.training.paper.perceptron import CASES_DB

OUTPUTS = (("azimuth", "degrees"), ("elevation", "degrees"), ("frequency", "MHz"))
STAR: dict[str, Any] = {"marker": "*", "ms": 10, "ls": "none"}
WIDE_IN = 8.4


def budgets(comparison: MethodComparison) -> str:
    """A sentence on how long each case was trained."""
    each = (f"case {n}, {case.training.budget}" for n, case in comparison.cases.items())
    return f"Budgets: {'; '.join(each)}."


def losses(comparison: MethodComparison) -> page.PagePicture:
    """Figure 2."""
    published = comparison.published
    with page.figure(WIDE_IN, 3.1) as figure:
        axes = figure.subplots()
        for number, case in comparison.cases.items():
            colour, history = page.COLOURS[number - 1], case.training.history
            for kind, style, fill in (("training", "-", "full"), ("validation", "--", "none")):
                loss = [getattr(point, f"{kind}_loss") for point in history]
                axes.plot([point.epoch for point in history], loss, style, color=colour, lw=1.2)
                final = getattr(published, f"{kind}_loss")[number]
                axes.plot(published.epochs, final, color=colour, fillstyle=fill, **STAR)
        axes.set(xlabel="epoch", ylabel="loss", xscale="log", yscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        keys = [
            *_case_keys(comparison),
            Line2D([], [], color="k", label="training"),
            Line2D([], [], color="k", ls="--", label="validation"),
            Line2D([], [], color="k", label="published training", **STAR),
            Line2D([], [], color="k", fillstyle="none", label="published validation", **STAR),
        ]
        figure.legend(handles=keys, loc="outside right center", fontsize=9)
        return page.embed(figure, f"Figure 2: loss during training. {budgets(comparison)}")


def scatter(comparison: MethodComparison, number: int) -> page.PagePicture:
    """Figure 3."""
    case = comparison.cases[number]
    actual, predicted = np.transpose(case.actual), np.transpose(case.predicted)
    with page.figure(WIDE_IN, 3.1) as figure:
        for index, axes in enumerate(figure.subplots(1, 3)):
            name, unit = OUTPUTS[index]
            axes.axline((0, 0), slope=1, color=page.COLOURS[1], lw=0.8)
            axes.scatter(actual[index], predicted[index], s=5, linewidths=0, rasterized=True)
            axes.set(xlabel=f"actual {name} ({unit})", ylabel="predicted")
            ours, theirs = case.training.r_squared, comparison.published.r_squared[number]
            axes.set_title(f"R² {ours[index]:.5f}, published {theirs[index]:g}", fontsize=10)
        return page.embed(
            figure,
            f"Figure 3: case {number} on {len(case.actual):,} new waves from its own range of SNR, "
            f"with the R² of Table 3. Budget: {case.training.budget}.",
        )


def rmse(comparison: MethodComparison) -> page.PagePicture:
    """Figure 4."""
    claim = comparison.published.test_point[PAPER]
    with page.figure(WIDE_IN, 3.6) as figure:
        for index, axes in enumerate(figure.subplots(1, 3)):
            for number, case in comparison.cases.items():
                for errors, style in ((case.rmse, ".-"), (case.median_error, ":")):
                    colour = page.COLOURS[number - 1]
                    axes.plot(case.snr_db, np.transpose(errors)[index], style, color=colour)
            name, unit = OUTPUTS[index]
            if unit == "degrees":
                axes.plot(comparison.test_point.snr_db, claim.error_deg, color="k", **STAR)
            axes.set(xlabel="SNR (dB)", ylabel=f"error in {name} ({unit})", yscale="log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        keys = [
            *_case_keys(comparison),
            Line2D([], [], color="k", marker=".", label="RMS"),
            Line2D([], [], color="k", ls=":", label="median"),
            Line2D([], [], color="k", label="published RMS", **STAR),
        ]
        figure.legend(handles=keys, loc="outside lower center", ncols=3, fontsize=9)
        return page.embed(
            figure,
            "Figure 4: each output's error on new waves, with azimuth taken the short way round. "
            + budgets(comparison),
        )


def snapshots(comparison: MethodComparison) -> page.PagePicture:
    """Figure 5."""
    points, published = comparison.sam, comparison.published
    counts = np.array([point.snapshots for point in points])
    errors = np.transpose([(point.score.rms_deg, *point.score.interval_deg) for point in points])
    gain, most, least = 20 * np.log10(comparison.test_point.bound_deg / errors)
    with page.figure(WIDE_IN, 3.1) as figure:
        left, right = figure.subplots(1, 2)
        left.plot(counts, 10 * np.log10(counts), "k--", lw=1, label="ideal")
        left.errorbar(counts, gain, np.abs([gain - least, most - gain]), fmt="o", label="ours")
        left.set_ylabel("gain in SNR (dB)")
        right.plot(counts, [point.cpu_s for point in points], "o-", label="ours")
        theirs = [published.test_point[name].seconds for name in ("mpm", "sam")]
        right.plot([1, published.sam_snapshots], theirs, color="k", label="published", **STAR)
        right.set(ylabel="time per estimate (s)", yscale="log")
        right.yaxis.set_major_formatter("{x:g}")
        for axes in (left, right):
            axes.set(xlabel="snapshots averaged", xscale="log")
            axes.set_xticks(counts, map(str, counts))
            axes.legend()
        return page.embed(
            figure,
            "Figure 5: SAM-style averaging at the test point. The gain is the rise in SNR that "
            "would bring one snapshot's bound down to the measured error. The published time "
            "for one snapshot is MPM's.",
        )


def _case_keys(comparison: MethodComparison) -> Iterator[Line2D]:
    for number in comparison.cases:
        label = "case {}, {} to {} dB".format(number, *CASES_DB[number])
        yield Line2D([], [], color=page.COLOURS[number - 1], label=label)
