"""Turns a kernel into object code that needs only the C library. Nothing else imports Numba."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numba as untyped
import numpy as np
from llvmlite import binding
from numba.extending import overload

from tridoa.base.progress import log

numba: Any = untyped
OPTIONS: Any = {"error_model": "numpy"}
# An array arrives as the address of its PyArrayObject, which NumPy's ABI lays out. These words of
# it point to the data and to the shape. To ask for them in Python would outlast a short kernel.
DATA = object.__basicsize__ // ctypes.sizeof(ctypes.c_void_p)
SHAPE = DATA + 2


def declare(kernel: Any) -> None:
    """Let other kernels call this one."""
    overload(kernel, jit_options=OPTIONS, strict=False)(lambda *_, **__: kernel.__wrapped__)


def object_code(
    kernel: Callable[..., Any], kinds: list[Any], result: Any, name: str, target: Any
) -> bytes:
    """With a C function of that name, which calls the kernel."""
    _announce()
    compiled = _entry(kernel, kinds, result)
    module, process = binding.parse_assembly(compiled.inspect_llvm()), ctypes.CDLL(None)
    # Numba's own helpers are left only on the paths that raise or free, which no kernel takes.
    traps = [
        f'define void @"{each.name}"() {{ call void @llvm.trap() unreachable }}'
        for each in module.functions
        if each.is_declaration
        and not (each.name.startswith("llvm.") or hasattr(process, each.name))
    ]
    module.link_in(binding.parse_assembly("\n".join(["declare void @llvm.trap()", *traps])))
    for each in (*module.functions, *module.global_variables):
        if each.name == compiled.native_name:
            each.name = name
        elif not each.is_declaration:
            each.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(target, binding.PipelineTuningOptions()))
    return bytes(target.emit_object(module))


def _entry(kernel: Callable[..., Any], kinds: list[Any], result: Any) -> Any:
    """Numba's C callback. Its text is written here, since it cannot take `*args`."""
    names = [f"a{n}" for n in range(len(kinds))]
    scope: dict[str, Any] = {"carray": numba.carray, "intp": np.intp}
    scope["kernel"] = numba.njit(kernel, inline="always", **OPTIONS)
    types, values = [], []
    for name, kind in zip(names, kinds, strict=True):
        if isinstance(kind, tuple):
            scope[f"{name}_type"], ndim = kind
            sizes = (f"carray({name}[{SHAPE}], {ndim}, intp)[{axis}]," for axis in range(ndim))
            values.append(f"carray({name}[{DATA}], ({''.join(sizes)}), {name}_type)")
            types.append(numba.types.CPointer(numba.types.voidptr))
        else:
            values.append(name)
            types.append(numba.from_dtype(np.dtype(kind)))
    exec(f"def entry({', '.join(names)}): return kernel({', '.join(values)})", scope)
    returned = numba.from_dtype(np.dtype(result)) if result else numba.types.void
    return numba.cfunc(returned(*types), **OPTIONS)(scope["entry"])


@functools.cache
def _announce() -> None:
    log.info("compiling the inner loops, which takes some seconds and is then cached")
