"""Reuse factors: the user's, checked and never changed, or else a choice of few multipliers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tridoa.base.errors import TridoaError
from tridoa.config.hls import ALLOWANCE_CLOCKS, Hls

MAX_CHOSEN_MULTIPLIERS = 64
_LAYER_OVERHEAD_CLOCKS = 12  # room for the pipeline and the activation that HLS adds to a layer


class Matrix(NamedTuple):
    """The size of a dense layer."""

    name: str
    inputs: int
    outputs: int

    @property
    def weights(self) -> int:
        return self.inputs * self.outputs

    def reuse_factors(self) -> list[int]:
        """Those that hls4ml's `dense_resource` implements; it replaces any other."""
        whole_rows = [self.inputs * factor for factor in _divisors(self.outputs)]
        return _divisors(self.inputs)[:-1] + whole_rows


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def reuse_factors(matrices: Sequence[Matrix], config: Hls) -> list[int]:
    """One for each dense layer."""
    given = config.reuse_factor
    if given is None:
        return [1] * len(matrices) if config.strategy == "latency" else _chosen(matrices)
    factors = [given] * len(matrices) if isinstance(given, int) else list(given)
    if len(factors) != len(matrices):
        raise TridoaError(
            f"reuse_factor lists {len(factors)} numbers for {len(matrices)} dense layers"
        )
    for matrix, factor in zip(matrices, factors, strict=True):
        if factor not in matrix.reuse_factors():
            raise TridoaError(
                f"layer {matrix.name!r} ({matrix.inputs}x{matrix.outputs}) cannot have reuse "
                f"factor {factor}; choose from {', '.join(map(str, matrix.reuse_factors()))}"
            )
    return factors


def allowed_clocks(factors: Sequence[int]) -> int:
    """A generous latency for what HLS builds under `resource`, known before any weights are."""
    return sum(factors) + _LAYER_OVERHEAD_CLOCKS * len(factors)


def _chosen(matrices: Sequence[Matrix]) -> list[int]:
    for multipliers in range(1, MAX_CHOSEN_MULTIPLIERS + 1):
        factors = [
            matrix.weights // max(n for n in _divisors(matrix.outputs) if n <= multipliers)
            for matrix in matrices
        ]
        if allowed_clocks(factors) <= ALLOWANCE_CLOCKS:
            break
    return factors
