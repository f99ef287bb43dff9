"""The arithmetic unit's operations, bit for bit."""

from __future__ import annotations

import numpy as np

from tridoa.base.kernel import kernel

FRACTION_BITS, BIAS, RANGE = 23, 127, 100

SMALLEST, LARGEST = np.float32(2.0**-RANGE), np.float32(2.0**RANGE)

# RSQRT looks up the exponent's lowest bit and the top of the fraction. An odd biased exponent is
# an even power of two, so the table covers [2, 4) and then [1, 2); its values lie in (0.5, 1).
SEED_INDEX_BITS, SEED_BITS = 9, 11
SEED_SHIFT = FRACTION_BITS + 1 - SEED_INDEX_BITS
_MIDDLES = 1 + (np.arange(2 ** (SEED_INDEX_BITS - 1)) + 0.5) / 2 ** (SEED_INDEX_BITS - 1)
SEEDS = np.rint((2 / np.sqrt(np.r_[2 * _MIDDLES, _MIDDLES]) - 1) * 2**SEED_BITS).astype(np.int64)
SEED_EXPONENT = (3 * BIAS - 1) // 2


@kernel
def _limit(x: np.float32) -> np.float32:
    return np.float32(0) if abs(x) < SMALLEST else min(max(x, -LARGEST), LARGEST)


@kernel
def model_mac(a: np.float32, b: np.float32, c: np.float32) -> np.float32:
    return _limit(_limit(a * b) + c)


@kernel
def model_rsqrt(a: np.float32) -> np.float32:
    word = np.float32(abs(a)).view(np.int32)
    exponent = SEED_EXPONENT - ((word >> FRACTION_BITS) + 1 >> 1)
    fraction = SEEDS[(word >> SEED_SHIFT) & (len(SEEDS) - 1)] << FRACTION_BITS - SEED_BITS
    return np.int32(exponent << FRACTION_BITS | fraction).view(np.float32)
