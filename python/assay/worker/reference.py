"""A declared op's reference, in the form in which assay calls it."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
from collections.abc import Iterable, Mapping
from inspect import Parameter, Signature
from typing import Any, Callable

from ..declaration import DECLARATIONS, Declaration
from .compiled import CompiledFunction, compile_for_each_shape
from .errors import Unusable
from .function import Function, with_signature


def argument_names(signature: str) -> list[str]:
    """The names before '->', in order. assay itself checks the rest of the text."""
    text, count = signature.partition("->")[0], 1
    while count:
        text, count = re.subn(r"\([^()\[\]]*\)|\[[^()\[\]]*\]", "", text)
    return re.findall(r"(?:^|,)\s*(\w+)", text)


def own_names(function: Callable[..., Any]) -> list[str] | None:
    """None for a builtin that does not say."""
    try:
        parameters = with_signature(function)[1].parameters.values()
    except (TypeError, ValueError):
        return None
    return [each.name for each in parameters if each.kind != Parameter.VAR_POSITIONAL]


def name_example(reference: Callable[..., Any], example: Any) -> dict[str, Any]:
    """The example's arguments, under the names that the inferred signature gives them."""
    if isinstance(example, Mapping):
        return dict(example)
    values = example if isinstance(example, (tuple, list)) else [example]
    names = [*(own_names(reference) or []), *(f"x{i}" for i in range(len(values)))]
    return dict(zip(names, values))


def by_position(target: Callable[..., Any], names: Iterable[str]) -> Callable[..., Any]:
    """A function that has these argument names, whatever `target` calls them."""

    def call(*arguments: Any) -> Any:
        return target(*arguments)

    parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in names]
    vars(call)["__signature__"] = Signature(parameters)
    return call


class Reference:
    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        self.signature, self.bench = declaration.signature or "", declaration.bench
        self.where = declaration.where
        if declaration.example is not None:
            inference = importlib.import_module(".inference", __package__)
            self.signature, row, limits = inference.infer(
                declaration.reference, declaration.example
            )
            self.bench = self.bench or [row]
            if limits:
                self.where = " and ".join([*limits, f"({self.where})"] if self.where else limits)
        self.names = argument_names(self.signature)
        own = own_names(declaration.reference) or []
        self.is_positional = not set(own) & set(self.names) and not self.takes_keywords()

    def takes_keywords(self) -> bool:
        """True for `def f(**arguments)`, and not for a wrapper that passes anything on."""
        try:
            kinds = [
                p.kind for p in inspect.signature(self.declaration.reference).parameters.values()
            ]
        except (TypeError, ValueError):
            return False
        return kinds == [Parameter.VAR_KEYWORD]

    def as_function(self, is_compiled: bool = False) -> Function:
        target = self.declaration.reference
        if is_compiled:
            target = compile_for_each_shape(target)
        kind = CompiledFunction if is_compiled else Function
        return kind(by_position(target, self.names) if self.is_positional else target)


@functools.cache
def reference_named(name: str) -> Reference:
    for declaration in DECLARATIONS:
        if declaration.name == name:
            return Reference(declaration)
    raise Unusable(f"no longer declares {name}")
