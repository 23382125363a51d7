"""Steps that the references of several families share."""

from __future__ import annotations

from typing import overload

import torch
from torch import Tensor


@overload
def wide(x: Tensor) -> Tensor: ...
@overload
def wide(x: None) -> None: ...
def wide(x: Tensor | None) -> Tensor | None:
    """As f32, unless it is f64."""
    return x if x is None or x.dtype == torch.float64 else x.float()


def may_round(x: Tensor, like: Tensor) -> Tensor:
    """Permits a kernel to round x to the dtype of `like` at this point."""
    return x.to(like.dtype).to(x.dtype)


def nearly_zero(like: Tensor) -> Tensor:
    """0, but only up to rounding. Dividing by it or comparing with it leaves a result open."""
    return like.new_ones(()).exp() - like.new_ones(()).exp()


def affine(x: Tensor, weight: Tensor | None, bias: Tensor | None = None) -> Tensor:
    return add_bias(x if weight is None else x * wide(weight), bias)


def add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + wide(bias)


def capped(x: Tensor, cap: float) -> Tensor:
    """A cap of 0 means none."""
    return cap * torch.tanh(x / cap) if cap else x


def nibbles(packed: Tensor) -> Tensor:
    """Two 4-bit codes from each byte of the last dim, the low one first."""
    return torch.stack((packed & 15, packed >> 4), -1).flatten(-2)
