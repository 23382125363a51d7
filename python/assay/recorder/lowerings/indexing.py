"""Indexing, embeddings and padding, in terms of gather and scatter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .table import fuses, lowers, widened


def _movable(x: Tensor) -> Tensor:
    """PyTorch lacks gather and scatter for fp8."""
    return x.float() if x.is_floating_point() and x.element_size() == 1 else x


def _along(index: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """A 1-D index along `dim`, repeated over the other dims of `sizes`."""
    if not sizes:
        return index.long().reshape(())
    shape, expanded = [1] * len(sizes), list(sizes)
    shape[dim] = expanded[dim] = index.numel()
    return index.long().reshape(shape).expand(expanded)


@lowers("index_select")
def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    return _movable(self).gather(dim, _along(index, dim, self.shape))


@fuses("index_add")
def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float) -> Tensor:
    source = source if alpha == 1 else source * alpha
    return self.scatter_add(dim, _along(index, dim, source.shape), source)


@lowers("index_copy")
def index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _movable(self).scatter(dim, _along(index, dim, source.shape), _movable(source))


@lowers("index_fill")
def index_fill(self: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    marked = torch.zeros_like(self, dtype=torch.bool)
    index = index % self.shape[dim]
    return self.masked_fill(marked.scatter(dim, _along(index, dim, self.shape), True), value)


@lowers("scatter_reduce")
def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Any:
    if include_self and reduce != "mean":
        return NotImplemented
    self, src = widened(self), widened(src)
    counts = torch.zeros_like(self).scatter_add(dim, index, torch.ones_like(src))
    if not include_self:
        limits: Any = torch.finfo if self.is_floating_point() else torch.iinfo
        # The evaluator holds integers exactly up to 2^53.
        top = math.inf if self.is_floating_point() else min(limits(self.dtype).max, 2**52)
        bottom = -math.inf if self.is_floating_point() else max(limits(self.dtype).min, -(2**52))
        start = {"prod": 1, "amax": bottom, "amin": top}.get(reduce, 0)
        self = self.masked_fill(counts > 0, start)
    if reduce != "mean":
        return self.scatter_reduce(dim, index, src, reduce)
    rounding = None if self.is_floating_point() else "floor"
    total = self.scatter_add(dim, index, src)
    return total.div((counts + include_self).clamp(min=1), rounding_mode=rounding)


class _Indexed:
    """`x[indices]` as a choice of rows from a matrix."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        by_dim: list[Tensor | None] = []
        for index in indices:
            is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
            by_dim += index.nonzero().unbind(1) if index is not None and is_mask else [index]
        chosen = {dim: index for dim, index in enumerate(by_dim) if index is not None}
        dims = list(chosen)
        self.order = dims + [dim for dim in range(x.dim()) if dim not in chosen]
        self.permuted = _movable(x).permute(self.order)
        kept = self.permuted.shape[len(dims) :]
        self.matrix = self.permuted.reshape(self.permuted.shape[: len(dims)].numel(), kept.numel())

        rows = None
        for dim, index in chosen.items():
            index = index.long()
            # Where no index is negative, this keeps what is known about ties.
            if _has_negative(index):
                index = torch.where(index < 0, index + x.shape[dim], index)
            rows = index if rows is None else rows * x.shape[dim] + index
        assert rows is not None
        self.rows = rows.reshape(-1, 1).expand(-1, kept.numel())
        # The indices' dims replace the indexed ones if those are adjacent, and else come first.
        start = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
        self.sizes = (*kept[:start], *rows.shape, *kept[start:])
        self.gathered_sizes = (*rows.shape, *kept)
        self.front = tuple(range(rows.dim()))
        self.place = tuple(start + dim for dim in self.front)


def _has_negative(index: Tensor) -> bool:
    with torch._C._DisableTorchDispatch():
        return bool((index < 0).any())


