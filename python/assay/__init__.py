"""The Python side of assay. docs/declared-ops.md shows how to declare an op."""

from .declaration import op

__all__ = ["op"]
