"""Tables as CSV."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.results.columns import Block, Layout
from tridoa.results.rows import ROWS

CELL_BYTES = 24  # a sign, 16 digits with a point and four zeros before them, and a comma
TENS = 10.0 ** np.arange(17)
NAN, LEFT = tuple(b"nan"), tuple(b"%s")
MINUS, POINT, ZERO, COMMA, NEWLINE = b"-.0,\n"


def to_csv(block: Block, layout: Layout = ROWS) -> str:
    """The lines under the header. Flags are written by name, as in `clipped|mixed`."""
    forms = [column.form for column in layout.columns.values()]
    cells = [_cells(block[name], name, layout) for name in layout.names]
    numbers, digits = np.zeros((len(cells), len(block))), np.full(len(cells), -1)
    for index, (form, values) in enumerate(zip(forms, cells, strict=True)):
        if values.dtype.kind in "iuf" and (form[-1] in "fg" or values.dtype.kind != "f"):
            numbers[index], digits[index] = values, int(form[2:-1] or 0)
    text, left = np.empty(numbers.size * CELL_BYTES, np.uint8), np.empty(numbers.T.shape, np.bool_)
    size = _lines(numbers, digits, np.array([form[-1] == "g" for form in forms]), text, left)
    rest = zip(*(places.tolist() for places in left.nonzero()), strict=True)
    return text[:size].tobytes().decode() % tuple(
        [forms[index] % cells[index][n] for n, index in rest]
    )


@kernel
def _lines(numbers: Any, digits: Any, is_general: Any, text: Any, left: Any) -> int:
    """Print numbers as Python would, many times faster. Cells that are `left` to it become %s."""
    end = 0
    for n in range(len(left)):
        for index in range(len(numbers)):
            size = _number(numbers[index, n], digits[index], is_general[index], text[end:])
            left[n, index] = size == 0
            if size == 0:
                text[end], text[end + 1], size = LEFT[0], LEFT[1], 2
            text[end + size] = COMMA if index < len(numbers) - 1 else NEWLINE
            end += size + 1
    return end


@kernel
def _number(value: float, digits: int, is_general: bool, text: Any) -> int:
    """The bytes written for %f or %g, or none if it needs an exponent or may be a tie."""
    if math.isnan(value):
        text[0], text[1], text[2] = NAN
        return 3
    if not (abs(value) < 1e15 and 0 <= digits < 13) or (is_general and 0 < abs(value) < 1e-4):
        return 0
    places = digits - 1 - math.floor(math.log10(abs(value))) if is_general and value else digits
    scaled = abs(value) * TENS[max(places, 0)]
    is_misjudged = is_general and value != 0 and not TENS[digits - 1] <= scaled < TENS[digits] - 1
    if places < 0 or scaled >= 1e15 or scaled - np.floor(scaled) == 0.5 or is_misjudged:
        return 0
    whole, count = int(np.rint(scaled)), 1
    while is_general and places and whole % 10 == 0:
        whole, places = whole // 10, places - 1
    while count <= places or whole >= TENS[count]:
        count += 1
    text[0] = MINUS  # which the digits cover, unless they leave room for it
    size = at = int(math.copysign(1, value) < 0) + count + int(places > 0)
    for place in range(count):
        if place and place == places:
            at -= 1
            text[at] = POINT
        at -= 1
        text[at], whole = ZERO + whole % 10, whole // 10
    return size


def _cells(values: NDArray[Any], name: str, layout: Layout) -> NDArray[Any]:
    column = layout.columns[name]
    if name == "flags":
        distinct, which = np.unique(values, return_inverse=True)
        names = ["|".join(n for n, bit in layout.flags.items() if bits & bit) for bits in distinct]
        return np.array(names, object)[which]
    if layout.is_stamp(name):
        known, stamps = ~np.isnat(values), np.full(len(values), "", object)
        stamps[known] = np.datetime_as_string(values[known], timezone="UTC")
        return stamps
    if column.high == 360:  # what would be printed as 360 is 0
        return np.asarray(values.round(int(column.form[2:-1])) % 360)
    return values
