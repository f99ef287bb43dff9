"""The comparison's tables, for the page and the terminal alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tridoa.compare.figures import (
    CORE,
    LABELS,
    PAPER,
    RIVALS,
    ErrorCurve,
    Level,
    MethodComparison,
    MethodScore,
)
from tridoa.compare.paper_plots import OUTPUTS, budgets
from tridoa.compare.published import PENCIL_FACTOR
from tridoa.report.page import ABSENT, PageTable
from tridoa.training.paper.perceptron import CASES_DB

NOT_TRAINED = "absent"


def number(value: float) -> str:
    """Three significant figures, with no exponent."""
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(2 - exponent, 0)}f}"


def seconds(value: float) -> str:
    """A time, in the unit that suits it."""
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{number(value * scale)} {unit}"


def error(score: MethodScore) -> str:
    """The RMS error, and half its confidence interval."""
    low, high = score.interval_deg
    return f"{number(score.rms_deg)} ±{50 * (high - low) / score.rms_deg:.0f}%"


def paper_budget(comparison: MethodComparison) -> str:
    """A sentence, after a space, for any figure that has the paper's network in it."""
    if (case := comparison.paper_case) is None:
        return ""
    return f" The paper's network is case {case}: {comparison.cases[case].training.budget}."


def core_latency(comparison: MethodComparison) -> str:
    """The counted clocks, as a time."""
    clocks = comparison.core_latency_clocks
    return ABSENT if clocks is None else seconds(clocks / comparison.clock_mhz / 1e6)


def standings(comparison: MethodComparison) -> PageTable:
    """How each rival stands against the core, at a scene's ends and at the test point's SNR."""
    chosen = {
        f"{name}, {level.snr_db:g} dB": level.scores
        for name, curve in comparison.scenes.items()
        for level in curve.levels
        if level in (curve.levels[0], curve.levels[-1])
        or level.snr_db == comparison.test_point.snr_db
    }

    def ratio(scores: dict[str, MethodScore], name: str) -> str:
        if name in scores and CORE in scores:
            return number(scores[name].rms_deg / scores[CORE].rms_deg)
        return ABSENT

    names = [name for name in RIVALS if name in comparison.test_point.scores]
    return PageTable(
        ["Scene", *(LABELS[name] for name in names)],
        [[label, *(ratio(scores, name) for name in names)] for label, scores in chosen.items()],
        "RMS error over the core's: under 1, the rival is better." + paper_budget(comparison),
    )


def errors(curve: ErrorCurve, names: Iterable[str], caption: str) -> PageTable:
    """A row for each SNR."""
    shown = [name for name in names if any(name in level.scores for level in curve.levels)]

    def cell(level: Level, name: str) -> str:
        if (score := level.scores.get(name)) is None:
            return ABSENT
        fewer = f" ({score.sources:,})" if score.sources < level.detected else ""
        return number(score.rms_deg) + fewer

    rows = [
        [
            f"{level.snr_db:g}",
            f"{level.detected:,}/{level.sources:,}",
            number(level.bound_deg),
            *(cell(level, name) for name in shown),
        ]
        for level in curve.levels
    ]
    columns = ["SNR (dB)", "detected", "bound", *(LABELS[name] for name in shown)]
    return PageTable(columns, rows, caption, labels=0)


def times(comparison: MethodComparison) -> PageTable:
    """Every host method, and the core."""
    names = {CORE: "core, integer model", "float": "core, float reference"}
    if not comparison.cases:
        names[PAPER] = f"{LABELS[PAPER]}, untrained"
    rows = [
        [names.get(name, LABELS[name]), seconds(time.alone_s), seconds(time.batched_s)]
        for name, time in comparison.times.items()
    ]
    footer = []
    if (clocks := comparison.core_latency_clocks) is not None:
        label = f"core, RTL: {clocks:,} clocks at {comparison.clock_mhz:g} MHz"
        footer = [[label, core_latency(comparison), ABSENT]]
    return PageTable(
        ["Method", "one frame", "each, in a batch"],
        rows,
        "From 4,096 samples on three channels to a direction, front end included: CPU time on one "
        f"thread of this run's {comparison.processor}. The RTL's time is counted in simulation "
        "under full load, from a frame's last sample to its first record.",
        footer=footer,
    )


