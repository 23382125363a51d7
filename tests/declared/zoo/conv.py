"""A 2-D convolution with a square filter."""

import itertools

import assay
import torch
import torch.nn.functional as F
from kit import HALVES, accumulate, add_bias, right, tiles, without_tail, wrong


def finish(total, bias, dtype):
    return add_bias(total, None if bias is None else bias[:, None, None]).to(dtype)


@assay.op(
    "x[n, ci, h, w], weight[co, ci, k, k], bias[co]?, stride: int in (1, 2), pad: int in (0, 1, 2)"
    " -> out[n, co, (h + 2*pad - k)//stride + 1, (w + 2*pad - k)//stride + 1]",
    where="k <= 4 and k <= h + 2*pad and k <= w + 2*pad",
    bench=[dict(n=2, ci=32, co=32, h=32, w=32, k=3)],
)
def conv2d(x, weight, bias, stride, pad):
    bias = None if bias is None else bias.float()
    return F.conv2d(x.float(), weight.float(), bias, stride, pad).to(x.dtype)


def windows(x, k, stride, pad):
    """The input under the filter, as [n, ci, out height, out width, k, k]."""
    return F.pad(x.float(), (pad,) * 4).unfold(2, k, stride).unfold(3, k, stride)


def sum_taps(x, weight, stride, pad, dtype):
    k = weight.shape[-1]
    patches, taps = windows(x, k, stride, pad), weight.float()
    terms = (
        torch.einsum("nchw,oc->nohw", patches[..., i, j], taps[..., i, j])
        for i, j in itertools.product(range(k), repeat=2)
    )
    return accumulate(terms, dtype)


@right("conv2d")
def conv2d_im2col(x, weight, bias, stride, pad):
    columns = windows(x, weight.shape[-1], stride, pad).permute(0, 2, 3, 1, 4, 5).flatten(3)
    return finish((columns @ weight.float().flatten(1).T).permute(0, 3, 1, 2), bias, x.dtype)


@right("conv2d")
def conv2d_by_taps(x, weight, bias, stride, pad):
    return finish(sum_taps(x, weight, stride, pad, torch.float32), bias, x.dtype)


@right("conv2d")
def conv2d_split_channels(x, weight, bias, stride, pad):
    parts = (conv2d(x[:, t].float(), weight[:, t], None, stride, pad) for t in tiles(x.shape[1]))
    return finish(accumulate(parts), bias, x.dtype)


@wrong("conv2d", "accumulates the taps in 16 bits", dtypes=HALVES)
def conv2d_narrow_sum(x, weight, bias, stride, pad):
    return finish(sum_taps(x, weight, stride, pad, x.dtype), bias, x.dtype)


@wrong("conv2d", "swaps the filter's rows and columns")
def conv2d_transposed_filter(x, weight, bias, stride, pad):
    return conv2d(x, weight.mT, bias, stride, pad)


@wrong("conv2d", "pads with the nearest element instead of zero")
def conv2d_clamped_edges(x, weight, bias, stride, pad):
    return conv2d(F.pad(x, (pad,) * 4, mode="replicate"), weight, bias, stride, 0)


@wrong("conv2d", "leaves out the last partial tile of input channels")
def conv2d_lost_channels(x, weight, bias, stride, pad):
    end = without_tail(x.shape[1])
    return conv2d(x[:, :end], weight[:, :end], bias, stride, pad)
