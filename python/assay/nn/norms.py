"""torch.nn.RMSNorm and torch.nn.LayerNorm, on assay's kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .. import torch_ops  # noqa: F401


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
        if not _has_kernel(x):
            return super().forward(x)
        eps = self.eps
        if eps is None:
            eps = torch.finfo(torch.float64 if x.dtype == torch.float64 else torch.float32).eps
        return _normalise(torch.ops.assay.rms_norm, x, self.normalized_shape, [self.weight], eps)


class LayerNorm(torch.nn.LayerNorm):
    """Has the arguments and the state_dict of torch.nn.LayerNorm."""

    def forward(self, input: Tensor) -> Tensor:
        if not _has_kernel(input):
            return super().forward(input)
        parameters = [self.weight, self.bias]
        return _normalise(
            torch.ops.assay.layer_norm, input, self.normalized_shape, parameters, self.eps
        )
