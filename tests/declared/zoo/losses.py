"""Cross-entropy against class indices and against probabilities."""

from functools import partial

import torch
import torch.nn.functional as F
from kit import HALVES, HandWritten, right, tiled_sum, tiles, without_tail, wrong

IGNORED = -100


def pick(h, target):
    return h.gather(1, target.clamp(min=0)[:, None])


def count(target):
    return (target != IGNORED).sum().clamp(min=1)


def total(losses, target):
    return torch.where(target != IGNORED, losses[:, 0], 0.0).sum()


def reduce(losses, target, reduction):
    """The sum or the mean over rows that are not ignored. The mean of no rows is 0."""
    return total(losses, target) / count(target) if reduction == "mean" else total(losses, target)


def online_max_and_sum(h, rescale=True):
    top, exps = torch.full((len(h), 1), -torch.inf), 0.0
    for t in tiles(h.shape[1]):
        new_top = torch.maximum(top, h[:, t].amax(1, keepdim=True))
        if rescale:
            exps = exps * torch.exp(top - new_top)
        top, exps = new_top, exps + torch.exp(h[:, t] - new_top).sum(1, keepdim=True)
    return top, exps


@right("cross_entropy")
def cross_entropy_torch(x, target, reduction):
    loss = F.cross_entropy(x.float(), target, reduction="sum")
    return (loss / count(target) if reduction == "mean" else loss).to(x.dtype)


@right("cross_entropy")
def cross_entropy_online(x, target, reduction):
    h = x.float()
    top, exps = online_max_and_sum(h)
    return reduce(exps.log() - (pick(h, target) - top), target, reduction).to(x.dtype)


@right("cross_entropy")
def cross_entropy_logsumexp(x, target, reduction):
    h = x.float()
    return reduce(h.logsumexp(1, keepdim=True) - pick(h, target), target, reduction).to(x.dtype)


@wrong("cross_entropy", "counts ignored rows in the mean")
def cross_entropy_counts_ignored(x, target, reduction):
    loss = F.cross_entropy(x.float(), target, reduction="sum")
    return (loss / len(target) if reduction == "mean" else loss).to(x.dtype)


@wrong("cross_entropy", "does not rescale the running sum when the maximum rises")
def cross_entropy_stale_sum(x, target, reduction):
    h = x.float()
    top, exps = online_max_and_sum(h, rescale=False)
    return reduce(exps.log() - (pick(h, target) - top), target, reduction).to(x.dtype)


@wrong("cross_entropy", "does not subtract the maximum")
def cross_entropy_overflow(x, target, reduction):
    h = x.float()
    return reduce(h.exp().sum(1, keepdim=True).log() - pick(h, target), target, reduction).to(
        x.dtype
    )


@wrong("cross_entropy", "sums the exponentials in 16 bits", dtypes=HALVES)
def cross_entropy_narrow_sum(x, target, reduction):
    h = x.float() - x.float().amax(1, keepdim=True)
    losses = tiled_sum(h.exp(), x.dtype).log() - pick(h, target)
    return reduce(losses, target, reduction).to(x.dtype)


def with_backward(x, target, reduction, rows):
    """The backward pass gives a gradient to the rows that are true in `rows`."""

    def backward(dy, x):
        scale = dy.float() / count(target) if reduction == "mean" else dy.float()
        one_hot = torch.arange(x.shape[1]) == target[:, None]
        dx = (torch.softmax(x.float(), 1) - one_hot.float()) * scale
        return (torch.where(rows[:, None], dx, 0.0),)

    forward = partial(cross_entropy_online, target=target, reduction=reduction)
    return HandWritten.apply(forward, backward, x)


@right("cross_entropy", grad=True)
def cross_entropy_autograd(x, target, reduction):
    return with_backward(x, target, reduction, rows=target != IGNORED)


@wrong("cross_entropy", "gives no gradient to rows of class 0", grad=True)
def cross_entropy_autograd_skips_zero(x, target, reduction):
    return with_backward(x, target, reduction, rows=target > 0)


@wrong("cross_entropy", "gives a gradient to ignored rows", grad=True)
def cross_entropy_autograd_ignores_none(x, target, reduction):
    return with_backward(x, target, reduction, rows=torch.ones_like(target, dtype=torch.bool))


@right("soft_cross_entropy")
def soft_cross_entropy_torch(x, target):
    return F.cross_entropy(x.float(), target.float(), reduction="none").to(x.dtype)


@right("soft_cross_entropy")
def soft_cross_entropy_online(x, target):
    h = x.float()
    top, exps = online_max_and_sum(h)
    return tiled_sum(target.float() * (exps.log() + (top - h)))[:, 0].to(x.dtype)


@right("soft_cross_entropy")
def soft_cross_entropy_logsumexp(x, target):
    h = x.float()
    return (target.float() * (h.logsumexp(1, keepdim=True) - h)).sum(1).to(x.dtype)


@wrong("soft_cross_entropy", "takes the log of the softmax plus 1e-9")
def soft_cross_entropy_guarded_log(x, target):
    return (-(target.float() * (torch.softmax(x.float(), 1) + 1e-9).log()).sum(1)).to(x.dtype)


