"""Holds every field of the core's rows to the float reference, which shares no code with it.

No row may lie beyond OUTER times a field's limit, few beyond the limit itself, and the typical row
must lie well within it. A row may differ in a decision, or in being there, only where the reference
shows that it lies near that decision.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.results.flags import FLAG_BITS
from tridoa.results.rows import COLUMNS, OTHER, Rows
from tridoa.sim.harness import limits
from tridoa.sim.harness.float_run import Trials
from tridoa.sky.geometry import Floats
from tridoa.sky.model import model_of

Bools = NDArray[np.bool_]
PAIRED_BINS = 0.5
UNCERTAIN = FLAG_BITS["uncertain"]
OUTER = 5
TRIALS = 9, 300  # the few settle nearly every row
STRAY_SHARE, STRAY_ROWS = 0.03, 2
# Twice as many may stray in these. The FFT's rounding shows in a faint line, the two sides can
# choose different cells for a floor, and a size is the root of a small difference.
SENSITIVE = ("power_dbfs", "snr_db", "sigma_deg", "size_deg")
TYPICAL, TYPICAL_ROWS = 0.4, 24  # the share of its limit for a median gap, of so many rows or more
# The margin, from -1 to 1, within which the core's own approximations can turn each decision.
NEAR = {"linear": 0.2, "mixed": 0.1, "ambiguous": 0.1, "two_sided": 0.1, "sized": 0.1}


class Agreement(NamedTuple):
    """`differing` of the `rows` lie near a decision that the two sides made differently."""

    rows: int
    differing: int
    gaps: dict[str, Floats]  # of each field, in the rows that have a direction


def paired(rows: Rows, reference: Rows, bin_hz: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places in each of the rows that are of one source."""
    if not (len(rows) and len(reference)):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    # An integration begins at least a frame after the last, which has fewer bins than samples.
    ours, theirs = (
        each["start_sample"] + each["frequency_hz"] / bin_hz for each in (rows, reference)
    )
    order = np.argsort(theirs)
    nearest = order[np.searchsorted((theirs[order][1:] + theirs[order][:-1]) / 2, ours)]
    near = np.flatnonzero(np.abs(theirs[nearest] - ours) < PAIRED_BINS)
    once = near[np.unique(nearest[near], return_index=True)[1]]
    return once, nearest[once]


def check(
    rows: Rows,
    reference: Rows,
    config: Config,
    bin_hz: float,
    trials: Callable[[np.void, int], Trials] | None = None,
) -> Agreement:
    """Raise on the first disagreement. Without the reference's `trials`, no decision is near."""
    _check_numbers(rows, bin_hz)
    here, there = paired(rows, reference, bin_hz)
    got, expected = rows[here], reference[there]
    gaps = limits.gaps(got, expected, config, bin_hz)
    turned = _turned(got, expected, config)
    wrong = turned | {name: ~(gap.excess <= OUTER) for name, gap in gaps.items()}

    def is_near(row: Rows, present: bool) -> bool:
        tried = (trials(row[0], count) for count in TRIALS) if trials else ()
        return any(_is_near(row, present, each, config, bin_hz) for each in tried)

    for place in np.flatnonzero(np.any([*wrong.values()], 0)):
        if not is_near(got[[place]], present=True):
            name = next(name for name in wrong if wrong[name][place])
            raise _off(name, "is off the float reference", got[place], expected[place], bin_hz)
    alone = {"the RTL": np.delete(rows, here), "the float reference": np.delete(reference, there)}
    for side, own in alone.items():
        for row in own[:, None]:
            if not is_near(row, present=side == "the RTL"):
                raise AssertionError(
                    f"rows that only {side} has, far from a decision: expected none, got one "
                    f"{_where(row[0], bin_hz)}"
                )

    differs = np.any([*turned.values()], 0)
    located = np.flatnonzero(~differs & (expected["flags"] | UNCERTAIN == UNCERTAIN))
    del gaps[limits.LEAST_SIGMA]
    for name, gap in gaps.items():
        excess = gap.excess[located]
        strays = np.count_nonzero(excess > 1)
        bias = (gap.value / gap.limit)[located]
        if strays > (STRAY_ROWS + STRAY_SHARE * len(located)) * (1 + (name in SENSITIVE)):
            how = f"of {strays} rows in {len(located)} is off the float reference"
        elif len(located) >= TYPICAL_ROWS and abs(np.median(bias)) > TYPICAL:
            how = f"of most of {len(located)} rows is to one side of the float reference"
        else:
            continue
        worst = located[excess.argmax()]
        raise _off(name, how, got[worst], expected[worst], bin_hz)
    unpaired = sum(map(len, alone.values()))
    differing = unpaired + np.count_nonzero(differs)
    return Agreement(
        len(got) + unpaired,
        int(differing),
        {name: gap.value[located] for name, gap in gaps.items()},
    )


