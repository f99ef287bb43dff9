"""MATLAB's `.mat`. Up to version 7 it is read into memory whole; version 7.3 is HDF5."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from tridoa.captures.arrays import in_memory
from tridoa.captures.variable import Variable


def variables(path: Path, files: ExitStack) -> list[Variable]:
    with path.open("rb") as file:
        # Octave writes plain HDF5, with no header of MATLAB's before it.
        if file.peek(4)[:4] == b"\x89HDF" or matlab.matfile_version(file)[0] == 2:
            from tridoa.captures.formats import hdf5

            return hdf5.variables(path, files)
        contents = matlab.loadmat(file, simplify_cells=True)
    return list(_variables(contents))


def _variables(structure: Mapping[str, Any], folder: str = "") -> Iterator[Variable]:
    """Every array, with a structure's fields as if in a folder."""
    for name, value in structure.items():
        if isinstance(value, Mapping):
            yield from _variables(value, f"{folder}{name}/")
        elif isinstance(value, np.ndarray | np.generic | int | float | str) and name[:2] != "__":
            yield Variable(folder + name, in_memory(np.asarray(value)))
