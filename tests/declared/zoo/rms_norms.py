"""RMS norm, its gradient, and its variants."""

from functools import partial

import torch
import torch.nn.functional as F
from assay.catalogue.norms import rms_norm, rms_norm_grad
from kit import HALVES, HandWritten, as_rows, right, tiled_sum, truncate, without_tail, wrong


def inverse_rms(h, eps):
    return torch.rsqrt(h.square().mean(-1, keepdim=True) + eps)


@right("rms_norm")
def rms_norm_torch(x, weight, eps):
    return F.rms_norm(x, weight.shape, weight, eps)


@right("rms_norm")
def rms_norm_tiled(x, weight, eps):
    h = x.float()
    rstd = 1 / torch.sqrt(tiled_sum(h * h) * (1 / h.shape[-1]) + eps)
    return (h * (rstd * weight.float())).to(x.dtype)


@right("rms_norm")
def rms_norm_divide(x, weight, eps):
    h = x.float()
    rms = torch.sqrt((h * h).sum(-1, keepdim=True) / h.shape[-1] + eps)
    return (h / rms * weight.float()).to(x.dtype)


@wrong("rms_norm", "adds eps after the square root")
def rms_norm_eps_outside(x, weight, eps):
    h = x.float()
    return (h / (h.square().mean(-1, keepdim=True).sqrt() + eps) * weight.float()).to(x.dtype)


@wrong("rms_norm", "sums the squares in 16 bits", dtypes=HALVES)
def rms_norm_narrow_sum(x, weight, eps):
    h = x.float()
    rstd = torch.rsqrt(tiled_sum(h * h, x.dtype) / h.shape[-1] + eps)
    return (h * rstd * weight.float()).to(x.dtype)


@wrong("rms_norm", "leaves the last partial tile out of the sum")
def rms_norm_lost_tail(x, weight, eps):
    h, d = x.float(), x.shape[-1]
    squares = h[..., : without_tail(d)].square().sum(-1, keepdim=True)
    return (h * torch.rsqrt(squares / d + eps) * weight.float()).to(x.dtype)


@wrong("rms_norm", "truncates the result instead of rounding it", dtypes=HALVES)
def rms_norm_truncated(x, weight, eps):
    return truncate(rms_norm(x.float(), weight, eps), x.dtype)


def tiled_gradients(dy, x, weight, eps, dweight_dtype=torch.float32):
    g, h, d = dy.float(), x.float(), x.shape[-1]
    rstd = torch.rsqrt(tiled_sum(h * h) / d + eps)
    xhat, gw = h * rstd, g * weight.float()
    dx = gw * rstd - xhat * (tiled_sum(gw * xhat) / d * rstd)
    dweight = tiled_sum(as_rows(g * xhat).T, dweight_dtype)[:, 0]
    return dx.to(x.dtype), dweight.to(x.dtype)


@right("rms_norm_grad")
def rms_norm_grad_tiled(dy, x, weight, eps):
    return tiled_gradients(dy, x, weight, eps)


@right("rms_norm_grad")
def rms_norm_grad_factored(dy, x, weight, eps):
    g, h = dy.float(), x.float()
    rstd = inverse_rms(h, eps)
    gw = g * weight.float()
    dx = rstd * (gw - (gw * h).mean(-1, keepdim=True) * rstd * (rstd * h))
    return dx.to(x.dtype), as_rows(g * (h * rstd)).sum(0).to(x.dtype)


@right("rms_norm_grad")
def rms_norm_grad_divide(dy, x, weight, eps):
    g, h = as_rows(dy), as_rows(x)
    rms = torch.sqrt(h.square().mean(-1, keepdim=True) + eps)
    xhat, gw = h / rms, g * weight.float()
    dx = (gw - xhat * (gw * xhat).mean(-1, keepdim=True)) / rms
    return dx.reshape(x.shape).to(x.dtype), torch.einsum("md,md->d", g, xhat).to(x.dtype)


@wrong("rms_norm_grad", "treats the RMS as a constant in dx")
def rms_norm_grad_missing_term(dy, x, weight, eps):
    dx = dy.float() * weight.float() * inverse_rms(x.float(), eps)
    return dx.to(x.dtype), rms_norm_grad(dy, x, weight, eps)[1]


@wrong("rms_norm_grad", "sums dweight in 16 bits", dtypes=HALVES)
def rms_norm_grad_narrow_dweight(dy, x, weight, eps):
    return tiled_gradients(dy, x, weight, eps, x.dtype)


@wrong("rms_norm_grad", "leaves the last partial tile of rows out of dweight")
def rms_norm_grad_lost_rows(dy, x, weight, eps):
    g, h = as_rows(dy), as_rows(x)
    dweight = (g * (h * inverse_rms(h, eps)))[: without_tail(len(h))].sum(0)
    return rms_norm_grad(dy, x, weight, eps)[0], dweight.to(x.dtype)


@wrong("rms_norm_grad", "recomputes the RMS with an eps of 1e-12")
def rms_norm_grad_fixed_eps(dy, x, weight, eps):
    return rms_norm_grad(dy, x, weight, 1e-12)


