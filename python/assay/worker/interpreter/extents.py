"""The memory that a kernel may reach through one of its pointer arguments."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .call import Call

# In a longer operand, only its two ends are checked.
LONGEST_MAP = 1 << 26


class Operand:
    """The elements of one of assay's operands, without the gaps between them."""

    def __init__(self, name: str, tensor: Any, shift: int) -> None:
        self.name = f"the operand {name}"
        self.sizes, self.strides = tuple(tensor.shape), tensor.stride()
        self.width = tensor.element_size()
        self.span = 1 + sum((size - 1) * step for size, step in zip(self.sizes, self.strides))
        self.start = tensor.data_ptr() + shift
        self.end = self.start + self.span * self.width
        self.may_have_gaps = not tensor.is_contiguous() and self.span <= LONGEST_MAP

    @functools.cached_property
    def is_element(self) -> Any:
        marks = np.zeros(self.span, bool)
        np.lib.stride_tricks.as_strided(marks, self.sizes, self.strides)[...] = True
        return marks

    def holds(self, addresses: Any, width: int) -> Any:
        inside = (addresses >= self.start) & (addresses <= self.end - width)
        for byte in {0, width - 1} if self.may_have_gaps else ():
            inside &= self.is_element[(addresses + (byte - self.start)) * inside // self.width]
        return inside


class Allocation:
    """The whole storage of a tensor, since a kernel may be given a view of it and strides."""

    name = "a tensor that it allocated"

    def __init__(self, storage: Any) -> None:
        self.start = storage.data_ptr()
        self.end = self.start + storage.nbytes()
        if self.start == self.end:
            self.name = "an empty tensor"

    def holds(self, addresses: Any, width: int) -> Any:
        return (addresses >= self.start) & (addresses <= self.end - width)


class Extent:
    def __init__(self, argument: str, tensor: Any, on_host: Any) -> None:
        """`on_host` is `tensor` itself, or its copy if it is on another device."""
        self.argument = argument
        self.pointer = on_host.data_ptr()
        address, storage = tensor.untyped_storage().data_ptr(), on_host.untyped_storage()
        operands = Call.current.operands.get(address, [])
        self.parts: list[Operand | Allocation] = [
            Operand(name, each, storage.data_ptr() - address) for name, each in operands
        ] or [Allocation(storage)]

    def holds(self, addresses: Any, width: int) -> Any:
        return functools.reduce(np.logical_or, (p.holds(addresses, width) for p in self.parts))

    def distance_to(self, address: int) -> int:
        return int(max(self.parts[0].start - address, address - self.parts[0].end, 0))

    def describe(self, address: int, width: int) -> str:
        """Such as "x_ptr[8], 1 element past the end of the operand x"."""
        part = self.parts[0]
        element = f"{self.argument}[{(address - self.pointer) // width}]"
        if address < part.start:
            count, side = -((address - part.start) // width), "before the start"
        elif address + width > part.end:
            count, side = max((address - part.end) // width + 1, 1), "past the end"
        else:
            return f"{element}, in a gap between the elements of {part.name}, which has strides"
        return f"{element}, {count} element{'s' * (count != 1)} {side} of {part.name}"
