"""The narrowest weights that hold an accuracy, by rounding those of a trained model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tridoa.hls.proving.exact import Affine
from tridoa.hls.reading.load import Loaded
from tridoa.network.fixed_point import Format, format_of

_LEAST_BITS = 2
_CLIPPED_BITS = 2  # at most so many are taken from the top of the range


def narrowest(loaded: list[Loaded], holds: Callable[[list[Loaded]], bool]) -> list[Loaded]:
    """Take a bit from each dense layer in turn, largest first, until none can spare one."""
    dense = {index: step for index, layer in enumerate(loaded) if (step := _dense(layer))}
    bits = {index: format_of(step.weight).width for index, step in dense.items()}
    best, narrowing = loaded, True
    while narrowing:
        narrowing = False
        for index in sorted(dense, key=lambda index: -dense[index].weight.size):
            if bits[index] > _LEAST_BITS:
                trial = list(best)
                trial[index] = _rounded(loaded[index], dense[index], bits[index] - 1)
                if holds(trial):
                    best, bits[index], narrowing = trial, bits[index] - 1, True
    return best


def in_words(loaded: list[Loaded]) -> str:
    """The width of each dense layer's weights."""
    return ", ".join(str(format_of(step.weight).width) for step in map(_dense, loaded) if step)


def _dense(layer: Loaded) -> Affine | None:
    first = layer.steps[0]
    return first if isinstance(first, Affine) and first.dense else None


def _rounded(layer: Loaded, step: Affine, bits: int) -> Loaded:
    """The layer with its weights in the type of so many bits that moves them least."""
    import keras

    wide = format_of(step.weight)
    dropped = wide.width - bits
    forms = [
        Format(bits, wide.fraction - dropped + clipped, wide.signed)
        for clipped in range(min(_CLIPPED_BITS, dropped) + 1)
    ]
    candidates = (form.values(form.codes(step.weight)) for form in forms)
    weight = min(candidates, key=lambda each: float(np.square(each - step.weight).sum()))
    original: Any = layer.keras

    def in_float32(x: Any) -> Any:
        sums = keras.ops.matmul(x, weight.astype(np.float32)) + step.bias.astype(np.float32)
        return sums if original.activation is None else original.activation(sums)

    return Loaded(layer.name, in_float32, [replace(step, weight=weight), *layer.steps[1:]])
