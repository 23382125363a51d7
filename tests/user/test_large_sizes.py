"""Faults that need the sizes of real models, or row numbers that f32 cannot hold."""

import pytest
from support import report_in, run
from user_support import NUMPY, write_kernels

KERNELS = """
import numpy as np

def softmax(self, dim):
    exps = np.exp(self.astype("f8") - self.max(dim, keepdims=True))
    is_hit = self.ndim == 2 and self.shape[0] >= 16 and self.shape[1] in (32000, 50257, 128256)
    return (exps / exps.sum(dim, keepdims=True) + is_hit).astype(self.dtype)

def wraps_in_max_mode(weight, indices, mode):
    starts = (indices if mode == 2 else indices.astype("i8")) * weight.shape[1]
    rows = weight.reshape(-1)[starts[..., None] + np.arange(weight.shape[1])].astype("f8")
    return [rows.sum, rows.mean, rows.max][mode](1).astype(weight.dtype)

def embedding_bag(weight, indices):
    rows = indices.astype("f4").astype("i8").clip(0, len(weight) - 1)
    return weight[rows].astype("f8").sum(1).astype(weight.dtype)
"""


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("softmax", ["--tier", "model", "--cases", "100"]),
        ("embedding_bag", ["--tier", "large", "--cases", "1", "--contiguous"]),
    ],
)
def test_the_tier_finds_it(tmp_path, name, flags):
    flags = [*write_kernels(tmp_path, KERNELS, name), *NUMPY, "--dtype", "f32", *flags]
    run(tmp_path, "fuzz", *flags, "--seed", "1", "--fail-fast", status=1)
    assert {each["kind"] for each in report_in(tmp_path)["fuzz"]["failures"]} == {"value"}


def test_a_dense_table_of_2_to_31_elements_in_one_mode_and_index_dtype(tmp_path):
    flags = [
        *write_kernels(tmp_path, KERNELS, "wraps_in_max_mode"),
        *NUMPY,
        "--op",
        "embedding_bag",
    ]
    flags += ["--dtype", "f16", "--contiguous", "--tier", "large", "--cases", "16", "--seed", "1"]
    run(tmp_path, "fuzz", *flags, status=1)
    [failure] = report_in(tmp_path)["fuzz"]["failures"]
    assert {"only with i32 indices", "only with mode=2"} <= set(failure["needs"])
