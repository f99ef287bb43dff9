"""The tables and plots of antennas with a pattern, for whichever page shows them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tridoa.report import page
from tridoa.report.antenna_figures import METHODS, SCENES, AntennaReport, BandOutcomes, Patch
from tridoa.report.page import Headline, PagePicture, PageSection, PageTable

if TYPE_CHECKING:
    from matplotlib.colors import Normalize

ERROR_RANGE_DEG = (0.02, 30)  # the same for every antenna, so that two layouts can be compared
METHOD = (
    "Signals are simulated through the pattern, one source to an integration, anywhere in the band "
    "and the field of view. The core is its integer model. The search minimises the misfit to the "
    "pattern itself, on a host. Best 3x3 is the core for short antennas, given the correction that "
    "fits the pattern best. An error is that of the nearer of a row's directions, and every source "
    "counts, valid or not. A row is wrong if it is valid and that error is over "
    "4 hypot(sigma_deg, systematic_deg) + size_deg. Its side is decided if it is valid and gives "
    "only one direction."
)


def render(reports: Sequence[AntennaReport]) -> str:
    """A page of its own."""
    sections = [PageSection(report.name, [*items(report)]) for report in reports]
    return page.render(
        "The antennas",
        [PageSection("Summary", [summary(reports), METHOD]), *sections],
        subtitle=f"Simulated signals, seed {reports[0].seed}",
        headlines=[headline(report, f"Median error: {report.name}") for report in reports],
    )


def headline(report: AntennaReport, label: str) -> Headline:
    """The core's median error on tones, beside the best 3x3 correction's."""
    core, _, correction = report.scenes["tones"].values()
    source = f"tones at {report.snr_db:g} dB, {core.valid_share:.0%} valid"
    return Headline(
        label, f"{core.median_deg:.2g}°", f"{source}\n3x3: {correction.median_deg:.2g}°"
    )


def summary(reports: Sequence[AntennaReport]) -> PageTable:
    """Each method on each antenna's tones."""
    rows = [
        [report.name, label, *_cells(report, "tones", name), f"{report.operations[name]:,}"]
        for report in reports
        for name, label in METHODS.items()
    ]
    caption = f"Elliptical tones at {reports[0].snr_db:g} dB, and multiply-adds for each estimate."
    return PageTable(["Antenna", "Method", *_COLUMNS, "operations"], rows, caption, labels=2)


def scenes(report: AntennaReport) -> PageTable:
    """Each method in each scene."""
    rows = [
        [text, label, f"{report.scenes[scene][name].sources:,}", *_cells(report, scene, name)]
        for scene, text in SCENES.items()
        for name, label in METHODS.items()
    ]
    caption = f"{report.name}, at {report.snr_db:g} dB."
    if report.actual:
        caption += f" The signals came through {', '.join(report.actual)}."
    return PageTable(["Sources", "Method", "count", *_COLUMNS], rows, caption, labels=2)


def items(report: AntennaReport) -> Iterator[str | PageTable | PagePicture]:
    """All that there is to show of one antenna."""
    from matplotlib.colors import LogNorm, Normalize

    low, high = (hz / 1e6 for hz in report.band_hz)
    pole = ", ".join(f"{value:.3g}" for value in report.pole)
    view = f"begins {report.min_elevation_deg:g}° above the equator"
    yield (
        f"The band is {low:g} to {high:g} MHz. The field of view "
        f"{view if report.min_elevation_deg > -90 else 'is the whole sky'}. Maps show the whole "
        f"sphere, with the pole ({pole}) at the top. Their patches have equal solid angle."
    )
    yield scenes(report)
    yield _against_frequency(report.bands, "median_deg", "Median error on tones.")
    yield _against_frequency(report.bands, "valid_share", "Tones that are valid and not wrong.")
    own, plain, share, tones = LogNorm(0.05, 2), LogNorm(0.5, 20), Normalize(0, 1), report.patches
    yield _sky(tones, "core", "median_deg", own, "The core's median error, in degrees.")
    yield _sky(tones, "correction", "median_deg", plain, "The best 3x3's, on a tenfold scale.")
    yield _sky(tones, "core", "valid_share", share, "The core's valid share.")
    if report.min_elevation_deg < 0 and report.partial_patches:
        caption = "Share of partly polarised lines whose side {} decides."
        yield _sky(
            report.partial_patches, "core", "decided_share", share, caption.format("the core")
        )
        yield _against_frequency(
            report.partial_bands, "decided_share", caption.format("each method")
        )
    if report.quantisation:
        steps = report.quantisation.median_deg
        yield PageTable(
            [*_STEPS.values()],
            [[f"{steps[step]:.3f}" for step in _STEPS]],
            f"With {report.quantisation.weight_bits}-bit weights: the network's own median error "
            "on noiseless tones, in degrees.",
            labels=0,
        )


