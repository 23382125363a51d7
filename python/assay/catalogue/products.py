"""Matrix products"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import add_bias, may_round, nibbles, wide

LLAMA = [dict(m=256, k=2048, n=2048), dict(m=1, k=2048, n=2048)]
LAYERS = [dict(batch=[256], k=2048, n=2048, bias=None), dict(batch=[2, 512], k=768, n=3072)]
SCALES = "scale_a: f32 positive[m, 1], scale_b: f32 positive[1, n], bias: bf16[n]?"


@op("self[m, k], other[k, n] -> out[m, n]", bench=LLAMA)
def matmul(self: Tensor, other: Tensor) -> Tensor:
    """The product of two matrices."""
    return (wide(self) @ wide(other)).to(self.dtype)


@op("self[b, m, k], mat2[b, k, n] -> out[b, m, n]", bench=[dict(b=12, m=512, k=64, n=512)])
def bmm(self: Tensor, mat2: Tensor) -> Tensor:
    """A batch of matrix products."""
    return matmul(self, mat2)


@op(
    "self[m, n], mat1[m, k], mat2[k, n], beta: float = 1.0 in (0.0, -0.3),"
    " alpha: float = 1.0 in (0.7,) -> out[m, n]",
    bench=[dict(m=1024, k=3072, n=768)],
)
def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: float, alpha: float) -> Tensor:
    """beta * self + alpha * (mat1 @ mat2)."""
    return torch.addmm(wide(self), wide(mat1), wide(mat2), beta=beta, alpha=alpha).to(self.dtype)


@op("self[*batch, k], weight[n, k], bias[n]? -> out[*batch, n]", bench=LAYERS)
def linear(self: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """self @ weight.T + bias, rounded once."""
    return F.linear(wide(self), wide(weight), wide(bias)).to(self.dtype)


@op(
    'self[*batch, k], weight[n, k], bias[n]?, approximate: str = "none" in ("tanh",)'
    " -> out[*batch, n]",
    bench=LAYERS[1:],
)
def linear_gelu(self: Tensor, weight: Tensor, bias: Tensor | None, approximate: str) -> Tensor:
    """GELU of a linear layer's result, which may be rounded first."""
    return F.gelu(wide(linear(self, weight, bias)), approximate=approximate).to(self.dtype)


@op(
    "self[m, k], mat2[groups, k, n], offsets: i32 offsets(m)[groups+1] -> out[m, n]",
    where="groups <= 256",
    bench=[dict(m=1024, groups=8, k=1024, n=512)],
)
def grouped_mm(self: Tensor, mat2: Tensor, offsets: Tensor) -> Tensor:
    """Multiplies the rows from offsets[i] to offsets[i + 1] by mat2[i]. A group may be empty."""
    groups = torch.split(wide(self), offsets.diff().tolist())
    return torch.cat([rows @ matrix for rows, matrix in zip(groups, wide(mat2))]).to(self.dtype)


@op(f"self: f8e4m3[m, k], mat2: f8e4m3[k, n], {SCALES} -> out: bf16[m, n]", bench=LLAMA)
def scaled_mm(
    self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None
) -> Tensor:
    """An fp8 product, with a scale for each row and each column."""
    return add_bias(self.float() @ mat2.float() * scale_a * scale_b, bias).bfloat16()


@op(
    "self: f8e4m3[m, k], weight: f8e4m3[n, k], scale_a: f32 positive[m, cdiv(k, block_size)],"
    " scale_b: f32 positive[cdiv(n, block_size), cdiv(k, block_size)],"
    " block_size: int = 128 in (32,) -> out: bf16[m, n]",
    bench=[dict(m=128, k=7168, n=576)],
)
def block_scaled_mm(
    self: Tensor, weight: Tensor, scale_a: Tensor, scale_b: Tensor, block_size: int
) -> Tensor:
    """self @ weight.T in fp8, as in DeepSeek-V3. A scale covers block_size elements of a row of
    self, or a square block of the weight."""
    n, k = weight.shape
    a = self.float() * scale_a.repeat_interleave(block_size, 1)[:, :k]
    rows = scale_b.repeat_interleave(block_size, 0)[:n]
    b = weight.float() * rows.repeat_interleave(block_size, 1)[:, :k]
    return (a @ b.T).bfloat16()


@op("self: i8[m, k], mat2: i8[k, n] -> out: i32[m, n]", where="k < 131072", bench=LLAMA)
def int_mm(self: Tensor, mat2: Tensor) -> Tensor:
    """The exact product of two int8 matrices."""
    return torch._int_mm(self, mat2)


@op(f"self: i8[m, k], mat2: i8[k, n], {SCALES} -> out: bf16[m, n]", where="k < 131072", bench=LLAMA)
def int8_scaled_mm(
    self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None
) -> Tensor:
    """An int8 product, with a scale for each row and each column."""
    return scaled_mm(self, mat2, scale_a, scale_b, bias)


@op(
    "self[m, k], weight: i8[n, k], scale: positive[n] -> out[m, n]",
    grad=["self"],
    bench=[dict(m=16, k=2048, n=2048)],
)
def int8_linear(self: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """A linear layer with int8 weights and a scale for each output. The scaled weights may be
    rounded."""
    return linear(self, may_round(weight * wide(scale)[:, None], self), None)


@op(
    "self[m, groups*group_size], weight: u8[n, groups*group_size//2], scale: positive[n, groups],"
    " zero_point: u8 range(0, 15)[n, groups]? -> out[m, n]",
    where="group_size in (16, 32, 64, 128)",
    grad=["self"],
    bench=[dict(m=16, groups=16, group_size=128, n=2048)],
)
def int4_linear(self: Tensor, weight: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
    """A linear layer with two 4-bit codes in a byte, the low one first. A weight is
    (code - zero_point) * scale, and may be rounded. The zero point is 8 by default."""
    codes = nibbles(weight).reshape(*scale.shape, -1).float()
    centred = codes - (8 if zero_point is None else zero_point[..., None])
    return linear(self, may_round(centred * wide(scale)[..., None], self).flatten(1), None)
