"""Writes a definition's sizes and constraints in the language of signatures."""

from __future__ import annotations

import ast
import copy
from collections.abc import Mapping, Sequence
from typing import Any

from ...worker.errors import Unusable
from .reading import field

FUNCTIONS = {"min": min, "max": max}
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
LARGEST_EXPONENT = 62


class NotAboutSizes(Exception):
    """An expression needs more than the sizes, or more than a signature's language has."""


def parse(text: str, owner: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise Unusable(f"{owner} has '{text}', which is not a Python expression.") from None


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """`text` is a size or a limit from this file."""
    return eval(text, {"__builtins__": FUNCTIONS}, dict(values))


def names_in(text: str) -> list[str]:
    found = (each.id for each in ast.walk(ast.parse(text)) if isinstance(each, ast.Name))
    return [name for name in found if name not in FUNCTIONS]


class Axes:
    def __init__(self, fields: dict[str, Any], names: dict[str, str]) -> None:
        self.fields = fields
        # For each var axis, the name of its dim.
        self.dims = {
            key: names[key]
            for key, each in fields.items()
            if field(each, "type", str, f"the axis '{key}'") == "var"
        }
        self.limits: list[str] = []  # What the sizes need in order to be whole numbers.
        self.shapes: Mapping[str, Sequence[str]] = {}
        self.options: Mapping[str, str] = {}
        self.unfinished: list[str] = []
        self.sizes: dict[str, str] = {}
        self.sizes = {key: ast.unparse(self.axis(key)) for key in fields}

    def size(self, text: str, owner: str) -> str:
        if text in self.fields:
            return self.sizes[text]
        return ast.unparse(self.required(text, owner))

    def values(self, dims: Mapping[str, int]) -> dict[str, int]:
        """Every axis that follows from these dims, under its name in the file."""
        return {
            key: evaluate(size, dims)
            for key, size in self.sizes.items()
            if dims.keys() >= set(names_in(size))
        }

    def limit(
        self, node: ast.expr, shapes: Mapping[str, Sequence[str]], options: Mapping[str, str]
    ) -> str:
        """A constraint as `where` takes it. Raises NotAboutSizes."""
        self.shapes, self.options = shapes, options
        return ast.unparse(self.translate(node))

    def required(self, text: str, owner: str) -> ast.expr:
        try:
            found = self.translate(parse(text, owner))
        except NotAboutSizes as error:
            raise Unusable(f"{owner} has '{text}', in which {error}.") from None
        if isinstance(found, ast.Constant) and (type(found.value) is not int or found.value < 0):
            raise Unusable(f"{owner} has '{text}', which gives {found.value!r}, and not a size.")
        return found

    def axis(self, key: str) -> ast.expr:
        owner, fields = f"the axis '{key}'", self.fields[key]
        if key in self.sizes:
            return parse(self.sizes[key], owner)
        if key in self.dims:
            return ast.Name(self.dims[key])
        if fields["type"] == "const":
            return self.required(str(field(fields, "value", int, owner)), owner)
        if fields["type"] != "expr":
            raise Unusable(f"{owner} has the type '{fields['type']}'. Give const, var or expr.")
        if key in self.unfinished:
            raise Unusable(f"{owner} is defined by itself: {' -> '.join([*self.unfinished, key])}.")
        self.unfinished.append(key)
        found = self.required(field(fields, "expression", str, owner), owner)
        self.unfinished.pop()
        return found

    def translate(self, node: ast.expr) -> ast.expr:
        """Only dims are left, and whatever has none is computed."""
        made = self.with_dims(copy.copy(node))
        text = ast.unparse(made)
        if names_in(text):
            return made
        try:
            value = evaluate(text, {})
        except ArithmeticError as error:
            raise NotAboutSizes(f"there is a {error}") from None
        return ast.Constant(int(value) if type(value) is float and value.is_integer() else value)

    def with_dims(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Constant) and type(node.value) in (bool, int, float):
            return node
        if isinstance(node, ast.Name):
            if node.id in self.options and node.id not in self.fields:
                return ast.Name(self.options[node.id])
            if node.id not in self.fields:
                raise NotAboutSizes(f"'{node.id}' is no axis")
            return self.axis(node.id)
        if isinstance(node, ast.BinOp):
            return self.arithmetic(self.translate(node.left), node.op, self.translate(node.right))
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Invert):
            operand = self.translate(node.operand)
            if isinstance(node.op, ast.Not):
                return ast.UnaryOp(node.op, operand)
            is_plus = isinstance(node.op, ast.UAdd)
            return operand if is_plus else ast.BinOp(ast.Constant(0), ast.Sub(), operand)
        if isinstance(node, ast.BoolOp):
            return ast.BoolOp(node.op, [self.translate(each) for each in node.values])
        if isinstance(node, ast.Compare):
            return self.comparison(node)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in FUNCTIONS and node.args[1:]:
            made, *others = map(self.translate, node.args)
            for each in others:
                made = ast.Call(node.func, [made, each], [])
            return made
        return self.extent(node)

    def arithmetic(self, left: ast.expr, operator: ast.operator, right: ast.expr) -> ast.expr:
        is_fixed = isinstance(left, ast.Constant) and isinstance(right, ast.Constant)
        if isinstance(operator, ast.Pow):
            exponent = right.value if isinstance(right, ast.Constant) else None
            if type(exponent) is not int or not 0 <= exponent <= LARGEST_EXPONENT:
                raise NotAboutSizes("an exponent is not a small whole number")
            made: ast.expr = left if exponent else ast.Constant(1)
            for _ in range(exponent - 1):
                made = ast.BinOp(made, ast.Mult(), left)
            return made
        if isinstance(operator, ast.Div) and not is_fixed and not self.shapes:
            remainder = ast.unparse(ast.BinOp(left, ast.Mod(), right))
            self.limits.append(f"{remainder} == 0")
            return ast.BinOp(left, ast.FloorDiv(), right)
        if not is_fixed and not isinstance(operator, ARITHMETIC):
            raise NotAboutSizes("assay cannot follow one of the operators")
        return ast.BinOp(left, operator, right)

    def comparison(self, node: ast.Compare) -> ast.expr:
        (first, *_), (right, *_) = node.ops, node.comparators
        for side in (node.left, right) if len(node.ops) == 1 else ():
            # Sizes are positive, so both sides can be multiplied by a divisor.
            if isinstance(side, ast.BinOp) and isinstance(side.op, ast.Div):
                scaled = [
                    side.left if each is side else ast.BinOp(each, ast.Mult(), side.right)
                    for each in (node.left, right)
                ]
                return self.comparison(ast.Compare(scaled[0], node.ops, scaled[1:]))
        left = self.translate(node.left)
        if all(isinstance(each, COMPARISONS) for each in node.ops):
            return ast.Compare(left, node.ops, [self.translate(each) for each in node.comparators])
        is_list = isinstance(right, (ast.Tuple, ast.List, ast.Set))
        if len(node.ops) > 1 or not isinstance(first, (ast.In, ast.NotIn)) or not is_list:
            raise NotAboutSizes("assay cannot follow a comparison")
        choices = ast.Tuple([self.translate(each) for each in getattr(right, "elts", ())])
        made = ast.Compare(left, [ast.In()], [choices])
        return made if isinstance(first, ast.In) else ast.UnaryOp(ast.Not(), made)

    def extent(self, node: ast.expr) -> ast.expr:
        """Of x.shape[1], x.size(1) or len(x)."""
        text = ast.unparse(node)
        for key, sizes in self.shapes.items():
            for dim in range(-len(sizes), len(sizes)):
                forms = [f"{key}.shape[{dim}]", f"{key}.size({dim})", f"len({key})" * (dim == 0)]
                if text in forms:
                    return parse(sizes[dim], key)
        raise NotAboutSizes(f"assay cannot follow '{text}'")