_STEPS = {
    "float": "float",
    "post_training_quantised": "simply rounded",
    "rounded_with_compensation": "rounded with compensation",
    "quantised": "quantisation-aware",
}
_COLUMNS = ("median (°)", "90th percentile (°)", "valid", "wrong", "side decided")


def _cells(report: AntennaReport, scene: str, method: str) -> list[str]:
    found = report.scenes[scene][method]
    errors = (
        f"{error:.3f}" if error < 1 else f"{error:.1f}"
        for error in (found.median_deg, found.p90_deg)
    )
    shares = found.valid_share, found.wrong_share, found.decided_share
    return [*errors, *("" if share is None else f"{share:.1%}" for share in shares)]


def _against_frequency(bands: list[BandOutcomes], key: str, caption: str) -> PagePicture:
    megahertz = [sum(band.band_hz) / 2e6 for band in bands]
    with page.figure() as figure:
        axes = figure.subplots()
        for (name, label), marker in zip(METHODS.items(), "os^", strict=True):
            found = [band.outcomes[name] for band in bands]
            values = [getattr(each, key) for each in found]
            if key == "valid_share":
                values = [each.valid_share - each.wrong_share for each in found]
            axes.plot(megahertz, values, marker=marker, ms=4, label=label)
        if key.endswith("share"):
            axes.set(ylabel="share of sources", ylim=(0, 1.02))
            axes.yaxis.set_major_formatter("{x:.0%}")
        else:
            axes.set(ylabel="median error (degrees)", yscale="log", ylim=ERROR_RANGE_DEG)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set_xlabel("frequency (MHz)")
        figure.legend(loc="outside lower center", ncols=3)
        return page.embed(figure, caption)


def _sky(
    patches: list[Patch], method: str, key: str, scale: Normalize, caption: str
) -> PagePicture:
    from matplotlib.cm import ScalarMappable

    colours = ScalarMappable(scale, "cividis" if key.endswith("share") else "viridis")
    with page.figure(4.4, 3) as figure:
        axes = figure.add_subplot(projection="hammer")
        for patch in patches:
            colour = colours.to_rgba(np.array([getattr(patch.outcomes[method], key)]))
            left, right = np.radians(np.subtract(patch.azimuths_deg, 180))
            elevations = np.radians(np.linspace(*patch.elevations_deg, 12))
            axes.fill_betweenx(elevations, left, right, color=colour, lw=0.3)
        axes.set_xticks(np.radians([-90, 0, 90]), ["90°", "180°", "270°"])
        axes.set_yticks(np.radians([-60, -30, 0, 30, 60]))
        axes.tick_params(labelsize=8)
        for label in axes.get_xticklabels():
            label.set_bbox({"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1})
        axes.set_axisbelow(False)
        axes.grid(alpha=0.4)
        figure.colorbar(colours, ax=axes, location="bottom", shrink=0.7, format="{x:g}")
        return page.embed(figure, caption)
