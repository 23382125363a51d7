"""Convolution and pooling"""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import wide

STEPS = "stride: int = 1 in (2,), padding: int = 0 in (1, 2)"
OPTIONS = f"bias[groups*co]?, {STEPS}, dilation: int = 1 in (2,), groups: int = 1 in (2, 3)"
WINDOW = (
    "kernel_size: int in (2, 3, 5), stride: int in (2, 1, 3), padding: int = 0 in (1, 2),"
    " ceil_mode: bool = False"
)
POOL_LIMITS = "2*padding <= kernel_size and kernel_size <= min(h, w) + 2*padding"


def convolved(size: str, taps: str) -> str:
    return f"({size} + 2*padding - dilation*({taps} - 1) - 1)//stride + 1"


def fits(size: str, taps: str) -> str:
    return f"{taps} <= 7 and dilation*({taps} - 1) < {size} + 2*padding"


def pooled(size: str) -> str:
    """With ceil_mode, a last window counts only if it starts before the padding."""
    reach = f"{size} + 2*padding - kernel_size + ceil_mode*(stride - 1)"
    return f"min({reach}, {size} + padding - 1)//stride + 1"


@op(
    f"self[n, groups*ci, s], weight[groups*co, ci, k], {OPTIONS}"
    f" -> out[n, groups*co, {convolved('s', 'k')}]",
    where=fits("s", "k"),
    bench=[dict(n=1, ci=512, co=512, s=3000, k=3, stride=2, padding=1)],
)
def conv1d(
    self: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int,
    padding: int,
    dilation: int,
    groups: int,
) -> Tensor:
    """A 1-D convolution."""
    out = F.conv1d(wide(self), wide(weight), wide(bias), stride, padding, dilation, groups)
    return out.to(self.dtype)


@op(
    f"self[n, groups*ci, h, w], weight[groups*co, ci, kh, kw], {OPTIONS}"
    f" -> out[n, groups*co, {convolved('h', 'kh')}, {convolved('w', 'kw')}]",
    where=f"{fits('h', 'kh')} and {fits('w', 'kw')}",
    bench=[
        dict(n=8, ci=64, co=64, h=56, w=56, kh=3, kw=3, padding=1, bias=None),
        dict(n=8, ci=1024, co=256, h=14, w=14, kh=1, kw=1, bias=None),
    ],
)
def conv2d(
    self: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int,
    padding: int,
    dilation: int,
    groups: int,
) -> Tensor:
    """A 2-D convolution. Each option is one number for both dims."""
    out = F.conv2d(wide(self), wide(weight), wide(bias), stride, padding, dilation, groups)
    return out.to(self.dtype)


@op(
    f"self[n, c, h, w], weight[c, 1, k, k], bias[c]?, {STEPS}"
    " -> out[n, c, (h + 2*padding - k)//stride + 1, (w + 2*padding - k)//stride + 1]",
    where="k <= 7 and k <= min(h, w) + 2*padding",
    bench=[dict(n=8, c=144, h=56, w=56, k=3, padding=1, bias=None)],
)
def depthwise_conv2d(
    self: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int
) -> Tensor:
    """`conv2d` with one square filter for each channel."""
    return conv2d(self, weight, bias, stride, padding, 1, len(weight))


@op(
    f"self[n, ci, h, w], weight[ci, co, k, k], bias[co]?, {STEPS}, output_padding: int = 0 in (1,)"
    " -> out[n, co, (h - 1)*stride - 2*padding + k + output_padding,"
    " (w - 1)*stride - 2*padding + k + output_padding]",
    where="k <= 5 and output_padding < stride and 2*padding < (min(h, w) - 1)*stride + k",
    bench=[dict(n=4, ci=256, co=128, h=32, w=32, k=2, stride=2)],
)
def conv_transpose2d(
    self: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int,
    padding: int,
    output_padding: int,
) -> Tensor:
    """A transposed 2-D convolution with a square filter."""
    out = F.conv_transpose2d(wide(self), wide(weight), wide(bias), stride, padding, output_padding)
    return out.to(self.dtype)


@op(
    'self[b, d, s], weight[d, k], bias[d]?, activation: str = "none" in ("silu",) -> out[b, d, s]',
    where="k >= 2 and k <= 4",
    bench=[dict(b=1, d=4096, s=1024, k=4, activation="silu")],
)
def causal_conv1d(self: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    """Mamba's depthwise convolution, in which a position sees itself and the k - 1 before it."""
    padded = F.pad(wide(self), (weight.shape[1] - 1, 0))
    out = conv1d(padded, weight[:, None], bias, 1, 0, 1, len(weight))
    return (F.silu(out) if activation == "silu" else out).to(self.dtype)


@op(
    f"self[n, c, h, w], {WINDOW} -> out[n, c, {pooled('h')}, {pooled('w')}]",
    where=POOL_LIMITS,
    bench=[dict(n=4, c=64, h=112, w=112, kernel_size=3, stride=2, padding=1)],
)
def max_pool2d(
    self: Tensor, kernel_size: int, stride: int, padding: int, ceil_mode: bool
) -> Tensor:
    """The largest element of each square window."""
    out = F.max_pool2d(wide(self), kernel_size, stride, padding, ceil_mode=ceil_mode)
    return out.to(self.dtype)


@op(
    f"self[n, c, h, w], {WINDOW}, count_include_pad: bool = True"
    f" -> out[n, c, {pooled('h')}, {pooled('w')}]",
    where=POOL_LIMITS,
    bench=[dict(n=8, c=128, h=56, w=56, kernel_size=2, stride=2)],
)
def avg_pool2d(
    self: Tensor,
    kernel_size: int,
    stride: int,
    padding: int,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Tensor:
    """The mean of each square window."""
    out = F.avg_pool2d(wide(self), kernel_size, stride, padding, ceil_mode, count_include_pad)
    return out.to(self.dtype)


@op(
    "self[n, c, h, w], output_size: int in (1, 2, 3, 7) -> out[n, c, output_size, output_size]",
    bench=[dict(n=32, c=2048, h=7, w=7, output_size=1)],
)
def adaptive_avg_pool2d(self: Tensor, output_size: int) -> Tensor:
    """The means of a square grid of windows that cover each image."""
    return F.adaptive_avg_pool2d(wide(self), output_size).to(self.dtype)
