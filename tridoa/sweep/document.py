"""A sweep as a table, a picture and a page."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tridoa.base.parts import RESOURCES, amount
from tridoa.report import page
from tridoa.sweep.front import SNR_LEVELS_DB, DesignPoint, Measured, Sweep, beats, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABEL_ROOM = 0.035  # numbers closer than this share of the axes are written as one list


def _measured(sweep: Sweep) -> list[tuple[DesignPoint, Measured]]:
    return [(point, point.measured) for point in sweep.points if point.measured]


def table(sweep: Sweep) -> page.PageTable:
    """Every measured point with its settings. A star marks the front, and ! a missed limit."""
    keys = list(sweep.points[0].settings)
    rows = []
    for point, measured in _measured(sweep):
        _, percent, _ = sweep.costs(measured)
        rows.append(
            [
                f"{point.number}{'*' if point.on_front else ''}{'!' if point.misses else ''}",
                *(shown(point.settings[key]) for key in keys),
                *(f"{level.error_deg:.3f}" for level in measured.accuracy),
                str(sum(level.tones - level.found for level in measured.accuracy)),
                *(amount(getattr(measured.area, name)) for name in RESOURCES),
                f"{percent:.1f}",
                amount(measured.project.multipliers) if measured.project else page.ABSENT,
                amount(measured.latency_clocks),
            ]
        )
    columns = [
        "Point",
        *(key.partition(".")[2] for key in keys),
        *(f"{snr_db} dB" for snr_db in SNR_LEVELS_DB),
        "Missed",
        *RESOURCES.values(),
        "Area %",
        "HLS multipliers",
        "Clocks",
    ]
    caption = (
        "RMS error in degrees at each SNR, tones missed, area and latency. * is on the front, and "
        "! misses its budget or its part."
    )
    return page.PageTable(columns, rows, caption, labels=1 + len(keys))


def render(sweep: Sweep, picture_file: Path) -> str:
    """The page. If any point was measured, its plot is also saved as `picture_file`."""
    measured, sections = _measured(sweep), []
    if measured:
        files = [[str(point.number), f"{point.folder}/tridoa.toml"] for point, _ in measured]
        reuse = "Build one in full with tridoa run --config FILE."
        sections = [
            page.PageSection(
                "Pareto front", [*_plots(sweep, picture_file), table(sweep), *sweep.misses]
            ),
            page.PageSection("Method", _method(sweep, measured[0][1])),
            page.PageSection(
                "Configurations", [page.PageTable(["Point", "File"], files, reuse, labels=2)]
            ),
        ]
    front = sum(point.on_front for point in sweep.points)
    return page.render(
        "Design-space sweep",
        sections,
        subtitle=f"{len(sweep.points)} points, {front} on the front. {sweep.generator}.",
        failures=sweep.failures or None,
    )


def _method(sweep: Sweep, sample: Measured) -> list[str]:
    return [
        f"A point is on the front if no other is as good in error at {sweep.snr_db} dB, in area "
        "and in latency, and better in one of them.",
        f"Error is that of the core's bit-exact integer model against the truth, on "
        f"{sample.accuracy[0].tones:,} synthetic tones at each SNR, one to a frame, with the "
        "default detection settings. The antennas are ideal, or have exactly the pattern that "
        "the network was trained on; with a pattern, a row that is not valid counts as missed.",
        f"Area is counted by {sample.synthesiser} for the 7 series. Area % is the mean of the "
        f"shares of the LUTs, flip-flops, DSP slices and block RAM of the {sweep.part}.",
        f"Latency is the most clocks from a frame's last sample to its first record, counted in a "
        f"short simulation of the whole core at full load under {sample.simulator}.",
    ]


def _plots(sweep: Sweep, file: Path) -> list[page.PagePicture]:
    """Both views in the file, and one picture of each for the page, where they can stack."""
    with page.figure(9.6, 3.9) as both:
        for view, axes in enumerate(both.subplots(1, 2), 1):
            _draw(axes, sweep, view)
        both.savefig(file, dpi=130)
    pictures = []
    for view, name in enumerate(("area", "latency"), 1):
        with page.figure() as figure:
            _draw(figure.subplots(), sweep, view)
            caption = f"Error against {name}. The line is the least error for that {name}."
            pictures.append(page.embed(figure, caption))
    return pictures


def _draw(axes: Axes, sweep: Sweep, view: int) -> None:
    """Error against the cost with index `view`."""
    costs = [(point, sweep.costs(measured)) for point, measured in _measured(sweep)]
    spots = [(point, (cost[view], cost[0])) for point, cost in costs]
    edge = sorted(spot for _, spot in spots if not any(beats(other, spot) for _, other in spots))
    axes.step(*zip(*edge, strict=True), where="post", color=page.COLOURS[0], lw=1, alpha=0.5)
    for on_front, label, face, rim in (
        (False, "beaten", "white", page.COLOURS[-1]),
        (True, "on the front", page.COLOURS[0], page.COLOURS[0]),
    ):
        if chosen := [spot for point, spot in spots if point.on_front == on_front]:
            axes.plot(*zip(*chosen, strict=True), "o", mfc=face, mec=rim, label=label)
    if missing := [spot for point, spot in spots if point.misses]:
        axes.plot(
            *zip(*missing, strict=True), "x", color=page.COLOURS[1], ms=10, label="misses a limit"
        )
    axes.set(
        xlabel=(f"area (mean % of {sweep.part})", "latency (µs)")[view - 1],
        ylabel=f"RMS error at {sweep.snr_db} dB (degrees)",
        yscale="log",
    )
    axes.margins(0.1)
    axes.ticklabel_format(axis="x", useOffset=False)
    _plain_ticks(axes)
    axes.legend()
    for on_front in (False, True):
        _number(axes, [each for each in spots if each[0].on_front == on_front], below=on_front)


def _plain_ticks(axes: Axes) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 6 * low else MaxNLocator(6))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")


def _number(
    axes: Axes, spots: list[tuple[DesignPoint, tuple[float, float]]], *, below: bool
) -> None:
    """Write the points' numbers. Below and to the left of the front there is nothing to hide."""
    offset, side = ((-6, -7), "right") if below else ((6, 4), "left")
    axes.autoscale_view()
    to_share = (axes.transScale + axes.transLimits).transform
    groups: dict[tuple[float, float], list[str]] = {}
    for point, spot in spots:
        near = (g for g in groups if abs(to_share(g) - to_share(spot)).max() < _LABEL_ROOM)
        groups.setdefault(next(near, spot), []).append(str(point.number))
    for spot, numbers in groups.items():
        text = ", ".join(numbers)
        axes.annotate(text, spot, offset, textcoords="offset points", ha=side, fontsize=9)
