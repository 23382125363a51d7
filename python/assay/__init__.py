"""Checks and times tensor kernels. docs/python.md is the manual."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .declaration import kernel, op

if TYPE_CHECKING:
    from .api.calls import bench, check, replay
    from .api.errors import Failure, Inconclusive, UsageError
    from .api.report import Report
    from .capturing import Suite, capture

__all__ = [
    "Failure",
    "Inconclusive",
    "Report",
    "Suite",
    "UsageError",
    "bench",
    "capture",
    "check",
    "kernel",
    "op",
    "replay",
]

# Imported on first use, because the program's worker has only the decorators, and pytest loads this
# package in every run.
_MODULE_OF = {
    **dict.fromkeys(["bench", "check", "replay"], ".api.calls"),
    **dict.fromkeys(["Failure", "Inconclusive", "UsageError"], ".api.errors"),
    "Report": ".api.report",
    **dict.fromkeys(["Suite", "capture"], ".capturing"),
}

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'assay' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
