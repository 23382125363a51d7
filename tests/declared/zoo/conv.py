"""Convolution and pooling."""

import itertools
import math

import torch
import torch.nn.functional as F
from kit import HALVES, accumulate, add_bias, right, tiles, without_tail, wrong


def finish(total, bias, dtype):
    return add_bias(total, None if bias is None else bias[:, None, None]).to(dtype)


def conv2d(x, weight, bias, stride, padding):
    return finish(F.conv2d(x.float(), weight.float(), None, stride, padding), bias, x.dtype)


def windows(x, weight, stride, padding):
    """The input under the filter, as [n, ci, out height, out width, kh, kw]."""
    kh, kw = weight.shape[2:]
    return F.pad(x.float(), (padding,) * 4).unfold(2, kh, stride).unfold(3, kw, stride)


def sum_taps(x, weight, stride, padding, dtype):
    patches, taps = windows(x, weight, stride, padding), weight.float()
    terms = (
        torch.einsum("nchw,oc->nohw", patches[..., i, j], taps[..., i, j])
        for i, j in itertools.product(*map(range, weight.shape[2:]))
    )
    return accumulate(terms, dtype)


@right("conv2d")
def conv2d_im2col(x, weight, bias, stride, padding):
    columns = windows(x, weight, stride, padding).permute(0, 2, 3, 1, 4, 5).flatten(3)
    return finish((columns @ weight.float().flatten(1).T).permute(0, 3, 1, 2), bias, x.dtype)


@right("conv2d")
def conv2d_by_taps(x, weight, bias, stride, padding):
    return finish(sum_taps(x, weight, stride, padding, torch.float32), bias, x.dtype)


@right("conv2d")
def conv2d_split_channels(x, weight, bias, stride, padding):
    parts = (
        conv2d(x[:, t].float(), weight[:, t], None, stride, padding) for t in tiles(x.shape[1])
    )
    return finish(accumulate(parts), bias, x.dtype)


@wrong("conv2d", "accumulates the taps in 16 bits", dtypes=HALVES)
def conv2d_narrow_sum(x, weight, bias, stride, padding):
    return finish(sum_taps(x, weight, stride, padding, x.dtype), bias, x.dtype)


@wrong("conv2d", "reads the filter by columns")
def conv2d_transposed_filter(x, weight, bias, stride, padding):
    return conv2d(x, weight.mT.reshape(weight.shape), bias, stride, padding)


@wrong("conv2d", "pads with the nearest element instead of zero")
def conv2d_clamped_edges(x, weight, bias, stride, padding):
    return conv2d(F.pad(x, (padding,) * 4, mode="replicate"), weight, bias, stride, 0)


@wrong("conv2d", "leaves out the last partial tile of input channels")
def conv2d_lost_channels(x, weight, bias, stride, padding):
    end = without_tail(x.shape[1])
    return conv2d(x[:, :end], weight[:, :end], bias, stride, padding)


