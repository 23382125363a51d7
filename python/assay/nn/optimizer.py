"""An optimiser whose step is part of the tables' backward pass."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .embedding_bag import EmbeddingBag, why_not_batched
from .lookups import Lookups

KINDS = ("sgd", "adagrad", "rowwise_adagrad")


def _wants_a_table(ctx: Any) -> bool:
    """False in a pass that asks only for other gradients, as torch.autograd.grad may."""
    nodes = [node for node, _ in ctx.next_functions[-len(ctx.tables) :]]
    try:
        return any(map(torch._C._will_engine_execute_node, nodes))
    except RuntimeError:
        raise RuntimeError(
            "torch.autograd.grad cannot give the gradient of a table that a FusedOptimizer trains. "
            "Call its remove() before the forward pass"
        ) from None


class _PoolAndStep(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        optimizer: FusedOptimizer,
        mode: int,
        indices: Tensor,
        offsets: Tensor,
        weights: Tensor | None,
        *tables: Tensor,
    ) -> Any:
        ctx.optimizer, ctx.mode, ctx.tables = optimizer, mode, list(tables)
        # Only the gradient of the weights needs the tables as they were.
        ctx.save_for_backward(indices, offsets, weights, *tables * ctx.needs_input_grad[4])
        return torch.ops.assay.table_batched_embedding_bag(tables, indices, offsets, mode, weights)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Any:
        indices, offsets, weights, *saved_tables = ctx.saved_tensors
        of_weights = None
        if saved_tables:
            of_weights = torch.ops.assay.table_batched_embedding_bag_per_sample_weights_backward(
                grad, saved_tables, indices, offsets
            )
        if _wants_a_table(ctx):
            lookups = Lookups(indices, offsets, weights)
            # Later parts of this pass may still read the tables, or recompute from them.
            step = functools.partial(ctx.optimizer.update, ctx.tables, grad, ctx.mode, lookups)
            torch.autograd.Variable._execution_engine.queue_callback(step)
        return None, None, None, None, of_weights, *[None] * len(ctx.tables)


class FusedOptimizer(torch.optim.Optimizer):
    """Trains each assay.nn.EmbeddingBag in `model` during `backward()`, with no gradient tensor."""

    def __init__(
        self, model: torch.nn.Module, kind: str = "sgd", *, lr: float, eps: float = 1e-8
    ) -> None:
        if kind not in KINDS:
            raise ValueError(f"kind is {kind!r}, but must be one of {', '.join(KINDS)}")
        bags = {name: bag for name, bag in model.named_modules() if isinstance(bag, EmbeddingBag)}
        if not bags:
            raise ValueError("the model has no assay.nn.EmbeddingBag. Call assay.nn.swap on it")
        for name, bag in bags.items():
            if option := why_not_batched(bag):
                raise ValueError(f"{name or 'the bag'} has {option}, which a fused step lacks")
        tables = dict.fromkeys(bag.weight for bag in bags.values())
        super().__init__(list(tables), {"kind": kind, "lr": lr, "eps": eps})
        self.bags = list(bags.values())
        for bag in self.bags:
            bag.fused_optimizer = self

    def remove(self) -> None:
        """Stops training the tables, which then get gradients like any other parameter."""
        for bag in self.bags:
            if bag.fused_optimizer is self:
                bag.fused_optimizer = None
        self.bags = []

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a bag has no optimiser, unless that is copied with it.
        own = [bag for bag in self.bags if bag.fused_optimizer is self]
        return {**super().__getstate__(), "bags": own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for bag in state.get("bags", []):
            bag.fused_optimizer = self

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("a FusedOptimizer trains only its tables. Use another for the rest")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """Only calls `closure`, since `backward()` has taken the step. Schedulers expect a call."""
        return None if closure is None else closure()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        kind, saved_kind = self.param_groups[0]["kind"], state_dict["param_groups"][0].get("kind")
        if saved_kind != kind:
            source = "another optimiser" if saved_kind is None else f"the kind {saved_kind!r}"
            raise ValueError(f"this state is of {source}, but the FusedOptimizer is {kind!r}")
        super().load_state_dict(state_dict)
        # The base class rounds each state to the dtype of its table.
        tables = self.param_groups[0]["params"]
        for number, saved in state_dict["state"].items():
            table = tables[number]
            self.state[table]["sum"] = saved["sum"].to(table.device, torch.float32, copy=True)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def pool(self, tables: Sequence[Tensor], mode: int, lookups: Lookups) -> Any:
        own = set(map(id, self.param_groups[0]["params"]))
        if not own.issuperset(map(id, tables)):
            raise RuntimeError(
                "a bag's weight is not the one that its FusedOptimizer was made with, as after "
                "pruning or load_state_dict(assign=True). Make a new FusedOptimizer, "
                "or call this one's remove()"
            )
        return _PoolAndStep.apply(self, mode, *lookups, *tables)

    @torch.no_grad()
    def update(self, tables: Sequence[Tensor], grad: Tensor, mode: int, lookups: Lookups) -> None:
        kind, lr, eps = (self.param_groups[0][name] for name in ("kind", "lr", "eps"))
        state = [] if kind == "sgd" else [self._sums_of(table, kind) for table in tables]
        indices, offsets, weights = lookups
        torch.ops.assay.table_batched_embedding_bag_update(
            tables, state, grad, indices, offsets, float(lr), kind, eps, mode, weights
        )

    def _sums_of(self, table: Tensor, kind: str) -> Tensor:
        state: dict[str, Tensor] = self.state[table]
        if "sum" not in state:
            shape = table.shape if kind == "adagrad" else table.shape[:1]
            state["sum"] = table.new_zeros(shape, dtype=torch.float32)
        return state["sum"]
