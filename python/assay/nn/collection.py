"""Lists and dicts of bags that can also be called, to pool all their tables at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .embedding_bag import EmbeddingBag, pool
from .lookups import Lookups, join, split


def _can_skip_call(bag: Any) -> bool:
    """A hook may change the result, or compute the table, as pruning does."""
    return type(bag) is EmbeddingBag and not (
        bag._forward_pre_hooks
        or bag._forward_hooks
        or bag._backward_pre_hooks
        or bag._backward_hooks
    )


def _name_bad_bag(bags: Mapping[str, Any], lookups: list[Lookups]) -> None:
    """Raises the error of the first bag that has one, with positions in that bag's own lookups."""
    for (name, bag), each in zip(bags.items(), lookups):
        try:
            with torch.no_grad():
                bag(*each)
        except (IndexError, RuntimeError, ValueError) as error:
            raise type(error)(f"bag {name}: {error}") from None


def _pool_all(named: Mapping[str, Any], lookups: Lookups | list[Lookups]) -> Tensor:
    bags = list(named.values())
    if not bags:
        raise ValueError("the collection has no bags")
    routes = [bag.route() if _can_skip_call(bag) else None for bag in bags]
    have_last = [bag.include_last_offset for bag in bags]
    if routes[0] is not None and all(route == routes[0] for route in routes):
        if isinstance(lookups, Lookups):
            return pool(bags, routes[0], lookups)
        if not any(each.indices.is_nested for each in lookups):
            try:
                return pool(bags, routes[0], join(lookups, have_last))
            except (IndexError, RuntimeError, ValueError):
                _name_bad_bag(named, lookups)
                raise
    apart = split(lookups, have_last) if isinstance(lookups, Lookups) else lookups
    return torch.cat([bag(*each) for bag, each in zip(bags, apart)], 1)


def _is_joined(indices: object) -> bool:
    return isinstance(indices, Tensor) and indices.dim() == 1


class EmbeddingBagList(torch.nn.ModuleList):
    """A torch.nn.ModuleList of bags. A call gives their results side by side."""

    def forward(
        self,
        indices: Tensor | Sequence[Tensor],
        offsets: Tensor | Sequence[Tensor | None] | None = None,
        per_sample_weights: Tensor | Sequence[Tensor | None] | None = None,
    ) -> Tensor:
        arguments: list[Any] = [indices, offsets, per_sample_weights]
        if _is_joined(indices):
            return _pool_all(self._modules, Lookups(*arguments))
        columns: list[Iterable[Any]] = []
        for name, given in zip(Lookups._fields, arguments):
            if given is not None and len(given) != len(self):
                raise ValueError(f"{name} has {len(given)} entries, but there are {len(self)} bags")
            columns.append([None] * len(self) if given is None else given)
        return _pool_all(self._modules, [Lookups(*each) for each in zip(*columns)])


class EmbeddingBagDict(torch.nn.ModuleDict):
    """A torch.nn.ModuleDict of bags. A call gives their results side by side, in its own order."""

    def forward(
        self,
        indices: Tensor | Mapping[str, Tensor],
        offsets: Tensor | Mapping[str, Tensor] | None = None,
        per_sample_weights: Tensor | Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        arguments: list[Any] = [indices, offsets, per_sample_weights]
        if _is_joined(indices):
            return _pool_all(self._modules, Lookups(*arguments))
        rows, starts, weights = ({} if given is None else given for given in arguments)
        if missing := [name for name in self if name not in rows]:
            raise ValueError(f"indices has no entry for the bag '{missing[0]}'")
        for argument, given in (("offsets", starts), ("per_sample_weights", weights)):
            if unknown := [name for name in given if name not in rows]:
                raise ValueError(f"{argument} has the key '{unknown[0]}', which indices lacks")
        lookups = [Lookups(rows[name], starts.get(name), weights.get(name)) for name in self]
        return _pool_all(self._modules, lookups)
