"""Makes the inputs that a signature cannot describe."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from ...worker.errors import Unusable
from .axes import evaluate
from .contents import Content
from .definition import Definition, Operand
from .program import Program, with_arguments

MOST_ATTEMPTS = 400


def shape_of(operand: Operand, dims: Mapping[str, int]) -> list[int]:
    return [evaluate(size, dims) for size in operand.sizes or ()]


def lengths(shape: list[int], limit: int) -> Tensor:
    """Both ends come up often, since kernels go wrong there."""
    drawn = torch.randint(1, limit + 1, shape)
    ends = torch.randint(0, 8, shape)
    return drawn.masked_fill(ends == 0, 1).masked_fill(ends == 1, limit)


def distinct(shape: list[int], limit: int, has_padding: bool) -> Tensor:
    drawn = torch.rand([*shape[:-1], limit]).argsort(-1)[..., : shape[-1]]
    return drawn.masked_fill(torch.rand(shape) < 0.1, -1) if has_padding else drawn


def any_values(operand: Operand, content: Content, dims: Mapping[str, int]) -> Tensor:
    """One guess at values that meet a constraint. The guesses vary in sign, size and order."""
    shape = shape_of(operand, dims)
    if content.rule == "lengths":
        return lengths(shape, evaluate(content.limit, dims))
    if content.rule == "distinct":
        return distinct(shape, evaluate(content.limit, dims), content.kind.endswith("-1)"))
    if content.kind.startswith("offsets"):
        total = evaluate(content.kind.removeprefix("offsets"), dims)
        cuts = torch.randint(0, total + 1, [shape[0] - 2]).sort().values
        return torch.cat([torch.tensor([0]), cuts, torch.tensor([total])])

    def one_of(choices: list[Any]) -> Any:
        return choices[int(torch.randint(len(choices), ()))]

    if operand.is_float:
        drawn = one_of([torch.randn, torch.rand])(shape)
        drawn = one_of([drawn, drawn.abs(), -drawn.abs(), drawn.softmax(-1), drawn.tanh()])
    else:
        high = one_of([2, 100, *dims.values(), *shape])
        low = one_of([0, 0, 1, -high])
        drawn = torch.randint(low, max(high + one_of([0, 1]), low + 1), shape)
    sorted_values: Tensor = one_of([drawn, drawn, drawn.sort(-1).values])
    return sorted_values


class InputMaker:
    """The inputs may depend on each other, so the first one's hook makes all of them."""

    def __init__(
        self,
        definition: Definition,
        program: Program,
        contents: dict[str, Content],
        custom: list[str],
        constraints: list[str],
    ) -> None:
        self.definition = definition
        self.program = program
        self.contents = contents
        self.custom = custom
        self.constraints = constraints
        self.made: dict[str, Any] = {}
        self.made_for: dict[str, Any] | None = None

    def hooks(
        self, tensors: list[Operand], dims: list[str], others: list[str]
    ) -> dict[str, Callable[..., Tensor]]:
        """`others` names the numbers and the inputs that assay draws, as far as they are needed."""

        def hook_for(name: str) -> Callable[..., Tensor]:
            def hook(*values: Any) -> Tensor:
                given = dict(zip([*dims, *others], values))
                plain = {key: each for key, each in given.items() if not isinstance(each, Tensor)}
                if name == tensors[0].name or plain != self.made_for:
                    self.made, self.made_for = self.make(tensors, given, dims), plain
                made: Tensor = self.made[name]
                return made

            return with_arguments(hook, [*dims, *others])

        return {each.name: hook_for(each.name) for each in tensors}

    def make(
        self, tensors: list[Operand], given: dict[str, Any], dim_names: list[str]
    ) -> dict[str, Any]:
        dims = {name: given[name] for name in dim_names}
        for _ in range(MOST_ATTEMPTS):
            made = self.program.custom_inputs(dims, given) if self.custom else {}
            for each in tensors:
                if each.name not in self.custom:
                    drawn = any_values(each, self.contents[each.name], dims)
                    made[each.name] = drawn.to(getattr(torch, each.dtype))
                elif each.name not in made:
                    raise Unusable(
                        f"finds no '{each.key}' in {self.definition.input_maker}'s result"
                    )
            unmet = self.first_unmet({**given, **made}, dims)
            if unmet is None:
                return made
        raise Unusable(
            f"found no values that meet the constraint '{unmet}' in {MOST_ATTEMPTS} attempts. "
            "Give the definition a custom_inputs_entrypoint that makes them."
        )

    def first_unmet(self, inputs: dict[str, Any], dims: dict[str, int]) -> str | None:
        names: dict[str, Any] = {"torch": torch, "math": math, **self.definition.axes.values(dims)}
        names.update(
            (each.key, inputs[each.name]) for each in self.definition.inputs if each.name in inputs
        )
        for text in self.constraints:
            try:
                if not torch.as_tensor(eval(text, dict(names))).all():
                    return text
            except Exception as error:
                raise Unusable(f"cannot evaluate the constraint '{text}': {error}") from None
        return None
