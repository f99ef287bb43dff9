"""A synthetic capture and its truth, written a block at a time so that any length fits."""

from __future__ import annotations

import csv
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.files import output_file
from tridoa.base.progress import task
from tridoa.config import Config
from tridoa.sky import synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sky.directions import SKY
from tridoa.sky.geometry import Floats, angles_deg, unit_vector
from tridoa.sky.receiver import Receiver
from tridoa.sky.turning import TurningSky

BLOCK_SAMPLES = 2**19
TRUTH_COLUMNS = (
    "capture",
    "start_sample",
    "frequency_hz",
    "azimuth_deg",
    "elevation_deg",
    "circularity",
    "polarisation_degree",
    "bandwidth_hz",
    "snr_db",
    "bound_deg",
)


@dataclass(frozen=True)
class Scene:
    """What is in the sky. Whatever is None is drawn anew for each source of each integration.

    On a platform that turns, it is drawn once, and a direction that is given is that at the start.
    """

    integrations: int = 100
    sources: int = 1  # in each integration, of equal strength
    snr_db: tuple[float, float] = (20, 20)  # of each source, uniform over this range
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    frequency_hz: float | None = None
    circularity: float | None = None  # of the polarised part
    polarisation_degree: float = 1.0
    bandwidth_hz: float = 0.0
    noise_counts: float | None = None  # RMS; by default a random level that does not clip
    fall_db: float = 0.0  # of the background, across the default band
    turn_deg: float | None = None  # of the platform during the capture, about a random axis
    platform_lines: int = 0  # of the sources, which turn with it
    seed: int = 1


def simulate(path: Path, scene: Scene, config: Config) -> list[Path]:
    """Write the capture `path`, a `.npz` or `.npy`. Return its truth file, and any attitude table.

    `config` gives the sample rate, band, antennas, frame length and frames per integration.
    """
    rate_hz = config.instrument.sample_rate_hz
    if path.suffix not in (".npz", ".npy"):
        raise TridoaError(f"{path} must end in .npz, which also holds the sample rate, or .npy")
    receiver = Receiver.of(config)
    _check(scene, receiver)
    length = scene.integrations * config.core.frame_length * (config.detection.average or 1)
    rng = np.random.default_rng(scene.seed)
    beside, sky = [_truth_path(path)], _turning_sky(rng, scene, receiver)
    # A truth file may hold a user's own measurements, so its header is no proof that it is ours.
    with ExitStack() as files:
        truth = files.enter_context(output_file(beside[0], "truth"))
        capture = files.enter_context(output_file(path, "capture"))
        if sky:
            beside.append(beside[0].with_suffix("").with_suffix(".attitude.csv"))
            attitude = files.enter_context(output_file(beside[1], "attitude"))
            sky.write_attitude(attitude, length / rate_hz)
        size, free = length * 3 * 2, shutil.disk_usage(capture).free
        if size > free:
            raise TridoaError(f"{path} needs {size / 1e9:.3g} GB, and {free / 1e9:.3g} GB is free")
        with (
            _array_writer(capture, length, rate_hz) as samples,
            truth.open("w", newline="", encoding="utf-8") as text,
            task("simulate", size, "B") as advance,
        ):
            table = csv.writer(text, lineterminator="\n")
            table.writerow(TRUTH_COLUMNS + (SKY if sky else ()))
            for counts, rows in _blocks(rng, scene, config, receiver, sky):
                samples.write(counts.astype("<i2", copy=False).data)
                table.writerows([path.name, int(start), *rest] for start, *rest in rows.tolist())
                advance(counts.nbytes)
    return beside


def _truth_path(path: Path) -> Path:
    """NAME.truth.csv, or NAME.npy.truth.csv if that is the truth of NAME.npz; and the reverse."""
    twin = path.with_suffix(".npy" if path.suffix == ".npz" else ".npz")
    usual = path.with_suffix(".truth.csv")
    own, twins = (each.with_name(f"{each.name}.truth.csv") for each in (path, twin))
    if own.exists():
        return own
    if twins.exists() or not (twin.exists() and usual.is_file()):
        return usual
    with usual.open(encoding="utf-8", errors="replace") as file:
        rows = csv.reader(file.readline(4096) for _ in range(2))
        return usual if any(row[:1] == [path.name] for row in rows) else own


