"""Scans"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import wide

SCAN = "self[m, n], dim: int = -1 in (0,) -> out[m, n]"
ROWS = [dict(m=1024, n=4096)]


@op(SCAN, bench=ROWS)
def cumsum(self: Tensor, dim: int) -> Tensor:
    """Running sums."""
    return wide(self).cumsum(dim).to(self.dtype)


@op("self: range(-1, 1)[m, n], dim: int = -1 in (0,) -> out[m, n]", bench=[dict(m=16384, n=192)])
def cumprod(self: Tensor, dim: int) -> Tensor:
    """Running products, of factors from -1 to 1."""
    return wide(self).cumprod(dim).to(self.dtype)


@op(SCAN, bench=ROWS)
def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    """The logarithms of the running sums of exp(self)."""
    return wide(self).logcumsumexp(dim).to(self.dtype)


@op(
    "self[total, d], offsets: offsets(total)[b+1] -> out[b, d]",
    bench=[dict(total=8192, d=768, b=64)],
)
def segment_sum(self: Tensor, offsets: Tensor) -> Tensor:
    """The sums of the rows from offsets[i] to offsets[i + 1]. An empty segment gives 0."""
    rows = torch.arange(len(self), device=self.device)
    segments = torch.searchsorted(offsets[1:].contiguous(), rows, right=True)
    x = wide(self)
    return x.new_zeros(len(offsets) - 1, x.shape[1]).index_add(0, segments, x).to(self.dtype)


@op(
    "self[b, s, d], decay: range(0, 1)[b, s, d], initial[b, d]? -> out[b, s, d]",
    bench=[dict(b=1, s=512, d=2560)],
)
def linear_recurrence(self: Tensor, decay: Tensor, initial: Tensor | None) -> Tensor:
    """out[t] = decay[t] * out[t - 1] + self[t], from `initial` or 0. The state stays in f32."""
    state = wide(torch.zeros_like(self[:, 0]) if initial is None else initial)
    states = []
    for x, factor in zip(wide(self).unbind(1), wide(decay).unbind(1)):
        state = factor * state + x
        states.append(state)
    return torch.stack(states, 1).to(self.dtype)


@op(
    "u[b, d, s], delta: range(0, 1)[b, d, s], A: f32 range(-16, 0)[d, n], B[b, n, s], C[b, n, s],"
    " D: f32[d]?, z[b, d, s]? -> out[b, d, s]",
    where="n <= 256",
    bench=[dict(b=1, d=1536, s=128, n=16)],
)
def selective_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor | None, z: Tensor | None
) -> Tensor:
    """Mamba's scan: h[t] = exp(delta[t] * A) * h[t - 1] + delta[t] * u[t] * B[t], and
    out[t] = (C[t] . h[t] + D * u[t]) * silu(z[t])."""
    x, step = wide(u), wide(delta)
    # These are [b, s, d, n].
    decay = torch.exp(step.mT[..., None] * A)
    inputs = (step * x).mT[..., None] * wide(B).mT[:, :, None]
    out = (linear_recurrence(inputs, decay, None) * wide(C).mT[:, :, None]).sum(3).mT
    if D is not None:
        out = out + D[:, None] * x
    return (out if z is None else out * F.silu(wide(z))).to(u.dtype)
