"""Builds the trace that ops/intervals/trace.cpp reads.

A trace is a JSON object, a zero byte, and the bytes of its constants. The object has:

    storages         [dtype, elements, where its bytes start if it is a constant]
    inputs, outputs  tensors
    calls            [op, schema, arguments by name, result tensors]

A tensor is {"tensor": [storage, sizes, strides, offset]}, so views need no calls and writes through
them need no special case. A float that JSON lacks is {"float": "inf"}, and one that was
computed from options has a "radius" there too.
"""

from __future__ import annotations

import ctypes
import json
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .scalars import RADII


class DefinitionError(Exception):
    """The reference does something for which no bound can be derived."""


class Trace:
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._storages: list[tuple[torch.dtype, torch.UntypedStorage, int | None]] = []
        # For each of PyTorch's storages, its number under each dtype that is up to date.
        self._numbers: dict[int, dict[torch.dtype, int]] = {}
        self._calls: list[Any] = []
        self._constants = bytearray()
        self._inputs = [self.written(tensor) for tensor in inputs]

    def add(
        self, op: str, schema: str, arguments: dict[str, Any], results: Sequence[Tensor | None]
    ) -> None:
        """Appends a call, whose `arguments` come from `encode_all`."""
        written = [None if result is None else self.written(result) for result in results]
        self._calls.append((op, schema, arguments, written))

    def emit(self, op: str, results: Sequence[Tensor], /, **arguments: Any) -> None:
        """Appends a call that PyTorch did not make."""
        self.add(op, op, self.encode_all(arguments), results)

    def encode_all(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Call it before the op runs, which may change a constant or a tensor's sizes."""
        return {name: self._encode(item) for name, item in arguments.items() if item is not None}

    def _encode(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self._describe(value, is_written=False)
        if isinstance(value, float) and RADII.get(abs(value)):
            return {"float": str(value), "radius": RADII[abs(value)]}
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, (list, tuple)):
            return [self._encode(item) for item in value]
        # The results' descriptions say all that a dtype, a device or a memory format would.
        return value if isinstance(value, (int, str)) else None

    def written(self, tensor: Tensor) -> Any:
        return self._describe(tensor, is_written=True)

    def _describe(self, tensor: Tensor, is_written: bool) -> Any:
        if not tensor.is_cpu or tensor.layout != torch.strided:
            raise DefinitionError(
                f"the reference uses a {tensor.layout} tensor on the device '{tensor.device}'. "
                "It must compute on dense CPU tensors: take the device from an input."
            )
        dtype, sizes, strides = tensor.dtype, tensor.shape, tensor.stride()
        layout: tuple[Any, ...] = (sizes, strides, tensor.storage_offset())
        if dtype.is_complex:
            dtype = dtype.to_real()
            layout = ((*sizes, 2), (*(2 * stride for stride in strides), 1), 2 * layout[2])
        storage = tensor.untyped_storage()
        numbers = self._numbers.setdefault(storage._cdata, {})
        number = numbers.get(dtype)
        if number is None:
            number = self._add_storage(storage, dtype, numbers, is_written)
        if is_written and len(numbers) > 1:
            self._numbers[storage._cdata] = {dtype: number}
        return {"tensor": (number, *layout)}

    def _add_storage(
        self,
        storage: torch.UntypedStorage,
        dtype: torch.dtype,
        numbers: dict[torch.dtype, int],
        is_written: bool,
    ) -> int:
        start = None
        if not numbers and not is_written:
            start = len(self._constants)
            self._constants += ctypes.string_at(storage.data_ptr(), storage.nbytes())
        number = len(self._storages)
        # Holding the storage keeps PyTorch from giving its address to another.
        self._storages.append((dtype, storage, start))
        if numbers:
            source = {"self": self._whole(next(iter(numbers.values())))}
            self._calls.append(("bitcast", "aten::view.dtype", source, [self._whole(number)]))
        numbers[dtype] = number
        return number

    def _whole(self, number: int) -> Any:
        dtype, storage, _ = self._storages[number]
        return {"tensor": (number, [storage.nbytes() // dtype.itemsize], [1], 0)}

    def finish(self, outputs: Sequence[Tensor]) -> bytes:
        described = self._encode(outputs)
        storages = [
            (str(dtype)[len("torch.") :], storage.nbytes() // dtype.itemsize, start)
            for dtype, storage, start in self._storages
        ]
        text = json.dumps(
            dict(storages=storages, inputs=self._inputs, outputs=described, calls=self._calls),
            separators=(",", ":"),
            check_circular=False,
        )
        return b"".join((text.encode(), b"\0", self._constants))
