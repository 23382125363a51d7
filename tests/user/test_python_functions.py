"""What a Python kernel may look like, and what it may return."""

import shlex
import subprocess
import sys

import pytest
from support import report_in, run
from user_support import NUMPY, PLAIN_SUM, TORCH, failures_by_name, fuzz, write_kernels

STYLES = """
    import functools
    import numpy as np
    from sibling import total

    print("chatter at import")

    def positional(self, /, unknown=3, keepdim=False):
        return total(self, keepdim)

    def keywords(**arguments):
        if arguments["dim"]:
            raise NotImplementedError
        return total(arguments["self"], arguments["keepdim"])

    def torch_style(input, *, out=None):
        assert out is None
        return total(input)

    def prints(self):
        print("chatter", flush=True)
        return total(self)

    def into(self, out):
        out[...] = total(self)

    def with_status(self, out):
        out[...] = total(self)
        return 0

    def threaded(self, num_threads):
        assert num_threads in (1, 2, 5)
        return total(self)

    class Holder:
        def __call__(me, self):
            return total(self)

        static = staticmethod(lambda self: total(self))

    class OnlyDlpack:
        def __init__(me, self):
            me.array = np.asarray(total(self))

        def __dlpack__(me, **options):
            return me.array.__dlpack__(**options)

        def __dlpack_device__(me):
            return me.array.__dlpack_device__()

    instance = Holder()
    partial = functools.partial(lambda scale, self: scale * total(self), 1)
    in_tuple = lambda self: (total(self), None)
    in_list = lambda self: [total(self)]
    as_float = lambda self: float(total(self))
"""
SIBLING = "def total(x, keepdim=False):\n    return x.sum(keepdims=keepdim) + 0\n"


def test_every_usual_way_to_write_one(tmp_path):
    names = ["positional", "keywords", "torch_style", "prints", "into", "threaded", "instance"]
    names += ["Holder.static", "OnlyDlpack", "partial", "in_tuple", "in_list", "as_float"]
    names += ["with_status"]
    kernels = write_kernels(tmp_path, STYLES, *names, file="a b:c/mine.py")
    (tmp_path / "a b:c/sibling.py").write_text(SIBLING)
    done = run(
        tmp_path,
        "fuzz",
        "--cases",
        "60",
        "--tier",
        "small",
        "--seed",
        "1",
        *kernels,
        *NUMPY,
        *PLAIN_SUM,
    )
    assert "chatter" not in done.stdout + done.stderr
    judged = [tally["judged"] for tally in report_in(tmp_path)["fuzz"]["tallies"]]
    assert len(judged) == len(names)
    assert min(judged) > 0


def test_a_file_inside_a_package_may_import_relatively(tmp_path):
    source = "from .sibling import total\ndef sum(self): return total(self)"
    kernels = write_kernels(tmp_path, source, "sum", file="package/mine.py")
    (tmp_path / "package/sibling.py").write_text(SIBLING)
    (tmp_path / "package/__init__.py").touch()
    assert fuzz(tmp_path, *kernels, *NUMPY, "--dtype", "f32")["cases"] == 40


