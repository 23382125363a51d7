"""Casts to and from int8, fp8 and fp4."""

import torch
from kit import HALVES, drop_bits, right, tiles, without_tail, wrong
from quantised_products import unpack

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0


def row_range(x, eps):
    return x.float().abs().amax(1, keepdim=True).clamp(min=eps)


def to_int8(h):
    return h.round().clamp(-127, 127).to(torch.int8)


@right("quantize_int8_rows")
def int8_rows_reciprocal(x, eps):
    scale = row_range(x, eps) * (1 / 127)
    return to_int8(x.float() * scale.reciprocal()), scale


@right("quantize_int8_rows")
def int8_rows_tiled(x, eps):
    top = torch.stack([row_range(x[:, t], eps) for t in tiles(x.shape[1])]).amax(0)
    return to_int8(x.float() * (127 / top)), top / 127


@right("quantize_int8_rows")
def int8_rows_normalise_first(x, eps):
    top = row_range(x, eps)
    return to_int8(x.float() / top * 127), top / 127


@wrong("quantize_int8_rows", "truncates the codes instead of rounding them")
def int8_rows_truncated(x, eps):
    scale = row_range(x, eps) / 127
    return to_int8((x.float() / scale).trunc()), scale


@wrong("quantize_int8_rows", "rounds by adding 0.5 and truncating, which fails below zero")
def int8_rows_adds_half(x, eps):
    scale = row_range(x, eps) / 127
    return to_int8((x.float() / scale + 0.5).trunc()), scale


@wrong("quantize_int8_rows", "leaves the last partial tile out of the maximum")
def int8_rows_lost_tail(x, eps):
    scale = row_range(x[:, : without_tail(x.shape[1])], eps) / 127
    return to_int8(x.float() / scale), scale


@wrong("quantize_int8_rows", "rounds the quotient to 16 bits first", dtypes=HALVES)
def int8_rows_narrow_quotient(x, eps):
    scale = row_range(x, eps) / 127
    return to_int8((x.float() / scale).to(x.dtype)), scale


def saturate(h):
    return h.clamp(-FP8_MAX, FP8_MAX)


@right("quantize_fp8")
def fp8_cast_reciprocal(x, scale):
    return saturate(x.float() * scale.reciprocal()).to(FP8)


@right("quantize_fp8")
def fp8_cast_tiled(x, scale):
    codes = torch.empty(x.shape, dtype=FP8)
    for t in tiles(x.shape[1]):
        codes[:, t] = saturate(x[:, t].float() / scale).to(FP8)
    return codes


@wrong("quantize_fp8", "saturates at 240, the limit of another fp8 format")
def fp8_cast_low_limit(x, scale):
    return (x.float() / scale).clamp(-240, 240).to(FP8)


@wrong("quantize_fp8", "truncates instead of rounding")
def fp8_cast_truncated(x, scale):
    return drop_bits(saturate(x.float() / scale), 20).to(FP8)


@wrong("quantize_fp8", "flushes subnormal codes to zero")
def fp8_cast_flushed(x, scale):
    h = saturate(x.float() / scale)
    return torch.where(h.abs() < 2**-6, 0.0, h).to(FP8)


@wrong("quantize_fp8", "rounds to bf16 first")
def fp8_cast_rounds_twice(x, scale):
    return saturate(x.float() / scale).bfloat16().to(FP8)


@right("quantize_fp8_rows")
def fp8_rows_multiply(x, eps):
    top = row_range(x, eps)
    return saturate(x.float() * (FP8_MAX / top)).to(FP8), top * (1 / FP8_MAX)


@wrong("quantize_fp8_rows", "takes the row's maximum without the absolute value")
def fp8_rows_signed_maximum(x, eps):
    scale = x.float().amax(1, keepdim=True).clamp(min=eps) / FP8_MAX
    return fp8_cast_reciprocal(x, scale), scale


@right("quantize_fp8_groups")
def fp8_groups_as_rows(x, group_size, eps):
    codes, scale = fp8_rows_multiply(x.reshape(-1, group_size), eps)
    return codes.reshape(x.shape), scale.reshape(len(x), -1)


@wrong("quantize_fp8_groups", "stores the scales by columns")
def fp8_groups_transposed_scales(x, group_size, eps):
    codes, scale = fp8_groups_as_rows(x, group_size, eps)
    return codes, scale.T.reshape(scale.shape)


def expand_mxfp4(x, scale, has_subnormals):
    codes = unpack(x)
    exponent, fraction = (codes >> 1) & 3, 0.5 * (codes & 1)
    sizes = torch.ldexp(1 + fraction, exponent - 1)
    sizes = torch.where(exponent == 0, fraction, sizes) if has_subnormals else sizes
    factors = (scale.int() << 23).view(torch.float32).repeat_interleave(32, 1)
    return (torch.where(codes >= 8, -sizes, sizes) * factors).bfloat16()


@right("dequantize_mxfp4")
def mxfp4_from_bits(x, scale):
    return expand_mxfp4(x, scale, has_subnormals=True)


@wrong("dequantize_mxfp4", "gives the subnormal codes a leading 1")
def mxfp4_no_subnormals(x, scale):
    return expand_mxfp4(x, scale, has_subnormals=False)


@right("fake_quantize")
def fake_quantize_reciprocal(x, scale, zero_point, quant_min, quant_max):
    steps = (x.float() * (1 / scale)).round().clamp(quant_min - zero_point, quant_max - zero_point)
    return (steps * scale).to(x.dtype)


@wrong("fake_quantize", "clamps before it adds the zero point")
def fake_quantize_early_clamp(x, scale, zero_point, quant_min, quant_max):
    return fake_quantize_reciprocal(x, scale, 0, quant_min, quant_max)
