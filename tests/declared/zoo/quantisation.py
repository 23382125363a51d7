"""Casts to int8 and fp8, and matrix products of quantised operands."""

import assay
import torch
from kit import HALVES, add_bias, drop_bits, right, tiled_matmul, tiles, without_tail, wrong

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0


def row_range(x):
    return x.float().abs().amax(1, keepdim=True).clamp(min=1e-12)


def to_int8(h):
    return h.round().clamp(-127, 127).to(torch.int8)


@assay.op("x[m, n] -> codes: i8[m, n], scale: f32[m, 1]", bench=[dict(m=256, n=4096)])
def int8_rows(x):
    scale = row_range(x) / 127
    return to_int8(x.float() / scale), scale


@right("int8_rows")
def int8_rows_reciprocal(x):
    scale = row_range(x) * (1 / 127)
    return to_int8(x.float() * scale.reciprocal()), scale


@right("int8_rows")
def int8_rows_tiled(x):
    top = torch.stack([row_range(x[:, t]) for t in tiles(x.shape[1])]).amax(0)
    return to_int8(x.float() * (127 / top)), top / 127


@right("int8_rows")
def int8_rows_normalise_first(x):
    top = row_range(x)
    return to_int8(x.float() / top * 127), top / 127


@wrong("int8_rows", "truncates the codes instead of rounding them")
def int8_rows_truncated(x):
    scale = row_range(x) / 127
    return to_int8((x.float() / scale).trunc()), scale


@wrong("int8_rows", "rounds by adding 0.5 and truncating, which fails below zero")
def int8_rows_adds_half(x):
    scale = row_range(x) / 127
    return to_int8((x.float() / scale + 0.5).trunc()), scale


@wrong("int8_rows", "leaves the last partial tile out of the maximum")
def int8_rows_lost_tail(x):
    scale = row_range(x[:, : without_tail(x.shape[1])]) / 127
    return to_int8(x.float() / scale), scale


@wrong("int8_rows", "rounds the quotient to 16 bits first", dtypes=HALVES)
def int8_rows_narrow_quotient(x):
    scale = row_range(x) / 127
    return to_int8((x.float() / scale).to(x.dtype)), scale


def saturate(h):
    return h.clamp(-FP8_MAX, FP8_MAX)


@assay.op("x[m, n], scale: f32 positive[m, 1] -> codes: f8e4m3[m, n]", bench=[dict(m=256, n=4096)])
def fp8_cast(x, scale):
    return saturate(x.float() / scale).to(FP8)


@right("fp8_cast")
def fp8_cast_reciprocal(x, scale):
    return saturate(x.float() * scale.reciprocal()).to(FP8)


@right("fp8_cast")
def fp8_cast_tiled(x, scale):
    codes = torch.empty(x.shape, dtype=FP8)
    for t in tiles(x.shape[1]):
        codes[:, t] = saturate(x[:, t].float() / scale).to(FP8)
    return codes


@wrong("fp8_cast", "saturates at 240, the limit of another fp8 format")
def fp8_cast_low_limit(x, scale):
    return (x.float() / scale).clamp(-240, 240).to(FP8)


@wrong("fp8_cast", "truncates instead of rounding")
def fp8_cast_truncated(x, scale):
    return drop_bits(saturate(x.float() / scale), 20).to(FP8)


@wrong("fp8_cast", "flushes subnormal codes to zero")
def fp8_cast_flushed(x, scale):
    h = saturate(x.float() / scale)
    return torch.where(h.abs() < 2**-6, 0.0, h).to(FP8)


@wrong("fp8_cast", "rounds to bf16 first")
def fp8_cast_rounds_twice(x, scale):
    return saturate(x.float() / scale).bfloat16().to(FP8)


@assay.op(
    "a: f8e4m3[m, k], b: f8e4m3[k, n], a_scale: f32 positive[m, 1], b_scale: f32 positive[1, n],"
    " bias[n] -> out[m, n]",
    bench=[dict(m=256, k=512, n=256)],
)
def fp8_matmul(a, b, a_scale, b_scale, bias):
    return add_bias(a.float() @ b.float() * a_scale * b_scale, bias).to(bias.dtype)


@right("fp8_matmul")
def fp8_matmul_tiled(a, b, a_scale, b_scale, bias):
    return add_bias(tiled_matmul(a, b) * (a_scale * b_scale), bias).to(bias.dtype)


@right("fp8_matmul")
def fp8_matmul_scales_each_tile(a, b, a_scale, b_scale, bias):
    parts = (a[:, t].float() @ b[t].float() * a_scale * b_scale for t in tiles(len(b)))
    return add_bias(sum(parts), bias).to(bias.dtype)


@right("fp8_matmul")
def fp8_matmul_scales_first(a, b, a_scale, b_scale, bias):
    return add_bias((a.float() * a_scale) @ (b.float() * b_scale), bias).to(bias.dtype)


@wrong("fp8_matmul", "accumulates in bf16")
def fp8_matmul_narrow_sum(a, b, a_scale, b_scale, bias):
    return add_bias(tiled_matmul(a, b, torch.bfloat16) * a_scale * b_scale, bias).to(bias.dtype)


@wrong("fp8_matmul", "uses the first column's scale for every column")
def fp8_matmul_one_scale(a, b, a_scale, b_scale, bias):
    return fp8_matmul(a, b, a_scale, b_scale[:, :1], bias)


@wrong("fp8_matmul", "rounds the scales to 16 bits", dtypes=HALVES)
def fp8_matmul_narrow_scales(a, b, a_scale, b_scale, bias):
    return fp8_matmul(a, b, a_scale.to(bias.dtype).float(), b_scale.to(bias.dtype).float(), bias)


def dequantise(codes, scale):
    return codes.float() * scale.float().repeat_interleave(len(codes) // len(scale), 0)


@assay.op(
    "x[m, groups*size], codes: i8 range(-8, 7)[groups*size, n], scale: positive[groups, n]"
    " -> out[m, n]",
    where="pow2(size) and size <= 128",
    bench=[dict(m=16, groups=16, size=64, n=1024)],
)
def int4_matmul(x, codes, scale):
    return (x.float() @ dequantise(codes, scale).to(x.dtype).float()).to(x.dtype)


@right("int4_matmul")
def int4_matmul_tiled(x, codes, scale):
    return tiled_matmul(x, dequantise(codes, scale).to(x.dtype)).to(x.dtype)


@right("int4_matmul")
def int4_matmul_unrounded(x, codes, scale):
    return (x.float() @ dequantise(codes, scale)).to(x.dtype)


@wrong("int4_matmul", "reads the code -8 as -7")
def int4_matmul_symmetric(x, codes, scale):
    return int4_matmul(x, codes.clamp(min=-7), scale)


@wrong("int4_matmul", "gives row i the scale of group i % groups")
def int4_matmul_groups_round_robin(x, codes, scale):
    return int4_matmul(x, codes, scale.repeat(len(codes) // len(scale), 1))


@wrong("int4_matmul", "leaves out the last partial tile of K")
def int4_matmul_lost_tail(x, codes, scale):
    end = without_tail(len(codes))
    return (x[:, :end].float() @ dequantise(codes, scale)[:end]).to(x.dtype)
