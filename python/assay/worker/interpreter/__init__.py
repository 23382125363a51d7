"""Triton's interpreter, corrected so that it computes what a GPU would. See docs/triton.md.

This module and `call` import neither Triton nor NumPy, since most kernels need neither.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from ..errors import Declined, Unusable, advice_on_missing_modules
from .call import Call

VARIABLE = "TRITON_INTERPRET"
# Triton imports this module only if the variable is set.
INTERPRETER = "triton.runtime.interpreter"
TESTED_VERSIONS = "3.4 to 3.9"


class ImportWatch:
    """Corrects the interpreter as soon as Triton is imported, before any kernel can use it."""

    is_corrected = False
    misfit = ""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name) if name == "triton" else None
        if spec is None or spec.origin is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_correct(module: Any) -> None:
            execute(module)
            self.correct()

        spec.loader.exec_module = execute_and_correct
        return spec

    def correct(self) -> None:
        if self.is_corrected or INTERPRETER not in sys.modules:
            return
        self.is_corrected = True
        self.attempt("install")

    def attempt(self, step: str) -> None:
        """Runs a function of install.py. An error is kept until a kernel needs the interpreter."""
        try:
            getattr(importlib.import_module(f"{__name__}.install"), step)()
        except Exception as error:
            self.misfit = (
                f"assay cannot correct the interpreter of Triton {version()}, whose internals "
                f"differ from those of {TESTED_VERSIONS} ({error!r}). Install one of those."
            )
            sys.modules[INTERPRETER].InterpretedFunction.__getitem__ = self.refuse

    def refuse(self, grid: Any) -> None:
        raise Unusable(self.misfit)


WATCH = ImportWatch()


def version() -> str:
    return str(sys.modules["triton"].__version__)


def watch_imports() -> None:
    if WATCH not in sys.meta_path:
        sys.meta_path.insert(0, WATCH)
    WATCH.correct()


def turn_on() -> None:
    os.environ[VARIABLE] = "1"
    watch_imports()
    try:
        importlib.import_module("triton")
    except ModuleNotFoundError as error:
        advice = advice_on_missing_modules()
        raise Unusable(f"--interpret needs the package {error.name}. {advice}") from None
    if not WATCH.is_corrected:
        raise Unusable(f"Triton was imported with its interpreter off. Set {VARIABLE}=1 earlier.")


def description(is_asked_for: bool) -> str:
    """Empty unless the code that has been imported is to count as interpreted."""
    if is_asked_for:
        turn_on()
    if not WATCH.is_corrected or not (is_asked_for or has_users_kernels()):
        return ""
    if not WATCH.misfit:
        WATCH.attempt("try_a_kernel")
    if WATCH.misfit:
        raise Unusable(WATCH.misfit)
    return f"the interpreter of Triton {version()}"


def has_users_kernels() -> bool:
    """Importing torch.compile imports Triton too, and that alone makes no kernel a Triton one."""
    if WATCH.misfit:
        return True
    from .launch import KERNEL_MODULES

    return any(not re.match(r"(triton|torch)\.", name) for name in KERNEL_MODULES)


def require_launch(call: Call) -> None:
    """A wrapper that falls back to PyTorch on the CPU would pass, whatever its kernel does."""
    if call.operands and not call.launches and has_users_kernels():
        raise Declined("it launched no Triton kernel. It may take another path on CPU tensors")


def each_config() -> Iterator[Call]:
    """A call for each autotune config. Each must have ended before the next is asked for."""
    number, count = 0, 1
    while number < count:
        call = Call(config=number)
        yield call
        number, count = number + 1, max(count, call.configs)
