"""The text of an antenna file.

For a field Re(E exp(jwt)), an antenna sees

    length * 10^(gain_db/20) * exp(j phase - jw delay) * (r + j (q_theta t + q_phi p)) . E

where r is its unit vector, and t and p point towards greater colatitude and azimuth. An ideal
dipole has no quadrature part q; with it, the form holds any complex vector.
"""

from __future__ import annotations

import textwrap
from typing import Any, NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.sky.coverage import Covered
from tridoa.sky.geometry import Floats, angles_deg, unit_vector
from tridoa.sky.response_curve import Complexes

# Format 2 added frequency_hz, delay_ns and [[covered]], and format 3 [[channel]] and [site].
FORMATS = (1, 2, 3)
TOP = ("format", "edges_hz", "frequency_hz", "antenna", "channel", "covered", "site")
REQUIRED = ("length", "colatitude_deg", "azimuth_deg")
OPTIONAL = ("gain_db", "phase_deg", "quadrature_theta", "quadrature_phi", "delay_ns")
COVERED = ("band_hz", "turn_deg", "twist_deg")
CHANNEL = ("gain_db", "phase_deg", "delay_ns")
SOIL = ("permittivity", "conductivity_s_per_m")
_ON_AXES = [dict(zip(REQUIRED, each, strict=True)) for each in ((1, 90, 0), (1, 90, 90), (1, 0, 0))]


class Site(NamedTuple):
    """What a calibration on top of a deck has found. None leaves the deck's own."""

    soil: tuple[float, ...] | None = None  # as SOIL names them
    length_m: tuple[float, ...] | None = None  # of each antenna


