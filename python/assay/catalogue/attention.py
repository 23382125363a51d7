"""Attention"""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaration import op
from .common import capped, may_round, wide

QKV = "q[b, g*kv, s, d], k[b, kv, p+s, d], v[b, kv, p+s, d]"
SCALE = "scale: float in (0.125, 0.3)"
SOFTCAP = "softcap: float = 0.0 in (50.0,)"
HEADS = "d <= 256 and g <= 16"
LIMITS = f"p >= 0 and {HEADS}"
PREFILL = [
    dict(b=1, g=4, kv=2, s=512, p=0, d=128, causal=True),
    dict(b=1, g=1, kv=12, s=512, p=0, d=64),
]


def per_query_head(x: Tensor, q: Tensor) -> Tensor:
    """Repeats each key or value head for its group of query heads."""
    return wide(x).repeat_interleave(q.shape[-3] // x.shape[-3], -3)


def scores(q: Tensor, k: Tensor, scale: float) -> Tensor:
    return wide(q) @ per_query_head(k, q).mT * scale


def distances(logits: Tensor) -> Tensor:
    """How far each key lies before each query, where the last query stands at the last key."""
    queries, keys = logits.shape[-2:]
    positions = torch.arange(keys, device=logits.device)
    return positions[keys - queries :, None] - positions


def masked(logits: Tensor, causal: bool) -> Tensor:
    return logits.masked_fill(distances(logits) < 0, -torch.inf) if causal else logits


def mix(weights: Tensor, q: Tensor, v: Tensor) -> Tensor:
    """Flash attention rounds its weights before the second product."""
    return (may_round(weights, q) @ per_query_head(v, q)).to(q.dtype)


@op(
    "query[b, g*kv, s, d], key[b, kv, t, d], value[b, kv, t, d], attn_mask[s, t]?,"
    " is_causal: bool = False, enable_gqa: bool = False -> out[b, g*kv, s, d]",
    where=f"{HEADS} and (enable_gqa or g == 1) and not (attn_mask and is_causal)",
    grad=["query", "key", "value"],
    bench=[dict(b=1, g=1, kv=12, s=512, t=512, d=64, attn_mask=None, is_causal=True)],
)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    is_causal: bool,
    enable_gqa: bool,
) -> Tensor:
    """PyTorch's attention, with the scale 1 / sqrt(d) and a mask that is added. If is_causal,
    query i sees the keys up to i."""
    logits = scores(query, key, query.shape[-1] ** -0.5)
    if attn_mask is not None:
        logits = logits + wide(attn_mask)
    if is_causal:
        later = torch.ones_like(logits[0, 0], dtype=torch.bool).triu(1)
        logits = logits.masked_fill(later, -torch.inf)
    return mix(logits.softmax(-1), query, value)


@op(
    f"{QKV}, {SCALE}, causal: bool = False, {SOFTCAP} -> out[b, g*kv, s, d]",
    where=LIMITS,
    bench=PREFILL,
)
def attention(
    q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool, softcap: float
) -> Tensor:
    """Grouped-query attention with p earlier keys. If causal, query i sees the keys up to p + i.
    A softcap other than 0 caps the scores. The weights may be rounded, here and in its kin."""
    return mix(masked(capped(scores(q, k, scale), softcap), causal).softmax(-1), q, v)


@op(
    f"{QKV}, {SCALE}, causal: bool = False -> out[b, g*kv, s, d], lse: f32[b, g*kv, s]",
    where=LIMITS,
    bench=PREFILL,
)
def attention_with_lse(
    q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool
) -> tuple[Tensor, Tensor]:
    """`attention`, and the natural logsumexp of each query's scores."""
    logits = masked(scores(q, k, scale), causal)
    return mix(logits.softmax(-1), q, v), logits.logsumexp(-1).float()


