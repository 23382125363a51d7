"""The user's file, and the functions in it."""

from __future__ import annotations

import importlib
import operator
import os
import sys
from pathlib import Path
from types import ModuleType

from .. import catalogue
from ..declaration import DECLARATIONS
from ..formats import kernelbench
from .function import Function
from .reference import reference_named


class UserFile:
    def __init__(self, path: str) -> None:
        self.path = Path(os.path.abspath(path))
        self.module: ModuleType | None = None
        self.given_globals: dict[str, object] = {}  # The file's code starts with these.

    def find_package(self) -> tuple[Path, str]:
        """The folder that its top package is in, and its package's name, which may be empty."""
        root = self.path.parent
        while (root / "__init__.py").is_file() and root.name.isidentifier():
            root = root.parent
        return root, ".".join(self.path.parent.relative_to(root).parts)

    def import_text(self, function: str, variable: str) -> str:
        """Source code that loads the file as `load` does, and sets `variable` to its function."""
        root, package = self.find_package()
        name = f"{package}.{self.path.stem}" if package else self.path.stem
        return (
            f"sys.path[:0] = {sorted({str(root), str(self.path.parent)})!a}\n"
            f"source = importlib.machinery.SourceFileLoader({name!a}, {str(self.path)!a})\n"
            "spec = importlib.util.spec_from_loader(source.name, source)\n"
            "module = importlib.util.module_from_spec(spec)\n"
            "sys.modules.setdefault(source.name, module)\n"
            "exec(source.source_to_code(source.get_data(source.path), source.path), vars(module))\n"
            f"{variable} = module.{function}\n"
        )

    def load(self) -> ModuleType:
        """As `python FILE` would run it, but under its own name and inside its package."""
        if self.module is not None:
            return self.module
        root, package = self.find_package()
        sys.path.insert(0, str(self.path.parent))
        if package:
            sys.path.insert(0, str(root))
            importlib.import_module(package)
        sys.argv = [str(self.path)]

        name = f"{package}.{self.path.stem}" if package else self.path.stem
        module = ModuleType(name + "_" if name in sys.modules else name)
        vars(module).update(self.given_globals)
        module.__file__, module.__package__ = str(self.path), package
        sys.modules[module.__name__] = module
        # Never from cached bytecode, which misses an edit within the same second.
        code = compile(self.path.read_bytes(), self.path, "exec", dont_inherit=True)
        exec(code, vars(module))
        self.module = module
        return module

    def load_definitions(self) -> None:
        """Also declares the op of a KernelBench problem, which no kernel's process needs."""
        names = vars(self.load())
        if not DECLARATIONS and kernelbench.is_problem(names):
            DECLARATIONS.append(kernelbench.declare(str(self.path)))

    def find(self, name: str) -> Function | None:
        """`name` may also be eager:OP or compiled:OP for a declared op, or formula:OP."""
        form, _, op = name.partition(":")
        if op and form == "formula":
            from . import formulas

            return formulas.compiled(op)
        if op:
            return reference_named(op).as_function(is_compiled=form == "compiled")
        try:
            target = operator.attrgetter(name)(self.load())
        except AttributeError:
            return None
        return Function(target)

    def function_names(self) -> list[str]:
        members = vars(self.load()).items()
        return [name for name, value in members if callable(value) and not name.startswith("__")]


class CatalogueFile(UserFile):
    """Stands for a file that declares every op of the catalogue."""

    PATH = "<catalogue>"

    def load(self) -> ModuleType:
        DECLARATIONS[:] = catalogue.load()
        return catalogue
