"""ONNX Runtime's kernels for standard ONNX ops of the catalogue. Needs `--arrays numpy`."""

from typing import Any

import numpy as np
from onnx_node import Array, filled, run_node


def leaky_relu(self: Array, negative_slope: float) -> Any:
    return run_node("LeakyRelu", [self], alpha=negative_slope)


def elu(self: Array, alpha: float) -> Any:
    return run_node("Elu", [self], alpha=alpha)


def gelu(self: Array, approximate: str) -> Any:
    return run_node("Gelu", [self], approximate=approximate)


def softplus(self: Array) -> Any:
    return run_node("Softplus", [self])


def mish(self: Array) -> Any:
    return run_node("Mish", [self])


def rms_norm(self: Array, weight: Array | None, eps: float) -> Any:
    weight = filled(weight, 1, self.shape[-1], self)
    return run_node("RMSNormalization", [self, weight], constants=[1], epsilon=eps)


def layer_norm(self: Array, weight: Array | None, bias: Array | None, eps: float) -> Any:
    weight = filled(weight, 1, self.shape[-1], self)
    return run_node("LayerNormalization", [self, weight, bias], constants=[1, 2], epsilon=eps)


def channel_norm(op: str, self: Array, weight: Any, bias: Any, *more: Array, **options: Any) -> Any:
    affine = filled(weight, 1, self.shape[1], self), filled(bias, 0, self.shape[1], self)
    return run_node(op, [self, *affine, *more], **options)


def group_norm(num_groups: int, eps: float, **rest: Any) -> Any:
    return channel_norm("GroupNormalization", num_groups=num_groups, epsilon=eps, **rest)


def instance_norm(self: Array, weight: Array | None, bias: Array | None, eps: float) -> Any:
    return channel_norm("InstanceNormalization", self, weight, bias, epsilon=eps)


def batch_norm(
    self: Array,
    running_mean: Array,
    running_var: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
) -> Any:
    statistics = running_mean, running_var
    return channel_norm("BatchNormalization", self, weight, bias, *statistics, epsilon=eps)


def cross_entropy(self: Array, target: Array, weight: Array | None, reduction: str) -> Any:
    inputs = [self, target] if weight is None else [self, target, weight]
    return run_node("SoftmaxCrossEntropyLoss", inputs, ignore_index=-100, reduction=reduction)


def matmul(self: Array, other: Array) -> Any:
    return run_node("MatMul", [self, other], constants=[1])


def bmm(self: Array, mat2: Array) -> Any:
    return run_node("MatMul", [self, mat2])


def addmm(self: Array, mat1: Array, mat2: Array, beta: float, alpha: float) -> Any:
    return run_node("Gemm", [mat1, mat2, self], constants=[1], alpha=alpha, beta=beta)


def int_mm(self: Array, mat2: Array) -> Any:
    return run_node("MatMulInteger", [self, mat2], constants=[1])


def convolve(
    op: str, self: Array, weight: Array, bias: Any, stride: int, padding: int, **options: Any
) -> Any:
    dims = self.ndim - 2
    options |= dict(strides=[stride] * dims, pads=[padding] * 2 * dims)
    inputs = [self, weight] if bias is None else [self, weight, bias]
    return run_node(op, inputs, constants=range(1, len(inputs)), **options)


def conv2d(self: Array, dilation: int, groups: int, **rest: Any) -> Any:
    return convolve("Conv", self, dilations=[dilation] * (self.ndim - 2), group=groups, **rest)


conv1d = conv2d


def depthwise_conv2d(self: Array, **rest: Any) -> Any:
    return convolve("Conv", self, group=self.shape[1], **rest)


def conv_transpose2d(output_padding: int, **rest: Any) -> Any:
    return convolve("ConvTranspose", output_padding=[output_padding] * 2, **rest)


def pool(op: str, self: Array, kernel_size: int, stride: int, padding: int, **flags: bool) -> Any:
    window = dict(kernel_shape=[kernel_size] * 2, strides=[stride] * 2, pads=[padding] * 4)
    options: dict[str, Any] = window | {name: int(flag) for name, flag in flags.items()}
    return run_node(op, [self], **options)


def max_pool2d(**arguments: Any) -> Any:
    return pool("MaxPool", **arguments)


def avg_pool2d(**arguments: Any) -> Any:
    return pool("AveragePool", **arguments)


def topk(self: Array, k: int, largest: bool) -> Any:
    outputs = ["values", "indices"]
    return run_node("TopK", [self, np.array([k])], outputs=outputs, largest=int(largest))


def argmax(self: Array, dim: int) -> Any:
    return run_node("ArgMax", [self], axis=dim, keepdims=0)


def cumsum(self: Array, dim: int) -> Any:
    return run_node("CumSum", [self, np.array(dim)])


def cumprod(self: Array, dim: int) -> Any:
    return run_node("CumProd", [self, np.array(dim)])


def rope(self: Array, cos: Array, sin: Array, interleaved: bool) -> Any:
    positions = np.tile(np.arange(len(cos)), (len(self), 1))
    return run_node("RotaryEmbedding", [self, cos, sin, positions], interleaved=int(interleaved))


def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None,
    is_causal: bool,
    enable_gqa: bool,
) -> Any:
    return run_node("Attention", [query, key, value, attn_mask], is_causal=int(is_causal))


def attend_with_past(q: Array, k: Array, v: Array, **options: Any) -> Any:
    past = k.shape[2] - q.shape[2]
    inputs = [q, k[:, :, past:], v[:, :, past:], None, k[:, :, :past], v[:, :, :past]]
    return run_node("Attention", inputs, outputs=["y", "keys", "values"], **options)[0]


def attention(q: Array, k: Array, v: Array, scale: float, causal: bool, softcap: float) -> Any:
    return attend_with_past(q, k, v, scale=scale, is_causal=int(causal), softcap=softcap)


def sliding_window_attention(q: Array, k: Array, v: Array, scale: float, window: int) -> Any:
    return attend_with_past(q, k, v, scale=scale, is_causal=1, left_window_size=window - 1)
