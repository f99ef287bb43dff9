"""Tables as CSV."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.results.columns import Block, Layout
from tridoa.results.rows import ROWS


def to_csv(block: Block, layout: Layout = ROWS) -> str:
    """The lines under the header. Flags are written by name, as in `clipped|mixed`."""
    line = ",".join(column.form for column in layout.columns.values()) + "\n"
    cells = [_cells(block[name], name, layout).tolist() for name in layout.names]
    return "".join([line % each for each in zip(*cells, strict=True)])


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
