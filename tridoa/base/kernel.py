"""Inner loops as machine code, which Numba compiles once and later runs load without it.

A kernel neither allocates nor raises, since that would need Numba's run-time library. Python gives
it numbers and arrays, among them its outputs and its `scratch`, and may get one number back.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import inspect
import math
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tridoa.base import files
from tridoa.base.errors import TridoaError

Function = TypeVar("Function", bound=Callable[..., Any])
Kinds = list[Any]  # of each argument: a number's type, or an array's dtype and dimensions
LINE_BYTES = 64  # of the processor's cache
RESULTS = {"bool": bool, "int": int, "np.int32": np.int32, "np.float32": np.float32, "None": None}
NUMBERS = {bool, int, float, *np.sctypeDict.values()}
_lock = threading.Lock()
_unseen: list[Any] = []  # the kernels that Numba has yet to be told of


def kernel(function: Function) -> Function:
    """`function`, compiled at its first call or loaded from an earlier run. It frees the GIL."""
    loaded: list[tuple[Kinds, Any]] = []  # which is quicker to search than kinds are to hash

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        kinds = [
            type(a) if type(a) in NUMBERS else a.flags.c_contiguous and (a.dtype, a.ndim)
            for a in args
        ]
        for known, native in loaded:
            if known == kinds:
                return native(*args)
        if False in kinds:
            raise TypeError(f"{function.__name__} takes only C-contiguous arrays")
        with _lock:
            if kinds not in [known for known, _ in loaded]:  # as another thread may have seen to
                loaded.append((kinds, _load(function, kinds)))
        return call(*args)

    _unseen.append(call)
    return cast(Function, call)


def scratch(use: str, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """This thread's array for that use, which begins a line of the cache and holds anything."""
    return _scratch(threading.get_ident(), use, shape, dtype)


@functools.lru_cache(maxsize=64)
def _scratch(_thread: int, _use: str, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    room = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % LINE_BYTES)


def _load(function: Callable[..., Any], kinds: Kinds) -> Any:
    from llvmlite import binding

    target, engine, setting = _processor()
    name = f"{function.__name__}-{files.digest(setting, repr(kinds), *_holdings(function))[:16]}"
    result = RESULTS[function.__annotations__["return"]]
    if (code := _stored(function, name)) is None:
        from tridoa.base import compiler

        while _unseen:
            compiler.declare(_unseen.pop())
        code = compiler.object_code(function, kinds, result, name, target)
        _store(function, name, code)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    types = [
        ctypes.py_object if isinstance(kind, tuple) else np.ctypeslib.as_ctypes_type(kind)
        for kind in kinds
    ]
    returned = result and np.ctypeslib.as_ctypes_type(result)
    return ctypes.CFUNCTYPE(returned, *types)(engine.get_function_address(name))


@functools.cache
def _processor() -> tuple[Any, Any, str]:
    """LLVM's description of it, the linker that loads its code, and a fingerprint of our tools."""
    import llvmlite
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    target = binding.Target.from_default_triple().create_target_machine(cpu, features, jit=True)
    sources = Path(__file__), Path(__file__).with_name("compiler.py")
    # Each release of Numba has its own of llvmlite.
    setting = files.digest(cpu, features, llvmlite.__version__, np.__version__, *sources)
    return target, binding.create_mcjit_compiler(binding.parse_assembly(""), target), setting


def _places(function: Callable[..., Any], name: str) -> Iterator[Path]:
    """Beside the source, or in our cache if that cannot be written."""
    beside = Path(function.__code__.co_filename).with_name("__pycache__")
    yield Path(os.environ.get("NUMBA_CACHE_DIR") or beside, f"{name}.kernel")
    with suppress(OSError, TridoaError):
        yield files.cache_dir() / "kernels" / f"{name}.kernel"


def _stored(function: Callable[..., Any], name: str) -> bytes | None:
    """A file begins with its checksum, so that damaged code is never run."""
    for path in _places(function, name):
        with suppress(OSError):
            checksum, _, code = path.read_bytes().partition(b"\n")
            if checksum == files.digest(name, code).encode():
                return code
    return None


def _store(function: Callable[..., Any], name: str, code: bytes) -> None:
    for path in _places(function, name):
        with suppress(OSError, TridoaError):
            with files.atomic_file(path) as file:
                file.write_bytes(files.digest(name, code).encode() + b"\n" + code)
            return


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
    yield from map(Path, sorted({each.__code__.co_filename for each in kernels}))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
