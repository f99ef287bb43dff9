"""Puts a float network on the grids of its quantisers, a layer at a time.

Neurons are first scaled to fill their range. The weights of each are then rounded one at a time,
and those still free make up for each as far as the neuron's inputs are correlated.
"""

from __future__ import annotations

import numpy as np
import scipy.linalg

from tridoa.config.training import Training
from tridoa.network.trained import FloatNetwork
from tridoa.sky.geometry import Floats

FILL = 0.8  # of the range, which leaves room for inputs not seen in training and for the making up
DAMPING = 1e-5  # a share of the mean square of a layer's inputs


def filled(network: FloatNetwork, features: Floats, *, free_scale: bool) -> FloatNetwork:
    """The same function, with each neuron as large as its output and its weights allow.

    With `free_scale`, the outputs are enlarged too, all by one factor.
    """
    weights, x, gain = [], features, np.ones(features.shape[1])
    most = FILL * network.ceiling
    for index in range(0, len(network.weights), 2):
        kernel, bias = network.weights[index] / gain[:, None], network.weights[index + 1]
        last = index == len(network.weights) - 2
        x = x @ kernel + bias if last else np.maximum(x @ kernel + bias, 0)
        size = np.abs(np.vstack([x, kernel, bias])).max(0)
        # A neuron that never fires is left out.
        gain = (
            most / size if not last else np.full(len(bias), most / size.max() if free_scale else 1)
        )
        alive = last | x.any(0)
        weights += [kernel * gain * alive, bias * gain * alive]
        x, gain = x * gain, np.where(alive, gain, np.inf)
    return FloatNetwork(tuple(weights), network.ceiling)


def integer_bits(kernel: Floats) -> int:
    """Of the narrowest range that holds these weights."""
    return max(int(np.ceil(np.log2(np.abs(kernel).max() + 1e-9))), 0)


def rounded(
    network: FloatNetwork,
    layer: int,
    features: Floats,
    settings: Training,
    integer: int | None = None,
) -> tuple[FloatNetwork, int]:
    """The network with one more layer on its grids, and the integer bits of that layer's kernel.

    Those are the fewest that hold it, unless `integer` gives them.
    """
    weights, x = list(network.weights), features
    if layer:
        x = FloatNetwork(network.weights[: 2 * layer], network.ceiling).predict(x)
        x = np.clip(x, 0, network.ceiling)
    kernel, bias = weights[2 * layer : 2 * layer + 2]
    inputs = np.c_[x, np.ones(len(x))]
    integer = integer_bits(kernel) if integer is None else integer
    limits = np.append(np.full(len(kernel), 2.0**integer), network.ceiling)
    bits = np.append(np.full(len(kernel), settings.weight_bits - 1), settings.activation_bits)
    rows = _rounded_rows(np.vstack([kernel, bias]), inputs.T @ inputs, limits / 2**bits, limits)
    weights[2 * layer : 2 * layer + 2] = rows[:-1], rows[-1]
    return FloatNetwork(tuple(weights), network.ceiling), integer


def _rounded_rows(rows: Floats, moments: Floats, grid: Floats, limits: Floats) -> Floats:
    """Starting with the input for which rounding hurts most."""
    order = np.argsort(-np.diag(moments) * grid**2)
    moments = moments + np.eye(len(moments)) * DAMPING * np.mean(np.diag(moments))
    # Row i of this factor is how the later weights should follow a change in weight i.
    follow = scipy.linalg.cholesky(scipy.linalg.inv(moments[np.ix_(order, order)]))
    rows = rows[order]
    for i, (step, limit) in enumerate(zip(grid[order], limits[order], strict=True)):
        nearest = np.clip(np.rint(rows[i] / step) * step, step - limit, limit - step)
        rows[i:] += np.outer(follow[i, i:] / follow[i, i], nearest - rows[i])
        rows[i] = nearest
    return rows[np.argsort(order)]
