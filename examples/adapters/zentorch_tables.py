"""zentorch's groups of bags, for tables of floats and of 4-bit codes."""

import torch
import zentorch  # noqa: F401  # It registers the ops.
from table_parts import split_by_table
from torch import Tensor


def group_arguments(
    count: int, indices: Tensor, offsets: Tensor, mode: int, weights: Tensor | None
) -> dict[str, object]:
    # zentorch takes the weights in f32 for every table.
    parts = split_by_table(count, indices, offsets, None if weights is None else weights.float())
    return {
        "indices": [part.indices for part in parts],
        "offsets": [part.offsets for part in parts],
        "scale_grad_by_freq": [0] * count,
        "mode": [mode] * count,
        "sparse": [0] * count,
        "per_sample_weights": [part.weights for part in parts],
        "include_last_offset": [1] * count,
        "padding_idx": [-1] * count,
    }


def table_batched_embedding_bag(
    weights: list[Tensor],
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    arguments = group_arguments(len(weights), indices, offsets, mode, per_sample_weights)
    pooled = torch.ops.zentorch.zentorch_horizontal_embedding_bag_group(weights, **arguments)
    return torch.cat(pooled, 1)


def quantized_embedding_bag(
    weights: list[Tensor],
    bits: int,
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    if bits != 4 or any(table.shape[1] % 4 or table.storage_offset() % 4 for table in weights):
        raise NotImplementedError("zentorch takes 4-bit rows, as whole 32-bit words")
    arguments = group_arguments(len(weights), indices, offsets, mode, per_sample_weights)
    pooled = torch.ops.zentorch.zentorch_horizontal_quant_embedding_bag_group(
        [table.view(torch.int32) for table in weights],
        num_bits_per_weight=bits,
        output_dtype=torch.float32,
        **arguments,
    )
    return torch.cat(pooled, 1)
