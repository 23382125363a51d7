"""Bags over several tables, as a compiled loop over them.

As for `libtorch`, each table's indices and offsets are made ready before the timed call.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor

from ..compiled import compile_for_each_shape
from . import indexed

compiled = functools.partial(compile_for_each_shape, fullgraph=True)


class Bags(NamedTuple):
    indices: Tensor
    offsets: Tensor
    weights: Tensor | None


def split_by_table(
    tables: int, indices: Tensor, offsets: Tensor, weights: Tensor | None = None
) -> list[Bags]:
    samples = (len(offsets) - 1) // tables
    starts = offsets.cpu()
    parts = []
    for first in (table * samples for table in range(tables)):
        begin, end = int(starts[first]), int(starts[first + samples])
        own = (offsets[first : first + samples] - begin).to(indices.dtype)
        factors = None if weights is None else weights[begin:end].clone()
        parts.append(Bags(indices[begin:end].clone(), own, factors))
    return parts


@compiled
def pool(tables: list[Tensor], parts: list[Bags], mode: int) -> Tensor:
    pooled = [
        indexed.embedding_bag(table, bags.indices, bags.offsets, mode, bags.weights)
        for table, bags in zip(tables, parts)
    ]
    return torch.cat(pooled, 1)


def table_batched_embedding_bag(
    weights: list[Tensor],
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Callable[[], Any]:
    parts = split_by_table(len(weights), indices, offsets, per_sample_weights)
    return functools.partial(pool, weights, parts, mode)


def decoded(rows: Tensor, bits: int) -> Tensor:
    """A row has its codes, the lowest bits first, and then a scale and a bias."""
    dtype = torch.float32 if bits == 8 else torch.float16
    end = rows.shape[1] - 2 * dtype.itemsize
    pairs = rows[:, end:].flatten().clone().view(dtype).view(-1, 2).float()
    shifts = torch.arange(0, 8, bits, dtype=torch.uint8, device=rows.device)
    codes: Tensor = (rows[:, :end, None] >> shifts) & (2**bits - 1)
    return codes.flatten(1).float() * pairs[:, :1] + pairs[:, 1:]


@compiled
def pool_quantized(tables: list[Tensor], bits: int, parts: list[Bags], mode: int) -> Tensor:
    pooled = []
    for table, (indices, offsets, weights) in zip(tables, parts):
        terms = decoded(table[indices], bits)
        if weights is not None:
            terms = terms * weights[:, None]
        sums = indexed.added_to_rows(terms, indexed.bag_of_each(indices, offsets), len(offsets))
        is_mean = indexed.MODES[mode] == "mean"
        pooled.append(sums / indexed.sizes_of_bags(indices, offsets) if is_mean else sums)
    return torch.cat(pooled, 1)


def quantized_embedding_bag(
    weights: list[Tensor],
    bits: int,
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Callable[[], Any]:
    parts = split_by_table(len(weights), indices, offsets, per_sample_weights)
    return functools.partial(pool_quantized, weights, bits, parts, mode)


@compiled
def table_gradients(
    grad: Tensor, parts: list[Bags], rows: list[int], widths: list[int], mode: int
) -> list[Tensor]:
    return [
        indexed.embedding_bag_backward(own, bags.indices, bags.offsets, count, mode, bags.weights)
        for own, bags, count in zip(grad.split_with_sizes(widths, 1), parts, rows)
    ]


def table_batched_embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    table_rows: list[int],
    table_widths: list[int],
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Callable[[], Any]:
    parts = split_by_table(len(table_rows), indices, offsets, per_sample_weights)
    return functools.partial(table_gradients, grad, parts, table_rows, table_widths, mode)


@compiled
def weight_gradients(grad: Tensor, tables: list[Tensor], parts: list[Bags]) -> Tensor:
    grads = grad.split_with_sizes([table.shape[1] for table in tables], 1)
    dots = [
        indexed.embedding_bag_per_sample_weights_backward(own, table, bags.indices, bags.offsets)
        for own, table, bags in zip(grads, tables, parts)
    ]
    return torch.cat(dots)


def table_batched_embedding_bag_per_sample_weights_backward(
    grad: Tensor, weights: list[Tensor], indices: Tensor, offsets: Tensor
) -> Callable[[], Any]:
    parts = split_by_table(len(weights), indices, offsets)
    return functools.partial(weight_gradients, grad, weights, parts)


FORMULAS: list[Callable[..., Any]] = [
    table_batched_embedding_bag,
    quantized_embedding_bag,
    table_batched_embedding_bag_backward,
    table_batched_embedding_bag_per_sample_weights_backward,
]
