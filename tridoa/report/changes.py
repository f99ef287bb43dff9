"""`tridoa report --against`: what changed since an earlier report."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.parts import RESOURCES, amount
from tridoa.config.budget import Budget
from tridoa.report.model import Change, Comparison, Report

FMAX = "routed Fmax (MHz)"
_SCORE = "hardware's "
_MOVED = "outputs' distance from the baseline's (% of their spread)"
_VENDOR = {
    "estimate": "HLS estimate",
    "cosim": "HLS co-simulation",
    "utilisation": "Vivado area",
    "timing": "Vivado timing",
}


class _Figure(NamedTuple):
    """It regresses if it worsens by more than both its tolerance and its floor."""

    value: float
    tolerance_percent: float | None
    floor: float = 0


def compare(old: Report, new: Report, budget: Budget, against: str) -> Comparison:
    """Every gated figure, and each block's area where it moved.

    A gated figure that the old report has and the new one lacks is a regression, so that a gate
    cannot pass by not measuring.
    """
    if (old.cosim is None) != (new.cosim is None):
        raise TridoaError(
            f"{against} cannot be compared: one report is of a core, one of a network"
        )
    before, after = dict(_figures(old, budget)), dict(_figures(new, budget))
    if (moved := _outputs_moved(old, new)) is not None:
        # Where both have labels, those say whether the change is for the worse.
        gate = (None, 0) if _scored(old) and _scored(new) else (0, budget.error_tolerance_percent)
        before[_MOVED], after[_MOVED] = _Figure(0, *gate), _Figure(moved, *gate)
    changes = []
    for quantity, (_, tolerance, floor) in (after | before).items():
        was, now = (side[quantity].value if quantity in side else None for side in (before, after))
        if tolerance is None or was is None:
            regressed = False
        elif now is None:
            regressed = True
        else:
            worse_by, allowed = _sign(quantity) * (now - was), max(tolerance * was / 100, floor)
            regressed = worse_by > allowed and not math.isclose(worse_by, allowed)
        if tolerance is not None or (was or 0) != (now or 0):
            changes.append(
                Change(
                    quantity=quantity,
                    old=was,
                    new=now,
                    tolerance_percent=tolerance,
                    floor=floor,
                    regressed=regressed,
                )
            )
    earlier, later = _settings(old), _settings(new)
    settings = {
        key: (json.dumps(earlier.get(key)), json.dumps(later.get(key)))
        for key in earlier | later
        if earlier.get(key) != later.get(key) and (key in earlier or "." in key)
    }
    return Comparison(against=against, changes=changes, settings=settings)


def unchecked(old: Report, new: Report) -> Iterator[str]:
    """What the comparison of two networks could not cover."""
    if new.network and not (_scored(old) and _scored(new)) and _outputs_moved(old, new) is None:
        yield (
            "accuracy against the baseline, which has no outputs for the same inputs: "
            "make both reports with the same --inputs, or with --labels"
        )


def _scored(report: Report) -> bool:
    return bool(report.evaluation and report.evaluation.score)


def _outputs_moved(old: Report, new: Report) -> float | None:
    """The largest RMS change in an output, as a percentage of its standard deviation."""
    was, now = old.evaluation, new.evaluation
    if not was or not now or was.inputs_digest != now.inputs_digest:
        return None
    if not now.outputs or np.shape(was.outputs) != np.shape(now.outputs):
        return None
    distances = np.sqrt(np.mean(np.subtract(now.outputs, was.outputs) ** 2, axis=0))
    pairs = zip(distances, np.std(was.outputs, axis=0), strict=True)
    return float(max(100 * distance / (spread or distance or 1) for distance, spread in pairs))


def _sign(quantity: str) -> int:
    """A clock, an accuracy and a share of valid rows are worse when lower."""
    return -1 if quantity.endswith(("(MHz)", "(%)")) else 1


def _figures(report: Report, budget: Budget) -> Iterator[tuple[str, _Figure]]:
    clocks: dict[str, float | None] = {
        "network latency": report.network_check.latency_clocks,
        "network interval": report.network_check.interval_clocks,
    }
    if cosim := report.cosim:
        for point in cosim.accuracy:
            error = _Figure(point.rtl_deg, budget.error_tolerance_percent, budget.error_floor_deg)
            yield f"RTL error at {point.snr_db:g} dB (degrees)", error
            # Reports that do not state the number of tones played at most this many.
            tones = point.tones or max(report.config.get("cosim", {}).get("frames", 0) // 10, 16)
            floor = max(budget.valid_tolerance_percent, 100 / tones)  # one row may always go
            share = _Figure(min(100 * point.sources / tones, 100), 0, floor)
            yield f"valid rows at {point.snr_db:g} dB (%)", share
        clocks |= {
            "latency": cosim.latency_clocks,
            "frame interval": cosim.interval_clocks,
            "source interval": cosim.clocks_per_source,
        }
        for case, at in cosim.latency.items():
            clocks[f"last record, {case.replace('_', ' ')}"] = at.last_clocks
            if case != "built":
                clocks[f"first record, {case.replace('_', ' ')}"] = at.first_clocks
    if report.evaluation and (score := report.evaluation.score):
        by_error = (budget.error_tolerance_percent, 0)
        gate = by_error if score.metric == "RMS error" else (0, budget.accuracy_tolerance_percent)
        yield _SCORE + score.metric, _Figure(score.hardware, *gate)
    if report.hls and (estimate := report.hls.estimate):
        clocks["HLS project's estimated latency"] = estimate.latency_clocks
        clocks["HLS project's estimated interval"] = estimate.interval_clocks
        for name in ("dsp", "bram36"):
            figure = _Figure(getattr(estimate, name), budget.area_tolerance_percent)
            yield f"HLS project's estimated {RESOURCES[name]}", figure
    for name, count in clocks.items():
        if count is not None:
            yield f"{name} (clocks)", _Figure(count, budget.latency_tolerance_percent)
    if report.route and report.route.fmax_mhz:
        yield FMAX, _Figure(report.route.fmax_mhz, budget.fmax_tolerance_percent)
    for name, heading in RESOURCES.items():
        yield heading, _Figure(getattr(report.synthesis.total, name), budget.area_tolerance_percent)
        for block, area in report.synthesis.blocks.items() if report.cosim else []:
            yield f"{heading} in {block}", _Figure(getattr(area, name), None)
    # Where several reports give the same figure, the worst comes last and so is the one kept.
    yield from sorted(_vendor_figures(report, budget), key=lambda it: _sign(it[0]) * it[1].value)


def _vendor_figures(report: Report, budget: Budget) -> Iterator[tuple[str, _Figure]]:
    """A stale report has no figures, so against a baseline it counts as not measured."""
    for each in report.vendor:
        figures = {
            "latency (clocks)": (each.latency_clocks, budget.latency_tolerance_percent),
            "interval (clocks)": (each.interval_clocks, budget.latency_tolerance_percent),
            "Fmax (MHz)": (each.fmax_mhz, budget.fmax_tolerance_percent),
        }
        for name, heading in RESOURCES.items():
            figures[heading] = (getattr(each.area, name, None), budget.area_tolerance_percent)
        for label, (value, tolerance) in figures.items():
            if value is not None:
                yield f"{_VENDOR[each.kind]} of {each.design}: {label}", _Figure(value, tolerance)


def _settings(report: Report) -> dict[str, object]:
    """What could explain a change: the configuration, the tools and the model."""
    settings = {
        f"{table}.{key}": value
        for table, keys in report.config.items()
        if isinstance(keys, dict) and table != "budget"
        for key, value in keys.items()
    }
    digests = {"model": report.model_digest, "source": report.source_digest}
    digests["inputs"] = report.evaluation.inputs_digest if report.evaluation else None
    return (
        settings
        | {
            "generator": report.generator,
            "synthesis": report.synthesis.tool,
            "simulator": report.regression.simulator,
        }
        | {name: digest[:12] for name, digest in digests.items() if digest}
    )


def shown(value: float) -> str:
    """A compared figure as text: counts in full, angles to four digits."""
    return amount(value) if value == round(value) else f"{value:.4g}"


def allowance(change: Change) -> str:
    """The tolerance or the floor, whichever allows more."""
    if change.tolerance_percent is None:
        return ""
    if change.floor > change.tolerance_percent * (change.old or 0) / 100:
        unit = "degree" if change.quantity.endswith("(degrees)") else "point"
        return f"{change.floor:.3g} {unit}{'' if change.floor == 1 else 's'}"
    return f"{change.tolerance_percent:g} %"


def regressions(comparison: Comparison) -> Iterator[str]:
    """A line for each figure that moved past its tolerance."""
    for change in comparison.changes:
        if not change.regressed or change.old is None:
            continue
        if change.new is None:
            remedy = "; add --route" if change.quantity == FMAX else ""
            if change.quantity.startswith(_SCORE):
                remedy = "; add --inputs and --labels"
            if change.quantity.startswith(tuple(_VENDOR.values())):
                remedy = "; build this design with the vendor's tools, and add --vendor"
            yield f"{change.quantity} is in {comparison.against} but was not measured now{remedy}"
        else:
            yield (
                f"{change.quantity} went from {shown(change.old)} to {shown(change.new)}, past "
                f"the tolerance of {allowance(change)}"
            )
