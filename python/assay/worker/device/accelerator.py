"""A torch device: opening it, waiting for it, and finding out that it has failed."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from time import perf_counter
from typing import Any, Callable

import torch

from ..errors import FatalFault, Unusable

# The words of CUDA's and HIP's errors, for the kinds that backends/gpu/runtime.cpp gives them.
FAILURE_KINDS = {
    "memory": "illegal memory access|misaligned address|address space",
    "crash": "device-side assert|illegal instruction|launch failure|stack error|program counter",
    "hang": "launch timed out",
}
BURST_SECONDS = 1e-3
COPY_SAMPLES = 5


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def fault_for(error: Exception) -> FatalFault:
    line = first_line(error)
    kinds = (kind for kind, words in FAILURE_KINDS.items() if re.search(words, line))
    return FatalFault(next(kinds, "error"), f"left an error on the device: {line}")


def parse_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise Unusable(
            f"--device cannot be '{name}'. {first_line(error)}\nA back end of your own must be "
            "registered by `import torch`, or by this file."
        ) from None
    if device.type == "meta":
        raise Unusable("--device cannot be 'meta', since its tensors have no values to check.")
    if device.type == "cpu":
        raise Unusable(f"--device cannot be '{name}'. Give cpu.")
    return device


class Accelerator:
    def __init__(self, name: str) -> None:
        device = parse_device(name)
        if not hasattr(torch.library, "get_kernel"):
            raise Unusable(f"--device needs PyTorch 2.9 or later, and this is {torch.__version__}.")
        self.module: Any = getattr(torch, device.type, None)
        try:
            self.open(device)
        except Exception as error:
            raise Unusable(
                f"--device {name} is not available to PyTorch {torch.__version__} in "
                f"{sys.executable}: {first_line(error)}"
            ) from None

    def open(self, device: torch.device) -> None:
        if not self.ask("is_available", otherwise=self.module is not None):
            raise RuntimeError("it was built without that back end, or finds no such device.")
        count = self.ask("device_count", otherwise=1)
        if (device.index or 0) >= count:
            raise RuntimeError(f"the last one that it finds is {device.type}:{count - 1}.")
        self.device = device
        self.make_current()
        self.probe = torch.empty(8, dtype=torch.uint8, device=device)
        self.device = self.probe.device
        self.has_addresses = self.can_slice_storage()
        self.synchronize = self.find_synchronize()
        self.settle()

    def ask(self, name: str, *arguments: Any, otherwise: Any = None) -> Any:
        """A back end's module need not have all the functions of torch.cuda."""
        function = getattr(self.module, name, None)
        return otherwise if function is None else function(*arguments)

    def make_current(self) -> None:
        """Triton and most extensions launch on the calling thread's current device."""
        if self.device.index is not None:
            self.ask("set_device", self.device.index)

    def can_slice_storage(self) -> bool:
        """Some back ends keep their data where torch's storages do not point."""
        with contextlib.suppress(RuntimeError):
            if self.probe.data_ptr():
                self.view_of(self.probe.untyped_storage()[4:], torch.uint8, 0, [4], [1]).fill_(0)
                return True
        return False

    def find_synchronize(self) -> Callable[[], object]:
        if hasattr(self.module, "synchronize"):
            return functools.partial(self.module.synchronize)
        try:
            torch.accelerator.synchronize()
        except RuntimeError:
            # A back end that has no way to wait does its work at once.
            return lambda: None
        return torch.accelerator.synchronize

    def describe(self) -> str:
        name = self.ask("get_device_name", self.device.index)
        return f"{self.device} ({name})" if name else str(self.device)

    def view_of(self, storage: Any, dtype: Any, offset: int, sizes: Any, strides: Any) -> Any:
        empty = torch.empty(0, dtype=dtype, device=self.device)
        return empty.set_(storage, offset, sizes, strides)

    def wait(self) -> None:
        """For all of its streams."""
        try:
            self.synchronize()
        except Exception as error:
            raise fault_for(error) from None

    def settle(self) -> None:
        """Raises FatalFault for any error that would otherwise show in a later call."""
        try:
            self.make_current()
            if self.has_addresses:
                # CUDA reports a failed launch that nobody has checked only at the next launch.
                self.probe.fill_(1)
        except Exception as error:
            raise fault_for(error) from None
        self.wait()

    def measure_copy(self, size: int) -> float:
        """The GB/s of a copy that moves `size` bytes, in bursts over two sets as for a kernel."""
        half = max(size // 2, 1)
        # Fresh memory holds zeros, which can be copied faster than real data.
        values = torch.full([half], 0xA7, dtype=torch.uint8, device="cpu")
        pairs = [(values.to(self.device), values.to(self.device)) for _ in range(2)]

        def seconds_of_copy(count: int) -> float:
            burst = pairs * count
            self.wait()
            start = perf_counter()
            for source, target in burst:
                target.copy_(source)
            self.wait()
            return (perf_counter() - start) / len(burst)

        best = seconds_of_copy(1)
        for _ in range(COPY_SAMPLES):
            best = min(best, seconds_of_copy(1 + int(BURST_SECONDS / best / len(pairs))))
        return 1e-9 * 2 * half / best
