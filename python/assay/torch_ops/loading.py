"""Loads the ops from the cache, where it builds them first if need be."""

from __future__ import annotations

import os
from pathlib import Path

from ..runtime import SetupError
from ..runtime.cache import ensure_entry, entry_for
from .compiling import compile_ops, notify
from .kit import Kit, find_kit
from .process import Process, describe_process

LIBRARY = "libassay_torch.so"


def load_ops() -> None:
    """Does nothing if the ops are there already. Raises ImportError if they cannot be loaded."""
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ModuleNotFoundError(
            "assay.torch_ops needs PyTorch, which is not installed.", name="torch"
        ) from None
    if hasattr(torch.ops.assay, "embedding_bag"):
        return
    try:
        library = ensure_library(describe_process(), find_kit())
    except SetupError as error:
        raise ImportError(f"assay.torch_ops could not build the ops: {error}") from None
    try:
        torch.ops.load_library(library)  # type: ignore[no-untyped-call]
    except OSError as error:
        raise ImportError(
            f"assay.torch_ops could not load the ops: {error.__cause__ or error}. Delete "
            f"{library.parent} to build them again, or set ASSAY_CACHE_DIR to another folder."
        ) from None


def ensure_library(process: Process, kit: Kit) -> Path:
    contents = [process.identity, kit.digest, kit.flags(process)]
    entry = entry_for(f"torch-ops-{process.pytorch_version}", contents)

    def fill(folder: Path, lock: int) -> None:
        notify(f"building the torch ops for PyTorch {process.pytorch_version} (only once)")
        arguments = kit.arguments(process, folder / LIBRARY)
        compile_ops(arguments, process.pytorch_version, Path(f"{entry}.log"), lock)
        # A library that a power cut has left short would crash each process that loads it.
        with open(folder / LIBRARY, "rb") as file:
            os.fsync(file.fileno())

    return ensure_entry(entry, fill, lambda folder: os.path.isfile(folder / LIBRARY)) / LIBRARY
