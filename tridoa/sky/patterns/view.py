"""The sky and the band that a pattern is used over, and the 3x3 correction that fits it best."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.config.instrument import Instrument
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import Floats, angles_deg, unit_vector
from tridoa.sky.patterns import correction
from tridoa.sky.patterns.grid import Grid, null_vector

if TYPE_CHECKING:
    from tridoa.sky.patterns.smooth import Pattern

FORMAT = 2  # format 1 has no soil_doubt
VIEW_FILE, ANTENNAS_FILE = "view.json", "antennas.toml"
MIN_FREQUENCIES, MAX_STEP_DEG = 4, 15.0
MAX_INTERPOLATION_ERROR_DEG = 0.15  # RMS over the view
WHOLE_SKY_DEG = -90.0
FITTED_DIRECTIONS = 1000
DOUBT_STEPS, DOUBT_DIRECTIONS = 33, 200


@dataclass(frozen=True, eq=False)
class View:
    """Sources are taken to lie at least `min_elevation_deg` above the equator of `pole`."""

    antennas: Antennas
    band_hz: tuple[float, float]
    pole: tuple[float, float, float]  # a unit vector
    min_elevation_deg: float
    # At each of the antennas' frequencies, the share of power that their correction leaves along
    # the line of sight.
    misfit: tuple[float, ...]
    soil_doubt: tuple[float, ...] = ()  # the `doubt` from soils between dry and wet

    @classmethod
    def of(cls, pattern: Pattern, instrument: Instrument) -> View:
        """Refuse a pattern that does not cover the instrument's view, or covers it too coarsely."""
        grid, pole = pattern.grid, unit_pole(instrument)
        band_hz = covered_band(grid, instrument)
        edge_deg = _edge_deg(grid, instrument)
        if edge_deg == WHOLE_SKY_DEG:  # the hemisphere then only orders a row's two directions
            pole = (0, 0, 1)
        _check_angles(grid, pole, edge_deg)
        _check_smoothness(pattern, band_hz, pole, edge_deg)
        toward = spiral(FITTED_DIRECTIONS, pole, edge_deg)
        antennas, misfit = correction.fitted(pattern, toward, band_hz)
        return cls(antennas, band_hz, pole, edge_deg, misfit)

    @property
    def two_sided(self) -> bool:
        """Whether the view reaches below the equator, so that k and -k may both lie in it."""
        return self.min_elevation_deg < 0

    def spread(self) -> Floats:
        """Directions that cover the view evenly."""
        return spiral(DOUBT_DIRECTIONS, self.pole, self.min_elevation_deg)

    def doubt(self, pattern: Pattern, actual: Pattern) -> Floats:
        """The error from taking `actual` antennas for `pattern`, at even steps across the band.

        It is the `turn`, and the `twist`, that leave as much field along the null vector.
        """
        hz, toward = np.linspace(*self.band_hz, DOUBT_STEPS)[:, None], self.spread()
        correction = np.linalg.inv(self.antennas.response_at(hz))
        null = null_vector(correction @ pattern.steering(toward, hz))
        field = correction @ actual.steering(toward, hz)
        leak = np.sum(abs(np.vecmat(null.conj(), field)) ** 2, 2) / np.sum(abs(field) ** 2, (2, 3))
        return np.asarray(np.sqrt(leak.mean(1) / 2))

    def place(self, frequency_hz: Floats) -> Floats:
        """From 0 to 1 across the band."""
        return (frequency_hz - self.band_hz[0]) / (self.band_hz[1] - self.band_hz[0])

    def save(self, folder: Path) -> None:
        """Write all but the pattern."""
        keys = ("band_hz", "pole", "min_elevation_deg", "misfit", "soil_doubt")
        stored = {"format": FORMAT} | {key: getattr(self, key) for key in keys}
        (folder / VIEW_FILE).write_text(json.dumps(stored, indent=2) + "\n")
        (folder / ANTENNAS_FILE).write_text(self.antennas.to_toml())

    @classmethod
    def load(cls, folder: Path) -> View:
        """Read what `save` wrote."""
        try:
            stored = json.loads((folder / VIEW_FILE).read_bytes())
            if stored["format"] not in (1, FORMAT):
                raise ValueError(f"its format is {stored['format']!r}, not 1 or {FORMAT}")
            (low, high), (x, y, z) = map(float, stored["band_hz"]), map(float, stored["pole"])
            edge_deg, misfit = float(stored["min_elevation_deg"]), (*map(float, stored["misfit"]),)
            soil_doubt = tuple(map(float, stored.get("soil_doubt", ())))
        except (ValueError, LookupError, TypeError) as error:
            raise TridoaError(f"{folder / VIEW_FILE} cannot be read: {error}") from None
        antennas = Antennas.load(folder / ANTENNAS_FILE)
        return cls(antennas, (low, high), (x, y, z), edge_deg, misfit, soil_doubt)


def unit_pole(instrument: Instrument) -> tuple[float, float, float]:
    """The hemisphere's pole, of length 1."""
    x, y, z = np.divide(instrument.hemisphere, np.linalg.norm(instrument.hemisphere)).tolist()
    return x, y, z


