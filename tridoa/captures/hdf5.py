"""HDF5, which includes netCDF-4."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from tridoa.captures.arrays import Stored
from tridoa.captures.recording import Options, Recording
from tridoa.captures.variables import Variable, choose


def read(path: Path, options: Options, files: ExitStack) -> Recording:
    file = files.enter_context(h5py.File(path, "r"))
    found = []

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape is not None:
            array = Stored(node.shape, node.dtype, node.__getitem__)
            found.append(Variable(name, array, _attributes(node)))

    file.visititems(visit)
    return choose(found, options)


def _attributes(node: Any) -> Mapping[str, Any]:
    """A dataset's attributes, with those of the groups around it where it has none of its own."""
    inherited = {} if node.name == "/" else _attributes(node.parent)
    return {**inherited, **{key.lower(): value for key, value in node.attrs.items()}}
