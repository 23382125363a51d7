"""The declared ops that ship with assay. Run scripts/update_catalogue.py after a change."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from ..declaration import CATALOGUE, Declaration


def load() -> list[Declaration]:
    """Every op, family by family. This imports torch."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(CATALOGUE, key=lambda each: each.origin)


def reference(name: str) -> Callable[..., Any]:
    """The PyTorch function that defines the op of this name."""
    for declaration in load():
        if declaration.name == name:
            return declaration.reference
    raise ValueError(f"the catalogue has no op '{name}'. `assay list` shows its ops.")
