"""The ops on CUDA tensors, which need a GPU and a CUDA PyTorch."""

import re

import pytest
import torch
from op_samples import ALL, PER_OP, for_each, ops, results
from test_tables import quantized_arguments, stepped, update, update_arguments
from torch.utils._pytree import tree_map_only

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def on_gpu(values):
    def move(x):
        return x.detach().cuda().requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, move, values)


def bag_with_a_bad_index():
    return on_gpu((torch.ones(4, 2), torch.tensor([0, 3, 4]), torch.tensor([0])))


def test_synchronize_needs_no_gpu():
    assert ops.synchronize() is None


@needs_gpu
@for_each(ALL)
def test_results_and_gradients_agree_with_the_cpu(sample):
    arguments = sample.arguments()
    got = results(sample.ours, on_gpu(arguments), torch.Tensor.cuda)
    ops.synchronize()
    assert all(x.is_cuda for x in got)
    expected = results(sample.ours, arguments)
    torch.testing.assert_close(got, expected, check_device=False)


@needs_gpu
@pytest.mark.parametrize("bits", [8, 4, 2])
def test_quantized_bags_agree_with_the_cpu(bits):
    arguments = quantized_arguments(bits)
    got = ops.quantized_embedding_bag(*on_gpu(arguments))
    torch.testing.assert_close(got.cpu(), ops.quantized_embedding_bag(*arguments))


@needs_gpu
@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "rowwise_adagrad"])
def test_the_update_agrees_with_the_cpu(optimizer):
    arguments = update_arguments(optimizer)
    got = stepped(update, *on_gpu(arguments))
    torch.testing.assert_close(got, stepped(update, *arguments), check_device=False)


@needs_gpu
@for_each(PER_OP)
def test_a_call_can_be_captured(sample):
    """Capture fails on any wait for the device, and misses work on another stream."""
    arguments = on_gpu(sample.arguments(torch.float32))
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        expected = sample.ours(*arguments)
        with torch.cuda.graph(graph):
            got = sample.ours(*arguments)
        for output in got:
            output.fill_(torch.nan)
        graph.replay()
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@needs_gpu
def test_a_bad_index_is_raised_once_and_spoils_nothing():
    message = "assay::embedding_bag: indices[2] = 4 is out of range"
    with pytest.raises(RuntimeError, match=re.escape(message)):
        ops.embedding_bag(*bag_with_a_bad_index())
        ops.synchronize()
    ops.synchronize()
    assert ops.sum(torch.ones(3, device="cuda")).item() == 3


@needs_gpu
@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_compiled_synchronize_raises_a_bad_index(fullgraph):
    def select(table, rows):
        picked = ops.batch_index_select_dim0(table, rows, [1], [2], [2])
        ops.synchronize(*[picked] * fullgraph)
        return picked

    torch.compiler.reset()
    compiled = torch.compile(select, fullgraph=fullgraph)
    with pytest.raises(RuntimeError, match="assay::batch_index_select_dim0: indices"):
        compiled(*on_gpu((torch.ones(4), torch.tensor([2]))))


@needs_gpu
def test_a_later_call_raises_a_bad_index():
    weight, indices, offsets = bag_with_a_bad_index()
    with pytest.raises(RuntimeError, match="assay::embedding_bag: indices"):
        ops.embedding_bag(weight, indices, offsets)
        torch.cuda.synchronize()
        ops.sum(weight)


@needs_gpu
def test_mixed_devices_are_refused():
    weight, indices, offsets = bag_with_a_bad_index()
    with pytest.raises(RuntimeError, match="indices is on cpu, but must be on cuda:0"):
        ops.embedding_bag(weight, indices.cpu(), offsets)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_call_runs_on_the_device_of_its_tensors():
    total = ops.sum(torch.ones(3, device="cuda:1"))
    assert (total.device.index, total.item(), torch.cuda.current_device()) == (1, 3, 0)
