"""Gives an answer the weights of a case, whatever it calls them and whatever it makes of them.

KernelBench constructs both models after the same seed. So the answer is constructed once in that
way, to see which ATen call first produces each of the problem's weights. It is then constructed
again, and that call's result is overwritten. Whatever the constructor derives from a weight, such
as a transposed or a scaled copy, then follows from the new values.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...worker.errors import Declined
from .models import Mode, is_random, op_name, storage_of, tensors_in

# Two constructors may compute the limits of one distribution with different roundings.
LIKENESS = 1e-5
FILLS = ("fill_", "zero_", "zeros_like", "ones_like", "full_like")
# An op, the elements of its result, and how many such calls came before it.
Call = tuple[str, int, int]


class Writes(Mode):  # type: ignore[no-untyped-call]
    """Shows `on_write` each float tensor that a constructor computes."""

    def __init__(self, on_write: Callable[[Call, Tensor], None] = lambda *_: None) -> None:
        super().__init__()
        self.on_write = on_write
        self.counts: Counter[tuple[str, int]] = Counter()
        self.draws: list[tuple[str, int]] = []
        self.drawn: dict[int, Tensor] = {}  # By storage: what has come from random numbers.

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = func(*args, **kwargs), op_name(func)
        # torch.tensor shows only as lift_fresh, which is a view.
        is_write = "empty" not in name and (not func.is_view or name == "lift_fresh")
        if is_write and type(result) in (Tensor, nn.Parameter) and result.is_floating_point():
            kind = (name, result.numel())
            if is_random(func):
                self.draws.append(("uniform" if name == "rand" else name.rstrip("_"), kind[1]))
            sources = [] if name in FILLS else map(storage_of, tensors_in((args, kwargs)))
            if is_random(func) or any(each in self.drawn for each in sources):
                self.drawn[storage_of(result)] = result
            elif result.nbytes == result.untyped_storage().nbytes():
                self.drawn.pop(storage_of(result), None)
            self.on_write((*kind, self.counts[kind]), result)
            self.counts[kind] += 1
        return result


def is_like(tensor: Tensor, weight: Tensor) -> bool:
    if tensor.numel() != weight.numel() or tensor.is_meta or tensor.layout != torch.strided:
        return False
    ours, theirs = tensor.detach().flatten(), weight.flatten()
    tolerance = LIKENESS * float(theirs[:16].abs().max())
    return all(
        torch.allclose(ours[part].to(theirs), theirs[part], LIKENESS, tolerance)
        for part in (slice(16), slice(None, None, max(len(theirs) >> 12, 1)))
    )


class Seeded(NamedTuple):
    """The problem's own model, as its constructor leaves it."""

    weights: dict[str, Tensor]
    constants: set[str]  # The weights that are not drawn, such as a norm's ones and zeros.
    draws: list[tuple[str, int]]


def seeded_weights(construct: Callable[[], nn.Module]) -> Seeded:
    with Writes() as writes:
        model = construct()
    weights = {
        path: each.detach()
        for path, each in model.named_parameters()
        if each.is_floating_point() and each.numel() > 0
    }
    constants = {path for path, each in weights.items() if storage_of(each) not in writes.drawn}
    return Seeded(weights, constants, writes.draws)


class Write(NamedTuple):
    call: Call
    tensor: Tensor  # Kept, so that its storage's address is not used again.
    constants: list[str]  # The problem's constant weights that it equals.


class Matching:
    """Which call of the answer's constructor stands for each of the problem's weights."""

    def __init__(self, seeded: Seeded, construct: Callable[[], nn.Module]) -> None:
        self.calls: dict[str, Call] = {}
        # The answer's own values for these differ, so it must be given the problem's.
        self.corrections: dict[str, Tensor] = {}
        self.seeded = seeded
        self.writes: dict[int, list[Write]] = {}
        with Writes(self.note) as mode:
            self.model = construct()
        self.match_by_name(has_same_draws=mode.draws == seeded.draws)
        self.match_lone_constants()
        del self.seeded, self.writes

    def note(self, call: Call, tensor: Tensor) -> None:
        weights, constants, _ = self.seeded
        like = [p for p in weights if p not in self.calls and is_like(tensor, weights[p])]
        write = Write(call, tensor, [path for path in like if path in constants])
        self.writes.setdefault(storage_of(tensor), []).append(write)
        for path in [each for each in like if each not in constants][:1]:
            self.calls[path] = call
            if not torch.equal(tensor.flatten().to(weights[path]), weights[path].flatten()):
                self.corrections[path] = weights[path]

    def writes_of(self, tensor: Tensor) -> list[Write]:
        """Those of the whole tensor, unless one already stands for a weight."""
        writes = self.writes.get(storage_of(tensor), [])
        is_taken = any(each.call in self.calls.values() for each in writes)
        return [] if is_taken else [each for each in writes if each.call[1] == tensor.numel()]

    def match_by_name(self, has_same_draws: bool) -> None:
        own = {**dict(self.model.named_buffers()), **dict(self.model.named_parameters())}
        for path, weight in self.seeded.weights.items():
            writes = self.writes_of(own[path]) if path in own and path not in self.calls else []
            if path in self.seeded.constants:
                writes = [each for each in writes if path in each.constants][:1]
            # With the same draws, other values mean that the answer has folded something in.
            elif writes and not has_same_draws and own[path].shape == weight.shape:
                self.corrections[path] = weight
            else:
                continue
            if writes:
                self.calls[path] = writes[-1].call

    def match_lone_constants(self) -> None:
        """A constant says nothing of its role, so it is matched only if no other is like it."""
        candidates: dict[str, list[Call]] = {}
        for parameter in self.model.parameters():
            for write in [each for each in self.writes_of(parameter) if each.constants][:1]:
                for path in write.constants:
                    if path not in self.calls:
                        candidates.setdefault(path, []).append(write.call)
        uses = Counter(call for calls in candidates.values() for call in calls)
        for path, calls in candidates.items():
            if len(calls) == 1 and uses[calls[0]] == 1:
                self.calls[path] = calls[0]


def construct_with(
    construct: Callable[[], nn.Module], calls: Mapping[str, Call], weights: Mapping[str, Tensor]
) -> tuple[nn.Module, dict[str, str]]:
    """Also gives, for each weight that the answer keeps as it is, its path in the answer."""
    for path in weights:
        if path not in calls:
            raise Declined(
                f"assay found nothing in the answer that stands for {path}, so it gets only cases "
                "in which that keeps its initial values"
            )
    left = {calls[path]: path for path in weights}
    places: dict[int, tuple[str, Tensor]] = {}

    def overwrite(call: Call, tensor: Tensor) -> None:
        places.pop(storage_of(tensor), None)
        if (path := left.pop(call, None)) is not None:
            tensor.detach().copy_(weights[path].detach().reshape(tensor.shape))
            places[storage_of(tensor)] = (path, tensor)

    with Writes(overwrite):
        model = construct()
    if left:
        raise Declined("its constructor does something else each time, so it cannot get weights")
    kept = {
        places[storage_of(each)][0]: own_path
        for own_path, each in model.named_parameters()
        if storage_of(each) in places
        and each.is_contiguous()
        and each.numel() == places[storage_of(each)][1].numel()
    }
    return model, kept
