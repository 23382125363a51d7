"""Finds the shapes of a problem at given sizes, on meta tensors, which take no memory."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from .models import (
    Mode,
    construct_problem,
    is_random,
    op_name,
    own_inputs,
    seed_generators,
    storage_of,
    tensors_in,
)
from .source import Source

Changes = Mapping[int, int]
Shape = tuple[int, ...]


class OnMeta(Mode):  # type: ignore[no-untyped-call]
    """Puts every new tensor on the meta device, whatever device the code asks for."""

    def __init__(self) -> None:
        super().__init__()
        self.calls = 0
        self.read: set[int] = set()
        self.made: dict[int, Tensor] = {}  # By storage.
        self.limits: list[int] = []  # The upper limit of each randint.

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self.calls += 1
        name = op_name(func)
        operands = tensors_in((args, kwargs))
        self.read.update(map(storage_of, operands))
        if name == "_local_scalar_dense" and args[0].is_meta:
            # A value may choose a branch or a rate. One that chooses a size makes probes fail.
            return 0.0 if args[0].is_floating_point() else 0
        if name == "randint":
            self.limits.append(args[-2])
        if name.endswith("_") and is_random(func):
            return args[0]
        if any(each.name == "device" and each.kwarg_only for each in func._schema.arguments):
            kwargs = {**kwargs, "device": torch.device("meta")}
        if len({each.device for each in operands}) > 1:
            move = lambda x: x.to("meta") if isinstance(x, Tensor) else x  # noqa: E731
            args, kwargs = tree_map(move, (args, kwargs))
        result = func(*args, **kwargs)
        self.made.update({storage_of(each): each for each in tensors_in(result)})
        return result


class Shapes(NamedTuple):
    inputs: list[Tensor]
    weights: dict[str, Tensor]  # The float parameters that the forward pass reads.
    outputs: list[Tensor]
    limits: list[int]
    calls: int
    writes_inputs: bool
    intermediate: int

    def tensors(self) -> list[Tensor]:
        return [*self.inputs, *self.weights.values(), *self.outputs]

    def extents(self) -> list[int]:
        return [*(size for each in self.tensors() for size in each.shape), *self.limits]

    def elements(self) -> int:
        return sum(math.prod(each.shape) for each in self.tensors())

    def form(self) -> object:
        """What must be the same at all sizes."""
        kinds = [(each.dim(), each.dtype) for each in self.tensors()]
        return kinds, list(self.weights), len(self.inputs), len(self.limits)


def float_dtype(inputs: list[Tensor]) -> torch.dtype | None:
    """The problem's own dtype."""
    return next((each.dtype for each in inputs if each.is_floating_point()), None)


def shapes_of(shapes: list[Tensor]) -> list[Shape]:
    return [tuple(each.shape) for each in shapes]


class Prober:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.own = self.measure({})
        self.known: dict[object, Shapes | None] = {}

    def measure(self, changes: Changes) -> Shapes:
        with OnMeta() as mode, torch.no_grad():
            namespace = self.source.run(changes)
            mode.limits.clear()
            seed_generators()
            arguments = own_inputs(namespace)
            inputs, limits = tensors_in(arguments), list(mode.limits)
            model = construct_problem(namespace).to(float_dtype(inputs) or torch.float32)
            versions = [each._version for each in inputs]
            mode.calls, mode.read = 0, set()
            outputs = tensors_in(model(*arguments))
        weights: dict[str, Tensor] = {
            path: each
            for path, each in model.named_parameters()
            if each.is_floating_point() and storage_of(each) in mode.read
        }
        is_written = versions != [each._version for each in inputs]
        operands = set(map(storage_of, (*inputs, *weights.values(), *outputs)))
        between = (each.numel() for storage, each in mode.made.items() if storage not in operands)
        largest = max(between, default=0)
        return Shapes(inputs, weights, outputs, limits, mode.calls, is_written, largest)

    def probe(self, changes: Changes) -> Shapes | None:
        """None if the problem does not work at these sizes."""
        key = frozenset(changes.items())
        if key not in self.known:
            try:
                shapes = self.measure(changes)
                is_valid = shapes.form() == self.own.form() and all(
                    size >= min(own, 1) for size, own in zip(shapes.extents(), self.own.extents())
                )
            except Exception:
                is_valid = False
            self.known[key] = shapes if is_valid else None
        return self.known[key]

    def runs_on_cpu(self, changes: Changes) -> bool:
        """For small sizes. Some ops make more checks there than on meta tensors."""
        try:
            namespace = self.source.run(changes)
            arguments = own_inputs(namespace)
            dtype = float_dtype(tensors_in(arguments)) or torch.float32
            with torch.no_grad():
                construct_problem(namespace).to(dtype)(*arguments)
        except Exception:
            return False
        return True

    def is_size(self, position: int) -> bool:
        """Whether a number sizes an input, or the features of a weight, and not just its window."""
        doubled = {position: 2 * self.source.numbers[position].value}
        try:
            with OnMeta():
                namespace = self.source.run(doubled)
                seed_generators()
                if shapes_of(tensors_in(own_inputs(namespace))) != shapes_of(self.own.inputs):
                    return True
                weights = dict(construct_problem(namespace).named_parameters())
        except Exception:
            return False
        return any(
            larger > size
            for path, each in self.own.weights.items()
            for larger, size in zip(weights.get(path, each).shape[:2], each.shape)
        )
