"""The settings that a text file lists above or beside its samples."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tridoa.base.delimited import Row
from tridoa.captures import stated, units
from tridoa.captures.formats.text_layout import TextLayout
from tridoa.captures.recording import Statement

SIDE_ROWS = 100  # of samples, beside which Tektronix goes on listing settings
_OF_CHANNEL = re.compile(r"^[A-Za-z]+\d?:\s*")  # Siglent's `Sample Interval,CH1:1e-9`
_KEY = re.compile(r"((?:core:|\([^()]*\)|[^=:])*)[=:]?(.*)", re.DOTALL)


def statements(layout: TextLayout) -> Iterator[Statement]:
    """Each setting that means something, with its cells put together again."""
    above = " ".join(cell for row in layout.preamble[-SIDE_ROWS:] for cell in row.cells)
    yield Statement("axes", re.findall(r"(?i)\b[ebh]_?[xyz]\b|\b[xyz]\b(?= ?(?:[xyz]\b|$))", above))
    for key, cells in _settings(layout):
        text, *rest = cells = [_OF_CHANNEL.sub("", cell) for cell in cells]
        values = [*itertools.takewhile(bool, cells)]
        # A comma within a number or a time has split it into cells.
        split = re.match(
            r"\d{1,3}(,\d{3})+(\.\d*)?(?![^, ])|\d+,\d+ ?(?![\d.,])|.*:\d\d:\d\d,\d+(?![\d.,])",
            ",".join(cells) if layout.table.separator == "," else "",
        )
        is_gain = stated.meaning(key) in stated.OF_CHANNELS
        if split and not is_gain and len({*values}) > 1:
            count = split[0].count(",") + 1
            text, rest = ",".join(cells[:count]), cells[count:]
        elif len(values) > 1 and (len({*values}) == 1 or all(map(_is_value, values))):
            yield Statement(key, values, decimal_mark=layout.table.decimal_mark)  # for each channel
            continue
        beside, then = [*rest, "", ""][:2]
        # Anything after a number is its unit, unless it is a number or the next setting.
        is_unit = units.hertz(beside) or units.factor(beside)
        is_next = re.search("[=:]", beside) or layout.is_value(beside) or layout.is_value(then)
        if re.fullmatch(r"[-+\d.,eE ]+", text) and (is_unit or not is_next):
            text = f"{text} {beside}"
        yield Statement(key, text.strip(), decimal_mark=layout.table.decimal_mark)


def _is_value(cell: str) -> bool:
    return re.match(r"[-+.]?\d|(?i:on|off|true|false|yes|no|normal|inverted)$", cell) is not None


def segments(layout: TextLayout) -> tuple[int, NDArray[np.float64]] | None:
    """The length of the segments of a LeCroy sequence, and the seconds from the first to each."""
    sizes = [row.cell(3) for row in layout.preamble if row.cell(2).lower() == "segmentsize"]
    triggers = [
        layout.table.require(row, len(row.cells) - 1)
        for row in layout.preamble
        if sizes and re.fullmatch(r"#\d+", row.cell(0))
    ]
    return (int(sizes[0]), np.array(triggers)) if len(triggers) > 1 else None


def _settings(layout: TextLayout) -> Iterator[tuple[str, list[str]]]:
    """Those written as `key = value`, or with the value beside or below; and the cells after."""
    rows = [row for row in layout.table.head if row.line < layout.first.line + SIDE_ROWS]
    for row, below in itertools.pairwise(rows):
        if layout.table.separator == " ":
            words = re.split(r" (?=[-+.]?\d)", " ".join(row.cells), maxsplit=1)
            row = Row(row.line, [" ".join(words)] if re.search("[=:]", words[0]) else words)
        for place, cell in enumerate(row.cells):
            if row.line >= layout.first.line and place in layout.places and not row.is_comment:
                continue
            key, inline = (part.strip() for part in _KEY.findall(cell.strip("#% "))[0])
            is_name = place in layout.columns and key == layout.columns[place].name and not inline
            if is_name or not stated.meaning(key):
                continue
            rest = [other.strip() for other in row.cells[place + 1 :]]
            if inline:
                yield key, [inline, *rest]
            elif rest and _is_value(_OF_CHANNEL.sub("", rest[0])):
                yield key, rest
            elif rest and rest[0] and stated.meaning(key) in ("zone", "inversion"):
                yield key, rest[:1]
            elif below.line < layout.first.line and below.cell(place):
                yield key, [below.cell(place)]
