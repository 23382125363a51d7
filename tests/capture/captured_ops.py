"""Declared ops for the tests of captures."""

import assay
import torch


@assay.op("x[*batch, d], weight[d], bias[d]?, eps: float = 1e-6 -> out[*batch, d]")
def layer_norm(x, weight, bias, eps):
    h = x.float() - x.float().mean(-1, keepdim=True)
    h = h * torch.rsqrt(h.square().mean(-1, keepdim=True) + eps) * weight.float()
    return (h if bias is None else h + bias.float()).to(x.dtype)


@assay.op("a[m, k], b[k, n] -> out[m, n]")
def product(a, b):
    return (a.float() @ b.float()).to(a.dtype)


@assay.op("q[b, h, s, d], k[b, h, s, d], v[b, h, s, d], is_causal: bool -> out[b, h, s, d]")
def attention(q, k, v, is_causal):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)


@assay.op(
    """x[m, groups*size], target: i32 index(groups*size, -100)[m], starts: offsets(m)[b+1],
    scale: f32 positive[1], cos: range(-1, 1)[m], p: probabilities[m, 2], keep: bool[m],
    q: i8[m], order: index(m)[m], total[m]!, way: str in ("up", "down") = "up" -> out[m]""",
    make={"order": lambda m: torch.randperm(m)},
)
def everything(x, target, starts, scale, cos, p, keep, q, order, total, way):
    total.add_(1)
    return x[order, 0].clone()
