"""Turns the problem files of other benchmarks into declared ops."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..worker.user_file import UserFile


def file_at(path: str) -> UserFile:
    """A KernelBench problem is a Python file, and is known by its names once it has run."""
    # Imported here, because a Python file's loader imports this package.
    from ..worker.user_file import CatalogueFile, UserFile

    if path.endswith(".json"):
        from .definitions.files import JsonFile

        return JsonFile(path)
    return CatalogueFile(path) if path == CatalogueFile.PATH else UserFile(path)


# As in ops/declared/declared_op.hpp.
MOST_EVALUATED_ELEMENTS = 3 << 25
