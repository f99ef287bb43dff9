"""What training minimises, for each kind of antenna."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tridoa.estimator import pattern_constants as constants
from tridoa.training.pattern_dataset import Targets

KNEE = 0.01  # radians: past this an error counts by its logarithm
RMS_OVER_MEAN = 1.3  # of the errors that the network leaves, whose tails are long
MAX_SURPRISE = 30.0  # an error this many times the expected one pulls no harder


def of_axis(directions: Any, outputs: Any) -> Any:
    """The mean angle, not its square, so that easy examples are still pressed towards zero.

    The second term keeps the vector, whose length is otherwise free, away from zero.
    """
    across = tf.reduce_sum(tf.linalg.cross(directions, outputs) ** 2, 1)
    sine_squared = across / (tf.reduce_sum(outputs**2, 1) + 1e-6)
    return tf.reduce_mean(
        tf.sqrt(sine_squared + 1e-7) + 0.002 * tf.nn.relu(0.1 - outputs[:, 2]) ** 2
    )


def of_pattern(table: Any, outputs: Any) -> Any:
    """Mainly the logarithm of the angle, so that sources with two solutions do not dominate.

    The network's own error is fitted by its likelihood, and the other outputs by their distance.
    """
    targets = Targets.of(table)
    outputs = targets.own(outputs)
    a, b = outputs[:, :2], outputs[:, 2:4]
    along = a + targets.lever[:, ::2] * b[:, :1] + targets.lever[:, 1::2] * b[:, 1:]
    toward = tf.math.l2_normalize(tf.concat([along, tf.ones_like(a[:, :1])], 1), 1)
    error = _length(toward - targets.toward, 3e-5)

    others = constants.OUTPUT_GAIN * outputs[:, 4:]
    logs = tf.math.log((1 + others[:, :2]) ** 2 + 1e-4) / 2
    expected = constants.ERROR_POWER * logs[:, 0] + tf.math.log(constants.ERROR_UNIT)
    surprise = tf.stop_gradient(tf.minimum(RMS_OVER_MEAN * error / tf.exp(expected), MAX_SURPRISE))
    magnification = constants.MAGNIFICATION_POWER * logs[:, 1:]
    return tf.reduce_mean(
        tf.math.log(error + KNEE)
        + 0.2 * tf.math.log(_length(b - targets.null, 3e-5) + KNEE)
        + 0.15 * expected * (1 - surprise)  # has the slope of log(s) + error / s
        + 0.1 * _length(magnification - targets.magnification, 0.05)
        + 1.0 * _length(others[:, 2:] - targets.polarisation, 0.005)
    )


def _length(vectors: Any, rounding: float) -> Any:
    return tf.sqrt(tf.reduce_sum(vectors**2, 1) + rounding**2)
