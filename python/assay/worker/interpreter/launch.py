"""Runs a kernel on a grid."""

from __future__ import annotations

import contextvars
import functools
import inspect
import itertools
import math
import operator
import re
import threading
import traceback
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter, jit
from triton.runtime.interpreter import interpreter_builder as builder
from triton.runtime.interpreter import interpreter_semantic as semantic

from ..errors import Declined, FatalFault
from .call import Call, kernel_line
from .extents import Extent
from .memory import mark
from .syntax import BlockAsCondition, plain, rewritten

# Those that have defined a kernel.
KERNEL_MODULES: set[str] = set()
# CUDA's limit on the second and third dim.
LONGEST_GRID = 65535
# The interpreter keeps its state in globals.
ONE_AT_A_TIME = threading.Lock()
# Errors that come from the compiler's half of Triton, but for want of the compiler.
NEEDS_COMPILER = (
    r"'Builder' object|'NoneType' object has no attribute '(call_Jit|builder)|_semantic"
)


@functools.cache
def parameters_of(function: Any) -> tuple[inspect.Signature, dict[str, str]]:
    """Its signature, and each annotation in Triton's form, such as "fp64" or "constexpr"."""
    signature = inspect.signature(function)
    annotations = {
        name: jit.KernelParam(0, parameter, False, False).annotation
        for name, parameter in signature.parameters.items()
    }
    return signature, annotations


def number(value: float, annotation: str) -> Any:
    """In the type that the compiler would give it."""
    pattern = r"(fp|bf)\d+" if isinstance(value, float) else r"(fp|bf|i|u)\d+"
    name = annotation if re.fullmatch(pattern, annotation) else jit.mangle_type(value)
    return semantic.scalar_constant(value, dtype_named(name))


@functools.cache
def dtype_named(name: str) -> Any:
    long_name = re.sub("^u", "uint", re.sub("^i", "int", name))
    return tl.int1 if long_name == "uint1" else tl.dtype(long_name)


def converted(name: str, given: Any, on_host: Any, annotation: str = "") -> Any:
    """An argument as the kernel gets it."""
    if isinstance(given, (int, float)):
        return number(given, annotation)
    if isinstance(given, tuple):
        names = (f"{name}[{index}]" for index in itertools.count())
        members = map(converted, names, given, on_host)
        return getattr(given, "_make", tuple)(members)
    result = interpreter._implicit_cvt(on_host)
    # A descriptor and a reinterpreted tensor keep their tensor in `base`.
    tensors = [getattr(each, "base", each) for each in (given, on_host)]
    if hasattr(tensors[0], "untyped_storage"):
        mark(getattr(result.handle, "base", result.handle), (Extent(name, *tensors),))
    return result


def sizes_of(grid: Any, arguments: dict[str, Any]) -> list[int]:
    sizes = [*map(operator.index, grid(arguments) if callable(grid) else grid), 1, 1]
    if len(sizes) > 5 or max(sizes[1:3]) > LONGEST_GRID or min(sizes) < 0:
        raise RuntimeError(
            f"CUDA cannot launch the grid {tuple(sizes[:-2])}. It has up to three dims, and "
            f"the last two are at most {LONGEST_GRID}"
        )
    return sizes[:3]


def is_fault_of_interpreter(error: Exception) -> bool:
    """Triton's language raises what the compiler would. The code beneath it has no such right."""
    if isinstance(error, (Declined, FatalFault, AssertionError, BlockAsCondition)):
        return False
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    beneath = rf"{interpreter.__name__}|numpy\.|{__package__}\.(?!syntax|reductions)"
    return bool(
        re.match(beneath, str(frame.f_globals.get("__name__")))
        or re.search(NEEDS_COMPILER, str(error))
    )


def run_programs(function: Any, sizes: list[int], arguments: inspect.BoundArguments) -> None:
    builder.set_grid_dim(*sizes)
    builder.kernel_name, builder.equal_polls = function.__name__, 0
    program = functools.partial(rewritten(function), *arguments.args, **arguments.kwargs)
    try:
        for z, y, x in itertools.product(*map(range, reversed(sizes))):
            builder.set_grid_idx(x, y, z)
            program()
    except Exception as error:
        if not is_fault_of_interpreter(error):
            raise
        place = kernel_line(list(traceback.walk_tb(error.__traceback__))[::-1])
        Call.current.stop(Declined(f"{place}: Triton's interpreter failed with {error!r}"))


def launch(kernel: Any, grid: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
    signature, annotations = parameters_of(kernel.fn)
    # The others, such as num_warps, are for the compiler.
    bound = signature.bind(*arguments, **{n: v for n, v in named.items() if n in annotations})
    bound.apply_defaults()
    given = dict(bound.arguments)
    sizes = sizes_of(grid, given)
    Call.current.spend(math.prod(sizes))
    copier = interpreter.GridExecutor(kernel.fn, kernel.arg_names, grid)
    _, on_host = copier._init_args_hst((), given)
    with ONE_AT_A_TIME, np.errstate(all="ignore"):
        for name, value in given.items():
            is_constexpr = "constexpr" in annotations[name]
            bound.arguments[name] = (
                plain(value)
                if is_constexpr
                else converted(name, value, on_host[name], annotations[name])
            )
        run_programs(kernel.fn, sizes, bound)
    copier._restore_args_dev((), (), given, on_host)


def run(kernel: Any, /, *arguments: Any, grid: Any, warmup: bool = False, **named: Any) -> None:
    if warmup:
        return
    Call.current.launches += 1
    for hook in getattr(kernel, "pre_run_hooks", ()):
        hook(*arguments, **named)
    # A new context has NumPy's own allocator. The guarded one is too slow for every temporary.
    contextvars.Context().run(launch, kernel, grid, arguments, named)


def call_from_kernel(kernel: Any, /, *arguments: Any, **named: Any) -> Any:
    return rewritten(kernel.fn)(*arguments, **named)