def parse(tables: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Antennas`."""
    _check_keys(tables, (), TOP, "the file")
    if tables.get("format", 1) not in FORMATS:
        raise TridoaError(
            f"format = {tables['format']!r} is not known; it must be the number 1, 2 or 3"
        )
    edges_hz, frequency_hz = (
        _numbers(tables.get(key, []), key).reshape(-1) for key in ("edges_hz", "frequency_hz")
    )
    triad, spans = _tables(tables, "antenna"), _tables(tables, "covered")
    if channels := _tables(tables, "channel"):
        if triad or len(channels) != 3:
            raise TridoaError("expected three [[channel]] tables, and no [[antenna]] beside them")
        for n, table in enumerate(channels, 1):
            _check_keys(table, (), CHANNEL, f"channel {n}")
        triad = [axis | table for axis, table in zip(_ON_AXES, channels, strict=True)]
    if len(triad) != 3:
        raise TridoaError(f"expected three [[antenna]] tables, and found {len(triad)}")
    # Nobody measures a quadrature by hand, and every fit leaves some.
    fitted = tables.get("format") == 1 and any("quadrature_theta" in table for table in triad)
    rows, delays_ns = zip(
        *(
            _antenna(table, len(edges_hz) + 1, len(frequency_hz), f"antenna {n}")
            for n, table in enumerate(triad, 1)
        ),
        strict=True,
    )
    return {
        "edges_hz": edges_hz,
        "response": np.stack(rows, 1),
        "frequency_hz": frequency_hz,
        "delay_s": 1e-9 * np.stack(delays_ns, 1),
        "covered": tuple(_covered(table, f"[[covered]] {n}") for n, table in enumerate(spans, 1)),
        "site": _site(tables["site"]) if "site" in tables else None,
        "frequency_unknown": fitted and not (spans or len(frequency_hz)),
    }


def text(
    edges_hz: Floats,
    response: Complexes,
    frequency_hz: Floats,
    delay_s: Floats,
    covered: tuple[Covered, ...],
    site: Site | None,
    frequency_unknown: bool,
) -> str:
    """The inverse of `parse`, in the earliest format that says it all."""
    version = 3 if site is not None else 1 if frequency_unknown else 2
    lines = ["# tridoa antenna file", f"format = {version}"]
    for key, values in (("edges_hz", edges_hz), ("frequency_hz", frequency_hz)):
        if len(values):
            lines.append(_line(key, values.tolist()))
    if site is not None:
        lines += ["", "[site]", *map(_line, SOIL, site.soil or ())]
        lines += [_line("length_m", [*site.length_m])] if site.length_m else []
    for antenna in range(3):
        if site is None:
            lines += ["", "[[antenna]]"]
            keys = _geometry(response[:, antenna])
        else:
            lines += ["", "[[channel]]"]
            gain = response[:, antenna, antenna]
            keys = {"gain_db": 20 * np.log10(abs(gain))}
            keys["phase_deg"] = np.degrees(np.unwrap(np.angle(gain)))
        for key, values in (keys | {"delay_ns": 1e9 * delay_s[:, antenna]}).items():
            numbers = _rounded(values if key == "length" else values.round(10) + 0.0, 12)
            if key in REQUIRED or numbers:
                lines.append(_line(key, numbers))
    for span in covered:
        lines += ["", "[[covered]]", _line("band_hz", [float(span.low_hz), float(span.high_hz)])]
        lines.append(_line("turn_deg", _rounded(np.degrees(span.turn), 3)))
        lines.append(_line("twist_deg", _rounded(np.degrees(span.twist), 3)))
    return "\n".join(lines) + "\n"


def _rounded(values: Floats, digits: int) -> float | list[float]:
    numbers = [float(f"{value:.{digits}g}") for value in values]
    return numbers if len(set(numbers)) > 1 else numbers[0]


def _line(key: str, value: float | list[float]) -> str:
    return textwrap.fill(f"{key} = {value}", 100, subsequent_indent="    ", break_on_hyphens=False)


def _tables(tables: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = tables.get(key, [])
    if not isinstance(found, list) or not all(isinstance(table, dict) for table in found):
        raise TridoaError(f"each {key} must be a table that starts with [[{key}]]")
    return found


def _check_keys(
    table: dict[str, Any], required: tuple[str, ...], optional: tuple[str, ...], name: str
) -> None:
    known = dict.fromkeys(required + optional)
    for key in table:
        if key not in known:
            raise TridoaError(f"unknown key {key!r} in {name}; the keys are {', '.join(known)}")
    for key in required:
        if key not in table:
            raise TridoaError(f"{name} has no {key}")


def _numbers(value: Any, name: str) -> Floats:
    items = value if isinstance(value, list) else [value]
    if not all(type(item) in (int, float) and abs(item) < 1e300 for item in items):
        raise TridoaError(f"{name} must be a finite number or a list of them, not {value!r:.60}")
    return np.array(value, np.float64)


def _site(table: Any) -> Site:
    if not isinstance(table, dict):
        raise TridoaError("site must be one table that starts with [site]")
    _check_keys(table, SOIL if {*SOIL} & {*table} else (), (*SOIL, "length_m"), "[site]")
    values = {key: _numbers(value, f"{key} of [site]") for key, value in table.items()}
    for key, numbers in values.items():
        if numbers.shape != ((3,) if key == "length_m" else ()) or numbers.min() <= 0:
            raise TridoaError(
                "[site] takes positive numbers: three for length_m, and one for each other key"
            )
    soil = tuple(float(values[key]) for key in SOIL if key in values)
    return Site(soil or None, tuple(map(float, values.get("length_m", ()))) or None)


def _covered(table: dict[str, Any], name: str) -> Covered:
    _check_keys(table, COVERED, (), name)
    band_hz, turn, twist = (_numbers(table[key], f"{key} of {name}").reshape(-1) for key in COVERED)
    if len(band_hz) != 2 or not 0 < band_hz[0] <= band_hz[1]:
        raise TridoaError(f"band_hz of {name} must be [low, high], and positive")
    if not all(len(values) and (values >= 0).all() for values in (turn, twist)):
        raise TridoaError(f"turn_deg and twist_deg of {name} must not be empty or negative")
    return Covered(band_hz[0], band_hz[1], np.radians(turn), np.radians(twist))


def _antenna(
    table: dict[str, Any], bands: int, frequencies: int, name: str
) -> tuple[Complexes, Floats]:
    """One antenna's row of each response, and its delay in each band."""
    _check_keys(table, REQUIRED, OPTIONAL, name)
    value = {}
    for key in REQUIRED + OPTIONAL:
        count, why = bands, f"edges_hz makes {bands} band(s)"
        if frequencies and key != "delay_ns":
            count, why = frequencies, f"frequency_hz lists {frequencies}"
        numbers = _numbers(table.get(key, 0), f"{key} of {name}")
        if numbers.shape not in ((), (count,)):
            raise TridoaError(f"{key} of {name} lists {len(numbers)} values, but {why}")
        value[key] = np.broadcast_to(numbers, count)
    if (value["length"] <= 0).any():
        raise TridoaError(f"length of {name} must be positive")
    if (abs(value["colatitude_deg"] - 90) > 90).any():
        raise TridoaError(f"colatitude_deg of {name} must be from 0 (along +z) to 180")
    along, theta, phi = _axes(value["colatitude_deg"], value["azimuth_deg"])
    minor = value["quadrature_theta"][:, None] * theta + value["quadrature_phi"][:, None] * phi
    with np.errstate(all="ignore"):
        gain = value["length"] * 10 ** (value["gain_db"] / 20)
        weight = gain * np.exp(1j * np.radians(value["phase_deg"]))
        return np.asarray(weight[:, None] * (along + 1j * minor), np.complex128), value["delay_ns"]


def _axes(colatitude_deg: Floats, azimuth_deg: Floats) -> tuple[Floats, Floats, Floats]:
    """The unit vectors r, theta and phi of spherical coordinates."""
    return (
        unit_vector(azimuth_deg, 90 - colatitude_deg),
        unit_vector(azimuth_deg, -colatitude_deg),
        unit_vector(azimuth_deg + 90, 0),
    )


def _geometry(rows: Complexes) -> dict[str, Floats]:
    """The file's keys for one antenna: the inverse of `_antenna`."""
    # The phase of row . row is twice that at which the real and imaginary parts are the major
    # and minor axes of the row's ellipse.
    phase = np.unwrap(np.angle((rows * rows).sum(-1))) / 2
    turned = rows * np.exp(-1j * phase)[:, None]
    length = np.linalg.norm(turned.real, axis=-1)
    azimuth_deg, elevation_deg = angles_deg(turned.real)
    _, theta, phi = _axes(90 - elevation_deg, azimuth_deg)
    return {
        "length": length,
        "colatitude_deg": 90 - elevation_deg,
        "azimuth_deg": azimuth_deg,
        "phase_deg": np.degrees(phase),
        "quadrature_theta": (turned.imag * theta).sum(-1) / length,
        "quadrature_phi": (turned.imag * phi).sum(-1) / length,
    }
