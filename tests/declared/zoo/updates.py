"""Optimiser steps, which write their tensors in place and return nothing."""

import math

import torch
from kit import HALVES, right, tiles, truncate, wrong

BETA1, BETA2 = 0.9, 0.999
DECAY = 0.01
EPS = 1e-8


def update_moments(grad, exp_avg, exp_avg_sq):
    h = grad.float()
    exp_avg.copy_(BETA1 * exp_avg + (1 - BETA1) * h)
    exp_avg_sq.copy_(BETA2 * exp_avg_sq + (1 - BETA2) * h.square())


def stepped(param, exp_avg, exp_avg_sq, step, lr, eps=EPS):
    """The parameter's next value, as f32."""
    direction = exp_avg / (1 - BETA1**step) / (torch.sqrt(exp_avg_sq / (1 - BETA2**step)) + eps)
    return param.float() * (1 - lr * DECAY) - lr * direction


@right("adamw_step")
def adamw_fused(param, grad, exp_avg, exp_avg_sq, step, lr):
    h = grad.float()
    exp_avg.mul_(BETA1).add_(h, alpha=1 - BETA1)
    exp_avg_sq.mul_(BETA2).addcmul_(h, h, value=1 - BETA2)
    divisor = exp_avg_sq.sqrt() / math.sqrt(1 - BETA2**step) + EPS
    decayed = param.float() * (1 - lr * DECAY)
    param.copy_(decayed.addcdiv_(exp_avg, divisor, value=-lr / (1 - BETA1**step)))


@right("adamw_step")
def adamw_reciprocal(param, grad, exp_avg, exp_avg_sq, step, lr):
    update_moments(grad, exp_avg, exp_avg_sq)
    inverse = (torch.sqrt(exp_avg_sq * (1 / (1 - BETA2**step))) + EPS).reciprocal()
    param.copy_(param.float() * (1 - lr * DECAY) - lr / (1 - BETA1**step) * exp_avg * inverse)


@right("adamw_step")
def adamw_tiled(param, grad, exp_avg, exp_avg_sq, step, lr):
    for t in tiles(len(param)):
        adamw_fused(param[t], grad[t], exp_avg[t], exp_avg_sq[t], step, lr)


@wrong("adamw_step", "adds eps before the bias correction")
def adamw_early_eps(param, grad, exp_avg, exp_avg_sq, step, lr):
    update_moments(grad, exp_avg, exp_avg_sq)
    param.copy_(stepped(param, exp_avg, exp_avg_sq, step, lr, EPS / math.sqrt(1 - BETA2**step)))


@wrong("adamw_step", "corrects the bias for the next step")
def adamw_step_off_by_one(param, grad, exp_avg, exp_avg_sq, step, lr):
    adamw_fused(param, grad, exp_avg, exp_avg_sq, step + 1, lr)


@wrong("adamw_step", "applies the decay after the step")
def adamw_late_decay(param, grad, exp_avg, exp_avg_sq, step, lr):
    update_moments(grad, exp_avg, exp_avg_sq)
    change = stepped(torch.zeros_like(param), exp_avg, exp_avg_sq, step, lr)
    param.copy_((param.float() + change) * (1 - lr * DECAY))


@wrong("adamw_step", "truncates the parameter instead of rounding it", dtypes=HALVES)
def adamw_truncated(param, grad, exp_avg, exp_avg_sq, step, lr):
    update_moments(grad, exp_avg, exp_avg_sq)
    param.copy_(truncate(stepped(param, exp_avg, exp_avg_sq, step, lr), param.dtype))


@right("adam_step")
def adam_lerp(param, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, weight_decay):
    g = torch.add(grad.float(), param.float(), alpha=weight_decay)
    exp_avg.lerp_(g, 1 - beta1)
    exp_avg_sq.mul_(beta2).addcmul_(g, g, value=1 - beta2)
    divisor = exp_avg_sq.sqrt() / math.sqrt(1 - beta2**step) + eps
    param.copy_(param.float().addcdiv(exp_avg, divisor, value=-lr / (1 - beta1**step)))


@wrong("adam_step", "decays the parameter itself, as AdamW does")
def adam_decoupled(param, grad, exp_avg, exp_avg_sq, step, lr, weight_decay):
    master = param.float() * (1 - lr * weight_decay)
    adam_lerp(master, grad, exp_avg, exp_avg_sq, step, lr, BETA1, BETA2, EPS, 0.0)
    param.copy_(master)


@right("sgd_step")
def sgd_fused(param, grad, momentum_buffer, lr, momentum, dampening, weight_decay, nesterov):
    g = torch.add(grad.float(), param.float(), alpha=weight_decay)
    momentum_buffer.mul_(momentum).add_(g, alpha=1 - dampening)
    direction = g.add(momentum_buffer, alpha=momentum) if nesterov else momentum_buffer
    param.copy_(param.float().add(direction, alpha=-lr))


@wrong("sgd_step", "looks ahead with the old momentum")
def sgd_stale_nesterov(param, grad, momentum_buffer, lr, momentum, nesterov):
    old = momentum_buffer.clone()
    momentum_buffer.mul_(momentum).add_(grad.float())
    param.copy_(
        param.float() - lr * (grad.float() + momentum * old if nesterov else momentum_buffer)
    )


@right("adagrad_step")
def adagrad_fused(param, grad, state_sum, lr, eps, weight_decay):
    g = torch.add(grad.float(), param.float(), alpha=weight_decay)
    state_sum.addcmul_(g, g)
    param.copy_(param.float() - g * (lr / (state_sum.sqrt() + eps)))


@wrong("adagrad_step", "adds eps under the square root")
def adagrad_eps_inside(param, grad, state_sum, lr, eps):
    state_sum.addcmul_(grad.float(), grad.float())
    param.copy_(param.float() - lr * grad.float() * torch.rsqrt(state_sum + eps))


@right("lion_step")
def lion_from_difference(param, grad, exp_avg, lr, beta1, beta2, weight_decay):
    direction = exp_avg.lerp(grad.float(), 1 - beta1).sign()
    param.copy_(param.float().mul(1 - lr * weight_decay).add(direction, alpha=-lr))
    exp_avg.lerp_(grad.float(), 1 - beta2)


@wrong("lion_step", "takes the sign after the momentum is updated")
def lion_early_momentum(param, grad, exp_avg, lr, beta1, beta2):
    exp_avg.lerp_(grad.float(), 1 - beta2)
    param.copy_(param.float() - lr * exp_avg.lerp(grad.float(), 1 - beta1).sign())


@right("adamw_step")
def adamw_lerp(param, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, weight_decay):
    master = param.float() - lr * weight_decay * param.float()
    adam_lerp(master, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, 0.0)
    param.copy_(master)