def test_a_file_that_starts_threads_keeps_them(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(print).result()
        def sum(self): return pool.submit(self.sum).result() + 0
    """
    assert (
        fuzz(tmp_path, *write_kernels(tmp_path, source, "sum"), *NUMPY, *PLAIN_SUM)["cases"] == 40
    )


def test_what_goes_wrong_in_a_call_is_a_failure(tmp_path):
    source = """
        import os, sys
        def helper(): raise ValueError("no good")
        def raises(self): helper()
        def exits(self): sys.exit(3)
        def ends(self): print("last words"); os._exit(0)
        def forgets(self): pass
        def says(self): return "text"
        def widens(self): return self.sum(dtype="f8")
        def scribbles(self): self[...] = 7; return self.sum()
        def skips(self, out): pass
        def rebinds(self, out): out = self.sum(); return out
    """
    expected = {
        "raises": ("error", 'mine.py", line 3, in helper'),
        "exits": ("error", "SystemExit: 3"),
        "ends": ("crash", "last words"),
        "forgets": ("shape", "returned 0 tensors"),
        "says": ("error", "it returned a str"),
        "widens": ("shape", "out is f64[], but should be f32[]"),
        "scribbles": ("memory", "changed the input self"),
        "skips": ("memory", "out is left unwritten"),
        "rebinds": ("memory", "out is left unwritten"),
    }
    kernels = write_kernels(tmp_path, source, *expected)
    run(tmp_path, "replay", "sum self=f32[3]", *kernels, *NUMPY, "--out", "assay-out", status=1)
    failures = failures_by_name(report_in(tmp_path)["fuzz"])
    for name, (kind, message) in expected.items():
        assert failures[name]["kind"] == kind
        assert message in failures[name]["message"]
        assert "assay_worker" not in failures[name]["message"]


def test_outputs_may_be_partly_taken_and_partly_returned(tmp_path):
    source = """
        def right(weight, indices, offset2bag):
            offset2bag[...] = 0
            return weight[indices].sum(1)
        def wrong(weight, indices, offset2bag):
            offset2bag[...] = 1
            return weight[indices].sum(1)
    """
    kernels = write_kernels(tmp_path, source, "right", "wrong")
    case = "embedding_bag weight=f32[2,3]:const(1) indices=i64[1,2]"
    run(tmp_path, "replay", case, *kernels, *NUMPY, "--out", "assay-out", status=1)
    [failure] = report_in(tmp_path)["fuzz"]["failures"]
    assert (failure["kernel"], failure["message"]) == (
        "python:mine.py:wrong",
        "offset2bag has a wrong value",
    )


TORCH_CALLABLES = """
    import torch

    class WithContext(torch.autograd.Function):
        @staticmethod
        def forward(context, input, scale=1, dim=0):
            return input.softmax(dim) * scale

    class WithoutContext(torch.autograd.Function):
        @staticmethod
        def forward(input, dim):
            return input.softmax(dim)

        @staticmethod
        def setup_context(context, inputs, output): ...

    @torch.library.custom_op("mine::custom", mutates_args=())
    def custom(input: torch.Tensor, dim: int, *, scale: float = 1) -> torch.Tensor:
        return input.softmax(dim) * scale

    @torch.jit.script
    def scripted(input, dim: int):
        return input.softmax(dim)

    class Module(torch.nn.Module):
        def forward(self, input, dim):
            return input.softmax(dim)

    packet = torch.ops.mine.custom
    overload = torch.ops.aten.softmax.int
    compiled = torch.compile(Module(), backend="eager")
"""


def test_torchs_own_callables_are_bound_by_their_real_arguments(tmp_path):
    names = ["WithContext.apply", "WithContext", "WithoutContext.apply", "custom", "scripted"]
    names += ["packet", "overload", "compiled"]
    kernels = write_kernels(tmp_path, TORCH_CALLABLES, *names)
    case = "softmax self=f32[2,3]:normal(1,0,1) dim=1"
    assert run(tmp_path, "replay", case, *kernels, *TORCH).stdout.count(": passed") == len(names)


def test_a_schema_says_which_tensors_are_required(tmp_path):
    source = """
        import torch
        torch.library.define(
            "mine::bag", "(Tensor weight, Tensor indices, Tensor per_sample_weights) -> Tensor"
        )
        embedding_bag = torch.ops.mine.bag
    """
    kernels = write_kernels(tmp_path, source, "embedding_bag")
    case = "embedding_bag weight=f32[2,3] indices=i64[1,2]"
    done = run(tmp_path, "replay", case, *kernels, *TORCH, status=2)
    assert "declined: it needs per_sample_weights" in done.stdout


def test_torch_tensors_have_the_cases_layout_and_modules_work(tmp_path):
    source = """
        import torch
        def looks(self, dim):
            assert (self.dtype, self.stride()) == (torch.bfloat16, (1, 5))
            assert (self.storage_offset(), self.data_ptr() % 64) == (3, 6)
            return self.float().softmax(dim).bfloat16()
        class Module(torch.nn.Module):
            def forward(self, input, dim): return looks(input, dim)
        module = Module()
        def unwritten(self, dim): return torch.empty_like(self)
    """
    kernels = write_kernels(tmp_path, source, "looks", "module", "unwritten")
    case = "softmax self=bf16[2,3]s[1,5]+6:normal(1,0,1) dim=0"
    run(tmp_path, "replay", case, *kernels, *TORCH, "--out", "assay-out", status=1)
    [failure] = report_in(tmp_path)["fuzz"]["failures"]
    assert (failure["kernel"], failure["kind"]) == ("python:mine.py:unwritten", "memory")


@pytest.mark.parametrize(
    ("more", "claim", "flags"),
    [
        ("offsets", "offsets is not None", []),
        ("", "indices.ndim == 2", []),
        ("offsets=None", "offsets is not None", ["--required", "offsets"]),
        (
            "mode=0, padding_idx=-1",
            "(mode, padding_idx) == (0, -1)",
            ["--lacks", "mode,padding_idx"],
        ),
        ("offsets", "indices.dtype == offsets.dtype == 'i4'", ["--index-dtype", "i32"]),
        ("offsets", "weight.flags.c_contiguous", ["--contiguous"]),
        ("offsets", "indices.ctypes.data % 32 == 0", ["--alignment", "32"]),
    ],
)
def test_signatures_and_flags_narrow_the_cases(tmp_path, more, claim, flags):
    source = f"""
        def embedding_bag(weight, indices, {more}):
            open("calls", "a").write(str(bool({claim})) + " ")
            raise NotImplementedError
    """
    kernels = write_kernels(tmp_path, source, "embedding_bag")
    [tally] = fuzz(tmp_path, *kernels, *NUMPY, *flags, cases=100, status=2)["tallies"]
    assert tally["declined"] > 90
    assert (tmp_path / "calls").read_text().split() == ["True"] * tally["declined"]


def test_a_virtual_environment_is_used_and_replayed(tmp_path):
    venv = ["-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "my env"]
    subprocess.run([sys.executable, *venv], check=True)
    source = "import sys\ndef mine(self): raise ValueError(sys.prefix)"
    flags = ["--python", "my env", "--arrays", "numpy", *PLAIN_SUM]
    [failure] = fuzz(tmp_path, *write_kernels(tmp_path, source, "mine"), *flags, status=1)[
        "failures"
    ]
    assert "my env" in failure["message"]
    assert "my env" in run(tmp_path, *shlex.split(failure["replay"])[1:], status=1).stdout
