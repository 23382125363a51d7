"""Reads a declared op's signature, so that a call which does not fit is known when it is made.

The program checks each case again, and has the last word: ops/declared/ has the full grammar.
"""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

from ..declaration import Declaration
from ..worker.dtype_names import dtype_name
from ..worker.inference import CASE_DTYPES
from ..worker.reference import Reference
from .schema import Arguments, Inexpressible, Parameter, Positions, Schema

FUNCTIONS = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b)}
NAME = r"\b[A-Za-z_]\w*\b(?!\s*\()"
OPTION = r"(\w+)\s*:\s*(int|float|bool|str)\b(?!\s*\[)(.*)"
TENSOR = r"(\w+)\s*:?(.*)\[(.*)\]\s*([?!]?)"
CONTENT = r"\b(positive|probabilities|range|index|offsets|scratch)\b\s*(?:\((.*)\))?"
TYPES = {"int": int, "float": float, "bool": bool, "str": str}


def split(text: str) -> list[str]:
    """At the commas outside brackets."""
    parts, depth = [""], 0
    for c in text:
        depth += (c in "([") - (c in ")]")
        if c == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += c
    return [part.strip() for part in parts if part.strip()]


def constant(text: str) -> Any:
    return eval(text.strip(), {"__builtins__": FUNCTIONS})


