"""A matrix product with an optional bias."""

import assay
import torch
from kit import (
    HALVES,
    HandWritten,
    add_bias,
    drop_bits,
    right,
    tiled_matmul,
    tiles,
    without_tail,
    wrong,
)


@assay.op("a[m, k], b[k, n], bias[n]? -> out[m, n]", bench=[dict(m=256, k=512, n=256)])
def matmul_bias(a, b, bias):
    return add_bias(a.float() @ b.float(), bias).to(a.dtype)


@right("matmul_bias")
def matmul_bias_torch(a, b, bias):
    return torch.nn.functional.linear(
        a.float(), b.float().T, None if bias is None else bias.float()
    ).to(a.dtype)


@right("matmul_bias")
def matmul_bias_split_k(a, b, bias):
    parts = torch.stack([a[:, t].float() @ b[t].float() for t in tiles(len(b))])
    return add_bias(parts.sum(0), bias).to(a.dtype)


@right("matmul_bias")
def matmul_bias_starts_from_bias(a, b, bias):
    total = add_bias(torch.zeros(len(a), b.shape[1]), bias)
    for t in tiles(len(b)):
        total = torch.addmm(total, a[:, t].float(), b[t].float())
    return total.to(a.dtype)


@right("matmul_bias", allow=("tf32",))
def matmul_bias_allowed_tf32(a, b, bias):
    return add_bias(drop_bits(a, 13) @ drop_bits(b, 13), bias).to(a.dtype)


@wrong("matmul_bias", "truncates its operands to TF32", dtypes=("f32",))
def matmul_bias_tf32(a, b, bias):
    return matmul_bias_allowed_tf32(a, b, bias)


@wrong("matmul_bias", "accumulates in 16 bits", dtypes=HALVES)
def matmul_bias_narrow_sum(a, b, bias):
    return add_bias(tiled_matmul(a, b, a.dtype), bias).to(a.dtype)


@wrong("matmul_bias", "leaves out the last partial tile of K")
def matmul_bias_lost_tail(a, b, bias):
    end = without_tail(len(b))
    return matmul_bias(a[:, :end], b[:end], bias)


@wrong("matmul_bias", "adds the bias in every split of K")
def matmul_bias_in_every_split(a, b, bias):
    return sum(matmul_bias(a[:, t].float(), b[t], bias) for t in tiles(len(b))).to(a.dtype)


@wrong("matmul_bias", "rounds the product before it adds the bias", dtypes=HALVES)
def matmul_bias_rounds_twice(a, b, bias):
    return add_bias(matmul_bias(a, b, None).float(), bias).to(a.dtype)


def with_backward(a, b, bias, db_dtype):
    def backward(dy, a, b, bias):
        return tiled_matmul(dy, b.T), tiled_matmul(a.T, dy, db_dtype), dy.float().sum(0)

    return HandWritten.apply(matmul_bias_split_k, backward, a, b, bias)


@right("matmul_bias", grad=True)
def matmul_bias_autograd(a, b, bias):
    return with_backward(a, b, bias, torch.float32)


@wrong("matmul_bias", "accumulates the gradient of b in 16 bits", grad=True, dtypes=HALVES)
def matmul_bias_autograd_narrow_sum(a, b, bias):
    return with_backward(a, b, bias, a.dtype)