def losses(comparison: MethodComparison) -> PageTable:
    """The paper's Table 2."""
    rows = []
    for case in CASES_DB:
        ours, row = comparison.cases.get(case), [_case_name(case)]
        for key in ("training_loss", "validation_loss"):
            row.append(number(getattr(ours.training, key)) if ours else NOT_TRAINED)
            row.append(f"{getattr(comparison.published, key)[case]:g}")
        rows.append(row)
    caption = (
        "Table 2: final loss. Ours is the mean squared error of the standardised outputs; the "
        f"paper does not name its own, and trains for {comparison.published.epochs} epochs."
    )
    return _beside_published(comparison, ("training", "validation"), rows, caption)


def r_squared(comparison: MethodComparison) -> PageTable:
    """The paper's Table 3."""
    rows = []
    for case in CASES_DB:
        ours, row = comparison.cases.get(case), [_case_name(case)]
        for index, theirs in enumerate(comparison.published.r_squared[case]):
            row += [f"{ours.training.r_squared[index]:.5f}" if ours else NOT_TRAINED, f"{theirs:g}"]
        rows.append(row)
    names = [name for name, _ in OUTPUTS]
    return _beside_published(comparison, names, rows, "Table 3: R² on the test split.")


def test_point(comparison: MethodComparison) -> PageTable:
    """The paper's Table 4."""
    here, anywhere = comparison.test_point, comparison.any_direction
    published = comparison.published

    def ours(name: str) -> list[str]:
        if name not in anywhere.scores:
            return [NOT_TRAINED] * 3
        score = anywhere.scores[name]
        return [error(here.scores[name]), error(score), number(score.median_deg)]

    def theirs(name: str) -> list[str]:
        if (claim := published.test_point.get(name)) is None:
            return [ABSENT] * 3
        converted = f"{PENCIL_FACTOR * claim.error_deg:g}" if name in ("mpm", "sam") else ABSENT
        return [f"{claim.error_deg:g}", converted, f"{claim.seconds:.3g} s"]

    (sam,) = (point for point in comparison.sam if point.snapshots == published.sam_snapshots)
    longer = f", {sam.snapshots} snapshots"
    rows = [
        ["bound", number(here.bound_deg), number(anywhere.bound_deg), *[ABSENT] * 5],
        *(
            [LABELS[name], *ours(name), seconds(comparison.times[name].alone_s), *theirs(name)]
            for name in (CORE, *RIVALS)
            if name != "sam"
        ),
        ["bound" + longer, number(sam.bound_deg), *[ABSENT] * 6],
        [
            LABELS["sam"] + longer,
            error(sam.score),
            ABSENT,
            ABSENT,
            seconds(sam.cpu_s),
            *theirs("sam"),
        ],
    ]
    columns = ["Method", "test point", "any direction", "its median", "host time"]
    return PageTable(
        [*columns, "published error", "converted", "published time"],
        rows,
        "Table 4: RMS error in degrees and time per estimate." + paper_budget(comparison),
    )


def _case_name(case: int) -> str:
    return "{}: {} to {} dB".format(case, *CASES_DB[case]).replace(" ", "\N{NO-BREAK SPACE}")


def _beside_published(
    comparison: MethodComparison, names: Sequence[str], rows: list[list[str]], caption: str
) -> PageTable:
    columns = [f"{name}, {whose}" for name in names for whose in ("ours", "published")]
    return PageTable(
        ["Case", *columns],
        rows,
        f"{caption} {budgets(comparison)}" if comparison.cases else caption,
    )
