"""FBGEMM's table-batched bags on the CPU. They need --contiguous.

Its training module owns one buffer for all tables. So that no table is copied, this calls the ops
that the module calls, on a buffer that spans the given tables.
"""

import ctypes
import functools
import itertools
from typing import Any, NamedTuple

import torch
from fbgemm_gpu.split_embedding_configs import SparseType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import (
    BoundsCheckMode,
    EmbeddingLocation,
    PoolingMode,
)
from fbgemm_gpu.split_table_batched_embeddings_ops_inference import (
    IntNBitTableBatchedEmbeddingBagsCodegen,
)
from torch import Tensor

ops = torch.ops.fbgemm
CODES = {8: SparseType.INT8, 4: SparseType.INT4, 2: SparseType.INT2}
WARNINGS = torch.zeros(1, dtype=torch.int64)
# Comparing larger tables with those of the last call would take longer than the call.
MOST_COMPARED_BYTES = 1 << 16


class Span(NamedTuple):
    buffer: Tensor
    placements: Tensor
    starts: Tensor
    rows: Tensor
    rows_before: Tensor
    columns_before: Tensor
    widths: list[int]


@functools.lru_cache(maxsize=8)
def span_at(places: tuple[tuple[int, torch.Size], ...], dtype: torch.dtype) -> Span:
    low = min(address for address, _ in places)
    high = max(address + shape.numel() * dtype.itemsize for address, shape in places)
    rows, widths = [shape[0] for _, shape in places], [shape[-1] for _, shape in places]
    return Span(
        torch.frombuffer((ctypes.c_char * (high - low)).from_address(low), dtype=dtype),
        torch.full([len(places)], EmbeddingLocation.HOST.value, dtype=torch.int32),
        torch.tensor([(address - low) // dtype.itemsize for address, _ in places]),
        torch.tensor(rows),
        torch.tensor([0, *itertools.accumulate(rows)]),
        torch.tensor([0, *itertools.accumulate(widths)], dtype=torch.int32),
        widths,
    )


def span_of(tables: list[Tensor]) -> Span:
    if tables[0].dtype not in (torch.float32, torch.float16):
        raise NotImplementedError("FBGEMM's tables are f32 or f16")
    if not all(table.numel() > 0 and table.is_contiguous() for table in tables):
        raise NotImplementedError("FBGEMM's tables are contiguous, and not empty")
    return span_at(tuple((table.data_ptr(), table.shape) for table in tables), tables[0].dtype)


def check_lookups(indices: Tensor, offsets: Tensor) -> None:
    if indices.dtype != offsets.dtype or len(offsets) == 1:
        raise NotImplementedError("FBGEMM needs a sample, and one dtype for indices and offsets")


def span_for_bags(weights: list[Tensor], indices: Tensor, offsets: Tensor) -> Span:
    check_lookups(indices, offsets)
    span = span_of(weights)
    if any(width % 4 for width in span.widths):
        raise NotImplementedError("FBGEMM's module takes only widths that are multiples of 4")
    ops.bounds_check_indices(span.rows, indices, offsets, BoundsCheckMode.FATAL.value, WARNINGS)
    return span


def table_batched_embedding_bag(
    weights: list[Tensor],
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    span = span_for_bags(weights, indices, offsets)
    pooled: Tensor = ops.split_embedding_codegen_forward_cpu(
        *(span.buffer, span.starts, span.columns_before, sum(span.widths), span.rows_before),
        *(indices, offsets, mode),
        None if per_sample_weights is None else per_sample_weights.float(),
        SparseType.FP32.as_int(),
    )
    return pooled.to(weights[0].dtype)


def table_batched_embedding_bag_update(
    weights: list[Tensor],
    state: list[Tensor],
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    lr: float,
    optimizer: str = "sgd",
    eps: float = 1e-8,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> None:
    span = span_for_bags(weights, indices, offsets)
    rate = torch.tensor(lr)
    if optimizer == "sgd":
        of_optimizer: tuple[object, ...] = (rate,)
    else:
        sums = span_of(state)
        if optimizer == "adagrad" and not torch.equal(sums.starts, span.starts):
            raise NotImplementedError("FBGEMM's Adagrad lays out the state as it does the tables")
        of_optimizer = (sums.buffer, sums.placements, sums.starts, rate, eps)
    getattr(ops, f"split_embedding_backward_codegen_{optimizer}_cpu")(
        *(grad.float(), span.buffer, span.placements, span.starts, span.columns_before),
        *(max(span.widths), span.rows_before, int(span.rows_before[-1]).bit_length()),
        *(indices, offsets, mode),
        None if per_sample_weights is None else per_sample_weights.float(),
        False,  # No stochastic rounding.
        *of_optimizer,
    )


def inference_module(weights: list[Tensor], bits: int, mode: int) -> Any:
    """Its rows start with the scale and the bias, which are f16 for 8 bits too."""
    kind = torch.float32 if bits == 8 else torch.float16
    specs, contents = [], []
    for table in weights:
        end = table.shape[1] - 2 * kind.itemsize
        if len(table) == 0 or end == 0 or end * 8 // bits % CODES[bits].align_size():
            raise NotImplementedError("FBGEMM's module limits the widths, and needs a row")
        pairs = table[:, end:].flatten().clone().view(kind).view(-1, 2)
        if not torch.equal(pairs.half().to(kind), pairs):
            raise NotImplementedError("FBGEMM's module holds scales and biases in f16")
        specs.append(("", len(table), end * 8 // bits, CODES[bits], EmbeddingLocation.HOST))
        contents.append((table[:, :end], pairs.half().view(torch.uint8)))
    module = IntNBitTableBatchedEmbeddingBagsCodegen(
        specs,
        device="cpu",
        pooling_mode=PoolingMode(mode),
        output_dtype=SparseType.FP32,
        bounds_check_mode=BoundsCheckMode.FATAL,
    )
    module.initialize_weights()
    module.assign_embedding_weights(contents)
    return module


last_module: dict[object, Any] = {}


def quantized_embedding_bag(
    weights: list[Tensor],
    bits: int,
    indices: Tensor,
    offsets: Tensor,
    mode: int = 0,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    check_lookups(indices, offsets)
    # A large table is known by its address and its first bytes, and a small one by all of them.
    whole = sum(table.numel() for table in weights) <= MOST_COMPARED_BYTES
    key = (bits, mode, *(fingerprint(table, table.numel() if whole else 256) for table in weights))
    if key not in last_module:
        last_module.clear()
        last_module[key] = inference_module(weights, bits, mode)
    pooled: Tensor = last_module[key](indices, offsets, per_sample_weights)
    return pooled


def fingerprint(table: Tensor, size: int) -> object:
    if not table.is_contiguous():
        raise NotImplementedError("FBGEMM's tables are contiguous")
    address = table.data_ptr()
    return address, table.shape, ctypes.string_at(address, min(size, table.numel()))
