"""Top-k, sorting and sampling. Any of several equal elements is a right answer."""

import math

import torch
import torch.nn.functional as F
from kit import right, tiles, without_tail, wrong


@right("topk")
def top_k_first_of_ties(x, k):
    values, indices = x.sort(dim=1, descending=True, stable=True)
    return values[:, :k], indices[:, :k]


@right("topk")
def top_k_last_of_ties(x, k):
    values, indices = top_k_first_of_ties(x.flip(1), k)
    return values, x.shape[1] - 1 - indices


@right("topk")
def top_k_two_stages(x, k):
    best = [x[:, t].topk(min(k, t.stop - t.start), 1).indices + t.start for t in tiles(x.shape[1])]
    candidates = torch.cat(best, 1)
    values, places = x.gather(1, candidates).topk(k, 1)
    return values, candidates.gather(1, places)


@wrong("topk", "repeats one index for equal values")
def top_k_repeats_index(x, k):
    values = x.topk(k, 1).values
    return values, (x[:, None] == values[..., None]).byte().argmax(2)


@wrong("topk", "compares in bf16", dtypes=("f32", "f16"))
def top_k_narrow_keys(x, k):
    indices = x.bfloat16().topk(k, 1).indices
    return x.gather(1, indices), indices


@wrong("topk", "skips the last partial tile")
def top_k_lost_tail(x, k):
    return x[:, : max(k, without_tail(x.shape[1]))].topk(k, 1)


@wrong("topk", "compares the bits as integers, which reverses the order of negative numbers")
def top_k_integer_keys(x, k):
    indices = x.float().contiguous().view(torch.int32).topk(k, 1).indices
    return x.gather(1, indices), indices


def running_argmax(x, start):
    top, best = torch.full((len(x),), start), torch.zeros(len(x), dtype=torch.int64)
    for t in tiles(x.shape[1]):
        values, indices = x[:, t].float().max(1)
        best = torch.where(values >= top, indices + t.start, best)
        top = torch.maximum(top, values)
    return best


@right("argmax")
def row_argmax_tiled(x):
    return running_argmax(x, -torch.inf)


@right("argmax")
def row_argmax_last_of_ties(x):
    return x.shape[1] - 1 - x.flip(1).argmax(1)


@right("argmax")
def row_argmax_top_one(x):
    return x.topk(1, 1).indices[:, 0]


@wrong("argmax", "starts the running maximum at zero")
def row_argmax_from_zero(x):
    return running_argmax(x, 0.0)


@wrong("argmax", "compares in bf16", dtypes=("f32", "f16"))
def row_argmax_narrow_keys(x):
    return x.bfloat16().argmax(1)


@wrong("argmax", "adds up the indices of equal maxima")
def row_argmax_sums_ties(x):
    return ((x == x.amax(1, keepdim=True)) * torch.arange(x.shape[1])).sum(1)


@wrong("argmax", "skips the last partial tile")
def row_argmax_lost_tail(x):
    return x[:, : without_tail(x.shape[1])].argmax(1)


@right("topk")
def top_k_either_end(x, k, largest):
    indices = top_k_last_of_ties(x if largest else -x, k)[1]
    return x.gather(1, indices), indices


@right("sort")
def sort_by_top_k(x, descending):
    return top_k_either_end(x, x.shape[1], descending)


@wrong("sort", "pads a row with zeros to a whole number of tiles")
def sort_padded(x, descending):
    n = x.shape[1]
    values, indices = F.pad(x, (0, -n % 8)).sort(descending=descending)
    return values[:, :n], indices[:, :n]


@right("top_k_filter")
def top_k_filter_by_sorting(x, k):
    return torch.where(x >= x.sort().values[:, -k, None], x, -torch.inf)


@wrong("top_k_filter", "keeps exactly k, and so drops ties")
def top_k_filter_drops_ties(x, k):
    values, indices = x.topk(k)
    return torch.full_like(x, -torch.inf).scatter(1, indices, values)


def drop_ranks(x, order, dropped):
    return x.masked_fill(dropped.gather(1, order.argsort()), -torch.inf)


@right("top_p_filter")
def top_p_filter_ascending(x, p):
    ranked, order = x.float().sort()
    dropped = ranked.softmax(1).cumsum(1) <= 1 - p
    dropped[:, -1] = False
    return drop_ranks(x, order, dropped)


@right("top_p_filter")
def top_p_filter_keeps_ties(x, p):
    ranked = x.float().sort(descending=True).values
    exps = torch.exp(ranked - ranked[:, :1]).cumsum(1)
    last = (exps < p * exps[:, -1:]).sum(1, keepdim=True)
    return x.masked_fill(x < ranked.gather(1, last), -torch.inf)


@wrong("top_p_filter", "drops the token that takes the sum past p")
def top_p_filter_one_short(x, p):
    ranked, order = x.float().sort(descending=True)
    dropped = ranked.softmax(1).cumsum(1) > p
    dropped[:, 0] = False
    return drop_ranks(x, order, dropped)


@right("min_p_filter")
def min_p_filter_in_logs(x, p):
    return x.masked_fill(x.float() - x.float().amax(1, keepdim=True) < math.log(p), -torch.inf)


@wrong("min_p_filter", "compares with p times the largest logit")
def min_p_filter_scales_logits(x, p):
    return x.masked_fill(x < p * x.amax(1, keepdim=True), -torch.inf)


@right("repetition_penalty")
def repetition_penalty_factor(x, seen, penalty):
    factors = torch.where(seen, penalty, 1.0)
    return (x.float() * torch.where(x > 0, 1 / factors, factors)).to(x.dtype)


@wrong("repetition_penalty", "divides negative logits too")
def repetition_penalty_always_divides(x, seen, penalty):
    return torch.where(seen, x.float() / penalty, x.float()).to(x.dtype)


@right("gumbel_sample")
def gumbel_sample_tiled(x, noise, temperature):
    return running_argmax(x.float() * (1 / temperature) + noise, -torch.inf)


@wrong("gumbel_sample", "divides the noise by the temperature too")
def gumbel_sample_late_temperature(x, noise, temperature):
    return ((x.float() + noise) / temperature).argmax(1)
