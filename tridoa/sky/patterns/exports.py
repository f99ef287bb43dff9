"""Reads the far-field files of CST (.ffs), FEKO (.ffe) and HFSS (.ffd), one for each antenna.

All three use NEC's angles, components and sign of time.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tridoa.base.delimited import reading_text
from tridoa.base.errors import TridoaError
from tridoa.sky.geometry import Floats
from tridoa.sky.patterns.grid import MAX_POINTS, Grid, Samples

MAX_CHARACTERS = 200 * MAX_POINTS
_AXES = (0, 0, 1, 1, 0, 0)  # CST's z axis, and then its x axis
_FEKO_FRAME = {"origin": "0 0 0", "u-vector": "1 0 0", "v-vector": "0 1 0"}
_FEKO_COLUMNS = ("theta", "phi", "re(etheta)", "im(etheta)", "re(ephi)", "im(ephi)")


class _Export(NamedTuple):
    rows: Floats  # frequency, theta, phi, and the two parts of each of the two components
    setting: dict[str, list[float]]  # what must be the same for the three antennas


def read(paths: Sequence[Path], suffix: str) -> Grid:
    """Three files of the kind that `suffix` names, each with another antenna driven."""
    exports = []
    for path in paths:
        try:
            with reading_text(path) as file:
                text = file.read(MAX_CHARACTERS + 1).lower()
            if len(text) > MAX_CHARACTERS:
                raise TridoaError(f"it is over {MAX_CHARACTERS / 1e6:.0f} MB; use a coarser grid")
            exports.append(READERS[suffix](text))
        except TridoaError as error:
            raise TridoaError(f"{path}: {error}") from None
    for path, export in zip(paths, exports, strict=True):
        for part, ours in export.setting.items():
            theirs = exports[0].setting[part]
            if len(ours) != len(theirs) or not np.allclose(ours, theirs, 1e-4, 1e-6):
                raise TridoaError(f"{paths[0]} and {path} disagree in their {part}")
    samples = [
        Samples._make([*rows.T[:3], rows[:, 3::2] + 1j * rows[:, 4::2]]) for rows, _ in exports
    ]
    return Grid.of(samples, [*map(str, paths)])


def _cst(text: str) -> _Export:
    """Version 3: a header, then for each frequency two counts and rows that start with phi."""
    start, kind, rest = re.sub(r"//.*", "", text).partition("farfield")
    if not kind or _numbers(start).tolist() != [3]:
        raise TridoaError("it is not a CST farfield source of version 3 and data type Farfield")
    numbers = _numbers(rest)
    header, numbers = _taken(numbers, 10)
    if not np.allclose(header[4:], _AXES, atol=1e-6):
        raise TridoaError("its axes are turned; export it in the global x, y and z")
    powers, numbers = _taken(numbers, 4 * header[0])
    blocks = []
    for hz in powers[3::4]:
        counts, numbers = _taken(numbers, 2)
        block, numbers = _taken(numbers, 6 * counts.prod())
        blocks.append(np.insert(block.reshape(-1, 6)[:, [1, 0, 2, 3, 4, 5]], 0, hz, 1))
    if len(numbers):
        raise TridoaError("it holds more points than its header says")
    setting = {"position": header[1:4].tolist(), "stimulated power": powers[2::4].tolist()}
    return _Export(np.concatenate(blocks), setting)


def _feko(text: str) -> _Export:
    """Blocks of `#key: value` lines, a line of quoted headings, and rows."""
    text = re.sub(r"(?m)^[ \t]*(\*\*.*)?\n", "", text + "\n")
    if not re.search(r"##file type: *far field", text):
        raise TridoaError("it is not a FEKO file of the type Far Field")
    blocks, origins = [], set()
    for header, body in re.findall(r"((?:#.*\n)+)([^#]*)", text):
        keys, names = (
            dict(re.findall(r"#+([^:\n]+): *(.*)", header)),
            re.findall(r'"(.*?)"', header),
        )
        if missing := [name for name in _FEKO_COLUMNS if name not in names]:
            raise TridoaError(f"it has no column {missing[0]}; request the spherical far field")
        if re.search(r"rcs|cross section", keys.get("result type", "")):
            raise TridoaError("it holds a radar cross section; drive an antenna's port instead")
        frame = " ".join(keys.get(key, usual) for key, usual in _FEKO_FRAME.items())
        origin, u, v = _taken(_numbers(frame), 9)[0].reshape(3, 3)
        if not np.allclose([u[0], v[1]], np.linalg.norm([u, v], axis=1), 1e-9):
            raise TridoaError("its axes are turned; request the far field in the global x, y and z")
        origins.add(tuple(origin))
        stated = ("frequency", "no. of theta samples", "no. of phi samples")
        (hz, *counts), _ = _taken(_numbers(" ".join(keys.get(key, "") for key in stated)), 3)
        rows, more = _taken(_numbers(body), np.prod(counts) * len(names))
        if len(more):
            raise TridoaError("it holds more points than its header says")
        columns = rows.reshape(-1, len(names))[:, [*map(names.index, _FEKO_COLUMNS)]]
        blocks.append(np.insert(columns, 0, hz, 1))
    return _Export(np.concatenate(blocks), {"origin": np.ravel(sorted(origins)).tolist()})


def _hfss(text: str) -> _Export:
    """The ranges of theta and phi, then for each frequency the fields, with phi changing faster."""
    header, *parts = re.split(r"frequency\b", text)
    if not parts:
        raise TridoaError("it states no frequency; export a sweep, with several in one file")
    header_numbers, _ = _taken(_numbers(header.replace("frequencies", "")), 7)
    theta, phi, (count,) = np.split(header_numbers, [3, 6])
    if count != len(parts):
        raise TridoaError(f"it holds {len(parts)} of {count:g} frequencies; is it cut short?")
    blocks = []
    for part in parts:
        numbers, more = _taken(_numbers(part), 1 + 4 * theta[2] * phi[2])
        if len(more) or min(theta[2], phi[2]) < 1 or theta[2] % 1 or phi[2] % 1:
            raise TridoaError("it holds other points than its header says")
        axes = (np.linspace(start, stop, int(steps)) for start, stop, steps in (theta, phi))
        places = np.meshgrid(numbers[0], *axes, indexing="ij")
        blocks.append(np.column_stack([*map(np.ravel, places), numbers[1:].reshape(-1, 4)]))
    return _Export(np.concatenate(blocks), {})


def _numbers(text: str) -> Floats:
    try:
        return np.fromstring(re.sub(r"[,;()]", " ", text).strip(), sep=" ")
    except ValueError:
        raise TridoaError("it is damaged: there is other text among its numbers") from None


def _taken(numbers: Floats, count: float) -> tuple[Floats, Floats]:
    """The first `count`, and the rest."""
    if not 0 < count <= len(numbers) or count % 1:
        raise TridoaError("it holds fewer numbers than its header says; is it cut short?")
    return numbers[: int(count)], numbers[int(count) :]


READERS = {".ffs": _cst, ".ffe": _feko, ".ffd": _hfss}