def saved_output(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    return attention(q, k, v, scale, causal, 0.0)


def saved_lse(q: Tensor, k: Tensor, scale: float, causal: bool) -> Tensor:
    return masked(scores(q, k, scale), causal).logsumexp(-1)


# q and k are bounded, as the rounding error of a huge score would overflow exp(score - lse).
@op(
    "dout[b, g*kv, s, d], q: range(-4, 4)[b, g*kv, s, d], k: range(-4, 4)[b, kv, p+s, d],"
    f" v[b, kv, p+s, d], o[b, g*kv, s, d], lse: f32[b, g*kv, s], {SCALE}, causal: bool = False"
    " -> dq[b, g*kv, s, d], dk[b, kv, p+s, d], dv[b, kv, p+s, d]",
    where=LIMITS,
    make={"o": saved_output, "lse": saved_lse},
    grad=[],
    bench=PREFILL[:1],
)
def attention_grad(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    o: Tensor,
    lse: Tensor,
    scale: float,
    causal: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Flash attention's backward pass, from the saved output o and its lse. The weights and the
    scores' gradient may be rounded."""
    weights = torch.exp(masked(scores(q, k, scale), causal) - lse[..., None])
    delta = (wide(dout) * wide(o)).sum(-1, keepdim=True)
    dscores = may_round(weights * (wide(dout) @ per_query_head(v, q).mT - delta), q)
    groups = (len(k), k.shape[1], -1, *k.shape[2:])
    dq = dscores @ per_query_head(k, q) * scale
    dk = (dscores.mT @ wide(q)).reshape(groups).sum(2) * scale
    dv = (may_round(weights, q).mT @ wide(dout)).reshape(groups).sum(2)
    return dq.to(q.dtype), dk.to(q.dtype), dv.to(q.dtype)


@op(
    f"{QKV}, {SCALE}, window: int, sinks[g*kv]? -> out[b, g*kv, s, d]",
    where=LIMITS,
    bench=[dict(b=1, g=8, kv=1, s=512, p=0, d=64, window=128)],
)
def sliding_window_attention(
    q: Tensor, k: Tensor, v: Tensor, scale: float, window: int, sinks: Tensor | None
) -> Tensor:
    """Causal `attention` in which a query sees `window` keys, its own among them. A head's sink is
    one more score in the softmax, with no value."""
    logits = masked(scores(q, k, scale), True)
    logits = logits.masked_fill(distances(logits) >= window, -torch.inf)
    if sinks is not None:
        logits = torch.cat((logits, wide(sinks)[:, None, None].expand(*q.shape[:3], 1)), -1)
    return mix(logits.softmax(-1)[..., : k.shape[2]], q, v)


@op(
    "q[total, g*kv, d], k[total, kv, d], v[total, kv, d], cu_seqlens: i32 offsets(total)[b+1],"
    f" {SCALE}, causal: bool = False -> out[total, g*kv, d]",
    where=f"{HEADS} and b <= 256",
    bench=[dict(total=1024, b=8, g=4, kv=2, d=128, causal=True)],
)
def varlen_attention(
    q: Tensor, k: Tensor, v: Tensor, cu_seqlens: Tensor, scale: float, causal: bool
) -> Tensor:
    """Self-attention within each of b packed sequences. A sequence may be empty."""
    lengths = [length for length in cu_seqlens.diff().tolist() if length]
    sequences = zip(*(torch.split(x.transpose(0, 1), lengths, 1) for x in (q, k, v)))
    outs = [attention(qs, ks, vs, scale, causal, 0.0) for qs, ks, vs in sequences]
    return torch.cat(outs, 1).transpose(0, 1)


def distinct_blocks(b: int, pages: int, spare: int) -> Tensor:
    return torch.randperm(b * pages + spare)[: b * pages].view(b, pages)


def cache_lengths(b: int, pages: int, block_size: int) -> Tensor:
    return torch.randint(1, pages * block_size + 1, (b,))


@op(
    "q[b, g*kv, d], k_cache[b*pages + spare, block_size, kv, d],"
    " v_cache[b*pages + spare, block_size, kv, d],"
    f" block_table: i32 index(b*pages + spare)[b, pages], seq_lens: i32[b], {SCALE}, {SOFTCAP}"
    " -> out[b, g*kv, d]",
    where=f"{HEADS} and spare >= 0 and spare <= 16 and block_size <= 256",
    make={"block_table": distinct_blocks, "seq_lens": cache_lengths},
    bench=[dict(b=4, g=4, kv=2, d=128, pages=64, block_size=16, spare=0)],
)
def paged_decode_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    seq_lens: Tensor,
    scale: float,
    softcap: float,
) -> Tensor:
    """Attention of one query for each sequence, over the first seq_lens tokens of its blocks."""
    k, v = (wide(cache)[block_table.long()].flatten(1, 2) for cache in (k_cache, v_cache))
    unused = torch.arange(k.shape[1], device=k.device) >= seq_lens[:, None]
    k, v = (x.masked_fill(unused[..., None, None], 0).transpose(1, 2) for x in (k, v))
    # The heads of a group stand as the queries of one head.
    queries = q.reshape(len(q), k.shape[1], -1, q.shape[2])
    logits = capped(scores(queries, k, scale), softcap)
    weights = logits.masked_fill(unused[:, None, None], -torch.inf).softmax(-1)
    return mix(weights, queries, v).flatten(1, 2)


@op(
    "out_a[m, h, d], lse_a: f32[m, h], out_b[m, h, d], lse_b: f32[m, h]"
    " -> out[m, h, d], lse: f32[m, h]",
    bench=[dict(m=1024, h=32, d=128)],
)
def merge_attention_states(
    out_a: Tensor, lse_a: Tensor, out_b: Tensor, lse_b: Tensor
) -> tuple[Tensor, Tensor]:
    """Joins attention over two sets of keys, from each one's output and natural logsumexp."""
    lse = torch.stack((lse_a, lse_b)).logsumexp(0)
    a, b = torch.exp(lse_a - lse)[..., None], torch.exp(lse_b - lse)[..., None]
    return (a * wide(out_a) + b * wide(out_b)).to(out_a.dtype), lse


def distinct_slots(m: int, blocks: int, block_size: int) -> Tensor:
    return torch.randperm(blocks * block_size)[:m].masked_fill(torch.rand(m) < 0.2, -1)


@op(
    "k[m, kv, d], v[m, kv, d], k_cache[blocks, block_size, kv, d]!,"
    " v_cache[blocks, block_size, kv, d]!, slot_mapping: index(blocks*block_size, -1)[m]",
    where="m <= blocks*block_size",
    make={"slot_mapping": distinct_slots},
    bench=[dict(m=512, kv=8, d=128, blocks=128, block_size=16)],
)
def write_kv_cache(
    k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slot_mapping: Tensor
) -> None:
    """Stores each token's key and value in its slot of a paged cache. Slot -1 is padding."""
    is_token = slot_mapping >= 0
    slots, block_size = slot_mapping[is_token], k_cache.shape[1]
    for cache, rows in ((k_cache, k), (v_cache, v)):
        cache[slots // block_size, slots % block_size] = rows[is_token]
