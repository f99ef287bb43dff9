"""Samples that a program hands over: arrays, and tables that name their columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tridoa.captures import units
from tridoa.captures.arrays import MAX_CHANNELS, Stored, from_stored, in_memory, with_pairs
from tridoa.captures.recording import ReadOptions, Recording, blank

if TYPE_CHECKING:
    from tridoa.captures.variable import Variable


def read(source: Any, options: ReadOptions) -> Recording:
    """Names and times count as they would in a file. Masked values are missing."""
    if type(source) is np.ndarray:  # which spares the import of np.ma
        return of_array(in_memory(source), options)
    is_named = (
        isinstance(source, Mapping) or hasattr(source, "coords") or hasattr(source, "columns")
    )
    if is_named and (named := variables(source)):
        from tridoa.captures.variables import choose

        return choose(named, options)
    array = np.asanyarray(source)
    if isinstance(array, np.ma.MaskedArray):
        values = blank(array.data, np.ma.getmaskarray(array))
        return of_array(in_memory(values)._replace(dtype=array.dtype), options)
    return of_array(in_memory(array), options)


def of_array(array: Stored, options: ReadOptions) -> Recording:
    """The samples of one array, which may have named fields."""
    array = with_pairs(array)
    if not array.dtype.names:
        return from_stored(array)
    from tridoa.captures.variable import Variable
    from tridoa.captures.variables import choose

    return choose([Variable("", array)], options)


def variables(source: Any) -> list[Variable]:
    """Those of a mapping, or of pandas or xarray, which are not imported for it."""
    from tridoa.captures.variable import Variable

    found: list[tuple[Any, Any, dict[str, Any]]] = []
    if hasattr(source, "coords"):
        arrays = source.data_vars.values() if hasattr(source, "data_vars") else [source]
        for array in (*arrays, *source.coords.values()):
            shared = {} if array.name in source.coords else source.attrs
            attributes = {str(key).lower(): value for key, value in (shared | array.attrs).items()}
            found.append((array.name or "samples", array, attributes | {"dimensions": array.dims}))
    elif hasattr(source, "columns"):
        table = source.T if len(source) <= MAX_CHANNELS < source.shape[1] else source
        columns = [*table.items()]
        if table.index.dtype.kind in "mM" or isinstance(table.index.name, str):
            columns.append((table.index.name or "time", table.index))
        for name, column in columns if not all(str(n).isdigit() for n, _ in columns) else ():
            values = column.to_numpy("datetime64[ns]" if column.dtype.kind == "M" else None)
            bare, unit = units.split(str(name))  # or the stroke in V/m would make it a path
            found.append((bare, values, {"units": unit}) if "/" in unit else (name, values, {}))
    else:
        found = [(name, value, {}) for name, value in source.items()]
    return [Variable(str(name), in_memory(np.asarray(a)), notes) for name, a, notes in found]
