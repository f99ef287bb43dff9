"""Fitting the antennas' response to captures of sources in known directions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.calibration.band import BandFit, fit_band
from tridoa.calibration.curve import CurveSamples
from tridoa.calibration.fit import Undetermined
from tridoa.calibration.nearness import far_enough
from tridoa.calibration.sightings import Sighting, sightings
from tridoa.calibration.site import Estimate, fit_site
from tridoa.calibration.sources import KnownSource, read_sources
from tridoa.captures import Source
from tridoa.config import Config
from tridoa.sky.antennas import Antennas, check_edges, check_hertz, describe_band
from tridoa.sky.geometry import Floats, angles_deg, unit_vector
from tridoa.sky.model import Patterned, model_of
from tridoa.sky.patterns import files

__all__ = ["Band", "Calibration", "KnownSource", "calibrate"]

MAX_SAMPLES = 20_000  # pairs of a direction and a frequency in one band; more add nothing
MAX_SITE_SAMPLES = 2000
GROUND_WAVE_DEG = 3.0  # below this a wave along the soil, which patterns leave out, matters
DISSENT = "disagrees with the others; check or remove it"


@dataclass(frozen=True)
class Band:
    """How well the response of one band fits."""

    sources: list[str]  # the name of the first source in each distinct direction
    residual_deg: Floats  # from each of those directions to the one found after calibration
    uncertainty_deg: float  # RMS error that the calibration is expected to add to new sources
    covered_hz: list[tuple[float, float]]  # the spans in which that holds
    form: str  # how the response changes with frequency, in words

    @property
    def rms_residual_deg(self) -> float:
        return float(np.sqrt(np.mean(self.residual_deg**2)))


@dataclass(frozen=True)
class Calibration:
    antennas: Antennas
    bands: list[Band]
    # On top of a pattern: the soil, the lengths, and the channels' gains and delays, by name.
    estimates: dict[str, Estimate] = field(default_factory=dict)


def calibrate(
    sources: str | os.PathLike[str] | Sequence[KnownSource],
    *,
    edges_hz: Iterable[float] = (),
    config: Config | None = None,
    capture: Source | None = None,
    **capture_options: Any,
) -> Calibration:
    """Fit a response that is smooth in frequency, or refuse if the sources cannot determine one.

    Args:
        sources: a CSV list of them, or the sources themselves. Their polarisation is not needed.
        edges_hz: frequencies at which the response steps, as between a receiver's filters.
        config: frame length, averaging and detection. Its antenna file is ignored. With
            patterns, the soil, the lengths and the channels are fitted on top of them.
        capture: the capture of a CSV list that names none.
        capture_options: how to read the captures; see `open_capture`.
    """
    edges = np.array([*edges_hz], np.float64)
    check_edges(edges)
    if isinstance(sources, str | os.PathLike):
        sources = read_sources(Path(sources), capture)
    if not sources:
        raise TridoaError("there are no sources in the list")
    names = [source.name or f"source {n}" for n, source in enumerate(sources)]
    toward = unit_vector(*np.transpose([(s.azimuth_deg, s.elevation_deg) for s in sources]))
    config = (config or Config()).replace(instrument={"antennas": None})
    model = model_of(config.instrument)
    deck = files.deck_of(config.instrument)
    extent_m = float(np.linalg.norm(deck.segments["ends"], axis=2).max()) if deck else 0
    if isinstance(model, Patterned):
        _check_listed(model, toward, names, edges)
    seen, near = far_enough(sightings(sources, config, capture_options), sources, names, extent_m)
    source, samples = _samples(seen, toward, names, as_axes=not model.has_pattern)
    if isinstance(model, Patterned):
        return _on_pattern(model, samples, [names[index] for index in source], near)
    check_hertz("--edges", edges, (samples.frequency_hz[0], samples.frequency_hz[-1]))
    fits, bands = [], []
    for band in range(len(edges) + 1):
        own = np.flatnonzero(np.searchsorted(edges, samples.frequency_hz, side="right") == band)
        chosen, listed = _some(samples, own, [names[index] for index in source], MAX_SAMPLES)
        where = describe_band(edges, band) if len(edges) else ""
        fits.append(found := _widened(_fit(chosen, listed, where), near))
        spans = [(float(span.low_hz), float(span.high_hz)) for span in found.covered]
        bands.append(Band(listed, found.residual_deg, found.uncertainty_deg, spans, found.form))
    return Calibration(_antennas(edges, fits), bands)


def _check_listed(model: Patterned, toward: Floats, names: list[str], edges_hz: Floats) -> None:
    if len(edges_hz):
        raise TridoaError("on top of patterns each channel must be smooth; leave out --edges")
    grid = model.pattern.grid
    low, high = 90 - grid.theta_deg[[-1, 0]]
    low += GROUND_WAVE_DEG if grid.over_soil else 0
    for name, elevation in zip(names, angles_deg(toward)[1].round(6), strict=True):
        if not low <= elevation <= high:
            raise TridoaError(
                f"{name} is at an elevation of {elevation:g} degrees, and the patterns hold "
                f"only from {low:g} to {high:g}; check or remove it"
            )


def _on_pattern(
    model: Patterned, samples: CurveSamples, names: list[str], near: float
) -> Calibration:
    low, high = model.band_hz
    own = np.flatnonzero(np.clip(samples.frequency_hz, low, high) == samples.frequency_hz)
    if not len(own):
        raise TridoaError(f"no source lies in the patterns' band, {low:g} to {high:g} Hz")
    chosen, listed = _some(samples, own, names, MAX_SITE_SAMPLES)
    try:
        found = fit_site(model, chosen, near)
    except Undetermined as error:
        raise TridoaError(f"the sources cannot determine the site: {error}") from None
    for outlier in found.outliers:
        log.warning("%s %s", listed[outlier], DISSENT)
    spans = [(float(span.low_hz), float(span.high_hz)) for span in found.antennas.covered]
    form = "the channels alone, so the patterns' own network serves"
    if found.antennas.site and found.antennas.site.length_m:
        form = "the site and the channels, so the network must be trained for them"
    band = Band(listed, found.residual_deg, found.uncertainty_deg, spans, form)
    return Calibration(found.antennas, [band], found.estimates)


def _some(
    samples: CurveSamples, own: NDArray[np.intp], names: list[str], most: int
) -> tuple[CurveSamples, list[str]]:
    """Some of `own`, with their directions numbered from 0, and a name for each direction."""
    own = np.sort(np.random.default_rng(0).permutation(own)[:most])
    _, first, direction = np.unique(samples.direction[own], True, True)
    return samples.take(own)._replace(direction=direction), [names[index] for index in own[first]]


def _widened(found: BandFit, variance: float) -> BandFit:
    """With a further mean square error in each direction."""
    more = np.sqrt(variance / 2)
    covered = [
        span._replace(turn=np.hypot(span.turn, more), twist=np.hypot(span.twist, more))
        for span in found.covered
    ]
    total_deg = float(np.hypot(found.uncertainty_deg, np.degrees(np.sqrt(variance))))
    return found._replace(covered=covered, uncertainty_deg=total_deg)


def _samples(
    seen: Iterable[Sighting], toward: Floats, names: list[str], as_axes: bool
) -> tuple[NDArray[np.intp], CurveSamples]:
    """The sightings summed for each direction, or axis, and bin; and a source for each sum."""
    axes = (toward[:, :, None] * toward[:, None, :]).reshape(-1, 9) if as_axes else toward
    _, first, axis = np.unique(axes.round(9) + 0.0, True, True, axis=0)
    sums: dict[tuple[int, float], list[Any]] = {}
    unseen = set(range(len(names)))
    for source, bin_hz, frequency_hz, matrix, weight in seen:
        total = sums.setdefault((first[axis[source]], bin_hz), [source, 0.0, 0.0, 0.0])
        total[1:] = total[1] + weight * frequency_hz, total[2] + weight * matrix, total[3] + weight
        unseen.discard(source)
    if unseen:
        cause = "too weak or broad, clipped, outside the band or not at the listed frequency"
        if len(unseen) == len(names):
            raise TridoaError(f"none of the {len(names)} sources was found: {cause}")
        name = names[min(unseen)]
        log.warning(
            "left out %d of %d sources (first: %s): %s", len(unseen), len(names), name, cause
        )
    sources, hz, matrices, weights = map(np.array, zip(*sums.values(), strict=True))
    hz, matrices = hz / weights, matrices / weights[:, None, None]
    # No single wave reaches the smallest eigenvalue, so that is noise.
    powers, vectors = np.linalg.eigh(matrices)
    powers = powers[:, 1:] - powers[:, :1]
    modes = vectors[..., 1:] * np.sqrt(powers / powers.sum(1, keepdims=True))[:, None]
    samples = CurveSamples(hz, first[axis[sources]], toward[sources], matrices, modes, weights)
    return sources[hz.argsort()], samples.take(hz.argsort())


def _fit(samples: CurveSamples, names: list[str], where: str) -> BandFit:
    def dissent(outlier: int) -> str:
        return f"{names[outlier]} {DISSENT}"

    try:
        found = fit_band(samples)
    except Undetermined as error:
        cause = error if error.outlier is None else dissent(error.outlier)
        subject = f"the response {where}".strip()
        raise TridoaError(f"the sources cannot determine {subject}: {cause}") from None
    if found.outlier is not None:
        log.warning("%s", dissent(found.outlier))
    return found


def _antennas(edges_hz: Floats, fits: list[BandFit]) -> Antennas:
    frequency_hz = np.concatenate([found.frequency_hz for found in fits])
    return Antennas(
        edges_hz,
        np.concatenate([found.response for found in fits]),
        frequency_hz if len(frequency_hz) > len(fits) else np.empty(0),
        np.array([found.delay_s for found in fits]),
        tuple(span for found in fits for span in found.covered),
    )
