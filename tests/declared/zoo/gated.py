"""Gated activations other than SwiGLU of two tensors."""

import torch
from activations import gelu_formula, silu_exp2
from kit import HALVES, right, wrong


def halves(x):
    d = x.shape[-1] // 2
    return x[..., :d], x[..., d:]


@right("geglu")
def geglu_rounded_activation(gate, up, approximate):
    return gelu_formula(gate, approximate) * up


@wrong("geglu", "always uses the tanh form")
def geglu_always_tanh(gate, up, approximate):
    return gelu_formula(gate, "tanh") * up


@right("silu_and_mul")
def silu_and_mul_rounded_activation(x):
    gate, up = halves(x)
    return silu_exp2(gate) * up


@wrong("silu_and_mul", "takes the second half for the gate")
def silu_and_mul_swapped(x):
    up, gate = halves(x)
    return silu_exp2(gate) * up


@right("gelu_and_mul")
def gelu_and_mul_fused(x, approximate):
    gate, up = halves(x.float())
    return (gelu_formula(gate, approximate) * up).to(x.dtype)


@wrong("gelu_and_mul", "finds the second half at d rounded down to an even number")
def gelu_and_mul_paired_loads(x, approximate):
    d = x.shape[-1] // 2
    return gelu_formula(x[..., :d], approximate) * x[..., d - d % 2 :][..., :d]


def clamped_product(x, alpha, limit, lowest_gate):
    gate, up = x.float().unflatten(-1, (-1, 2)).unbind(-1)
    gate, up = gate.clamp(lowest_gate, limit), up.clamp(-limit, limit)
    return (gate / (1 + torch.exp(-alpha * gate)) * (up + 1)).to(x.dtype)


@right("clamped_swiglu")
def clamped_swiglu_divide(x, alpha, limit):
    return clamped_product(x, alpha, limit, -torch.inf)


@wrong("clamped_swiglu", "clamps the gate from below too")
def clamped_swiglu_both_sides(x, alpha, limit):
    return clamped_product(x, alpha, limit, -limit)


@right("glu")
def glu_divide(x):
    value, gate = halves(x.float())
    return (value / (1 + torch.exp(-gate))).to(x.dtype)


@wrong("glu", "rounds the sigmoid to 16 bits", dtypes=HALVES)
def glu_narrow_sigmoid(x):
    value, gate = halves(x)
    return value * torch.sigmoid(gate)
