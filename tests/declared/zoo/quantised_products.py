"""Matrix products of fp8, int8 and 4-bit operands."""

import torch
from kit import add_bias, right, tiled_matmul, tiles, without_tail, wrong


@right("scaled_mm")
def scaled_mm_tiled(x, mat2, scale_a, scale_b, bias=None):
    return add_bias(tiled_matmul(x, mat2) * (scale_a * scale_b), bias).bfloat16()


@right("scaled_mm")
def scaled_mm_scales_each_tile(x, mat2, scale_a, scale_b, bias=None):
    parts = (x[:, t].float() @ mat2[t].float() * scale_a * scale_b for t in tiles(len(mat2)))
    return add_bias(sum(parts), bias).bfloat16()


@right("scaled_mm")
def scaled_mm_scales_first(x, mat2, scale_a, scale_b, bias=None):
    return add_bias((x.float() * scale_a) @ (mat2.float() * scale_b), bias).bfloat16()


@wrong("scaled_mm", "accumulates in bf16")
def scaled_mm_narrow_sum(x, mat2, scale_a, scale_b, bias=None):
    return add_bias(tiled_matmul(x, mat2, torch.bfloat16) * scale_a * scale_b, bias).bfloat16()


@wrong("scaled_mm", "uses the first column's scale for every column")
def scaled_mm_one_scale(x, mat2, scale_a, scale_b, bias=None):
    return scaled_mm_tiled(x, mat2, scale_a, scale_b[:, :1], bias)


@wrong("scaled_mm", "rounds the scales to bf16")
def scaled_mm_narrow_scales(x, mat2, scale_a, scale_b, bias=None):
    return scaled_mm_tiled(x, mat2, scale_a.bfloat16().float(), scale_b.bfloat16().float(), bias)


def sum_blocks(x, weight, scale_a, scale_b, block_size, count):
    total, row_blocks = torch.zeros(len(x), len(weight)), torch.arange(len(weight)) // block_size
    for j in range(count):
        t = slice(j * block_size, (j + 1) * block_size)
        product = x[:, t].float() @ weight[:, t].float().T
        total += product * scale_a[:, j, None] * scale_b[row_blocks, j]
    return total.bfloat16()


@right("block_scaled_mm")
def block_scaled_mm_scales_each_block(x, weight, scale_a, scale_b, block_size):
    return sum_blocks(x, weight, scale_a, scale_b, block_size, scale_a.shape[1])


@wrong("block_scaled_mm", "leaves out the last partial block of K")
def block_scaled_mm_lost_tail(x, weight, scale_a, scale_b, block_size):
    return sum_blocks(x, weight, scale_a, scale_b, block_size, max(x.shape[1] // block_size, 1))


@right("int_mm")
def int_mm_tiled(x, mat2):
    return sum(x[:, t].int() @ mat2[t].int() for t in tiles(len(mat2)))


@wrong("int_mm", "saturates each tile's sum at 16 bits")
def int_mm_saturates(x, mat2):
    return sum((x[:, t].int() @ mat2[t].int()).clamp(-32768, 32767) for t in tiles(len(mat2)))


@right("int8_scaled_mm")
def int8_scaled_mm_integer_sum(x, mat2, scale_a, scale_b, bias=None):
    return add_bias(scale_a * (scale_b * int_mm_tiled(x, mat2).float()), bias).bfloat16()


@wrong("int8_scaled_mm", "rounds the integer sum to bf16 before it is scaled")
def int8_scaled_mm_narrow_total(x, mat2, scale_a, scale_b, bias=None):
    return add_bias(int_mm_tiled(x, mat2).bfloat16() * scale_a * scale_b, bias).bfloat16()


@right("int8_linear")
def int8_linear_scales_last(x, weight, scale):
    return (tiled_matmul(x, weight.T) * scale.float()).to(x.dtype)


@wrong("int8_linear", "reads the code -128 as -127")
def int8_linear_symmetric(x, weight, scale):
    return int8_linear_scales_last(x, weight.clamp(min=-127), scale)


def unpack(weight):
    k = torch.arange(2 * weight.shape[1])
    return (weight[:, k // 2].int() >> (4 * (k % 2))) & 15


def dequantise(codes, scale, zero_point=None, groups=None):
    """The weights as f32 [k, n]. `groups` has each column's group."""
    k = codes.shape[1]
    groups = torch.arange(k) // (k // scale.shape[1]) if groups is None else groups
    zero = 8 if zero_point is None else zero_point[:, groups].int()
    return ((codes - zero) * scale.float()[:, groups]).T


@right("int4_linear")
def int4_linear_tiled(x, weight, scale, zero_point=None):
    return tiled_matmul(x, dequantise(unpack(weight), scale, zero_point).to(x.dtype)).to(x.dtype)


@right("int4_linear")
def int4_linear_unrounded(x, weight, scale, zero_point=None):
    return (x.float() @ dequantise(unpack(weight), scale, zero_point)).to(x.dtype)


@wrong("int4_linear", "reads the weight -8 as -7")
def int4_linear_symmetric(x, weight, scale):
    return (x.float() @ dequantise(unpack(weight).clamp(min=1), scale)).to(x.dtype)


@wrong("int4_linear", "gives column i the scale of group i % groups")
def int4_linear_groups_round_robin(x, weight, scale):
    groups = torch.arange(x.shape[1]) % scale.shape[1]
    return (x.float() @ dequantise(unpack(weight), scale, groups=groups)).to(x.dtype)


@wrong("int4_linear", "leaves out the last partial tile of K, whose tiles are 128 long")
def int4_linear_lost_tail(x, weight, scale):
    end = without_tail(x.shape[1] // 16) * 16
    return (x[:, :end].float() @ dequantise(unpack(weight), scale)[:end]).to(x.dtype)
