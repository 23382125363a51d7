"""Finds and reads a definition's workloads."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from ...worker.errors import Unusable
from .definition import Definition
from .reading import LFS_ADVICE, LFS_START, field, object_in, text_of


class Workload(NamedTuple):
    place: str  # The file and the line.
    label: str
    dims: dict[str, int]
    numbers: dict[str, Any]
    files: dict[str, tuple[str, str]]  # For an input, the path and the key of its tensor.
    custom: list[str]
    unavailable: list[str]  # Why a stored tensor cannot be read.


def workload_files(definition: Definition) -> list[Path]:
    path = definition.path
    names = [f"{path.stem}.jsonl", f"{definition.name}.jsonl"]
    if path.name == "definition.json":
        names += ["workload.jsonl", "workloads.jsonl"]
    beside = [path.parent / name for name in dict.fromkeys(names)]
    if found := [each for each in beside if each.is_file()]:
        return found
    # FlashInfer-Bench keeps definitions/ and workloads/ side by side.
    root = next((each.parent for each in path.parents if each.name == "definitions"), None)
    if root is None:
        return []
    for folder in (root / "workloads", root / "traces/workloads"):
        found += (each for name in names for each in folder.rglob(glob.escape(name)))
    return sorted(set(found) or (root / "workloads").glob("*.jsonl"))


def find_blob(written: str, workloads: Path) -> Path | None:
    """Its path starts at the top of the data set, or at a checkout that holds the data set."""
    parts = Path(written).parts
    for start in range(len(parts)):
        for folder in [*workloads.parents, Path.cwd()]:
            if (found := folder.joinpath(*parts[start:])).is_file():
                return found
    return None


def stored_tensor(fields: dict[str, Any], owner: str, workloads: Path) -> tuple[str, str] | str:
    """Its path and key, or why there is none."""
    written, key = (field(fields, name, str, owner) for name in ("path", "tensor_key"))
    found = find_blob(written, workloads)
    if found is None:
        return f"{written} is missing"
    try:
        with found.open("rb") as file:
            is_pointer = file.read(len(LFS_START)) == LFS_START
    except OSError as error:
        return f"{found} cannot be read: {error.strerror}"
    return f"{found} {LFS_ADVICE}" if is_pointer else (os.fspath(found), key)


def read_workload(
    definition: Definition, fields: dict[str, Any], path: Path, line: int
) -> Workload:
    place = f"{path}:{line}"
    owner = f"the workload at {place}"
    axes = field(fields, "axes", dict, owner, {})
    dims = {
        name: field(axes, key, int, f"'axes' in {owner}")
        for key, name in definition.axes.dims.items()
    }
    label = re.sub(r"\W", "", str(fields.get("uuid", "")), flags=re.ASCII)[-8:] or str(line)
    found = Workload(place, label, dims, {}, {}, [], [])
    inputs = {each.key: each for each in definition.inputs}
    for key, source in field(fields, "inputs", dict, owner, {}).items():
        subject = f"'{key}' in {owner}"
        kind = field(source, "type", str, subject)
        if key not in inputs:
            raise Unusable(f"{subject} is no input. Those are {', '.join(inputs)}.")
        name = inputs[key].name
        if kind == "scalar":
            if not isinstance(source.get("value"), (bool, int, float)):
                raise Unusable(f"{subject} needs a number as its 'value'.")
            found.numbers[name] = source["value"]
        elif kind == "custom":
            if not definition.input_maker:
                raise Unusable(f"{subject} is custom, but there is no custom_inputs_entrypoint.")
            found.custom.append(name)
        elif kind == "safetensors":
            stored = stored_tensor(source, subject, path)
            if isinstance(stored, str):
                found.unavailable.append(stored)
            else:
                found.files[name] = stored
        elif kind != "random":
            raise Unusable(
                f"{subject} has the type '{kind}'. Give random, scalar, safetensors or custom."
            )
    # Stored offsets and drawn indices would make a workload that nobody has recorded.
    return found._replace(files={}) if found.unavailable else found


def read_workloads(definition: Definition) -> list[Workload]:
    workloads = []
    for path in workload_files(definition):
        for line, text in enumerate(re.split(r"\r\n?|\n", text_of(path)), 1):
            if not text.strip():
                continue
            fields = object_in(text, path, line)
            if fields.get("definition", definition.name) == definition.name:
                inner = field(fields, "workload", dict, f"{path}:{line}", fields)
                workloads.append(read_workload(definition, inner, path, line))
    return workloads
