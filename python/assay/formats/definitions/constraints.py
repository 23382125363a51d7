"""Sorts a definition's constraints by how assay can meet them."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from ...worker.errors import Unusable
from .axes import NotAboutSizes, parse
from .definition import Definition


class Constraints(NamedTuple):
    limits: list[str]  # On dims, for `where`.
    totals: dict[str, str]  # For a tensor of offsets, the size that its last value must be.
    others: list[str]  # As they were written. Inputs are drawn until they meet these.


def parts_of(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for each in node.values for part in parts_of(each)]
    return [node]


def last_value_and_size(node: ast.expr, definition: Definition) -> tuple[str, ast.expr] | None:
    """The parts of `total == starts[-1].item()`, either way round."""
    if not isinstance(node, ast.Compare) or [type(each) for each in node.ops] != [ast.Eq]:
        return None
    sides = [node.left, *node.comparators]
    for value, size in (sides, reversed(sides)):
        found = re.fullmatch(r"(?:int\()?(\w+)\[-1\](?:\.item\(\))?\)?", ast.unparse(value))
        for tensor in definition.tensors:
            is_list = tensor.is_integer and len(tensor.sizes or ()) == 1
            if found and tensor.key == found[1] and is_list:
                return tensor.key, size
    return None


def sort_constraints(definition: Definition) -> Constraints:
    found = Constraints(list(dict.fromkeys(definition.axes.limits)), {}, [])
    shapes = {each.key: each.sizes or [] for each in [*definition.tensors, *definition.outputs]}
    options = {each.key: each.name for each in definition.numbers}
    for text in definition.constraints:
        for part in parts_of(parse(text, "'constraints'")):
            try:
                pair = last_value_and_size(part, definition)
                if pair and pair[0] not in found.totals:
                    found.totals[pair[0]] = definition.axes.limit(pair[1], shapes, options)
                    continue
                limit = definition.axes.limit(part, shapes, options)
            except NotAboutSizes:
                found.others.append(ast.unparse(part))
                continue
            if limit == "False":
                raise Unusable(f"its const axes do not meet its constraint '{text}'.")
            if limit != "True":
                found.limits.append(limit)
    return found
