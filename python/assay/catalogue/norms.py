"""Norms"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import affine, may_round, wide

ROWS = [dict(batch=[2048], d=4096), dict(batch=[8], d=8192), dict(batch=[8, 512], d=768)]
RMS_EPS = "eps: float = 1e-6 in (1e-5,)"
EPS = "eps: float = 1e-5 in (1e-6,)"
AFFINE = "weight[c]?, bias[c]?"
RESNET = [dict(n=8, c=256, space=[56, 56])]


def inverse_rms(x: Tensor, eps: float) -> Tensor:
    return torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


def dense(weight: Tensor | None) -> Tensor | None:
    """The backward pass of PyTorch's batch norm ignores the weight's stride."""
    return None if weight is None else wide(weight).contiguous()


def sum_rows(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[-1]).sum(0)


@op(f"self[*batch, d], weight[d]?, {RMS_EPS} -> out[*batch, d]", bench=ROWS)
def rms_norm(self: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    """Divides each row by its root mean square, multiplies by the weight, and rounds once."""
    x = wide(self)
    return affine(x * inverse_rms(x, eps), weight).to(self.dtype)


@op(f"self[*batch, d], weight[d], {RMS_EPS} -> out[*batch, d]", bench=ROWS)
def llama_rms_norm(self: Tensor, weight: Tensor, eps: float) -> Tensor:
    """RMS norm that may also round before the weight, as Llama's does."""
    x = wide(self)
    return affine(may_round(x * inverse_rms(x, eps), weight), weight).to(self.dtype)


@op(f"self[*batch, d], weight[d], {RMS_EPS} -> out[*batch, d]", bench=[dict(batch=[2048], d=3584)])
def gemma_rms_norm(self: Tensor, weight: Tensor, eps: float) -> Tensor:
    """RMS norm that multiplies by 1 + weight."""
    return rms_norm(self, 1 + wide(weight), eps)


@op(
    f"self[*batch, d], residual[*batch, d], weight[d], {RMS_EPS}"
    " -> out[*batch, d], new_residual[*batch, d]",
    bench=ROWS,
)
def add_rms_norm(
    self: Tensor, residual: Tensor, weight: Tensor, eps: float
) -> tuple[Tensor, Tensor]:
    """`llama_rms_norm` of self + residual, and that sum, which may be rounded first."""
    total = wide(self) + wide(residual)
    return llama_rms_norm(may_round(total, self), weight, eps).to(self.dtype), total.to(self.dtype)


@op(
    f"self[m, d]!, residual[m, d]!, weight[d], {RMS_EPS}",
    bench=[dict(m=2048, d=4096), dict(m=8, d=8192)],
)
def fused_add_rms_norm(self: Tensor, residual: Tensor, weight: Tensor, eps: float) -> None:
    """`add_rms_norm` in place: the sum goes to residual, and its norm to self."""
    out, total = add_rms_norm(self, residual, weight, eps)
    self.copy_(out)
    residual.copy_(total)


@op(
    f"self[*batch, d], gate[*batch, d], weight[d], {RMS_EPS} -> out[*batch, d]",
    bench=[dict(batch=[1024, 32], d=128)],
)
def gated_rms_norm(self: Tensor, gate: Tensor, weight: Tensor, eps: float) -> Tensor:
    """RMS norm times silu(gate), as after a linear attention layer."""
    return (rms_norm(wide(self), weight, eps) * F.silu(wide(gate))).to(self.dtype)


