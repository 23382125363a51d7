"""Poisons the tensors that a kernel allocates on a device, and puts a margin behind each.

A caching allocator hands out the memory of earlier results, so an element that a kernel leaves
unwritten would often hold the right value. A dispatch mode could not do this job: it does not see
inside custom ops, and torch.compile runs eagerly under it.
"""

from __future__ import annotations

import functools
import sys
import warnings
from typing import Any, NamedTuple

import torch

from .accelerator import Accelerator
from .margins import MARGIN_BYTES, check_after

# `empty_like`, `new_empty`, `zeros` and the rest call these, in Python and in C++.
ALLOCATING_OPS = ("empty.memory_format", "empty_strided")


class Padding(NamedTuple):
    """An attribute of each storage that has a margin."""

    used_bytes: int
    all_bytes: int
    poison: int


class Allocations:
    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator = accelerator
        self.poison: int | None = None  # Set only while a kernel runs.
        key = torch._C._dispatch_key_for_device(accelerator.device.type)
        self.usual: dict[str, Any] = {
            op: torch.library.get_kernel(f"aten::{op}", key) for op in ALLOCATING_OPS
        }
        make_library: Any = torch.library.Library
        self.library = make_library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for op in ALLOCATING_OPS:
                kernel = functools.partial(self.dispatch, op)
                self.library.impl(op, kernel, key, with_keyset=True, allow_override=True)

    def dispatch(self, *arguments: Any, **keywords: Any) -> Any:
        # Between graph breaks, torch.compile would trace `allocate`. It skips this frame, as long
        # as that names neither torch nor a tensor.
        dynamo = sys.modules.get("torch._dynamo")
        allocate = self.allocate if dynamo is None else dynamo.disable(self.allocate)
        return allocate(*arguments, **keywords)

    def allocate(self, op: str, keys: Any, *arguments: Any, **keywords: Any) -> Any:
        tensor = self.usual[op].call_boxed(keys, *arguments, **keywords)
        if (poison := self.poison) is None or tensor.numel() == 0:
            return tensor
        used = tensor.untyped_storage().nbytes()
        words = self.usual[ALLOCATING_OPS[0]].call_boxed(
            keys, [(used + MARGIN_BYTES + 7) // 8], dtype=torch.int64, device=tensor.device
        )
        storage = words.fill_(poison - (poison >> 63 << 64)).untyped_storage()
        storage.assay_padding = Padding(used, storage.nbytes(), poison)
        return tensor.set_(storage, 0, tensor.shape, tensor.stride())

    def check(self, result: Any) -> None:
        """Scratch tensors are not kept for this check, since CUDA graphs count on their release."""
        if type(result) is not torch.Tensor or result.layout != torch.strided:
            return
        storage = result.untyped_storage()
        if (padding := getattr(storage, "assay_padding", None)) is None:
            return
        width = result.element_size()
        last = sum((n - 1) * stride for n, stride in zip(result.shape, result.stride()))
        end = (result.storage_offset() + last + 1) * width
        # `resize_` may have grown it into the margin.
        if storage.nbytes() != padding.all_bytes or end > padding.used_bytes:
            return
        margin = self.accelerator.view_of(
            storage, torch.uint8, padding.used_bytes, [MARGIN_BYTES], [1]
        )
        name = "a tensor that it allocated"
        check_after(name, margin, padding.poison, width, padding.used_bytes % 8)
