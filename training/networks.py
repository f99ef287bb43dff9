"""The direction network in Keras and in QKeras, and the loop that trains either."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from qkeras import QActivation, QDense, quantized_bits, quantized_relu

from tridoa.config.core import Training
from tridoa.firmware.estimator import FEATURES, OUTPUTS
from tridoa.geometry import Floats

BATCH = 512
STEPS_PER_CALL = 100
# Weights, hidden activations and outputs all lie within +-2**INTEGER_BITS.
INTEGER_BITS = 1
LIMIT = 2.0**INTEGER_BITS


def float_model(settings: Training) -> Any:
    """Weights and activations are held to the quantised ranges, so that quantising only rounds."""
    x = features = keras.Input((FEATURES,), name="features")
    for width in settings.hidden:
        x = keras.layers.ReLU(max_value=LIMIT)(keras.layers.Dense(width)(x))
    return keras.Model(features, keras.layers.Dense(OUTPUTS)(x))


def quantised_model(settings: Training) -> Any:
    """A quantiser straight after the input, and alpha = 1 throughout, let hls4ml be exact."""
    bits = settings.activation_bits

    def dense(width: int, name: str) -> Any:
        weights = quantized_bits(settings.weight_bits, INTEGER_BITS, alpha=1)
        biases = quantized_bits(bits + 1, INTEGER_BITS, alpha=1)
        return QDense(width, kernel_quantizer=weights, bias_quantizer=biases, name=name)

    features = keras.Input((FEATURES,), name="features")
    x = QActivation(quantized_bits(bits, 0, alpha=1), name="quantise_features")(features)
    for index, width in enumerate(settings.hidden, 1):
        x = dense(width, f"dense_{index}")(x)
        x = QActivation(quantized_relu(bits, INTEGER_BITS), name=f"relu_{index}")(x)
    x = dense(OUTPUTS, "direction")(x)
    x = QActivation(quantized_bits(bits + 1, INTEGER_BITS, alpha=1), name="quantise_direction")(x)
    return keras.Model(features, x, name="tridoa")


def loss(directions: Any, outputs: Any) -> Any:
    """The mean angle, not its square, so that easy examples are still pressed towards zero.

    The second term keeps the vector's length, which is otherwise free, within the output's range.
    """
    across = tf.reduce_sum(tf.linalg.cross(directions, outputs) ** 2, 1)
    sine_squared = across / (tf.reduce_sum(outputs**2, 1) + 1e-6)
    return tf.reduce_mean(tf.sqrt(sine_squared + 1e-7) + 0.002 * (outputs[:, 2] - 1.25) ** 2)


def fit(
    model: Any,
    features: Floats,
    directions: Floats,
    rates: Floats,
    rng: np.random.Generator,
    advance: Callable[[float], object],
    *,
    settle_bits: int | None = None,
) -> None:
    """Take one Adam step at each of `rates`, whose length is a multiple of STEPS_PER_CALL.

    With `settle_bits`, the kernels' weights are pinned to that grid a few at a time, from the first
    layer to the last, while those still free make up for the rounding. Rounded all at once, they
    dither between neighbouring values for as long as training lasts, and the error doubles.
    """
    weights = model.trainable_variables
    kernels = weights[::2] if settle_bits else []
    grid = LIMIT / 2 ** ((settle_bits or 1) - 1)
    turns = [(i + rng.random(k.shape, np.float32)) / len(kernels) for i, k in enumerate(kernels)]
    optimiser = keras.optimizers.Adam(beta_2=0.99)
    optimiser.build(weights)

    @tf.function(jit_compile=True)  # type: ignore[untyped-decorator]
    def steps(x: Any, y: Any, rate: Any, progress: Any) -> None:
        optimiser.learning_rate.assign(rate)
        for index in tf.range(STEPS_PER_CALL):
            with tf.GradientTape() as tape:
                value = loss(y[index], model(x[index], training=True))
            optimiser.apply(tape.gradient(value, weights), weights)
            for weight in weights:
                weight.assign(tf.clip_by_value(weight, -0.99 * LIMIT, 0.99 * LIMIT))
            for kernel, turn in zip(kernels, turns, strict=True):
                kernel.assign(tf.where(turn < progress, tf.round(kernel / grid) * grid, kernel))

    table = np.hstack([features, directions]).astype(np.float32)
    rates = rates[::STEPS_PER_CALL]
    for call, rate in enumerate(rates, 1):
        batches = table[rng.integers(len(table), size=(STEPS_PER_CALL, BATCH))]
        steps(
            batches[..., :FEATURES],
            batches[..., FEATURES:],
            *tf.unstack(np.float32([rate, call / len(rates)])),
        )
        advance(STEPS_PER_CALL)
