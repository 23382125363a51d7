"""A problem's file, run with other numbers in place of some of those that it states."""

from __future__ import annotations

import ast
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...worker.errors import Unusable

INPUT_FUNCTIONS = ("get_inputs", "get_init_inputs")
TABLE = "__assay_numbers__"


class Number(NamedTuple):
    """A whole number in the source, which may be a size."""

    name: str
    value: int


def whole_number(node: ast.AST) -> int | None:
    """The value of an expression such as 4096 * 2."""
    kinds = (ast.Constant, ast.BinOp, ast.operator)
    if not isinstance(node, ast.expr) or not all(isinstance(n, kinds) for n in ast.walk(node)):
        return None
    value = eval(compile(ast.Expression(node), "<size>", "eval"))
    return value if type(value) is int else None


class NumberFinder:
    """Replaces the numbers of globals and of the two input functions with lookups in a table."""

    def __init__(self) -> None:
        self.numbers: list[Number] = []

    def visit(self, statements: list[ast.stmt]) -> None:
        for each in statements:
            if isinstance(each, ast.FunctionDef) and each.name in INPUT_FUNCTIONS:
                self.visit(each.body)
            elif isinstance(each, ast.Assign):
                each.value = self.replace(each.value, each.targets[0])
            elif isinstance(each, ast.AnnAssign) and each.value is not None:
                each.value = self.replace(each.value, each.target)
            elif isinstance(each, ast.Return) and each.value is not None:
                each.value = self.replace(each.value, "size")

    def replace(self, node: ast.expr, target: ast.expr | str) -> ast.expr:
        name = target if isinstance(target, str) else getattr(target, "id", "size")
        value = whole_number(node)
        # A 1 in a shape is there for broadcasting.
        if value is not None and value > 1:
            self.numbers.append(Number(name, value))
            position = ast.Constant(len(self.numbers) - 1)
            lookup = ast.Subscript(ast.Name(TABLE, ast.Load()), position, ast.Load())
            return ast.copy_location(lookup, node)
        if isinstance(node, (ast.Tuple, ast.List)):
            unpacked = getattr(target, "elts", [])
            names = unpacked if len(unpacked) == len(node.elts) else None
            node.elts = self.replace_each(node.elts, name, names)
        elif isinstance(node, ast.Dict):
            keys = [str(getattr(key, "value", name)) for key in node.keys]
            node.values = self.replace_each(node.values, name, keys)
        elif isinstance(node, ast.Call):
            node.args = self.replace_each(node.args, name)
            node.func = self.replace(node.func, name)
            for keyword in node.keywords:
                keyword.value = self.replace(keyword.value, keyword.arg or name)
        elif isinstance(node, ast.Attribute):
            node.value = self.replace(node.value, name)
        elif isinstance(node, ast.BinOp):
            # The factor in 4 * dim is no size, but the sizes in torch.rand(8, 8) * 2 are.
            node.left, node.right = (
                side if whole_number(side) is not None else self.replace(side, name)
                for side in (node.left, node.right)
            )
        return node

    def replace_each(self, nodes: list[ast.expr], name: str, names: Any = None) -> list[ast.expr]:
        names = names or [f"{name}_{i}" if len(nodes) > 1 else name for i in range(len(nodes))]
        return [self.replace(node, target) for node, target in zip(nodes, names)]


def is_dropout_rate(name: str, value: object) -> bool:
    return "drop" in name.lower() and isinstance(value, float) and 0 < value <= 1


class Source:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        tree = ast.parse(self.path.read_bytes(), path)
        finder = NumberFinder()
        finder.visit(tree.body)
        self.numbers = finder.numbers
        self.code = compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
        if str(self.path.parent) not in sys.path:
            sys.path.insert(0, str(self.path.parent))

    def run_as_written(self, changes: Mapping[int, int]) -> dict[str, Any]:
        table = [changes.get(i, number.value) for i, number in enumerate(self.numbers)]
        namespace = {"__name__": "problem", "__file__": str(self.path), TABLE: table}
        exec(self.code, namespace)
        for name in ("Model", *INPUT_FUNCTIONS):
            if not callable(namespace.get(name)):
                raise Unusable(
                    f"defines no {name}. A KernelBench problem has a class Model, and the "
                    "functions get_inputs() and get_init_inputs()."
                )
        return namespace

    def stated_globals(self) -> dict[str, Any]:
        return {name: x for name, x in self.run_as_written({}).items() if not name.startswith("__")}

    def run(self, changes: Mapping[int, int]) -> dict[str, Any]:
        """The file's globals, with these values for the numbers at these positions."""
        namespace = self.run_as_written(changes)
        namespace.update({name: 0.0 for name, x in namespace.items() if is_dropout_rate(name, x)})
        return namespace
