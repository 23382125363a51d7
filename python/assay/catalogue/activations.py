"""Activations"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import capped, may_round, wide

UNARY = "self[*batch, d]{} -> out[*batch, d]"
APPROXIMATE = ', approximate: str = "none" in ("tanh",)'
BERT = [dict(batch=[4, 512], d=3072)]
IMAGES = [dict(batch=[8, 64, 112], d=112)]
LLAMA = [dict(batch=[512], d=14336), dict(batch=[8], d=14336)]


@op(UNARY.format(""), bench=IMAGES)
def relu(self: Tensor) -> Tensor:
    """max(self, 0)."""
    return F.relu(self)


@op(UNARY.format(", negative_slope: float = 0.01 in (0.2, 1.5)"), bench=IMAGES)
def leaky_relu(self: Tensor, negative_slope: float) -> Tensor:
    """self where it is positive, and negative_slope * self elsewhere."""
    return F.leaky_relu(wide(self), negative_slope).to(self.dtype)


@op(UNARY.format(""), bench=LLAMA)
def squared_relu(self: Tensor) -> Tensor:
    """The square of max(self, 0)."""
    return F.relu(wide(self)).square().to(self.dtype)


@op(UNARY.format(", alpha: float = 1.0 in (0.3,)"), bench=IMAGES)
def elu(self: Tensor, alpha: float) -> Tensor:
    """self where it is positive, and alpha * (exp(self) - 1) elsewhere."""
    return F.elu(wide(self), alpha).to(self.dtype)


@op(UNARY.format(APPROXIMATE), bench=[*BERT, dict(BERT[0], approximate="tanh")])
def gelu(self: Tensor, approximate: str) -> Tensor:
    """GELU, by erf or by its tanh form."""
    return F.gelu(wide(self), approximate=approximate).to(self.dtype)


@op(UNARY.format(""), bench=[dict(batch=[8, 257], d=4096)])
def quick_gelu(self: Tensor) -> Tensor:
    """self * sigmoid(1.702 * self), as in CLIP."""
    x = wide(self)
    return (x * torch.sigmoid(1.702 * x)).to(self.dtype)


@op(UNARY.format(""), bench=LLAMA)
def silu(self: Tensor) -> Tensor:
    """self * sigmoid(self)."""
    return F.silu(wide(self)).to(self.dtype)


@op(
    UNARY.format(", beta: float = 1.0 in (0.3, 2.0), threshold: float = 20.0 in (5.0,)"), bench=BERT
)
def softplus(self: Tensor, beta: float, threshold: float) -> Tensor:
    """log(1 + exp(beta * self)) / beta, or self where beta * self is above the threshold."""
    return F.softplus(wide(self), beta, threshold).to(self.dtype)


@op(UNARY.format(""), bench=IMAGES)
def mish(self: Tensor) -> Tensor:
    """self * tanh(softplus(self))."""
    return F.mish(wide(self)).to(self.dtype)


@op(UNARY.format(", cap: float in (30.0, 50.0, 1.5)"), bench=[dict(batch=[32], d=256000)])
def softcap(self: Tensor, cap: float) -> Tensor:
    """cap * tanh(self / cap)."""
    return capped(wide(self), cap).to(self.dtype)


@op(
    "self[m, n], noise: f32 range(0, 1)[m, n], p: float = 0.5 in (0.1, 0.25) -> out[m, n]",
    grad=["self"],
    bench=[dict(m=4096, n=1024, p=0.1)],
)
def dropout(self: Tensor, noise: Tensor, p: float) -> Tensor:
    """0 where the given uniform noise is below p, and self / (1 - p) elsewhere."""
    return torch.where(noise >= p, wide(self) / (1 - p), 0.0).to(self.dtype)


@op("gate[*batch, d], up[*batch, d] -> out[*batch, d]", bench=LLAMA)
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """silu(gate) * up. The activation may be rounded before the product."""
    return (may_round(F.silu(wide(gate)), gate) * wide(up)).to(gate.dtype)


@op(
    f"gate[*batch, d], up[*batch, d]{APPROXIMATE} -> out[*batch, d]",
    bench=[dict(batch=[512], d=14336, approximate="tanh")],
)
def geglu(gate: Tensor, up: Tensor, approximate: str) -> Tensor:
    """gelu(gate) * up. The activation may be rounded before the product."""
    return (may_round(gelu(wide(gate), approximate), gate) * wide(up)).to(gate.dtype)


@op("self[*batch, 2*d] -> out[*batch, d]", bench=LLAMA)
def silu_and_mul(self: Tensor) -> Tensor:
    """`swiglu` of one tensor, whose first half is the gate."""
    return swiglu(*self.chunk(2, -1))


@op(
    f"self[*batch, 2*d]{APPROXIMATE} -> out[*batch, d]",
    bench=[dict(batch=[512], d=14336, approximate="tanh")],
)
def gelu_and_mul(self: Tensor, approximate: str) -> Tensor:
    """`geglu` of one tensor, whose first half is the gate."""
    gate, up = self.chunk(2, -1)
    return geglu(gate, up, approximate)


@op(
    "self[*batch, 2*d], alpha: float = 1.702 in (1.0,), limit: float = 7.0 in (2.0,)"
    " -> out[*batch, d]",
    bench=[dict(batch=[1024], d=2880)],
)
def clamped_swiglu(self: Tensor, alpha: float, limit: float) -> Tensor:
    """gate * sigmoid(alpha * gate) * (up + 1), as in gpt-oss. Gate and up alternate in self.
    The gate is first clamped from above, and up from both sides."""
    x = wide(self)
    gate, up = x[..., 0::2].clamp(max=limit), x[..., 1::2].clamp(-limit, limit)
    return (may_round(gate * torch.sigmoid(alpha * gate), self) * (up + 1)).to(self.dtype)


@op("self[*batch, 2*d] -> out[*batch, d]", bench=[dict(batch=[8, 512], d=1024)])
def glu(self: Tensor) -> Tensor:
    """The first half of each row times the sigmoid of its second half."""
    return F.glu(wide(self)).to(self.dtype)