def with_backward(backward, x, weight, eps):
    forward = partial(rms_norm_tiled, eps=eps)
    return HandWritten.apply(forward, partial(backward, eps=eps), x, weight)


@right("rms_norm", grad=True)
def rms_norm_autograd_tiled(x, weight, eps):
    return with_backward(rms_norm_grad_tiled, x, weight, eps)


@right("rms_norm", grad=True)
def rms_norm_autograd_factored(x, weight, eps):
    return with_backward(rms_norm_grad_factored, x, weight, eps)


@wrong("rms_norm", "treats the RMS as a constant in dx", grad=True)
def rms_norm_autograd_missing_term(x, weight, eps):
    return with_backward(rms_norm_grad_missing_term, x, weight, eps)


@wrong("rms_norm", "sums dweight in 16 bits", grad=True, dtypes=HALVES)
def rms_norm_autograd_narrow_dweight(x, weight, eps):
    return with_backward(rms_norm_grad_narrow_dweight, x, weight, eps)


@right("fused_add_rms_norm")
def fused_add_rms_norm_two_steps(x, residual, weight, eps):
    x.copy_(rms_norm_divide(residual.add_(x), weight, eps))


@right("fused_add_rms_norm")
def fused_add_rms_norm_torch(x, residual, weight, eps):
    x.copy_(rms_norm_torch(residual.add_(x), weight, eps))


@right("fused_add_rms_norm")
def fused_add_rms_norm_fused(x, residual, weight, eps):
    # The reference permits a rounding of the sum, but does not demand one.
    total = x.float() + residual.float()
    residual.copy_(total)
    x.copy_(rms_norm_tiled(total, weight, eps))


@wrong("fused_add_rms_norm", "does not store the residual's last partial tile")
def fused_add_rms_norm_lost_store(x, residual, weight, eps):
    total, end = x + residual, without_tail(x.shape[1])
    residual[:, :end] = total[:, :end]
    x.copy_(rms_norm(total, weight, eps))


@wrong("fused_add_rms_norm", "stores a truncated residual", dtypes=HALVES)
def fused_add_rms_norm_truncated(x, residual, weight, eps):
    total = x.float() + residual.float()
    residual.copy_(truncate(total, x.dtype))
    x.copy_(rms_norm(total, weight, eps))


@wrong("fused_add_rms_norm", "adds eps to the sum of squares instead of their mean")
def fused_add_rms_norm_eps_in_sum(x, residual, weight, eps):
    x.copy_(rms_norm(residual.add_(x), weight, eps / x.shape[1]))


@wrong("fused_add_rms_norm", "updates a copy of a residual that is not contiguous")
def fused_add_rms_norm_updates_copy(x, residual, weight, eps):
    x.copy_(rms_norm(residual.contiguous().add_(x), weight, eps))


@right("rms_norm")
def rms_norm_without_weight(x, eps):
    return rms_norm_tiled(x, torch.ones(()), eps)


@right("llama_rms_norm")
def llama_rms_norm_two_roundings(x, weight, eps):
    return rms_norm_without_weight(x, eps) * weight


@wrong("llama_rms_norm", "squares in f16, which overflows and underflows", dtypes=("f16",))
def llama_rms_norm_narrow_squares(x, weight, eps):
    rstd = torch.rsqrt((x * x).float().mean(-1, keepdim=True) + eps)
    return (x.float() * rstd).to(x.dtype) * weight


@right("gemma_rms_norm")
def gemma_rms_norm_tiled(x, weight, eps):
    return rms_norm_tiled(x, weight.float() + 1, eps)


@wrong("gemma_rms_norm", "adds 1 to the weight in 16 bits", dtypes=HALVES)
def gemma_rms_norm_narrow_weight(x, weight, eps):
    return rms_norm_tiled(x, weight + 1, eps)


@right("add_rms_norm")
def add_rms_norm_three_steps(x, residual, weight, eps):
    return llama_rms_norm_two_roundings(x + residual, weight, eps), x + residual


@wrong("add_rms_norm", "takes the RMS before the residual is added")
def add_rms_norm_early_rms(x, residual, weight, eps):
    total = x + residual
    return (total.float() * inverse_rms(x.float(), eps) * weight.float()).to(x.dtype), total


@right("gated_rms_norm")
def gated_rms_norm_sigmoid(x, gate, weight, eps):
    g = gate.float()
    return (rms_norm_divide(x.float(), weight, eps) * g * torch.sigmoid(g)).to(x.dtype)


@wrong("gated_rms_norm", "applies the gate before the norm")
def gated_rms_norm_early_gate(x, gate, weight, eps):
    return rms_norm(x.float() * F.silu(gate.float()), weight, eps).to(x.dtype)


@right("normalize")
def normalize_reciprocal(x, eps):
    h = x.float()
    return (h * (1 / tiled_sum(h * h).sqrt().clamp(min=eps))).to(x.dtype)


@wrong("normalize", "adds eps under the square root")
def normalize_eps_inside(x, eps):
    h = x.float()
    return (h * torch.rsqrt(tiled_sum(h * h) + eps)).to(x.dtype)
