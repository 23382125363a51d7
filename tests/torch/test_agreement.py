"""Outputs and gradients match those of PyTorch's own ops."""

import math

import pytest
import torch
from op_samples import ALL, cgf_softmax, for_each, map_floats, ops, results
from torch.testing import assert_close


@for_each(ALL)
def test_f64(sample):
    arguments = sample.arguments(scale=3)
    expected = results(sample.theirs, arguments)
    assert_close(results(sample.ours, arguments), expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@for_each(ALL)
def test_narrower_floats_match_pytorch_in_f64(sample, dtype):
    arguments = sample.arguments(dtype)
    wide = map_floats(lambda x: x.detach().double().requires_grad_(), arguments)
    pairs = zip(results(sample.ours, arguments), results(sample.theirs, wide), strict=True)
    # This checks the binding. The fuzzer holds the kernels to a bound for each element.
    for got, expected in pairs:
        assert got.dtype == dtype
        tolerance = 4 * torch.finfo(dtype).eps * expected.abs().max().item()
        assert_close(got.double(), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64], ids=str
)
@pytest.mark.parametrize("name", ["sum", "amax", "amin"])
def test_integer_reductions(name, dtype):
    x = torch.randint(-100, 100, (3, 70)).to(dtype)
    assert_close(getattr(ops, name)(x, [1]), getattr(torch, name)(x, [1]))


@pytest.mark.parametrize("index", [torch.int32, torch.int64], ids=str)
def test_all_four_outputs_of_embedding_bag(index):
    weight, indices = torch.randn(9, 4), torch.randint(9, (10,), dtype=index)
    offsets = torch.tensor([0, 3, 4], dtype=torch.int32)
    expected = torch._embedding_bag(weight, indices, offsets, mode=2)
    assert_close(ops.embedding_bag(weight, indices, offsets, mode=2), expected)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_softmax_built_from_broadcasted_reduce(dim):
    def softmax(x):
        powers = torch.exp(x - ops.broadcasted_reduce(x, dim, "max"))
        return [powers / ops.broadcasted_reduce(powers, dim)]

    x = (torch.randn(5, 33, 70, dtype=torch.float64) * 5 + 1000).requires_grad_()
    expected = results(lambda x: [torch.softmax(x, dim)], [x])
    assert_close(results(softmax, [x]), expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_cgf_softmax_built_from_broadcasted_reduce(dim):
    def two_sums(x):
        n = x.size(dim)
        centred = x - ops.broadcasted_reduce(x, dim) / n
        variance = ops.broadcasted_reduce(centred * centred, dim) / n
        return [torch.exp(centred - variance / 2 - math.log(n))]

    x = (torch.rand(5, 33, 70, dtype=torch.float64) * 2 - 1).requires_grad_()
    got = results(two_sums, [x])
    assert_close(got, results(lambda x: [cgf_softmax(x, dim)], [x]), rtol=1e-12, atol=1e-14)
    assert_close(got, results(lambda x: [ops.cgf_softmax(x, dim)], [x]), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)], ids=str)
@pytest.mark.parametrize("name", ["sum", "mean", "softmax", "log_softmax"])
def test_scalars_and_empty_tensors(name, shape):
    arguments = (torch.randn(shape, requires_grad=True), -1 if "softmax" in name else [-1])
    got, expected = (
        results(lambda *a, m=m: [getattr(m, name)(*a)], arguments) for m in (ops, torch)
    )
    assert_close(got, expected, equal_nan=True)


def test_an_empty_group_gives_an_empty_list():
    assert ops.group_index_select_dim0([], []) == []
    assert ops.group_index_select_dim0_backward([], [], []) == []


def test_a_lazily_negated_tensor_is_read_with_its_sign():
    x = torch.randn(4, dtype=torch.complex64).conj().imag
    assert x.is_neg()
    assert_close(ops.amax(x), x.amax())
