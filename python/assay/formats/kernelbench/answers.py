"""An answer's class, as a kernel for the op of its problem."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ...worker.compiled import compile_every_shape
from ...worker.errors import Declined, FatalFault
from ...worker.function import Function
from .models import construct, construct_problem, init_arguments, tensors_in, with_names
from .problem import Plan, Problem, Sizes
from .source import Source
from .weights import Call, Matching, construct_with, seeded_weights

# These are mistakes at any size, and no way to refuse one.
MISTAKES = (NameError, AttributeError, ImportError, SyntaxError, TypeError, FatalFault, Declined)
Announcer = Callable[[], contextlib.AbstractContextManager[object]]


def is_model_class(target: object) -> bool:
    return isinstance(target, type) and issubclass(target, nn.Module)


def is_plain(value: object) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(is_plain, value))
    return isinstance(value, (int, float))


def names_read_on_import(node: ast.AST, copied: set[str]) -> Iterator[str]:
    """Apart from the statements that define the globals `copied`, and from `if __name__ ...`."""
    if isinstance(node, ast.Assign):
        names = (each for target in node.targets for each in ast.walk(target))
        if {each.id for each in names if isinstance(each, ast.Name)} <= copied:
            return
    if isinstance(node, ast.If) and "__name__" in ast.dump(node.test):
        return
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.FunctionDef):
        children = [node.args, *node.decorator_list]
    for child in children:
        yield from names_read_on_import(child, copied)


def globals_of_class(kind: type) -> list[dict[str, Any]]:
    """Its own file's, and those of a base class such as the problem's Model."""
    bases = [each for each in kind.__mro__ if not each.__module__.startswith("torch.")]
    methods = [
        inspect.unwrap(each)
        for base in bases
        for each in vars(base).values()
        if inspect.isfunction(each)
    ]
    return list({id(each.__globals__): each.__globals__ for each in methods}.values())


class CopiedGlobals:
    """An answer's own copies of the problem's globals, which follow the sizes of each case."""

    def __init__(self, namespace: dict[str, Any], source: Source) -> None:
        self.namespace = namespace
        stated = source.stated_globals()
        for name, value in stated.items():
            self.namespace.setdefault(name, value)
        self.stated = {
            name: value
            for name, value in stated.items()
            if is_plain(value) and is_plain(self.namespace[name]) and self.namespace[name] == value
        }
        file = Path(self.namespace.get("__file__", ""))
        tree = ast.parse(file.read_bytes() if file.is_file() else "")
        self.baked_in = set(names_read_on_import(tree, set(self.stated)))
        # From the last function up, since one mostly calls those above it.
        for each in reversed(tree.body):
            if isinstance(each, ast.FunctionDef) and each.name in self.baked_in:
                self.baked_in.update(n.id for n in ast.walk(each) if isinstance(n, ast.Name))

    def follow(self, problem: Mapping[str, Any]) -> None:
        changed = {name: problem[name] for name, x in self.stated.items() if problem[name] != x}
        # What the import has computed from one would stay, and make a right answer wrong.
        self.namespace.update({**self.stated, **({} if self.baked_in & set(changed) else changed)})


class Built(NamedTuple):
    key: object
    weights: dict[str, Tensor]
    model: nn.Module
    paths: dict[str, str]  # The answer's own path for each weight that it keeps as it is.


def have_same_bits(ours: dict[str, Tensor], theirs: dict[str, Tensor]) -> bool:
    def bits_of(tensor: Tensor) -> Tensor:
        return tensor.detach().cpu().reshape(-1).view(torch.uint8)

    return all(torch.equal(bits_of(each), bits_of(theirs[path])) for path, each in ours.items())


class Answer(Function):
    """With no `kind`, the problem's own model."""

    def __init__(
        self,
        plan: Plan,
        kind: type[nn.Module] | None = None,
        is_compiled: bool = False,
        setting_up: Announcer = contextlib.nullcontext,
    ) -> None:
        self.problem = Problem(plan)
        self.kind, self.is_compiled, self.setting_up = kind, is_compiled, setting_up
        namespaces = globals_of_class(kind) if kind else []
        self.globals = [CopiedGlobals(each, self.problem.source) for each in namespaces]
        self.matched: tuple[Sizes, dict[str, Call], dict[str, Tensor]] | None = None
        self.built: Built | None = None
        super().__init__(with_names(lambda **values: self.bind(values, 1)(), self.problem.names))

    def bind(self, values: dict[str, Any], threads: int) -> functools.partial[Any]:
        """Constructs the model, so that a timed call is only its forward pass."""
        sizes, weights = self.problem.sizes_in(values), self.problem.weights_in(values)
        for copies in self.globals:
            copies.follow(self.problem.namespace(sizes))
        arguments = self.problem.arguments_in(values)
        inputs = self.problem.inputs_in(values)
        with self.refusals(sizes):
            built = self.build(sizes, self.problem.dtype_in(values), inputs[0].device, weights)
        needs_gradients = any(each.requires_grad for each in (*inputs, *weights.values()))
        forward: Callable[..., Any] = built.model
        if needs_gradients:
            forward = self.with_variables(built, weights)

        def run() -> list[Tensor]:
            own = arguments
            if self.problem.plan["writes_inputs"]:
                own = tree_map_only(Tensor, torch.clone, arguments)
            with torch.set_grad_enabled(needs_gradients):
                try:
                    results = forward(*own)
                except NotImplementedError as error:
                    # An answer cannot decline the only sizes that it has promised.
                    if sizes == self.problem.own_sizes:
                        raise RuntimeError(f"NotImplementedError: {error}") from error
                    raise
            return [results] if isinstance(results, Tensor) else tensors_in(results)

        if sizes == self.problem.own_sizes:
            return functools.partial(run)
        return functools.partial(self.refusals(sizes)(run))

    def call_text(self, name: str, arguments: dict[str, str]) -> str:
        return f"{name}({', '.join(f'{key}={text}' for key, text in arguments.items())})"

    @contextlib.contextmanager
    def refusals(self, sizes: Sizes) -> Iterator[None]:
        """An answer has promised only the problem's own sizes, so it may raise at others."""
        try:
            yield
        except MISTAKES:
            raise
        except Exception as error:
            if sizes == self.problem.own_sizes or self.kind is None:
                raise
            raise Declined(
                "an error at sizes that the problem does not state counts as a refusal, so try "
                f"--where own_sizes. {type(error).__name__}: {error}".removesuffix(": ")
            ) from error

    def build(
        self, sizes: Sizes, dtype: torch.dtype, device: torch.device, weights: dict[str, Tensor]
    ) -> Built:
        key = (sizes, dtype, device, list(weights))
        last = None if self.problem.plan["keeps_state"] else self.built
        if last and last.key == key and have_same_bits(weights, last.weights):
            return last
        self.built = last = None
        copies = {path: each.detach().to("cpu", copy=True) for path, each in weights.items()}
        with self.setting_up():
            model, paths = self.construct(sizes, copies)
            model.to(device=device, dtype=dtype)
        # The constructor's f32 tensors do not hold f64 values.
        for path in paths.keys() & copies.keys() if dtype == torch.float64 else ():
            parameter = model.get_parameter(paths[path]).detach()
            parameter.copy_(copies[path].view_as(parameter))
        if self.is_compiled:
            compile_every_shape()
            model.compile(dynamic=False)
        self.built = Built(key, copies, model, paths)
        return self.built

    def construct(
        self, sizes: Sizes, weights: dict[str, Tensor]
    ) -> tuple[nn.Module, dict[str, str]]:
        namespace = self.problem.namespace(sizes)
        kind = self.kind or namespace["Model"]

        def construct_answer() -> nn.Module:
            return construct(kind, init_arguments(namespace))

        if self.kind is None and not weights:
            return construct_answer(), {}
        if self.matched is None or self.matched[0] != sizes:
            matching = Matching(
                seeded_weights(lambda: construct_problem(namespace)), construct_answer
            )
            self.matched = (sizes, matching.calls, matching.corrections)
            if not weights and not matching.corrections:
                return matching.model, {}
            del matching
        _, calls, corrections = self.matched
        return construct_with(construct_answer, calls, {**corrections, **weights})

    @staticmethod
    def with_variables(built: Built, weights: dict[str, Tensor]) -> Callable[..., Any]:
        """The model with the case's own tensors as parameters, so that autograd reaches them."""
        for path in weights.keys() - built.paths.keys():
            raise Declined(f"it keeps {path} in another form, whose gradient cannot be compared")
        variables = {
            built.paths[path]: each.view_as(built.model.get_parameter(built.paths[path]))
            for path, each in weights.items()
        }
        return lambda *arguments: torch.func.functional_call(built.model, variables, arguments)
