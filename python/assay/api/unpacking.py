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
from .packing import Global, Package, Packer, kind_of
from .reducers import attribute_of

ABSENT = object()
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


def restore(globals_in_use: list[Global]) -> None:
    """Sets those that differ from what the import has made. The others keep their identity."""
    owners = [
        attribute_of(each.module, each.owner)
        if each.owner
        else importlib.import_module(each.module)
        for each in globals_in_use
    ]
    packer = Packer()
    changes = []
    for each, owner in zip(globals_in_use, owners):
        imported = vars(owner).get(each.name, ABSENT)
        if each.pickled is not None and packer.try_dumps(imported) != each.pickled:
            imported = pickle.loads(each.pickled)
            changes.append((owner, each.name, imported))
        if callable(imported) and kind_of(imported) != each.kind:
            raise Unusable(
                f"{each.module}.{each.name} has been replaced by a {each.kind} since the import, "
                "and that cannot be copied to another process"
            )
    for change in changes:
        setattr(*change)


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
    restore(package.globals)
    return value
