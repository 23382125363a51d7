"""Grouped-query attention and its gradient.

There are s queries and p + s keys, so with a causal mask query i sees the keys up to p + i.
"""

import math

import torch
import torch.nn.functional as F
from assay.catalogue.attention import attention_grad
from kit import HALVES, accumulate, right, tiled_matmul, tiles, without_tail, wrong
from torch.nn.attention import SDPBackend, sdpa_kernel


def per_query_head(x, q):
    """Repeats each key or value head for its group of query heads, as f32."""
    return x.float().repeat_interleave(q.shape[1] // x.shape[1], 1)


def visible(q, k, causal, shift=0):
    queries, keys = q.shape[2], k.shape[2]
    lead = keys - queries + shift if causal else keys
    return torch.arange(keys) <= torch.arange(queries)[:, None] + lead


def scores(q, k, scale, causal, shift=0):
    products = q.float() @ per_query_head(k, q).mT * scale
    return products.masked_fill(~visible(q, k, causal, shift), -torch.inf)


def attend(logits, q, v):
    weights = torch.softmax(logits, -1).to(q.dtype)
    return (weights.float() @ per_query_head(v, q)).to(q.dtype)


def online(logits, q, v, exp=torch.exp, rescale_sum=True):
    # Every query sees key 0, so the maximum is finite from the first tile on.
    values = per_query_head(v, q)
    top, exps, out = torch.tensor(-torch.inf), 0.0, 0.0
    for t in tiles(v.shape[2]):
        new_top = torch.maximum(top, logits[..., t].amax(-1, keepdim=True))
        weights, decay = exp(logits[..., t] - new_top), exp(top - new_top)
        exps = (exps * decay if rescale_sum else exps) + weights.sum(-1, keepdim=True)
        out = out * decay + weights.to(q.dtype).float() @ values[:, :, t]
        top = new_top
    return (out / exps).to(q.dtype)


@right("attention")
def attention_flash(q, k, v, scale, causal):
    return online(scores(q, k, scale, causal), q, v)


@right("attention", allow=("fast-math",))
def attention_flash_exp2(q, k, v, scale, causal):
    return online(scores(q, k, scale * math.log2(math.e), causal), q, v, exp=torch.exp2)


@right("attention")
def attention_split_keys(q, k, v, scale, causal):
    logits, values = scores(q.float() * scale, k, 1.0, causal), per_query_head(v, q)
    tops, sums, outs = [], [], []
    for t in tiles(k.shape[2]):
        top = logits[..., t].amax(-1, keepdim=True)
        # A query may see no key of this split.
        weights = torch.exp(logits[..., t] - top.nan_to_num(neginf=0.0))
        tops.append(top)
        sums.append(weights.sum(-1, keepdim=True))
        outs.append(weights @ values[:, :, t])
    shares = torch.exp(torch.stack(tops) - torch.stack(tops).amax(0))
    inverse = (shares * torch.stack(sums)).sum(0).reciprocal()
    return ((shares * torch.stack(outs)).sum(0) * inverse).to(q.dtype)


@right("attention")
def attention_torch(q, k, v, scale, causal):
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(
            q, k, v, visible(q, k, causal), scale=scale, enable_gqa=True
        )


@wrong("attention", "lets each query see one key too many")
def attention_sees_next_key(q, k, v, scale, causal):
    return attend(scores(q, k, scale, causal, shift=1), q, v)


@wrong("attention", "aligns the mask with the first key instead of the last")
def attention_mask_top_left(q, k, v, scale, causal):
    return attend(scores(q, k, scale, causal, shift=q.shape[2] - k.shape[2]), q, v)


@wrong("attention", "gives query head h the key head h % kv")
def attention_heads_round_robin(q, k, v, scale, causal):
    repeats = (1, q.shape[1] // k.shape[1], 1, 1)
    return attend(scores(q, k.repeat(repeats), scale, causal), q, v.repeat(repeats))


@wrong("attention", "does not rescale the running sum when the maximum rises")
def attention_stale_sum(q, k, v, scale, causal):
    return online(scores(q, k, scale, causal), q, v, rescale_sum=False)


@wrong("attention", "rounds the scores to 16 bits", dtypes=HALVES)
def attention_narrow_scores(q, k, v, scale, causal):
    return attend(scores(q, k, scale, causal).to(q.dtype).float(), q, v)


def weights_and_dscores(dout, q, k, v, o, lse, scale, causal, shift=0):
    """P and dS by flash attention's formulas, as f32."""
    weights = torch.exp(scores(q, k, scale, causal, shift) - lse[..., None])
    delta = (dout.float() * o.float()).sum(-1, keepdim=True)
    return weights, weights * (dout.float() @ per_query_head(v, q).mT - delta)


def by_group(x, k):
    """Splits the query heads into [kv, g]."""
    return x.unflatten(1, (k.shape[1], -1))


def gradients(weights, dscores, dout, q, k, scale, matmul=torch.matmul):
    dq = matmul(dscores, per_query_head(k, q)) * scale
    dk = by_group(matmul(dscores.mT, q.float()), k).sum(2) * scale
    dv = by_group(matmul(weights.mT, dout.float()), k).sum(2)
    return dq.to(q.dtype), dk.to(q.dtype), dv.to(q.dtype)


@right("attention_grad")
def attention_grad_flash(dout, q, k, v, o, lse, scale, causal):
    g, queries, mask = dout.float(), q.float(), visible(q, k, causal)
    delta = (o.float() * g).sum(-1, keepdim=True)
    dq, dk, dv = 0.0, [], []
    for t in tiles(k.shape[2]):
        keys, values = per_query_head(k[:, :, t], q), per_query_head(v[:, :, t], q)
        weights = torch.where(mask[:, t], torch.exp(queries @ keys.mT * scale - lse[..., None]), 0)
        dscores = (weights * (g @ values.mT - delta)).to(q.dtype).float()
        dq = dq + dscores @ keys
        dk.append(by_group(dscores.mT @ queries, k).sum(2))
        dv.append(by_group(weights.to(q.dtype).float().mT @ g, k).sum(2))
    results = dq * scale, torch.cat(dk, 2) * scale, torch.cat(dv, 2)
    return tuple(result.to(q.dtype) for result in results)


@right("attention_grad")
def attention_grad_unrounded(dout, q, k, v, o, lse, scale, causal):
    weights, dscores = weights_and_dscores(dout, q, k, v, o, lse, scale, causal)
    return gradients(weights, dscores, dout, q, k, scale, matmul=tiled_matmul)


@right("attention_grad")
def attention_grad_packed_groups(dout, q, k, v, o, lse, scale, causal):
    def pack(x):
        return by_group(x.float(), k).flatten(2, 3)

    weights, dscores = map(pack, weights_and_dscores(dout, q, k, v, o, lse, scale, causal))
    dscores = dscores * scale
    results = (dscores @ k.float()).reshape(q.shape), dscores.mT @ pack(q), weights.mT @ pack(dout)
    return tuple(result.to(q.dtype) for result in results)


@wrong("attention_grad", "leaves rowsum(dO * O) out of dS")
def attention_grad_missing_term(dout, q, k, v, o, lse, scale, causal):
    return attention_grad(dout, q, k, v, torch.zeros_like(o), lse, scale, causal)


@wrong("attention_grad", "masks each query's own key")
def attention_grad_strict_mask(dout, q, k, v, o, lse, scale, causal):
    weights, dscores = weights_and_dscores(dout, q, k, v, o, lse, scale, causal, shift=-1)
    return gradients(weights, dscores, dout, q, k, scale)


@wrong("attention_grad", "leaves the last partial tile of keys out of dQ")
def attention_grad_lost_tail(dout, q, k, v, o, lse, scale, causal):
    weights, dscores = weights_and_dscores(dout, q, k, v, o, lse, scale, causal)
    end = without_tail(k.shape[2])
    dq = dscores[..., :end] @ per_query_head(k[:, :, :end], q) * scale
    return dq.to(q.dtype), *gradients(weights, dscores, dout, q, k, scale)[1:]


@wrong("attention_grad", "sums dV over a group's heads in 16 bits", dtypes=HALVES)
def attention_grad_narrow_dv(dout, q, k, v, o, lse, scale, causal):
    weights, dscores = weights_and_dscores(dout, q, k, v, o, lse, scale, causal)
    dv = accumulate(by_group(weights.mT @ dout.float(), k).unbind(2), q.dtype)
    return *gradients(weights, dscores, dout, q, k, scale)[:2], dv.to(q.dtype)
