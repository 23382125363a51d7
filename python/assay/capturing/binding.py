"""Finds an op's arguments among those of a call."""

from __future__ import annotations

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor
from torch.nn import Module

from .cases import require_plain
from .schema import Arguments, Inexpressible, Parameter, Schema

MISSING = object()
# PyTorch's schemas and its Python functions name the first tensor differently.
SYNONYMS = {"input": "self", "self": "input"}


class Offered:
    """A call's arguments, and then the attributes of the module that it calls."""

    def __init__(self, arguments: Arguments, module: Module | None) -> None:
        self.module = module
        self.values = dict(module.named_parameters(recurse=False) if module is not None else {})
        self.values = {**arguments, **self.values, **arguments}
        self.used: set[str] = set()

    def get(self, name: str) -> Any:
        name = name if name in self.values else SYNONYMS.get(name, name)
        self.used.add(name)
        if name in self.values or self.module is None:
            return self.values.get(name, MISSING)
        return self.module if name == "module" else getattr(self.module, name, MISSING)

    def require(self, name: str, advice: str = "") -> Any:
        if (value := self.get(name)) is MISSING:
            raise Inexpressible(f"the call has no '{name}', only {', '.join(self.values)}{advice}")
        return value

    def apply(self, name: str, function: Callable[..., Any]) -> Any:
        parameters = inspect.signature(function).parameters.values()
        given = {x.name: self.require(x.name) for x in parameters if x.default is x.empty}
        try:
            return function(**given)
        except Exception as error:
            raise Inexpressible(f"the function for {name} raised {error!r}") from error

    def spare_tensors(self) -> list[str]:
        return [
            name
            for name, x in self.values.items()
            if isinstance(x, Tensor) and name not in self.used
        ]


def converted(parameter: Parameter, value: Any) -> Any:
    name, kind = parameter.name, parameter.type
    if value is None and (parameter.is_optional or parameter.default is not None):
        return parameter.default
    if kind is Tensor:
        members = value if parameter.is_list and isinstance(value, (list, tuple)) else [value]
        if all(isinstance(each, Tensor) for each in members):
            for each in members:
                require_plain(name, each)
            return list(members) if parameter.is_list else value
    elif kind is list:
        members = value if isinstance(value, (list, tuple)) else [value]
        if all(isinstance(each, numbers.Integral) for each in members):
            return [int(each) for each in members]
    elif kind is str:
        if isinstance(value, str) and (not parameter.choices or value in parameter.choices):
            return value
    elif isinstance(value, (list, tuple)) and len(set(value)) == 1:
        # PyTorch spells out a stride or a kernel size for each dim.
        return converted(parameter, value[0])
    elif isinstance(value, numbers.Real) and math.isfinite(value) and kind(value) == value:
        return kind(value)
    is_plain = value is None or isinstance(value, (numbers.Real, str))
    shown = repr(value) if is_plain else f"a {type(value).__name__}"
    raise Inexpressible(f"{name} cannot be {shown}")


class Binder:
    def __init__(self, op: Schema, mapping: Mapping[str, Any]) -> None:
        self.op, self.mapping = op, mapping
        names = [each.name for each in op.parameters]
        for key in mapping:
            if key not in names:
                meant = difflib.get_close_matches(key, names, 1)
                raise ValueError(
                    f"{op.name} has no argument '{key}'. "
                    + (f"Did you mean '{meant[0]}'? " if meant else "")
                    + f"The keys of `arguments` are the op's names: {', '.join(names)}"
                )

    def find(self, name: str, offered: Offered) -> Any:
        if name not in self.mapping:
            return offered.get(name)
        source = self.mapping[name]
        if isinstance(source, str):
            return offered.require(source)
        return offered.apply(name, source) if callable(source) else source

    def bind(self, call: Arguments, module: Module | None) -> tuple[Arguments, list[str]]:
        """The op's arguments, and notes on what may have been missed."""
        offered = Offered(call, module)
        found = {each.name: self.find(each.name, offered) for each in self.op.parameters}
        notes = []
        for each in self.op.parameters:
            name = each.name
            if found[name] is not MISSING:
                continue
            advice = f". Say where to find it, with arguments={{'{name}': ...}}"
            if each.is_optional:
                found[name] = None
            elif each.default is not None:
                found[name] = None
                notes.append(f"{name} keeps its default, since the call has no '{name}'{advice}.")
            else:
                spare = offered.spare_tensors() if each.type is Tensor else []
                found[name] = offered.require(spare[0] if spare else name, advice)
        notes += [
            f"The rows leave out the call's '{name}', since no argument of {self.op.name} takes it."
            for name in offered.spare_tensors()
        ]
        return {each.name: converted(each, found[each.name]) for each in self.op.parameters}, notes
