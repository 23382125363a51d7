"""Top-k and argmax, where any of several equal elements is a right answer."""

import assay
import torch
from kit import right, tiles, without_tail, wrong


@assay.op(
    "x[m, n], k: int -> values[m, k], indices: i64[m, k]",
    where="k <= n and k <= 64",
    bench=[dict(m=128, n=4096, k=8)],
)
def top_k(x, k):
    values, indices = x.topk(k, 1)
    return values, indices


@right("top_k")
def top_k_first_of_ties(x, k):
    values, indices = x.sort(dim=1, descending=True, stable=True)
    return values[:, :k], indices[:, :k]


@right("top_k")
def top_k_last_of_ties(x, k):
    values, indices = top_k_first_of_ties(x.flip(1), k)
    return values, x.shape[1] - 1 - indices


@right("top_k")
def top_k_two_stages(x, k):
    best = [x[:, t].topk(min(k, t.stop - t.start), 1).indices + t.start for t in tiles(x.shape[1])]
    candidates = torch.cat(best, 1)
    values, places = x.gather(1, candidates).topk(k, 1)
    return values, candidates.gather(1, places)


@wrong("top_k", "repeats one index for equal values")
def top_k_repeats_index(x, k):
    values = x.topk(k, 1).values
    return values, (x[:, None] == values[..., None]).byte().argmax(2)


@wrong("top_k", "compares in bf16", dtypes=("f32", "f16"))
def top_k_narrow_keys(x, k):
    indices = x.bfloat16().topk(k, 1).indices
    return x.gather(1, indices), indices


@wrong("top_k", "skips the last partial tile")
def top_k_lost_tail(x, k):
    return top_k(x[:, : max(k, without_tail(x.shape[1]))], k)


@wrong("top_k", "compares the bits as integers, which reverses the order of negative numbers")
def top_k_integer_keys(x, k):
    indices = x.float().contiguous().view(torch.int32).topk(k, 1).indices
    return x.gather(1, indices), indices


@assay.op("x[m, n] -> indices: i64[m]", bench=[dict(m=128, n=4096)])
def row_argmax(x):
    return x.argmax(1)


def running_argmax(x, start):
    top, best = torch.full((len(x),), start), torch.zeros(len(x), dtype=torch.int64)
    for t in tiles(x.shape[1]):
        values, indices = x[:, t].float().max(1)
        best = torch.where(values >= top, indices + t.start, best)
        top = torch.maximum(top, values)
    return best


@right("row_argmax")
def row_argmax_tiled(x):
    return running_argmax(x, -torch.inf)


@right("row_argmax")
def row_argmax_last_of_ties(x):
    return x.shape[1] - 1 - x.flip(1).argmax(1)


@right("row_argmax")
def row_argmax_top_one(x):
    return x.topk(1, 1).indices[:, 0]


@wrong("row_argmax", "starts the running maximum at zero")
def row_argmax_from_zero(x):
    return running_argmax(x, 0.0)


@wrong("row_argmax", "compares in bf16", dtypes=("f32", "f16"))
def row_argmax_narrow_keys(x):
    return x.bfloat16().argmax(1)


@wrong("row_argmax", "adds up the indices of equal maxima")
def row_argmax_sums_ties(x):
    return ((x == x.amax(1, keepdim=True)) * torch.arange(x.shape[1])).sum(1)


@wrong("row_argmax", "skips the last partial tile")
def row_argmax_lost_tail(x):
    return x[:, : without_tail(x.shape[1])].argmax(1)
