"""Products with a bias or a scale, in terms of mm, bmm and plain convolutions."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .table import fuses, lowers, widened


def _scaled_sum(self: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    product = product if alpha == 1 else product * alpha
    if beta == 0:
        return product
    return product + (self if beta == 1 else self * beta)


@fuses("addmm")
def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: float, alpha: float, **_: Any) -> Tensor:
    return _scaled_sum(self, mat1.mm(mat2), beta, alpha)


@fuses("baddbmm")
def baddbmm(
    self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float, **_: Any
) -> Tensor:
    return _scaled_sum(self, batch1.bmm(batch2), beta, alpha)


@fuses("addbmm")
def addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float) -> Tensor:
    product = batch1.transpose(0, 1).flatten(1).mm(batch2.flatten(0, 1))
    return _scaled_sum(self, product, beta, alpha)


@fuses("mv")
def mv(self: Tensor, vec: Tensor) -> Tensor:
    return self.mm(vec.unsqueeze(1)).squeeze(1)


@fuses("addmv")
def addmv(self: Tensor, mat: Tensor, vec: Tensor, beta: float, alpha: float) -> Tensor:
    return _scaled_sum(self, mv(mat, vec), beta, alpha)


@fuses("addr")
def addr(self: Tensor, vec1: Tensor, vec2: Tensor, beta: float, alpha: float) -> Tensor:
    return _scaled_sum(self, torch.outer(vec1, vec2), beta, alpha)


@fuses("dot")
def dot(self: Tensor, tensor: Tensor) -> Tensor:
    return mv(self.unsqueeze(0), tensor)


@lowers("_int_mm")
def integer_mm(self: Tensor, mat2: Tensor) -> Tensor:
    return self.int().mm(mat2.int())


@fuses("_scaled_mm")
def scaled_mm(
    self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None, **_: Any
) -> Any:
    if scale_a.numel() not in (1, len(self)) or scale_b.numel() not in (1, mat2.shape[1]):
        return NotImplemented
    product = self.mm(mat2) * scale_a.reshape(-1, 1) * scale_b.reshape(1, -1)
    return product if bias is None else product + bias


@lowers("convolution")
def convolution(input: Tensor, weight: Tensor, bias: Tensor | None, **options: Any) -> Any:
    if bias is None:
        return NotImplemented
    product = torch.convolution(widened(input), widened(weight), None, **options)
    return product + widened(bias).reshape(-1, *[1] * (input.dim() - 2))


@lowers("convolution_backward")
def convolution_backward(
    grad_output: Tensor, input: Tensor, weight: Tensor, output_mask: list[bool], **options: Any
) -> Any:
    if sum(output_mask) == 1 and not output_mask[2]:
        return NotImplemented
    operands = [widened(tensor) for tensor in (grad_output, input, weight)]

    def gradient(k: int) -> Any:
        mask = [k == 0, k == 1, False]
        return torch.ops.aten.convolution_backward(*operands, **options, output_mask=mask)[k]

    gradients = [gradient(k) if output_mask[k] else None for k in (0, 1)]
    return *gradients, operands[0].sum([0, *range(2, grad_output.dim())])
