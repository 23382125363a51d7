"""Finds the assay program."""

from __future__ import annotations

import os
from pathlib import Path

__all__ = ["SetupError", "engine_path"]


class SetupError(RuntimeError):
    """assay could not be set up. The message says why, and what to do."""


def engine_path() -> Path:
    """The assay program."""
    checkout = Path(__file__).resolve().parents[3]
    program = Path(os.environ.get("ASSAY_ENGINE") or checkout / "build/release/bin/assay")
    if not program.is_file():
        raise SetupError(f"there is no assay program at {program}. Run scripts/build.")
    return program.absolute()
