"""Cross-entropy against class indices and against probabilities."""

from functools import partial

import assay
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


def reduce(losses, target, mean):
    """The sum or the mean over rows that are not ignored. The mean of no rows is 0."""
    return total(losses, target) / count(target) if mean else total(losses, target)


def online_max_and_sum(h, rescale=True):
    top, exps = torch.full((len(h), 1), -torch.inf), 0.0
    for t in tiles(h.shape[1]):
        new_top = torch.maximum(top, h[:, t].amax(1, keepdim=True))
        if rescale:
            exps = exps * torch.exp(top - new_top)
        top, exps = new_top, exps + torch.exp(h[:, t] - new_top).sum(1, keepdim=True)
    return top, exps


@assay.op(
    "logits[m, n], target: index(n, -100)[m], mean: bool -> loss[]",
    bench=[dict(m=128, n=8192)],
)
def cross_entropy(logits, target, mean):
    losses = -pick(torch.log_softmax(logits.float(), 1), target)
    return reduce(losses, target, mean).to(logits.dtype)


@right("cross_entropy")
def cross_entropy_torch(logits, target, mean):
    loss = F.cross_entropy(logits.float(), target, reduction="sum")
    return (loss / count(target) if mean else loss).to(logits.dtype)


@right("cross_entropy")
def cross_entropy_online(logits, target, mean):
    h = logits.float()
    top, exps = online_max_and_sum(h)
    return reduce(exps.log() - (pick(h, target) - top), target, mean).to(logits.dtype)


@right("cross_entropy", allow=("logsumexp",))
def cross_entropy_logsumexp(logits, target, mean):
    h = logits.float()
    return reduce(h.logsumexp(1, keepdim=True) - pick(h, target), target, mean).to(logits.dtype)


@wrong("cross_entropy", "counts ignored rows in the mean")
def cross_entropy_counts_ignored(logits, target, mean):
    loss = cross_entropy(logits.float(), target, False)
    return (loss / len(target) if mean else loss).to(logits.dtype)


@wrong("cross_entropy", "does not rescale the running sum when the maximum rises")
def cross_entropy_stale_sum(logits, target, mean):
    h = logits.float()
    top, exps = online_max_and_sum(h, rescale=False)
    return reduce(exps.log() - (pick(h, target) - top), target, mean).to(logits.dtype)


@wrong("cross_entropy", "does not subtract the maximum")
def cross_entropy_overflow(logits, target, mean):
    h = logits.float()
    return reduce(h.exp().sum(1, keepdim=True).log() - pick(h, target), target, mean).to(
        logits.dtype
    )


@wrong("cross_entropy", "sums the exponentials in 16 bits", dtypes=HALVES)
def cross_entropy_narrow_sum(logits, target, mean):
    h = logits.float() - logits.float().amax(1, keepdim=True)
    losses = tiled_sum(h.exp(), logits.dtype).log() - pick(h, target)
    return reduce(losses, target, mean).to(logits.dtype)


def with_backward(logits, target, mean, rows):
    """The backward pass gives a gradient to the rows that are true in `rows`."""

    def backward(dy, logits):
        scale = dy.float() / count(target) if mean else dy.float()
        one_hot = torch.arange(logits.shape[1]) == target[:, None]
        dx = (torch.softmax(logits.float(), 1) - one_hot.float()) * scale
        return (torch.where(rows[:, None], dx, 0.0),)

    forward = partial(cross_entropy_online, target=target, mean=mean)
    return HandWritten.apply(forward, backward, logits)


@right("cross_entropy", grad=True)
def cross_entropy_autograd(logits, target, mean):
    return with_backward(logits, target, mean, rows=target != IGNORED)


@wrong("cross_entropy", "gives no gradient to rows of class 0", grad=True)
def cross_entropy_autograd_skips_zero(logits, target, mean):
    return with_backward(logits, target, mean, rows=target > 0)


@wrong("cross_entropy", "gives a gradient to ignored rows", grad=True)
def cross_entropy_autograd_ignores_none(logits, target, mean):
    return with_backward(logits, target, mean, rows=torch.ones_like(target, dtype=torch.bool))


@assay.op("logits[m, n], p: probabilities[m, n] -> loss[m]", bench=[dict(m=128, n=8192)])
def soft_cross_entropy(logits, p):
    return (-(p.float() * torch.log_softmax(logits.float(), 1)).sum(1)).to(logits.dtype)


@right("soft_cross_entropy")
def soft_cross_entropy_torch(logits, p):
    return F.cross_entropy(logits.float(), p.float(), reduction="none").to(logits.dtype)


@right("soft_cross_entropy")
def soft_cross_entropy_online(logits, p):
    h = logits.float()
    top, exps = online_max_and_sum(h)
    return tiled_sum(p.float() * (exps.log() + (top - h)))[:, 0].to(logits.dtype)


@right("soft_cross_entropy", allow=("logsumexp",))
def soft_cross_entropy_logsumexp(logits, p):
    h = logits.float()
    return (p.float() * (h.logsumexp(1, keepdim=True) - h)).sum(1).to(logits.dtype)


@wrong("soft_cross_entropy", "takes the log of the softmax plus 1e-9")
def soft_cross_entropy_guarded_log(logits, p):
    return (-(p.float() * (torch.softmax(logits.float(), 1) + 1e-9).log()).sum(1)).to(logits.dtype)


@wrong("soft_cross_entropy", "leaves the last partial tile out of the loss")
def soft_cross_entropy_lost_tail(logits, p):
    terms = -p.float() * torch.log_softmax(logits.float(), 1)
    return terms[:, : without_tail(p.shape[1])].sum(1).to(logits.dtype)


@wrong("soft_cross_entropy", "rounds the log-probabilities to 16 bits", dtypes=HALVES)
def soft_cross_entropy_narrow_logs(logits, p):
    logs = torch.log_softmax(logits.float(), 1).to(logits.dtype)
    return (-(p.float() * logs.float()).sum(1)).to(logits.dtype)
