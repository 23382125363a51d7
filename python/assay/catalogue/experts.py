"""Mixtures of experts"""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaration import op
from .activations import silu_and_mul
from .common import may_round, wide
from .products import linear

CHOICE = "weights: f32[m, k], indices: i32[m, k]"


def shares(weights: Tensor, renormalize: bool) -> Tensor:
    return (weights / weights.sum(1, keepdim=True) if renormalize else weights).float()


@op(
    f"self[m, experts], k: int, renormalize: bool = False -> {CHOICE}",
    where="k <= experts and k <= 16 and experts <= 1024",
    bench=[dict(m=4096, experts=128, k=8, renormalize=True), dict(m=4096, experts=8, k=2)],
)
def topk_softmax(self: Tensor, k: int, renormalize: bool) -> tuple[Tensor, Tensor]:
    """Each token's k likeliest experts under a softmax, the best first. If renormalize, their
    weights are scaled to sum to 1."""
    weights, indices = wide(self).softmax(1).topk(k)
    return shares(weights, renormalize), indices.int()


@op(
    "self: range(-12, 12)[m, num_groups*size], bias: f32 range(-1, 1)[num_groups*size], k: int,"
    f" num_groups: int, topk_groups: int, renormalize: bool = True -> {CHOICE}",
    where="size >= 2 and size <= 64 and num_groups <= 16 and topk_groups <= num_groups"
    " and k <= topk_groups*size and k <= 16",
    grad=["self"],
    bench=[dict(m=4096, num_groups=8, size=32, topk_groups=4, k=8)],
)
def grouped_topk(
    self: Tensor, bias: Tensor, k: int, num_groups: int, topk_groups: int, renormalize: bool
) -> tuple[Tensor, Tensor]:
    """DeepSeek-V3's router: the best k by sigmoid(self) + bias, in that order, from the groups
    whose best two have the largest sum. The weights leave out the bias."""
    scores = wide(self).sigmoid()
    biased = (scores + bias).reshape(len(self), num_groups, -1)
    groups = biased.topk(2).values.sum(2).topk(topk_groups).indices
    closed = torch.ones_like(biased[..., 0], dtype=torch.bool).scatter(1, groups, False)
    indices = biased.masked_fill(closed[..., None], -torch.inf).flatten(1).topk(k).indices
    return shares(scores.gather(1, indices), renormalize), indices.int()


@op(
    "self[m, d], indices: i32 index(num_experts)[m, k], num_experts: int"
    " -> out[m*k, d], offsets: i32[num_experts+1]",
    where="k <= 16 and num_experts <= 1024",
    bench=[dict(m=256, d=2048, k=8, num_experts=128)],
)
def moe_permute(self: Tensor, indices: Tensor, num_experts: int) -> tuple[Tensor, Tensor]:
    """Copies each token for each of its experts, sorted by expert and then by token. The offsets
    are those of `grouped_mm`."""
    experts = indices.flatten().long()
    # Distinct keys leave no tie, so only the stable order is right.
    order = (experts * len(experts) + torch.arange(len(experts), device=self.device)).argsort()
    counts = experts.new_zeros(num_experts + 1).index_add(0, experts + 1, torch.ones_like(experts))
    return wide(self)[order // indices.shape[1]].to(self.dtype), counts.cumsum(0).int()


@op(
    "self[m, k, d], weights: f32 probabilities[m, k] -> out[m, d]",
    where="k <= 16",
    bench=[dict(m=256, k=8, d=2048)],
)
def moe_combine(self: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of each token's k expert outputs."""
    return (wide(self) * weights[..., None]).sum(1).to(self.dtype)


def distinct_experts(m: int, experts: int, k: int) -> Tensor:
    return torch.rand(m, experts).topk(k).indices


@op(
    "self: range(-1, 1)[m, d], w1: range(-1, 1)[experts, 2*f, d], w2: range(-1, 1)[experts, d, f],"
    " weights: f32 probabilities[m, k], indices: i32 index(experts)[m, k] -> out[m, d]",
    where="k <= experts and k <= 16 and experts <= 256",
    make={"indices": distinct_experts},
    bench=[dict(m=32, d=1024, f=512, experts=4, k=2)],
)
def fused_moe(self: Tensor, w1: Tensor, w2: Tensor, weights: Tensor, indices: Tensor) -> Tensor:
    """The weighted sum of each token's experts. An expert is `linear` with w1, `silu_and_mul`, and
    `linear` with w2. Each step's result may be rounded."""
    x, w1, w2 = wide(self), wide(w1), wide(w2)
    out = torch.zeros_like(x)
    for expert in sorted(set(indices.flatten().tolist())):
        tokens, places = (indices == expert).nonzero().unbind(1)
        hidden = silu_and_mul(linear(x[tokens], w1[expert], None).to(self.dtype))
        weighted = linear(wide(hidden), w2[expert], None) * weights[tokens, places, None]
        out = out.index_add(0, tokens, may_round(weighted, self))
    return out.to(self.dtype)
