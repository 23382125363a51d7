"""Copies a live object for another interpreter, where unpacking.py rebuilds it.

Pickle names whatever can be imported, and an import knows nothing of what the caller has changed
since. So the globals that the object's code refers to are sent along, for the user's own modules.
"""

from __future__ import annotations

import contextlib
import inspect
import io
import linecache
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..worker.installed import file_of, is_installed, is_installed_file
from . import reducers

# Modules whose top level has called assay. Importing one again would repeat that call.
SCRIPTS = {"__main__"}
# These are not the user's code, even where they are built from source.
LIBRARIES = {"assay", "cloudpickle", "jax", "numpy", "torch", "triton"}


class Global(NamedTuple):
    """A name in a module or in a class, and its value in the caller."""

    module: str
    owner: str  # The class's qualified name, or empty.
    name: str
    pickled: bytes | None  # None if it cannot be copied.
    kind: str


class Package(NamedTuple):
    pickled: bytes
    globals: list[Global]
    module_files: dict[str, str]
    sources: dict[str, list[str]]  # Of code that has no file, such as a notebook's cells.
    libraries: list[str]
    imports: list[str]  # Modules that may register ops or devices.
    custom_ops: bytes  # Those that no import will register.


def kind_of(value: object) -> str:
    """Differs between a function and a mock or a wrapper of it."""
    return value.__code__.co_name if isinstance(value, FunctionType) else type(value).__name__


def users_modules() -> dict[str, ModuleType]:
    """Those that another interpreter can import from their files."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if (path := file_of(module)) and not is_installed_file(path) and os.path.isfile(path)
        if name.partition(".")[0] not in LIBRARIES and vars(module).get("__name__") == name
        if name not in SCRIPTS
    }


def code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, packer: Packer, root: object) -> None:
        super().__init__(file)
        self.packer = packer
        self.root = root

    def reducer_override(self, value: object) -> Any:
        self.packer.note(value)
        place = self.packer.places.get(id(value))
        if place is not None and not isinstance(value, (type, ModuleType)):
            # The import makes these better than a copy could.
            is_made_by_import = reducers.wrapped_function(value) is not None or (
                value is not self.root and self.packer.try_dumps(value) is None
            )
            if is_made_by_import:
                self.packer.note(self.packer.modules[place[0]])
                return reducers.attribute_of, place
        return reducers.reduce(value) or super().reducer_override(value)


class Packer:
    def __init__(self) -> None:
        self.modules = users_modules()
        self.places = {
            id(value): (module_name, name)
            for module_name, module in self.modules.items()
            for name, value in list(vars(module).items())
        }
        self.noted: dict[int, object] = {}
        self.tried: dict[int, tuple[object, bytes | None]] = {}
        self.names: set[str] = set()  # That the user's code reads, as globals or as attributes.
        self.namespaces: dict[tuple[str, str], Any] = {}  # The modules and classes that it reaches.
        self.sources: dict[str, list[str]] = {}
        self.has_custom_op = False

    def dumps(self, value: object) -> bytes:
        file = io.BytesIO()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            Pickler(file, self, value).dump(value)
        return file.getvalue()

    def try_dumps(self, value: object) -> bytes | None:
        if id(value) not in self.tried:
            # An object that holds itself is taken to be fine until its own attempt ends.
            self.tried[id(value)] = (value, b"")
            try:
                self.tried[id(value)] = (value, self.dumps(value))
            except Exception:
                self.tried[id(value)] = (value, None)
        return self.tried[id(value)][1]

    def note(self, value: Any) -> None:
        if id(value) in self.noted:
            return
        self.noted[id(value)] = value
        if isinstance(value, ModuleType) and self.modules.get(value.__name__) is value:
            self.namespaces[value.__name__, ""] = value
        elif isinstance(value, type) and value.__module__ in self.modules:
            self.note_class(value)
        elif isinstance(value, FunctionType):
            self.note_function(value)
        elif reducers.is_custom_op(value):
            self.has_custom_op = True
        elif reducers.is_torch_op(value):
            self.names.update(["ops", *str(value).split(".")])
        elif reducers.is_instance(value, "torch._ops", "_OpNamespace"):
            self.names.update(["ops", value.name])
        if (inner := reducers.wrapped_function(value)) is not None:
            self.note(inner)

    def note_class(self, kind: type) -> None:
        if "<locals>" not in kind.__qualname__:
            self.namespaces[kind.__module__, kind.__qualname__] = kind
        for member in [*kind.__bases__, *vars(kind).values()]:
            self.note(member.fget if isinstance(member, property) else member)

    def note_function(self, function: FunctionType) -> None:
        path = function.__code__.co_filename
        if not os.path.isfile(path):
            self.sources[path] = linecache.getlines(path)
        elif is_installed_file(path) or str(function.__module__).partition(".")[0] in LIBRARIES:
            return
        self.names.update(name for code in code_within(function.__code__) for name in code.co_names)
        # A function that is sent by value takes its globals along, and needs no import.
        home = self.modules.get(function.__globals__.get("__name__", ""))
        if home is not None and "<" not in function.__qualname__:
            self.note(home)

    def globals_in_use(self) -> list[Global]:
        found: dict[tuple[str, str, str], Global] = {}
        while wanted := [
            (*place, name, value)
            for place, namespace in self.namespaces.items()
            for name, value in list(vars(namespace).items())
            if name in self.names and not name.startswith("__") and (*place, name) not in found
        ]:
            for module, owner, name, value in wanted:
                is_made_by_import = reducers.wrapped_function(value) is not None
                self.note(value)
                is_here = is_made_by_import and self.is_defined_as(value, module, name)
                pickled = None if is_here else self.try_dumps(value)
                found[module, owner, name] = Global(module, owner, name, pickled, kind_of(value))
        return list(found.values())

    def is_defined_as(self, wrapper: object, module: str, name: str) -> bool:
        return self.places.get(id(wrapper), (module, name)) == (module, name)

    def registering_modules(self, caller: FrameType) -> list[str]:
        """The caller's module, or else those that it has imported."""
        if caller.f_globals.get("__name__") in self.modules:
            return [caller.f_globals["__name__"]]
        values = [each for each in caller.f_globals.values() if isinstance(each, ModuleType)]
        return [each.__name__ for each in values if each.__name__ not in SCRIPTS and file_of(each)]

    def unimportable_custom_ops(self) -> list[Any]:
        """Those that the code reaches through torch.ops."""
        declared = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
        return [
            each
            for name, each in list(declared.items())
            if self.names.issuperset(name.split("::")) and id(each) not in self.places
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
        packer.globals_in_use()
        custom_ops = packer.dumps(packer.unimportable_custom_ops())
        globals_in_use = packer.globals_in_use()
    torch = sys.modules.get("torch")
    uses_registry = torch is not None and (needs_device or "ops" in packer.names)
    imports = packer.registering_modules(caller) if uses_registry else []
    if packer.has_custom_op:
        # Its first call imports this, which every forked process would spend seconds on.
        imports.append("torch._dynamo")
    package = Package(
        pickled,
        globals_in_use,
        {name: file_of(module) or "" for name, module in packer.modules.items()},
        packer.sources,
        sorted(torch.ops.loaded_libraries) if torch is not None and uses_registry else [],
        imports,
        custom_ops,
    )
    return pickle.dumps(package)
