"""Softmaxes, reductions and norms. 16-bit values are widened, and rounded once at the end."""

from __future__ import annotations

import math
from typing import Any, Callable

import torch
from torch import Tensor

from ...catalogue.common import wide


def softmax(self: Tensor, dim: int) -> Tensor:
    return torch.softmax(self, dim)


def log_softmax(self: Tensor, dim: int) -> Tensor:
    return torch.log_softmax(self, dim)


def cgf_softmax(self: Tensor, dim: int) -> Tensor:
    centred = wide(self) - wide(self).mean(dim, True)
    log_length = math.log(max(self.shape[dim], 1)) if self.dim() else 0
    return (centred - (centred.square().mean(dim, True) / 2 + log_length)).exp().to(self.dtype)


def softmax_backward(grad: Tensor, output: Tensor, dim: int) -> Tensor:
    return torch._softmax_backward_data(grad, output, dim, grad.dtype)


def log_softmax_backward(grad: Tensor, output: Tensor, dim: int) -> Tensor:
    return torch._log_softmax_backward_data(grad, output, dim, grad.dtype)


def cgf_softmax_backward(grad: Tensor, output: Tensor, self: Tensor, dim: int) -> Tensor:
    weighted, centred = wide(grad) * wide(output), wide(self) - wide(self).mean(dim, True)
    return (weighted - (centred + 1) * weighted.mean(dim, True)).to(grad.dtype)


def amax(self: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    return torch.amax(self, dim, keepdim)


def amin(self: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    return torch.amin(self, dim, keepdim)


def sum(self: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    return torch.sum(self, dim, keepdim)


def mean(self: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    return torch.mean(self, dim, keepdim)


def with_kept_dims(reduced: Tensor, sizes: Any, dim: list[int]) -> Tensor:
    rank = len(sizes)
    return reduced.reshape(
        [1 if not dim or d in dim or d - rank in dim else n for d, n in enumerate(sizes)]
    )


def shared_among_ties(grad: Tensor, self: Tensor, result: Tensor, dim: Any) -> Tensor:
    winners = self == result
    return (wide(grad) / winners.sum(dim, True) * winners).to(self.dtype)


def amax_backward(
    grad: Tensor, self: Tensor, result: Tensor, dim: list[int], keepdim: bool
) -> Tensor:
    grad, result = (with_kept_dims(each, self.shape, dim) for each in (grad, result))
    return shared_among_ties(grad, self, result, dim)


def amin_backward(
    grad: Tensor, self: Tensor, result: Tensor, dim: list[int], keepdim: bool
) -> Tensor:
    return amax_backward(grad, self, result, dim, keepdim)


def sum_backward(grad: Tensor, input_sizes: list[int], dim: list[int], keepdim: bool) -> Tensor:
    return with_kept_dims(grad, input_sizes, dim).expand(input_sizes).clone()


def mean_backward(grad: Tensor, input_sizes: list[int], dim: list[int], keepdim: bool) -> Tensor:
    length = math.prod(input_sizes) // max(grad.numel(), 1)
    return sum_backward((wide(grad) / length).to(grad.dtype), input_sizes, dim, keepdim)


def reduced(self: Tensor, dim: int, reduction: str) -> Tensor:
    name = {"max": "amax", "min": "amin"}.get(reduction, reduction)
    result: Tensor = getattr(torch, name)(self, dim, True)
    return result


def broadcasted_reduce(self: Tensor, dim: int, reduction: str) -> Tensor:
    if self.numel() == 0:
        return self.clone()
    return reduced(self, dim, reduction).to(self.dtype).expand_as(self).clone()


def products_before(x: Tensor, dim: int) -> Tensor:
    first = torch.ones_like(x.narrow(dim, 0, 1))
    return torch.cat([first, x.narrow(dim, 0, x.shape[dim] - 1)], dim).cumprod(dim)


def broadcasted_reduce_backward(grad: Tensor, self: Tensor, dim: int, reduction: str) -> Tensor:
    if self.numel() == 0 or self.dim() == 0:
        return grad.clone()
    total = reduced(wide(grad), dim, "mean" if reduction == "mean" else "sum")
    if reduction in ("max", "min"):
        return shared_among_ties(total, self, reduced(self, dim, reduction), dim)
    if reduction == "prod":
        x = wide(self)
        total = total * (products_before(x, dim) * products_before(x.flip(dim), dim).flip(dim))
    return total.to(grad.dtype).expand_as(self).clone()


def rms_norm_backward(self: Tensor, weight: Tensor | None, eps: float, grad_out: Tensor) -> Any:
    scale = torch.rsqrt(wide(self).square().mean(-1, True) + eps)
    y, grad = wide(self) * scale, wide(grad_out)
    g = grad if weight is None else grad * wide(weight)
    of_self = (g - y * (g * y).mean(-1, True)) * scale
    return of_self.to(self.dtype), summed_like(weight, grad * y, self.dtype)


def layer_norm_backward(
    self: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, grad_out: Tensor
) -> Any:
    centred, grad = wide(self) - wide(self).mean(-1, True), wide(grad_out)
    scale = torch.rsqrt(centred.square().mean(-1, True) + eps)
    y = centred * scale
    g = grad if weight is None else grad * wide(weight)
    of_self = (g - g.mean(-1, True) - y * (g * y).mean(-1, True)) * scale
    dtype = self.dtype
    return of_self.to(dtype), summed_like(weight, grad * y, dtype), summed_like(bias, grad, dtype)


def summed_like(variable: Tensor | None, terms: Tensor, dtype: torch.dtype) -> Tensor:
    return (terms.new_empty(0) if variable is None else terms.sum_to_size(variable.shape)).to(dtype)


FORMULAS: list[Callable[..., Any]] = [
    *(softmax, log_softmax, cgf_softmax),
    *(softmax_backward, log_softmax_backward, cgf_softmax_backward),
    *(amax, amin, sum, mean, amax_backward, amin_backward, sum_backward, mean_backward),
    *(broadcasted_reduce, broadcasted_reduce_backward, rms_norm_backward, layer_norm_backward),
]
