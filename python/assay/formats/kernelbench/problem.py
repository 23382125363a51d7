"""A problem at any of its sizes, given the plan that declaring.py has made for it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from .models import construct_problem, own_inputs, tensors_in, with_names
from .probing import OnMeta, float_dtype
from .source import Source


class Plan(TypedDict):
    """It goes to every process as JSON. ops/declared/problem_op.cpp reads the `own_` fields."""

    path: str
    own_sizes: dict[str, int]
    own_values: dict[str, list[Any]]
    own_intermediate: int  # The elements of the largest tensor that is neither input nor output.
    numbers: dict[str, list[int]]  # For each dim, the positions of its numbers in the source.
    inputs: list[str]
    weights: dict[str, str]  # For each optional tensor of the op, its path in Model.
    has_only_tensors: bool  # get_inputs() gives no numbers and no nested lists.
    writes_inputs: bool
    keeps_state: bool  # A second call of one model gives another result.


Sizes = tuple[int, ...]


class Problem:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.source = Source(plan["path"])
        self.dims = sorted(plan["own_sizes"])
        self.own_sizes = self.sizes_in(plan["own_sizes"])
        self.names = [*plan["inputs"], *plan["weights"], *self.dims]
        self.namespace = functools.lru_cache(8)(self.run)
        self.model = functools.lru_cache(1)(self.construct)

    def sizes_in(self, values: Mapping[str, Any]) -> Sizes:
        return tuple(values[dim] for dim in self.dims)

    def run(self, sizes: Sizes) -> dict[str, Any]:
        changes = {
            position: self.source.numbers[position].value * size // own
            for dim, size, own in zip(self.dims, sizes, self.own_sizes)
            for position in self.plan["numbers"][dim]
        }
        return self.source.run(changes)

    def construct(self, sizes: Sizes, dtype: torch.dtype) -> nn.Module:
        return construct_problem(self.namespace(sizes)).to(dtype).requires_grad_(False)

    def inputs_in(self, values: Mapping[str, Any]) -> list[Tensor]:
        return [values[name] for name in self.plan["inputs"]]

    def weights_in(self, values: Mapping[str, Any]) -> dict[str, Tensor]:
        """Those that are given, by their paths in Model."""
        weights = self.plan["weights"].items()
        return {path: values[name] for name, path in weights if values.get(name) is not None}

    def dtype_in(self, values: Mapping[str, Any]) -> torch.dtype:
        return float_dtype(self.inputs_in(values)) or torch.float32

    def arguments_in(self, values: Mapping[str, Any]) -> list[Any]:
        """What get_inputs() would return, with the case's tensors."""
        if self.plan["has_only_tensors"]:
            return self.inputs_in(values)
        with _disable_current_modes(), OnMeta():
            own = own_inputs(self.namespace(self.sizes_in(values)))
        tensors = iter(self.inputs_in(values))
        return list(tree_map_only(Tensor, lambda _: next(tensors), own))

    def evaluate(self, values: Mapping[str, Any]) -> list[Tensor]:
        # The model's own weights are constants of the reference, and their drawing is no part of it.
        with _disable_current_modes():
            make = self.construct if self.plan["keeps_state"] else self.model
            model = make(self.sizes_in(values), self.dtype_in(values))
        arguments = self.arguments_in(values)
        if self.plan["writes_inputs"]:
            arguments = tree_map_only(Tensor, torch.clone, arguments)
        weights = self.weights_in(values)
        return tensors_in(torch.func.functional_call(model, weights, tuple(arguments)))

    def reference(self) -> Callable[..., Any]:
        return with_names(lambda **values: self.evaluate(values), self.names)
