"""All that another interpreter needs to rebuild a live object. unpacking.py does that."""

from __future__ import annotations

import contextlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..worker.installed import file_of, is_installed, is_installed_file
from .packer import SCRIPTS, Held, Packer


class Package(NamedTuple):
    pickled: bytes
    held: list[Held]
    module_files: dict[str, str]
    sources: dict[str, list[str]]  # Of code that has no file, such as a notebook's cells.
    libraries: list[str]
    imports: list[str]  # Modules that may register ops or devices.
    custom_ops: bytes  # Those that no import will register.


def registering_modules(packer: Packer, caller: FrameType) -> list[str]:
    """The caller's module, or else those that it has imported."""
    if caller.f_globals.get("__name__") in packer.modules:
        return [caller.f_globals["__name__"]]
    values = [each for each in caller.f_globals.values() if isinstance(each, ModuleType)]
    return [each.__name__ for each in values if each.__name__ not in SCRIPTS and file_of(each)]


def unimportable_custom_ops(packer: Packer) -> list[Any]:
    """Those that the code reaches through torch.ops."""
    declared = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    return [
        each
        for name, each in list(declared.items())
        if packer.names.issuperset(name.split("::")) and id(each) not in packer.places
        if not is_installed_file(inspect.getfile(each._init_fn))
    ]


@contextlib.contextmanager
def scripts_by_value(caller: FrameType) -> Iterator[None]:
    frame: FrameType | None = caller
    while frame is not None:
        if frame.f_code.co_name == "<module>":
            SCRIPTS.add(frame.f_globals.get("__name__", ""))
        frame = frame.f_back
    names = SCRIPTS.intersection(sys.modules) - cloudpickle.list_registry_pickle_by_value()
    scripts = [sys.modules[name] for name in names if not is_installed(sys.modules[name])]
    for module in scripts:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in scripts:
            cloudpickle.unregister_pickle_by_value(module)


def pack(value: object, caller: FrameType, needs_device: bool) -> bytes:
    """Raises whatever pickle does."""
    with scripts_by_value(caller):
        packer = Packer()
        # In a tuple, so that the value itself may be found by its name too.
        pickled = packer.dumps((value,))
        packer.hold_what_is_used()
        custom_ops = packer.dumps(unimportable_custom_ops(packer))
        packer.hold_what_is_used()
    torch = sys.modules.get("torch")
    uses_registry = torch is not None and (needs_device or "ops" in packer.names)
    imports = registering_modules(packer, caller) if uses_registry else []
    if packer.has_custom_op:
        # Its first call imports this, which every forked process would spend seconds on.
        imports.append("torch._dynamo")
    package = Package(
        pickled,
        list(packer.held.values()),
        {name: file_of(module) or "" for name, module in packer.modules.items()},
        packer.sources,
        sorted(torch.ops.loaded_libraries) if torch is not None and uses_registry else [],
        imports,
        custom_ops,
    )
    return pickle.dumps(package)
