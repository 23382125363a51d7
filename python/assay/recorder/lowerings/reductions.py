"""Variances, vector norms, softmax's gradients and other fused reductions."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .table import fuses, lowers


def _dims(x: Tensor, dim: Any) -> list[int]:
    return [dim] if isinstance(dim, int) else list(dim or range(x.dim()))


@fuses("var_mean", "var")
def var_mean(
    self: Tensor, dim: Any = None, correction: float | None = None, **_: Any
) -> tuple[Tensor, Tensor]:
    dims = _dims(self, dim)
    mean = self.mean(dims, keepdim=True)
    count = math.prod(self.shape[d] for d in dims if self.dim())
    freedom = max(count - (1 if correction is None else correction), 0)
    return (self - mean).square().sum(dims, keepdim=True) / freedom, mean


@fuses("std_mean", "std")
def std_mean(**arguments: Any) -> tuple[Tensor, Tensor]:
    variance, mean = var_mean(**arguments)
    return variance.sqrt(), mean


@fuses("linalg_vector_norm")
def vector_norm(self: Tensor, ord: float, dim: Any = None, **_: Any) -> Tensor:
    dims = _dims(self, dim)
    if ord == 0:
        return (self != 0).sum(dims)
    if math.isinf(ord):
        return self.abs().amax(dims) if ord > 0 else self.abs().amin(dims)
    return self.abs().pow(ord).sum(dims).pow(1 / ord)


@fuses("norm")
def norm(self: Tensor, p: float | None = None, dim: Any = None, **_: Any) -> Tensor:
    return vector_norm(self, 2 if p is None else p, dim)


@fuses("_cdist_forward")
def cdist(x1: Tensor, x2: Tensor, p: float, **_: Any) -> Tensor:
    return vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)


@lowers("max")
def max_of_all(self: Tensor, dim: int | None = None, **_: Any) -> Any:
    return self.amax() if dim is None else NotImplemented


@lowers("min")
def min_of_all(self: Tensor, dim: int | None = None, **_: Any) -> Any:
    return self.amin() if dim is None else NotImplemented


@lowers("aminmax")
def aminmax(self: Tensor, dim: int | None, **_: Any) -> tuple[Tensor, Tensor]:
    return self.amin(_dims(self, dim)), self.amax(_dims(self, dim))


@lowers("nansum")
def nansum(self: Tensor, dim: Any, dtype: torch.dtype | None, **_: Any) -> Tensor:
    return self.masked_fill(self.isnan(), 0).sum(_dims(self, dim), dtype=dtype)


@lowers("count_nonzero")
def count_nonzero(self: Tensor, dim: Any = None) -> Tensor:
    return (self != 0).sum(_dims(self, dim))


@fuses("trace")
def trace(self: Tensor) -> Tensor:
    return self.diagonal().sum()


@fuses("_safe_softmax")
def safe_softmax(self: Tensor, dim: int, **_: Any) -> Tensor:
    return torch.where((self == -math.inf).all(dim, keepdim=True), 0, self.softmax(dim))


@fuses("_softmax_backward_data")
def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, **_: Any) -> Tensor:
    return output * (grad_output - (grad_output * output).sum(dim, keepdim=True))


@fuses("_log_softmax_backward_data")
def log_softmax_backward(grad_output: Tensor, output: Tensor, dim: int, **_: Any) -> Tensor:
    return grad_output - output.exp() * grad_output.sum(dim, keepdim=True)
