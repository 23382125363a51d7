"""Routes from a module to the values that it holds, which mean the same in two processes."""

from __future__ import annotations

from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any, NamedTuple

from . import reducers

ABSENT = object()
# Such a value is sent by its name, and Triton's interpreter has another under that name.
OF_TRITON = "a part of Triton's language"


class Step(NamedTuple):
    way: str  # "name" in an object's dict, "attribute" or "item".
    key: Any


Route = tuple[Step, ...]


def follow(holder: Any, route: Route) -> Any:
    """ABSENT if it leads nowhere."""
    try:
        for way, key in route:
            if way == "attribute":
                holder = getattr(holder, key)
            else:
                holder = (vars(holder) if way == "name" else holder)[key]
    except (AttributeError, LookupError, TypeError, ValueError):
        return ABSENT
    return holder


def assign(holder: Any, step: Step, value: object) -> None:
    if step.way == "item":
        holder[step.key] = value
    elif isinstance(holder, type):
        setattr(holder, step.key, value)
    else:
        # A frozen dataclass would refuse setattr.
        object.__setattr__(holder, step.key, value)


def innermost(value: Any) -> Any:
    """The function inside any number of decorators."""
    for _ in range(100):
        if (inner := reducers.wrapped_function(value)) is None:
            break
        value = inner
    return value


def kind_of(value: object) -> str:
    """Differs between a function and any other that has taken its place, mocks included."""
    if isinstance(value, (FunctionType, type)) and str(value.__module__).startswith(
        "triton.language"
    ):
        return f"{OF_TRITON}, {value.__module__}.{value.__name__}"
    codes = [each.__code__ for each in (value, innermost(value)) if isinstance(each, FunctionType)]
    places = (f"{code.co_name} of line {code.co_firstlineno}" for code in codes)
    kind = "Triton kernel" if reducers.is_triton_kernel(value) else type(value).__name__
    return ", ".join([kind, *dict.fromkeys(places)])


def parts_of(value: Any) -> Iterator[Route]:
    """The routes to what a function, a decorator's result or a container holds."""
    if isinstance(value, FunctionType):
        yield from ((Step("attribute", name),) for name in ("__defaults__", "__kwdefaults__"))
        cells: tuple[CellType, ...] = value.__closure__ or ()
        for number in range(len(cells)):
            cell = (Step("attribute", "__closure__"), Step("item", number))
            yield (*cell, Step("attribute", "cell_contents"))
    if isinstance(value, (staticmethod, classmethod)):
        yield (Step("attribute", "__func__"),)
    elif isinstance(value, property):
        yield (Step("attribute", "fget"),)
    elif isinstance(value, dict):
        yield from ((Step("item", key),) for key in list(value) if isinstance(key, (str, int)))
    elif isinstance(value, (list, tuple)):
        yield from ((Step("item", number),) for number in range(len(value)))
    elif type(value).__dictoffset__ != 0:
        yield from ((Step("name", name),) for name in list(vars(value)))
