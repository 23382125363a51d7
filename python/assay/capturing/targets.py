"""The calls that stand for an op, and their arguments by name."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import BuiltinFunctionType, CodeType, FrameType, MethodDescriptorType
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload, OpOverloadPacket
from torch.nn import Module

from .places import receiver
from .schema import Arguments, Inexpressible

# PyTorch's functions take these in place of the names in their schemas.
KEYWORDS = {"input": "self", "x": "self", "a": "self", "axis": "dim", "keepdims": "keepdim"}


def torch_name(function: object) -> str | None:
    """Such as "aten::softmax", for a registered op, or a function or method of PyTorch's C++."""
    if isinstance(function, OpOverload):
        function = function.overloadpacket
    if isinstance(function, OpOverloadPacket):
        return function._qualified_op_name
    if isinstance(function, (BuiltinFunctionType, MethodDescriptorType)):
        return f"aten::{function.__name__}"
    return None


def is_aten_function(builtin: Any) -> bool:
    """False for an extension's function, even if ATen has one of that name."""
    home = getattr(builtin, "__objclass__", builtin).__module__
    return str(home).partition(".")[0] == "torch" and hasattr(torch.ops.aten, builtin.__name__)


def named_arguments(op: Any, args: Sequence[Any], kwargs: Arguments) -> Arguments | None:
    """None if they do not fit this overload."""
    formal = {each.name: each for each in op._schema.arguments}
    positional = [name for name, each in formal.items() if not each.kwarg_only]
    given = dict(zip(positional, args))
    given.update({key if key in formal else KEYWORDS.get(key, key): x for key, x in kwargs.items()})
    if given.get("out") is None:
        given.pop("out", None)
    if len(args) > len(positional) or not given.keys() <= formal.keys():
        return None
    for name, each in formal.items():
        if name not in given:
            if not each.has_default_value():
                return None
        elif (isinstance(given[name], Tensor) and "Tensor" not in str(each.type)) or (
            isinstance(given[name], str) and "str" not in str(each.type)
        ):
            return None
    return {name: given.get(name, each.default_value) for name, each in formal.items()}


def resolve(name: str, function: object, args: Sequence[Any], kwargs: Arguments) -> Any:
    """The first overload that takes these arguments, or None."""
    namespace, _, short = name.partition("::")
    packet = getattr(getattr(torch.ops, namespace), short)
    overloads = (getattr(packet, each) for each in packet.overloads())
    for op in [function] if isinstance(function, OpOverload) else overloads:
        if named_arguments(op, args, kwargs) is not None:
            return op
    return None


def op_arguments(name: str, function: object, args: Sequence[Any], kwargs: Arguments) -> Arguments:
    if (op := resolve(name, function, args, kwargs)) is None:
        raise Inexpressible(f"its arguments fit no schema of {name}")
    named = named_arguments(op, args, kwargs) or {}
    return {key: value for key, value in named.items() if key != "out"}


def frame_arguments(frame: FrameType) -> Arguments:
    names, starred, keywords, values = inspect.getargvalues(frame)
    return {
        **{name: values[name] for name in names},
        **{f"{starred}{at}": each for at, each in enumerate(values[starred] if starred else ())},
        **(values[keywords] if keywords else {}),
    }


def with_subclasses(kind: type) -> list[Any]:
    return [kind, *(each for child in type.__subclasses__(kind) for each in with_subclasses(child))]


class Targets:
    def __init__(self, calls: Iterable[object] = (), torch_names: Iterable[str] = ()) -> None:
        self.torch_names = set(torch_names)
        # ATen ops that also count when PyTorch's C++ calls them.
        self.dispatched: set[str] = set()
        # Python functions, each with its tests of whether a frame is the wanted one.
        self.codes: dict[CodeType, list[Callable[[FrameType], bool]]] = {}
        self.names: list[str] = []
        for call in calls:
            self.add(call)
            self.names.append(getattr(call, "__name__", type(call).__name__))

    def add(self, call: Any) -> None:
        # torch.library.custom_op and torch.compile keep their op and module in these.
        call = getattr(call, "_opoverload", getattr(call, "_orig_mod", call))
        owner = getattr(call, "__self__", None)
        if inspect.isclass(owner) and issubclass(owner, torch.autograd.Function):
            self.add(owner)
        elif name := torch_name(call):
            if isinstance(call, (OpOverload, OpOverloadPacket)):
                self.dispatched.update([name] if name.startswith("aten::") else [])
            elif not is_aten_function(call):
                raise TypeError(f"{call!r} is no op of PyTorch. Call it from a def, and name that")
            self.torch_names.add(name)
        elif isinstance(call, Module):
            self.add_function(type(call).forward, lambda frame: receiver(frame) is call)
        elif inspect.isclass(call) and issubclass(call, Module):
            for kind in with_subclasses(call):
                self.add_function(kind.forward, lambda frame: isinstance(receiver(frame), call))
        elif inspect.isclass(call) and issubclass(call, torch.autograd.Function):
            self.add(call.forward)
        elif isinstance(call, functools.partial):
            self.add(call.func)
        elif inspect.ismethod(call):
            self.add_function(call.__func__, lambda frame: receiver(frame) is owner)
        elif inspect.isfunction(inner := inspect.unwrap(call)):
            # Closures from one factory share their code.
            cells = dict(zip(inner.__code__.co_freevars, inner.__closure__ or ()))
            self.add_function(
                inner, lambda frame: all(frame.f_locals[x] is cells[x].cell_contents for x in cells)
            )
        elif inner is not call:
            self.add(inner)
        elif callable(call) and inspect.ismethod(call.__call__):
            self.add(call.__call__)
        else:
            raise TypeError(
                f"calls cannot be {call!r}. Give a function, a module, its class or a torch op"
            )

    def add_function(self, function: Any, is_wanted: Callable[[FrameType], bool]) -> None:
        if inspect.isfunction(function := inspect.unwrap(function)):
            self.codes.setdefault(function.__code__, []).append(is_wanted)