def in_cap(turn: Floats, height: Floats, pole: tuple[float, ...], edge_deg: float) -> Floats:
    """Maps the unit square onto the sky above `edge_deg`, keeping areas in proportion."""
    lowest = np.sin(np.radians(edge_deg))
    local = unit_vector(360 * turn, np.degrees(np.arcsin(lowest + height * (1 - lowest))))
    return np.asarray(local @ frame(pole))


def spiral(count: int, pole: tuple[float, ...], edge_deg: float) -> Floats:
    """Evenly spread directions, each a golden angle from the one before."""
    index = np.arange(count)
    return in_cap(index * (np.sqrt(5) - 1) / 2, (index + 0.5) / count, pole, edge_deg)


def frame(pole: tuple[float, ...]) -> Floats:
    """Right-handed axes as rows, with the pole last. They are x, y and z if the pole is z."""
    x, _, z = pole
    side = -1 if z < 0 else 1
    first = np.array([1, 0, 0]) - x * np.add(pole, [0, 0, side]) / (1 + abs(z))
    return np.array([first, np.cross(pole, first), pole])


def covered_band(grid: Grid, instrument: Instrument) -> tuple[float, float]:
    """The instrument's band. A default one may reach a step past the grid, and is then cut."""
    hz, (low, high) = grid.frequency_hz, instrument.band
    if len(hz) < MIN_FREQUENCIES:
        raise TridoaError(
            f"the patterns are too coarse in frequency: they have {len(hz)}, "
            f"and need at least {MIN_FREQUENCIES}"
        )
    slack = 1e-4 * hz[[0, -1]]  # NEC prints five digits
    if not instrument.band_hz:
        slack += np.diff(hz)[[0, -1]]
    if low < hz[0] - slack[0] or high > hz[-1] + slack[1]:
        raise TridoaError(
            f"the patterns cover {hz[0] / 1e6:g} to {hz[-1] / 1e6:g} MHz, and the band is "
            f"{low / 1e6:g} to {high / 1e6:g} MHz; extend them, or narrow instrument.band_hz"
        )
    return max(low, float(hz[0])), min(high, float(hz[-1]))


def _edge_deg(grid: Grid, instrument: Instrument) -> float:
    """Unless the user says otherwise, only a ground hides any of the sky."""
    if instrument.min_elevation_deg is not None:
        return instrument.min_elevation_deg
    if grid.ground != "none" or grid.over_soil:
        return 0
    first, last = grid.theta_deg[[0, -1]]
    if first > 0.01 or last < 179.99:
        raise TridoaError(
            f"the patterns cover theta from {first:g} to {last:g} degrees and state no ground, so "
            "a source behind them would be put in the wrong place; extend them from 0 to 180, or "
            "set instrument.min_elevation_deg if no source can lie below that"
        )
    return WHOLE_SKY_DEG


def _check_angles(grid: Grid, pole: tuple[float, ...], edge_deg: float) -> None:
    theta, phi = grid.theta_deg, grid.phi_deg
    centre, radius = 90 - float(angles_deg(pole)[1]), 90 - edge_deg
    low, high = max(centre - radius, 0), min(centre + radius, 180)
    if low < theta[0] - 0.01 or high > theta[-1] + 0.01:
        remedy = "see instrument.min_elevation_deg"
        if not theta[0] - 0.01 <= centre <= theta[-1] + 0.01:
            remedy = f"they must include the pole of instrument.hemisphere, at {centre:.4g}"
        raise TridoaError(
            f"the patterns cover theta from {theta[0]:g} to {theta[-1]:g} degrees, and the field "
            f"of view needs {low:.4g} to {high:.4g}; {remedy}"
        )
    for name, nodes in (("theta", theta), ("phi", np.append(phi, phi[0] + 360))):
        if (step := np.diff(nodes).max()) > MAX_STEP_DEG + 0.01:
            raise TridoaError(
                f"the patterns are too coarse in {name}: they have a step of {step:g} degrees, "
                f"and the limit is {MAX_STEP_DEG:g}"
            )
    if len(theta) < 4:
        raise TridoaError(f"the patterns are too coarse in theta: they have {len(theta)} values")


def _check_smoothness(
    pattern: Pattern, band_hz: tuple[float, float], pole: tuple[float, ...], edge_deg: float
) -> None:
    grid = pattern.grid
    seen = unit_vector(grid.phi_deg, 90 - grid.theta_deg[:, None]) @ pole
    area = (seen > np.sin(np.radians(edge_deg)) + 1e-6) * np.sin(np.radians(grid.theta_deg))[
        :, None
    ]
    first, last = np.searchsorted(grid.frequency_hz, band_hz)
    for axis, name in enumerate(("frequency", "theta", "phi")):
        squares = np.mean(pattern.interpolation_error(axis)[first : last + 1] ** 2, 0)
        error_deg = np.degrees(np.sqrt(np.average(squares, weights=area + 1e-30)))
        if error_deg > MAX_INTERPOLATION_ERROR_DEG:
            raise TridoaError(
                f"the patterns are too coarse in {name}: between their points they are uncertain "
                f"by about {error_deg:.2g} degrees, and the limit is "
                f"{MAX_INTERPOLATION_ERROR_DEG:g}; halve the step"
            )
