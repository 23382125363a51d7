"""Losses that compare two tensors element by element."""

import torch
from activations import stable_softplus
from kit import HALVES, as_rows, right, tiled_sum, without_tail, wrong


def reduce(terms, reduction, x):
    """Sums each row tile by tile, and then the rows."""
    rows = as_rows(torch.atleast_1d(terms))
    count = {"sum": 1, "mean": rows.numel(), "batchmean": len(rows)}[reduction]
    return (tiled_sum(rows) * (1 / count)).sum().to(x.dtype)


@right("kl_div")
def kl_div_factored(x, target, reduction, log_target):
    t = target.float()
    p, log_p = (t.exp(), t) if log_target else (t, torch.where(t > 0, t, 1).log())
    return reduce(p * (log_p - x.float()), reduction, x)


@wrong("kl_div", "takes 0 * log(0), which is NaN")
def kl_div_unguarded(x, target, reduction):
    return reduce(target.float() * (target.float().log() - x.float()), reduction, x)


def mixture_terms(x, target, beta, share):
    log_q, log_p = x.float(), target.float()
    log_m = torch.log(share * log_p.exp() + (1 - share) * log_q.exp())
    return beta * log_p.exp() * (log_p - log_m) + (1 - beta) * log_q.exp() * (log_q - log_m)


@right("jsd")
def jsd_two_divergences(x, target, beta):
    return reduce(mixture_terms(x, target, beta, beta), "batchmean", x)


@wrong("jsd", "always mixes equal shares")
def jsd_equal_mixture(x, target, beta):
    return reduce(mixture_terms(x, target, beta, 0.5), "batchmean", x)


@right("tvd")
def tvd_tiled(x, target, reduction):
    return reduce(0.5 * (x.float() - target.float()).abs(), reduction, x)


@wrong("tvd", "leaves out the last partial tile")
def tvd_lost_tail(x, target, reduction):
    kept = torch.arange(x.shape[1]) < without_tail(x.shape[1])
    return tvd_tiled(x * kept, target * kept, reduction)


@right("binary_cross_entropy_with_logits")
def binary_cross_entropy_two_terms(x, target, reduction, weight=None, pos_weight=None):
    h, t = x.float(), target.float()
    positive = t if pos_weight is None else t * pos_weight.float()
    terms = positive * stable_softplus(-h) + (1 - t) * stable_softplus(h)
    return reduce(terms if weight is None else terms * weight.float(), reduction, x)


@wrong("binary_cross_entropy_with_logits", "forms the sigmoid first, which saturates")
def binary_cross_entropy_from_sigmoid(x, target, reduction):
    p, t = torch.sigmoid(x.float()).clamp(1e-7, 1 - 1e-7), target.float()
    return reduce(-t * p.log() - (1 - t) * (1 - p).log(), reduction, x)


@right("mse_loss")
def mse_loss_tiled(x, target, reduction):
    error = x.float() - target.float()
    return reduce(error * error, reduction, x)


@wrong("mse_loss", "subtracts and squares in 16 bits", dtypes=HALVES)
def mse_loss_narrow(x, target, reduction):
    return reduce((x - target).square(), reduction, x)


@right("huber_loss")
def huber_loss_branchless(x, target, reduction, delta):
    size = (x.float() - target.float()).abs()
    inner = size.clamp(max=delta)
    return reduce(inner * (size - 0.5 * inner), reduction, x)


@wrong("huber_loss", "is smooth L1, which differs by the factor delta")
def huber_loss_smooth_l1(x, target, reduction, delta):
    return (huber_loss_branchless(x.float(), target, reduction, delta) / delta).to(x.dtype)
