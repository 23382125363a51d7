"""Writes the index of python/assay/catalogue/ for the program, and its tables for the manual.

Usage: python scripts/update_catalogue.py, with a Python that has torch.
"""

from __future__ import annotations

import ast
import inspect
import itertools
import json
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

from assay import catalogue  # noqa: E402
from assay.declaration import Declaration  # noqa: E402
from assay.worker.definition_server import description_of  # noqa: E402

INDEX = ROOT / "ops/declared/catalogue.jsonl"
PAGE = ROOT / "docs/catalogue.md"
MARK = "<!-- scripts/update_catalogue.py writes the rest of this page. -->\n"


def plain_definition(function: FunctionType) -> ast.FunctionDef:
    """Without its decorators and annotations, whose names a snippet does not import."""
    definition = ast.parse(inspect.getsource(function)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    for node in ast.walk(definition):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list, node.returns = [], None
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
        elif isinstance(node, ast.arg):
            node.annotation = None
    return definition


def standalone_source(wanted: list[Any]) -> str:
    """These functions, each after the modules, constants and helpers that it uses."""
    lines: set[str] = set()
    functions: dict[str, tuple[FunctionType, str]] = {}

    def add(function: FunctionType) -> None:
        definition = plain_definition(function)
        names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
        local = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        for name in sorted((names - local) & function.__globals__.keys()):
            value = function.__globals__[name]
            if isinstance(value, ModuleType):
                alias = "" if name == value.__name__ else f" as {name}"
                lines.add(f"import {value.__name__}{alias}")
            elif str(getattr(value, "__module__", "")).startswith(catalogue.__name__):
                add(value)
            elif callable(value):
                lines.add(f"from {value.__module__} import {name}")
            else:
                lines.add(f"{name} = {value!r}")
        first, _ = functions.setdefault(function.__name__, (function, ast.unparse(definition)))
        if first is not function:
            raise ValueError(f"{wanted[-1].__name__} uses two functions called {first.__name__}")

    for each in wanted:
        add(each)
    head = "\n".join(sorted(lines, key=lambda line: ("=" in line, line)))
    return "\n\n".join([head, *(text for _, text in functions.values())]).strip()


def definition_file(declaration: Declaration) -> str:
    """A file for --define, which a user can edit."""
    hooks = ", ".join(f"{name!r}: {hook.__name__}" for name, hook in declaration.make.items())
    keywords = {
        "where": declaration.where and repr(declaration.where),
        "make": hooks and f"{{{hooks}}}",
        "grad": declaration.grad is not None and repr(declaration.grad),
        "bench": repr(declaration.bench),
    }
    arguments = [repr(declaration.signature), *(f"{k}={v}" for k, v in keywords.items() if v)]
    start = f"\ndef {declaration.name}("
    decorator = "\n@assay.op(\n" + "".join(f"    {each},\n" for each in arguments) + ")"
    source = standalone_source([*declaration.make.values(), declaration.reference])
    return f"import assay\n{source}".replace(start, decorator + start)


def first_paragraph(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def entry_of(declaration: Declaration) -> dict[str, Any]:
    reference = declaration.reference
    assert isinstance(reference, FunctionType) and reference.__name__ == declaration.name
    described = description_of(declaration)
    del described["origin"]
    return {
        **described,
        "family": first_paragraph(sys.modules[reference.__module__]).rstrip("."),
        "summary": first_paragraph(reference),
        # For snippets, which import torch themselves.
        "source": standalone_source([reference]).replace("import torch\n", "").strip(),
        "definition": definition_file(declaration),
    }


def tables(entries: list[dict[str, Any]]) -> str:
    lines = []
    for family, members in itertools.groupby(entries, lambda entry: entry["family"]):
        lines += ["", f"## {family}", "", "| Op | Computes | Signature |", "|---|---|---|"]
        for each in members:
            where = f", where `{each['where']}`" if each["where"] else ""
            cells = (f"`{each['name']}`", each["summary"], f"`{each['signature']}`{where}")
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def derived_files() -> dict[Path, str]:
    entries = [entry_of(each) for each in catalogue.load()]
    introduction = PAGE.read_text("utf-8").partition(MARK)[0]
    return {
        INDEX: "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in entries),
        PAGE: introduction + MARK + tables(entries),
    }


if __name__ == "__main__":
    for path, text in derived_files().items():
        path.write_text(text, "utf-8")
