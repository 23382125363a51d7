"""A loop over PyTorch's bags, and over its quantised ones."""

import torch
from table_parts import split_by_table
from torch import Tensor

QUANTIZED = {
    8: torch.ops.quantized.embedding_bag_byte_rowwise_offsets,
    4: torch.ops.quantized.embedding_bag_4bit_rowwise_offsets,
    2: torch.ops.quantized.embedding_bag_2bit_rowwise_offsets,
}


def table_batched_embedding_bag(
    weights: list[Tensor],
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    parts = split_by_table(len(weights), indices, offsets, per_sample_weights)
    pooled = [
        torch.embedding_bag(table, rows, starts, False, mode, False, factors, True)[0]
        for table, (rows, starts, factors) in zip(weights, parts, strict=True)
    ]
    return torch.cat(pooled, 1)


def quantized_embedding_bag(
    weights: list[Tensor],
    bits: int,
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    parts = split_by_table(len(weights), indices, offsets, per_sample_weights)
    pooled = [
        QUANTIZED[bits](table, rows, starts, False, mode, False, factors, None, True)
        for table, (rows, starts, factors) in zip(weights, parts, strict=True)
    ]
    return torch.cat(pooled, 1)
