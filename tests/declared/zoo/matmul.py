"""Matrix products."""

import torch
from activations import gelu_formula
from assay.catalogue.products import linear
from kit import (
    HALVES,
    HandWritten,
    add_bias,
    as_rows,
    drop_bits,
    right,
    tiled_matmul,
    tiles,
    without_tail,
    wrong,
)


@right("linear")
def linear_torch(x, weight, bias=None):
    return add_bias(torch.einsum("...k,nk->...n", x.float(), weight.float()), bias).to(x.dtype)


@right("linear")
def linear_split_k(x, weight, bias=None):
    parts = [x[..., t].float() @ weight[:, t].float().T for t in tiles(x.shape[-1])]
    return add_bias(torch.stack(parts).sum(0), bias).to(x.dtype)


@right("linear")
def linear_starts_from_bias(x, weight, bias=None):
    rows = as_rows(x)
    total = add_bias(torch.zeros(len(rows), len(weight)), bias)
    for t in tiles(x.shape[-1]):
        total = torch.addmm(total, rows[:, t], weight[:, t].float().T)
    return total.reshape(*x.shape[:-1], -1).to(x.dtype)


@right("linear", allow=("tf32",))
def linear_allowed_tf32(x, weight, bias=None):
    return add_bias(drop_bits(x, 13) @ drop_bits(weight, 13).T, bias).to(x.dtype)


@wrong("linear", "truncates its operands to TF32", dtypes=("f32",))
def linear_tf32(x, weight, bias=None):
    return linear_allowed_tf32(x, weight, bias)


@wrong("linear", "accumulates in 16 bits", dtypes=HALVES)
def linear_narrow_sum(x, weight, bias=None):
    return add_bias(tiled_matmul(x, weight.T, x.dtype), bias).to(x.dtype)


@wrong("linear", "leaves out the last partial tile of K")
def linear_lost_tail(x, weight, bias=None):
    end = without_tail(x.shape[-1])
    return linear(x[..., :end], weight[:, :end], bias)


@wrong("linear", "adds the bias in every split of K")
def linear_bias_in_every_split(x, weight, bias):
    parts = (linear(x[..., t].float(), weight[:, t], bias) for t in tiles(x.shape[-1]))
    return sum(parts).to(x.dtype)


@wrong("linear", "rounds the product before it adds the bias", dtypes=HALVES)
def linear_rounds_twice(x, weight, bias):
    return linear(x, weight, None) + bias


def with_backward(x, weight, bias, dweight_dtype):
    def backward(dy, x, weight, bias):
        dweight = tiled_matmul(as_rows(dy).T, as_rows(x), dweight_dtype)
        return tiled_matmul(dy, weight), dweight, as_rows(dy).sum(0)

    return HandWritten.apply(linear_split_k, backward, x, weight, bias)


@right("linear", grad=True)
def linear_autograd(x, weight, bias):
    return with_backward(x, weight, bias, torch.float32)


@wrong("linear", "accumulates the weight's gradient in 16 bits", grad=True, dtypes=HALVES)
def linear_autograd_narrow_sum(x, weight, bias):
    return with_backward(x, weight, bias, x.dtype)


@right("matmul")
def matmul_tiled(x, other):
    return tiled_matmul(x, other).to(x.dtype)


@wrong("matmul", "stores each split of K in 16 bits", dtypes=HALVES)
def matmul_narrow_splits(x, other):
    return sum(matmul_tiled(x[:, t], other[t]).float() for t in tiles(len(other))).to(x.dtype)


@right("bmm")
def bmm_tiled(x, mat2):
    return tiled_matmul(x, mat2).to(x.dtype)


@wrong("bmm", "uses the first matrix of mat2 for all, unless mat2 is contiguous")
def bmm_lost_batch_stride(x, mat2):
    return bmm_tiled(x, mat2 if mat2.is_contiguous() else mat2[:1])


@right("addmm")
def addmm_epilogue(x, mat1, mat2, beta, alpha):
    return (tiled_matmul(mat1, mat2) * alpha + (beta * x.float() if beta else 0)).to(x.dtype)


@wrong("addmm", "starts its accumulator at beta * self, which alpha then scales too")
def addmm_scales_all(x, mat1, mat2, beta, alpha):
    return ((beta * x.float() + tiled_matmul(mat1, mat2)) * alpha).to(x.dtype)


@right("linear_gelu")
def linear_gelu_epilogue(x, weight, approximate, bias=None):
    return gelu_formula(linear_split_k(x.float(), weight, bias), approximate).to(x.dtype)


@wrong("linear_gelu", "adds the bias after the activation")
def linear_gelu_late_bias(x, weight, bias, approximate):
    return add_bias(linear_gelu_epilogue(x.float(), weight, approximate), bias).to(x.dtype)


def multiply_groups(x, mat2, offsets, matrices):
    out = x.new_zeros(len(x), mat2.shape[2])
    for matrix, start, end in zip(
        matrices, offsets[:-1].tolist(), offsets[1:].tolist(), strict=True
    ):
        if start < end:
            out[start:end] = matmul_tiled(x[start:end], mat2[matrix])
    return out


@right("grouped_mm")
def grouped_mm_tiled(x, mat2, offsets):
    return multiply_groups(x, mat2, offsets, range(len(mat2)))


@wrong("grouped_mm", "does not count empty groups")
def grouped_mm_skips_empty(x, mat2, offsets):
    return multiply_groups(x, mat2, offsets, (offsets.diff() > 0).cumsum(0) - 1)
