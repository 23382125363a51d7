"""Takes the operands of a server's calls to a device and back."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ..channel import Message
from ..errors import Declined, Unusable
from .accelerator import Accelerator, first_line
from .allocations import Allocations
from .operand_copy import Operand, OperandCopy, Place

# After a fuzzed call with a larger operand, the memory goes back to the other workers.
MOST_KEPT_BYTES = 16 << 20
# DLPack's codes for the host's memory: plain, and pinned for CUDA or for ROCm.
DLPACK_HOST = (1, 3, 11)


class DeviceCalls:
    def __init__(self, name: str, is_timed: bool) -> None:
        self.accelerator = Accelerator(name)
        self.is_timed = is_timed
        can_poison = self.accelerator.has_addresses and not is_timed
        self.allocations = Allocations(self.accelerator) if can_poison else None
        # Copies outlast a call, so that a kernel sees new values at the same addresses.
        self.copies: dict[Place, OperandCopy] = {}
        self.in_use: dict[Place, OperandCopy] = {}
        self.version = 0

    def describe(self) -> str:
        is_limited = self.allocations is None and not self.is_timed
        limit = ", whose new tensors cannot be poisoned" if is_limited else ""
        return self.accelerator.describe() + limit

    def begin_call(self) -> None:
        """Every operand will be uploaded."""
        self.copies, self.in_use = self.in_use, {}
        self.version -= 1
        if any(each.span * each.width > MOST_KEPT_BYTES for each in self.copies.values()):
            self.release()

    def begin_burst(self, version: int) -> None:
        """Only working copies will be uploaded, and operands of another version."""
        self.in_use, self.version = {}, version

    def release(self) -> None:
        self.copies, self.in_use = {}, {}
        self.accelerator.ask("empty_cache")

    def view(self, buffer: Any, region: int, described: Message) -> Any:
        dtype = getattr(torch, described["dtype"])
        sizes, strides = tuple(described["sizes"]), tuple(described["strides"])
        if 0 in sizes:
            return torch.empty_strided(sizes, strides, dtype=dtype, device=self.accelerator.device)
        place = Place(region, described["start"], dtype, sizes, strides)
        if place not in self.copies:
            self.copies[place] = OperandCopy(self.accelerator, buffer, place)
        copy = self.in_use[place] = self.copies[place]
        copy.upload(Operand(**described["operand"]), self.version)
        return copy.view()

    @contextlib.contextmanager
    def running(self, poison: int) -> Iterator[None]:
        """A kernel that raises is checked too, and a fault then takes the place of its error."""
        if self.allocations is not None:
            self.allocations.poison = poison
        try:
            yield
        finally:
            if self.allocations is not None:
                self.allocations.poison = None
            self.accelerator.settle()
            self.download()

    def download(self) -> None:
        for copy in self.in_use.values():
            copy.download(is_host_writable=not self.is_timed)

    def check_results(self, results: list[Any]) -> None:
        """Waits first, since the margins of results are read."""
        self.accelerator.settle()
        for result in results:
            if (found := self.other_device_of(result)) is not None:
                raise Unusable(
                    f"it returned a result on {found}, though its operands are on "
                    f"{self.accelerator.device}"
                )
            if self.allocations is not None:
                self.allocations.check(result)

    def other_device_of(self, result: Any) -> str | None:
        """None for a number too, which is on no device."""
        if isinstance(result, torch.Tensor):
            return None if result.device == self.accelerator.device else str(result.device)
        if hasattr(result, "__dlpack_device__"):
            return "cpu" if result.__dlpack_device__()[0] in DLPACK_HOST else None
        return "cpu" if hasattr(result, "__array_interface__") else None

    def cause_of(self, error: BaseException) -> BaseException:
        """What to report for an exception. Raises FatalFault if the device has failed."""
        self.accelerator.settle()
        if not isinstance(error, torch.OutOfMemoryError):
            return error
        # Other workers share the device, so the kernel may not be to blame.
        self.release()
        return Declined(first_line(error))