def _blocks(
    rng: np.random.Generator,
    scene: Scene,
    config: Config,
    receiver: Receiver,
    sky: TurningSky | None,
) -> Iterator[tuple[NDArray[np.int16], Floats]]:
    """Counts, and the numeric columns of their truth."""
    instrument, rate_hz = config.instrument, config.instrument.sample_rate_hz
    frame_length, average = config.core.frame_length, config.detection.average or 1
    response = receiver.response
    length = frame_length * average
    # `render` takes the density at the top of the band, and SNR counts the noise of all of it.
    spread = np.sqrt(np.mean(synthetic.background(np.fft.rfftfreq(length), scene.fall_db) ** 2))

    step = max(BLOCK_SAMPLES // length, 1)
    for first in range(0, scene.integrations, step):
        count = min(step, scene.integrations - first)
        on_sky: tuple[Floats, ...] = ()
        if sky:
            waves = sky.seen((first + np.arange(count) + 0.5) / scene.integrations)
            on_sky = angles_deg(np.where(sky.is_own[:, None], np.nan, sky.waves.toward))
        else:
            waves = _draw(rng, count, scene, receiver)
        snr_db = rng.uniform(min(scene.snr_db), max(scene.snr_db), count)
        if scene.sources:
            together_db = snr_db + 10 * np.log10(scene.sources)
            waves, noise = synthetic.random_level(rng, waves, together_db, response, instrument)
            if scene.noise_counts is not None:
                gain = scene.noise_counts / noise
                waves, noise = waves.scaled(gain), noise * gain
        else:
            usual = 10 * synthetic.MIN_NOISE_COUNTS * 2**instrument.adc_shift
            noise = np.full(count, scene.noise_counts or usual)
        samples = synthetic.render(
            rng,
            waves,
            frame_length,
            average,
            noise=noise / spread,
            fall_db=scene.fall_db,
            response=response,
        )
        nearby = (
            noise[:, None] / spread * synthetic.background(waves.frequency_cycles, scene.fall_db)
        )
        columns = np.broadcast_arrays(
            (first + np.arange(count))[:, None] * length,
            instrument.offset_hz + waves.frequency_cycles * rate_hz,
            *angles_deg(waves.toward),
            waves.circularity,
            waves.polarisation_degree,
            waves.bandwidth_cycles * rate_hz,
            10 * np.log10(synthetic.power(waves, response) / (3 * noise[:, None] ** 2)),
            bound_deg(waves, nearby, frame_length, average, response),
            *on_sky,
        )
        truth = np.stack(columns, -1).reshape(-1, len(columns)).round(6)
        yield synthetic.digitise(samples, instrument), truth


def _check(scene: Scene, receiver: Receiver) -> None:
    """Refuse what the ADC cannot sample, and what a pattern does not describe."""
    instrument, hz = receiver.instrument, scene.frequency_hz
    first_hz, half_hz = instrument.offset_hz, instrument.sample_rate_hz / 2
    if scene.bandwidth_hz >= half_hz or not (hz is None or 0 <= hz - first_hz < half_hz):
        raise TridoaError(
            f"frequency and bandwidth must be under half the sample rate, {half_hz:g} Hz"
            + f", with frequency counted from {first_hz:g} Hz" * bool(first_hz)
        )
    if isinstance(receiver.response, synthetic.Directional):
        grid = receiver.response.pattern.grid
        for name, value, ends in (
            ("frequency", hz, grid.frequency_hz[[0, -1]]),
            ("elevation", scene.elevation_deg, 90 - grid.theta_deg[[-1, 0]]),
        ):
            if value is not None and not ends[0] <= value <= ends[1]:
                raise TridoaError(
                    f"the patterns cover {name} from {ends[0]:g} to {ends[1]:g}, not {value:g}"
                )


def _turning_sky(rng: np.random.Generator, scene: Scene, receiver: Receiver) -> TurningSky | None:
    if scene.platform_lines > (0 if scene.turn_deg is None else scene.sources):
        raise TridoaError("--platform-lines needs --turn, and at least as many --sources")
    if scene.turn_deg is None:
        return None
    if isinstance(receiver.response, synthetic.Directional) and receiver.min_elevation_deg > -90:
        raise TridoaError("--turn needs antennas that see the whole sky")
    waves, axis = _draw(rng, 1, scene, receiver), rng.standard_normal(3)
    is_own = rng.permutation(scene.sources) < scene.platform_lines
    return TurningSky(waves, np.radians(scene.turn_deg) * axis / np.linalg.norm(axis), is_own)


def _draw(
    rng: np.random.Generator, count: int, scene: Scene, receiver: Receiver
) -> synthetic.Waves:
    rate_hz, first_hz = receiver.instrument.sample_rate_hz, receiver.instrument.offset_hz
    azimuth, elevation = angles_deg(receiver.directions(rng, count, scene.sources))
    if scene.azimuth_deg is not None:
        azimuth.fill(scene.azimuth_deg)
    if scene.elevation_deg is not None:
        elevation.fill(scene.elevation_deg)
    hz = scene.frequency_hz
    return synthetic.draw(
        rng,
        count,
        scene.sources,
        toward=unit_vector(azimuth, elevation),
        frequency_cycles=None if hz is None else (hz - first_hz) / rate_hz,
        circularity=scene.circularity,
        polarisation_degree=scene.polarisation_degree,
        bandwidth_cycles=scene.bandwidth_hz / rate_hz,
        band_cycles=receiver.band_cycles,
    )


@contextmanager
def _array_writer(path: Path, length: int, rate_hz: float) -> Iterator[IO[bytes]]:
    """The open file, or member of an archive, after the header of an int16 array (length, 3)."""
    header = {"descr": "<i2", "fortran_order": False, "shape": (length, 3)}
    with ExitStack() as stack:
        file: IO[bytes]
        if path.suffix == ".npz":
            np.savez(path, sample_rate_hz=rate_hz)
            archive = stack.enter_context(zipfile.ZipFile(path, "a"))
            file = stack.enter_context(archive.open("samples.npy", "w", force_zip64=True))
        else:
            file = stack.enter_context(path.open("wb"))
        np.lib.format.write_array_header_1_0(file, header)
        yield file
