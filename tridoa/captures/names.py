"""What the names of channels state: the antennas' order, and which columns are I and Q."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tridoa.base.errors import TridoaError
from tridoa.captures import units
from tridoa.captures.recording import listed

Pairs = dict[str, tuple[int, int]]  # each channel's name, and the places of its I and its Q

# The names of the two parts, the longest first.
PARTS = [("in[ _-]?phase", "quadrature"), ("real", "imag(?:inary)?"), ("re", "im")]
PARTS += [("i", "q"), ("r", "i")]
_NUMBERED = re.compile(r"(?i)(?:c|ch|chan|channel)[ _-]?(\d+)v?|channel ([a-h])")


def axes(names: Sequence[str]) -> list[str]:
    """For each name the axis that it states, as in Ex, adc_y or CH1 (Ez), or else nothing."""
    lowered = [name.lower() for name in names]
    spaced = [re.sub("(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]{2})", " ", name).lower() for name in names]
    found = [{*re.findall(r"(?<![a-z])[ebhv]?([xyz])(?![a-z])", name)} for name in spaced]
    if len({re.sub("[xyz]", "*", name) for name in lowered}) == 1:  # antx, anty and antz
        differing = ({*letters} == {*"xyz"} for letters in zip(*lowered, strict=True))
        place = next((n for n, differs in enumerate(differing) if differs), None)
        found = found if place is None else [{name[place]} for name in lowered]
    shared = set.intersection(*found)  # as in "CH1 x10"
    return ["".join(each - shared) if len(each - shared) == 1 else "" for each in found]


def order(names: Sequence[str]) -> list[int]:
    """The places of three antennas: by their axes, by the form CH1, or else as they stand."""
    stated = axes(names)
    if len({name.startswith("-") for name in names}) > 1:
        raise TridoaError(f"only some of {listed(names)} are negated; remove the signs")
    if len({*stated}) == 3:  # two axes state the third
        spare = "".join({*"xyz"} - {*stated})
        return sorted(range(3), key=lambda n: stated[n] or spare)
    if any(axis not in ("", own) for axis, own in zip(stated, "xyz", strict=True)):
        raise TridoaError(f"the names {listed(names)} leave the order in doubt; give --channels")
    bare = [
        name for name, unit in map(units.split, names) if units.plain(unit or "v") in units.SIGNALS
    ]
    found = [_NUMBERED.fullmatch(name) for name in bare]
    keys = [(each[1] or each[2]).lower().zfill(9) for each in found if each]
    return sorted(range(3), key=keys.__getitem__) if len(keys) == 3 else [0, 1, 2]


def find(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Three channels: by name, by the number in a name, or else by place counted from 1."""
    bare = [units.split(name)[0].lower() for name in names]
    numbers = ["".join(re.findall(r"\d+", name.partition("[")[0])[-1:]) for name in bare]
    if not {*wanted} & {*numbers} and not any(map(_NUMBERED.match, bare)):
        numbers = [str(place + 1) for place in range(len(names))]
    forms = [{name.lower(), own} for name, own in zip(names, bare, strict=True)]
    parts = [{part.strip() for part in re.split(r"[(\[)\]]", name.lower())} for name in names]
    chosen = []
    for each in wanted:
        for spellings in (forms, [{number} for number in numbers], parts):
            if found := [n for n, own in enumerate(spellings) if each and each.lower() in own]:
                break
        if len(found) != 1:
            count = "more than one" if found else "no"
            raise TridoaError(f"{count} channel {each!r}; the channels are {listed(names)}")
        chosen += found
    if len(chosen) != 3 or len({*chosen}) != 3:
        raise TridoaError(f"--channels must name three different channels, not {listed(wanted)}")
    return chosen


def stated_pairs(names: Sequence[str]) -> Pairs | None:
    """The pairs, if the names pair all the columns, as Ix and Qx or Re(Ex) and Im(Ex) do."""
    for real, imaginary in PARTS:
        pairs = {}
        for i, name in enumerate(names):
            for found in re.finditer(real, name, re.IGNORECASE):
                before, after = name[: found.start()], name[found.end() :]
                other = re.compile(re.escape(before) + imaginary + re.escape(after), re.IGNORECASE)
                for q in (q for q, name in enumerate(names) if other.fullmatch(name)):
                    rest = re.sub(r"\(\)|\[\]", "", before + after)
                    pairs[re.sub(r"^\((.*?)\)", r"\1", rest).strip(" _-.") or "1"] = i, q
        if sorted(n for pair in pairs.values() for n in pair) == [*range(len(names))]:
            return pairs
    return None


def pairs(names: Sequence[str]) -> Pairs:
    """By name, or side by side if each two differ only in a rising number or last letter."""
    bare, stated = [units.split(name)[0] for name in names], axes(names)
    if found := stated_pairs(names) or stated_pairs(bare):
        return found
    stems = [re.sub(r"(?i)\d+|(?<![a-z])[a-h]$", "", name) for name in bare]
    ranks = [re.sub(r"\d+", lambda number: number[0].zfill(9), name) for name in bare]
    if stems[::2] != stems[1::2] or any(map(str.__gt__, ranks[::2], ranks[1::2])):
        raise TridoaError(f"cannot tell which of {listed(names)} go together; name them I1, Q1 ...")
    return {stated[n] or str(n // 2 + 1): (n, n + 1) for n in range(0, len(names), 2)}
