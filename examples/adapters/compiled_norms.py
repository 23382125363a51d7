"""The gradients of PyTorch's norms under torch.compile. `--kernel compiled` has their forward pass.

Like assay's backward ops, they get no saved statistics. Inductor fuses those into its loops.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

# Every shape compiles anew. Past the limit, torch would quietly run eager code.
torch._dynamo.config.recompile_limit = 1 << 20
torch._dynamo.config.accumulated_recompile_limit = 1 << 20


def gradients(
    norm: Callable[..., Tensor], inputs: list[Tensor], eps: float, grad_out: Tensor
) -> tuple[Tensor, ...]:
    def forward(x: Tensor, *coefficients: Tensor) -> Tensor:
        return norm(x, x.shape[-1:], *coefficients, eps)

    results: tuple[Tensor, ...] = torch.func.vjp(forward, *inputs)[1](grad_out)
    return results


@torch.compile(fullgraph=True, dynamic=False)
def rms_norm_backward(
    self: Tensor, weight: Tensor, eps: float, grad_out: Tensor
) -> tuple[Tensor, ...]:
    return gradients(torch.rms_norm, [self, weight], eps, grad_out)


@torch.compile(fullgraph=True, dynamic=False)
def layer_norm_backward(
    self: Tensor, weight: Tensor, bias: Tensor, eps: float, grad_out: Tensor
) -> tuple[Tensor, ...]:
    return gradients(torch.layer_norm, [self, weight, bias], eps, grad_out)