@op(
    f"dy[*batch, d], self[*batch, d], weight[d], {RMS_EPS} -> dx[*batch, d], dweight[d]",
    grad=[],
    bench=[dict(batch=[1024], d=4096)],
)
def rms_norm_grad(dy: Tensor, self: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """The backward pass of `rms_norm`, for a kernel that has no autograd."""
    rstd = inverse_rms(wide(self), eps)
    normed, scaled = wide(self) * rstd, wide(dy) * wide(weight)
    dx = (scaled - normed * (scaled * normed).mean(-1, keepdim=True)) * rstd
    return dx.to(self.dtype), sum_rows(wide(dy) * normed).to(self.dtype)


@op(f"self[*batch, d], weight[d]?, bias[d]?, {EPS} -> out[*batch, d]", bench=ROWS)
def layer_norm(self: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Gives each row mean 0 and variance 1, then applies the weight and the bias."""
    return F.layer_norm(wide(self), self.shape[-1:], wide(weight), wide(bias), eps).to(self.dtype)


@op(
    f"self[*batch, d], residual[*batch, d], weight[d], bias[d]?, {EPS}"
    " -> out[*batch, d], new_residual[*batch, d]",
    bench=[dict(batch=[8, 512], d=1024)],
)
def add_layer_norm(
    self: Tensor, residual: Tensor, weight: Tensor, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor]:
    """`layer_norm` of self + residual, and that sum, which may be rounded first."""
    total = wide(self) + wide(residual)
    out = layer_norm(may_round(total, self), weight, bias, eps)
    return out.to(self.dtype), total.to(self.dtype)


@op(
    f"dy[*batch, d], self[*batch, d], weight[d], {EPS} -> dx[*batch, d], dweight[d], dbias[d]",
    grad=[],
    bench=[dict(batch=[4096], d=768)],
)
def layer_norm_grad(
    dy: Tensor, self: Tensor, weight: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The backward pass of `layer_norm`, for a kernel that has no autograd."""
    centred = wide(self) - wide(self).mean(-1, keepdim=True)
    rstd = inverse_rms(centred, eps)
    normed, scaled = centred * rstd, wide(dy) * wide(weight)
    along = (scaled * normed).mean(-1, keepdim=True)
    dx = (scaled - scaled.mean(-1, keepdim=True) - normed * along) * rstd
    dweight, dbias = sum_rows(wide(dy) * normed), sum_rows(wide(dy))
    return dx.to(self.dtype), dweight.to(self.dtype), dbias.to(self.dtype)


@op(
    "self[n, num_groups*size, *space], num_groups: int, weight[num_groups*size]?,"
    f" bias[num_groups*size]?, {EPS} -> out[n, num_groups*size, *space]",
    where="size*space > 1",
    bench=[dict(n=2, num_groups=32, size=10, space=[64, 64])],
)
def group_norm(
    self: Tensor, num_groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """Normalises each sample's groups of channels, with a weight and a bias for each channel."""
    return F.group_norm(wide(self), num_groups, wide(weight), wide(bias), eps).to(self.dtype)


@op(
    f"self[n, c, *space], {AFFINE}, {EPS} -> out[n, c, *space]",
    where="space > 1",
    bench=[dict(n=4, c=256, space=[64, 64])],
)
def instance_norm(self: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Normalises each channel of each sample."""
    return group_norm(self, self.shape[1], weight, bias, eps)


@op(
    f"self[n, c, *space], running_mean[c], running_var: positive[c], {AFFINE}, {EPS}"
    " -> out[n, c, *space]",
    grad=["self", "weight", "bias"],
    bench=RESNET,
)
def batch_norm(
    self: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    """Batch norm for inference, with given statistics. They may be folded into the bias."""
    mean, var = wide(running_mean), wide(running_var)
    return F.batch_norm(wide(self), mean, var, dense(weight), wide(bias), eps=eps).to(self.dtype)


@op(
    f"self[n, c, *space], {AFFINE}, {EPS} -> out[n, c, *space]",
    where="n*space > 1",
    bench=RESNET,
)
def batch_norm_training(
    self: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """Batch norm with the batch's own statistics."""
    out = F.batch_norm(wide(self), None, None, dense(weight), wide(bias), training=True, eps=eps)
    return out.to(self.dtype)


@op(
    "self[*batch, d], eps: float = 1e-12 in (1e-6,) -> out[*batch, d]",
    bench=[dict(batch=[4096], d=1024)],
)
def normalize(self: Tensor, eps: float) -> Tensor:
    """Divides each row by its L2 norm, or by eps if that is larger."""
    return F.normalize(wide(self), dim=-1, eps=eps).to(self.dtype)


@op(
    "self[*batch, d], alpha[1], weight[d], bias[d]? -> out[*batch, d]",
    bench=[dict(batch=[2048], d=4096)],
)
def dynamic_tanh(self: Tensor, alpha: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """weight * tanh(alpha * self) + bias, which some models use in place of a norm."""
    return affine(torch.tanh(wide(alpha) * wide(self)), weight, bias).to(self.dtype)
