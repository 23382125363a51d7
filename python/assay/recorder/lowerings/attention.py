"""The flash kernel behind F.scaled_dot_product_attention, and its gradient.

With 16-bit operands, the kernel rounds the probabilities and the scores' gradient before it
multiplies by them, so these lowerings do too.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .reductions import safe_softmax
from .table import lowers, widened


def _for_each_head(x: Tensor, query: Tensor) -> Tensor:
    """Repeats keys or values that a group of query heads shares."""
    wide: Tensor = widened(x)
    group = query.shape[1] // x.shape[1]
    return wide.unsqueeze(2).expand(-1, -1, group, -1, -1).flatten(1, 2)


def _scale(query: Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(query.shape[-1]) if scale is None else scale


def _scores(
    query: Tensor, key: Tensor, is_causal: bool, attn_mask: Tensor | None, scale: float | None
) -> Tensor:
    scores: Tensor = widened(query) @ _for_each_head(key, query).mT * _scale(query, scale)
    if attn_mask is not None:
        scores = scores + widened(attn_mask)
    if is_causal:
        future = torch.arange(key.shape[2]) > torch.arange(query.shape[2]).unsqueeze(1)
        scores = scores.masked_fill(future, -math.inf)
    return scores


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
    **_: Any,
) -> Any:
    scores = _scores(query, key, is_causal, attn_mask, scale)
    shares = scores.softmax(-1) if attn_mask is None else safe_softmax(scores, -1)
    log_sum = torch.where((scores == -math.inf).all(-1), 0, scores.logsumexp(-1))
    return widened(shares.to(query.dtype)) @ _for_each_head(value, query), log_sum


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(
    grad_out: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
    **_: Any,
) -> Any:
    def sum_over_group(x: Tensor) -> Tensor:
        return x.reshape(len(key), key.shape[1], -1, *x.shape[2:]).sum(2)

    grad = widened(grad_out)
    shares = torch.exp(_scores(query, key, is_causal, attn_mask, scale) - logsumexp.unsqueeze(-1))
    along = (grad * widened(out)).sum(-1, keepdim=True)
    d_scores = shares * (grad @ _for_each_head(value, query).mT - along)
    d_scores = widened(d_scores.to(query.dtype)) * _scale(query, scale)
    return (
        d_scores @ _for_each_head(key, query),
        sum_over_group(d_scores.mT @ widened(query)),
        sum_over_group(widened(shares.to(query.dtype)).mT @ grad),
    )
