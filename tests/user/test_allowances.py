"""--allow, --rtol, --where and --special-values on the shipped ops."""

import sys

from support import report_in, run

KERNELS = """
import torch

class by_logsumexp:
    def softmax(self, dim):
        return (self - self.logsumexp(dim, keepdim=True)).exp()

class scaled_first:
    def softmax(self, dim):
        scale = 1.4426950408889634
        e = torch.exp2(self * scale - self.amax(dim, keepdim=True) * scale)
        return e / e.sum(dim, keepdim=True)

class matrices_only:
    def softmax(self, dim):
        assert self.dim() == 2 and dim in (1, -1)
        return self.softmax(dim).nan_to_num()
"""
OFFSET = "softmax self=f32[3]:[10000.1,10000.7,10001.3] dim=0"


def assay(folder, command, kernel, *flags, status=0):
    (folder / "mine.py").write_text(KERNELS)
    spec = ("--kernel", f"python:mine.py:{kernel}.softmax", "--python", sys.executable)
    return run(folder, command, *spec, *flags, status=status)


def fuzz(folder, kernel, *flags, status=0):
    flags = ("--dtype", "f32", "--tier", "small", "--cases", "400", "--seed", "1", *flags)
    assay(folder, "fuzz", kernel, *flags, status=status)
    return report_in(folder)["fuzz"]


def test_an_allowance_is_named_and_then_passes(tmp_path):
    failed = assay(tmp_path, "replay", "by_logsumexp", OFFSET, status=1)
    assert "This case passes with --allow logsumexp" in failed.stdout
    assay(tmp_path, "replay", "scaled_first", OFFSET, "--rtol", "1e-6", status=1)
    ordinary = ("--special-values", "skip", "--where", "self.numel > 0 and self.rank > 0")
    fuzz(tmp_path, "by_logsumexp", "--allow", "logsumexp", *ordinary)
    fuzz(tmp_path, "scaled_first", "--allow", "fast-math", *ordinary)


def test_where_and_special_values_narrow_a_shipped_op(tmp_path):
    where = ("--where", "self.rank == 2 and last_dim")
    (tally,) = fuzz(tmp_path, "matrices_only", *where, "--special-values", "warn")["tallies"]
    assert tally["judged"] == 400 and tally["warned"] > 0
    (failure,) = fuzz(tmp_path, "matrices_only", *where, status=1)["failures"]
    assert failure["kind"] == "nan" and "self=f32[1,1]" in failure["case"]


def test_a_mistake_in_where_gets_a_caret(tmp_path):
    error = run(tmp_path, "fuzz", "--op", "softmax", "--where", "length > 1 and lastdim", status=2)
    assert "Did you mean 'last_dim'" in error.stderr
    assert "  length > 1 and lastdim\n" + " " * 17 + "^" in error.stderr
