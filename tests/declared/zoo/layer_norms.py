"""Layer norm and its gradient."""

from functools import partial

import torch
import torch.nn.functional as F
from assay.catalogue.norms import layer_norm_grad
from kit import HALVES, HandWritten, add_bias, as_rows, right, tiled_sum, tiles, without_tail, wrong


def moments(h):
    mean = h.mean(-1, keepdim=True)
    return mean, (h - mean).square().mean(-1, keepdim=True)


def welford_moments(h):
    """Merges each tile's mean and squared deviations into running ones."""
    mean, squares = 0.0, 0.0
    for t in tiles(h.shape[-1]):
        count = t.stop - t.start
        tile_mean, tile_var = moments(h[..., t])
        delta = tile_mean - mean
        mean = mean + delta * (count / t.stop)
        squares = squares + tile_var * count + delta * (t.start * count / t.stop) * delta
    return mean, squares / h.shape[-1]


def normalise(x, mean, var, weight, bias, eps):
    return add_bias((x.float() - mean) * torch.rsqrt(var + eps) * weight.float(), bias).to(x.dtype)


@right("layer_norm")
def layer_norm_torch(x, weight, bias, eps):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


@right("layer_norm")
def layer_norm_welford(x, weight, bias, eps):
    return normalise(x, *welford_moments(x.float()), weight, bias, eps)


@right("layer_norm")
def layer_norm_tiled(x, weight, bias, eps):
    h, d = x.float(), x.shape[-1]
    centred = h - tiled_sum(h) * (1 / d)
    std = torch.sqrt(tiled_sum(centred * centred) * (1 / d) + eps)
    return add_bias(centred / std * weight.float(), bias).to(x.dtype)


@wrong("layer_norm", "divides the variance by d - 1")
def layer_norm_unbiased(x, weight, bias, eps):
    (mean, var), d = moments(x.float()), x.shape[-1]
    return normalise(x, mean, var * d / max(d - 1, 1), weight, bias, eps)


@wrong("layer_norm", "takes the variance as E[x^2] - E[x]^2, which cancels")
def layer_norm_one_pass(x, weight, bias, eps):
    h = x.float()
    mean = h.mean(-1, keepdim=True)
    var = (h.square().mean(-1, keepdim=True) - mean * mean).clamp(min=0)
    return normalise(x, mean, var, weight, bias, eps)


@wrong("layer_norm", "adds eps after the square root")
def layer_norm_eps_outside(x, weight, bias, eps):
    mean, var = moments(x.float())
    return add_bias((x.float() - mean) / (var.sqrt() + eps) * weight.float(), bias).to(x.dtype)


@wrong("layer_norm", "counts the zeros that pad the last tile in the variance")
def layer_norm_counts_padding(x, weight, bias, eps):
    h, d = x.float(), x.shape[-1]
    mean = h.mean(-1, keepdim=True)
    var = (F.pad(h, (0, -d % 8)) - mean).square().sum(-1, keepdim=True) / d
    return normalise(x, mean, var, weight, bias, eps)


def gradients(dy, x, weight, eps, mean, var):
    g, rstd = dy.float(), torch.rsqrt(var + eps)
    xhat, gw = (x.float() - mean) * rstd, g * weight.float()
    dx = (gw - gw.mean(-1, keepdim=True) - xhat * (gw * xhat).mean(-1, keepdim=True)) * rstd
    return dx.to(x.dtype), as_rows(g * xhat).sum(0).to(x.dtype), as_rows(g).sum(0).to(x.dtype)


@right("layer_norm_grad")
def layer_norm_grad_welford(dy, x, weight, eps):
    return gradients(dy, x, weight, eps, *welford_moments(x.float()))


@right("layer_norm_grad")
def layer_norm_grad_tiled(dy, x, weight, eps):
    g, h, d = as_rows(dy), as_rows(x), x.shape[-1]
    centred = h - tiled_sum(h) / d
    rstd = 1 / torch.sqrt(tiled_sum(centred * centred) / d + eps)
    xhat, gw = centred * rstd, g * weight.float()
    dx = (gw - (xhat * (tiled_sum(xhat * gw) / d) + tiled_sum(gw) / d)) * rstd
    results = dx.reshape(x.shape), tiled_sum((g * xhat).T)[:, 0], tiled_sum(g.T)[:, 0]
    return tuple(result.to(x.dtype) for result in results)


