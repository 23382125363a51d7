"""What a test runner decides for the calls of one test."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .report import Report


@dataclass
class Settings:
    defaults: dict[str, Any] = field(default_factory=dict)  # For the keywords of assay.check.
    overrides: dict[str, Any] = field(default_factory=dict)
    # Lets the user see what is printed inside it.
    uncaptured: Callable[[], AbstractContextManager[object]] = nullcontext
    saved_cases: Path | None = None
    # If not None, each call adds its report and the names of its kernels.
    reports: list[tuple[Report, list[str]]] | None = None


current = Settings()
