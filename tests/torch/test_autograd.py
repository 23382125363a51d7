import weakref

import pytest
import torch
from op_samples import ALL, PER_OP, CallLog, floats, for_each, ops
from torch.autograd import forward_ad
from torch.testing import assert_close

INDICES = torch.tensor([3, 1, 3, 2, 0, 1])
OFFSETS = torch.tensor([0, 3, 3, 5])


def table():
    return torch.randn(5, 3, dtype=torch.float64, requires_grad=True)


# scale_grad_by_freq is by design not the true derivative.
@for_each([sample for sample in ALL if sample.variant != "by_freq"])
def test_gradcheck(sample):
    arguments = sample.arguments()
    if sample.name == "group_index_select_dim0":
        inputs, indices = arguments
        assert torch.autograd.gradcheck(lambda *group: tuple(sample.op(group, indices)), inputs)
    elif sample.name == "table_batched_embedding_bag":
        tables, *bags, weights = arguments
        assert torch.autograd.gradcheck(lambda w, *x: sample.op(x, *bags, w), [weights, *tables])
    else:
        assert torch.autograd.gradcheck(lambda *a: sample.ours(*a)[0], arguments)


@for_each([sample for sample in PER_OP if sample.name != "sum"])
def test_double_backward_raises(sample):
    arguments = sample.arguments()
    inputs = floats(arguments)
    loss = sum(y.square().sum() for y in sample.ours(*arguments))
    for grad in torch.autograd.grad(loss, inputs, create_graph=True):
        with pytest.raises(NotImplementedError, match="double backward is not supported"):
            grad.sum().backward(retain_graph=True)


def test_the_gradient_of_sum_is_a_view_and_can_be_differentiated_again():
    x, grad = table(), torch.randn(5, dtype=torch.float64)
    assert torch.autograd.grad(ops.sum(x, [1]), x, grad)[0].data_ptr() == grad.data_ptr()
    assert torch.autograd.gradgradcheck(lambda x: ops.sum(x, [1]), x)
    assert_close(ops.sum_backward(grad, [5, 3], [1]), grad[:, None].expand(5, 3))


def test_forward_mode_raises():
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        ops.softmax(forward_ad.make_dual(torch.randn(3), torch.ones(3)), 0)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_graph_without_grad_mode(mode):
    x = table()
    with mode():
        assert not ops.softmax(x, 0).requires_grad


def test_torch_func_grad():
    x = table().detach()
    got, expected = (torch.func.grad(lambda x, m=m: m.softmax(x, 1)[0, 0])(x) for m in (ops, torch))
    assert_close(got, expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": 1, "padding_idx": 3},
        {"per_sample_weights": torch.arange(6, dtype=torch.float64), "padding_idx": 0},
    ],
)
def test_the_sparse_gradient_has_the_entries_of_pytorch(options):
    weight, grad = table(), torch.randn(4, 3, dtype=torch.float64)
    got, expected = (
        torch.autograd.grad(op(weight, INDICES, OFFSETS, sparse=True, **options)[0], weight, grad)[
            0
        ]
        for op in (ops.embedding_bag, torch._embedding_bag)
    )
    assert got.is_sparse and not got.is_coalesced()
    assert_close((got._indices(), got._values()), (expected._indices(), expected._values()))


@pytest.mark.parametrize(("offsets", "last", "rows"), [([0, 2], True, [3, 1]), ([], False, [])])
def test_the_sparse_gradient_leaves_out_indices_that_are_in_no_bag(offsets, last, rows):
    weight, offsets = table(), torch.tensor(offsets, dtype=torch.int64)
    output = ops.embedding_bag(weight, INDICES, offsets, sparse=True, include_last_offset=last)[0]
    output.sum().backward()
    assert weight.grad._indices().tolist() == [rows]


@pytest.mark.parametrize("index", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("offsets", [[0, 3, 3, 5], [0, 2], []], ids=str)
def test_sparse_max_gives_the_gradient_of_max(offsets, index):
    weight, grad = table(), torch.randn(len(offsets), 3, dtype=torch.float64)
    bags = INDICES.to(index), torch.tensor(offsets, dtype=index)
    dense, sparse = (
        torch.autograd.grad(ops.embedding_bag(weight, *bags, mode=2, sparse=s)[0], weight, grad)[0]
        for s in (False, True)
    )
    assert sparse.is_sparse and (sparse._indices() >= 0).all()
    assert_close(sparse.to_dense(), dense)


def test_sparse_with_scale_grad_by_freq_raises_at_backward_time():
    output = ops.embedding_bag(table(), INDICES, OFFSETS, scale_grad_by_freq=True, sparse=True)[0]
    with pytest.raises(RuntimeError, match="scale_grad_by_freq"):
        output.sum().backward()


def test_a_sparse_gradient_of_an_output_is_accepted():
    x, rows = table(), torch.tensor([1, 1, 4])
    got, expected = (
        torch.autograd.grad(torch.embedding(m.softmax(x, 1), rows, sparse=s)[:, 0].sum(), x)
        for m, s in ((ops, True), (torch, False))
    )
    assert_close(got, expected)


def test_only_the_gradients_that_are_needed_are_computed():
    weights = torch.ones(6, dtype=torch.float64, requires_grad=True)
    output = ops.embedding_bag(table(), INDICES, OFFSETS, per_sample_weights=weights)[0]
    with CallLog() as log:
        torch.autograd.grad(output.sum(), weights)
    ours = [op.name() for op, _ in log.calls if op.namespace == "assay"]
    assert ours == ["assay::embedding_bag_per_sample_weights_backward"]


def test_group_members_are_independent():
    integers, frozen, unused, used = torch.arange(5), torch.randn(5), table(), table()
    outputs = ops.group_index_select_dim0([integers, frozen, unused, used], [INDICES] * 4)
    assert [y.requires_grad for y in outputs] == [False, False, True, True]
    outputs[3].sum().backward()
    assert unused.grad is None
    assert used.grad[:, 0].tolist() == [1, 2, 1, 2, 0]


def test_a_saved_tensor_that_changed_in_place_raises():
    y = ops.softmax(table(), 0).mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_inputs_that_backward_does_not_read_may_change_in_place():
    weight = table()
    x = weight.clone()
    loss = ops.embedding_bag(x, INDICES, OFFSETS)[0].sum() + ops.broadcasted_reduce(x, 1).sum()
    x.zero_()
    loss.backward()
    assert weight.grad[:, 0].tolist() == [4, 5, 4, 5, 3]


def test_saved_tensors_are_freed():
    y = ops.softmax(table(), 0)
    y.sum().backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.sum().backward()

    storage = weakref.ref(ops.softmax(table(), 0).untyped_storage())
    assert storage() is None


def test_a_deep_graph_is_freed_without_overflowing_the_stack():
    x = leaf = torch.ones(1, requires_grad=True)
    for _ in range(100_000):
        x = ops.amax(x, [], True)
    leaf = weakref.ref(leaf)
    del x
    assert leaf() is None
