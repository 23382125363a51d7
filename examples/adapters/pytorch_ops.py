"""PyTorch's own CPU kernels for the catalogue, in the case's dtype. All take `--grad`."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def relu(self: Tensor) -> Tensor:
    return F.relu(self)


def leaky_relu(self: Tensor, negative_slope: float) -> Tensor:
    return F.leaky_relu(self, negative_slope)


def elu(self: Tensor, alpha: float) -> Tensor:
    return F.elu(self, alpha)


def gelu(self: Tensor, approximate: str) -> Tensor:
    return F.gelu(self, approximate=approximate)


def silu(self: Tensor) -> Tensor:
    return F.silu(self)


def softplus(self: Tensor, beta: float, threshold: float) -> Tensor:
    return F.softplus(self, beta, threshold)


def mish(self: Tensor) -> Tensor:
    return F.mish(self)


def glu(self: Tensor) -> Tensor:
    return F.glu(self)


def rms_norm(self: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    return F.rms_norm(self, self.shape[-1:], weight, eps)


def layer_norm(self: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    return F.layer_norm(self, self.shape[-1:], weight, bias, eps)


def group_norm(self: Tensor, num_groups: int, **rest: Any) -> Tensor:
    return F.group_norm(self, num_groups, **rest)


def instance_norm(self: Tensor, **rest: Any) -> Tensor:
    return F.instance_norm(self, **rest)


def batch_norm(self: Tensor, **rest: Any) -> Tensor:
    return F.batch_norm(self, **rest)


def batch_norm_training(self: Tensor, **rest: Any) -> Tensor:
    return F.batch_norm(self, None, None, training=True, **rest)


def normalize(self: Tensor, eps: float) -> Tensor:
    return F.normalize(self, dim=-1, eps=eps)


def embedding(self: Tensor, weight: Tensor) -> Tensor:
    return F.embedding(self, weight)


def cross_entropy(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    label_smoothing: float,
    reduction: str = "none",
) -> Tensor:
    options: dict[str, Any] = dict(ignore_index=ignore_index, label_smoothing=label_smoothing)
    return F.cross_entropy(self, target, weight, reduction=reduction, **options)


cross_entropy_rows = cross_entropy


def fused_linear_cross_entropy(
    self: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None,
    ignore_index: int,
    reduction: str,
) -> Tensor:
    return F.linear_cross_entropy(
        self,
        weight,
        target,
        linear_bias=bias,
        reduction=reduction,
        ignore_index=ignore_index,
        options=torch.nn.LinearCrossEntropyOptions(),  # This selects the chunked kernel.
    )


def soft_cross_entropy(self: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(self, target, reduction="none")


def nll_loss(self: Tensor, **rest: Any) -> Tensor:
    return F.nll_loss(self, **rest)


def kl_div(self: Tensor, **rest: Any) -> Tensor:
    return F.kl_div(self, **rest)


def binary_cross_entropy_with_logits(self: Tensor, **rest: Any) -> Tensor:
    return F.binary_cross_entropy_with_logits(self, **rest)


def mse_loss(self: Tensor, **rest: Any) -> Tensor:
    return F.mse_loss(self, **rest)


def huber_loss(self: Tensor, **rest: Any) -> Tensor:
    return F.huber_loss(self, **rest)


def topk(self: Tensor, k: int, dim: int, largest: bool) -> Any:
    return torch.topk(self, k, dim, largest)


def cumsum(self: Tensor, dim: int) -> Tensor:
    return torch.cumsum(self, dim)


def cumprod(self: Tensor, dim: int) -> Tensor:
    return torch.cumprod(self, dim)


def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    return torch.logcumsumexp(self, dim)


def segment_sum(self: Tensor, offsets: Tensor) -> Tensor:
    return torch.segment_reduce(self, "sum", offsets=offsets)


def fake_quantize(self: Tensor, **rest: Any) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(self, **rest)


def matmul(self: Tensor, other: Tensor) -> Tensor:
    return torch.matmul(self, other)


def bmm(self: Tensor, mat2: Tensor) -> Tensor:
    return torch.bmm(self, mat2)


def addmm(self: Tensor, **rest: Any) -> Tensor:
    return torch.addmm(self, **rest)


def linear(self: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return F.linear(self, weight, bias)


def padded(x: Tensor) -> Tensor:
    """A copy with zeros added, in rows that start on multiples of 16 bytes."""
    return F.pad(x, (0, 8 - x.shape[-1] % 8)).contiguous()


def grouped_mm(self: Tensor, mat2: Tensor, offsets: Tensor) -> Tensor:
    # The kernel refuses other strides, those of the result's gradient too.
    ends = offsets[1:].clone(memory_format=torch.contiguous_format)
    out = F.grouped_mm(padded(self), padded(padded(mat2.mT).mT), offs=ends)
    return out[:, : mat2.shape[2]]


def conv1d(self: Tensor, **rest: Any) -> Tensor:
    return F.conv1d(self, **rest)


def conv2d(self: Tensor, **rest: Any) -> Tensor:
    return F.conv2d(self, **rest)


def depthwise_conv2d(self: Tensor, **rest: Any) -> Tensor:
    return F.conv2d(self, groups=self.shape[1], **rest)


def conv_transpose2d(self: Tensor, **rest: Any) -> Tensor:
    return F.conv_transpose2d(self, **rest)


def causal_conv1d(self: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    channels, taps = weight.shape
    out = F.conv1d(self, weight[:, None], bias, padding=taps - 1, groups=channels)
    return out[..., : self.shape[2]]


def max_pool2d(self: Tensor, **rest: Any) -> Any:
    return F.max_pool2d(self, **rest)


def avg_pool2d(self: Tensor, **rest: Any) -> Tensor:
    return F.avg_pool2d(self, **rest)


def adaptive_avg_pool2d(self: Tensor, output_size: int) -> Tensor:
    return F.adaptive_avg_pool2d(self, output_size)


def scaled_dot_product_attention(**arguments: Any) -> Tensor:
    return F.scaled_dot_product_attention(**arguments)


def visible(q: Tensor, k: Tensor, window: int | None = None) -> Tensor:
    """A causal mask in which the last query stands at the last key."""
    earlier = k.shape[2] - q.shape[2]
    mask = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril(earlier)
    return mask if window is None else mask.triu(earlier - window + 1)


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    mask = visible(q, k) if causal else None
    return F.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)


def sliding_window_attention(q: Tensor, k: Tensor, v: Tensor, scale: float, window: int) -> Tensor:
    mask = visible(q, k, window)
    return F.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)


def with_channels_last(kernel: Any) -> Any:
    @functools.wraps(kernel)
    def run(self: Tensor, *options: Any, **rest: Any) -> Any:
        return kernel(self.movedim(1, -1).contiguous().movedim(-1, 1), *options, **rest)

    return staticmethod(run)


class channels_last:
    """This layout has kernels of its own, and the fuzzer seldom draws it."""

    group_norm = with_channels_last(group_norm)
    batch_norm = with_channels_last(batch_norm)
    batch_norm_training = with_channels_last(batch_norm_training)
    conv2d = with_channels_last(conv2d)
    depthwise_conv2d = with_channels_last(depthwise_conv2d)
    conv_transpose2d = with_channels_last(conv_transpose2d)
    max_pool2d = with_channels_last(max_pool2d)
    avg_pool2d = with_channels_last(avg_pool2d)
    adaptive_avg_pool2d = with_channels_last(adaptive_avg_pool2d)