@wrong("soft_cross_entropy", "leaves the last partial tile out of the loss")
def soft_cross_entropy_lost_tail(x, target):
    terms = -target.float() * torch.log_softmax(x.float(), 1)
    return terms[:, : without_tail(target.shape[1])].sum(1).to(x.dtype)


@wrong("soft_cross_entropy", "rounds the log-probabilities to 16 bits", dtypes=HALVES)
def soft_cross_entropy_narrow_logs(x, target):
    logs = torch.log_softmax(x.float(), 1).to(x.dtype)
    return (-(target.float() * logs.float()).sum(1)).to(x.dtype)


def row_losses(x, target, weight, ignore_index, label_smoothing, softcap, z_loss, cap_target=True):
    """One pass over the logits gives their maximum, exponentials and weighted sum."""
    h = softcap * torch.tanh(x.float() * (1 / softcap)) if softcap else x.float()
    weight = torch.ones(h.shape[1]) if weight is None else weight.float()
    ignored = target == ignore_index
    classes = target.masked_fill(ignored, 0)
    top, exps = online_max_and_sum(h)
    lse = (top + exps.log())[:, 0]
    losses = (lse - pick(h if cap_target else x.float(), classes)[:, 0]) * weight[classes]
    if label_smoothing:
        share = label_smoothing / len(weight)
        spread = tiled_sum(h * weight * -share)[:, 0] + share * weight.sum() * lse
        losses = losses * (1 - label_smoothing) + spread
    losses = losses + z_loss * lse * lse
    return losses.masked_fill(ignored, 0), weight[classes].masked_fill(ignored, 0)


@right("cross_entropy_rows")
def cross_entropy_rows_online(
    x, target, ignore_index, label_smoothing, softcap, z_loss, weight=None
):
    losses, _ = row_losses(x, target, weight, ignore_index, label_smoothing, softcap, z_loss)
    return losses.to(x.dtype)


@right("cross_entropy_rows")
def cross_entropy_rows_torch(x, target, ignore_index, label_smoothing, weight=None):
    weight = None if weight is None else weight.float()
    options = dict(ignore_index=ignore_index, label_smoothing=label_smoothing, reduction="none")
    return F.cross_entropy(x.float(), target, weight, **options).to(x.dtype)


@wrong("cross_entropy_rows", "does not cap the target's logit")
def cross_entropy_rows_uncapped_target(x, target, softcap):
    return row_losses(x, target, None, IGNORED, 0, softcap, 0, cap_target=False)[0].to(x.dtype)


@wrong("cross_entropy_rows", "ignores negative targets, whatever ignore_index is")
def cross_entropy_rows_ignores_negatives(x, target, ignore_index):
    return cross_entropy_rows_torch(x, target.clamp(min=-1).where(target >= 0, IGNORED), IGNORED, 0)


@right("cross_entropy")
def cross_entropy_all_options(
    x, target, ignore_index, reduction, label_smoothing, softcap, z_loss, weight=None
):
    losses, shares = row_losses(x, target, weight, ignore_index, label_smoothing, softcap, z_loss)
    divisor = shares.sum() if reduction == "mean" and shares.any() else 1
    return (losses / divisor).sum().to(x.dtype)


@wrong("cross_entropy", "divides a weighted mean by the number of rows")
def cross_entropy_unweighted_divisor(x, target, weight):
    return (row_losses(x, target, weight, IGNORED, 0, 0, 0)[0].sum() / count(target)).to(x.dtype)


def chunk_losses(x, weight, target, bias, *options):
    """The sum of the losses and the number of rows that count, for each chunk of rows."""
    for t in tiles(len(x)):
        logits = (x[t].float() @ weight.float().T).to(x.dtype)
        losses, shares = row_losses(
            logits if bias is None else logits + bias, target[t], None, *options
        )
        yield torch.stack((losses.sum(), shares.sum()))


@right("fused_linear_cross_entropy")
def fused_linear_cross_entropy_chunked(
    x, weight, target, ignore_index, reduction, label_smoothing, softcap, z_loss, bias=None
):
    options = ignore_index, label_smoothing, softcap, z_loss
    loss, rows = sum(chunk_losses(x, weight, target, bias, *options))
    return (loss / rows if reduction == "mean" else loss).to(x.dtype)


@wrong("fused_linear_cross_entropy", "takes the mean of the chunks' means")
def fused_linear_cross_entropy_mean_of_means(x, weight, target):
    chunks = chunk_losses(x, weight, target, None, IGNORED, 0, 0, 0)
    return torch.stack([loss / rows.clamp(min=1) for loss, rows in chunks]).mean().to(x.dtype)


def weighted_picks(x, target, weight, ignore_index):
    kept = target != ignore_index
    shares = torch.ones(int(kept.sum())) if weight is None else weight.float()[target[kept]]
    return -pick(x.float()[kept], target[kept])[:, 0] * shares, shares


@right("nll_loss")
def nll_loss_kept_rows(x, target, ignore_index, reduction, weight=None):
    losses, shares = weighted_picks(x, target, weight, ignore_index)
    return (losses.sum() * (1 / shares.sum() if reduction == "mean" else 1)).to(x.dtype)


@wrong("nll_loss", "counts ignored rows in the mean")
def nll_loss_counts_ignored(x, target, ignore_index):
    return (weighted_picks(x, target, None, ignore_index)[0].sum() / len(x)).to(x.dtype)
