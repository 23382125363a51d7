"""Top-k and sampling"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import nearly_zero, wide

LOGITS = dict(m=32, n=128256)


@op(
    "self[m, n], k: int, dim: int = -1, largest: bool = True -> values[m, k], indices: i64[m, k]",
    where="k <= n and k <= 4096",
    bench=[dict(LOGITS, k=50), dict(m=4096, n=256, k=8)],
)
def topk(self: Tensor, k: int, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    """Each row's k largest or smallest elements, in order. Any choice among ties is right."""
    values, indices = self.topk(k, dim, largest)
    return values, indices


@op("self[m, n], dim: int = -1 -> indices: i64[m]", bench=[LOGITS])
def argmax(self: Tensor, dim: int) -> Tensor:
    """The position of each row's largest element. Any choice among ties is right."""
    return self.argmax(dim)


@op(
    "self[m, n], dim: int = -1, descending: bool = False -> values[m, n], indices: i64[m, n]",
    grad=[],
    bench=[dict(m=8, n=128256, descending=True)],
)
def sort(self: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    """Sorts each row. Ties may stand in any order."""
    values, indices = self.sort(dim=dim, descending=descending)
    return values, indices


@op("self[m, n], k: int -> out[m, n]", where="k <= n", bench=[dict(LOGITS, k=50)])
def top_k_filter(self: Tensor, k: int) -> Tensor:
    """Sets the logits below a row's k-th largest to -inf. Those equal to it stay."""
    return self.masked_fill(self < self.topk(k).values[:, -1:], -torch.inf)


@op("self[m, n], p: float in (0.9, 0.5, 0.95) -> out[m, n]", bench=[dict(m=8, n=128256)])
def top_p_filter(self: Tensor, p: float) -> Tensor:
    """Keeps the fewest largest logits whose probabilities reach p, and sets the others to -inf.
    Logits that tie at the edge may stay or go."""
    x = wide(self)
    ranked = x.sort(descending=True).values
    is_past = F.pad(ranked.softmax(1).cumsum(1)[:, :-1], (1, 0)) >= p
    last_kept = ranked.masked_fill(is_past, torch.inf).amin(1, keepdim=True)
    first_past = ranked.masked_fill(~is_past, -torch.inf).amax(1, keepdim=True)
    may_go = (x <= first_past) & (nearly_zero(x) > 0)
    return self.masked_fill((x < last_kept) | may_go, -torch.inf)


@op("self[m, n], p: float in (0.1, 0.02, 0.5) -> out[m, n]", bench=[LOGITS])
def min_p_filter(self: Tensor, p: float) -> Tensor:
    """Sets a logit to -inf if its probability is below p times the row's largest."""
    probabilities = wide(self).softmax(1)
    return self.masked_fill(probabilities < p * probabilities.amax(1, keepdim=True), -torch.inf)


@op("self[m, n], seen: bool[m, n], penalty: float in (1.1, 2.0, 0.8) -> out[m, n]", bench=[LOGITS])
def repetition_penalty(self: Tensor, seen: Tensor, penalty: float) -> Tensor:
    """Divides each seen token's logit by the penalty, or multiplies it if it is negative."""
    x = wide(self)
    return torch.where(seen, torch.where(x > 0, x / penalty, x * penalty), x).to(self.dtype)


@op(
    "self[m, n], noise: f32 range(-3, 16)[m, n], temperature: float = 1.0 in (0.7, 2.0)"
    " -> indices: i64[m]",
    bench=[LOGITS],
)
def gumbel_sample(self: Tensor, noise: Tensor, temperature: float) -> Tensor:
    """Draws a token for each row: the argmax of self / temperature plus the given Gumbel noise."""
    return (wide(self) / temperature + noise).argmax(1)
