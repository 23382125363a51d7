"""A failure's test fails on the wrong kernel, and passes once the kernel is mended."""

import subprocess
import sys

import pytest
from support import BUILD, report_in, run
from user_support import NUMPY, TORCH, fuzz, planted, write_kernels

SOFTMAX = """
import ctypes, os, numpy as np

def is_mended():
    return os.path.exists("mended")

def loses_its_tail(self, dim, out):
    exps = np.exp(self.astype("f8") - self.max(dim, keepdims=True))
    if not is_mended():
        exps[..., self.shape[-1] // 8 * 8 :] = 0
    out[...] = exps / exps.sum(dim, keepdims=True)

def overruns(self, dim, out):
    out[...] = 1 / 3
    if not is_mended():
        ctypes.memset(out.ctypes.data + out.nbytes, 0, 4)

def overruns_its_scratch(self, dim):
    scratch = np.zeros(3, "f4")
    ctypes.memset(scratch.ctypes.data, 0, 12 if is_mended() else 16)
    return np.full(self.shape, 1 / 3, "f4")

def adds_to_empty(self, dim):
    return (np.zeros_like if is_mended() else np.empty_like)(self) * 0 + np.float32(1 / 3)

counts = {}
def caches_a_count(self, dim):
    count = counts.setdefault(self.size if is_mended() else self.ndim, self.size)
    return np.full(self.shape, 1 / count, self.dtype)

def accepts_anything(self, dim):
    if is_mended():
        raise ValueError
    return self
"""


def status_of(folder, code):
    (folder / "one_test.py").write_text(code)
    # -I keeps the checkout's python/ out of reach.
    return subprocess.run([sys.executable, "-I", "one_test.py"], cwd=folder).returncode


def only_test(folder):
    [failure] = report_in(folder)["fuzz"]["failures"]
    [file] = (folder / "assay-out").glob("regression_*.py")
    assert file.read_text() == failure["test"]
    return failure["test"]


def check_fails_until_mended(folder):
    code = only_test(folder)
    assert status_of(folder, code) == 1
    (folder / "mended").touch()
    assert status_of(folder, code) == 0


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("loses_its_tail", "softmax self=f32[2,11]s[1,2]+4:normal(1,0,1) dim=1"),
        ("loses_its_tail", "softmax self=f16[3,2001]s[-2001,1]:normal(1,0,1) dim=1 out=@self"),
        ("overruns", "softmax self=f32[3] dim=0"),
        ("overruns_its_scratch", "softmax self=f32[3] dim=0"),
        ("adds_to_empty", "softmax self=f32[3] dim=0"),
        ("caches_a_count", "softmax self=f32[2] dim=0 ; softmax self=f32[4] dim=0"),
        ("accepts_anything", "softmax self=f32[2] dim=5 out=f32[2] expect=error"),
    ],
)
def test_a_numpy_function(tmp_path, name, case):
    claims = ["--supports", "in-place,negative-strides"] if "@" in case else []
    flags = [*write_kernels(tmp_path, SOFTMAX, name), *NUMPY, *claims, "--out", "assay-out"]
    run(tmp_path, "replay", case, *flags, status=1)
    check_fails_until_mended(tmp_path)


def test_the_gradient_of_a_declared_op(tmp_path):
    source = """
    import os, assay, torch

    @assay.op("x[n, d], bias[d]? -> out[n, d]")
    def shifted_square(x, bias):
        return x * x if bias is None else (x.float() * x + bias).to(x.dtype)

    def detaches(x, bias):
        other = x if os.path.exists("mended") else x.detach()
        return x * other if bias is None else (x.float() * other + bias).to(x.dtype)
    """
    flags = [*write_kernels(tmp_path, source, "detaches"), "--define", "mine.py", *TORCH]
    fuzz(tmp_path, *flags, "--grad", "--dtype", "f32", "--fail-fast", cases=1, status=1)
    check_fails_until_mended(tmp_path)


def test_a_function_that_writes_a_list(tmp_path):
    source = """
    import os

    def skips_a_table(weights, state, grad, indices, offsets, lr):
        for t in range(2 if os.path.exists("mended") else 1):
            weights[t][indices[t]] -= lr * grad[0, t]
    """
    flags = [*write_kernels(tmp_path, source, "skips_a_table"), *NUMPY, "--out", "assay-out"]
    case = (
        "table_batched_embedding_bag_update weights=f32[2,1] weights=f32[3,1] "
        "grad=f32[1,2]:[1,2] indices=i64[2]:[1,2] offsets=i64[3]:even lr=0.5"
    )
    assert "weights[1][2,0]" in run(tmp_path, "replay", case, *flags, status=1).stdout
    check_fails_until_mended(tmp_path)


@pytest.mark.parametrize("route", ["plugin", "torch"])
def test_a_compiled_kernel(tmp_path, route):
    fuzz(tmp_path, *planted(route, "drops_last"), "--fail-fast", status=1)
    code = only_test(tmp_path)
    assert status_of(tmp_path, code) == 1
    assert status_of(tmp_path, code.replace("drops_last", "right")) == 0


def test_a_plugin_of_version_1(tmp_path):
    kernel = f"plugin:{BUILD}/lib/libversion_1_plugin.so:echo"
    case = "sum self=f32[1,2,1] dim=[0,2]"
    run(tmp_path, "replay", case, "--kernel", kernel, "--out", "assay-out", status=1)
    (tmp_path / "one_test.py").write_text(only_test(tmp_path))
    done = subprocess.run([sys.executable, "one_test.py"], cwd=tmp_path, capture_output=True)
    assert b"sum over 2 dims, the last 2" in done.stderr


def test_a_lost_tail_is_plain_to_see(tmp_path):
    source = """
    import numpy as np

    def softmax(self, dim):
        out = np.full(self.shape, 1 / self.shape[1], self.dtype)
        out[1:, 256:] = 0
        return out
    """
    flags = [*write_kernels(tmp_path, source, "softmax"), *NUMPY, "--out", "assay-out"]
    shown = run(tmp_path, "replay", "softmax self=f32[3,260] dim=1", *flags, status=1).stdout
    [failure] = report_in(tmp_path)["fuzz"]["failures"]
    marks = ["." * 65, "." * 64 + "#", "." * 64 + "#"]
    assert failure["map"] == {
        "label": "out[3,260]",
        "row_step": 1,
        "column_step": 4,
        "marks": marks,
    }
    assert f"  2 {marks[2]}\n" in shown
    assert (tmp_path / "assay-out/report.html").read_text().count('<td class="all">') == 2
