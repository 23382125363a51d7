"""Meta kernels, opcheck and torch.compile."""

import pytest
import torch
from op_samples import (
    PER_OP,
    bag,
    calls_of,
    calls_that_dense_autograd_never_makes,
    every_call,
    for_each,
    ops,
    results,
)
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only


def layouts(outputs):
    return [(y.dtype, [*map(int, y.shape)], [*map(int, y.stride())]) for y in tree_leaves(outputs)]


@for_each([*PER_OP, bag("max", mode=2)])
def test_opcheck(sample):
    torch.library.opcheck(sample.op, sample.arguments())


def test_opcheck_of_the_backward_ops():
    calls = [call for sample in PER_OP for call in calls_of(sample)[1:]]
    checked = dict(calls + calls_that_dense_autograd_never_makes()[:2])
    assert len(checked) == 17
    for op, arguments in checked.items():
        torch.library.opcheck(op, arguments)


@pytest.mark.parametrize("symbolic", [False, True])
def test_meta_kernels_give_the_layout_of_the_real_outputs(symbolic):
    for op, arguments in every_call():
        mode = FakeTensorMode(shape_env=ShapeEnv())
        convert = mode.from_tensor if symbolic else lambda x: x.to("meta")
        fakes = tree_map_only(torch.Tensor, convert, arguments)
        assert layouts(op(*fakes)) == layouts(op(*arguments)), op


# The tables of batch_index_select_dim0 are plain integers, so each set of them has its own graph.
@for_each([sample for sample in PER_OP if sample.name != "batch_index_select_dim0"])
def test_one_compiled_graph_serves_every_size(sample):
    torch.compiler.reset()
    compiled = torch.compile(sample.ours, backend="aot_eager", fullgraph=True, dynamic=True)
    for scale, stance in ((4, "default"), (9, "fail_on_recompile")):
        arguments = sample.arguments(scale=scale)
        with torch.compiler.set_stance(stance):
            got = results(compiled, arguments)
        assert_close(got, results(sample.ours, arguments), rtol=0, atol=0)


@pytest.mark.parametrize("options", [{}, {"padding_idx": 2}, {"mode": 2}], ids=str)
def test_sparse_gradients_compile(options):
    def pool(*bags):
        return [ops.embedding_bag(*bags, sparse=True, **options)[0]]

    torch.compiler.reset()
    arguments = bag("sum").arguments()[:3]
    compiled = torch.compile(pool, backend="aot_eager", fullgraph=True)
    assert_close(results(compiled, arguments), results(pool, arguments))


def test_the_default_back_end_compiles_forward_and_backward():
    def model(weight, indices, offsets, rows):
        pooled = ops.embedding_bag(weight, indices, offsets, mode=1)[0]
        picked = ops.group_index_select_dim0([pooled], [rows])[0]
        flat = ops.batch_index_select_dim0(picked.flatten(), rows, [3], [3], [7])
        return [ops.mean(ops.log_softmax(flat.view(3, 7).t(), 0), [1])]

    arguments = (*bag("mean").arguments()[:3], torch.tensor([2, 0, 2]))
    # A cached graph would prove nothing, and probing for vector instructions takes many seconds.
    options = {"fx_graph_cache": False, "cpp.vec_isa_ok": False}
    compiled = torch.compile(model, fullgraph=True, options=options)
    assert_close(results(compiled, arguments), results(model, arguments))


def order_of_calls(function, *arguments):
    function(*arguments)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function(*arguments)
    names = [event.name for event in sorted(profile.events(), key=lambda e: e.time_range.start)]
    return [name[7:] for name in names if name in ("assay::softmax", "assay::_synchronize")]


@pytest.mark.parametrize(
    ("backend", "fullgraph", "names_result", "requires_grad"),
    [
        ("inductor", False, False, False),
        ("inductor", True, True, False),
        ("aot_eager_decomp_partition", True, False, True),
        ("aot_eager_decomp_partition", True, True, True),
    ],
)
def test_synchronize_keeps_its_place(backend, fullgraph, names_result, requires_grad):
    def model(x):
        x = ops.softmax(x, 0)
        ops.synchronize(*[x] * names_result)
        x = ops.softmax(x, 0)
        ops.synchronize(*[x] * names_result)
        return x

    torch.compiler.reset()
    options = {"fx_graph_cache": False, "cpp.vec_isa_ok": False} if backend == "inductor" else None
    compiled = torch.compile(model, backend=backend, fullgraph=fullgraph, options=options)
    x = torch.ones(3, requires_grad=requires_grad)
    assert order_of_calls(compiled, x) == ["softmax", "_synchronize"] * 2
