"""Autocast gives each op the dtype that it gives PyTorch's own."""

from contextlib import contextmanager

import pytest
import torch
from op_samples import ALL, floats, for_each, map_floats, ops, results
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DENSE = [sample for sample in ALL if "self" in str(sample.op._schema)]
INDEXED = [sample for sample in ALL if sample not in DENSE]


@contextmanager
def cuda_autocast():
    """torch.autocast would turn itself off without a GPU."""
    torch.set_autocast_enabled("cuda", True)
    try:
        yield
    finally:
        torch.set_autocast_enabled("cuda", False)


def dtypes_on_fake_gpu(function, arguments):
    def fake(x):
        return torch.empty(x.shape, dtype=x.dtype, device="cuda")

    with FakeTensorMode(), cuda_autocast():
        return [y.dtype for y in function(*tree_map_only(torch.Tensor, fake, arguments))]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@for_each(DENSE)
def test_dense_ops_follow_pytorch_on_cuda(sample, dtype):
    arguments = sample.arguments(dtype)
    assert dtypes_on_fake_gpu(sample.ours, arguments) == dtypes_on_fake_gpu(
        sample.theirs, arguments
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@for_each(INDEXED)
def test_indexed_ops_keep_their_dtype_on_cuda(sample, dtype):
    assert set(dtypes_on_fake_gpu(sample.ours, sample.arguments(dtype))) == {dtype}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@for_each(ALL)
def test_results_and_gradients_on_the_cpu(sample, dtype):
    arguments = sample.arguments(dtype)
    with torch.autocast("cpu", torch.float16 if dtype == torch.float16 else torch.bfloat16):
        got = results(sample.ours, arguments)
        theirs = sample.theirs(*arguments)[0].dtype

    def cast_by_hand(*arguments):
        return sample.ours(*map_floats(lambda x: x.to(theirs), arguments))

    assert_close(got, results(cast_by_hand, arguments), rtol=0, atol=0)


def test_a_norm_takes_f32_parameters_beside_a_16_bit_input():
    x, weight = torch.randn(2, 5).bfloat16(), torch.randn(5)
    with torch.autocast("cpu"):
        got = ops.layer_norm(x, weight)
    assert_close(got, ops.layer_norm(x.float(), weight), rtol=0, atol=0)


def test_integers_are_not_cast():
    x = torch.tensor([2, 3], dtype=torch.int16)
    with torch.autocast("cpu"):
        assert ops.broadcasted_reduce(x, 0, "prod").dtype == torch.int16
    assert dtypes_on_fake_gpu(lambda x: [ops.sum(x)], [x]) == [torch.int64]


def test_cuda_autocast_leaves_cpu_tensors_alone():
    with cuda_autocast():
        assert ops.softmax(torch.ones(2).half(), 0).dtype == torch.float16


def test_vmap_under_autocast():
    x, bags = torch.ones(2, 3, 4).half(), torch.tensor([[0, 2]])
    with torch.autocast("cpu", torch.bfloat16):
        product = torch.vmap(lambda x: ops.broadcasted_reduce(x, 0, "prod"))(x)
        pooled = torch.vmap(lambda x: ops.embedding_bag(x, bags, None))(x)
    assert [y.dtype for y in floats([product, pooled])] == [torch.float32, torch.float16]
