"""A JSON file in the place of a Python file. This imports no torch until it runs a reference."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

from ...declaration import DECLARATIONS
from ...worker.errors import Unusable
from ...worker.function import Function
from ...worker.user_file import UserFile
from .definition import Definition, is_definition
from .reading import loading_text, read_object
from .solution import Solution


class JsonFile(UserFile):
    """The module of a solution is its entry file, and that of a definition its reference."""

    solution: Solution | None = None
    is_declared = False

    def load(self) -> ModuleType:
        if self.module is None:
            fields = read_object(self.path)
            if is_definition(fields):
                from .program import Program

                self.module = Program(Definition(self.path, fields)).module
            else:
                self.solution = Solution(self.path, fields)
                self.module = self.import_solution(self.solution)
        return self.module

    @staticmethod
    def import_solution(solution: Solution) -> ModuleType:
        package = solution.unpack()
        sys.path.insert(0, str(package))
        importlib.invalidate_caches()
        return UserFile(str(package / solution.entry_file)).load()

    def load_definitions(self) -> None:
        from .declaring import Declarer
        from .program import Program

        if self.is_declared:
            return
        try:
            fields = read_object(self.path)
            if not is_definition(fields):
                raise Unusable("it is a solution. Give it with --kernel python:FILE.json:run.")
            definition = Definition(self.path, fields)
            declaration = Declarer(definition, Program(definition)).declaration()
        except Unusable as error:
            raise Unusable(f"cannot be loaded: {error}") from None
        DECLARATIONS[:] = [declaration]
        self.is_declared = True

    def own_name(self, function: str) -> str:
        """`run` stands for a solution's entry point, whatever that is called."""
        return self.solution.function if self.solution and function == "run" else function

    def find(self, name: str) -> Function | None:
        if ":" in name:
            self.load_definitions()
        return super().find(self.own_name(name))

    def import_text(self, function: str, variable: str) -> str:
        if self.solution is not None:
            return self.solution.import_text(self.own_name(function), variable)
        return loading_text(self.path) + f"{variable} = source[{function!a}]\n"
