"""torch.vmap gives what a Python loop gives, and never takes PyTorch's fallback."""

import pytest
import torch
from op_samples import (
    ALL,
    PER_OP,
    CallLog,
    bag,
    every_call,
    floats,
    for_each,
    map_floats,
    ops,
)
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

SIZE = 3


@pytest.fixture(autouse=True)
def no_fallback():
    torch._C._functorch._set_vmap_fallback_enabled(False)
    yield
    torch._C._functorch._set_vmap_fallback_enabled(True)


def loop(function):
    def looped(*batches):
        outputs = [function(*sample) for sample in zip(*batches, strict=True)]
        return tree_map(lambda *samples: torch.stack(samples), *outputs)

    return looped


def samples_like(x):
    """Different valid values. Zero is valid for any index, and for a first run of offsets."""
    if x.is_floating_point():
        return torch.stack([x.detach() * (k + 1) for k in range(SIZE)])
    position = torch.arange(x.numel()).view(x.shape)
    return torch.stack([x * (position >= 2 * k) for k in range(SIZE)])


def variations(function, arguments):
    """For each tensor alone, and for all: `function` of only those, and a batch of each."""
    leaves, spec = tree_flatten(arguments)
    tensors = [i for i, leaf in enumerate(leaves) if torch.is_tensor(leaf)]
    for places in dict.fromkeys([*((i,) for i in tensors), tuple(tensors)]):

        def of_these(*values, places=places):
            given = dict(zip(places, values, strict=True))
            return function(*tree_unflatten([given.get(i, x) for i, x in enumerate(leaves)], spec))

        yield of_these, [samples_like(leaves[i]) for i in places]


def gradients_of(sample):
    """A function of the sample's arguments, through torch.func.grad."""

    def loss(inputs, arguments):
        values = iter(inputs)
        outputs = sample.ours(*map_floats(lambda _: next(values), arguments))
        return sum(y.sin().sum() for y in outputs)

    return lambda *arguments: torch.func.grad(loss)(floats(arguments), arguments)


@pytest.mark.parametrize("dim", [0, -1])
def test_every_op_equals_a_loop(dim):
    for op, arguments in every_call():
        for function, batches in variations(op, arguments):
            moved = [x.movedim(0, dim).contiguous() for x in batches]
            got = torch.vmap(function, in_dims=dim)(*moved)
            assert_close(got, loop(function)(*batches), equal_nan=True, msg=str(op))


@for_each(ALL)
def test_each_sample_of_an_output_is_contiguous(sample):
    for function, batches in variations(sample.op, sample.arguments()):
        for output in tree_leaves(torch.vmap(function)(*batches)):
            assert output[0].is_contiguous()


def test_jacrev():
    x = torch.randn(2, 3, dtype=torch.float64)
    got, expected = (torch.func.jacrev(m.log_softmax)(x, 1) for m in (ops, torch))
    assert_close(got, expected)


def test_nested_vmaps():
    for op, arguments in every_call():
        for function, batches in variations(op, arguments):
            twice = [torch.stack([x, x.flip(0)]) for x in batches]
            got = torch.vmap(torch.vmap(function))(*twice)
            assert_close(got, loop(loop(function))(*twice), equal_nan=True, msg=str(op))


def test_a_call_that_only_the_outer_vmap_runs_over():
    def outer(transform):
        return transform(lambda x: transform(lambda y: ops.softmax(x, 0) * y)(torch.arange(2)))

    x = torch.randn(SIZE, 4)
    assert_close(outer(torch.vmap)(x), outer(loop)(x))


def test_an_empty_batch():
    for op, arguments in every_call():
        for function, batches in variations(op, arguments):
            got = torch.vmap(function)(*(x[:0] for x in batches))
            assert_close(got, tree_map(lambda y: y[:0], loop(function)(*batches)), msg=str(op))


