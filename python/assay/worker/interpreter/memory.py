"""Checks each load, store and atomic against the tensor that its pointer comes from."""

from __future__ import annotations

import copy
import functools
from typing import Any

import numpy as np
from triton._C.libtriton import interpreter as memory
from triton.runtime.interpreter import TensorHandle

from ..errors import FatalFault
from .arithmetic import Arithmetic
from .call import ELEMENTS_IN_STEP, Call, cannot_run, kernel_line
from .extents import Extent

MOST_EQUAL_POLLS = 1000


def extents_of(pointers: Any) -> tuple[Extent, ...]:
    """Empty for a pointer that was made from an integer."""
    return getattr(pointers.dtype, "assay_extents", ())


def mark(pointers: Any, extents: tuple[Extent, ...]) -> Any:
    """The mark is on the handle's dtype, which the interpreter hands on to derived pointers."""
    if pointers.dtype.is_ptr():
        pointers.dtype = copy.copy(pointers.dtype)
        pointers.dtype.assay_extents = extents
    return pointers


def mark_as_either(pointers: Any, first: Any, second: Any) -> Any:
    both = extents_of(first) + extents_of(second)
    is_known = extents_of(first) and extents_of(second)
    return mark(pointers, tuple(dict.fromkeys(both)) if is_known else ())


def validate_descriptor(descriptor: Any) -> None:
    """Some versions take the strides for bytes."""
    *outer, last = (int(stride.data.item()) for stride in descriptor.strides)
    width = descriptor.base.get_element_ty().primitive_bitwidth // 8
    if last != 1 or any(n % 16 for n in (descriptor.base.data.item(), *(s * width for s in outer))):
        raise AssertionError("a descriptor needs rows that are contiguous and 16-byte aligned")


class Builder(Arithmetic):
    kernel_name = ""
    last_poll: tuple[object, ...] = ()
    equal_polls = 0

    def check(self, action: str, pointers: Any, mask: Any = None) -> None:
        Call.current.spend(pointers.data.size / ELEMENTS_IN_STEP)
        extents = extents_of(pointers)
        if not extents:
            return
        addresses = pointers.data.view(np.int64)
        width = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
        is_right = functools.reduce(np.logical_or, (e.holds(addresses, width) for e in extents))
        if mask is not None:
            is_right = is_right | (np.asarray(mask.data) == 0)
        if is_right.all():
            return
        address = int(np.broadcast_to(addresses, is_right.shape)[~is_right][0])
        nearest = min(extents, key=lambda extent: extent.distance_to(address))
        message = (
            f"{kernel_line()}: {action} {nearest.describe(address, width)}, "
            f"in program {self.grid_idx} of {self.kernel_name}"
        )
        if Call.current.chosen:
            message += f", with {Call.current.chosen[-1]}"
        Call.current.stop(FatalFault("memory", message))

    def note_poll(self, pointers: Any, found: Any) -> Any:
        """Programs run one after another, so one that waits for a later one would wait for ever."""
        poll = (self.grid_idx, pointers.data.tobytes(), found.data.tobytes())
        self.equal_polls = self.equal_polls + 1 if poll == self.last_poll else 0
        self.last_poll = poll
        is_last = all(index + 1 == count for index, count in zip(self.grid_idx, self.grid_dim))
        if self.equal_polls > MOST_EQUAL_POLLS and not is_last:
            cannot_run("a program that waits for a later one")
        return found

    def create_masked_load(self, pointers: Any, mask: Any, *rest: Any, **named: Any) -> Any:
        self.check("reads", pointers, mask)
        found = super().create_masked_load(pointers, mask, *rest, **named)
        is_volatile = named.get("is_volatile", rest and rest[-1]) is True
        return self.note_poll(pointers, found) if is_volatile else found

    def create_masked_store(self, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        self.check("writes", pointers, mask)
        return super().create_masked_store(pointers, values, mask, *rest)

    def create_atomic_cas(self, pointers: Any, *rest: Any) -> Any:
        self.check("atomically updates", pointers)
        return self.note_poll(pointers, super().create_atomic_cas(pointers, *rest))

    def create_atomic_rmw(self, op: Any, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        self.check("atomically updates", pointers, mask)
        if op.name == "FADD" and values.dtype.scalar.primitive_bitwidth == 16:
            return self.add_atomically(pointers, values, mask)
        found = super().create_atomic_rmw(op, pointers, values, mask, *rest)
        return self.note_poll(pointers, found)

    def add_atomically(self, pointers: Any, values: Any, mask: Any) -> Any:
        """In rounds, each of which adds at most one value to an address."""
        addresses, terms = pointers.data.ravel(), values.data.ravel()
        before = np.zeros_like(terms)
        waiting = np.flatnonzero(np.broadcast_to(mask.data, pointers.data.shape))
        while waiting.size:
            _, firsts = np.unique(addresses[waiting], return_index=True)
            lanes, waiting = waiting[firsts], np.delete(waiting, firsts)
            everywhere = np.ones(lanes.size, bool)
            before[lanes] = memory.load(addresses[lanes], everywhere, terms[lanes], terms.dtype)
            old, added = (TensorHandle(each[lanes], values.dtype) for each in (before, terms))
            memory.store(addresses[lanes], self.create_fadd(old, added).data, everywhere)
        return TensorHandle(before.reshape(values.data.shape), values.dtype)

    def create_bitcast(self, source: Any, target: Any) -> Any:
        return mark(super().create_bitcast(source, target), extents_of(source))

    def create_select(self, condition: Any, first: Any, second: Any) -> Any:
        return mark_as_either(super().create_select(condition, first, second), first, second)

    def create_cat(self, first: Any, second: Any) -> Any:
        return mark_as_either(super().create_cat(first, second), first, second)

    def create_join(self, first: Any, second: Any) -> Any:
        return mark_as_either(super().create_join(first, second), first, second)
