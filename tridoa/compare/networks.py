"""What can stand in the place of the core's network, on the same integer features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tridoa.network.fixed_point import Codes
from tridoa.network.integer import Network
from tridoa.network.trained import FloatNetwork, Trained
from tridoa.training.dataset import adjugates


def stand_ins(trained: Trained) -> dict[str, Callable[[Codes], Codes]]:
    """Functions from the feature codes (n, 6) to the codes of a direction (n, 3)."""
    network = trained.network

    def eigenvector(features: Codes) -> Codes:
        axes = np.linalg.eigh(adjugates(network.input_format.values(features)))[1]
        return network.output_format.codes(axes[..., 2])

    return {
        "post-training": rounded(trained.float_network, network).predict,
        "no-network": lambda features: features[:, [4, 5, 2]],  # the fold makes row z the largest
        "eigenvector": eigenvector,
    }


def rounded(unrounded: FloatNetwork, like: Network) -> Network:
    """Post-training quantisation: the float weights, rounded to the formats of `like`.

    As `tridoa train` builds the network, a layer's biases have the step of its outputs.
    """
    layers = []
    kernels, biases = unrounded.weights[::2], unrounded.weights[1::2]
    for (source, layer), kernel, bias in zip(like.fed_layers, kernels, biases, strict=True):
        fraction = layer.format.fraction
        codes = np.rint(np.ldexp(kernel, fraction + layer.shift - source.fraction)).astype(np.int64)
        offset = np.rint(np.ldexp(bias, fraction)).astype(np.int64) << layer.shift
        layers.append(replace(layer, kernel=codes, offset=offset.astype(object)))
    return replace(like, layers=tuple(layers))
