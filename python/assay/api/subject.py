"""The kernels and the op of one call, as files that the program loads."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, Union

from ..declaration import CATALOGUE, DECLARATIONS, Declaration
from ..worker.reference import by_position, name_example
from .errors import UsageError
from .packing import pack
from .reducers import is_instance

Function = Callable[..., Any]
Kernel = Union[Function, str]  # A text is a SPEC, such as "cpu" or "plugin:libmine.so".

LOADER = """\
import sys
import assay
sys.path[:] = {path!a}
assay.__path__[1:] = [{package!a}]
from assay.api.unpacking import unpack
{statement}
"""


def name_of(function: Any) -> str:
    """As an identifier. A lambda has none."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", None) or getattr(function, "_name", None)
    if name == "apply" and isinstance(getattr(function, "__self__", None), type):
        name = function.__self__.__name__
    name = name if isinstance(name, str) else type(function).__name__
    return "" if name == "<lambda>" else re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def code_for(value: Any, caller: FrameType) -> str:
    """How the caller can name `value`. `...` if it has no name there, as a lambda has not."""
    if getattr(value, "__name__", None) == "apply" and hasattr(value, "__self__"):
        owner = code_for(value.__self__, caller)
        return owner if owner == "..." else f"{owner}.apply"
    variables = {**caller.f_globals, **caller.f_locals}
    own = getattr(value, "__name__", None)
    names = [name for name, each in variables.items() if each is value and name.isidentifier()]
    for name, module in variables.items():
        if isinstance(module, ModuleType) and vars(module).get(str(own)) is value:
            names.append(f"{name}.{own}")
    return min(names, key=lambda name: (name != own, name.startswith("_")), default="...")


def require_function(value: object, role: str) -> None:
    if not callable(value):
        raise UsageError(f"the {role} is a {type(value).__name__}, and not a function")
    if isinstance(value, type) and not is_autograd(value):
        raise UsageError(f"the {role} is the class {value.__name__}. Give an instance of it")
    if is_instance(value, "triton.runtime.jit", "KernelInterface"):
        raise UsageError(f"the {role} is a Triton kernel. Give the function that launches it")


def is_autograd(kind: type) -> bool:
    return issubclass(kind, getattr(sys.modules.get("torch.autograd"), "Function", ()))


def declaration_of(function: Function) -> Declaration:
    found = [each for each in DECLARATIONS if each.reference is function]
    if not found:
        raise UsageError(
            f"op={name_of(function) or function} is not declared. Put @assay.op on it, "
            "or give it as reference= with example arguments in example="
        )
    *earlier, latest = found
    for each in earlier:
        is_beside = each.origin[0] == latest.origin[0] and each.origin != latest.origin
        if is_beside and each.is_top_level and latest.is_top_level:
            raise UsageError(
                f"{name_of(function)} is declared on lines {each.origin[1]} and {latest.origin[1]} "
                f"of {each.origin[0]}, so op= could mean either. Give each op its own function"
            )
    return latest


def is_file_name(op: object) -> bool:
    return isinstance(op, os.PathLike) or (isinstance(op, str) and op.endswith((".py", ".json")))


def choose_declaration(op: Any, reference: Function | None, example: Any) -> Declaration | None:
    if reference is None and example is None:
        return None if op is None or isinstance(op, str) else declaration_of(op)
    if op is not None:
        raise UsageError("give either op=, or reference= with example=")
    if not callable(reference) or example is None:
        raise UsageError(
            "reference= is a function, and needs example arguments, as in example=(x, weight). "
            "For a function with @assay.op, use op="
        )
    require_function(reference, "reference")
    name = name_of(reference) or "reference"
    return Declaration(name, reference, None, example, "", [], {}, None, ("", 0))


