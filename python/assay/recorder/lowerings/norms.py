"""Layer, group and batch norm, and their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .table import Updates, fuses


def _moments(x: Tensor, dims: list[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The deviations, the mean and the biased variance."""
    mean = x.mean(dims, keepdim=True)
    deviations = x - mean
    return deviations, mean, deviations.square().mean(dims, keepdim=True)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None = None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _input_gradient(grad: Tensor, normalised: Tensor, rstd: Tensor, dims: list[int]) -> Tensor:
    along = (grad * normalised).mean(dims, keepdim=True)
    return (grad - grad.mean(dims, keepdim=True) - normalised * along) * rstd


def _last(normalized_shape: Sequence[int]) -> list[int]:
    return list(range(-len(normalized_shape), 0))


def _per_channel(vector: Tensor | None, like: Tensor) -> Any:
    return None if vector is None else vector.reshape(-1, *[1] * (like.dim() - 2))


@fuses("native_layer_norm")
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Any:
    deviations, mean, variance = _moments(input, _last(normalized_shape))
    rstd = torch.rsqrt(variance + eps)
    return _affine(deviations * rstd, weight, bias), mean, rstd


@fuses("native_layer_norm_backward")
def layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    **_: Any,
) -> Any:
    normalised = (input - mean) * rstd
    return (
        _input_gradient(_affine(grad_out, weight), normalised, rstd, _last(normalized_shape)),
        (grad_out * normalised).sum_to_size(*normalized_shape),
        grad_out.sum_to_size(*normalized_shape),
    )


@fuses("native_group_norm")
def group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, group: int, eps: float, **_: Any
) -> Any:
    deviations, mean, variance = _moments(torch.unflatten(input, 1, (group, -1)).flatten(2), [2])
    rstd = torch.rsqrt(variance + eps)
    normalised = (deviations * rstd).reshape(input.shape)
    return _affine(normalised, _per_channel(weight, input), _per_channel(bias, input)), mean, rstd


@fuses("native_group_norm_backward")
def group_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    group: int,
    **_: Any,
) -> Any:
    grouped = input.reshape(len(input), group, input.shape[1:].numel() // group)
    normalised = (grouped - mean.unsqueeze(2)) * rstd.unsqueeze(2)
    grad = _affine(grad_out, _per_channel(weight, input)).reshape(grouped.shape)
    others = [0, *range(2, input.dim())]
    return (
        _input_gradient(grad, normalised, rstd.unsqueeze(2), [2]),
        (grad_out * normalised.reshape(input.shape)).sum(others),
        grad_out.sum(others),
    )


@fuses("native_batch_norm", "_native_batch_norm_legit", "_native_batch_norm_legit_no_training")
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    training: bool = False,
) -> Any:
    updates = Updates()
    if training:
        deviations, mean, variance = _moments(input, [0, *range(2, input.dim())])
        count = input.numel() // input.shape[1]
        if running_mean is not None and running_var is not None:
            unbiased = variance.flatten() * count / (count - 1)
            updates["running_mean"] = running_mean * (1 - momentum) + mean.flatten() * momentum
            updates["running_var"] = running_var * (1 - momentum) + unbiased * momentum
    else:
        mean, variance = _per_channel(running_mean, input), _per_channel(running_var, input)
    rstd = torch.rsqrt(variance + eps)
    weight, bias = _per_channel(weight, input), _per_channel(bias, input)
    if training:
        return _affine(deviations * rstd, weight, bias), mean, rstd, updates
    # With fixed statistics, kernels fold them into one scale and one shift.
    scale = _affine(rstd, weight)
    return _affine(input * scale - mean * scale, None, bias), mean, rstd


@fuses("native_batch_norm_backward")
def batch_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    save_mean: Tensor,
    save_invstd: Tensor,
    train: bool,
    eps: float,
    **_: Any,
) -> Any:
    others = [0, *range(2, input.dim())]
    mean = _per_channel(save_mean if train else running_mean, input)
    rstd = _per_channel(save_invstd if train else torch.rsqrt(running_var + eps), input)
    normalised = (input - mean) * rstd
    grad = _affine(grad_out, _per_channel(weight, input))
    return (
        _input_gradient(grad, normalised, rstd, others) if train else grad * rstd,
        (grad_out * normalised).sum(others),
        grad_out.sum(others),
    )
