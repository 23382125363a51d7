"""Writes an op's arguments as a case string."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..worker.arrays import BASE_ALIGNMENT, MAX_RANK
from ..worker.dtype_names import dtype_name
from .schema import Arguments, Inexpressible, Parameter, Positions, Schema
from .values import is_derived, values_of

DTYPES = ("bool", "u8", "i8", "i16", "i32", "i64", "f8e4m3", "f8e5m2", "f16", "bf16", "f32", "f64")


def text_of(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(str, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def require_plain(name: str, tensor: Tensor) -> None:
    if tensor.is_nested or tensor.layout != torch.strided:
        raise Inexpressible(f"{name} is a {'nested' if tensor.is_nested else 'sparse'} tensor")
    if torch._C._functorch.is_batchedtensor(tensor):
        raise Inexpressible(f"{name} is under vmap, which hides a dim")
    if dtype_name(tensor.dtype) not in DTYPES:
        raise Inexpressible(f"{name} is {tensor.dtype}, which cases do not have")
    if tensor.dim() > MAX_RANK:
        raise Inexpressible(f"{name} has more than {MAX_RANK} dims")


def layout_of(parameter: Parameter, tensor: Tensor) -> str:
    text = f"{parameter.name}={dtype_name(tensor.dtype)}{text_of(tensor.shape)}"
    if not tensor.is_contiguous():
        if is_derived(parameter) and 0 in tensor.stride():
            raise Inexpressible(f"{parameter.name} is broadcast, so assay cannot make its values")
        text += f"s{text_of(tensor.stride())}"
    # Allocators align storage, so this is the same on every device.
    offset = tensor.storage_offset() * tensor.element_size() % BASE_ALIGNMENT
    return f"{text}+{offset}" if offset else text


def case_text(
    op: Schema, arguments: Arguments, positions: dict[str, list[Positions]] | None = None
) -> str:
    """Without `positions` it has no values, and is the same for equal calls."""
    words, seed = [op.name], 0
    for parameter in op.parameters:
        name, value = parameter.name, arguments[parameter.name]
        if parameter.type is not Tensor:
            words += [] if value == parameter.default else [f"{name}={text_of(value)}"]
            continue
        members = value if parameter.is_list else [] if value is None else [value]
        for number, tensor in enumerate(members):
            words.append(layout_of(parameter, tensor))
            seed += 1
            if positions is not None and tensor.numel() > 0:
                ranges = positions[name][number] if name in positions else None
                words[-1] += f":{values_of(parameter, tensor, ranges, seed)}"
    return " ".join(words)


def title_of(op: Schema, arguments: Arguments) -> str:
    """Such as "softmax 8x128 f32", as the names of other rows start."""
    tensor = op.main_tensor(arguments)
    return f"{op.name} {'x'.join(map(str, tensor.shape)) or 'scalar'} {dtype_name(tensor.dtype)}"
