"""The gradients of a kernel's results, through torch's autograd."""

from __future__ import annotations

import sys
from typing import Any


def gradients(
    outputs: list[Any], seeds: list[Any], variables: list[Any], sparse: bool
) -> list[Any]:
    """Empty if no output depends on a variable. A sparse gradient comes as its rows and values."""
    torch = sys.modules["torch"]
    pairs = [pair for pair in zip(outputs, seeds) if getattr(pair[0], "requires_grad", False)]
    if not pairs:
        return []
    roots = [output for output, _ in pairs]
    seeds = [seed.to(output.device) for output, seed in pairs]
    found = torch.autograd.grad(roots, variables, seeds, allow_unused=True)
    if all(each is None for each in found):
        return []
    if not sparse:
        return [torch.zeros_like(x) if each is None else each for each, x in zip(found, variables)]
    (entries,) = found
    if (
        not entries.is_sparse
        or entries.sparse_dim() != 1
        or (entries.is_coalesced() and entries._nnz() > 0)
    ):
        raise NotImplementedError("its gradient is not an uncoalesced sparse tensor")
    return [entries._indices()[0], entries._values()]
