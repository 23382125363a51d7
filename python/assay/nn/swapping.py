"""Puts assay's modules into a model."""

from __future__ import annotations

from typing import TypeVar

from torch import nn

from .collection import EmbeddingBagDict, EmbeddingBagList
from .embedding_bag import EmbeddingBag, check_quantizable
from .norms import LayerNorm, RMSNorm

Model = TypeVar("Model", bound=nn.Module)

LAYERS: dict[type[nn.Module], type[nn.Module]] = {
    nn.EmbeddingBag: EmbeddingBag,
    nn.LayerNorm: LayerNorm,
    nn.RMSNorm: RMSNorm,
}
COLLECTIONS: dict[type[nn.Module], type[nn.Module]] = {
    nn.ModuleList: EmbeddingBagList,
    nn.ModuleDict: EmbeddingBagDict,
}


def _is_bag(module: nn.Module) -> bool:
    return type(module) in (nn.EmbeddingBag, EmbeddingBag)


def swap(model: Model, *, bits: int | None = None) -> Model:
    """Changes the class of each module that assay has one for, in place, and returns `model`.

    Parameters, hooks and references to the modules stay as they are. A subclass is left alone,
    since it may have a forward pass of its own. With `bits`, eval mode reads quantised tables.
    """
    for name, module in model.named_modules():
        if bits is not None and isinstance(module, nn.EmbeddingBag) and _is_bag(module):
            check_quantizable(name or "the bag", module, bits)
    for module in model.modules():
        children = list(module.children())
        holds_bags = bool(children) and all(map(_is_bag, children))
        module.__class__ = (COLLECTIONS if holds_bags else LAYERS).get(type(module), type(module))
        if type(module) is EmbeddingBag:
            module.quantize(module.bits if bits is None else bits)
    return model
