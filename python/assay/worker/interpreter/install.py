"""Puts the corrections into Triton. It raises if Triton lacks anything that they rely on."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import sys
from types import SimpleNamespace
from typing import Any

import torch
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import autotuner, interpreter

from ..errors import FatalFault
from . import autotune, launch, reductions, syntax
from .arithmetic import Arithmetic
from .call import Call
from .memory import Builder, validate_descriptor

# Methods of assay's builder that need not replace one of Triton's.
ADDED_METHODS = {"add_atomically", "check", "get_bf16", "note_poll"}
EXTRA_MODULES = ("cuda", "cuda.libdevice", "hip", "hip.libdevice")


def replace_builder() -> None:
    for name, member in {**vars(Arithmetic), **vars(Builder)}.items():
        if callable(member) and name not in ADDED_METHODS and not name.startswith("__"):
            getattr(interpreter.InterpreterBuilder, name)
    builder = interpreter.interpreter_builder
    builder.__class__ = Builder
    interpreter.TensorDescHandle.validate = validate_descriptor
    # Without debugging, these checks are computed and then dropped.
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)


def patch_language() -> None:
    """Once and for good. Triton does it for each call, which is slow and misses `exp = tl.exp`."""
    interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    for module in (tl, tl.core):
        module.range, module.static_range = syntax.limits_of, syntax.static_range
        module.static_assert = syntax.static_assert
        module.reduce, module.associative_scan = reductions.reduce, reductions.associative_scan
    # As methods, they would call what has just been replaced.
    tl.tensor.reduce, tl.tensor.associative_scan = reductions.reduce, reductions.associative_scan
    for module in filter(
        None, (sys.modules.get(f"{tl.extra.__name__}.{n}") for n in EXTRA_MODULES)
    ):
        for name, member in list(vars(module).items()):
            if tl.core.is_builtin(member):
                semantic = interpreter.interpreter_semantic
                setattr(module, name, functools.partial(member, _semantic=semantic))
    # The common module has only stubs, which the compiler replaces by those of its target.
    nvidia = sys.modules[f"{tl.extra.__name__}.cuda.libdevice"]
    for name in vars(libdevice).keys() & vars(nvidia).keys():
        if not name.startswith("_"):
            setattr(libdevice, name, getattr(nvidia, name))


def replace_launches() -> None:
    kernel = interpreter.InterpretedFunction
    construct = kernel.__init__

    def construct_and_note(self: Any, function: Any, **options: Any) -> None:
        construct(self, function, **options)
        # Some versions give each kernel a `run` of its own.
        vars(self).pop("run", None)
        launch.KERNEL_MODULES.add(str(function.__module__))

    kernel.__init__ = construct_and_note
    kernel.run, kernel.__call__ = launch.run, launch.call_from_kernel
    kernel.__getitem__ = autotuner.KernelInterface.__getitem__
    autotuner.Autotuner.run = autotune.run


def square_and_sum(values: Any, total: Any, scale: Any) -> None:
    for _ in range(1):
        row = tl.load(values + tl.arange(0, 4), tl.arange(0, 4) < 3, 0.0)
    tl.store(total, tl.sum((row * row).to(tl.float32)) * libdevice.rsqrt(scale))


def try_a_kernel() -> None:
    total = torch.zeros(1, dtype=torch.bfloat16, device="cpu")
    values = torch.tensor([1, 2, 21], dtype=torch.bfloat16, device="cpu")
    kernel = interpreter.InterpretedFunction(square_and_sum)[(1,)]
    launch.KERNEL_MODULES.discard(__name__)
    kernel(values, total, 0.3)
    # 21 * 21 rounds to 440, and the result is 812.45.
    if total.item() != 812:
        raise ArithmeticError(f"a trial kernel gave {total.item()}, and not 812")
    with contextlib.suppress(FatalFault), Call() as call:
        call.add_operand("values", values[:2])
        kernel(values, total, 0.3)
    if call.fault is None:
        raise LookupError("a trial kernel's read outside its operand went unseen")


def install() -> None:
    replace_builder()
    patch_language()
    replace_launches()
