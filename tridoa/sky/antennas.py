"""The antennas' response to the field at each frequency, and how well it is known."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.tomlfile import read_toml
from tridoa.config.instrument import Instrument
from tridoa.sky import antenna_file, coverage
from tridoa.sky.coverage import Covered
from tridoa.sky.coverage import Uncertainty as Uncertainty
from tridoa.sky.geometry import Floats
from tridoa.sky.response_curve import Complexes as Complexes
from tridoa.sky.response_curve import interpolate

MAX_BANDS = 64
MAX_FREQUENCIES = 4096
MAX_DELAY_S = 1.0
# Of the antennas' directions alone. Two at right angles and a third 4 degrees from their plane.
MAX_CONDITION = 30.0
MAX_GAIN_RATIO = 1000.0  # between the strongest and the weakest antenna at one frequency


@dataclass(frozen=True, eq=False)
class Antennas:
    """A complex 3x3 response at each frequency: voltages = response_at(frequency) @ field.

    `response` holds one for each band or, if `frequency_hz` lists any, one for each of those.
    """

    edges_hz: Floats  # (bands - 1,) rising; an edge belongs to the band above it
    response: Complexes  # (bands or frequencies, antenna, axis), without the delays
    frequency_hz: Floats = field(default_factory=lambda: np.empty(0))
    delay_s: Floats = field(default_factory=lambda: np.zeros(3))  # (bands, antenna)
    covered: tuple[Covered, ...] = ()  # where a calibration measured it
    site: antenna_file.Site | None = None  # if it is only the channels, on top of a pattern
    frequency_unknown: bool = False  # it was fitted, and its file does not say at what frequency

    def __post_init__(self) -> None:
        for name in ("edges_hz", "response", "frequency_hz"):
            array = np.array(getattr(self, name), complex if name == "response" else float)
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        check_edges(self.edges_hz)
        bands, listed = len(self.edges_hz) + 1, self.frequency_hz
        object.__setattr__(self, "delay_s", np.broadcast_to(self.delay_s, (bands, 3)))
        if not (abs(self.delay_s) <= MAX_DELAY_S).all():
            raise TridoaError(f"a delay is over {MAX_DELAY_S:g} s")
        if not (np.diff([0, *listed, np.inf]) > 0).all() or len(listed) > MAX_FREQUENCIES:
            raise TridoaError(f"frequency_hz must be 1 to {MAX_FREQUENCIES} rising frequencies")
        if len(listed) and (empty := {*range(bands)} - {*self.band_of(listed).tolist()}):
            raise TridoaError(f"frequency_hz has none {describe_band(self.edges_hz, min(empty))}")
        if self.response.shape != (shape := (len(listed) or bands, 3, 3)):
            raise TridoaError(f"the response must have shape {shape}, not {self.response.shape}")
        for index, response in enumerate(self.response):
            if len(listed):
                _check_triad(response, f" at {listed[index]:g} Hz")
            else:
                _check_triad(response, f" {describe_band(self.edges_hz, index)}" * (bands > 1))

    @classmethod
    def ideal(cls) -> Antennas:
        """Unit antennas on x, y and z."""
        return cls(np.empty(0), np.eye(3, dtype=np.complex128)[None])

    @classmethod
    def sampled(cls, frequency_hz: ArrayLike, response: ArrayLike) -> Antennas:
        """A smooth curve through responses (n, 3, 3) at rising frequencies.

        The complex factor common to the three antennas may jump from one to the next: each is
        scaled to the norm of unit antennas, and turned to the phase of the one before.
        """
        matrices = np.asarray(response, np.complex128)
        step = np.angle((matrices[1:] * matrices[:-1].conj()).sum((1, 2)))
        scale = np.sqrt(3) / np.linalg.norm(matrices, axis=(1, 2))
        common = scale * np.exp(-1j * np.append(0, step.cumsum()))
        return cls(np.empty(0), matrices * common[:, None, None], np.asarray(frequency_hz))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Antennas:
        """Read an antenna file."""
        tables = read_toml(Path(path))
        try:
            return cls(**antenna_file.parse(tables))
        except TridoaError as error:
            raise TridoaError(f"{path}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an antenna file, atomically."""
        from tridoa.base.files import atomic_file

        with atomic_file(path) as file:
            file.write_text(self.to_toml())

    def to_toml(self) -> str:
        """The text of the antenna file."""
        return antenna_file.text(**vars(self))

    @property
    def correction(self) -> Complexes:
        """The inverse of `response`, and so without the delays: field = correction @ voltages."""
        return np.linalg.inv(self.response).astype(np.complex128)

    def response_at(self, frequency_hz: ArrayLike) -> Complexes:
        """The response (..., 3, 3). It is smooth in frequency, except at `edges_hz`."""
        hz = np.asarray(frequency_hz, np.float64)
        band = self.band_of(hz)
        if len(self.frequency_hz):
            response = np.empty((*hz.shape, 3, 3), np.complex128)
            for index in set(band.ravel().tolist()):
                known, own = self.band_of(self.frequency_hz) == index, band == index
                response[own] = interpolate(self.frequency_hz[known], self.response[known], hz[own])
        else:
            response = self.response[band]
        if self.delay_s.any():
            return response * np.exp(-2j * np.pi * hz[..., None] * self.delay_s[band])[..., None]
        return response

    def uncertainty_at(self, frequency_hz: Floats, instrument: Instrument) -> Uncertainty:
        """A calibration's own uncertainty, or else the instrument's tolerances.

        Either grows away from the frequencies that the response was given for.
        """
        self.check_units(instrument.band)
        hz = np.asarray(frequency_hz, np.float64)
        found = np.zeros((4, len(hz)))
        if not self.covered:
            found[0] = instrument.gain_tolerance_db * np.log(10) / 20
            found[1] = 2 * np.pi * abs(hz) * instrument.delay_tolerance_ns * 1e-9
        if self.covered or len(self.frequency_hz):
            band = self.band_of(hz)
            for index in set(band.ravel().tolist()):
                own = band == index
                grown = coverage.uncertainty(self._spans(index), hz[own], self.response_at)
                found[:, own] = np.hypot(found[:, own], grown)
        if self.frequency_unknown:
            edges = np.clip(np.r_[0, self.edges_hz, np.inf], *instrument.band)
            found[:2] = np.hypot(
                found[:2], coverage.unplaced(self.response, edges, self.band_of(hz), hz)
            )
        return Uncertainty(*found)

    def check_units(self, band_hz: tuple[float, float]) -> None:
        """Refuse frequencies that lie so far below the band that they cannot be in hertz."""
        covered_hz = [span.high_hz for span in self.covered]
        listed = {"edges_hz": self.edges_hz, "frequency_hz": self.frequency_hz}
        for key, values in (listed | {"band_hz of [[covered]]": covered_hz}).items():
            check_hertz(f"the antenna file's {key}", values, band_hz)

    def band_of(self, frequency_hz: ArrayLike) -> NDArray[np.intp]:
        """The band that each frequency lies in."""
        return np.asarray(np.searchsorted(self.edges_hz, np.asarray(frequency_hz), side="right"))

    def _spans(self, band: int) -> list[Covered]:
        if self.covered:
            return [s for s in self.covered if self.band_of((s.low_hz + s.high_hz) / 2) == band]
        listed = self.frequency_hz[self.band_of(self.frequency_hz) == band]
        return [Covered(listed[0], listed[-1], np.zeros(1), np.zeros(1))]


