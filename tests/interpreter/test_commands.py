"""--interpret and interpret=True, from end to end."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

KERNELS = Path(__file__).with_name("kernels.py")


@pytest.fixture
def python(tmp_path):
    shutil.copy(KERNELS, tmp_path)

    def run(*words, status=0, **variables):
        environment = {name: v for name, v in os.environ.items() if name != "TRITON_INTERPRET"}
        done = subprocess.run(
            [sys.executable, *words],
            cwd=tmp_path,
            env=environment | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def command(name, *kernels):
    specs = [f"--kernel=python:kernels.py:{kernel}" for kernel in kernels]
    return ["-m", "assay", name, "--define=kernels.py", *specs]


def fuzz_report(folder):
    return json.loads((folder / "assay-out/report.json").read_text())["fuzz"]


def test_failures_and_their_regression_tests(python, tmp_path):
    fuzz = command("fuzz", "overruns", "has_a_short_config", "asks_for_a_gpu")
    limits = ["--where=n <= 4 and m <= 3", "--dtype=bf16", "--cases=12", "--seed=1", "--jobs=1"]
    said = python(*fuzz, *limits, status=1, TRITON_INTERPRET="1")
    assert re.search(r"kernels.py:\d+ asks for a GPU, but Triton's interpreter", said)
    failures = {each["kernel"].split(":")[-1]: each for each in fuzz_report(tmp_path)["failures"]}
    assert failures.keys() == {"overruns", "has_a_short_config"}

    overrun = failures["overruns"]
    place = re.match(
        r"kernels.py:(\d+): reads x_ptr\[1\], 1 element past the end", overrun["message"]
    )
    assert overrun["kind"] == "memory"
    assert "tl.load" in KERNELS.read_text().splitlines()[int(place[1]) - 1]
    assert "--interpret" in shlex.split(overrun["replay"])
    assert "with the autotune config BLOCK=2" in failures["has_a_short_config"]["message"]

    tests = [str(file) for file in tmp_path.glob("assay-out/regression_*.py")]
    said = python("-m", "pytest", *tests, status=1)
    assert "2 failed" in said and "1 element past the end of the operand x" in said
    fixed = KERNELS.read_text().replace("OVERRUN=1", "OVERRUN=0").replace("(8, 2, 4)", "(8, 4)")
    (tmp_path / "kernels.py").write_text(fixed)
    assert "2 passed" in python("-m", "pytest", *tests)


def test_a_project_is_checked_and_not_timed(python, tmp_path):
    settings = 'kernel = "python:kernels.py:right"\ndefine = "kernels.py"\ninterpret = true\n'
    (tmp_path / "assay.toml").write_text(settings)
    python("-m", "assay", "check", "--time=0.3s", "--seed=1")
    report = json.loads((tmp_path / "assay-out/report.json").read_text())
    assert not report.get("bench")
    assert any("ran in the interpreter of Triton" in note for note in report["fuzz"]["notes"])


def test_bench_refuses(python):
    said = python(*command("bench", "right"), "--interpret", status=2)
    assert "times say nothing about a GPU" in said


def test_the_variable_alone_leaves_the_gate_on(python, tmp_path):
    (tmp_path / "rows.txt").write_text("scaled_tanh x=f32[64,64]:normal(1,0,1)\n")
    flags = ["--baseline=libtorch", "--suite=rows.txt", "--cases=2"]
    python(*command("gate", "right"), *flags, status=1, TRITON_INTERPRET="1")
    assert json.loads((tmp_path / "assay-out/report.json").read_text())["gate"]["rows"]


def test_a_function_that_launches_no_kernel_does_not_pass(python):
    said = python(*command("fuzz", "falls_back"), "--interpret", "--cases=4", "--jobs=1", status=2)
    assert "launched no Triton kernel" in said


SCRIPT = """
import assay, torch, triton, triton.language as tl
from kernels import launch, right, scaled_tanh

@triton.autotune([triton.Config({"BLOCK": 4}), triton.Config({"BLOCK": 8})], key=[])
@triton.jit
def own_rows(x_ptr, out_ptr, n, scale, BLOCK: tl.constexpr):
    at, inside = tl.program_id(0) * n + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < n
    x = tl.load(x_ptr + at, inside).to(tl.float32)
    tl.store(out_ptr + at, tl.extra.libdevice.tanh(x) * scale, inside)

kernels = {"imported": right, "own": lambda x, scale: launch(own_rows, x, scale)}
quick = dict(op=scaled_tanh, where="n <= 4 and m <= 3", cases=12, seed=1, jobs=1)
print(assay.check(kernels, interpret=True, **quick).cases, "cases")
try:
    assay.replay("scaled_tanh x=f32[1,1]", right, op=scaled_tanh)
except assay.Failure as failure:
    print(failure)
"""


@pytest.mark.skipif(torch.cuda.is_available(), reason="the hint is for a machine with no GPU")
def test_kernels_that_are_already_decorated_and_the_hint(python, tmp_path):
    (tmp_path / "script.py").write_text("import triton.language.extra.libdevice" + SCRIPT)
    said = python("script.py")
    assert re.search(r"^[1-9]\d* cases$", said, re.MULTILINE)
    assert "To run the kernel on the CPU, add --interpret" in said


def test_a_triton_that_does_not_fit_is_refused(python):
    script = """
import triton.runtime.interpreter
from assay.worker import interpreter
del triton.runtime.interpreter.InterpreterBuilder.create_masked_store
interpreter.description(True)
"""
    said = python("-c", script, status=1, TRITON_INTERPRET="1")
    assert re.search(r"cannot correct the interpreter of Triton \d.*create_masked_store", said)
