"""Losses"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..declaration import op
from .common import capped, may_round, nearly_zero, wide

TARGET = "target: index(n, ignore_index)[m]"
IGNORE = "ignore_index: int = -100 in (0, -1)"
REDUCTION = 'reduction: str = "mean" in ("sum",)'
EXTRAS = (
    "label_smoothing: float = 0.0 in (0.1,), softcap: float = 0.0 in (30.0,),"
    " z_loss: float = 0.0 in (1e-4,)"
)
VOCABULARIES = [dict(m=128, n=32000), dict(m=32, n=128256)]
# The worst-case error of one sum over all elements proves nothing past half a million terms.
DISTILLATION = [dict(m=8, n=32000)]
REGRESSION = [dict(batch=[4, 4, 64, 64])]


def class_weights(target: Tensor, weight: Tensor | None, ignore_index: int) -> Tensor:
    """Each row's share of a mean, which is 0 if it is ignored."""
    counts = target != ignore_index
    return counts if weight is None else torch.where(counts, weight[target * counts], 0.0)


def reduced(losses: Tensor, shares: Tensor, reduction: str) -> Tensor:
    if reduction == "sum":
        return losses.sum()
    # The mean of no rows is NaN in PyTorch and 0 in other libraries, so any result is right.
    return losses.sum() / torch.where((shares != 0).any(), shares.sum(), nearly_zero(losses))


@op(
    f"self[m, n], {TARGET}, weight: positive[n]?, {IGNORE}, {EXTRAS} -> loss[m]",
    where="z_loss == 0 or not weight",
    grad=["self"],
    bench=VOCABULARIES,
)
def cross_entropy_rows(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    label_smoothing: float,
    softcap: float,
    z_loss: float,
) -> Tensor:
    """`cross_entropy` with no reduction. An ignored row gives 0."""
    logits, weight, counts = capped(wide(self), softcap), wide(weight), target != ignore_index
    # Most kernels form the logsumexp first. Its bound also admits a log_softmax.
    lse = logits.logsumexp(1)
    losses = lse - logits.gather(1, (target * counts)[:, None])[:, 0]
    if weight is not None:
        losses = losses * class_weights(target, weight, ignore_index)
    if label_smoothing:
        weight = torch.ones_like(logits[0]) if weight is None else weight
        uniform = (lse * weight.sum() - (logits * weight).sum(1)) / len(weight)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    if z_loss:
        losses = losses + z_loss * lse.square()
    return torch.where(counts, losses, 0.0).to(self.dtype)


@op(
    f"self[m, n], {TARGET}, weight: positive[n]?, {IGNORE}, {REDUCTION}, {EXTRAS} -> loss[]",
    where="z_loss == 0 or not weight",
    grad=["self"],
    bench=VOCABULARIES,
)
def cross_entropy(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float,
    z_loss: float,
) -> Tensor:
    """PyTorch's cross-entropy of logits and class indices. A softcap other than 0 caps the logits
    first, and each row gains z_loss times its squared logsumexp."""
    losses = cross_entropy_rows(
        wide(self), target, weight, ignore_index, label_smoothing, softcap, z_loss
    )
    shares = class_weights(target, wide(weight), ignore_index)
    return reduced(losses, shares, reduction).to(self.dtype)


@op(
    f"self[m, d], weight[n, d], {TARGET}, bias[n]?, {IGNORE}, {REDUCTION}, {EXTRAS} -> loss[]",
    bench=[dict(m=64, d=288, n=32000, bias=None)],
)
def fused_linear_cross_entropy(
    self: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float,
    z_loss: float,
) -> Tensor:
    """`cross_entropy` of a linear layer's logits, which may be rounded before and after the
    bias."""
    logits = may_round(wide(self) @ wide(weight).T, self)
    if bias is not None:
        logits = may_round(logits + wide(bias), self)
    loss = cross_entropy(
        logits, target, None, ignore_index, reduction, label_smoothing, softcap, z_loss
    )
    return loss.to(self.dtype)


