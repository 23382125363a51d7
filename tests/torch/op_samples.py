"""Sample calls of every forward op, each with the same computation in PyTorch's own ops."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

ops = torch.ops.assay


def embedding_bag(weight, indices, offsets, by_freq, mode, sparse, sample_weights, last, padding):
    if by_freq and torch.__version__ < "2.14":
        pytest.skip("before 2.14, PyTorch's scale_grad_by_freq divides by the wrong row's count")
    return torch.nn.functional.embedding_bag(
        indices,
        weight,
        offsets,
        scale_grad_by_freq=by_freq,
        mode=("sum", "mean", "max")[mode],
        sparse=sparse,
        per_sample_weights=sample_weights,
        include_last_offset=last,
        padding_idx=padding if padding >= 0 else None,
    )


def broadcasted_reduce(x, dim, reduction):
    reduce = getattr(torch, {"max": "amax", "min": "amin"}.get(reduction, reduction))
    return reduce(x, dim, keepdim=True).expand_as(x)


def cgf_softmax(x, dim):
    variance, mean = torch.var_mean(x, dim, correction=0, keepdim=True)
    return torch.exp(x - (mean + variance / 2 + math.log(x.size(dim))))


def batch_index_select_dim0(inputs, indices, num_indices, rows, columns, permute):
    tables = inputs.split([r * c for r, c in zip(rows, columns, strict=True)])
    runs = indices.split(num_indices)
    blocks = [t.view(r, c)[i] for t, r, c, i in zip(tables, rows, columns, runs, strict=True)]
    return torch.cat(blocks, 1).flatten() if permute else torch.cat([b.flatten() for b in blocks])


def group_index_select_dim0(inputs, indices):
    return [x.index_select(0, i) for x, i in zip(inputs, indices, strict=True)]


def rms_norm(x, weight, eps):
    return torch.nn.functional.rms_norm(x, x.shape[-1:], weight, eps)


def layer_norm(x, weight, bias, eps):
    return torch.nn.functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def table_batched_embedding_bag(tables, indices, offsets, mode, sample_weights):
    batch, pooled = (len(offsets) - 1) // len(tables), []
    for t, table in enumerate(tables):
        starts = offsets[t * batch : (t + 1) * batch + 1]
        part = slice(starts[0], starts[-1])
        weights = None if sample_weights is None else sample_weights[part]
        bags = (indices[part], starts - starts[0])
        pooled.append(embedding_bag(table, *bags, False, mode, False, weights, True, -1))
    return torch.cat(pooled, 1)


COMPOSED = (
    rms_norm,
    layer_norm,
    table_batched_embedding_bag,
    embedding_bag,
    broadcasted_reduce,
    cgf_softmax,
    batch_index_select_dim0,
    group_index_select_dim0,
)


@dataclass
class Sample:
    name: str
    variant: str
    #: Takes a scale n and gives the arguments, whose leading sizes grow with n.
    make: Callable[[int], tuple]

    @property
    def op(self):
        return getattr(ops, self.name).default

    def arguments(self, dtype=torch.float64, scale=1):
        """Float tensors have `dtype`, and require a gradient."""
        return map_floats(lambda x: x.to(dtype).requires_grad_(), self.make(scale))

    def ours(self, *arguments):
        return floats(self.op(*arguments))

    def theirs(self, *arguments):
        composed = {function.__name__: function for function in COMPOSED}
        return floats((composed.get(self.name) or getattr(torch, self.name))(*arguments))


def floats(values):
    return [x for x in tree_leaves(values) if torch.is_tensor(x) and x.is_floating_point()]


def map_floats(function, values):
    return tree_map_only(torch.Tensor, lambda x: function(x) if floats(x) else x, values)


def bag(variant, mode=0, by_freq=False, weighted=False, last=False, padding=-1, matrix=False):
    def make(n):
        indices = torch.randint(5 * n, (4 * n, 3) if matrix else (12 * n,))
        indices.view(-1)[:2] = 2
        offsets = None if matrix else torch.arange(0, 12 * n + last, 4)
        if not matrix:
            offsets = torch.cat([offsets[:2], offsets[1:]])  # Bag 1 is empty.
        weights = torch.randn(indices.shape) if weighted else None
        return torch.randn(5 * n, 7), indices, offsets, by_freq, mode, False, weights, last, padding

    return Sample("embedding_bag", variant, make)


def tables(variant, mode=0, weighted=False):
    def make(n):
        weights = [torch.randn(5 * n, 7), torch.randn(6 * n, 2), torch.randn(7 * n, 17)]
        lengths = torch.arange(3 * 4 * n) % 4
        offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        indices = torch.randint(5 * n, (18 * n,))
        return weights, indices, offsets, mode, torch.randn(18 * n) if weighted else None

    return Sample("table_batched_embedding_bag", variant, make)


def dense(name, *options):
    variant = "-".join(map(str, options)).replace(" ", "")
    return Sample(name, variant, lambda n: (torch.randn(2 * n, 3, 5), *options))


def norm(name, variant, *are_given):
    def make(n):
        length = 5 + n % 2
        coefficients = [torch.randn(length) if is_given else None for is_given in are_given]
        return torch.randn(2 * n, 3, length), *coefficients, 0.01

    return Sample(name, variant, make)


def batch(permute):
    def make(n):
        counts, rows, columns = [3 * n, 3 * n if permute else 0, 3 * n], [4, 2, 2], [3, 1, 6]
        indices = torch.cat([torch.randint(r, (c,)) for r, c in zip(rows, counts, strict=True)])
        return torch.randn(26), indices, counts, rows, columns, permute

    return Sample("batch_index_select_dim0", "permuted" if permute else "blocks", make)


def make_group(n):
    inputs = [torch.randn(4 * n, 3), torch.randn(5), torch.randn(2, 3, 2)]
    return inputs, [torch.randint(len(x), (6 * n + k,)) for k, x in enumerate(inputs)]


#: One sample for each op, for the tests that are slow.
PER_OP = [
    bag("weighted", weighted=True, last=True, padding=2),
    dense("sum", [0, -1], False),
    dense("mean", [1], True),
    dense("amax", [-1], False),
    dense("amin", [], True),
    dense("broadcasted_reduce", 1, "prod"),
    dense("softmax", -1),
    dense("log_softmax", 0),
    dense("cgf_softmax", 1),
    norm("rms_norm", "weighted", True),
    norm("layer_norm", "affine", True, True),
    batch(permute=False),
    Sample("group_index_select_dim0", "mixed", make_group),
    tables("weighted", weighted=True),
]
ALL = [
    *PER_OP,
    bag("sum"),
    bag("mean", mode=1, padding=2),
    bag("max", mode=2, last=True),
    bag("by_freq", by_freq=True),
    bag("matrix", weighted=True, matrix=True),
    dense("sum", [], False),
    dense("sum", [1], True),
    dense("mean", [], False),
    dense("amax", [0, 2], True),
    dense("amin", [0], False),
    *(dense("broadcasted_reduce", -1, reduction) for reduction in ("sum", "mean", "max", "min")),
    dense("softmax", 0),
    dense("log_softmax", -1),
    dense("cgf_softmax", -1),
    norm("rms_norm", "plain", False),
    norm("layer_norm", "bias", False, True),
    batch(permute=True),
    tables("mean", mode=1),
]


def for_each(samples):
    return pytest.mark.parametrize("sample", samples, ids=lambda s: f"{s.name}-{s.variant}")


def results(function, arguments, make_grad=torch.clone):
    """The outputs, then the gradients of the inputs for some fixed gradients of the outputs."""
    outputs = function(*arguments)
    # Multiples of 1/8, which every float dtype holds exactly.
    ramps = [(torch.arange(y.numel()) * 7 % 17 - 8).view(y.shape).to(y.dtype) / 8 for y in outputs]
    return [*outputs, *torch.autograd.grad(outputs, floats(arguments), [*map(make_grad, ramps)])]


class CallLog(TorchDispatchMode):
    """Records each op that reaches a back end, with its arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.calls.append((op, args))
        return op(*args, **(kwargs or {}))


