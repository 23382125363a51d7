"""Reads the JSON of definitions, workloads and solutions, with errors that name the field."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TypeVar

from ...worker.errors import Unusable

Kind = TypeVar("Kind")

KIND_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}
LFS_START = b"version https://git-lfs"
LFS_ADVICE = "is a Git LFS pointer, and not the data. Run `git lfs pull` in its repository"


def text_of(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith(LFS_START):
            raise Unusable(f"{path} {LFS_ADVICE}.")
        # JSON's own rule, which knows UTF-16 and byte-order marks.
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise Unusable(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise Unusable(f"{path} is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None


def object_in(text: str, path: Path, first_line: int = 1) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}:{first_line + error.lineno - 1}:{error.colno}"
        raise Unusable(f"{place}: this is not valid JSON: {error.msg}.") from None
    if not isinstance(found, dict):
        raise Unusable(f"{path}:{first_line}: expected a JSON object.")
    return found


def read_object(path: Path) -> dict[str, Any]:
    return object_in(text_of(path), path)


def loading_text(definition: Path) -> str:
    """Code for snippets and tests, which puts the globals of the reference in the dict `source`."""
    return (
        "import json, pathlib\n\n"
        "source = {}\n"
        f"exec(json.loads(pathlib.Path({str(definition)!a}).read_bytes())['reference'], source)\n"
    )


def field(fields: Any, key: str, kind: type[Kind], owner: str, default: Kind | None = None) -> Kind:
    """`owner` names the object in an error. A null stands for the default, if there is one."""
    if not isinstance(fields, dict):
        raise Unusable(f"{owner} must be an object.")
    value: Any = default if fields.get(key) is None else fields[key]
    if value is None:
        raise Unusable(f"{owner} lacks '{key}'.")
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is int):
        raise Unusable(f"'{key}' of {owner} must be {KIND_NAMES[kind]}.")
    return value