class Size:
    """An entry between a tensor's brackets, or the limit of its indices."""

    def __init__(self, text: str) -> None:
        self.is_batch = text.startswith("*")
        self.dims = list(dict.fromkeys(re.findall(NAME, text)))
        # With a prefix, because a dim may have the name of a Python keyword.
        self.tree = ast.parse(re.sub(NAME, r"_\g<0>", text.lstrip("* ")), mode="eval")
        self.code = compile(self.tree, "<signature>", "eval")

    def evaluate(self, dims: Arguments) -> Any:
        values = {f"_{dim}": dims[dim] for dim in self.dims}
        return eval(self.code, {"__builtins__": FUNCTIONS}, values)

    def is_linear_in(self, dim: str) -> bool:
        def degree(node: ast.expr) -> int:
            if isinstance(node, ast.Name):
                return int(node.id == f"_{dim}")
            parts = [degree(x) for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
            operator = getattr(node, "op", None)
            if isinstance(operator, (ast.Add, ast.Sub, ast.USub)):
                return max(parts)
            return sum(parts) * (1 if isinstance(operator, ast.Mult) else 2)

        return degree(self.tree.body) == 1

    def solve(self, dim: str, extent: Any, dims: Arguments) -> Any:
        if self.is_batch:
            return extent
        start = self.evaluate({**dims, dim: 0})
        return (extent - start) // (self.evaluate({**dims, dim: 1}) - start or 1)


class Input(NamedTuple):
    parameter: Parameter
    text: str
    dtype: str  # Empty for the case's.
    sizes: list[Size]
    limit: Size | None
    padding: Size | None

    def extents(self, shape: tuple[int, ...]) -> list[Any]:
        """One for each of `sizes`, and a tuple for *batch."""
        extents: list[Any] = list(shape)
        for at, size in enumerate(self.sizes):
            if size.is_batch and (rank := len(shape) - len(self.sizes) + 1) >= 0:
                extents[at : at + rank] = [tuple(shape[at : at + rank])]
                return extents
        if len(extents) != len(self.sizes):
            raise self.misfit(shape)
        return extents

    def misfit(self, shape: tuple[int, ...]) -> Inexpressible:
        name = self.parameter.name
        return Inexpressible(f"{name} has the sizes {list(shape)}, which do not fit {self.text}")


def read_option(name: str, kind: str, rest: str) -> Parameter:
    parts = re.split(r"(=|\bin(?=\s*\())", rest)
    given = dict(zip(parts[1::2], parts[2::2]))
    default = TYPES[kind](constant(given["="])) if "=" in given else None
    choices = [constant(each) for each in split(given.get("in", "()").strip()[1:-1])]
    return Parameter(name, TYPES[kind], default, choices=(*choices, default))


def read_input(text: str, hooks: Arguments) -> Input:
    if not (found := re.fullmatch(TENSOR, text)):
        raise SyntaxError(text)
    name, words, sizes, mark = found.groups()
    said = re.search(CONTENT, words)
    content, details = (said[1], split(said[2] or "")) if said else ("", [])
    has_positions = content in ("index", "offsets")
    return Input(
        Parameter(
            name,
            is_optional=mark == "?",
            content="hook" if name in hooks else content,
            bounds=(constant(details[0]), constant(details[1])) if content == "range" else None,
        ),
        text,
        re.sub(CONTENT, "", words).strip() or ("i64" if has_positions else ""),
        [Size(each) for each in split(sizes)],
        Size(details[0]) if has_positions else None,
        Size(details[1]) if content == "index" and details[1:] else None,
    )


class DeclaredOp(Schema):
    def __init__(self, declaration: Declaration) -> None:
        self.name = declaration.name
        self.parameters = []
        self.inputs: list[Input] = []
        signature = " ".join(Reference(declaration).signature.split())
        try:
            for text in split(signature.partition("->")[0]):
                if option := re.fullmatch(OPTION, text):
                    self.parameters.append(read_option(*option.groups()))
                else:
                    self.inputs.append(read_input(text, declaration.make))
                    self.parameters.append(self.inputs[-1].parameter)
        except (SyntaxError, NameError, IndexError, TypeError, ValueError):
            raise ValueError(
                f"the signature of {self.name} has a mistake in '{text}'. "
                "`assay list --define FILE` explains it"
            ) from None
        self.sources = self.find_sources()

    def find_sources(self) -> list[tuple[str, Input, int]]:
        """Which size gives each dim. A dim that none gives becomes an option, as in the program."""
        options = {each.name for each in self.parameters}
        sizes = [size for x in self.inputs for size in [x.limit, *x.sizes] if size]
        unknown = list(dict.fromkeys(d for size in sizes for d in size.dims if d not in options))
        sources = []
        while unknown:
            found = [
                (dims[0], x, at)
                for x in self.inputs
                for at, size in enumerate(x.sizes)
                if not x.parameter.is_optional
                and len(dims := [dim for dim in unknown if dim in size.dims]) == 1
                and size.is_linear_in(dims[0])
            ]
            if found:
                sources.append(found[0])
                unknown.remove(found[0][0])
            else:
                self.parameters.append(Parameter(unknown.pop(0), int))
        return sources

    def main_tensor(self, arguments: Arguments) -> Any:
        def rank(x: Input) -> tuple[bool, ...]:
            return x.parameter.is_optional, x.dtype != "", x.dtype[:1] in ("i", "u", "b")

        return arguments[min(self.inputs, key=rank).parameter.name]

    def check(self, arguments: Arguments) -> dict[str, list[Positions]]:
        dims = dict(arguments)
        for dim, x, at in self.sources:
            extent = x.extents(arguments[x.parameter.name].shape)[at]
            dims[dim] = x.sizes[at].solve(dim, extent, dims)
        dtype = self.main_tensor(arguments).dtype
        positions = {}
        for x in self.inputs:
            name = x.parameter.name
            if (tensor := arguments[name]) is None:
                continue
            if not x.dtype and dtype not in CASE_DTYPES:
                raise Inexpressible(f"{name} cannot be {dtype_name(tensor.dtype)}")
            if (given := dtype_name(tensor.dtype)) != (wanted := x.dtype or dtype_name(dtype)):
                raise Inexpressible(f"{name} is {given}, but must be {wanted}")
            if x.extents(tensor.shape) != [size.evaluate(dims) for size in x.sizes]:
                raise x.misfit(tensor.shape)
            if x.limit:
                padding = int(x.padding.evaluate(dims)) if x.padding else None
                positions[name] = [Positions(int(x.limit.evaluate(dims)), padding)]
        return positions