@op("self[m, n], target: probabilities[m, n] -> loss[m]", grad=["self"], bench=VOCABULARIES)
def soft_cross_entropy(self: Tensor, target: Tensor) -> Tensor:
    """Each row's cross-entropy of logits and target probabilities."""
    logits = wide(self)
    return (wide(target) * (logits.logsumexp(1, keepdim=True) - logits)).sum(1).to(self.dtype)


@op(
    f"self[m, n], {TARGET}, weight: positive[n]?, {IGNORE}, {REDUCTION} -> loss[]",
    grad=["self"],
    bench=VOCABULARIES,
)
def nll_loss(
    self: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor:
    """The negative log-probability of each row's target, reduced."""
    weight = wide(weight)
    losses = F.nll_loss(wide(self), target, weight, ignore_index=ignore_index, reduction="none")
    return reduced(losses, class_weights(target, weight, ignore_index), reduction).to(self.dtype)


@op(
    "self[m, n], target: probabilities[m, n],"
    ' reduction: str = "mean" in ("batchmean", "sum"), log_target: bool = False -> loss[]',
    grad=["self"],
    bench=[dict(DISTILLATION[0], reduction="batchmean")],
)
def kl_div(self: Tensor, target: Tensor, reduction: str, log_target: bool) -> Tensor:
    """The Kullback-Leibler divergence, the sum of target * (log(target) - self). self holds
    logarithms, and so does target if log_target."""
    total = F.kl_div(wide(self), wide(target), reduction="sum", log_target=log_target)
    count = {"sum": 1, "batchmean": len(self), "mean": self.numel()}[reduction]
    return (total / count).to(self.dtype)


@op(
    "self: range(-16, 0)[m, n], target: range(-16, 0)[m, n], beta: float = 0.5 in (0.1, 0.9)"
    " -> loss[]",
    grad=["self"],
    bench=DISTILLATION,
)
def jsd(self: Tensor, target: Tensor, beta: float) -> Tensor:
    """The Jensen-Shannon divergence of two sets of log-probabilities, as a mean over rows.
    The target has the share beta of the mixture."""
    log_q, log_p = wide(self), wide(target)
    q, p = (1 - beta) * log_q.exp(), beta * log_p.exp()
    terms = p * log_p + q * log_q - (p + q) * (p + q).log()
    return (terms.sum() / len(self)).to(self.dtype)


@op(
    "self: probabilities[m, n], target: probabilities[m, n],"
    ' reduction: str = "batchmean" in ("mean", "sum") -> loss[]',
    grad=["self"],
    bench=DISTILLATION,
)
def tvd(self: Tensor, target: Tensor, reduction: str) -> Tensor:
    """The total variation distance: half the sum of the absolute differences."""
    count = {"sum": 1, "batchmean": len(self), "mean": self.numel()}[reduction]
    return (0.5 * (wide(self) - wide(target)).abs().sum() / count).to(self.dtype)


@op(
    "self[m, n], target: range(0, 1)[m, n], weight: positive[m, n]?,"
    f" {REDUCTION}, pos_weight: positive[n]? -> loss[]",
    grad=["self"],
    bench=[dict(m=256, n=1000, weight=None, pos_weight=None)],
)
def binary_cross_entropy_with_logits(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: str, pos_weight: Tensor | None
) -> Tensor:
    """The cross-entropy of sigmoid(self) and the target, reduced."""
    loss = F.binary_cross_entropy_with_logits(
        wide(self), wide(target), wide(weight), reduction=reduction, pos_weight=wide(pos_weight)
    )
    return loss.to(self.dtype)


@op(f"self[*batch], target[*batch], {REDUCTION} -> loss[]", grad=["self"], bench=REGRESSION)
def mse_loss(self: Tensor, target: Tensor, reduction: str) -> Tensor:
    """The squared differences, reduced."""
    return F.mse_loss(wide(self), wide(target), reduction=reduction).to(self.dtype)


@op(
    f"self[*batch], target[*batch], {REDUCTION}, delta: float = 1.0 in (0.1, 2.5) -> loss[]",
    grad=["self"],
    bench=REGRESSION,
)
def huber_loss(self: Tensor, target: Tensor, reduction: str, delta: float) -> Tensor:
    """Half the squared differences up to delta, and linear beyond it, reduced."""
    return F.huber_loss(wide(self), wide(target), reduction, delta).to(self.dtype)
