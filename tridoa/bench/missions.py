"""The parts of the bench that time attitudes, spectral matrices, decks, sites and budgets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tomli_w

from tridoa import examples
from tridoa.bench import timing
from tridoa.bench.results import Figure
from tridoa.bench.surveying import PLAIN, call_s
from tridoa.bench.workload import SAMPLE_RATE_HZ, SMALL_FRAMES, Workload
from tridoa.config import Config
from tridoa.engines.scan import locate
from tridoa.network import trained
from tridoa.training.paper.perceptron import FRAME_LENGTH

FREQUENCIES, SPECTRA = 64, 16  # of the matrices
NARROW_HZ = (6e6, 14e6)
OTHER_SITE = {"site": {"permittivity": 20, "conductivity_s_per_m": 0.02}, "channel": [{}] * 3}


def attitude(work: Workload) -> Iterator[Figure]:
    """A platform that makes half a turn, with a quaternion for each frame."""
    call_s(work.capture(SMALL_FRAMES))
    for frames in (SMALL_FRAMES, work.frames // 4):
        capture, table, steps = (
            work.capture(frames),
            work.folder / "turn.csv",
            np.arange(frames + 2),
        )
        half = np.pi / 2 * steps / frames
        lines = np.c_[
            steps * FRAME_LENGTH / SAMPLE_RATE_HZ, 0 * half, 0 * half, np.sin(half), np.cos(half)
        ]
        np.savetxt(table, lines, delimiter=",", header="time_s,qx,qy,qz,qw", comments="")
        yield Figure(
            what=f"`attitude`, Python, {frames:,} frames",
            value=call_s(capture, attitude=table),
            unit="s",
            rival=PLAIN,
            rival_value=call_s(capture),
        )


def matrices(work: Workload) -> Iterator[Figure]:
    """Rows from a file of matrices, against NumPy's eigenvectors of their real parts alone."""
    rng, path = np.random.default_rng(1), work.folder / "matrices.npz"

    def gaussian(*shape: int) -> np.ndarray:
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    voltages = 10 * gaussian(FREQUENCIES, 3, 1) * gaussian(FREQUENCIES, 1, SPECTRA)
    voltages += gaussian(FREQUENCIES, 3, SPECTRA)
    hz = np.geomspace(0.3e6, 30e6, FREQUENCIES)
    for times in (1, work.frames // 20):
        stack = np.tile(voltages @ voltages.conj().mT / SPECTRA, (times, 1, 1, 1))
        np.savez(path, matrices=stack, frequency_hz=hz, average=SPECTRA)
        count, rival_s = times * FREQUENCIES, timing.seconds(partial(np.linalg.eigh, stack.real))
        for engine in (name for name in ("fixed", "float") if name in work.engines):
            locate(path, engine=engine, band=(0, hz[0]))  # compiles what it needs
            yield Figure(
                what=f"{engine}, Python, {count:,} matrices",
                value=count / timing.seconds(partial(locate, path, engine=engine)),
                unit="matrices/s",
                rival="`numpy.linalg.eigh`",
                rival_value=count / rival_s,
            )


def _deck_config(work: Workload, name: str, **keys: object) -> Path:
    path, deck = work.folder / f"{name}.toml", examples.FOLDERS[name] / f"{name}.nec"
    path.write_text(tomli_w.dumps({"instrument": {"patterns": str(deck), **keys}}))
    return path


def decks(work: Workload) -> Iterator[Figure]:
    """A command that must solve a deck first, against the same command when it need not."""
    for name, band_hz in (("spacecraft", NARROW_HZ), ("spacecraft", None), ("tripole", None)):
        config = _deck_config(work, name, **({"band_hz": band_hz} if band_hz else {}))
        words = ("simulate", "deck.npz", "--integrations", 1, "--config", config)
        first, again = (
            timing.command(*words, folder=work.folder, cache=work.folder / "decks")
            for _ in range(2)
        )
        yield Figure(
            what=f"`tridoa simulate`, {name}, {'a narrow' if band_hz else 'the whole'} band",
            value=first.seconds,
            unit="s",
            rival="with the deck solved",
            rival_value=again.seconds,
        )


def sites(work: Workload) -> Iterator[Figure]:
    """`tridoa calibrate` for the example mast on other soil, from an empty cache."""
    (work.folder / "soil.toml").write_text(tomli_w.dumps(OTHER_SITE))
    for sources in (50, 500):
        config = _deck_config(work, "tripole", band_hz=NARROW_HZ, min_elevation_deg=15)
        scene = ("--integrations", sources, "--snr", 35, "--antennas", "soil.toml")
        timing.command("simulate", "site.npz", *scene, "--config", config, folder=work.folder)
        words = ("calibrate", "site.truth.csv", "--config", config, "--output", "site.toml")
        fitted = timing.command(*words, folder=work.folder, cache=work.folder / f"site-{sources}")
        yield Figure(what=f"`tridoa calibrate`, {sources} sources", value=fitted.seconds, unit="s")


def budgets(work: Workload) -> Iterator[Figure]:
    """The search for the smallest design within a latency, as `tridoa convert` makes it."""
    from tridoa.pipeline import sizing

    for build, clocks in ((None, 150), (examples.FOLDERS["spacecraft"], 600)):
        network = trained.of_run(build).network
        config = Config().replace(budget={"latency_clocks": clocks})
        yield Figure(
            what=f"{network.weights:,} weights within {clocks} clocks",
            value=timing.seconds(partial(sizing.for_network, network, config)),
            unit="s",
        )
