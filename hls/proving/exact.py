"""The oracle: a model's quantised weights under arithmetic of unlimited width.

It knows nothing of hls4ml or of the types chosen for hardware, so it can judge both.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tridoa.network.fixed_point import Codes, Floats, Format, Integers, dyadic, sum_range


class Exact(NamedTuple):
    """The numbers codes * 2**-fraction."""

    codes: Integers
    fraction: int

    def values(self) -> Floats:
        return np.ldexp(self.codes.astype(np.float64), -self.fraction)

    def reach(self) -> int:
        return int(np.abs(self.codes).max(initial=1))

    def at(self, fraction: int) -> Integers:
        """The codes of the same numbers with as many fraction bits, or more."""
        shift = fraction - self.fraction
        return np.asarray(_room(self.codes, self.reach() << shift) << shift)

    def plus(self, other: Exact) -> Exact:
        fraction = max(self.fraction, other.fraction)
        return Exact(self.at(fraction) + other.at(fraction), fraction)


def _room(codes: Integers, reach: int) -> Integers:
    """`codes` in a type that holds the sum of two numbers of size `reach`."""
    return codes.astype(np.int64 if reach < 2**61 else object, copy=False)


@dataclass(frozen=True, eq=False)
class Affine:
    """x @ weight + bias for a dense layer; x * weight + bias if `weight` is a vector.

    The slacks bound how far the float32 numbers that QKeras computes with lie from these.
    """

    name: str
    weight: Floats
    bias: Floats
    weight_slack: Floats | float = 0.0
    bias_slack: Floats | float = 0.0

    @property
    def dense(self) -> bool:
        return self.weight.ndim == 2

    def __call__(self, x: Exact) -> Exact:
        weight = Exact(*dyadic(self.weight))
        reach = x.reach() * weight.reach() * (len(self.weight) if self.dense else 1)
        a, b = _room(x.codes, reach), _room(weight.codes, reach)
        if self.dense and reach < 2**53:  # float64 holds every partial sum, and BLAS is faster
            codes = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)
        else:
            codes = a @ b if self.dense else a * b
        return Exact(codes, x.fraction + weight.fraction).plus(Exact(*dyadic(self.bias)))

    def format_after(self, source: Format) -> Format:
        """The narrowest format that holds the result of any input in `source`."""
        (weight, weight_fraction), (bias, bias_fraction) = dyadic(self.weight), dyadic(self.bias)
        product_fraction = source.fraction + weight_fraction
        fraction = max(product_fraction, bias_fraction)
        least, greatest = (
            (end << fraction - product_fraction) + (bias << fraction - bias_fraction)
            for end in sum_range(np.atleast_2d(weight), source.low, source.high)
        )
        return Format.holding(least.min(), greatest.max(), fraction)


@dataclass(frozen=True)
class Quantiser:
    """Round to `format`, ties to even, and clip to codes from `low` up.

    Negative inputs are first scaled by 2**-leak. With `through_sigmoid`, QKeras reaches the same
    result by way of x / 2 + 1 / 2, in float32. With `exact_bits`, the model has no such step: it
    was added because the exact results are that wide.
    """

    name: str
    format: Format
    low: int
    leak: int = 0
    through_sigmoid: bool = False
    exact_bits: int = 0

    def format_after(self, source: Format) -> Format:
        return self.format

    def __call__(self, x: Exact) -> Exact:
        fraction = max(x.fraction, self.format.fraction) + self.leak
        codes = x.at(fraction)
        if self.leak:
            codes = np.where(codes < 0, codes >> self.leak, codes)
        step = 1 << fraction - self.format.fraction
        codes = _room(codes, max(step, Exact(codes, 0).reach()))
        whole, twice_rest = codes // step, 2 * (codes % step)
        up = (twice_rest > step) | ((twice_rest == step) & (whole % 2 == 1))
        clipped = np.clip(whole + up, self.low, self.format.high)
        return Exact(clipped.astype(np.int64), self.format.fraction)


@dataclass(frozen=True)
class Relu:
    """max(x, 0), with no rounding."""

    name: str

    def format_after(self, source: Format) -> Format:
        return Format.holding(0, source.high, source.fraction)

    def __call__(self, x: Exact) -> Exact:
        return Exact(np.maximum(x.codes, 0), x.fraction)


Step = Affine | Quantiser | Relu


@dataclass(frozen=True)
class ExactModel:
    """What the hardware has to compute from codes in `input_format`."""

    inputs: int
    input_format: Format
    steps: tuple[Step, ...]

    def trace(self, codes: Codes) -> Iterator[Exact]:
        """The result of each step."""
        x = Exact(codes, self.input_format.fraction)
        for step in self.steps:
            x = step(x)
            yield x

    def predict(self, codes: Codes) -> Exact:
        *_, last = self.trace(codes)
        return last
