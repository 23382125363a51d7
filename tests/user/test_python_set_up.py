"""A Python kernel that cannot be used exits 2, and one that is stopped leaves nothing behind."""

import signal
import subprocess
import sys

import pytest
from support import ASSAY, is_gone, run, wait_until
from user_support import NUMPY, PLAIN_SUM, TORCH, fuzz, write_kernels

SUM = "def sum(self): return self.sum()"


@pytest.mark.parametrize(
    ("source", "name", "flags", "message"),
    [
        (SUM, "summ", [], "Did you mean 'sum'?"),
        (SUM, "", [], "Give python:FILE.py:function"),
        ("", "sum", [], "defines no 'sum'"),
        ("sum = 3", "sum", [], "not a function"),
        ("sum = max", "sum", [], "Wrap it in a def"),
        ("def mine(self): ...", "mine", [], "say what it implements with --op"),
        ("def mine(self): ...", "mine", ["--op", "sum,mean"], "a single --op"),
        ("def sum(data): ...", "sum", [], "it needs 'data', which sum does not have"),
        ("def softmax(self): ...", "softmax", [], "it does not take 'dim'"),
        ("import absent_module", "sum", [], "name another interpreter with --python"),
        ("def sum(self)", "sum", [], "SyntaxError"),
        ("\n1 / 0", "sum", [], 'mine.py", line 2'),
        ("import sys; sys.exit(0)", "sum", [], "SystemExit"),
        ("import os; os.abort()", "sum", [], "Python ended while it imported mine.py"),
        (SUM, "sum", ["--dtype", "bf16"], "Install ml_dtypes"),
        (SUM, "sum", ["--grad"], "--grad needs --arrays torch"),
        (SUM, "sum", ["--lacks", "keepdims"], "Did you mean 'keepdim'?"),
        (SUM, "sum", ["--alignment", "24"], "--alignment"),
        (SUM, "sum", ["--index-dtype", "f32"], "Give i32 or i64"),
        (SUM, "sum", ["--kernel", "python:gone.py:sum"], "'gone.py' is not a file"),
    ],
)
def test_bad_set_up(tmp_path, source, name, flags, message):
    kernels = write_kernels(tmp_path, source, name)
    assert message in run(tmp_path, "fuzz", *kernels, *NUMPY, *flags, status=2).stderr


@pytest.mark.parametrize("command", ["fuzz", "bench"])
@pytest.mark.parametrize("interpreter", ["./absent", "false"])
def test_no_interpreter(tmp_path, command, interpreter):
    flags = [*write_kernels(tmp_path, SUM, "sum"), "--python", interpreter]
    assert f"cannot run '{interpreter}'" in run(tmp_path, command, *flags, status=2).stderr


def test_an_interpreter_without_torch(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    flags = [*write_kernels(tmp_path, SUM, "sum"), "--python", "bare/bin/python"]
    assert "torch is missing" in run(tmp_path, "fuzz", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class softmax(torch.nn.Module): ...", "Create one in the file"),
        ("softmax = torch.ops.aten.softmax", "Name one after a dot"),
    ],
)
def test_a_torch_callable_that_cannot_be_bound(tmp_path, source, message):
    kernels = write_kernels(tmp_path, f"import torch\n{source}", "softmax")
    assert message in run(tmp_path, "fuzz", *kernels, *TORCH, status=2).stderr


def test_a_kernel_that_declines_everything_is_quoted(tmp_path):
    kernels = write_kernels(tmp_path, "def sum(self): raise NotImplementedError('no GPU')", "sum")
    assert fuzz(tmp_path, *kernels, *NUMPY, cases=5, status=2)["notes"] == [
        "sum: python:mine.py:sum declined every case, as in: no GPU"
    ]


def test_a_runaway_allocation_is_stopped(tmp_path):
    source = """
        def sum(self):
            kept = []
            for _ in range(4000):
                kept.append(b"x" * (1 << 20))
    """
    flags = [*write_kernels(tmp_path, source, "sum"), *NUMPY, "--timeout", "5m"]
    assert (
        "allocated more than" in run(tmp_path, "replay", "sum self=f32[1]", *flags, status=1).stdout
    )


def test_compiling_is_no_hang(tmp_path):
    (tmp_path / "numba.py").write_text("import time\ntime.sleep(3.5)")
    source = "def sum(self):\n    import numba\n    return self.sum() + 0"
    fuzz(tmp_path, *write_kernels(tmp_path, source, "sum"), *NUMPY, *PLAIN_SUM, cases=1)


@pytest.mark.parametrize("command", ["fuzz", "bench"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_python_ends_with_assay(tmp_path, command, ending):
    source = """
        import os, time
        def sum(self, dim):
            with open("writing", "w") as file:
                print(os.getpid(), os.getppid(), file=file)
            os.rename("writing", "processes")
            time.sleep(600)
    """
    flags = [*write_kernels(tmp_path, source, "sum"), *NUMPY, "--timeout", "10m"]
    with subprocess.Popen(
        [ASSAY, command, *flags], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as main:
        wait_until((tmp_path / "processes").exists)
        processes = (tmp_path / "processes").read_text().split()
        main.send_signal(ending)
    wait_until(lambda: all(is_gone(process) for process in processes))
