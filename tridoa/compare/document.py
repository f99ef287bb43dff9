"""comparison.html."""

from __future__ import annotations

from collections.abc import Iterator

from tridoa.compare import paper_plots, plots, tables
from tridoa.compare.figures import CORE, LABELS, PAPER, RIVALS, VARIANTS, MethodComparison
from tridoa.compare.published import PENCIL_FACTOR, TITLE
from tridoa.compare.scenes import TEST_POINT
from tridoa.report import antenna_page, page
from tridoa.report.page import Headline, PagePicture, PageSection, PageTable
from tridoa.training.paper.perceptron import CASES_DB

Item = str | PageTable | PagePicture


def render(comparison: MethodComparison) -> str:
    """The whole comparison as one page that needs no other file."""
    sections = {
        "Real antennas": _antennas(comparison),
        **{each.name: antenna_page.items(each) for each in comparison.antennas},
        "Short antennas": _summary(comparison),
        **{f"{name.capitalize()} scene": _scene(comparison, name) for name in comparison.scenes},
        "What the network adds for short antennas": _network(comparison),
        "Time": [tables.times(comparison)],
        "The paper": _paper(comparison),
    }
    return page.render(
        "The core and its rivals",
        [PageSection(title, [*items]) for title, items in sections.items()],
        subtitle=f"Synthetic signals, seed {comparison.seed} · {comparison.generator}",
        headlines=[*_headlines(comparison)],
    )


def absences(comparison: MethodComparison) -> Iterator[str]:
    """What this run left out, and how to get it."""
    if not comparison.cases:
        yield (
            "The accuracy rows of the paper's network and its Figures 2 to 4 are absent. The "
            "option --paper adds them, from the networks that “tridoa paper” trains."
        )
    else:
        for case in sorted(CASES_DB.keys() - comparison.cases.keys()):
            yield f"The paper's case {case} is absent: it was not among the trained networks."
    if comparison.core_latency_clocks is None:
        yield "The core's latency is absent, because the RTL was not simulated."


def _headlines(comparison: MethodComparison) -> Iterator[Headline]:
    for each in comparison.antennas:
        yield antenna_page.headline(each, f"Median error: {each.name}")
    level, case = comparison.any_direction, comparison.paper_case
    wave = f"short antennas, circular tone at {level.snr_db:g} dB, any direction"
    yield Headline("Bound on the error", f"{tables.number(level.bound_deg)}°", wave)
    sources = {CORE: "bit-exact model", "svd": "same front end", "mpm": "no window"}
    if case is not None:
        sources[PAPER] = comparison.cases[case].training.budget
    for name, source in sources.items():
        label = LABELS[name][0].upper() + LABELS[name][1:]
        yield Headline(label, f"{tables.number(level.scores[name].rms_deg)}°", source)
    if (clocks := comparison.core_latency_clocks) is not None:
        source = f"{clocks:,} clocks, simulated"
        yield Headline("Core's latency", tables.core_latency(comparison), source)


def _antennas(comparison: MethodComparison) -> Iterator[Item]:
    if comparison.antennas:
        yield from (antenna_page.summary(comparison.antennas), antenna_page.METHOD)


def _summary(comparison: MethodComparison) -> Iterator[Item]:
    yield from absences(comparison)
    yield tables.standings(comparison)
    yield (
        "Every method gets the same 14-bit samples. Error is the great-circle angle between axes, "
        "RMS over sources, and SNR is per sample, over all three channels. Bars and ± are 95 % "
        "bootstrap intervals. A method is scored on every detected source that it gives a "
        "direction for, valid or not; where that is fewer than were detected, the count follows in "
        "brackets. The core is its integer model, which equals the RTL bit for bit."
    )


def _scene(comparison: MethodComparison, name: str) -> Iterator[Item]:
    curve, names, budget = comparison.scenes[name], (CORE, *RIVALS), tables.paper_budget(comparison)
    if curve.frames_per_record == 1:
        yield f"{curve.description} On one frame, SAM-style is MPM."
    else:
        yield (
            f"{curve.description} Pseudo-vector and inversion need circular polarisation, "
            "SAM-style needs a steady field, and the paper's network has met only right-handed "
            "tones: this scene is outside what they were made for."
        )
    yield plots.errors(curve, names, "Error against SNR." + budget)
    caption = "A close-up, in units of the bound. Points are spread sideways to part their bars."
    yield plots.over_bound(curve, names, caption, close=True)
    yield tables.errors(curve, names, "RMS error in degrees." + budget)


def _network(comparison: MethodComparison) -> Iterator[Item]:
    yield (
        "The core's network is quantisation-aware: each layer is rounded in turn, and the rest are "
        "trained on. On the same integer features, post-training is the float network simply "
        "rounded to the same formats, no network is the adjugate's largest row, and the exact "
        "eigenvector is what the network is trained to give. Float is the float network in the "
        "float reference."
    )
    curves = {name: comparison.scenes[name] for name in ("polarised", "unpolarised")}
    for name, curve in curves.items():
        yield plots.over_bound(curve, (CORE, *VARIANTS), f"The {name} scene.", close=False)
    for name, curve in curves.items():
        yield tables.errors(curve, (CORE, *VARIANTS), f"RMS error in degrees, {name} scene.")


def _paper(comparison: MethodComparison) -> Iterator[Item]:
    yield (
        f"Our versions of the tables and figures of “{TITLE}”. Whatever is marked as "
        "published is quoted from it, and the rest was measured here."
    )
    yield from (tables.losses(comparison), tables.r_squared(comparison))
    yield tables.test_point(comparison)
    yield (
        f"The test point is {TEST_POINT.description}. A network can be better or worse in one "
        "direction than in the rest, so the same wave is also sent from any direction."
    )
    yield (
        "The published MPM and SAM errors are under the bound, so they rest on another definition. "
        "Complex samples and the error in one angle would each divide ours by √2, so the converted "
        f"column is {PENCIL_FACTOR} times the published one. That reading is our inference."
    )
    if comparison.paper_case is not None:
        yield (
            "The paper's network gives azimuth as one number, which jumps at 360°. The few sources "
            "on that seam can dominate its RMS error, so medians are given too."
        )
        yield paper_plots.losses(comparison)
        yield paper_plots.scatter(comparison, comparison.paper_case)
        yield paper_plots.rmse(comparison)
    yield paper_plots.snapshots(comparison)