@lowers("index", "_unsafe_index")
def index(self: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    indexed = _Indexed(self, indices)
    gathered = indexed.matrix.gather(0, indexed.rows).reshape(indexed.gathered_sizes)
    return gathered.movedim(indexed.front, indexed.place)


@lowers("index_put", "_index_put_impl", "_unsafe_index_put")
def index_put(
    self: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool, **_: Any
) -> Tensor:
    mask = indices[0]
    is_mask = len(indices) == 1 and mask is not None and mask.dtype == torch.bool
    if mask is not None and is_mask and values.numel() == 1 and not accumulate:
        # No size depends on the mask here, so it may stay open.
        mask = mask.reshape(*mask.shape, *[1] * (self.dim() - mask.dim()))
        return torch.where(mask, _movable(values).reshape(()), _movable(self))
    indexed = _Indexed(widened(self) if accumulate else self, indices)
    values = values.reshape(values.shape[max(values.dim() - len(indexed.sizes), 0) :])
    source = values.to(indexed.matrix.dtype).expand(indexed.sizes)
    source = source.movedim(indexed.place, indexed.front).reshape(indexed.rows.shape)
    scatter = torch.scatter_add if accumulate else torch.scatter
    written = scatter(indexed.matrix, 0, indexed.rows, source).reshape(indexed.permuted.shape)
    return written.movedim(tuple(range(self.dim())), tuple(indexed.order))


@lowers("take")
def take(self: Tensor, index: Tensor) -> Tensor:
    return self.flatten()[index]


@lowers("masked_select")
def masked_select(self: Tensor, mask: Tensor) -> Tensor:
    sizes = torch.where(mask, self, self).shape
    return self.expand(sizes).flatten()[mask.expand(sizes).flatten()]


@lowers("masked_scatter")
def masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    (positions,) = mask.expand(self.shape).flatten().nonzero().unbind(1)
    return self.flatten().scatter(0, positions, source.flatten())


@lowers("masked_scatter_backward")
def masked_scatter_backward(grad_output: Tensor, mask: Tensor, sizes: Sequence[int]) -> Tensor:
    taken = masked_select(grad_output, mask)
    return torch.cat([taken, taken.new_zeros(math.prod(sizes) - len(taken))])


@lowers("embedding")
def embedding(weight: Tensor, indices: Tensor, **_: Any) -> Tensor:
    return index_select(weight, 0, indices)


@fuses("embedding_dense_backward")
def embedding_backward(
    grad_output: Tensor, indices: Tensor, num_weights: int, padding_idx: int, **options: Any
) -> Tensor:
    rows = indices.flatten()
    grad = grad_output.reshape(len(rows), grad_output.shape[-1])
    grad = grad.masked_fill((rows == padding_idx).unsqueeze(1), 0)
    total = index_add(grad.new_zeros(num_weights, grad.shape[1]), 0, rows, grad, 1)
    if not options["scale_grad_by_freq"]:
        return total
    counts = index_add(grad.new_zeros(num_weights), 0, rows, grad.new_ones(len(rows)), 1)
    return total / counts.clamp(min=1).unsqueeze(1)


def _max_pool_backward(grad_output: Tensor, self: Tensor, indices: Tensor, dims: int) -> Tensor:
    planes = self.new_zeros(self.shape).flatten(-dims)
    return planes.scatter_add(-1, indices.flatten(-dims), grad_output.flatten(-dims))


@fuses("max_pool2d_with_indices_backward", "adaptive_max_pool2d_backward")
def max_pool2d_backward(grad_output: Tensor, self: Tensor, indices: Tensor, **_: Any) -> Tensor:
    return _max_pool_backward(grad_output, self, indices, 2)


@fuses("max_pool3d_with_indices_backward", "adaptive_max_pool3d_backward")
def max_pool3d_backward(grad_output: Tensor, self: Tensor, indices: Tensor, **_: Any) -> Tensor:
    return _max_pool_backward(grad_output, self, indices, 3)


@lowers("constant_pad_nd")
def constant_pad(self: Tensor, pad: Sequence[int], value: float) -> Tensor:
    sizes = list(self.shape)
    sides = [(-1 - k, pad[2 * k], pad[2 * k + 1]) for k in range(len(pad) // 2)]
    for dim, before, after in sides:
        sizes[dim] += before + after
    result = inner = self.new_full(sizes, value)
    for dim, before, after in sides:
        kept = self.shape[dim] + min(before, 0) + min(after, 0)
        self = self.narrow(dim, max(-before, 0), kept)
        inner = inner.narrow(dim, max(before, 0), kept)
    inner.copy_(self)
    return result
