"""The Python source inside a definition: its reference, and the function that makes inputs."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature, signature
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ...worker.errors import Unusable
from .definition import Definition, Operand


def with_arguments(function: Callable[..., Any], names: Iterable[str]) -> Callable[..., Any]:
    """Gives a function of *arguments these names, so that assay knows what to pass."""
    parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in names]
    vars(function)["__signature__"] = Signature(parameters)
    return function


def changed_name(node: ast.AST) -> str | None:
    """The x of `x[i] = y`, of `x += y` and of `x[i].copy_(y)`."""
    target: ast.expr
    if isinstance(node, ast.AugAssign):
        target = node.target
    elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        target = node
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        method = node.func.attr
        if not method.endswith("_") or method.endswith("__") or method == "requires_grad_":
            return None
        target = node.func.value
    else:
        return None
    while isinstance(target, ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else None


class Program:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        file = f"{definition.path}:reference"
        # For tracebacks, and for compilers that read a function's source.
        lines = definition.source.splitlines(keepends=True)
        linecache.cache[file] = (len(definition.source), None, lines, file)
        self.tree = ast.parse(definition.source, file)
        self.module = ModuleType(f"reference_{len(sys.modules)}")
        self.module.__file__ = file
        sys.modules[self.module.__name__] = self.module
        exec(compile(self.tree, file, "exec", dont_inherit=True), vars(self.module))
        for name in filter(None, ["run", definition.input_maker]):
            if not callable(vars(self.module).get(name)):
                raise Unusable(f"its reference defines no function '{name}'.")
        # A tool may have sorted the file's keys.
        order = list(signature(self.module.run).parameters)
        if all(each.key in order for each in definition.inputs):
            definition.inputs.sort(key=lambda each: order.index(each.key))

    def written_inputs(self) -> list[str]:
        """The tensors that `run` changes in place, as far as its own text shows."""
        functions = [each for each in self.tree.body if isinstance(each, ast.FunctionDef)]
        run = next((each for each in reversed(functions) if each.name == "run"), None)
        if run is None:
            return []
        nodes = list(ast.walk(run))
        assigned = {
            name.id
            for node in nodes
            if isinstance(node, ast.Assign)
            for name in ast.walk(ast.Tuple(node.targets))
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
        changed = set(map(changed_name, nodes)) - assigned
        pairs = zip([*run.args.posonlyargs, *run.args.args], self.definition.inputs)
        return [each.name for own, each in pairs if own.arg in changed and each.sizes is not None]

    def reference(self, main: Operand | None) -> Callable[..., Any]:
        """An output with the dtype of the input `main` follows that input under --dtype."""
        run, inputs, outputs = self.module.run, self.definition.inputs, self.definition.outputs
        dtypes = [
            None if main and each.dtype == main.dtype else getattr(torch, each.dtype)
            for each in outputs
        ]
        position = inputs.index(main) if main else 0

        def reference(*arguments: Any) -> Any:
            results = run(*arguments)
            if isinstance(results, Mapping):
                results = [results.get(each.key) for each in outputs]
            results = results if isinstance(results, (tuple, list)) else [results]
            if len(results) != len(outputs):
                return results
            # The stated dtype holds, also where the source has another, as under --dtype.
            return tuple(
                cast(result, dtype or arguments[position].dtype)
                for result, dtype in zip(results, dtypes)
            )

        return with_arguments(reference, [each.name for each in inputs])

    def custom_inputs(self, dims: Mapping[str, int], given: Mapping[str, Any]) -> dict[str, Any]:
        """Both `given` and the result go by the names of the signature."""
        definition = self.definition
        numbers = {each.key: given[each.name] for each in definition.numbers if each.name in given}
        make = getattr(self.module, definition.input_maker)
        made = make({**definition.axes.values(dims), **numbers}, torch.device("cpu"))
        if not isinstance(made, Mapping):
            raise Unusable(f"{definition.input_maker} gives a {type(made).__name__}, not a dict.")
        return {each.name: made[each.key] for each in definition.inputs if each.key in made}


def cast(result: Any, dtype: torch.dtype) -> Any:
    if isinstance(result, Tensor):
        return result if result.dtype == dtype else result.to(dtype)
    return torch.tensor(result, dtype=dtype) if isinstance(result, (bool, int, float)) else result
