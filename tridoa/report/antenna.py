"""Measures a run's antennas: the core, a search over the pattern, and the best 3x3 correction."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.config import Config
from tridoa.config.file import CONFIG_FILE, recorded_config
from tridoa.engines.locator import Locator
from tridoa.estimator import pattern_search
from tridoa.firmware.processor.interpreter import program_of
from tridoa.network import trained
from tridoa.report.antenna_figures import (
    METHODS,
    SCENES,
    AntennaReport,
    BandOutcomes,
    MethodOutcome,
    Patch,
    Quantisation,
)
from tridoa.sky import synthetic
from tridoa.sky.geometry import Floats, angles_deg
from tridoa.sky.patterns.view import ANTENNAS_FILE, View, frame
from tridoa.sky.receiver import Receiver
from tridoa.sky.scoring import match

SNR_DB, SOURCES, MAX_SOURCES = 30.0, 3000, 1_000_000
PARTIAL_AVERAGE, MAX_PARTIAL_DEGREE = 8, 0.8
# Of the tones, the share that each scene has.
SHARES = {"tones": 1, "tolerances": 1 / 4, "partial": 1 / 4, "linear": 1 / 8}
BLOCK_FRAMES = 128
SOURCES_PER_CELL, MAX_BANDS, MAX_RINGS = 30, 15, 8
_INSTRUMENT = ("sample_rate_hz", "offset_hz", "gain_tolerance_db", "delay_tolerance_ns")

Flags = NDArray[np.bool_]


class _Trials(NamedTuple):
    """Sources, and how each method did on them, as (sources, methods)."""

    toward: Floats
    frequency_hz: Floats
    error_deg: Floats
    valid: Flags
    wrong: Flags
    decided: Flags

    def outcomes(self, chosen: Flags | slice = slice(None)) -> dict[str, MethodOutcome]:
        error_deg, valid, wrong, decided = (each[chosen].T for each in self[2:])
        return {
            name: MethodOutcome(
                sources=error_deg.shape[1],
                median_deg=np.median(error_deg[i]),
                p90_deg=np.percentile(error_deg[i], 90),
                valid_share=valid[i].mean(),
                wrong_share=wrong[i].mean(),
                decided_share=decided[i].mean(),
            )
            for i, name in enumerate(METHODS)
            if error_deg.size
        }


def measure(
    build: Path,
    config: Config | None = None,
    *,
    actual: Sequence[Path] = (),
    sources: int = SOURCES,
    seed: int = 1,
) -> AntennaReport:
    """`config`, by default the run's own, gives the sample rate and the channels' tolerances.

    With `actual` patterns, the signals come through those, as if the model were not quite right.
    """
    if not 1 <= sources <= MAX_SOURCES:
        raise TridoaError(f"sources must be from 1 to {MAX_SOURCES:,}, not {sources}")
    networks = trained.of_run(build)
    if (view := networks.view) is None:
        raise TridoaError(f"{build} holds no network that was trained on instrument.patterns")
    if config is None:
        config = recorded_config(build) if (build / CONFIG_FILE).exists() else Config()
    given = {key: getattr(config.instrument, key) for key in _INSTRUMENT}
    if actual:  # which may differ from the model as the site does
        given |= {key: getattr(config.instrument, key) for key in ("ground_known", "antennas")}
    else:
        given["ground_known"] = True
    config = networks.configured(Config().replace(instrument=given | {"band_hz": view.band_hz}))
    receiver = Receiver.of(config.replace(instrument={"patterns": actual} if actual else {}))
    trials = {}
    with task(f"antennas of {build.name}", len(SCENES), " scenes") as advance:
        for index, scene in enumerate(SCENES):
            locators = _locators(config, build, PARTIAL_AVERAGE if scene == "partial" else 1)
            rng, count = (
                np.random.default_rng([seed, index]),
                max(round(sources * SHARES[scene]), 1),
            )
            step = BLOCK_FRAMES // locators[0].settings.average
            blocks = [
                _try(rng, scene, min(step, count - first), receiver, locators)
                for first in range(0, count, step)
            ]
            trials[scene] = _Trials._make(map(np.concatenate, zip(*blocks, strict=True)))
            advance(1)
    operations = [
        network.weights + len(program_of(config, network).steps)
        for network in (networks.network, trained.shipped().network)
    ]
    operations.insert(1, pattern_search.OPERATIONS)
    return AntennaReport(
        name=build.resolve().name,
        actual=[path.name for path in actual],
        snr_db=SNR_DB,
        seed=seed,
        band_hz=view.band_hz,
        pole=view.pole,
        min_elevation_deg=view.min_elevation_deg,
        operations=dict(zip(METHODS, operations, strict=True)),
        quantisation=_quantisation(networks.model_folder / "training.json"),
        scenes={scene: each.outcomes() for scene, each in trials.items()},
        bands=[*_bands(trials["tones"], view)],
        patches=[*_patches(trials["tones"], view)],
        partial_bands=[*_bands(trials["partial"], view)],
        partial_patches=[*_patches(trials["partial"], view)],
    )


def _quantisation(path: Path) -> Quantisation | None:
    """None for a model of the user's own."""
    try:
        stored = json.loads(path.read_bytes())
        errors = {step: sets["strong_tones"] for step, sets in stored["median_error_deg"].items()}
        return Quantisation(weight_bits=stored["settings"]["weight_bits"], median_deg=errors)
    except (OSError, ValueError, KeyError):
        return None


