"""From a recording's columns to three antennas in one unit, with any time column as its clock."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.captures import names, stamps, stated, unapplied, units
from tridoa.captures.formats import raw_layout
from tridoa.captures.range_scan import without_fills
from tridoa.captures.recording import (
    ChannelColumn,
    ReadOptions,
    Recording,
    Values,
    listed,
    numbered,
    paired,
)


def separated(recording: Recording, options: ReadOptions, wanted: Sequence[str] = ()) -> Recording:
    """The channels alone: times and indices become the clock, and each I joins its Q.

    Real columns are I and Q if the user gives a centre frequency, or the file names them so and
    states one.
    """
    if not recording.samples:
        raise TridoaError("there are no samples in it")
    recording = _without_axes(recording)
    if recording.is_complex or (
        options.centre_frequency_hz is None and "centre" not in recording.stated
    ):
        return recording
    labels = [column.name for column in recording.columns]
    if options.centre_frequency_hz is None:
        picked = {name.lower() for name in wanted} & {label.lower() for label in labels}
        if picked or not names.stated_pairs(labels):
            return recording
    elif len(labels) % 2 or len(labels) == 4:
        raise TridoaError(
            f"--centre-frequency is for complex samples, and these are {len(labels)} real "
            "channels; for real samples behind a mixer, set instrument.offset_hz"
        )
    pairs = names.pairs(labels)
    if len(labels) == 6 and not names.stated_pairs(labels):
        raw_layout.check_side_by_side(recording.read(0, min(stamps.HEAD, recording.samples)))
    real, imaginary = ([*side] for side in zip(*pairs.values(), strict=True))
    columns = []
    for name, (i, q) in pairs.items():
        first, second = recording.columns[i], recording.columns[q]
        unit, other = (_with_unit(column).unit for column in (first, second))
        if first[3:] != second[3:] or units.factor(unit) != units.factor(other):
            raise TridoaError("a channel's I and Q differ in unit or scale")
        unit = unit if units.factor(unit) else first.unit
        columns.append(first._replace(name=name, unit=unit, codes=second.codes and first.codes))

    def read(start: int, stop: int) -> Values:
        values = recording.read(start, stop)
        return paired(values[:, real], values[:, imaginary])

    return replace(recording, columns=columns, read=read, is_complex=True)


@lru_cache
def _is_named_axis(column: ChannelColumn) -> bool:
    return stamps.named_time(column) or stamps.named_index(column.name)


def _without_axes(recording: Recording) -> Recording:
    head = recording.read(0, min(stamps.HEAD, recording.samples)).real
    glimpses = head[:256:16].T.tolist()  # enough to clear nearly every signal at once
    zone, clocks, free = stated.zone(recording.stated.get("zone", ())), [], []
    for n, (column, glimpse) in enumerate(zip(recording.columns, glimpses, strict=True)):
        is_named = _is_named_axis(column)
        if (is_named and stamps.confirmed(column.name, head[:, n])) or (
            sorted(glimpse) in (glimpse, glimpse[::-1]) and stamps.is_ramp(head[:, n])
        ):

            def read(start: int, stop: int, n: int = n) -> Values:
                return recording.read(start, stop)[:, n].real

            if (head[:, n] == np.rint(head[:, n])).all() and column.scale == 1:
                column = column._replace(codes=np.dtype(np.int64))
            clocks.append(stamps.clock(column, read, f"column {n + 1}", zone))
        else:
            free.append(n)
    if not clocks:
        return recording
    clock = max(clocks, key=lambda each: (each.tick_s is not None, not each.is_assumed))
    return replace(_only(recording, free), clocks=recording.clocks or {"": clock})


def _only(recording: Recording, chosen: list[int]) -> Recording:
    if chosen == [*range(len(recording.columns))]:
        return recording
    columns = [recording.columns[n] for n in chosen]
    return replace(recording, columns=columns, read=lambda a, b: recording.read(a, b)[:, chosen])


def side_by_side(parts: Mapping[str, Recording]) -> Recording:
    """One recording from those of single channels, by name. What each states stays its own."""
    first_name, first = next(iter(parts.items()))
    columns, statements = [], []
    for name, part in parts.items():
        pair, count = f"{first_name} and {name}", len(part.columns)
        if count != 1:
            hint = "; for I and Q, give --centre-frequency" if count == 2 else ""
            raise TridoaError(f"{name} has {count} channels, and each of several must have 1{hint}")
        if part.samples != first.samples:
            raise TridoaError(f"{pair} differ in length: {first.samples} and {part.samples}")
        if first.encoding and part.encoding and first.encoding != part.encoding:
            raise TridoaError(f"{pair} differ in scale: {first.encoding} and {part.encoding}")
        if part.is_complex != first.is_complex:
            raise TridoaError(f"only one of {pair} is complex")
        unit = _with_unit(part.columns[0]).unit
        columns.append(part.columns[0]._replace(name=name, unit=unit))
        statements += [each._replace(source=name) for some in part.stated.values() for each in some]
    return replace(
        first,
        columns=columns,
        read=lambda start, stop: np.hstack([part.read(start, stop) for part in parts.values()]),
        stated=stated.collect(statements),
        clocks={name: clock for name, part in parts.items() for clock in part.clocks.values()},
        breaks=np.unique(np.concatenate([part.breaks for part in parts.values()])),
        over_range=any(part.over_range for part in parts.values()),
    )


def select(recording: Recording, wanted: Sequence[str], *, ordered: bool) -> Recording:
    """Three of the `separated` channels. Their names give the order, unless it is `ordered`."""
    columns, count = recording.columns, len(recording.columns)
    labels = [column.name for column in columns]
    if count == 3 and "order" in recording.stated and not (wanted or ordered):
        unapplied.check_order(recording.stated["order"], labels)
    if not wanted and count == 3 and columns == numbered(3, columns[0].codes):
        return recording
    if count < 3 or (count > 3 and not wanted):
        found = f"{count} channel{'s' * (count != 1)} ({listed(labels)})"
        if recording.clocks:
            found += f" beside the time or index in {next(iter(recording.clocks.values())).name}"
        remedy = "choose three with --channels" if count > 3 else "three antennas are needed"
        hints = {1: ", so give a file for each", 6: ", or give I and Q a --centre-frequency"}
        raise TridoaError(f"found {found}; {remedy}{hints.get(count, '')}")
    chosen = names.find(wanted, labels) if wanted else [0, 1, 2] if ordered else names.order(labels)
    return _on_one_scale(_only(recording, chosen))


def _with_unit(column: ChannelColumn) -> ChannelColumn:
    """With the unit that its name ends in, unless one stated apart from the name is surer."""
    name, unit = units.split(column.name)
    if column.unit and not units.is_sure(unit):
        return column
    return column._replace(name=name, unit=unit)


def _on_one_scale(recording: Recording) -> Recording:
    for column in recording.columns:
        if column.fault:
            raise TridoaError(f"{column.name} {column.fault}")
    picked = _in_one_unit(recording.columns)
    scale, offset = np.array([(column.scale, column.offset) for column in picked], float).T
    if not (np.isfinite([scale, offset]).all() and scale.all()):
        raise TridoaError(f"its scale factors and offsets are unusable: {scale}, {offset}")
    if (scale == scale[0]).all():
        types = [column.codes for column in picked if column.codes is not None]
        codes = np.result_type(*types) if len(types) == len(picked) else None
        return replace(recording, columns=[column._replace(codes=codes) for column in picked])

    def read(start: int, stop: int) -> Values:
        values = recording.read(start, stop)
        if not recording.over_range:  # a fill value would no longer be one
            values = without_fills(values)
        with np.errstate(invalid="ignore"):
            scaled: Values = values * scale + offset
        return scaled

    return replace(recording, columns=[ChannelColumn(c.name, c.unit) for c in picked], read=read)


def _in_one_unit(antennas: Sequence[ChannelColumn]) -> list[ChannelColumn]:
    """Any volts as volts, and other units as their base if they differ. No unit is the base."""
    columns = [_with_unit(column) for column in antennas]
    if len({column.name for column in columns}) < 3 or any(map(stamps.named_time, columns)):
        # In E_NS or "Loop (V)" the ending tells antennas apart, and is no unit.
        columns = [
            new if units.is_sure(new.unit) or units.plain(new.unit).startswith("db") else old
            for new, old in zip(columns, antennas, strict=True)
        ]
    given = [column.unit for column in columns if units.plain(column.unit)]
    factors = [units.factor(unit) for unit in given]
    if logarithmic := [unit for unit in given if units.plain(unit).startswith("db")]:
        raise TridoaError(f"samples in {logarithmic[0]} are powers, and have lost their phase")
    bases = {factor and factor[0] for factor in factors}
    if len(bases) > 1 or "s" in bases:
        raise TridoaError(f"its channels are in {listed(given)}, which cannot be compared")
    base = next(iter(bases), None)
    if base is None and len({unit.lower() for unit in given}) > 1:
        # Words such as (north) and (east) are labels, but these differ as prefixes do.
        endings = {re.sub("^[mun\u03bck]", "", units.plain(unit)) for unit in given}
        if len(endings) == 1 and endings != {""}:
            raise TridoaError(f"its channels are in {listed(given)}, which are not understood")
    if base is None or (base != "V" and len(given) == 3 and len({*factors}) == 1):
        return columns
    converted = []
    for column in columns:
        _, multiple = units.factor(column.unit) or (base, 1.0)
        scale, offset = column.scale * multiple, column.offset * multiple
        converted.append(column._replace(unit=base, scale=scale, offset=offset))
    return converted