def check_edges(edges_hz: Floats) -> None:
    """Refuse band edges that do not make a table."""
    if edges_hz.ndim != 1 or not (np.diff([0, *edges_hz, np.inf]) > 0).all():
        raise TridoaError("edges_hz must be a rising list of positive frequencies")
    if len(edges_hz) >= MAX_BANDS:
        raise TridoaError(f"{len(edges_hz) + 1} bands is too many; the limit is {MAX_BANDS}")


def check_hertz(name: str, values: ArrayLike, band_hz: tuple[float, float]) -> None:
    """Refuse frequencies that look like megahertz or kilohertz beside this band."""
    low, high = band_hz
    if np.size(values) and (top := np.max(values)) <= high / 1000 and (top < low or not low):
        raise TridoaError(
            f"{name} ends at {top:g} Hz, far below the band of {low:g} to {high:g} Hz; "
            "give it in hertz, as in 5e6 for 5 MHz"
        )


def describe_band(edges_hz: Floats, band: int) -> str:
    """A band's range, in words that can end a sentence."""
    if not len(edges_hz):
        return "at all frequencies"
    if band == 0:
        return f"below {edges_hz[0]:g} Hz"
    if band == len(edges_hz):
        return f"above {edges_hz[-1]:g} Hz"
    return f"from {edges_hz[band - 1]:g} to {edges_hz[band]:g} Hz"


def _check_triad(response: Complexes, where: str) -> None:
    with np.errstate(all="ignore"):
        gains = np.linalg.norm(response, axis=1)
    if not np.isfinite(gains).all():
        raise TridoaError(f"the response is not finite{where}")
    if not gains.min() > gains.max() / MAX_GAIN_RATIO:
        raise TridoaError(
            f"antenna {gains.argmin() + 1} is over {MAX_GAIN_RATIO:g} times weaker "
            f"than another{where}"
        )
    largest, _, smallest = np.linalg.svd(response / gains[:, None], compute_uv=False)
    if smallest * MAX_CONDITION < largest:
        raise TridoaError(
            f"the antennas are coplanar or nearly so{where}, and cannot see the field across "
            f"their plane (condition number over {MAX_CONDITION:g})"
        )
