"""The complex arithmetic of rotary embeddings. The trace holds a complex number as two floats."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .table import COMPLEX_LOWERINGS


def _parts(z: Any) -> tuple[Any, Any]:
    if not isinstance(z, Tensor):
        return z.real, z.imag
    if not z.is_complex():
        return z, torch.zeros_like(z)
    real, imaginary = torch.view_as_real(z.conj() if z.is_conj() else z).unbind(-1)
    return real, -imaginary if z.is_conj() else imaginary


def _join(real: Tensor, imag: Tensor) -> Tensor:
    sizes = (real + imag).shape
    return torch.stack([real.expand(sizes), imag.expand(sizes)], -1)


def _multiply(self: Tensor, other: Any) -> Tensor:
    (a, b), (c, d) = _parts(self), _parts(other)
    return _join(a * c - b * d, a * d + b * c)


def _add(self: Tensor, other: Any, alpha: Any) -> Any:
    (a, b), (c, d) = _parts(self), _parts(other)
    return _join(a + c, b + d) if alpha == 1 else NotImplemented


def _polar(abs: Tensor, angle: Tensor) -> Tensor:
    return _join(abs * angle.cos(), abs * angle.sin())


def _exp(self: Tensor) -> Tensor:
    real, imaginary = _parts(self)
    return _polar(real.exp(), imaginary)


def _copy(self: Tensor, dtype: torch.dtype | None = None, **_: Any) -> Any:
    return _join(*_parts(self)) if dtype is None or dtype.is_complex else NotImplemented


COMPLEX_LOWERINGS.update(
    _to_copy=_copy, add=_add, clone=_copy, complex=_join, exp=_exp, mul=_multiply, polar=_polar
)
