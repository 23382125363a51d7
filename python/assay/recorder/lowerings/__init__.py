"""Fused ATen ops, written in the few ops for which the evaluator has rules.

A lowering runs after the real op, and only its calls matter: its values are dropped. It takes the
op's arguments by their names in the schema, and must not change them. It returns the op's results,
with None for one that it knows nothing about, or NotImplemented to leave the call as it is.
"""

from . import attention, complex_numbers, indexing, losses, norms, pointwise, products, reductions
from .table import COMPLEX_LOWERINGS, LOWERINGS, Lowering, Updates

__all__ = [
    "COMPLEX_LOWERINGS",
    "LOWERINGS",
    "Lowering",
    "Updates",
    "attention",
    "complex_numbers",
    "indexing",
    "losses",
    "norms",
    "pointwise",
    "products",
    "reductions",
]
