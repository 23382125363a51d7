"""The built-in ops in plain PyTorch, for the kernel `compiled`. Importing this imports torch.

A formula leaves out the arguments that it lacks, and is then declined on cases that use them.
No op is here whose sizes depend on its values, since torch.compile would run it mostly eagerly.
"""

from __future__ import annotations

from ..compiled import CompiledFunction, CompiledInSteps, compile_for_each_shape
from . import dense, indexed, tables

WHOLE = {formula.__name__: formula for formula in [*dense.FORMULAS, *indexed.FORMULAS]}
IN_STEPS = {formula.__name__: formula for formula in tables.FORMULAS}
OPS = [*WHOLE, *IN_STEPS]


def compiled(op: str) -> CompiledFunction:
    if op in IN_STEPS:
        return CompiledInSteps(IN_STEPS[op])
    return CompiledFunction(compile_for_each_shape(WHOLE[op], fullgraph=True))
