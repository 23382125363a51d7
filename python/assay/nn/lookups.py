"""The two layouts of a batch: one entry for each table, or all tables joined as the ops take it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Lookups(NamedTuple):
    """The arguments of one bag's forward pass, or those of a table-batched op."""

    indices: Tensor
    offsets: Tensor | None
    per_sample_weights: Tensor | None


def _starts(lookups: Lookups, has_last: bool) -> Tensor:
    indices, offsets, _ = lookups
    # Joining would promote any other dtype, and so hide it from the op.
    for name, given in (("indices", indices), ("offsets", offsets)):
        if given is not None and given.dtype not in (torch.int32, torch.int64):
            raise ValueError(f"{name} has the dtype {given.dtype}, but must be int32 or int64")
    if indices.dim() == 2 and offsets is None:
        return torch.arange(len(indices), device=indices.device) * indices.shape[1]
    if indices.dim() != 1 or offsets is None or offsets.dim() != 1:
        raise ValueError("a bag takes 2-D indices and no offsets, or 1-D indices and 1-D offsets")
    if not has_last:
        return offsets
    torch._assert_async(offsets[-1] == len(indices), "the last offset is not the number of indices")
    return offsets[:-1]


def _weights(lookups: Lookups, dtype: torch.dtype) -> Tensor:
    indices, _, weights = lookups
    if weights is None:
        return torch.ones_like(indices, dtype=dtype).flatten()
    if weights.shape != indices.shape:
        raise ValueError(
            f"per_sample_weights has the shape {list(weights.shape)}, "
            f"but the indices have {list(indices.shape)}"
        )
    return weights.flatten()


def join(tables: Sequence[Lookups], have_last_offset: Sequence[bool]) -> Lookups:
    starts = [_starts(*pair) for pair in zip(tables, have_last_offset)]
    if any(each.shape != starts[0].shape for each in starts):
        raise ValueError(f"the tables differ in their batch sizes: {[len(x) for x in starts]}")
    local = torch.stack(starts)
    # In the joined offsets, the skipped indices would pass for those of the table before.
    torch._assert_async((local[:, :1] == 0).all(), "the offsets of a table do not start at 0")
    counts = [each.indices.numel() for each in tables]
    firsts = torch.tensor([0, *itertools.accumulate(counts)], device=local.device)
    offsets = torch.cat([(local + firsts[:-1, None]).flatten(), firsts[-1:]])
    given = [each.per_sample_weights for each in tables if each.per_sample_weights is not None]
    weights = torch.cat([_weights(each, given[0].dtype) for each in tables]) if given else None
    return Lookups(torch.cat([each.indices.flatten() for each in tables]), offsets, weights)


def split(joined: Lookups, have_last_offset: Sequence[bool]) -> list[Lookups]:
    indices, offsets, weights = joined
    count = len(have_last_offset)
    if offsets is None or len(offsets) == 0 or (len(offsets) - 1) % count != 0:
        raise ValueError(f"offsets must have {count} entries for each sample, and one more")
    if weights is not None:
        weights = _weights(joined, weights.dtype)
    batch = (len(offsets) - 1) // count
    ends = offsets[torch.arange(count + 1) * batch].tolist()
    if ends != sorted(ends) or (ends[0], ends[-1]) != (0, len(indices)):
        raise ValueError(f"offsets must rise from 0 to the number of indices, {len(indices)}")
    return [
        Lookups(
            indices[begin:end],
            offsets[t * batch : (t + 1) * batch + has_last] - begin,
            None if weights is None else weights[begin:end],
        )
        for t, (begin, end, has_last) in enumerate(zip(ends, ends[1:], have_last_offset))
    ]
