"""The poison around a tensor on a device, which stands in for guard pages."""

from __future__ import annotations

import ctypes
import functools
import sys

import torch

from ..arrays import BASE_ALIGNMENT
from ..errors import FatalFault

# A multiple of any allocator's alignment, and as long as the rows of most models.
MARGIN_BYTES = 1 << 16


@functools.cache
def poison_bytes(word: int) -> bytearray:
    """Enough for a margin and a misalignment."""
    return bytearray(word.to_bytes(8, sys.byteorder) * ((MARGIN_BYTES + BASE_ALIGNMENT) // 8))


def fill_margin(margin: torch.Tensor, word: int) -> None:
    if margin.numel() > 0:
        margin.copy_(torch.frombuffer(poison_bytes(word), dtype=margin.dtype, count=margin.numel()))


def damaged_bytes(margin: torch.Tensor, word: int, width: int, phase: int = 0) -> list[int]:
    """Where its changed elements start. `phase` is the byte of `word` that it starts with."""
    size = margin.numel() * margin.element_size()
    host = margin.cpu()
    found, poison = ctypes.string_at(host.data_ptr(), size), poison_bytes(word)[phase:]
    if poison.startswith(found):
        return []
    return [at for at in range(0, size, width) if found[at : at + width] != poison[at : at + width]]


def check_after(name: str, margin: torch.Tensor, word: int, width: int, phase: int = 0) -> None:
    if damaged := damaged_bytes(margin, word, width, phase):
        distance = f"{damaged[0]} bytes" if damaged[0] else "just"
        raise FatalFault("memory", f"wrote {distance} past the end of {name}")


def check_before(name: str, margin: torch.Tensor, word: int, width: int) -> None:
    if margin.numel() > 0 and (damaged := damaged_bytes(margin, word, width)):
        distance = margin.numel() * width - damaged[-1]
        raise FatalFault("memory", f"wrote {distance} bytes before the start of {name}")