def summary(found: Sequence[Agreement]) -> dict[str, Any]:
    """Of several captures together, with the median size of each field's gap."""
    names = found[0].gaps if found else ()
    gaps = {name: np.abs(np.concatenate([each.gaps[name] for each in found])) for name in names}
    return {
        "rows": sum(each.rows for each in found),
        "differing": sum(each.differing for each in found),
        "gaps": {name: np.median(gap) for name, gap in gaps.items() if len(gap)},
    }


def _check_numbers(rows: Rows, bin_hz: float) -> None:
    """Every field lies in its range. Only a second direction that is not there may be NaN."""
    for name, column in COLUMNS.items():
        if column.word:
            fits = (rows[name] >= column.low) & (rows[name] <= column.high)
            if name in OTHER:
                fits |= np.isnan(rows[OTHER[0]]) & np.isnan(rows[OTHER[1]])
            for row in rows[~fits][:1]:
                raise AssertionError(
                    f"field {name} {_where(row, bin_hz)}: "
                    f"expected {column.low:g} to {column.high:g}, got {row[name]}"
                )


def _turned(got: Rows, expected: Rows, config: Config) -> dict[str, Bools]:
    """For each decision, the rows in which it differs."""

    def decisions(rows: Rows) -> dict[str, Bools]:
        made = {name: rows["flags"] & bit != 0 for name, bit in FLAG_BITS.items()}
        return made | {
            "crowded": rows["crowded"] != 0,
            "two_sided": ~np.isnan(rows[OTHER[0]]),
            "sized": limits.is_sized(rows, config) & (got["size_deg"] + expected["size_deg"] > 1),
            "valid": (rows["valid"] != 0) ^ (rows["flags"] == 0),
        }

    planar = limits.is_planar(got) & limits.is_planar(expected)
    heeded = dict.fromkeys(("mixed", "two_sided", "sized"), planar)  # which need a direction
    heeded["linear"] = got["flags"] & expected["flags"] & FLAG_BITS["ambiguous"] == 0
    heeded["ambiguous"] = (got["flags"] | expected["flags"]) & limits.NO_PLANE == 0
    ours, theirs = decisions(got), decisions(expected)
    return {name: (ours[name] != theirs[name]) & heeded.get(name, True) for name in ours}


def _is_near(row: Rows, present: bool, trials: Trials, config: Config, bin_hz: float) -> bool:
    """Whether some trial gives much the same row or, if the core's is not `present`, none."""
    apart_bins = np.abs(trials.rows["frequency_hz"] - row["frequency_hz"]) / bin_hz
    same = apart_bins < (1.25 if present else PAIRED_BINS)
    expected = trials.rows[same]
    if not present:
        return len(set(expected["start_sample"])) < trials.number
    got = row.repeat(len(expected))
    wider = 3 if model_of(config.instrument).has_pattern else 1
    near = {name: np.abs(trials.margins[name][same]) < most * wider for name, most in NEAR.items()}
    # The two errors are held as fields, so this flag need only follow from the core's own.
    over = np.hypot(got["sigma_deg"], got["systematic_deg"]) / config.detection.max_sigma_deg - 1
    near["uncertain"] = np.where(got["flags"] & UNCERTAIN, over, -over) > -0.01
    near["crowded"] = np.isin(got["crowded"], trials.rows["crowded"])
    decisions = _turned(got, expected, config).items()
    fits = [gap.excess <= OUTER for gap in limits.gaps(got, expected, config, bin_hz).values()]
    decided = all(np.any(~turned | near.get(name, False)) for name, turned in decisions)
    return decided and bool(np.all(fits, 0).any())


def _where(row: np.void, bin_hz: float) -> str:
    return f"at sample {row['start_sample']}, bin {row['frequency_hz'] / bin_hz:.1f}"


def _off(name: str, how: str, got: np.void, expected: np.void, bin_hz: float) -> AssertionError:
    angles = ["azimuth_deg", "elevation_deg"]
    shown = {"direction": angles, "other_direction": OTHER, "two_sided": OTHER}
    fields = (shown | {"sized": ["size_deg"], limits.LEAST_SIGMA: ["sigma_deg"]}).get(
        name, ["flags" if name in FLAG_BITS else name]
    )
    values = [", ".join(f"{row[field]:.6g}" for field in fields) for row in (expected, got)]
    what = f"flags ({name})" if name in FLAG_BITS else name
    return AssertionError(
        f"field {what} {how}; {_where(got, bin_hz)}: expected {values[0]}, got {values[1]}"
    )
