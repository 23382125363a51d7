"""The catalogue's references under torch.compile, with dynamic shapes.

Compiling takes seconds, so an op compiles one graph, for the first case that it takes, and one
more for its gradient. It declines each case that would need another. So give it hundreds of cases
and `--min-judged 0`, and change the seed for other dtypes and options.
"""

import functools
from collections.abc import Callable
from typing import Any

import assay.catalogue
import torch
import torch.fx.experimental._config

# Otherwise two sizes that happen to be equal in the first case must be equal in all.
torch.fx.experimental._config.use_duck_shape = False

# The argument and the dim over which a reference loops in Python. The graph grows with each step.
LOOPS = {
    "fused_moe": (1, 0),
    "grouped_mm": (1, 0),
    "linear_recurrence": (0, 1),
    "selective_scan": (0, 2),
    "varlen_attention": (3, 0),
}
MOST_STEPS = 4


def with_one_graph(op: str, reference: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(reference, dynamic=True)
    has_graph = {False: False, True: False}

    @functools.wraps(reference)
    def kernel(*arguments: Any) -> Any:
        tensors = [x for x in arguments if isinstance(x, torch.Tensor)]
        if 1 in tensors[0].shape:
            raise NotImplementedError("a size of 1 gives a graph that fits few other cases")
        if op in LOOPS and arguments[LOOPS[op][0]].shape[LOOPS[op][1]] > MOST_STEPS:
            raise NotImplementedError("the loop is too long to unroll")
        # A graph is for one number of threads.
        torch.set_num_threads(1)
        is_grad = any(x.requires_grad for x in tensors)
        try:
            with torch.compiler.set_stance(
                "fail_on_recompile" if has_graph[is_grad] else "default"
            ):
                result = compiled(*arguments)
        except RuntimeError as error:
            if "stance is 'fail_on_recompile'" in str(error):
                raise NotImplementedError("it would need another graph") from None
            raise
        has_graph[is_grad] = True
        return result

    return kernel


for declaration in assay.catalogue.load():
    globals()[declaration.name] = with_one_graph(declaration.name, declaration.reference)
