"""Tells from how get_inputs() makes each input which other values it may hold."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .models import Mode, is_random, op_name, own_inputs, storage_of, tensors_in

UNIFORM = {"rand", "rand_like", "uniform_"}
NORMAL = {"randn", "randn_like", "normal_"}
# After these, an input is still plain noise.
NEUTRAL = {"scale", "clone", "_to_copy", "empty", "view", "_unsafe_view", "detach", "alias", "neg"}
# These give their structure to any values: a triangle, a symmetric sum, or probabilities.
STRUCTURING = {"triu", "tril", "add", "t", "transpose", "permute", "_softmax", "_log_softmax"}
NAMES_OF_DOMAINS = re.compile("mask|prob(?!e|l)|label", re.IGNORECASE)


class Origin(NamedTuple):
    ops: frozenset[str] = frozenset()
    draws: frozenset[int] = frozenset()  # The random ops, by their order.


class Tracing(Mode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()
        self.origins: dict[int, Origin] = {}
        self.integer_draws: dict[int, tuple[int, int]] = {}  # The low end, and the randint's order.
        self.tensors: list[Tensor] = []  # Kept, so that no storage's address is used again.

    def origin_of(self, tensor: Tensor) -> Origin:
        return self.origins.get(storage_of(tensor), Origin(frozenset({"constant"})))

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        name, operands = op_name(func), tensors_in((args, kwargs))
        has_number = len(args) > 1 and (not isinstance(args[1], Tensor) or args[1].dim() == 0)
        if has_number and name.rstrip("_") in ("mul", "div"):
            name = "scale"
        elif has_number and name.rstrip("_") in ("add", "sub", "rsub"):
            name = "shift"
        sources = [] if name.endswith("_like") else [self.origin_of(each) for each in operands]
        draws = {len(self.tensors)} if is_random(func) else set()
        if name == "randint":
            low = args[0] if len(args) == 3 else 0
            self.integer_draws[len(self.tensors)] = (low, len(self.integer_draws))
        origin = Origin(
            frozenset({name}).union(*(each.ops for each in sources)),
            frozenset(draws).union(*(each.draws for each in sources)),
        )
        for tensor in tensors_in(result):
            self.origins[storage_of(tensor)] = origin
            self.tensors.append(tensor)
        return result


class Redrawing(Mode):  # type: ignore[no-untyped-call]
    """Puts other values in place of each standard uniform or normal draw."""

    def __init__(self, values_like: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.values_like = values_like

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = func(*args, **kwargs), op_name(func)
        if name not in UNIFORM | NORMAL:
            return result
        first, second = (*args[1:], *(0, 1)[len(args) - 1 :]) if name.endswith("_") else (0, 1)
        width = second - first if name in UNIFORM else second
        return result.copy_(first + width * self.values_like(result))


class TargetsOfLosses(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if re.search("cross_entropy|kl_div", getattr(func, "__name__", "")):
            self.ids.update(map(id, args[1:2]))
        return func(*args, **kwargs or {})


class Domain(NamedTuple):
    kind: str  # "any", "bool", "integers", "structured", or "own" for only what the problem draws.
    own_values: list[Any] | None = None  # For "any": the step of a case string that draws them.
    low: int = 0  # For "integers", with the position of their upper limit in Shapes.limits.
    limit: int = 0
    is_shared: bool = False  # It comes from the same random numbers as another input.


def draw_inputs(namespace: dict[str, Any], scale: float | None = None) -> list[Tensor]:
    """With `scale`, from signed noise of that size in place of the problem's own."""
    if scale is None:
        return tensors_in(own_inputs(namespace))
    with Redrawing(lambda like: torch.randn_like(like) * scale):
        return tensors_in(own_inputs(namespace))


def domains_of(namespace: dict[str, Any], names: list[str]) -> list[Domain]:
    """As far as the making of the inputs tells. The model may narrow them further."""
    with Tracing() as tracing:
        inputs = draw_inputs(namespace)
    origins = [tracing.origin_of(each) for each in inputs]
    with Redrawing(torch.zeros_like):
        at_zero = draw_inputs(namespace)
    with Redrawing(torch.ones_like):
        at_one = draw_inputs(namespace)

    def domain_of(i: int) -> Domain:
        ops, draws = origins[i]
        if sum(bool(draws & other.draws) for other in origins) > 1:
            return Domain("own", is_shared=True)
        steps = ops - NEUTRAL - UNIFORM - NORMAL
        if steps == {"randint"} and len(draws) == 1 and "scale" not in ops:
            low, limit = tracing.integer_draws[min(draws)]
            if inputs[i].dtype == torch.bool:
                return Domain("bool")
            if not inputs[i].is_floating_point():
                return Domain("integers", low=low, limit=limit)
        if not draws or not inputs[i].is_floating_point() or NAMES_OF_DOMAINS.search(names[i]):
            return Domain("own")
        if not steps <= {"shift"}:
            return Domain("structured" if steps <= STRUCTURING else "own")
        start, end = (float(each[i].flatten()[0]) for each in (at_zero, at_one))
        if ops & NORMAL:
            return Domain("any", ["normal", start, abs(end - start)])
        # A shift away from zero is there to keep the values on one side of it.
        if steps and start * end >= 0:
            return Domain("own")
        return Domain("any", ["uniform", min(start, end), max(start, end)])

    return [domain_of(i) for i in range(len(inputs))]
