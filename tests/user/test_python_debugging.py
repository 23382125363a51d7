"""What helps with a failure of a Python kernel."""

import subprocess

from support import ASSAY, run
from user_support import NUMPY, PLAIN_SUM, TORCH, fuzz, write_kernels

KERNELS = """
import time

def stops(self):
    total = self.sum()
    print("the total is", total)
    breakpoint()
    return total

def waits(self):
    time.sleep(100)

def breaks_at_37(self):
    return self.sum() + (self.size >= 37)

def log_softmax(self, dim):
    return self.log_softmax(dim)
"""


def test_print_and_breakpoint_work_under_replay(tmp_path):
    flags = [*write_kernels(tmp_path, KERNELS, "stops"), *NUMPY]
    done = subprocess.run(
        [ASSAY, "replay", "sum self=f32[2]:[20,1]", *flags],
        cwd=tmp_path,
        input="p float(total) * 2\n" + "continue\n" * 4,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| the total is 21.0" in done.stderr
    assert "(Pdb) 42.0" in done.stderr


def test_a_hang_shows_pythons_stack(tmp_path):
    flags = [*write_kernels(tmp_path, KERNELS, "waits"), *NUMPY, "--timeout", "0.5s"]
    shown = run(tmp_path, "replay", "sum self=f32[2]", *flags, status=1).stdout
    assert "failed (hang)" in shown
    assert 'mine.py", line 11 in waits' in shown


def test_a_size_threshold_is_exact(tmp_path):
    flags = [*write_kernels(tmp_path, KERNELS, "breaks_at_37"), *NUMPY, *PLAIN_SUM]
    [failure] = fuzz(tmp_path, *flags, "--where", "self.rank == 1", status=1)["failures"]
    assert "only with a long axis: 37 fails, and 36 passes" in failure["needs"]


def test_an_error_that_comes_from_pytorch_is_named(tmp_path):
    flags = [*write_kernels(tmp_path, KERNELS, "log_softmax"), *TORCH]
    shown = run(
        tmp_path, "replay", "log_softmax self=bf16[2]:[0,-6] dim=0", *flags, status=1
    ).stdout
    assert "PyTorch's own kernel has the same error" in shown


def test_a_case_from_a_file_shrinks(tmp_path):
    flags = [*write_kernels(tmp_path, KERNELS, "breaks_at_37"), *NUMPY, *PLAIN_SUM]
    (tmp_path / "corpus").mkdir()
    run(tmp_path, "replay", "sum self=f32[5000]:ints(1,0,3)", "--export", "corpus/x.safetensors")
    (tmp_path / "corpus/x.case").write_text("sum self=f32[5000]:file(x.safetensors,self)\n")
    [failure] = fuzz(tmp_path, *flags, "--corpus", "corpus", "--fail-fast", cases=1, status=1)[
        "failures"
    ]
    assert failure["case"] == "sum self=f32[37]:[0*37]"
