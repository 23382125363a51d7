"""Optimiser steps"""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaration import op
from .common import wide

PARAM = "param[n]!, grad[n]"
LR = "lr: float in (1e-3, 0.1)"
DECAY = "weight_decay: float = 0.0 in (0.1,)"
ADAM = (
    f"{PARAM}, exp_avg: f32[n]!, exp_avg_sq: f32 positive[n]!, step: int in (1, 2, 10, 1000), {LR},"
    " beta1: float = 0.9 in (0.8,), beta2: float = 0.999 in (0.95,), eps: float = 1e-8 in (1e-6,)"
)
MATRIX = [dict(n=3072 * 768)]


def with_decay(grad: Tensor, param: Tensor, weight_decay: float) -> Tensor:
    return wide(grad) + weight_decay * wide(param) if weight_decay else wide(grad)


@op(
    f"{PARAM}, momentum_buffer: f32[n]!, {LR}, momentum: float = 0.9 in (0.5,),"
    f" dampening: float = 0.0 in (0.1,), {DECAY}, nesterov: bool = False",
    where="dampening == 0 or not nesterov",
    bench=MATRIX,
)
def sgd_step(
    param: Tensor,
    grad: Tensor,
    momentum_buffer: Tensor,
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
    nesterov: bool,
) -> None:
    """A step of torch.optim.SGD with momentum, after its first."""
    g = with_decay(grad, param, weight_decay)
    velocity = momentum * momentum_buffer + (1 - dampening) * g
    momentum_buffer.copy_(velocity)
    param.copy_(wide(param) - lr * (g + momentum * velocity if nesterov else velocity))


def adam_direction(
    g: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    beta1: float,
    beta2: float,
    eps: float,
) -> Tensor:
    """Updates both moments."""
    exp_avg.copy_(beta1 * exp_avg + (1 - beta1) * g)
    exp_avg_sq.copy_(beta2 * exp_avg_sq + (1 - beta2) * g.square())
    return exp_avg / (1 - beta1**step) / (torch.sqrt(exp_avg_sq / (1 - beta2**step)) + eps)


@op(f"{ADAM}, {DECAY}", bench=MATRIX)
def adam_step(
    param: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
) -> None:
    """A step of torch.optim.Adam, whose decay joins the gradient. Steps count from 1."""
    g = with_decay(grad, param, weight_decay)
    param.copy_(wide(param) - lr * adam_direction(g, exp_avg, exp_avg_sq, step, beta1, beta2, eps))


@op(f"{ADAM}, weight_decay: float = 0.01 in (0.0, 0.1)", bench=MATRIX)
def adamw_step(
    param: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
) -> None:
    """A step of torch.optim.AdamW, whose decay shrinks the parameter first. Steps count from 1."""
    direction = adam_direction(wide(grad), exp_avg, exp_avg_sq, step, beta1, beta2, eps)
    param.copy_(wide(param) * (1 - lr * weight_decay) - lr * direction)


@op(
    f"{PARAM}, state_sum: f32 positive[n]!, {LR}, eps: float = 1e-10 in (1e-6,), {DECAY}",
    bench=MATRIX,
)
def adagrad_step(
    param: Tensor, grad: Tensor, state_sum: Tensor, lr: float, eps: float, weight_decay: float
) -> None:
    """A step of torch.optim.Adagrad."""
    g = with_decay(grad, param, weight_decay)
    state_sum.add_(g.square())
    param.copy_(wide(param) - lr * g / (state_sum.sqrt() + eps))


@op(
    f"{PARAM}, exp_avg: f32[n]!, {LR}, beta1: float = 0.9 in (0.95,),"
    f" beta2: float = 0.99 in (0.98,), {DECAY}",
    bench=MATRIX,
)
def lion_step(
    param: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    lr: float,
    beta1: float,
    beta2: float,
    weight_decay: float,
) -> None:
    """A step of Lion, by the sign of beta1's mix of momentum and gradient. beta2's mix is kept."""
    direction = torch.sign(beta1 * exp_avg + (1 - beta1) * wide(grad))
    param.copy_(wide(param) * (1 - lr * weight_decay) - lr * direction)
    exp_avg.copy_(beta2 * exp_avg + (1 - beta2) * wide(grad))
