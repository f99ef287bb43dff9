"""The training stage: a float network, then the same network trained with its quantisers."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np

from tridoa.config import Config
from tridoa.config.core import Training
from tridoa.errors import TridoaError
from tridoa.geometry import Floats, axis_error_deg
from tridoa.progress import task
from tridoa.training import dataset, networks, trained
from tridoa.training.networks import STEPS_PER_CALL

EXAMPLES_PER_STEP, MAX_EXAMPLES, CHUNK_EXAMPLES = 4, 2_000_000, 30_000
# Share of the steps and peak learning rate: in float; settling the weights on to their grid; and
# in QKeras, with activations and biases quantised too.
PHASES = ((0.75, 4e-3), (0.2, 6e-5), (0.05, 2e-6))
FINAL_RATE = 1e-6


def build(config: Config, folder: Path) -> None:
    """Write float.npz, quantised.keras and training.json into `folder`."""
    settings = config.training
    summary: dict[str, object] = {"format": 1, "settings": settings.model_dump(mode="json")}
    if settings.model is None:
        summary["rms_error_deg"] = _train(settings, folder)
    else:
        if settings.model.suffix.lower() not in (".keras", ".h5") or not settings.model.is_file():
            raise TridoaError(f"training.model must be a .keras or .h5 file, not {settings.model}")
        shutil.copyfile(settings.model, folder / f"quantised{settings.model.suffix.lower()}")
        shutil.copyfile(trained.DEFAULT / "float.npz", folder / "float.npz")
    (folder / "training.json").write_text(json.dumps(summary, indent=2) + "\n")


def _train(settings: Training, folder: Path) -> dict[str, dict[str, float]]:
    keras.utils.set_random_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    count = min(settings.steps * EXAMPLES_PER_STEP, MAX_EXAMPLES)
    parts = []
    with task("sky", count, " examples") as advance:
        for start in range(0, count, CHUNK_EXAMPLES):
            size = min(CHUNK_EXAMPLES, count - start)
            parts.append(dataset.examples(rng, size))
            advance(size)
    features, directions = (np.concatenate(part) for part in zip(*parts, strict=True))

    held_out = _held_out(rng)
    unrounded, quantised = networks.float_model(settings), networks.quantised_model(settings)
    float_rates, settling_rates, quantised_rates = _rates(settings.steps)
    with task("train", settings.steps, " steps") as advance:
        fit = partial(
            networks.fit, features=features, directions=directions, rng=rng, advance=advance
        )
        fit(unrounded, rates=float_rates)
        weights = unrounded.get_weights()
        trained.FloatNetwork(tuple(weights), networks.LIMIT).save(folder / "float.npz")
        quantised.set_weights(weights)
        errors = {"float": _errors(unrounded, held_out)}
        errors["post_training_quantised"] = _errors(quantised, held_out)
        fit(unrounded, rates=settling_rates, settle_bits=settings.weight_bits)
        quantised.set_weights(unrounded.get_weights())
        fit(quantised, rates=quantised_rates)
    quantised.save(folder / "quantised.keras")
    return errors | {"quantised": _errors(quantised, held_out)}


def _rates(steps: int) -> list[Floats]:
    """For each phase, a short ramp up and a cosine down."""
    phases = []
    for share, peak in PHASES:
        count = max(round(steps * share / STEPS_PER_CALL), 1) * STEPS_PER_CALL
        time = (np.arange(count) + STEPS_PER_CALL / 2) / count
        phases.append(
            peak * np.minimum(time / 0.05, 1) * np.cos(time * np.pi / 2) ** 2 + FINAL_RATE
        )
    return phases


def _held_out(rng: np.random.Generator) -> dict[str, tuple[Floats, Floats]]:
    strong = dataset.tones(rng, 10_000, snr_db=(30, 60))
    return {
        "strong_tones": (strong, np.linalg.eigh(dataset.adjugates(strong))[1][..., 2]),
        "all": dataset.examples(rng, 20_000),
    }


def _errors(
    model: Callable[[Floats], Floats], sets: dict[str, tuple[Floats, Floats]]
) -> dict[str, float]:
    """RMS angle from the exact eigenvector of the same matrix."""
    return {
        name: float(np.sqrt(np.mean(axis_error_deg(model(features), directions) ** 2)))
        for name, (features, directions) in sets.items()
    }