def _locators(config: Config, build: Path, average: int) -> list[Locator]:
    """In the order of METHODS. The last is the core for short antennas, with an antenna file."""
    config = config.replace(detection={"average": average})
    antennas = trained.of_run(build).model_folder / ANTENNAS_FILE
    plain = config.replace(instrument={"patterns": None, "antennas": antennas})
    own = [Locator(config, engine=engine, build=build) for engine in ("fixed", "search")]
    return [*own, Locator(plain)]


def _try(
    rng: np.random.Generator, scene: str, count: int, receiver: Receiver, locators: list[Locator]
) -> _Trials:
    instrument, average = receiver.instrument, locators[0].settings.average
    length = locators[0].config.core.frame_length
    given: dict[str, Any] = {"axial_ratio": 0} if scene == "linear" else {}
    if scene == "partial":
        given = {"polarisation_degree": rng.uniform(0, MAX_PARTIAL_DEGREE, count)}
    waves = receiver.draw(rng, count, **given)
    hz = instrument.offset_hz + waves.frequency_cycles * instrument.sample_rate_hz
    response = synthetic.response_at(receiver.response, waves.frequency_cycles, waves.toward)[:, 0]
    if scene == "tolerances":
        gain_db, delay_ns = rng.standard_normal((2, count, 3))
        phase = 2 * np.pi * hz * delay_ns * instrument.delay_tolerance_ns * 1e-9
        response *= (10 ** (gain_db * instrument.gain_tolerance_db / 20) * np.exp(1j * phase))[
            ..., None
        ]
    waves, noise = synthetic.random_level(rng, waves, SNR_DB, response)
    samples = synthetic.render(rng, waves, length, average, noise=noise, response=response)
    counts, results = synthetic.digitise(samples), []
    for locator in locators:
        rows = locator.rows(counts)
        rows["frequency_hz"] -= instrument.offset_hz
        found = match(rows, waves, length, average, instrument.sample_rate_hz)
        claim_deg = np.hypot(found.rows["sigma_deg"], found.rows["systematic_deg"])
        wrong = found.valid & (found.error_deg > 4 * claim_deg + found.rows["size_deg"])
        decided = found.valid & np.isnan(found.rows["other_azimuth_deg"])
        results.append((np.where(found.found, found.error_deg, 90), found.valid, wrong, decided))
    return _Trials(waves.toward[:, 0], hz[:, 0], *map(np.hstack, zip(*results, strict=True)))


def _bands(trials: _Trials, view: View) -> Iterator[BandOutcomes]:
    count = np.clip(len(trials.toward) // SOURCES_PER_CELL, 1, MAX_BANDS)
    for low, high in pairwise(np.linspace(*view.band_hz, count + 1)):
        if outcomes := trials.outcomes((trials.frequency_hz >= low) & (trials.frequency_hz < high)):
            yield BandOutcomes(band_hz=(low, high), outcomes=outcomes)


def _patches(trials: _Trials, view: View) -> Iterator[Patch]:
    """Of equal solid angle, in rings about the pole."""
    azimuth, elevation = angles_deg(trials.toward @ frame(view.pole).T)
    rings = int(np.clip(np.sqrt(len(azimuth) / (1.5 * SOURCES_PER_CELL)), 1, MAX_RINGS))
    heights = np.linspace(np.sin(np.radians(view.min_elevation_deg)), 1, rings + 1)
    for low, high in pairwise(np.degrees(np.arcsin(heights))):
        for start, stop in pairwise(np.linspace(0, 360, 3 * rings // 2 + 1)):
            inside = (elevation > low) & (elevation <= high) & (azimuth >= start) & (azimuth < stop)
            if outcomes := trials.outcomes(inside):
                yield Patch(
                    azimuths_deg=(start, stop), elevations_deg=(low, high), outcomes=outcomes
                )
