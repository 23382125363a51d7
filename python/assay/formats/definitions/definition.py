"""What a definition's file says. This runs none of its code."""

from __future__ import annotations

import keyword
import re
from pathlib import Path
from typing import Any, NamedTuple

from ...worker.errors import Unusable
from .axes import Axes
from .reading import field

# The formats' names, which are torch's, and those of a signature.
DTYPES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "int64": "i64",
    "int32": "i32",
    "int16": "i16",
    "int8": "i8",
    "uint8": "u8",
    "bool": "bool",
}


class Operand(NamedTuple):
    key: str  # Its name in the file.
    name: str  # Its name in the signature.
    dtype: str
    sizes: list[str] | None  # In the signature's language. None for a Python number.
    description: str

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_integer(self) -> bool:
        return "int" in self.dtype


def identifier(text: str) -> str:
    """As a signature and Python both accept it."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    if not name or name[0].isdigit():
        name = "_" + name
    return name + "_" if keyword.iskeyword(name) or name in ("expect", "dtype") else name


def is_definition(fields: dict[str, Any]) -> bool:
    return "sources" not in fields and "spec" not in fields


class Definition:
    def __init__(self, path: Path, fields: dict[str, Any]) -> None:
        owner = "the definition"
        self.path = path
        self.name = field(fields, "name", str, owner)
        self.source = field(fields, "reference", str, owner)
        self.input_maker = field(fields, "custom_inputs_entrypoint", str, owner, "")
        self.constraints = [str(each) for each in field(fields, "constraints", list, owner, [])]
        inputs, outputs = (field(fields, part, dict, owner) for part in ("inputs", "outputs"))
        if not inputs or not outputs:
            raise Unusable("a definition needs an input and an output.")
        # An input that is a number and has the name of an axis stands for that axis.
        numbers = [
            key for key, each in inputs.items() if isinstance(each, dict) and not has_shape(each)
        ]
        taken = {identifier(key) for key in [*inputs, *outputs] if key not in numbers}
        axes = field(fields, "axes", dict, owner)
        self.axes = Axes(axes, {key: free_name(identifier(key), taken) for key in axes})
        self.inputs = [self.operand(*each, f"the input '{each[0]}'") for each in inputs.items()]
        self.outputs = [self.operand(*each, f"the output '{each[0]}'") for each in outputs.items()]

    def operand(self, key: str, fields: Any, owner: str) -> Operand:
        dtype = field(fields, "dtype", str, owner).removeprefix("torch.")
        dtype = next((name for name, own in DTYPES.items() if own == dtype), dtype)
        if dtype not in DTYPES:
            raise Unusable(f"{owner} is {dtype}, which assay lacks. It has {', '.join(DTYPES)}.")
        sizes = None
        if has_shape(fields):
            shape = field(fields, "shape", list, owner)
            sizes = [self.axes.size(str(each), f"the shape of {owner}") for each in shape]
        return Operand(key, identifier(key), dtype, sizes, str(fields.get("description") or ""))

    @property
    def tensors(self) -> list[Operand]:
        return [each for each in self.inputs if each.sizes is not None]

    @property
    def numbers(self) -> list[Operand]:
        return [each for each in self.inputs if each.sizes is None]


def has_shape(fields: dict[str, Any]) -> bool:
    return fields.get("shape") is not None


def free_name(name: str, taken: set[str]) -> str:
    while name in taken or name in ("min", "max", "cdiv", "len", "pow2"):
        name += "_"
    return name
