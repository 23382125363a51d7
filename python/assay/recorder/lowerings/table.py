"""The tables of lowerings, by op name. In-place and out= forms share their op's entry."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from torch import Tensor

Lowering = Callable[..., Any]
_Function = TypeVar("_Function", bound=Lowering)

LOWERINGS: dict[str, Lowering] = {}
COMPLEX_LOWERINGS: dict[str, Lowering] = {}


class Updates(dict[str, Tensor]):
    """As a lowering's last result: new values for arguments that the op changes on the side."""


def widened(value: Any) -> Any:
    is_narrow = isinstance(value, Tensor) and value.is_floating_point() and value.element_size() < 4
    return value.float() if is_narrow else value


def lowers(*ops: str) -> Callable[[_Function], _Function]:
    """The function gets the op's arguments as they are."""

    def register(function: _Function) -> _Function:
        LOWERINGS.update(dict.fromkeys(ops, function))
        return function

    return register


def fuses(*ops: str) -> Callable[[_Function], _Function]:
    """The function gets 16-bit tensors as f32, because the op rounds only its results."""

    def register(function: _Function) -> _Function:
        def in_f32(**arguments: Any) -> Any:
            return function(**{name: widened(value) for name, value in arguments.items()})

        lowers(*ops)(in_f32)
        return function

    return register
