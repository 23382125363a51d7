"""What a Python kernel allocates is guarded, and what it leaves behind is noticed."""

import pytest
from support import run
from user_support import NUMPY, TORCH, failures_by_name, fuzz, write_kernels

KERNELS = """
import ctypes
import {library} as library

def address_of(array):
    return array.data_ptr() if hasattr(array, "data_ptr") else array.ctypes.data

def right(self, dim):
    out = library.empty(self.shape, dtype=self.dtype)
    exps = library.exp(self - self.max())
    out[...] = exps / exps.sum()
    return out

def overruns_its_result(self, dim):
    out = right(self, dim)
    ctypes.memset(address_of(out) + out.nbytes, 0, 4)
    return out

def underruns_its_scratch(self, dim):
    scratch = library.zeros(5, dtype=self.dtype)
    ctypes.memset(address_of(scratch) - 4, 0, 4)
    del scratch
    return right(self, dim)

def reads_past_its_scratch(self, dim):
    scratch = library.zeros(16, dtype=self.dtype)
    ctypes.string_at(address_of(scratch), 68)
    return right(self, dim)

def skips_the_tail(self, dim):
    out = library.empty(self.shape, dtype=self.dtype)
    out[:-1] = right(self, dim)[:-1]
    return out
"""
MESSAGES = {
    "overruns_its_result": "wrote just past the end of an array that it allocated",
    "underruns_its_scratch": "wrote 4 bytes before the start of an array that it allocated",
    "reads_past_its_scratch": "past the end of an array that it allocated",
    "skips_the_tail": "out is left unwritten",
}


@pytest.mark.parametrize(("library", "flags"), [("torch", TORCH), ("numpy", NUMPY)])
def test_a_fault_is_blamed_on_the_case_that_made_it(tmp_path, library, flags):
    kernels = write_kernels(tmp_path, KERNELS.format(library=library), "right", *MESSAGES)
    case = "softmax self=f32[3]:[1,2,3] dim=0"
    shown = run(tmp_path, "replay", case, *kernels, *flags, status=1).stdout
    assert "mine.py:right: passed" in shown
    for name, message in MESSAGES.items():
        assert (
            message
            in shown.split(f"memory failure in python:mine.py:{name} on softmax\n")[1].splitlines()[
                0
            ]
        )


def test_numpy_can_resize_and_keep_guarded_arrays(tmp_path):
    source = """
    import numpy as np
    kept = []

    def grows(self):
        terms = np.array(self).ravel().copy()
        terms.resize(terms.size + 1000, refcheck=False)
        kept.extend(np.ones(3) for _ in range(100))
        return terms.sum()
    """
    flags = ["--op", "sum", "--dtype", "f32", *NUMPY]
    assert fuzz(tmp_path, *write_kernels(tmp_path, source, "grows"), *flags)["cases"] == 40


def test_flush_to_zero_must_not_be_left_on(tmp_path):
    source = """
    import torch

    def flushes(self):
        torch.set_flush_denormal(True)
        return self.sum()

    def innocent(self):
        return self.sum()
    """
    flags = [*write_kernels(tmp_path, source, "flushes", "innocent"), *TORCH]
    case = "sum self=f32[2]:[1e-40,1e-40]"
    shown = run(tmp_path, "replay", case, *flags, status=1).stdout
    assert "left flush-to-zero on" in shown
    assert "innocent: passed" in shown
    run(tmp_path, "replay", case, *flags, "--allow", "ftz")


def test_a_program_that_a_kernel_starts_is_not_preloaded(tmp_path):
    source = """
    import subprocess

    def compiles(self):
        assert subprocess.run(["true"], capture_output=True).stderr == b""
        return self.sum()
    """
    flags = [*write_kernels(tmp_path, source, "compiles"), "--op", "sum", "--dtype", "f32", *NUMPY]
    assert not failures_by_name(fuzz(tmp_path, *flags, "--where", "self.numel > 0", cases=3))


def test_unwritten_scratch_shows_in_a_kernel_that_drops_nan(tmp_path):
    source = """
        import numpy as np
        def amax(self): return np.fmax(np.empty((), "f4"), self.max())
    """
    flags = [*write_kernels(tmp_path, source, "amax"), *NUMPY]
    shown = run(tmp_path, "replay", "amax self=f32[2]:[1,2]", *flags, status=1).stdout
    assert "on a repeat with 1 thread" in shown
