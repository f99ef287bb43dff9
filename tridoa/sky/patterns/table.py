"""Reads far fields from tables: one `.npz`, or text with a row for each point."""

from __future__ import annotations

import re
import unicodedata
import zipfile
import zlib
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

import numpy as np

from tridoa.base.delimited import Row, Table, reading_text
from tridoa.base.errors import TridoaError
from tridoa.sky.geometry import Floats
from tridoa.sky.patterns.grid import (
    AXES,
    COMPONENTS,
    FORMAT,
    MAX_POINTS,
    Complexes,
    Grid,
    Ground,
    Samples,
)

COLUMNS = "frequency_hz, theta_deg, phi_deg, e_theta_re, e_theta_im, e_phi_re and e_phi_im"
_PARTS = {"re": "re", "real": "re", "im": "im", "imag": "im", "imaginary": "im"}
_PARTS |= dict.fromkeys(("mag", "abs", "magnitude", "amp", "amplitude"), "mag")
_PARTS |= dict.fromkeys(("phase", "ang", "cang", "arg"), "phase")
_AXES = {"antenna": "antenna", "port": "antenna", "theta": "theta", "phi": "phi"}
_AXES |= dict.fromkeys(("frequency", "freq"), "frequency")
_SIZES = {"": 1, "k": 1e3, "m": 1e-3, "u": 1e-6, "\u03bc": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_VOLTS = {f"{prefix}v": size for prefix, size in _SIZES.items()} | {"volt": 1, "volts": 1}
_HERTZ = {"hz": 1, "hertz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
_DEGREES: dict[str, float] = dict.fromkeys(("deg", "degree", "degrees"), 1)
_DEGREES |= dict.fromkeys(("rad", "radian", "radians"), 180 / np.pi)
_FILLERS = {"e", "field", "part", "of", "in", "angle", "per", "m", "meter", "metre", "linear"}
_FILLERS |= {"far", "azimuth", "colatitude", "zenith", "polar"}
_POWERS = {"dir", "directivity", "gain", "grlz", "rlzd"}


def read_arrays(path: Path) -> Grid:
    """The three axes, and `e_theta` and `e_phi` of shape (3, frequency, theta, phi)."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 100 * MAX_POINTS:
                raise ValueError(f"it has over {MAX_POINTS:,} points; use a coarser grid")
        with np.load(path) as file:
            if missing := [key for key in (*AXES, *COMPONENTS) if key not in file]:
                raise ValueError(f"it has no array called {missing[0]}")
            if file.get("format", FORMAT) != FORMAT:
                raise ValueError(f"its format is {file['format']}, not {FORMAT}")
            ground = cast(Ground, str(file.get("ground", "none")))
            if ground not in get_args(Ground):
                raise ValueError(f"ground must be one of {', '.join(get_args(Ground))}")
            axes = [np.ravel(file[key]).astype(np.float64, casting="same_kind") for key in AXES]
            fields = [file[key] for key in COMPONENTS]
        shape = (3, *map(len, axes))
        for key, field in zip(COMPONENTS, fields, strict=True):
            if field.shape != shape or field.dtype.kind != "c":
                raise ValueError(
                    f"{key} must be complex, of shape {shape} for antenna, frequency, theta and "
                    f"phi, not {field.dtype} of shape {field.shape}"
                )
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise TridoaError(f"{path} is not a table of patterns: {error}") from None
    frequency, theta, phi = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
    antennas = np.stack(fields, -1).astype(np.complex128).reshape(3, -1, 2)
    samples = [Samples(frequency, theta, phi, field) for field in antennas]
    return Grid.of(samples, [f"{path}, antenna {number}" for number in (1, 2, 3)], ground)


def read_text(paths: Sequence[Path]) -> Grid:
    """One file with a column `antenna`, or a file for each antenna."""
    samples, names = [], []
    for path in paths:
        try:
            columns = _columns(path)
            points = Samples(
                columns["frequency"],
                columns["theta"],
                columns["phi"],
                np.stack([_component(columns, name) for name in ("theta", "phi")], 1),
            )
            if len(paths) > 1:
                samples.append(points)
                names.append(str(path))
                continue
            numbers = np.unique(columns.get("antenna", []))
            if numbers.tolist() not in ([1, 2, 3], [0, 1, 2]):
                raise TridoaError("one table needs a column `antenna` that holds 1, 2 and 3")
        except TridoaError as error:
            raise TridoaError(f"{path}: {error}") from None
        for number in numbers:
            samples.append(Samples._make(each[columns["antenna"] == number] for each in points))
            names.append(f"{path}, antenna {number:g}")
    return Grid.of(samples, names)


def _columns(path: Path) -> dict[str, Floats]:
    """The columns that have a meaning, in hertz, degrees and volts."""
    with reading_text(path) as file:
        table = Table(file)
        header = max(table.head, key=lambda row: sum(map(bool, map(_key, row.cells))), default=None)
        places = _places(header or Row(0, []))
        assert header
        headings = {key: header.cell(place) for key, place in places.items()}
        values = array("d")
        for row in table:
            if row.line <= header.line or row.is_empty or row.is_comment or row[1] == header[1]:
                continue
            if not values and not any(re.search(r"\d", cell) for cell in row.cells):  # of units
                headings = {key: f"{headings[key]} {row.cell(at)}" for key, at in places.items()}
                continue
            values.extend([table.require(row, place) for place in places.values()])
            if not np.isfinite(sum(values[-len(places) :])):
                raise TridoaError(f"line {row.line} lacks a value")
            if len(values) > 3 * MAX_POINTS * len(places):
                raise TridoaError(f"it has over {MAX_POINTS:,} points; use a coarser grid")
    columns = np.reshape(values, (-1, len(places))).T
    return {
        key: _scaled(key, heading, column)
        for (key, heading), column in zip(headings.items(), columns, strict=True)
    }


def _places(header: Row) -> dict[str, int]:
    keys = [_key(cell) for cell in header.cells]
    for key in filter(None, keys):
        if keys.count(key) > 1:
            raise TridoaError(f"line {header.line} has two columns for {key}")
    for key in ("frequency", "theta", "phi"):
        if key not in keys:
            raise TridoaError(f"no column is called {key}; the header must name {COLUMNS}")
    places = {key: place for place, key in enumerate(keys) if key}
    for angle in ("theta", "phi"):
        if {f"re of e_{angle}", f"im of e_{angle}"} <= {*places}:
            places.pop(f"mag of e_{angle}", None)
            places.pop(f"phase of e_{angle}", None)
        elif (size := places.get(f"mag of e_{angle}")) is not None:
            # CST calls a component Abs(Theta) whatever it shows, and only the total tells.
            bare = "e" not in _words(header.cell(size))
            if bare and any(_POWERS & {*_words(cell)} for cell in header.cells):
                raise TridoaError(
                    f"{header.cell(size)!r} is a gain or a directivity; export the E-field"
                )
    return places


def _words(cell: str) -> list[str]:
    """Those of a heading, with `rETheta` as "e theta", and without HFSS's list of variables."""
    text = unicodedata.normalize("NFKC", re.sub(r" - \S+=.*", "", cell)).lower()
    text = text.replace("\u03b8", " theta ").replace("\u03c6", " phi ")
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<![a-z])r?e(?=theta|phi)", "e ", text))


def _key(cell: str) -> str:
    """What a heading such as `e_theta_re`, `Re(Etheta)` or `Freq [MHz]` stands for, if anything."""
    words = _words(cell)
    if _POWERS & {*words}:
        return ""
    angles = [word for word in words if word in ("theta", "phi")]
    parts = [_PARTS[word] for word in words if word in _PARTS]
    parts += ["phase"] * ({"e", "angle"} <= {*words})
    if angles and parts:
        return f"{parts[0]} of e_{angles[0]}"
    return _AXES.get(words[0], "") if words and len({*words} - _FILLERS) < 3 else ""


def _scaled(key: str, heading: str, column: Floats) -> Floats:
    """A word that is not understood may change what the column means, so it is refused."""
    if key == "antenna":
        return column
    words = [word for word in _words(heading) if word not in {*_FILLERS, *_PARTS, *_AXES}]
    if any(word.startswith("db") for word in words):
        raise TridoaError(f"{heading!r} is in decibels; export the field on a linear scale")
    angle = key in ("theta", "phi") or key.startswith("phase")
    units = _HERTZ if key == "frequency" else _DEGREES if angle else _VOLTS
    for word in words:
        if word not in units:
            raise TridoaError(
                f"{word!r} in the heading {heading!r} is not understood; "
                f"the units of {key} are {', '.join(units)}"
            )
    if key.startswith("phase") and not words and 0 < np.abs(column).max(initial=0) < 6.3:
        raise TridoaError(f"{heading!r} may be in radians; add [rad] or [deg] to the heading")
    # The last counts: HFSS may show ang_rad(...) in [deg].
    return column * (units[words[-1]] if words else 1)


def _component(columns: dict[str, Floats], angle: str) -> Complexes:
    real, imaginary, size, phase = (
        columns.get(f"{part} of e_{angle}") for part in ("re", "im", "mag", "phase")
    )
    if real is not None and imaginary is not None:
        return real + 1j * imaginary
    if size is not None and phase is not None:
        return np.asarray(size * np.exp(1j * np.radians(phase)))
    raise TridoaError(
        f"it needs the columns e_{angle}_re and e_{angle}_im, "
        f"or e_{angle}_mag and e_{angle}_phase_deg"
    )
