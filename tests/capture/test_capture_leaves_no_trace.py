"""A capture changes no result, and takes away all that it installs."""

import cProfile
import gc
import sys
import warnings
import weakref

import pytest
import torch
from capture_support import STRICT, capture, captured
from captured_ops import product
from torch import nn

pytestmark = STRICT


def state():
    return (
        sys.getprofile(),
        torch._C._len_torch_function_stack(),
        torch._C._len_torch_dispatch_stack(),
    )


def test_results_gradients_and_random_numbers_keep_their_bits():
    def train():
        torch.manual_seed(1)
        bag, layer = nn.EmbeddingBag(50, 8), nn.TransformerEncoderLayer(8, 2, 16)
        out = layer(bag(torch.randint(50, [6, 9]))).softmax(-1)
        out.square().sum().backward()
        return [out, bag.weight.grad, torch.rand(1)]

    alone = train()
    with (
        capture("embedding_bag") as bags,
        capture("sum") as sums,
        capture(product, calls=torch.ops.aten.mm) as products,
    ):
        watched = train()
    assert all(map(torch.equal, alone, watched))
    assert [row.calls for row in bags.rows + sums.rows] == [1, 1]
    assert products.rows, "only the backward pass calls mm"


def test_an_encoder_keeps_its_fast_path():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False] * 3, [False, False, True]])
    results = []

    def work():
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            results.append(model(x, src_key_padding_mask=padding))

    work()
    captured("softmax", work, warning="fused into _transformer_encoder_layer_fwd (2 calls)")
    assert not results[0][1, 2].any(), "only the fast path gives zeros for padding"
    assert torch.equal(*results)


@pytest.mark.parametrize("calls", [None, torch.softmax, torch.ops.aten._softmax, nn.Softmax])
def test_an_exception_passes_through_and_the_rows_are_kept(calls):
    before, x = state(), torch.ones(2)
    with pytest.raises(IndexError, match="out of range"), capture("softmax", calls=calls) as suite:
        nn.Softmax(0)(x)
        nn.Softmax(5)(x)
    assert state() == before
    nn.Softmax(0)(x)
    assert suite.rows[0].calls == 1


@pytest.mark.parametrize("calls", [None, torch.ops.aten._softmax, nn.Softmax])
def test_no_tensor_is_kept_alive(calls):
    def work():
        x = torch.ones(2)
        nn.Softmax(0)(x)
        return weakref.ref(x)

    gc.disable()
    try:
        with capture("softmax", calls=calls):
            assert work()() is None
    finally:
        gc.enable()


def test_a_compiled_function_compiles_afterwards():
    graphs = []
    compiled = torch.compile(lambda x: x.softmax(0), backend=lambda g, _: graphs.append(g) or g)
    assert captured("softmax", lambda: compiled(torch.ones(2))).rows
    assert not graphs
    compiled(torch.ones(2))
    assert len(graphs) == 1


def test_a_profiler_keeps_running():
    with cProfile.Profile():
        before = state()
        if sys.version_info >= (3, 12):
            assert captured("sum", torch.ones(2).sum).rows
        else:
            with pytest.raises(RuntimeError, match="cannot run under cProfile"):
                captured("sum", torch.ones(2).sum)
        assert state() == before
