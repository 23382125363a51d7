"""torch.nn.EmbeddingBag on assay's kernels, and the one call that pools several of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .. import torch_ops  # noqa: F401
from .lookups import Lookups, join

if TYPE_CHECKING:
    from .optimizer import FusedOptimizer

MODES = {"sum": 0, "mean": 1, "max": 2}
PACKERS = {8: "byte", 4: "4bit", 2: "2bit"}


class Route(NamedTuple):
    """How a bag is pooled at present. Bags with equal routes can share one call."""

    mode: int
    dtype: torch.dtype
    bits: int | None
    optimizer: FusedOptimizer | None


def why_not_batched(bag: torch.nn.EmbeddingBag) -> str | None:
    """The option of `bag` that the table-batched ops lack."""
    if bag.mode == "max":
        return 'mode="max"'
    if bag.padding_idx is not None:
        return "padding_idx"
    if bag.max_norm is not None:
        return "max_norm"
    return "scale_grad_by_freq" if bag.scale_grad_by_freq else None


def _version_of(table: Tensor) -> int:
    return 0 if table.is_inference() else table._version


def check_quantizable(name: str, bag: torch.nn.EmbeddingBag, bits: int) -> None:
    if bits not in PACKERS:
        raise ValueError(f"bits is {bits!r}, but must be 8, 4 or 2")
    if option := why_not_batched(bag):
        raise ValueError(f"{name} cannot be quantised, because it has {option}")
    if bag.embedding_dim * bits % 8 != 0:
        raise ValueError(
            f"{name} cannot be quantised to {bits} bits, because its width, "
            f"{bag.embedding_dim}, is no multiple of {8 // bits}"
        )


class EmbeddingBag(torch.nn.EmbeddingBag):
    """Has the arguments and the state_dict of torch.nn.EmbeddingBag.

    With `bits`, eval mode reads a quantised copy of the table.
    """

    bits: int | None = None
    packed: Tensor | None
    _packed_from: tuple[Tensor, int] | None = None  # The table, and its version then.
    fused_optimizer: FusedOptimizer | None = None

    def __init__(
        self, *arguments: Any, bits: int | None = None, device: Any = None, **keywords: Any
    ) -> None:
        # torch.nn.utils.skip_init looks for `device` in the signature.
        if device is not None:
            keywords["device"] = device
        super().__init__(*arguments, **keywords)
        self.quantize(bits)

    def quantize(self, bits: int | None) -> None:
        """Sets `bits`. In eval mode, it makes the copy from the table's present values."""
        if bits is not None:
            check_quantizable("this EmbeddingBag", self, bits)
        packed = self._packed_from = None
        if bits is not None and not self.training and not (table := self.weight).is_meta:
            pack = getattr(torch.ops.quantized, f"embedding_bag_{PACKERS[bits]}_prepack")
            packed = pack(table.detach().float().cpu().contiguous()).to(table.device)
            self._packed_from = table, _version_of(table)
        self.bits = bits
        self.register_buffer("packed", packed, persistent=False)

    def current_copy(self) -> Tensor | None:
        """The quantised copy, made anew if the table has changed or was replaced."""
        table, packed = self.weight, self.packed
        source, version = self._packed_from or (None, 0)
        is_current = source is table and version == _version_of(table)
        # Module.type() converts integer buffers too.
        if is_current and packed is not None and packed.dtype is torch.uint8:
            return packed
        self.quantize(self.bits)
        return self.packed

    def __getstate__(self) -> dict[str, Any]:
        # A copy of the table counts its versions anew, and no hidden optimiser may train it.
        state = super().__getstate__()  # type: ignore[no-untyped-call]
        return {**state, "_packed_from": None, "fused_optimizer": None}

    def train(self, mode: bool = True) -> EmbeddingBag:
        super().train(mode)
        self.quantize(self.bits)
        return self

    def _load_from_state_dict(self, *arguments: Any, **keywords: Any) -> None:
        super()._load_from_state_dict(*arguments, **keywords)
        self.quantize(self.bits)

    def route(self) -> Route | None:
        """None if only the op for a single table will do."""
        if why_not_batched(self):
            return None
        weight, mode = self.weight, MODES[self.mode]
        if self.bits is not None and not self.training:
            return Route(mode, weight.dtype, self.bits, None)
        is_trained = weight.requires_grad and torch.is_grad_enabled()
        if is_trained and self.sparse and self.fused_optimizer is None:
            return None
        return Route(mode, weight.dtype, None, self.fused_optimizer if is_trained else None)

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        if input.is_nested:
            # A nested tensor is its values and their offsets, the last one included.
            nested: Any = input
            weights: Any = per_sample_weights
            lookups = Lookups(
                nested.values(), nested.offsets(), None if weights is None else weights.values()
            )
            return self._pool(lookups, True)
        return self._pool(Lookups(input, offsets, per_sample_weights), self.include_last_offset)

    def _pool(self, lookups: Lookups, has_last: bool) -> Tensor:
        has_options = self.bits is not None or self.fused_optimizer is not None
        if has_options and (route := self.route()) and (route.bits or route.optimizer):
            return pool([self], route, join([lookups], [has_last]))
        if self.max_norm is not None:
            rows = lookups.indices.contiguous()
            torch.embedding_renorm_(self.weight.detach(), rows, self.max_norm, self.norm_type)
        outputs: tuple[Tensor, ...] = torch.ops.assay.embedding_bag(
            self.weight,
            lookups.indices,
            lookups.offsets,
            self.scale_grad_by_freq,
            MODES[self.mode],
            self.sparse,
            lookups.per_sample_weights,
            has_last,
            -1 if self.padding_idx is None else self.padding_idx,
        )
        return outputs[0]

    def extra_repr(self) -> str:
        return super().extra_repr() + ("" if self.bits is None else f", bits={self.bits}")


def pool(bags: Sequence[EmbeddingBag], route: Route, joined: Lookups) -> Tensor:
    """One call for bags that all have this route."""
    indices, offsets, weights = joined
    pooled: Tensor
    if route.bits is not None:
        # A trace has no versions, and under vmap the caller brings each table's copy.
        is_traced = (
            torch.compiler.is_compiling()
            or torch._C._is_tracing()
            or torch._C._are_functorch_transforms_active()
        )
        tables = [bag.packed if is_traced else bag.current_copy() for bag in bags]
        weights = None if weights is None else weights.float()
        pooled = torch.ops.assay.quantized_embedding_bag(
            tables, route.bits, indices, offsets, route.mode, weights
        ).to(route.dtype)
    elif route.optimizer is not None:
        pooled = route.optimizer.pool([bag.weight for bag in bags], route.mode, joined)
    else:
        pooled = torch.ops.assay.table_batched_embedding_bag(
            [bag.weight for bag in bags], indices, offsets, route.mode, weights
        )
    return pooled
