"""A storage that is too small for its tensor, as after FSDP frees a parameter, is an error."""

import re

import pytest
import torch
from op_samples import PER_OP, every_call, floats, for_each, ops, tensor_places
from torch.testing import assert_close


def shrink(x, nbytes=0):
    x.untyped_storage().resize_(nbytes)
    return x


def freed(x):
    return shrink(x.clone())


def one_byte_short(x):
    """With an offset and gaps, so that what is left would hold a contiguous copy."""
    view = x.new_zeros(2, *x.shape, 2)[1, ..., 1]
    return shrink(view, view.untyped_storage().nbytes() - 1)


def freed_and_negated(x):
    return shrink(torch._neg_view(x.clone()))


def refused(place):
    return pytest.raises(RuntimeError, match=re.escape(f"{place} needs a storage of"))


@pytest.mark.parametrize("spoil", [freed, one_byte_short, freed_and_negated])
def test_each_tensor_of_each_op_is_checked(spoil):
    for op, arguments in every_call():
        for name, replaced in tensor_places(op, arguments):
            spoiled = replaced(spoil)
            with refused(f"{op.name()}: {name}"):
                op(*spoiled)


def test_the_error_gives_both_sizes():
    with pytest.raises(RuntimeError, match="self needs a storage of 24 bytes, but has one of 8"):
        ops.sum(shrink(torch.ones(2, 3), 8))


@for_each(PER_OP)
def test_a_freed_gradient(sample):
    arguments = sample.arguments()
    output = sample.ours(*arguments)[0]
    with pytest.raises(RuntimeError, match=r"backward: grad(_out|_group\[0\])? needs a storage of"):
        torch.autograd.grad(output, floats(arguments)[0], freed(output.detach()))


def test_a_saved_tensor_may_be_freed_and_restored_before_backward():
    x = torch.tensor([1.0, 3.0], requires_grad=True)
    y = ops.amax(x)
    shrink(x)
    with refused("assay::amax_backward: self"):
        y.backward(retain_graph=True)
    x.untyped_storage().resize_(x.nbytes)
    x.data.copy_(torch.tensor([1.0, 3.0]))
    y.backward()
    assert x.grad.tolist() == [0, 1]


def test_freed_winners_of_a_sparse_max():
    weight, indices = torch.randn(4, 2, requires_grad=True), torch.tensor([[0, 3]])
    output, *_, winners = ops.embedding_bag(weight, indices, None, mode=2, sparse=True)
    shrink(winners)
    with refused("max_indices"):
        output.sum().backward()


def test_the_check_comes_before_the_cast_of_autocast():
    x = freed(torch.ones(3, dtype=torch.bfloat16))
    with torch.autocast("cpu"), refused("assay::broadcasted_reduce: self"):
        ops.broadcasted_reduce(x, 0, "prod")


def test_the_check_sees_through_vmap():
    x = freed(torch.ones(2, 3, 4))
    with refused("assay::sum: self"):
        torch.vmap(torch.vmap(ops.sum), in_dims=1)(x)


def test_an_empty_view_needs_no_storage():
    assert_close(ops.sum(shrink(torch.ones(4, 2)[3:3]), [0]), torch.zeros(2))