class Subject:
    def __init__(
        self,
        kernels: Kernel | Sequence[Kernel] | Mapping[str, Function],
        op: Any,
        reference: Function | None,
        example: Any,
        caller: FrameType,
    ) -> None:
        self.caller = caller
        op = next((each.name for each in CATALOGUE if each.reference is op), op)
        # The file of a KernelBench problem, or of another benchmark's definition.
        self.file = os.fspath(op) if is_file_name(op) else None
        if self.file is not None and (reference is not None or example is not None):
            raise UsageError("give either op=, or reference= with example=")
        op = None if self.file else op
        self.declaration = choose_declaration(op, reference, example)
        self.op_name = self.declaration.name if self.declaration else op
        self.specs: list[str] = []
        self.kernel_code: dict[str, str] = {}
        self.functions: dict[str, object] = {}
        named: list[tuple[str, object]]
        if isinstance(kernels, Mapping):
            named = [(re.sub(r"\W", "_", str(name)), each) for name, each in kernels.items()]
        else:
            listed = kernels if isinstance(kernels, (list, tuple)) else [kernels]
            named = [(name_of(each) or "kernel", each) for each in listed]
        if not named:
            raise UsageError("there is no kernel to check")
        for name, each in named:
            self.add(name, each, reference, example)

        # What a call of assay.replay needs to say besides the case and the kernel.
        self.op_code = ""
        if reference is not None:
            codes = (code_for(each, caller) for each in (reference, example))
            self.op_code = ", reference={}, example={}".format(*codes)
        elif callable(op):
            self.op_code = f", op={code_for(op, caller)}"
        elif self.file is not None:
            self.op_code = f", op={self.file!r}"

    def add(self, name: str, kernel: Any, reference: Function | None, example: Any) -> None:
        if isinstance(kernel, str):
            self.specs.append(kernel)
            return
        # The answer to a KernelBench problem is a class.
        if self.file is None or not isinstance(kernel, type):
            require_function(kernel, "kernel")
        while name in self.functions:
            name += "_"
        self.kernel_code[name] = code_for(kernel, self.caller)
        if reference is not None and not isinstance(example, Mapping):
            kernel = Positional(kernel, list(name_example(reference, example)))
        self.functions[name] = kernel

    def refuse_trainable_reference(self) -> None:
        """Only the gradients of arguments are compared, and a pass must not suggest more."""
        reference: Any = self.declaration and self.declaration.reference
        if is_instance(reference, "torch.nn", "Module") and any(
            each.requires_grad for each in reference.parameters()
        ):
            raise UsageError(
                "grad=True checks the gradients of arguments, and not those of a module's "
                "parameters. Make the weights arguments, as with torch.func.functional_call. "
                "To check only the inputs' gradients, call reference.requires_grad_(False)"
            )

    def write(self, scratch: Path, needs_device: bool) -> tuple[list[str], dict[str, str]]:
        """The flags that load it, and the name under which to show each temporary path."""
        flags = [f"--op={self.op_name}"] if self.op_name else []
        flags += [f"--define={self.file}"] if self.file else []
        flags += [f"--kernel={spec}" for spec in self.specs]
        shown = {}
        for number, (name, function) in enumerate(self.functions.items()):
            file = scratch / f"_assay_kernel_{number}.py"
            self.write_loader(file, name, function, f"globals()[{name!a}] = {{}}", needs_device)
            flags.append(f"--kernel=python:{file}:{name}")
            shown.update({f"python:{file}:{name}": name, str(file): name})
        if self.declaration is not None:
            file, name = scratch / "_assay_op.py", f"the reference {self.op_name}"
            # Its module may declare other ops too, which are not part of this call.
            statement = "assay.declaration.DECLARATIONS[:] = [{}]"
            self.write_loader(file, name, self.declaration, statement, needs_device)
            flags.append(f"--define={file}")
            shown[str(file)] = "the definition"
        return flags, shown

    def write_loader(
        self, file: Path, name: str, value: object, statement: str, needs_device: bool
    ) -> None:
        try:
            packed = pack(value, self.caller, needs_device)
        except Exception as error:
            raise UsageError(
                f"{name} cannot be copied to a process of its own: {error}. Create that object "
                "inside the function, or at the top level of a module that can be imported"
            ) from None
        file.with_suffix(".pickle").write_bytes(packed)
        loader = LOADER.format(
            path=[os.path.abspath(each) for each in sys.path],
            package=str(Path(__file__).parents[1]),
            statement=statement.format(f"unpack({str(file.with_suffix('.pickle'))!a})"),
        )
        file.write_text(loader, "utf-8")


class Positional:
    """Becomes `by_position(kernel, names)` when it is unpickled."""

    def __init__(self, kernel: Function, names: list[str]) -> None:
        self.arguments = (kernel, names)

    def __reduce__(self) -> tuple[Any, ...]:
        return by_position, self.arguments
