"""Bags and selects."""

from __future__ import annotations

from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ...catalogue.common import wide

MODES = ("sum", "mean", "max")


def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
    padding_idx: int = -1,
) -> Tensor:
    return F.embedding_bag(
        indices.contiguous(),
        weight,
        offsets.contiguous(),
        mode=MODES[mode],
        per_sample_weights=per_sample_weights,
        padding_idx=None if padding_idx < 0 else padding_idx,
    )


def bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    positions = torch.arange(len(indices), device=offsets.device, dtype=offsets.dtype)
    return torch.bucketize(positions, offsets.contiguous(), right=True) - 1


def sizes_of_bags(indices: Tensor, offsets: Tensor) -> Tensor:
    """At least 1, and as a column."""
    return offsets.diff(append=offsets.new_full([1], len(indices))).clamp(min=1)[:, None]


def added_to_rows(terms: Tensor, indices: Tensor, rows: int) -> Tensor:
    return terms.new_zeros([rows, *terms.shape[1:]]).index_add(0, indices, terms)


def embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    num_weights: int,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
    max_indices: Tensor | None = None,
) -> Tensor:
    if MODES[mode] == "max":
        assert max_indices is not None
        sums = wide(grad).new_zeros([num_weights, grad.shape[1]])
        terms = wide(grad).where(max_indices >= 0, 0)
        return sums.scatter_add(0, max_indices.long().clamp(min=0), terms).to(grad.dtype)
    shares = wide(grad) / sizes_of_bags(indices, offsets) if MODES[mode] == "mean" else wide(grad)
    terms = shares[bag_of_each(indices, offsets)]
    if per_sample_weights is not None:
        terms = terms * per_sample_weights[:, None]
    return added_to_rows(terms, indices, num_weights).to(grad.dtype)


def embedding_bag_per_sample_weights_backward(
    grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor
) -> Tensor:
    terms = wide(grad[bag_of_each(indices, offsets)]) * wide(weight[indices])
    return terms.sum(1).to(grad.dtype)


def batch_index_select_dim0(
    inputs: Tensor,
    indices: Tensor,
    input_num_indices: list[int],
    input_rows: list[int],
    input_columns: list[int],
    permute_output_dim_0_1: bool,
) -> Tensor:
    shapes = list(zip(input_rows, input_columns))
    tables = inputs.split_with_sizes([rows * columns for rows, columns in shapes])
    parts = [
        table.reshape(shape).index_select(0, chosen)
        for table, shape, chosen in zip(tables, shapes, indices.split_with_sizes(input_num_indices))
    ]
    if permute_output_dim_0_1:
        return torch.cat(parts, 1).flatten()
    return torch.cat([part.flatten() for part in parts])


def batch_index_select_dim0_backward(
    grad: Tensor,
    indices: Tensor,
    input_num_indices: list[int],
    input_rows: list[int],
    input_columns: list[int],
    permute_output_dim_0_1: bool,
) -> Tensor:
    shapes = list(zip(input_num_indices, input_columns))
    if permute_output_dim_0_1:
        parts = grad.reshape(input_num_indices[0], sum(input_columns)).split_with_sizes(
            input_columns, 1
        )
    else:
        parts = grad.split_with_sizes([count * columns for count, columns in shapes])
    grads = [part.reshape(shape) for part, shape in zip(parts, shapes)]
    chosen = indices.split_with_sizes(input_num_indices)
    sums = group_index_select_dim0_backward(grads, chosen, input_rows)
    return torch.cat([each.flatten() for each in sums])


def group_index_select_dim0(input_group: list[Tensor], indices_group: list[Tensor]) -> Any:
    return [table.index_select(0, chosen) for table, chosen in zip(input_group, indices_group)]


def group_index_select_dim0_backward(
    grad_group: list[Tensor], indices_group: Any, input_rows: list[int]
) -> list[Tensor]:
    return [
        added_to_rows(wide(grad), chosen, rows).to(grad.dtype)
        for grad, chosen, rows in zip(grad_group, indices_group, input_rows)
    ]


FORMULAS: list[Callable[..., Any]] = [
    *(embedding_bag, embedding_bag_backward, embedding_bag_per_sample_weights_backward),
    *(batch_index_select_dim0, batch_index_select_dim0_backward),
    *(group_index_select_dim0, group_index_select_dim0_backward),
]