def by_columns(x, weight, bias, stride, padding, dilation, groups):
    """im2col, and one product for each group. The options are pairs."""
    reach = dilation[0] * (weight.shape[2] - 1)
    height = len(range(reach, x.shape[2] + 2 * padding[0], stride[0]))
    columns = F.unfold(x.float(), weight.shape[2:], dilation, padding, stride)
    filters = weight.float().reshape(groups, len(weight) // groups, -1)
    total = filters @ columns.unflatten(1, (groups, -1))
    return finish(total.reshape(len(x), len(weight), height, -1), bias, x.dtype)


@right("conv2d")
def conv2d_all_options(x, weight, stride, padding, dilation, groups, bias=None):
    return by_columns(x, weight, bias, (stride,) * 2, (padding,) * 2, (dilation,) * 2, groups)


@right("conv1d")
def conv1d_im2col(x, weight, stride, padding, dilation, groups, bias=None):
    options = (1, stride), (0, padding), (1, dilation), groups
    return by_columns(x[:, :, None], weight[:, :, None], bias, *options)[:, :, 0]


@wrong("conv1d", "gives every group the first group's bias")
def conv1d_shared_bias(x, weight, bias, groups):
    return conv1d_im2col(x, weight, 1, 0, 1, groups, bias[: len(bias) // groups].repeat(groups))


@right("depthwise_conv2d")
def depthwise_conv2d_windows(x, weight, stride, padding, bias=None):
    terms = windows(x, weight, stride, padding) * weight.float()[:, None]
    return finish(terms.sum(-1).sum(-1), bias, x.dtype)


@wrong("depthwise_conv2d", "flips the filter")
def depthwise_conv2d_flipped(x, weight, stride, padding, bias=None):
    return depthwise_conv2d_windows(x, weight.flip(2, 3), stride, padding, bias)


def scatter_taps(x, weight, stride, padding, output_padding, combine):
    (n, _, h, w), k = x.shape, weight.shape[2]
    sizes = [(size - 1) * stride + k + output_padding for size in (h, w)]
    total = torch.zeros(n, weight.shape[1], *sizes)
    for i, j in itertools.product(range(k), repeat=2):
        term = torch.einsum("nchw,co->nohw", x.float(), weight[..., i, j].float())
        combine(total[..., i::stride, j::stride][..., :h, :w], term)
    return total[..., padding : sizes[0] - padding, padding : sizes[1] - padding]


@right("conv_transpose2d")
def conv_transpose2d_by_taps(x, weight, stride, padding, output_padding, bias=None):
    total = scatter_taps(x, weight, stride, padding, output_padding, torch.Tensor.add_)
    return finish(total, bias, x.dtype)


@wrong("conv_transpose2d", "stores where windows overlap, and does not add")
def conv_transpose2d_overwrites(x, weight, stride, padding, output_padding, bias=None):
    total = scatter_taps(x, weight, stride, padding, output_padding, torch.Tensor.copy_)
    return finish(total, bias, x.dtype)


def sum_delayed(x, weight, bias, activation, delayed):
    k = weight.shape[1]
    total = sum(delayed(x.float(), k - 1 - i) * weight[:, i, None].float() for i in range(k))
    total = add_bias(total, None if bias is None else bias[:, None])
    return (total / (1 + torch.exp(-total)) if activation == "silu" else total).to(x.dtype)


@right("causal_conv1d")
def causal_conv1d_by_taps(x, weight, activation, bias=None):
    return sum_delayed(
        x, weight, bias, activation, lambda h, i: F.pad(h, (i, 0))[..., : h.shape[2]]
    )


@wrong("causal_conv1d", "reads the end of the previous channel before a channel's start")
def causal_conv1d_leaks(x, weight, activation, bias=None):
    def delayed(h, i):
        return F.pad(h.flatten(1), (i, 0))[:, : h[0].numel()].reshape(h.shape)

    return sum_delayed(x, weight, bias, activation, delayed)


def pool_windows(x, k, stride, padding, ceil_mode, fill, overhang):
    """As [n, c, out height, out width, k*k]. `overhang` stands past the padding."""
    h = F.pad(F.pad(x.float(), (padding,) * 4, value=fill), (0, k, 0, k), value=overhang)
    for dim in (2, 3):
        size = x.shape[dim]
        count = (size + 2 * padding - k + (stride - 1 if ceil_mode else 0)) // stride + 1
        count -= (count - 1) * stride >= size + padding
        h = h.unfold(dim, k, stride).narrow(dim, 0, count)
    return h.flatten(4)


@right("max_pool2d")
def max_pool2d_windows(x, kernel_size, stride, padding, ceil_mode):
    h = pool_windows(x, kernel_size, stride, padding, ceil_mode, -torch.inf, -torch.inf)
    return h.amax(4).to(x.dtype)


@wrong("max_pool2d", "pads with zeros")
def max_pool2d_zero_padding(x, kernel_size, stride, padding, ceil_mode):
    return pool_windows(x, kernel_size, stride, padding, ceil_mode, 0, 0).amax(4).to(x.dtype)


def average(x, options, fill, overhang):
    counts = pool_windows(torch.ones_like(x[:1, :1]), *options, fill, overhang).sum(4)
    return (pool_windows(x, *options, 0, 0).sum(4) * (1 / counts)).to(x.dtype)


@right("avg_pool2d")
def avg_pool2d_windows(x, kernel_size, stride, padding, ceil_mode, count_include_pad):
    return average(x, (kernel_size, stride, padding, ceil_mode), float(count_include_pad), 0)


@wrong("avg_pool2d", "counts the part of a last window that hangs past the padding")
def avg_pool2d_counts_overhang(x, kernel_size, stride, padding, ceil_mode):
    return average(x, (kernel_size, stride, padding, ceil_mode), 1, 1)


def adaptive_means(x, count, rounding):
    h = x.float()
    for dim in (2, 3):
        size = h.shape[dim]
        starts = [i * size // count for i in range(count)]
        ends = [rounding((i + 1) * size / count) for i in range(count)]
        parts = [
            h.narrow(dim, a, max(b - a, 1)).mean(dim) for a, b in zip(starts, ends, strict=True)
        ]
        h = torch.stack(parts, dim)
    return h.to(x.dtype)


@right("adaptive_avg_pool2d")
def adaptive_avg_pool2d_separable(x, output_size):
    return adaptive_means(x, output_size, math.ceil)


@wrong("adaptive_avg_pool2d", "rounds the end of a window down")
def adaptive_avg_pool2d_short_windows(x, output_size):
    return adaptive_means(x, output_size, math.floor)
