"""Trains a float network, and then the same network with its quantisers."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from tridoa.base.progress import log, task
from tridoa.config import Config
from tridoa.config.training import Training
from tridoa.network.trained import FloatNetwork
from tridoa.sky.geometry import Floats
from tridoa.training import keras_models, rounding, tasks
from tridoa.training.keras_models import LIMIT, STEPS_PER_CALL
from tridoa.training.plan import plan
from tridoa.training.starting import Start

USES, MAX_EXAMPLES, CHUNK_EXAMPLES = 32, 2_000_000, 30_000  # each example is used about so often
QUANTISED_SHARE, QUANTISED_RATE = 0.1, 0.03  # of the steps, and of the peak rate
ROUNDING_EXAMPLES = 50_000
RETRAINING_SHARE, RETRAINING_RATE = 0.125, 1.0  # likewise, from the weights of another run
MIN_SPREAD = 0.05  # a feature that barely varies is not magnified further than this allows

Singles = NDArray[np.float32]
Errors = dict[str, dict[str, float]]


def train(config: Config, folder: Path) -> dict[str, Errors]:
    """Write float.npz and quantised.keras into `folder`. Returns the errors, by their measure."""
    trainer = Trainer(config)
    network = trainer.float_network()
    network.save(folder / "float.npz")
    model, errors = trainer.quantised(network, config.training)
    model.save(folder / "quantised.keras")
    log.info(
        "On strong tones the network is %.3f degrees %s in float, and %.3f quantised.",
        errors["float"]["strong_tones"],
        trainer.task.against,
        errors["quantised"]["strong_tones"],
    )
    return {f"{trainer.task.measure}_error_deg": errors}


class Trainer:
    """The examples for a configuration, and the two courses of training on them."""

    def __init__(self, config: Config) -> None:
        keras.utils.set_random_seed(config.training.seed)
        self.rng = np.random.default_rng(config.training.seed)
        self.plan, self.task = plan(config), tasks.task_for(config)
        self.start = Start.of(config)
        if self.start:
            steps, rate = RETRAINING_SHARE * self.plan.steps, RETRAINING_RATE * self.plan.rate
            self.plan = self.plan._replace(steps=round(steps), rate=rate)
        count = np.clip(self.plan.steps * self.plan.batch // USES, CHUNK_EXAMPLES, MAX_EXAMPLES)
        parts = []
        with task("sky", count, " examples") as advance:
            for _ in range(count // CHUNK_EXAMPLES):
                parts.append(np.hstack(self.task.examples(self.rng, CHUNK_EXAMPLES), dtype="f4"))
                advance(CHUNK_EXAMPLES)
        self.table = np.concatenate(parts)
        self.some = self._rows(ROUNDING_EXAMPLES)[:, : self.plan.inputs].astype(np.float64)
        self.held_out = self.task.held_out(self.rng)

    def float_network(self) -> FloatNetwork:
        """It learns on standardised features, whose scaling then goes into its first layer."""
        mean, spread = self.some.mean(0), np.maximum(self.some.std(0), MIN_SPREAD)
        model = keras_models.float_model(
            self.plan, (self.some - mean) / spread, self.task.start, self.rng
        )
        if self.start:
            kernel, bias, *rest = self.start.network.weights
            model.set_weights([kernel * spread[:, None], bias + mean @ kernel, *rest])
        shift, scale = np.array([mean, 1 / spread], np.float32)
        self._fit(
            "train", model, 1 - QUANTISED_SHARE, self.plan.rate, lambda x: (x - shift) * scale
        )
        kernel, bias, *rest = _weights_of(model).weights
        network = FloatNetwork(
            (kernel / spread[:, None], bias - mean / spread @ kernel, *rest), LIMIT
        )
        return rounding.filled(network, self.some, free_scale=self.task.free_scale)

    def quantised(self, network: FloatNetwork, settings: Training) -> tuple[Any, Errors]:
        """The QKeras model with the widths of `settings`, and the errors on the way to it.

        Each layer in turn is rounded and fixed. The others then learn to make up for it and for the
        rounding of activations. Training a rounded weight itself would only make it dither.
        """
        last = len(network.weights) // 2 - 1

        def rounded(network: FloatNetwork, layer: int) -> tuple[FloatNetwork, int]:
            kept = self.start.integer_bits[layer] if self.start else None
            return rounding.rounded(network, layer, self.some, settings, kept)

        def in_qkeras(network: FloatNetwork, integer_bits: dict[int, int]) -> Any:
            model = keras_models.quantised_model(self.plan, settings, integer_bits)
            model.set_weights(network.weights)
            return model

        ranges = dict(enumerate(map(rounding.integer_bits, network.weights[::2])))
        errors = {"float": network.predict, "post_training_quantised": in_qkeras(network, ranges)}
        compensated = network
        for layer in range(last + 1):
            compensated, ranges[layer] = rounded(compensated, layer)
        errors["rounded_with_compensation"] = in_qkeras(compensated, ranges)

        # Nothing makes up for the final one, so that is a hidden layer, whose errors average out.
        ranges = {}
        for layer in (last, *range(last)):
            network, ranges[layer] = rounded(network, layer)
            model = in_qkeras(network, ranges)
            if len(ranges) <= last:
                share, rate = QUANTISED_SHARE / last, QUANTISED_RATE * self.plan.rate
                self._fit(f"quantise layer {layer + 1}", model, share, rate, lambda x: x)
                network = _weights_of(model)
        errors["quantised"] = model
        return model, {name: self._errors(each) for name, each in errors.items()}

    def _rows(self, *shape: int) -> Singles:
        return self.table.take(self.rng.integers(len(self.table), size=shape), 0)

    def _fit(
        self, label: str, model: Any, share: float, peak: float, scaled: Callable[[Any], Any]
    ) -> None:
        def batches(count: int) -> tuple[Singles, Singles]:
            rows = self._rows(count, self.plan.batch)
            return scaled(rows[..., : self.plan.inputs]), rows[..., self.plan.inputs :]

        calls = max(round(self.plan.steps * share / STEPS_PER_CALL), 2)
        time = (np.arange(calls) + 0.5) / calls
        rates = (
            peak * np.minimum(time / 0.02, 1) * (1 - time)
        )  # a short ramp up and a long one down
        with task(label, (calls + 1) * STEPS_PER_CALL, " steps") as advance:
            keras_models.fit(model, self.task.loss, batches, rates, advance)

    def _errors(self, model: Callable[[Floats], Floats]) -> dict[str, float]:
        return {
            name: self.task.error_deg(targets, np.asarray(model(features), np.float64))
            for name, (features, targets) in self.held_out.items()
        }


def _weights_of(model: Any) -> FloatNetwork:
    return FloatNetwork(tuple(array.astype(np.float64) for array in model.get_weights()), LIMIT)
