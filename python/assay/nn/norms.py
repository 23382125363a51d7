"""torch.nn.RMSNorm and torch.nn.LayerNorm, on assay's kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .. import torch_ops  # noqa: F401

# On a few rows the kernel takes less time than each step of Python does, so the steps are few.
_rms_norm: Callable[..., Tensor] = torch.ops.assay.rms_norm.default
_layer_norm: Callable[..., Tensor] = torch.ops.assay.layer_norm.default


def _parameter(module: torch.nn.Module, name: str) -> Tensor | None:
    """Skips Module.__getattr__. Pruning and parametrisations keep the tensor elsewhere."""
    parameters = module._parameters
    return parameters[name] if name in parameters else getattr(module, name)


def _is_plain(x: Tensor, shape: Sequence[int], weight: Tensor | None) -> bool:
    """Whether the op takes these as they are. It checks the length of a row against the weight."""
    return (
        weight is not None
        and x.dtype is weight.dtype
        and x.dtype.is_floating_point
        and len(shape) == 1
        and (x.is_cpu or x.is_cuda)
        and not x.is_nested
    )


def _has_kernel(x: Tensor) -> bool:
    return (x.is_cpu or x.is_cuda) and x.is_floating_point() and not x.is_nested


def _normalise(
    op: Callable[..., Tensor],
    x: Tensor,
    shape: Sequence[int],
    parameters: Sequence[Tensor | None],
    eps: float,
) -> Tensor:
    if not shape or x.shape[-len(shape) :] != tuple(shape):
        raise RuntimeError(
            f"the input has the shape {list(x.shape)}, "
            f"which does not end with normalized_shape, {list(shape)}"
        )
    if len(shape) > 1:
        rows = x.flatten(-len(shape))
        flat = [each if each is None else each.flatten() for each in parameters]
        return _normalise(op, rows, rows.shape[-1:], flat, eps).view(x.shape)
    others = [each.dtype for each in parameters if each is not None and each.dtype != x.dtype]
    if not others or (x.is_cuda and torch.is_autocast_enabled("cuda")):
        return op(x, *parameters, eps)
    # Such as a bf16 input with f32 parameters. The ops take one dtype.
    wide = functools.reduce(torch.promote_types, others, x.dtype)
    widened = [each if each is None else each.to(wide) for each in parameters]
    return op(x.to(wide), *widened, eps).to(x.dtype)


class RMSNorm(torch.nn.RMSNorm):
    """Has the arguments and the state_dict of torch.nn.RMSNorm."""

    def forward(self, x: Tensor) -> Tensor:
        eps, weight = self.eps, _parameter(self, "weight")
        if eps is None:
            eps = 2.0**-52 if x.dtype is torch.float64 else 2.0**-23
        if _is_plain(x, self.normalized_shape, weight):
            return _rms_norm(x, weight, eps)
        if not _has_kernel(x):
            return super().forward(x)
        return _normalise(_rms_norm, x, self.normalized_shape, [weight], eps)


class LayerNorm(torch.nn.LayerNorm):
    """Has the arguments and the state_dict of torch.nn.LayerNorm."""

    def forward(self, input: Tensor) -> Tensor:
        weight, bias = _parameter(self, "weight"), _parameter(self, "bias")
        if _is_plain(input, self.normalized_shape, weight) and (
            bias is None or bias.dtype is input.dtype
        ):
            return _layer_norm(input, weight, bias, self.eps)
        if not _has_kernel(input):
            return super().forward(input)
        return _normalise(_layer_norm, input, self.normalized_shape, [weight, bias], self.eps)
