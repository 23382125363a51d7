"""Follows Python arithmetic on float options, which a kernel may do in f32.

With beta = 0.999, rounding beta to f32 moves 1 - beta by 200 times as much as its own rounding.
"""

from __future__ import annotations

import ctypes
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# As in docs/intervals.md.
ROUNDOFF = 2.0**-23
FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "pow")}

# The radius of each number that has been computed, by its size. An ATen call gets a plain double,
# so its value is all that is left to know it by.
RADII: dict[float, float] = {}


def _apply(function: Callable[..., Any], roundings: int, *operands: Any) -> Any:
    """The function is monotonic in each operand, over a range as narrow as a radius."""
    plain = [float(x) if isinstance(x, Scalar) else x for x in operands]
    value = function(*plain)
    if not isinstance(value, float) or not any(isinstance(x, Scalar) for x in operands):
        return value
    radius = own_radius = roundings * ROUNDOFF * abs(value)
    for position, operand in enumerate(operands):
        for step in (operand.radius, -operand.radius) if isinstance(operand, Scalar) else ():
            moved = [x + step if i == position else x for i, x in enumerate(plain)]
            try:
                radius += abs(function(*moved) - value) / 2
            except (ArithmeticError, ValueError):
                continue
    # Exact operands and a result that f32 holds leave nothing to round.
    if radius == own_radius and ctypes.c_float(value).value == value:
        radius = 0.0
    return Scalar(value, radius if math.isfinite(radius) else 0.0)


def _operator(function: Callable[..., Any], roundings: int, is_reflected: bool = False) -> Any:
    def method(self: Scalar, other: Any) -> Any:
        if not isinstance(other, (int, float)):
            return NotImplemented
        return _apply(function, roundings, *((other, self) if is_reflected else (self, other)))

    return method


class Scalar(float):
    """A float, and how far from it a kernel's own f32 copy may be."""

    radius: float

    def __new__(cls, value: float, radius: float | None = None) -> Scalar:
        made = super().__new__(cls, value)
        is_f32 = ctypes.c_float(value).value == value
        made.radius = radius if radius is not None else 0.0 if is_f32 else ROUNDOFF * abs(value)
        if radius is not None:
            RADII[abs(value)] = max(radius, RADII.get(abs(value), 0.0))
        return made

    def __neg__(self) -> Scalar:
        return Scalar(-float(self), self.radius)

    __add__ = __radd__ = _operator(operator.add, 1)
    __mul__ = __rmul__ = _operator(operator.mul, 1)
    __sub__, __rsub__ = _operator(operator.sub, 1), _operator(operator.sub, 1, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv, 2), _operator(operator.truediv, 2, True)
    __pow__, __rpow__ = _operator(operator.pow, 4), _operator(operator.pow, 4, True)


@contextmanager
def following(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives the same values with each float as a Scalar, and lets `math` keep their radii."""

    def followed(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *operands: _apply(function, 4, *operands)

    for name, function in FUNCTIONS.items():
        setattr(math, name, followed(function))
    try:
        yield {name: Scalar(x) if isinstance(x, float) else x for name, x in values.items()}
    finally:
        vars(math).update(FUNCTIONS)
        RADII.clear()
