"""Compiles the inner loops of the integer model and the float reference, once, with Numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from tridoa import files

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's cache notices a change only in a function's own file, but a kernel also holds constants
# and functions from others. So its name in the cache depends on all of those.
_SOURCES = files.source_digest("tridoa.firmware", "tridoa.config", "tridoa.rows")[:8]


def kernel(function: Function) -> Function:
    """`function`, compiled at its first call or loaded from an earlier run."""
    function.__qualname__ += f"_{_SOURCES}"
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