@for_each(ALL)
def test_vmap_of_grad(sample):
    for function, batches in variations(gradients_of(sample), sample.arguments()):
        assert_close(torch.vmap(function)(*batches), loop(function)(*batches))


@for_each([*ALL, bag("by_freq_matrix", by_freq=True, matrix=True), bag("max", 2, matrix=True)])
def test_backward_through_vmap(sample):
    arguments = sample.arguments()
    for function, batches in variations(sample.op, arguments):
        inputs = floats([map_floats(torch.Tensor.requires_grad_, batches), arguments])
        outputs = [transform(function)(*batches) for transform in (torch.vmap, loop)]
        losses = [sum(y.sin().sum() for y in floats(output)) for output in outputs]
        got, expected = (torch.autograd.grad(loss, inputs, allow_unused=True) for loss in losses)
        assert_close(*outputs)
        assert_close(got, expected)


@pytest.mark.parametrize("options", [{}, {"padding_idx": 2}, {"mode": 2}], ids=str)
def test_a_sparse_gradient_is_dense_under_vmap(options):
    def gradient(indices, sparse):
        def loss(weight):
            return ops.embedding_bag(weight, indices, None, sparse=sparse, **options)[0].sum()

        return torch.func.grad(loss)(weight)

    weight, indices = torch.randn(5, 2), torch.randint(5, (SIZE, 4, 2))
    got = torch.vmap(gradient)(indices, sparse=True)
    assert_close(got, loop(lambda i: gradient(i, sparse=False))(indices))


@pytest.mark.parametrize("shape", [(), (1,) * 14 + (2,), (1,) * 15 + (2,)], ids=len)
@for_each([sample for sample in PER_OP if " dim" in str(sample.op._schema)])
def test_the_lowest_and_highest_ranks(sample, shape):
    _, dim, *options = sample.arguments()
    dim = [-1] if isinstance(dim, list) else -1
    x = torch.randn(SIZE, *shape, dtype=torch.float64)
    for function in (sample.op, gradients_of(sample)):
        got, expected = (
            t(lambda x, f=function: f(x, dim, *options))(x) for t in (torch.vmap, loop)
        )
        assert_close(got, expected)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.softmax(x, -2), "assay::softmax: dim = -2 is out of range for a 1-D"),
        (lambda x: ops.sum(x, [0, -1]), "assay::sum: dim.1. = -1 names dim 0 a second time"),
        (lambda x: ops.sum(x[0], [1]), "assay::sum: dim = 1 is out of range for a 0-D"),
        (lambda x: ops.rms_norm(x[0]), "assay::rms_norm: self is 0-D"),
        (lambda x: ops.group_index_select_dim0([x[0]], [torch.tensor([0])]), "is 0-D"),
    ],
)
def test_a_bad_dim_does_not_reach_the_batch(function, message):
    with pytest.raises(RuntimeError, match=message):
        torch.vmap(function)(torch.ones(SIZE, 2))


def calls_made(function, batches):
    with CallLog() as log:
        torch.vmap(function)(*batches)
    return sum(op.namespace == "assay" for op, _ in log.calls)


@for_each([s for s in PER_OP if not s.name.endswith(("embedding_bag", "batch_index_select_dim0"))])
def test_a_batch_of_floats_takes_one_call(sample):
    assert calls_made(*next(variations(sample.op, sample.arguments()))) == 1


def test_matrices_of_indices_take_one_call():
    weight, indices = torch.randn(5, 2), torch.randint(5, (SIZE, 4, 2))
    assert calls_made(lambda i: ops.embedding_bag(weight, i, None), [indices]) == 1


@for_each(PER_OP)
def test_vmap_traces_with_symbolic_sizes(sample):
    *_, (function, batches) = variations(sample.op, sample.arguments())
    graph = make_fx(torch.vmap(function), tracing_mode="symbolic")(*batches)
    assert_close(tree_leaves(graph(*batches)), tree_leaves(loop(function)(*batches)))
