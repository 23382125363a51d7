"""Functions under torch.compile, whose first call on each shape compiles."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable

from .function import Function


def compile_every_shape() -> None:
    """Past these limits, torch.compile would silently run further shapes eagerly."""
    config = importlib.import_module("torch._dynamo").config
    config.cache_size_limit = config.accumulated_cache_size_limit = 2**30


def compile_for_each_shape(target: Callable[..., Any], **options: Any) -> Any:
    compile_every_shape()
    return importlib.import_module("torch").compile(target, dynamic=False, **options)


def specialised_on(value: Any) -> object:
    """What torch.compile makes separate code for."""
    if isinstance(value, dict):
        return specialised_on(list(value.items()))
    if isinstance(value, (list, tuple)):
        return tuple(map(specialised_on, value))
    return (value.shape, value.stride(), value.dtype) if hasattr(value, "stride") else value


class CompiledFunction(Function):
    def __init__(self, target: Callable[..., Any]) -> None:
        super().__init__(target)
        self.compiled_for: set[object] = set()

    def announcing_compilation(
        self,
        run: functools.partial[Any],
        threads: int,
        setting_up: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> Callable[[], Any]:
        """`run`, such that a call which compiles is made inside `setting_up`."""
        key = specialised_on([threads, run.args, run.keywords])

        def run_first() -> Any:
            with contextlib.nullcontext() if key in self.compiled_for else setting_up():
                result = run()
            self.compiled_for.add(key)
            return result

        return run if key in self.compiled_for else run_first


class CompiledInSteps(CompiledFunction):
    """Its target does the untimed set-up, and returns the call to time."""

    def bind(self, values: dict[str, Any], threads: int) -> functools.partial[Any]:
        call: functools.partial[Any] = super().bind(values, threads)()
        return call
