"""Embeddings and RoPE"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import may_round, wide


@op(
    "self: index(rows)[*batch], weight[rows, d] -> out[*batch, d]",
    bench=[dict(batch=[8, 512], rows=30522, d=384)],
)
def embedding(self: Tensor, weight: Tensor) -> Tensor:
    """The rows of the weight that self names."""
    return F.embedding(self, wide(weight)).to(weight.dtype)


def rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, like: Tensor) -> Tensor:
    """Each product may be rounded to the dtype of `like`."""
    h, cos, sin = wide(x), wide(cos), wide(sin)
    a, b = (h[..., 0::2], h[..., 1::2]) if interleaved else h.chunk(2, -1)
    first = may_round(a * cos, like) - may_round(b * sin, like)
    second = may_round(b * cos, like) + may_round(a * sin, like)
    return torch.stack((first, second), -1 if interleaved else -2).flatten(-2).to(x.dtype)


@op(
    "self[b, h, s, 2*r], cos: range(-1, 1)[s, r], sin: range(-1, 1)[s, r],"
    " interleaved: bool = False -> out[b, h, s, 2*r]",
    grad=["self"],
    bench=[dict(b=1, h=32, s=1024, r=64)],
)
def rope(self: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Rotates pairs of features, and rounds once. A pair is i and i + r, or neighbours if
    interleaved."""
    return rotated(self, cos, sin, interleaved, like=wide(cos))


@op(
    "self[h, s, 2*r], positions: index(4096)[s], base: float = 1e4 in (5e5,),"
    " interleaved: bool = False -> out[h, s, 2*r]",
    bench=[dict(h=32, s=1024, r=64, base=5e5)],
)
def rope_at(self: Tensor, positions: Tensor, base: float, interleaved: bool) -> Tensor:
    """`rope` with no tables: pair i turns by position / base ** (i / r)."""
    pairs = self.shape[-1] // 2
    exponents = torch.arange(pairs, dtype=wide(self).dtype, device=self.device) / pairs
    angles = positions[:, None] / base**exponents
    return rope(self, angles.cos(), angles.sin(), interleaved)


def repeated_halves(b: int, s: int, r: int) -> Tensor:
    return (2 * torch.rand(b, s, r) - 1).repeat(1, 1, 2)


@op(
    "q[b, g*kv, s, 2*r], k[b, kv, s, 2*r], cos[b, s, 2*r], sin[b, s, 2*r]"
    " -> q_out[b, g*kv, s, 2*r], k_out[b, kv, s, 2*r]",
    where="g <= 8",
    make={"cos": repeated_halves, "sin": repeated_halves},
    bench=[dict(b=1, g=4, kv=8, s=1024, r=64)],
)
def apply_rotary_pos_emb(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """RoPE on q and k, as in Transformers: each table's second half repeats its first.
    Each product may be rounded."""
    cos, sin = (table[:, None].chunk(2, -1)[0] for table in (cos, sin))
    return rotated(q, cos, sin, False, like=q), rotated(k, cos, sin, False, like=k)


@op(
    "positions: index(length)[m], query[m, g*kv*head_size]!, key[m, kv*head_size]!,"
    " head_size: int, cos_sin_cache: range(-1, 1)[length, 2*r], is_neox: bool = True",
    where="2*r <= head_size and head_size <= 256 and g <= 8",
    bench=[dict(m=1024, g=4, kv=8, head_size=128, r=64, length=8192)],
)
def rotary_embedding(
    positions: Tensor,
    query: Tensor,
    key: Tensor,
    head_size: int,
    cos_sin_cache: Tensor,
    is_neox: bool,
) -> None:
    """RoPE in place on the first 2r features of each head, as in vLLM. A row of the cache has r
    cosines, then r sines. Pairs are neighbours unless is_neox. Each product may be rounded."""
    cos, sin = cos_sin_cache[positions][:, None].chunk(2, -1)
    for x in (query, key):
        turned = x.view(len(x), -1, head_size)[..., : cos_sin_cache.shape[1]]
        turned.copy_(rotated(turned, cos, sin, not is_neox, like=x))
