"""Pickles a live object, and finds the state of the user's modules that its code can reach.

Pickle names whatever can be imported, and an import knows nothing of what the caller has changed
since. So that state is sent along.
"""

from __future__ import annotations

import io
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import cloudpickle

from ..worker.installed import file_of, is_installed_file
from . import reducers
from .routes import ABSENT, Route, Step, follow, innermost, kind_of, parts_of

# Modules whose top level has called assay. Importing one again would repeat that call.
SCRIPTS = {"__main__"}
# These are not the user's code, even where they are built from source.
LIBRARIES = {"assay", "cloudpickle", "jax", "numpy", "torch", "triton"}


class Held(NamedTuple):
    """A value that the import of a module makes, as it now is in the caller."""

    module: str
    route: Route
    kind: str
    pickled: bytes | None  # None if it cannot be copied.
    is_code: bool  # Then only its kind is compared, and its parts have entries of their own.


def users_modules() -> dict[str, ModuleType]:
    """Those that another interpreter can import from their files."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if (path := file_of(module)) and not is_installed_file(path) and os.path.isfile(path)
        if name.partition(".")[0] not in LIBRARIES and vars(module).get("__name__") == name
        if name not in SCRIPTS
    }


def is_users(function: FunctionType) -> bool:
    path, package = function.__code__.co_filename, function.__globals__.get("__name__", "")
    is_frozen = path.startswith("<frozen ")
    return not (is_frozen or is_installed_file(path) or package.partition(".")[0] in LIBRARIES)


def is_method(member: object) -> bool:
    """One that the user wrote. Python calls methods such as `forward` that no code names."""
    function = innermost(member)
    return isinstance(function, FunctionType) and os.path.isfile(function.__code__.co_filename)


def route_of(dotted_name: str) -> Route:
    return tuple(Step("name", name) for name in dotted_name.split(".") if name)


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
        place = self.packer.place_of(value)
        if place is not None and not isinstance(value, (type, ModuleType)):
            # The import makes these better than a copy could. A bare object is a sentinel.
            is_made_by_import = (
                reducers.wrapped_function(value) is not None
                or type(value) is object
                or (value is not self.root and self.packer.try_dumps(value) is None)
            )
            if is_made_by_import:
                self.packer.note_global(*place)
                return reducers.attribute_of, place
        return reducers.reduce(value) or super().reducer_override(value)


class Packer:
    def __init__(self) -> None:
        self.modules = users_modules()
        # A module stands before those that import from it, so its name for a value is kept.
        self.places = {
            id(value): (module_name, name)
            for module_name, module in reversed(self.modules.items())
            for name, value in reversed(list(vars(module).items()))
        }
        self.noted: dict[int, object] = {}
        self.tried: dict[int, tuple[object, bytes | None]] = {}
        self.names: set[str] = set()  # That the user's code reads, as globals or as attributes.
        self.namespaces: dict[tuple[str, str], Any] = {}  # The modules and classes that it reaches.
        self.sources: dict[str, list[str]] = {}
        self.registered: set[FunctionType] = set()
        self.has_custom_op = False
        self.held: dict[tuple[str, Route], Held] = {}

    def place_of(self, value: object) -> tuple[str, str] | None:
        """A module and a global of it that holds `value`. Its own name comes before any other."""
        if id(value) not in self.places:
            return None
        function = innermost(value)
        if isinstance(function, FunctionType):
            place = (function.__module__, function.__name__)
            if follow(self.modules.get(place[0]), (Step("name", place[1]),)) is value:
                return place
        return self.places[id(value)]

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

    def note_global(self, module: str, name: str) -> None:
        self.note(self.modules[module])
        self.names.add(name)

    def note_class(self, kind: type) -> None:
        if "<locals>" not in kind.__qualname__:
            self.namespaces[kind.__module__, kind.__qualname__] = kind
        for base in kind.__bases__:
            self.note(base)

    def note_function(self, function: FunctionType) -> None:
        if not is_users(function):
            return
        if not os.path.isfile(path := function.__code__.co_filename):
            self.sources[path] = linecache.getlines(path)
        names = {name for code in code_within(function.__code__) for name in code.co_names}
        self.names |= names
        # It may import these when it is called.
        for name, module in self.modules.items():
            if name in names or (name.rpartition(".")[2] in names and "." in name):
                self.note(module)
        # A function that is sent by value takes its globals along, and needs no import.
        home = function.__globals__.get("__name__", "")
        if home in self.modules and "<" not in function.__qualname__:
            first = function.__qualname__.partition(".")[0]
            self.note_global(home, first)

    def hold(self, module: str, route: Route, value: Any, holders: tuple[int, ...] = ()) -> None:
        """Records a value that the import makes, and its parts unless one copy covers them."""
        if (module, route) in self.held or id(value) in holders or value is ABSENT:
            return
        self.note(value)
        is_code = isinstance(innermost(value), FunctionType)
        pickled = self.try_dumps(value)
        self.held[module, route] = Held(module, route, kind_of(value), pickled, is_code)
        if isinstance(value, (type, ModuleType)) or (pickled is not None and not is_code):
            return
        self.note_home(value)
        is_own = is_users(value) if isinstance(value, FunctionType) else self.is_own_type(value)
        for part in parts_of(value):
            inner = follow(value, part)
            if is_own or isinstance(innermost(inner), FunctionType):
                self.hold(module, route + part, inner, (*holders, id(value)))
            elif is_code and type(inner) in (dict, MappingProxyType):
                # A library's own state stays as it is, but it may have registered the user's code.
                for each in list(inner.values()):
                    self.note_registered(each)

    def note_home(self, value: object) -> None:
        """A function that the import makes reads the globals of its module, even a lambda."""
        if isinstance(value, FunctionType):
            self.note(self.modules.get(value.__globals__.get("__name__", "")))

    def is_own_type(self, value: object) -> bool:
        plain = (dict, list, tuple, SimpleNamespace)
        return type(value) in plain or type(value).__module__ in self.modules

    def note_registered(self, value: object) -> None:
        if not isinstance(value, FunctionType) or value in self.registered:
            return
        self.registered.add(value)
        self.note(value)
        self.note_home(value)
        for part in parts_of(value):
            self.note_registered(follow(value, part))

    def hold_what_is_used(self) -> None:
        while wanted := [
            (module, route, value)
            for (module, owner), namespace in self.namespaces.items()
            for name, value in list(vars(namespace).items())
            if (name in self.names and not name.startswith("__")) or (owner and is_method(value))
            if (module, route := route_of(f"{owner}.{name}")) not in self.held
        ]:
            for each in wanted:
                self.hold(*each)
