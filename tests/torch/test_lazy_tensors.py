"""Negated views and zero tensors, whose memory does not hold their values."""

import pytest
import torch
from op_samples import ALL, every_call, floats, for_each, map_floats, ops, results, tensor_places
from torch.testing import assert_close


def negated(x):
    """The values of `x`, over memory that holds their negation."""
    return torch._neg_view(-x)


def zero_tensor(x):
    return torch._efficientzerotensor(x.shape, dtype=x.dtype)


#: Each makes a lazy tensor, or a plain one with the same values.
for_each_kind = pytest.mark.parametrize(
    ("lazy", "plain"),
    [(negated, torch.clone), (zero_tensor, torch.zeros_like)],
    ids=["negated", "zero"],
)


@for_each_kind
@for_each(ALL)
def test_lazy_inputs_get_their_gradients(sample, lazy, plain):
    arguments = sample.arguments()
    got, expected = (
        results(sample.ours, map_floats(lambda x, f=f: f(x.detach()).requires_grad_(), arguments))
        for f in (lazy, plain)
    )
    assert_close(got, expected)


@for_each(ALL)
def test_the_gradient_passes_through_a_negated_view(sample):
    def through_views(*arguments):
        return sample.ours(*map_floats(negated, arguments))

    arguments = sample.arguments()
    assert_close(results(through_views, arguments), results(sample.ours, arguments))


@for_each(ALL)
def test_torch_func_takes_negated_views(sample):
    def loss(inputs):
        values = iter(inputs)
        outputs = sample.ours(*map_floats(lambda _: negated(next(values)), arguments))
        return sum(y.square().sum() for y in outputs)

    arguments = sample.arguments()
    plain_loss = sum(y.square().sum() for y in sample.ours(*arguments))
    expected = torch.autograd.grad(plain_loss, floats(arguments))
    assert_close(torch.func.grad(loss)(floats(arguments)), expected)


@for_each_kind
@for_each(ALL)
def test_lazy_gradients(sample, lazy, plain):
    arguments = sample.arguments()
    got, expected = (results(sample.ours, arguments, make) for make in (lazy, plain))
    assert_close(got, expected)


@for_each_kind
def test_each_tensor_of_each_op_may_be_lazy(lazy, plain):
    for op, arguments in every_call():
        for name, replaced in tensor_places(op, arguments):
            if lazy is zero_tensor and name == "offsets" and "table" in op.name():
                continue  # These must end at the number of indices.
            got, expected = op(*replaced(lazy)), op(*replaced(plain))
            assert_close(got, expected, equal_nan=True, msg=f"{name} of {op}")


def test_a_negated_view_that_the_dispatcher_did_not_resolve_is_refused():
    x = negated(torch.ones(2))
    unresolved = torch._C._ExcludeDispatchKeyGuard(torch.DispatchKeySet(torch.DispatchKey.Negative))
    with unresolved, pytest.raises(RuntimeError, match="assay::sum: self is a negated view"):
        ops.sum(x)
