"""A number's length in bits, for the compiled integer models: the exponent that it has as a float.

The bit after the leading one is cleared first, so that rounding cannot carry into the exponent.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tridoa.base.kernel import kernel


@kernel
def model_bit_length(value: Any) -> int:
    """`int.bit_length` of a number that is not negative."""
    return max(int(np.float64(value & ~(value >> 1)).view(np.int64) >> 52) - 1022, 0)


@kernel
def model_short_bit_length(value: np.int32) -> np.int32:
    """The same in 32 bits, of which a vector holds twice as many."""
    word = np.float32(np.int32(value & ~(value >> 1))).view(np.int32)
    return max(np.int32((word >> 23) - 126), np.int32(0))
