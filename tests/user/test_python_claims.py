"""--supports, --deterministic and --batch-invariant, for Python functions."""

import pytest
from support import report_in, run, run_line
from user_support import NUMPY, TORCH, failures_by_name, fuzz, write_kernels

KERNELS = """
import itertools, time
import numpy as np

def backward(grad, output, dim):
    g, y = grad.astype("f8"), output.astype("f8")
    return (y * (g - (g * y).sum(dim, keepdims=True))).astype(grad.dtype)

def right_in_place(grad, output, dim, grad_input):
    grad_input[...] = backward(grad, output, dim)

def clobbers_its_input(grad, output, dim, grad_input):
    grad_input[...] = 0
    grad_input[...] = backward(grad, output, dim)

def right(self, dim, keepdim):
    total = self.astype("f8").sum(tuple(dim) or None, keepdims=keepdim)
    return total.astype(self.dtype) + np.float32(0)

def reads_forwards(self, dim, keepdim):
    return right(self[..., ::-1] if self.strides[-1] < 0 else self, dim, keepdim)

workspace = [None]
def shares_a_workspace(self, dim, keepdim):
    workspace[0] = right(self, dim, keepdim)
    time.sleep(0.0002)
    return workspace[0]

turns = itertools.count()
def changes_its_order(self):
    return np.cumsum(np.roll(self.ravel(), next(turns)))[-1] + np.float32(0)

def fixed_order(self):
    return np.cumsum(self.ravel())[-1] + np.float32(0)

def same_for_any_batch(self, dim):
    return np.cumsum(self, 1)[:, -1] + np.float32(0)

def splits_small_batches(self, dim):
    return same_for_any_batch(self[:, ::-1] if len(self) == 1 else self, dim)
"""
SUM = ["--op", "sum", "--dtype", "f32", *NUMPY, "--where", "self.rank == 2 and self.numel > 0"]
ROWS = "sum self=f32[4,100]:normal(1,0,1) dim=[1]"


def test_in_place(tmp_path):
    kernels = write_kernels(tmp_path, KERNELS, "right_in_place", "clobbers_its_input")
    flags = [
        *kernels,
        "--op",
        "softmax_backward",
        "--dtype",
        "f32",
        *NUMPY,
        "--where",
        "grad.rank > 0",
    ]
    fuzz(tmp_path, *flags, cases=100)
    result = fuzz(tmp_path, *flags, "--supports", "in-place", cases=100, status=1)
    [(name, failure)] = failures_by_name(result).items()
    assert name == "clobbers_its_input"
    assert "grad_input=@" in failure["case"]
    run_line(tmp_path, failure["replay"], status=1)


@pytest.mark.parametrize(
    ("claim", "wrong", "cases"),
    [("negative-strides", "reads_forwards", 300), ("concurrent-calls", "shares_a_workspace", 1200)],
)
def test_a_claim_is_checked_only_on_request(tmp_path, claim, wrong, cases):
    flags = [*write_kernels(tmp_path, KERNELS, "right", wrong), *SUM]
    fuzz(tmp_path, *flags, cases=cases)
    result = fuzz(tmp_path, *flags, "--supports", claim, cases=cases, status=1)
    assert list(failures_by_name(result)) == [wrong]


@pytest.mark.parametrize(
    ("claim", "problem"),
    [
        ("negative-strides", "needs --arrays numpy"),
        ("in-place", "Give it one called 'out'"),
        ("inplace", "Did you mean 'in-place'?"),
    ],
)
def test_a_claim_that_cannot_be_checked_is_refused(tmp_path, claim, problem):
    flags = [*write_kernels(tmp_path, KERNELS, "right"), "--op", "sum", "--supports", claim]
    assert problem in run(tmp_path, "fuzz", *flags, *TORCH, status=2).stderr


def test_deterministic(tmp_path):
    flags = [*write_kernels(tmp_path, KERNELS, "fixed_order", "changes_its_order"), *SUM]
    fuzz(tmp_path, *flags)
    failures = failures_by_name(fuzz(tmp_path, *flags, "--deterministic", status=1))
    assert list(failures) == ["changes_its_order"]
    assert "other bits" in failures["changes_its_order"]["message"]
    assert "--deterministic" in failures["changes_its_order"]["replay"]


def test_batch_invariant(tmp_path):
    kernels = write_kernels(tmp_path, KERNELS, "same_for_any_batch", "splits_small_batches")
    replay = ["replay", ROWS, *kernels, *NUMPY, "--out", "assay-out"]
    run(tmp_path, *replay)
    run(tmp_path, *replay, "--batch-invariant", status=1)
    [failure] = report_in(tmp_path)["fuzz"]["failures"]
    assert failure["kernel"].endswith("splits_small_batches")
    assert "has other bits in a batch of 1 than in this batch of 4" in failure["message"]


def test_batch_invariance_is_not_passed_without_a_batch(tmp_path):
    fuzz(
        tmp_path,
        *write_kernels(tmp_path, KERNELS, "fixed_order"),
        *SUM,
        "--batch-invariant",
        status=2,
    )
    assert "two independent rows" in report_in(tmp_path)["summary"]


def test_a_bag_is_compared_alone(tmp_path):
    flags = ["--kernel", "cpu", "--op", "embedding_bag", "--batch-invariant"]
    [tally] = fuzz(tmp_path, *flags, cases=300)["tallies"]
    assert tally["rows_alone"] > 100


def test_a_part_of_a_batch_keeps_to_where(tmp_path):
    source = "def even(self, dim): return self.reshape(-1, 2, self.shape[1]).max(2).ravel()"
    flags = [*write_kernels(tmp_path, source, "even"), *NUMPY, "--batch-invariant"]
    case = "amax self=f32[4,3]:normal(1,0,1) dim=[1]"
    run(tmp_path, "replay", case, *flags, "--where", "self.numel % 2 == 0")
    assert "on a part of the batch" in run(tmp_path, "replay", case, *flags, status=1).stdout
