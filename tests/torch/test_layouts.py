"""Operands and gradients are used where they lie."""

import pytest
import torch
from op_samples import ALL, PER_OP, floats, for_each, results
from torch.profiler import ProfilerActivity, profile
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only


def misaligned(x):
    """A contiguous copy that starts one element past a 64-byte boundary."""
    copy = x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)
    assert copy.data_ptr() % 16 != 0
    return copy


def scattered(x):
    """A copy with its dims in reverse order and a gap after each element."""
    backwards = x.new_empty(*reversed(x.shape), 2)[..., 0]
    return backwards.permute([*reversed(range(x.dim()))]).copy_(x)


def relaid(layout, arguments):
    def move(x):
        return layout(x.detach()).requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, move, arguments)


@pytest.mark.parametrize("layout", [misaligned, scattered])
@for_each(ALL)
def test_the_layout_does_not_change_the_results(sample, layout):
    arguments = sample.arguments(scale=5)
    got = results(sample.ours, relaid(layout, arguments), layout)
    assert_close(got, results(sample.ours, arguments), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("layout", [misaligned, scattered])
@for_each(PER_OP)
def test_pytorch_allocates_nothing_but_the_results(sample, layout):
    arguments = relaid(layout, sample.arguments(torch.float32))
    grads = [layout(torch.randn_like(y)) for y in sample.ours(*arguments)]
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        outputs = sample.op(*arguments)
        input_grads = torch.autograd.grad(floats(outputs), floats(arguments), grads)

    events = profiler.profiler.kineto_results.events()
    allocated = sum(max(event.nbytes(), 0) for event in events if event.name() == "[memory]")
    made = [outputs] if torch.is_tensor(outputs) else [*outputs]
    made += [grad for grad in input_grads if not grad._is_view()]
    assert allocated == sum(x.nbytes for x in made)
