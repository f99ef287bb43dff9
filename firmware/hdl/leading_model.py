"""A number's length in bits, for the compiled integer models."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from tridoa.base.kernel import kernel


@kernel
def model_bit_length(value: Any) -> Any:
    """`int.bit_length` of a number that is not negative, for compiled models."""
    return 64 - leading_zeros(np.int64(value))  # type: ignore[call-arg]


@kernel
def model_short_bit_length(value: np.int32) -> Any:
    """The same in 32 bits, of which a vector holds twice as many."""
    return np.int32(32 - leading_zeros(value))  # type: ignore[call-arg]
