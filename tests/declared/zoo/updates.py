"""An AdamW step, which writes three tensors in place and returns nothing."""

import math

import assay
import torch
from kit import HALVES, right, tiles, truncate, wrong

BETA1, BETA2 = 0.9, 0.999
DECAY = 0.1
EPS = 1e-8


def update_moments(g, mean, var):
    h = g.float()
    mean.copy_(BETA1 * mean + (1 - BETA1) * h)
    var.copy_(BETA2 * var + (1 - BETA2) * h.square())


def stepped(param, mean, var, step, lr, eps=EPS):
    """The parameter's next value, as f32."""
    direction = mean / (1 - BETA1**step) / (torch.sqrt(var / (1 - BETA2**step)) + eps)
    return param.float() * (1 - lr * DECAY) - lr * direction


@assay.op(
    "param[n]!, g[n], mean: f32[n]!, var: f32 positive[n]!, step: int in (1, 2, 10, 1000),"
    " lr: float in (1e-3, 0.1)",
    bench=[dict(n=262144)],
)
def adamw(param, g, mean, var, step, lr):
    update_moments(g, mean, var)
    param.copy_(stepped(param, mean, var, step, lr))


@right("adamw")
def adamw_fused(param, g, mean, var, step, lr):
    h = g.float()
    mean.mul_(BETA1).add_(h, alpha=1 - BETA1)
    var.mul_(BETA2).addcmul_(h, h, value=1 - BETA2)
    divisor = var.sqrt() / math.sqrt(1 - BETA2**step) + EPS
    decayed = param.float() * (1 - lr * DECAY)
    param.copy_(decayed.addcdiv_(mean, divisor, value=-lr / (1 - BETA1**step)))


@right("adamw")
def adamw_reciprocal(param, g, mean, var, step, lr):
    update_moments(g, mean, var)
    inverse = (torch.sqrt(var * (1 / (1 - BETA2**step))) + EPS).reciprocal()
    param.copy_(param.float() * (1 - lr * DECAY) - lr / (1 - BETA1**step) * mean * inverse)


@right("adamw")
def adamw_tiled(param, g, mean, var, step, lr):
    for t in tiles(len(param)):
        adamw_fused(param[t], g[t], mean[t], var[t], step, lr)


@wrong("adamw", "adds eps before the bias correction")
def adamw_early_eps(param, g, mean, var, step, lr):
    update_moments(g, mean, var)
    param.copy_(stepped(param, mean, var, step, lr, EPS / math.sqrt(1 - BETA2**step)))


@wrong("adamw", "corrects the bias for the next step")
def adamw_step_off_by_one(param, g, mean, var, step, lr):
    adamw(param, g, mean, var, step + 1, lr)


@wrong("adamw", "applies the decay after the step")
def adamw_late_decay(param, g, mean, var, step, lr):
    update_moments(g, mean, var)
    change = stepped(torch.zeros_like(param), mean, var, step, lr)
    param.copy_((param.float() + change) * (1 - lr * DECAY))


@wrong("adamw", "truncates the parameter instead of rounding it", dtypes=HALVES)
def adamw_truncated(param, g, mean, var, step, lr):
    update_moments(g, mean, var)
    param.copy_(truncate(stepped(param, mean, var, step, lr), param.dtype))