@right("layer_norm_grad")
def layer_norm_grad_row_blocks(dy, x, weight, eps):
    g, h = as_rows(dy), as_rows(x)
    blocks = [layer_norm_grad(g[t], h[t], weight, eps) for t in tiles(len(h))]
    dx, dweight, dbias = zip(*blocks, strict=True)
    results = torch.cat(dx).reshape(x.shape), sum(dweight), sum(dbias)
    return tuple(result.to(x.dtype) for result in results)


@wrong("layer_norm_grad", "treats the mean as a constant in dx")
def layer_norm_grad_missing_term(dy, x, weight, eps):
    mean, var = moments(x.float())
    rstd = torch.rsqrt(var + eps)
    xhat, gw = (x.float() - mean) * rstd, dy.float() * weight.float()
    dx = (gw - xhat * (gw * xhat).mean(-1, keepdim=True)) * rstd
    return dx.to(x.dtype), *layer_norm_grad(dy, x, weight, eps)[1:]


@wrong("layer_norm_grad", "sums dbias in 16 bits", dtypes=HALVES)
def layer_norm_grad_narrow_dbias(dy, x, weight, eps):
    dbias = tiled_sum(as_rows(dy).T, x.dtype)[:, 0]
    return *layer_norm_grad(dy, x, weight, eps)[:2], dbias.to(x.dtype)


@wrong("layer_norm_grad", "keeps the mean in 16 bits", dtypes=HALVES)
def layer_norm_grad_narrow_mean(dy, x, weight, eps):
    mean, var = moments(x.float())
    return gradients(dy, x, weight, eps, mean.to(x.dtype).float(), var)


@wrong("layer_norm_grad", "leaves the last partial tile of rows out of dweight and dbias")
def layer_norm_grad_lost_rows(dy, x, weight, eps):
    g, h = as_rows(dy), as_rows(x)
    end = without_tail(len(h))
    _, dweight, dbias = layer_norm_grad(g[:end], h[:end], weight, eps)
    return layer_norm_grad(dy, x, weight, eps)[0], dweight.to(x.dtype), dbias.to(x.dtype)


def with_backward(backward, x, weight, bias, eps):
    return HandWritten.apply(
        partial(layer_norm_tiled, eps=eps),
        lambda dy, x, weight, bias: backward(dy, x, weight, eps),
        x,
        weight,
        bias,
    )


@right("layer_norm", grad=True)
def layer_norm_autograd_tiled(x, weight, bias, eps):
    return with_backward(layer_norm_grad_tiled, x, weight, bias, eps)


@right("layer_norm", grad=True)
def layer_norm_autograd_welford(x, weight, bias, eps):
    return with_backward(layer_norm_grad_welford, x, weight, bias, eps)


@wrong("layer_norm", "treats the mean as a constant in dx", grad=True)
def layer_norm_autograd_missing_term(x, weight, bias, eps):
    return with_backward(layer_norm_grad_missing_term, x, weight, bias, eps)


@wrong("layer_norm", "sums dbias in 16 bits", grad=True, dtypes=HALVES)
def layer_norm_autograd_narrow_dbias(x, weight, bias, eps):
    return with_backward(layer_norm_grad_narrow_dbias, x, weight, bias, eps)


@right("add_layer_norm")
def add_layer_norm_fused(x, residual, weight, eps, bias=None):
    total = x.float() + residual.float()
    return layer_norm_welford(total, weight, bias, eps).to(x.dtype), total.to(x.dtype)


@wrong("add_layer_norm", "returns the sum after its mean is removed")
def add_layer_norm_centred_residual(x, residual, weight, eps, bias=None):
    total = x.float() + residual.float()
    total -= total.mean(-1, keepdim=True)
    return layer_norm_tiled(total, weight, bias, eps).to(x.dtype), total.to(x.dtype)


@right("dynamic_tanh")
def dynamic_tanh_multiply_add(x, alpha, weight, bias=None):
    return add_bias(weight.float() * torch.tanh(x.float() * alpha.item()), bias).to(x.dtype)


@wrong("dynamic_tanh", "multiplies by alpha in 16 bits", dtypes=HALVES)
def dynamic_tanh_narrow_product(x, alpha, weight, bias=None):
    return add_bias(weight.float() * torch.tanh((x * alpha).float()), bias).to(x.dtype)