def calls_of(sample):
    """The call of `sample` and those of its backward pass, without gradients."""
    with CallLog() as log:
        results(sample.ours, sample.arguments())
    calls = [(op, args) for op, args in log.calls if op.namespace == "assay"]
    return map_floats(torch.Tensor.detach, calls)


def calls_that_dense_autograd_never_makes():
    grad, indices, offsets = torch.randn(2, 3), torch.tensor([4, 1, 1, 0]), torch.tensor([0, 3])
    return [
        (ops.embedding_bag_sparse_backward.default, (grad, indices, offsets, 5, 1)),
        (ops.sum_backward.default, (grad, [2, 4, 3], [1])),
        (ops.sum.default, (indices.int(),)),
        (ops.embedding_bag.default, (torch.randn(5, 3), indices.int(), offsets)),
    ]


def every_call():
    """Calls that cover each forward and backward op."""
    calls = [call for sample in ALL for call in calls_of(sample)]
    return calls + calls_that_dense_autograd_never_makes()


def tensor_places(op, arguments):
    """The name of each tensor argument, and a function that replaces it with `change(tensor)`."""
    for i, (formal, value) in enumerate(zip(op._schema.arguments, arguments, strict=False)):

        def replaced(change, k=None, i=i, value=value):
            new = change(value) if k is None else [*value[:k], change(value[k]), *value[k + 1 :]]
            return (*arguments[:i], new, *arguments[i + 1 :])

        if torch.is_tensor(value):
            yield formal.name, replaced
        elif isinstance(value, list):
            members = (k for k, member in enumerate(value) if torch.is_tensor(member))
            yield from ((f"{formal.name}[{k}]", partial(replaced, k=k)) for k in members)
