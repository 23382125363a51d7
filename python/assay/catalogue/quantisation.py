"""Quantisation"""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaration import op
from .common import nibbles, wide

FP8_MAX = 448.0
EPS = "eps: float = 1e-10 in (1e-4,)"
TOKENS = [dict(m=1024, n=4096), dict(m=8, n=8192)]


def row_scale(x: Tensor, top: float, eps: float) -> Tensor:
    return wide(x).abs().amax(-1, keepdim=True).clamp(min=eps) / top


@op(f"self[m, n], {EPS} -> codes: i8[m, n], scale: f32[m, 1]", bench=TOKENS)
def quantize_int8_rows(self: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Rounds self / scale to the nearest int8. A row's scale is max(|row|, eps) / 127."""
    scale = row_scale(self, 127, eps)
    return (wide(self) / scale).round().clamp(-127, 127).to(torch.int8), scale.float()


@op("self[m, n], scale: f32 positive[1] -> codes: f8e4m3[m, n]", bench=TOKENS)
def quantize_fp8(self: Tensor, scale: Tensor) -> Tensor:
    """Rounds self / scale to fp8, and saturates at 448."""
    return (wide(self) / scale).clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)


@op(f"self[m, n], {EPS} -> codes: f8e4m3[m, n], scale: f32[m, 1]", bench=TOKENS)
def quantize_fp8_rows(self: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """`quantize_fp8` with the scale max(|row|, eps) / 448 for each row."""
    scale = row_scale(self, FP8_MAX, eps)
    return quantize_fp8(self, scale), scale.float()


@op(
    f"self[m, groups*group_size], group_size: int = 128 in (32,), {EPS}"
    " -> codes: f8e4m3[m, groups*group_size], scale: f32[m, groups]",
    bench=[dict(m=512, groups=56)],
)
def quantize_fp8_groups(self: Tensor, group_size: int, eps: float) -> tuple[Tensor, Tensor]:
    """`quantize_fp8_rows` with a scale for each group_size elements of a row."""
    codes, scale = quantize_fp8_rows(self.reshape(len(self), -1, group_size), eps)
    return codes.flatten(1), scale[..., 0]


@op(
    "self: u8[m, 16*blocks], scale: u8 range(97, 157)[m, blocks] -> out: bf16[m, 32*blocks]",
    bench=[dict(m=2880, blocks=90)],
)
def dequantize_mxfp4(self: Tensor, scale: Tensor) -> Tensor:
    """Expands two E2M1 codes from each byte, the low one first. Each block of 32 is multiplied
    by 2 ** (scale - 127)."""
    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=self.device)
    values = torch.cat((sizes, -sizes))[nibbles(self).long()].reshape(*scale.shape, 32)
    return (values * torch.exp2(scale.float() - 127)[..., None]).flatten(1).bfloat16()


@op(
    "self[*batch, d], scale: float in (0.1, 0.0625, 3.0), zero_point: int = 0 in (3,),"
    " quant_min: int = -128 in (0,), quant_max: int = 127 in (15,) -> out[*batch, d]",
    bench=[dict(batch=[1024], d=4096)],
)
def fake_quantize(
    self: Tensor, scale: float, zero_point: int, quant_min: int, quant_max: int
) -> Tensor:
    """Quantises to integers and back. The gradient passes where nothing was clamped."""
    x = wide(self)
    codes = (x.detach() / scale).round() + zero_point
    kept = codes.clamp(quant_min, quant_max)
    passed = torch.where((codes >= quant_min) & (codes <= quant_max), x - x.detach(), 0.0)
    return ((kept - zero_point) * scale + passed).to(self.dtype)
