"""One operand's memory on a device: its elements and gaps, between two margins."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from ..arrays import BASE_ALIGNMENT
from ..errors import Declined, FatalFault
from .accelerator import Accelerator, first_line
from .margins import MARGIN_BYTES, check_after, check_before, fill_margin

INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Operand(NamedTuple):
    """As backends/python/device_operand.cpp describes it."""

    name: str
    poison: int
    is_input: bool
    is_working_copy: bool
    # The host has no memory behind a sparse operand's gaps, nor behind a huge one's leading zeros.
    is_sparse: bool
    zero_bytes: int


class Place(NamedTuple):
    """Where an operand is on the host. Arguments in one place share one copy, and so alias."""

    region: int
    start: int
    dtype: torch.dtype
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


class OperandCopy:
    def __init__(self, accelerator: Accelerator, buffer: Any, place: Place) -> None:
        self.accelerator = accelerator
        self.place = place
        self.version: int | None = None
        self.width = place.dtype.itemsize
        self.span = 1 + sum((n - 1) * stride for n, stride in zip(place.sizes, place.strides))
        self.offset = place.start % BASE_ALIGNMENT // self.width
        self.margin = MARGIN_BYTES // self.width
        # Where a storage cannot be cut, a margin in front would add to the storage offset.
        self.first = self.offset + (self.margin if accelerator.has_addresses else 0)
        # A copy of bools may turn their poison into ones.
        carrier = torch.uint8 if place.dtype == torch.bool else place.dtype
        self.host = torch.frombuffer(buffer, dtype=carrier, count=self.span, offset=place.start)
        try:
            length = self.first + self.span + self.margin
            self.flat = torch.empty(length, dtype=carrier, device=accelerator.device)
        except (RuntimeError, TypeError) as error:
            raise Declined(f"the device cannot hold an operand: {first_line(error)}") from None

    def piece(self, start: int, length: int) -> torch.Tensor:
        return self.flat.as_strided([length], [1], start)

    def contents(self) -> tuple[torch.Tensor, torch.Tensor]:
        """What travels, on the host and on the device."""
        start = self.operand.zero_bytes // self.width
        sizes, strides = [self.span - start], [1]
        if self.operand.is_sparse:
            strides = list(self.place.strides)
            sizes = [n if stride else 1 for n, stride in zip(self.place.sizes, strides)]
        return (
            self.host.as_strided(sizes, strides, start),
            self.flat.as_strided(sizes, strides, self.first + start),
        )

    def upload(self, operand: Operand, version: int) -> None:
        self.operand = operand
        if self.version != version:
            fill_margin(self.piece(0, self.first), operand.poison)
            fill_margin(self.piece(self.first + self.span, self.margin), operand.poison)
        elif not operand.is_working_copy:
            return
        if operand.zero_bytes:
            self.piece(self.first, operand.zero_bytes // self.width).zero_()
        host, there = self.contents()
        there.copy_(host)
        self.version = version

    def view(self) -> Any:
        """As on the CPU, its storage starts at the 64-byte boundary and ends with the operand."""
        _, _, dtype, sizes, strides = self.place
        if not self.accelerator.has_addresses:
            view = self.flat.as_strided(sizes, strides, self.offset)
            return view if view.dtype == dtype else view.view(dtype)
        end = (self.first + self.span) * self.width
        storage = self.flat.untyped_storage()[MARGIN_BYTES:end]
        return self.accelerator.view_of(storage, dtype, self.offset, sizes, strides)

    def download(self, is_host_writable: bool) -> None:
        """Raises FatalFault for what the engine cannot see in the host's memory afterwards."""
        name, poison = self.operand.name, self.operand.poison
        check_after(name, self.piece(self.first + self.span, self.margin), poison, self.width)
        check_before(name, self.piece(0, self.first), poison, self.width)
        host, there = self.contents()
        bits = INTEGERS[self.width]
        if is_host_writable or not self.operand.is_input:
            host.copy_(there)
        elif not torch.equal(host.view(bits), there.cpu().view(bits)):
            raise FatalFault("memory", f"changed the input {name}")
