"""ONNX Runtime's own fused ops, of the domain com.microsoft. Needs `--arrays numpy`."""

from typing import Any

import numpy as np
from onnx_node import Array, run_node, with_heads_apart, with_heads_packed

SUM_TOO = ["y", "", "", "sum"]


def fused(op: str, *inputs: Array | None, **options: Any) -> Any:
    return run_node(f"com.microsoft.{op}", inputs, **options)


def gelu(self: Array, approximate: str) -> Any:
    return fused("FastGelu" if approximate == "tanh" else "Gelu", self)


def quick_gelu(self: Array) -> Any:
    return fused("QuickGelu", self, alpha=1.702)


def silu(self: Array) -> Any:
    return fused("QuickGelu", self, alpha=1.0)


def skip_norm(op: str, self: Array, residual: Array, *affine: Array | None, eps: float) -> Any:
    rows = (x.reshape(1, -1, x.shape[-1]) for x in (self, residual))
    weights = range(2, 2 + len(affine))
    results = fused(op, *rows, *affine, outputs=SUM_TOO, constants=weights, epsilon=eps)
    return [x.reshape(self.shape) for x in results]


def add_rms_norm(self: Array, residual: Array, weight: Array, eps: float) -> Any:
    return skip_norm("SkipSimplifiedLayerNormalization", self, residual, weight, eps=eps)


def add_layer_norm(
    self: Array, residual: Array, weight: Array, bias: Array | None, eps: float
) -> Any:
    return skip_norm("SkipLayerNormalization", self, residual, weight, bias, eps=eps)


def gated_rms_norm(self: Array, gate: Array, weight: Array, eps: float) -> Any:
    return fused("GatedRMSNorm", self, weight, gate, epsilon=eps)


def rope(self: Array, cos: Array, sin: Array, interleaved: bool) -> Any:
    return fused("RotaryEmbedding", self, np.array([0]), cos, sin, interleaved=int(interleaved))


def causal_conv1d(self: Array, weight: Array, bias: Array | None, activation: str) -> Any:
    inputs = self, weight[:, None], bias
    return fused("CausalConvWithState", *inputs, outputs=["y", "state"], activation=activation)[0]


def int4_linear(self: Array, weight: Array, scale: Array, zero_point: Array | None) -> Any:
    (n, groups), k = scale.shape, self.shape[1]
    if zero_point is not None:
        pairs = np.pad(zero_point, ((0, 0), (0, groups % 2)))
        zero_point = pairs[:, 0::2] | pairs[:, 1::2] << 4
    inputs = self, weight.reshape(n, groups, -1), scale, zero_point
    return fused("MatMulNBits", *inputs, constants=[1, 2, 3], K=k, N=n, block_size=k // groups)


def scaled_dot_product_attention(
    query: Array, key: Array, value: Array, attn_mask: Array | None, is_causal: bool
) -> Any:
    if is_causal and query.shape != key.shape:
        raise NotImplementedError("the op does not say how it aligns queries with other keys")
    heads, bias = query.shape[1], None if attn_mask is None else attn_mask[None, None]
    inputs = *map(with_heads_packed, (query, key, value)), None, None, bias
    [out] = fused("MultiHeadAttention", *inputs, num_heads=heads, unidirectional=int(is_causal))
    return with_heads_apart(out, heads)


def group_query_attention(q: Array, k: Array, v: Array, sinks: Any = None, **options: Any) -> Any:
    batch, heads, queries, size = q.shape
    total = k.shape[2]
    past = total - queries
    if batch > 1 and queries > 1 and past > 0:
        raise NotImplementedError("it takes one later prompt at a time")
    # A head must have a multiple of 8 features.
    q, k, v = (np.pad(x, [(0, 0), (0, 0), (0, 0), (0, -size % 8)]) for x in (q, k, v))
    new = map(with_heads_packed, (q, k[:, :, past:], v[:, :, past:]))
    lengths = np.full(batch, total - 1, np.int32), np.array(total, np.int32)
    inputs = *new, k[:, :, :past], v[:, :, :past], *lengths, None, None, None, None, sinks
    options |= dict(outputs=["y", "keys", "values"], num_heads=heads, kv_num_heads=k.shape[1])
    return with_heads_apart(fused("GroupQueryAttention", *inputs, **options)[0], heads)[..., :size]


def attention(q: Array, k: Array, v: Array, scale: float, causal: bool, softcap: float) -> Any:
    return group_query_attention(q, k, v, scale=scale, causal=int(causal), softcap=softcap)


def sliding_window_attention(window: int, **rest: Any) -> Any:
    return group_query_attention(local_window_size=window, **rest)


def fused_moe(self: Array, w1: Array, w2: Array, weights: Array, indices: Array) -> Any:
    # The op routes by a softmax, so give it logits whose top k are the case's choice.
    logits = np.full((len(self), len(w1)), -1e4, self.dtype)
    np.put_along_axis(logits, indices, np.log(np.maximum(weights, 1e-30)), 1)
    gate_and_up = np.stack(np.split(w1, 2, 1), 2).reshape(w1.shape)
    options = dict(activation_type="swiglu", swiglu_fusion=1, activation_alpha=1.0)
    inputs = self, logits, gate_and_up, None, w2
    return fused("MoE", *inputs, k=indices.shape[1], activation_beta=0.0, **options)
