"""The classical direction finders, as functions of arrays and as engines of `locate`.

Each returns unit vectors along the line of sight, of either sign, and NaN where it is undefined.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.classical.matrix import inversion, music, pseudo_vector, svd, without_noise
from tridoa.classical.pencil import mpm, sam
from tridoa.sky.geometry import Floats
from tridoa.sky.observation import Observation

__all__ = ["ESTIMATORS", "inversion", "mpm", "music", "pseudo_vector", "sam", "svd"]

MAX_TONES = 16
CHUNK_SAMPLES = 2**16  # of integrations taken together, which then stay in the processor's cache

Estimator = Callable[[Observation], Floats]


def _on_field(method: Callable[..., Floats]) -> Estimator:
    """The engine for a function of the field's matrix, with the background taken out first."""

    def estimate(seen: Observation) -> Floats:
        return method(replace(seen, voltage_matrix=without_noise(seen.voltage_matrix)).field_matrix)

    return estimate


def _on_samples(method: Callable[..., Floats]) -> Estimator:
    """The engine for a function of frames, given together the integrations with as many tones."""

    def estimate(seen: Observation) -> Floats:
        toward = np.empty((len(seen.integration), 3))
        length = seen.samples.shape[1]
        frames = seen.samples.reshape(-1, length // seen.frame_length, seen.frame_length, 3)
        order = np.argsort(seen.integration, kind="stable")
        integrations, first, tones = np.unique(
            seen.integration[order], return_index=True, return_counts=True
        )
        if tones.max(initial=0) > MAX_TONES:
            raise TridoaError(
                f"a matrix pencil fits up to {MAX_TONES} tones at a time, not {tones.max()}; "
                "for every bin, use the svd or music engine"
            )
        step = max(CHUNK_SAMPLES // length, 1)
        for count in np.unique(tones):
            alike = np.flatnonzero(tones == count)
            for chunk in np.split(alike, range(step, len(alike), step)):
                sources = order[first[chunk, None] + np.arange(count)]
                toward[sources] = method(
                    frames[integrations[chunk]],
                    seen.frequency_cycles[sources],
                    seen.response[sources],
                )
        return toward

    return estimate


ESTIMATORS: dict[str, Estimator] = {
    "svd": _on_field(svd),
    "pseudo-vector": _on_field(pseudo_vector),
    "inversion": _on_field(inversion),
    "music": lambda seen: music(seen.voltage_matrix, seen.response),
    "mpm": _on_samples(mpm),
    "sam": _on_samples(sam),
}
