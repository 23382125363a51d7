"""Modules that drop in for torch.nn's, on assay's kernels. docs/nn.md is the manual."""

from .collection import EmbeddingBagDict, EmbeddingBagList
from .embedding_bag import EmbeddingBag
from .norms import LayerNorm, RMSNorm
from .optimizer import FusedOptimizer
from .swapping import swap

__all__ = [
    "EmbeddingBag",
    "EmbeddingBagDict",
    "EmbeddingBagList",
    "FusedOptimizer",
    "LayerNorm",
    "RMSNorm",
    "swap",
]
