"""For libraries that take the bags of each table apart."""

from typing import NamedTuple

from torch import Tensor


class Part(NamedTuple):
    indices: Tensor
    offsets: Tensor  # From 0, with the last one.
    weights: Tensor | None


def split_by_table(
    count: int, indices: Tensor, offsets: Tensor, weights: Tensor | None
) -> list[Part]:
    batch = (len(offsets) - 1) // count
    if batch == 0:
        raise NotImplementedError("the adapter needs a sample")
    offsets = offsets.to(indices.dtype)
    starts = offsets[::batch]
    local = offsets.unfold(0, batch + 1, batch) - starts[:-1, None]
    sizes = starts.diff().tolist()
    each_weights = [None] * count if weights is None else weights.split_with_sizes(sizes)
    parts = zip(indices.split_with_sizes(sizes), local.contiguous(), each_weights, strict=True)
    return [Part(*each) for each in parts]
