"""Rebuilds what packing.py has copied. It runs in the kernel's or the reference's process."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import linecache
import pickle
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ..worker.errors import Unusable
from .packer import Held, Packer
from .packing import Package
from .reducers import attribute_of
from .routes import ABSENT, OF_TRITON, Route, Step, assign, follow, kind_of

# torch keeps only weak references to them.
CUSTOM_OPS: list[object] = []


class FileFinder:
    """Finds modules where the caller has them, which need not be on its path, as under pytest."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        if name in self.files:
            return importlib.util.spec_from_file_location(name, self.files[name])
        if not any(each.startswith(name + ".") for each in self.files):
            return None
        found = importlib.machinery.PathFinder.find_spec(name, path)
        return found or ModuleSpec(name, None, is_package=True)


def restore(held: list[Held]) -> None:
    """Sets the values that differ from what the import has made. The others keep their identity."""
    modules = [importlib.import_module(each.module) for each in held]
    packer = Packer()
    changes: dict[tuple[str, Route], tuple[Any, Step, object]] = {}
    for each, module in zip(held, modules):
        holders = ((each.module, each.route[:length]) for length in range(len(each.route)))
        if any(holder in changes for holder in holders):
            continue
        value = follow(module, each.route)
        is_same = kind_of(value) == each.kind and (
            each.is_code or packer.try_dumps(value) == each.pickled
        )
        holder = follow(module, each.route[:-1])
        if not is_same and each.pickled is not None and holder is not ABSENT:
            value = pickle.loads(each.pickled)
            changes[each.module, each.route] = (holder, each.route[-1], value)
        # What is not callable may be made on first use, as a handle or a cache is.
        if callable(value) and kind_of(value) != each.kind and not each.kind.startswith(OF_TRITON):
            raise refusal(each)
    # Only now, since a pickle names things as the import has left them.
    for each in held:
        try:
            if (each.module, each.route) in changes:
                assign(*changes[each.module, each.route])
        except (AttributeError, TypeError):
            raise refusal(each) from None


def refusal(held: Held) -> Unusable:
    name = ".".join(str(step.key) for step in held.route)
    return Unusable(
        f"{held.module}.{name} has been replaced since the import ({held.kind}), "
        "and that cannot be copied to another process"
    )


def unpack(path: str) -> Any:
    package: Package = pickle.loads(Path(path).read_bytes())
    sys.meta_path.insert(0, FileFinder(package.module_files))
    for name, lines in package.sources.items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    for name in package.imports:
        importlib.import_module(name)
    for library in package.libraries:
        attribute_of("torch", "ops.load_library")(library)
    CUSTOM_OPS.extend(pickle.loads(package.custom_ops))
    (value,) = pickle.loads(package.pickled)
    restore(package.held)
    return value
