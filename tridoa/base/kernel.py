"""Compiles the inner loops of the integer model and the float reference, once, with Numba."""

from __future__ import annotations

import enum
import functools
import inspect
import os
import pickle
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: Any = {"error_model": "numpy"}
_lock = threading.Lock()


def kernel(function: Function) -> Function:
    """`function`, compiled at its first call or loaded from an earlier run."""
    compiled = _Compiled(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled.run(args)

    overload(call, jit_options=OPTIONS, strict=False)(lambda *_, **__: function)  # from a kernel
    return cast(Function, call)


class _Compiled:
    """A kernel in Numba's cache, in a folder of its own with a checksum beside it.

    Numba notices a change only in a function's own file, and would run damaged machine code. So
    the folder is named after all that the kernel holds, and is emptied if its checksum is wrong.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.sealed = function, 0  # how many signatures the checksum covers
        self.dispatcher: Any = None
        self.folder: Path | None = None

    def run(self, args: tuple[Any, ...]) -> Any:
        if self.dispatcher is None:
            with _lock:
                self.dispatcher = self.dispatcher or self._open()
        try:
            result = self.dispatcher(*args)
        except OSError:  # the disk had no room for the machine code, which is still in memory
            result = self.dispatcher(*args)
        if (known := len(self.dispatcher.signatures)) != self.sealed:
            self.sealed = known
            if self.folder and self.dispatcher.stats.cache_misses:
                with suppress(OSError):
                    self.folder.with_suffix(".sum").write_text(files.digest(self.folder))
        return result

    def _open(self) -> Any:
        self.folder = folder = _folder(self.function)
        if folder is None or not _is_intact(folder):
            _announce()
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            return numba.njit(self.function, nogil=True, cache=folder is not None, **OPTIONS)
        finally:
            config.CACHE_DIR = usual


def _folder(function: Callable[..., Any]) -> Path | None:
    """Beside the source if that can be written, or else in our cache, or else nowhere."""
    name = f"{function.__name__}-{files.digest(*_holdings(function))[:12]}"
    beside = Path(function.__code__.co_filename).with_name("__pycache__")
    for parent in (os.environ.get("NUMBA_CACHE_DIR") or beside, None):
        with suppress(OSError, TridoaError):
            place = Path(parent or files.cache_dir() / "numba")
            place.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place).close()
            return place / name
    return None


def _is_intact(folder: Path) -> bool:
    try:
        return folder.with_suffix(".sum").read_bytes() == files.digest(folder).encode()
    except OSError:
        return False


def _holdings(function: Callable[..., Any]) -> Iterator[bytes | str | Path]:
    """The sources of a kernel and of those that it calls, and the constants that they name."""
    kernels = [function]
    for each in kernels:  # which grows
        names = sorted(set(_names(each.__code__)))
        values: list[Any] = [each.__globals__.get(name) for name in names]
        ours = [v for v in values if isinstance(v, ModuleType) and v.__name__.startswith("tridoa.")]
        for value in values + [vars(module).get(name) for module in ours for name in names]:
            if isinstance(value, FunctionType) and inspect.unwrap(value) not in kernels:
                kernels.append(inspect.unwrap(value))
            elif isinstance(value, int | float | tuple | np.ndarray | np.generic):
                yield pickle.dumps(value)
            elif isinstance(value, enum.EnumType):
                yield repr(list(value))
    yield from sorted({Path(each.__code__.co_filename) for each in kernels})


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


@functools.cache
def _announce() -> None:
    log.info("compiling the inner loops, which takes some seconds and is then cached")


@kernel
def start() -> None:
    """Make Numba import all that it will, which it does for the first kernel."""
