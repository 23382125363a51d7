"""The quantised bag and the fused update, which the tests of every op's samples cannot cover."""

import pytest
import torch
from op_samples import ops, table_batched_embedding_bag, tables
from torch.autograd import forward_ad
from torch.testing import assert_close

update = ops.table_batched_embedding_bag_update
NAMES = {8: "byte", 4: "4bit", 2: "2bit"}


def quantized_arguments(bits, scale=1):
    _, indices, offsets, _, weights = tables("", weighted=True).make(scale)
    pack = getattr(torch.ops.quantized, f"embedding_bag_{NAMES[bits]}_prepack")
    packed = [pack(torch.randn(5 * scale, width)) for width in (4, 72, 16)]
    return packed, bits, indices, offsets, 0, weights


def update_arguments(optimizer, scale=1):
    weights, indices, offsets, *_ = tables("").make(scale)
    shapes = {"sgd": [], "adagrad": weights, "rowwise_adagrad": [x[:, 0] for x in weights]}
    state = [torch.zeros(x.shape) for x in shapes[optimizer]]
    return weights, state, torch.randn(4 * scale, 26), indices, offsets, 0.5, optimizer, 0.01


def stepped(function, weights, state, *others):
    copies = [x.clone() for x in weights], [x.clone() for x in state]
    function(*copies, *others)
    return copies


@pytest.mark.parametrize("bits", NAMES)
def test_quantized_rows_are_those_that_pytorch_packs(bits):
    packed, _, *bags = arguments = quantized_arguments(bits)
    unpack = getattr(torch.ops.quantized, f"embedding_bag_{NAMES[bits]}_unpack")
    expected = table_batched_embedding_bag([unpack(x) for x in packed], *bags)
    assert_close(ops.quantized_embedding_bag(*arguments), expected)


def test_quantized_bags_compile_and_batch_but_have_no_gradient():
    op = ops.quantized_embedding_bag.default
    torch.library.opcheck(op, quantized_arguments(4))
    *fixed, weights = quantized_arguments(8)
    both = torch.stack([weights, 2 * weights])
    assert_close(torch.vmap(lambda x: op(*fixed, x))(both)[1], op(*fixed, both[1]))
    with pytest.raises(NotImplementedError, match="is for inference"):
        op(*fixed, weights.requires_grad_()).sum().backward()


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
def test_the_update_is_a_step_of_pytorchs_optimiser(optimizer):
    weights, _, grad, indices, offsets, lr, _, eps = arguments = update_arguments(optimizer)
    theirs = [x.clone().requires_grad_() for x in weights]
    step = (
        torch.optim.SGD(theirs, lr)
        if optimizer == "sgd"
        else torch.optim.Adagrad(theirs, lr, eps=eps)
    )
    for _ in range(3):
        step.zero_grad()
        table_batched_embedding_bag(theirs, indices, offsets, 0, None).backward(grad)
        step.step()
        update(*arguments)
    assert_close(weights, theirs)


@pytest.mark.parametrize("optimizer", ["sgd", "rowwise_adagrad"])
def test_the_update_compiles(optimizer):
    torch.library.opcheck(update.default, update_arguments(optimizer))
    torch.compiler.reset()
    compiled = torch.compile(lambda *x: update(*x), backend="aot_eager", fullgraph=True)
    for scale in (2, 3):
        arguments = update_arguments(optimizer, scale)
        assert_close(stepped(compiled, *arguments), stepped(update, *arguments), rtol=0, atol=0)


def test_a_compiled_update_takes_parameters_under_no_grad():
    weights, *others = arguments = update_arguments("sgd")
    parameters = [torch.nn.Parameter(x.clone()) for x in weights]
    torch.compiler.reset()
    with torch.no_grad():
        torch.compile(lambda: update(parameters, *others), backend="aot_eager", fullgraph=True)()
    update(*arguments)
    assert_close(parameters, weights, rtol=0, atol=0)


def test_vmap_updates_each_member_of_an_ensemble():
    weights, _, grad, *others = update_arguments("sgd")
    ensemble = [torch.stack([x, x]) for x in weights]

    def step(tables, grad):
        update(tables, [], grad, *others)
        return grad

    torch.vmap(step)(ensemble, torch.stack([0 * grad, grad]))
    assert_close([x[0] for x in ensemble], weights)
    assert_close([x[1] for x in ensemble], stepped(update, weights, [], grad, *others)[0])
    with pytest.raises(RuntimeError, match="weights is written, so vmap must run over"):
        torch.vmap(lambda grad: step(weights, grad))(torch.stack([grad, grad]))
    with pytest.raises(RuntimeError, match="the samples of vmap share its memory"):
        torch.vmap(step)([x.expand(2, -1, -1) for x in weights], torch.stack([grad, grad]))


def test_the_update_refuses_a_tangent():
    weights, state, grad, *others = update_arguments("sgd")
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        update(weights, state, forward_ad.make_dual(grad, grad), *others)


def test_autograd_sees_that_a_parameter_has_changed():
    weights, *others = update_arguments("sgd")
    loss = weights[1].requires_grad_().square().sum()
    update(weights, *others)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.requires_grad_() * 1, "with a grad_fn"),
        (torch._neg_view, "a negated view"),
        (lambda x: x[:1].expand_as(x), "must not overlap itself"),
        (lambda x: x.as_strided(x.shape, (1, 1)), "is written, but overlaps itself"),
        (lambda x: x[:1], "is out of range for a table of 1 rows"),
    ],
)
def test_a_refused_update_changes_no_table(spoil, message):
    weights, state, *others = update_arguments("adagrad")
    weights[2] = spoil(weights[2])
    state[2] = state[2][: len(weights[2])]
    before = [x.detach().clone() for x in weights + state]
    with pytest.raises(RuntimeError, match=message):
        update(weights, state, *others)
    assert_close(weights + state, before, rtol=0, atol=0)
