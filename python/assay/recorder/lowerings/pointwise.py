"""Activations, their gradients, and other fused elementwise ops."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .table import fuses, lowers

_GELU_SCALE = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715


@fuses("gelu")
def gelu(self: Tensor, approximate: str) -> Tensor:
    if approximate == "tanh":
        return 0.5 * self * (1 + torch.tanh(_GELU_SCALE * (self + _GELU_CUBIC * self**3)))
    return 0.5 * self * (1 + torch.erf(self * math.sqrt(0.5)))


@fuses("gelu_backward")
def gelu_backward(grad_output: Tensor, self: Tensor, approximate: str) -> Tensor:
    if approximate == "tanh":
        t = torch.tanh(_GELU_SCALE * (self + _GELU_CUBIC * self**3))
        slope = _GELU_SCALE * (1 + 3 * _GELU_CUBIC * self**2)
        return grad_output * (0.5 * (1 + t) + 0.5 * self * (1 - t * t) * slope)
    density = torch.exp(-0.5 * self**2) / math.sqrt(2 * math.pi)
    return grad_output * (0.5 * (1 + torch.erf(self * math.sqrt(0.5))) + self * density)


@fuses("silu")
def silu(self: Tensor) -> Tensor:
    return self * torch.sigmoid(self)


@fuses("silu_backward")
def silu_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    s = torch.sigmoid(self)
    return grad_output * s * (1 + self * (1 - s))


@fuses("sigmoid_backward")
def sigmoid_backward(grad_output: Tensor, output: Tensor) -> Tensor:
    return grad_output * (1 - output) * output


@fuses("tanh_backward")
def tanh_backward(grad_output: Tensor, output: Tensor) -> Tensor:
    return grad_output * (1 - output * output)


@fuses("softplus")
def softplus(self: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = self * beta
    # PyTorch documents log(1 + exp(x)), whose interval also holds log1p(exp(x)).
    return torch.where(scaled > threshold, self, torch.log(1 + torch.exp(scaled)) / beta)


@fuses("softplus_backward")
def softplus_backward(grad_output: Tensor, self: Tensor, beta: float, threshold: float) -> Tensor:
    scaled = self * beta
    return torch.where(scaled > threshold, grad_output, grad_output * torch.sigmoid(scaled))


@fuses("mish")
def mish(self: Tensor) -> Tensor:
    return self * torch.tanh(softplus(self))


@fuses("mish_backward")
def mish_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    t = torch.tanh(softplus(self))
    return grad_output * (t + self * torch.sigmoid(self) * (1 - t * t))


@fuses("elu")
def elu(self: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    # PyTorch documents exp(x) - 1, whose interval also holds expm1(x).
    negative = (torch.exp(self * input_scale) - 1) * (alpha * scale)
    return torch.where(self > 0, self * scale, negative)


@fuses("celu")
def celu(self: Tensor, alpha: float) -> Tensor:
    return elu(self, alpha, 1, 1 / alpha)


@fuses("elu_backward")
def elu_backward(
    grad_output: Tensor,
    alpha: float,
    scale: float,
    input_scale: float,
    is_result: bool,
    self_or_result: Tensor,
) -> Tensor:
    x = self_or_result
    slope = x + alpha * scale if is_result else torch.exp(x * input_scale) * (alpha * scale)
    return torch.where(x > 0, grad_output * scale, grad_output * input_scale * slope)


@fuses("leaky_relu")
def leaky_relu(self: Tensor, negative_slope: float) -> Tensor:
    return torch.where(self > 0, self, self * negative_slope)


@fuses("leaky_relu_backward")
def leaky_relu_backward(
    grad_output: Tensor, self: Tensor, negative_slope: float, **_: Any
) -> Tensor:
    return torch.where(self > 0, grad_output, grad_output * negative_slope)


@fuses("_prelu_kernel")
def prelu(self: Tensor, weight: Tensor) -> Tensor:
    return torch.where(self > 0, self, self * weight)


@fuses("_prelu_kernel_backward")
def prelu_backward(grad_output: Tensor, self: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    positive = self > 0
    return (
        torch.where(positive, grad_output, grad_output * weight),
        torch.where(positive, 0, grad_output * self),
    )


@lowers("threshold")
def threshold(self: Tensor, threshold: float, value: float) -> Tensor:
    return self.masked_fill(self <= threshold, value)


@lowers("threshold_backward")
def threshold_backward(grad_output: Tensor, self: Tensor, threshold: float) -> Tensor:
    return torch.where(self <= threshold, 0, grad_output)


@lowers("hardtanh")
def hardtanh(self: Tensor, min_val: float, max_val: float) -> Tensor:
    return self.clamp(min_val, max_val)


@lowers("hardtanh_backward")
def hardtanh_backward(grad_output: Tensor, self: Tensor, min_val: float, max_val: float) -> Tensor:
    return torch.where((self <= min_val) | (self >= max_val), 0, grad_output)


@fuses("hardsigmoid")
def hardsigmoid(self: Tensor) -> Tensor:
    # In this order, the interval also holds clamp(x + 3, 0, 6) / 6.
    return (self / 6 + 0.5).clamp(0, 1)


@fuses("hardsigmoid_backward")
def hardsigmoid_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    return torch.where(self.abs() < 3, grad_output / 6, 0)


@fuses("hardswish")
def hardswish(self: Tensor) -> Tensor:
    return self * (self + 3).clamp(0, 6) / 6


@fuses("hardswish_backward")
def hardswish_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    inside = torch.where(self < 3, grad_output * (self / 3 + 0.5), grad_output)
    return torch.where(self <= -3, 0, inside)


@lowers("hardshrink")
def hardshrink(self: Tensor, lambd: float) -> Tensor:
    return shrink_backward(self, self, lambd)


@lowers("softshrink")
def softshrink(self: Tensor, lambd: float) -> Tensor:
    return self - self.clamp(-lambd, lambd)


@lowers("softshrink_backward")
def shrink_backward(grad_output: Tensor, self: Tensor, lambd: float) -> Tensor:
    return torch.where(self.abs() <= lambd, 0, grad_output)


@lowers("hardshrink_backward")
def hardshrink_backward(grad_out: Tensor, self: Tensor, lambd: float) -> Tensor:
    return shrink_backward(grad_out, self, lambd)


@fuses("log_sigmoid_forward")
def log_sigmoid(self: Tensor) -> Tensor:
    return self.clamp(max=0) - torch.log(1 + torch.exp(-self.abs()))


@fuses("log_sigmoid_backward")
def log_sigmoid_backward(grad_output: Tensor, self: Tensor, **_: Any) -> Tensor:
    return grad_output * (1 - torch.sigmoid(self))


@fuses("glu")
def glu(self: Tensor, dim: int) -> Tensor:
    a, b = self.chunk(2, dim)
    return a * torch.sigmoid(b)


@fuses("glu_backward")
def glu_backward(grad_output: Tensor, self: Tensor, dim: int) -> Tensor:
    a, b = self.chunk(2, dim)
    s = torch.sigmoid(b)
    return torch.cat([grad_output * s, sigmoid_backward(grad_output * a, s)], dim)


@fuses("logit")
def logit(self: Tensor, eps: float | None) -> Tensor:
    x = self if eps is None else self.clamp(eps, 1 - eps)
    return torch.log(x / (1 - x))


@fuses("logit_backward")
def logit_backward(grad_output: Tensor, self: Tensor, eps: float | None) -> Tensor:
    low, outside = (0.0, math.nan) if eps is None else (eps, 0.0)
    inside = (self >= low) & (self <= 1 - low)
    return torch.where(inside, grad_output / (self * (1 - self)), outside)


@lowers("rsub")
def rsub(self: Tensor, other: Any, alpha: float) -> Tensor:
    negated = -(self if alpha == 1 else self * alpha)
    return torch.add(negated, other)


@fuses("addcmul")
def addcmul(self: Tensor, tensor1: Tensor, tensor2: Tensor, value: float) -> Tensor:
    return self + tensor1 * tensor2 * value


@fuses("addcdiv")
def addcdiv(self: Tensor, tensor1: Tensor, tensor2: Tensor, value: float) -> Tensor:
    return self + tensor1 / tensor2 * value


@fuses("lerp")
def lerp(self: Tensor, end: Tensor, weight: Any) -> Tensor:
    # Three terms, so that the interval holds both a + w (b - a) and (1 - w) a + w b.
    result: Tensor = self + end * weight - self * weight
    return result


@fuses("xlogy")
def xlogy(self: Any, other: Any) -> Tensor:
    x, y = torch.as_tensor(self), torch.as_tensor(other)
    return torch.where((x == 0) & ~y.isnan(), 0, x * torch.log(y))


@fuses("logaddexp")
def logaddexp(self: Tensor, other: Tensor) -> Tensor:
    sizes = (self + other).shape
    return torch.logsumexp(torch.stack([self.expand(sizes), other.expand(sizes)]), 0)


@fuses("hypot")
def hypot(self: Tensor, other: Tensor) -> Tensor:
    return torch.sqrt(self * self + other * other)


@lowers("frac")
def frac(self: Tensor) -> Tensor:
    return self - self.trunc()


@lowers("round")
def round_to_decimals(self: Tensor, decimals: int | None = None) -> Any:
    if decimals is None:
        return NotImplemented
    return torch.round(self * 10.0**decimals) / 10.0**decimals


@lowers("fmax")
def fmax(self: Tensor, other: Tensor) -> Tensor:
    either = torch.where(other.isnan(), self, torch.maximum(self, other))
    return torch.where(self.isnan(), other, either)


@lowers("fmin")
def fmin(self: Tensor, other: Tensor) -> Tensor:
    return -fmax(-self, -other)


@lowers("isposinf")
def isposinf(self: Tensor) -> Tensor:
    return self == math.inf


@lowers("isneginf")
def isneginf(self: Tensor) -> Tensor:
    return self == -math.inf


@lowers("nan_to_num")
def nan_to_num(
    self: Tensor, nan: float | None, posinf: float | None, neginf: float | None
) -> Tensor:
    if not self.is_floating_point():
        return self.clone()
    largest = torch.finfo(self.dtype).max
    result = self.masked_fill(self.isnan(), nan or 0)
    result = result.masked_fill(self == math.inf, largest if posinf is None else posinf)
    return result.masked_fill(self == -math.inf, -largest if neginf is None else neginf)


@lowers("native_dropout")
def dropout_that_is_off(input: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    return input, torch.ones_like(input, dtype=torch.bool)


@fuses("native_dropout_backward")
def dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    return grad_output * mask * scale
