"""Loss functions and their gradients."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .pointwise import log_sigmoid
from .table import fuses

# ATen's numbers for `reduction`.
_NONE, _MEAN = 0, 1


def _reduce(losses: Tensor, reduction: int, weight: Tensor | None = None) -> Tensor:
    losses = losses if weight is None else losses * weight
    if reduction == _NONE:
        return losses
    return losses.mean() if reduction == _MEAN else losses.sum()


def _chain(grad_output: Tensor, slope: Tensor, reduction: int) -> Tensor:
    return grad_output * slope / (slope.numel() if reduction == _MEAN else 1)


def _classes(
    self: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[int, Tensor, Tensor, Tensor]:
    """The class dim, an index along it, which targets count, and their weights."""
    dim = min(self.dim() - 1, 1)
    target = target.long().reshape(self.shape[:dim] + self.shape[dim + 1 :])
    counts = target != ignore_index
    index = torch.where(counts, target, 0)
    weights = counts.to(self.dtype) if weight is None else torch.where(counts, weight[index], 0)
    return dim, index.unsqueeze(dim), counts, weights


@fuses("nll_loss_forward", "nll_loss2d_forward")
def nll_loss(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> Any:
    dim, index, counts, weights = _classes(self, target, weight, ignore_index)
    losses = -self.gather(dim, index).squeeze(dim)
    losses = torch.where(counts, losses if weight is None else losses * weights, 0)
    total = weights.sum()
    if reduction == _NONE:
        return losses, total if dim == 0 else torch.zeros_like(total)
    return losses.sum() / total if reduction == _MEAN else losses.sum(), total


@fuses("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(
    grad_output: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    dim, index, counts, weights = _classes(self, target, weight, ignore_index)
    grad = grad_output / total_weight if reduction == _MEAN else grad_output
    grad = torch.where(counts, -grad * weights, 0)
    return self.new_zeros(self.shape).scatter(dim, index, grad.reshape(index.shape))


@fuses("mse_loss")
def mse_loss(self: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _reduce((self - target).square(), reduction)


@fuses("mse_loss_backward")
def mse_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _chain(grad_output, 2 * (self - target), reduction)


@fuses("huber_loss")
def huber_loss(self: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    size = (self - target).abs()
    losses = torch.where(size < delta, 0.5 * size.square(), delta * (size - 0.5 * delta))
    return _reduce(losses, reduction)


@fuses("huber_loss_backward")
def huber_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, delta: float
) -> Tensor:
    return _chain(grad_output, (self - target).clamp(-delta, delta), reduction)


@fuses("smooth_l1_loss")
def smooth_l1_loss(self: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    if beta == 0:
        return _reduce((self - target).abs(), reduction)
    return huber_loss(self, target, reduction, beta) / beta


@fuses("smooth_l1_loss_backward")
def smooth_l1_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, beta: float
) -> Tensor:
    if beta == 0:
        return _chain(grad_output, (self - target).sign(), reduction)
    return huber_loss_backward(grad_output, self, target, reduction, beta) / beta


@fuses("binary_cross_entropy")
def binary_cross_entropy(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    log_p, log_q = self.log().clamp(min=-100), (1 - self).log().clamp(min=-100)
    return _reduce((target - 1) * log_q - target * log_p, reduction, weight)


@fuses("binary_cross_entropy_backward")
def binary_cross_entropy_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    slope = (self - target) / (self * (1 - self)).clamp(min=1e-12)
    return _chain(grad_output, slope if weight is None else slope * weight, reduction)


@fuses("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    self: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: int
) -> Tensor:
    log_p = log_sigmoid(self)
    if pos_weight is not None:
        log_p = log_p * ((pos_weight - 1) * target + 1)
    return _reduce(self - self * target - log_p, reduction, weight)


@fuses("soft_margin_loss")
def soft_margin_loss(self: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _reduce(torch.log1p(torch.exp(-self * target)), reduction)


@fuses("soft_margin_loss_backward")
def soft_margin_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int
) -> Tensor:
    # Not a sigmoid, because PyTorch's own quotient overflows.
    odds = torch.exp(-self * target)
    return _chain(grad_output, -target * odds / (1 + odds), reduction)
