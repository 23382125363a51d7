"""The built-in norms and those of the catalogue are one op. tests/intervals/test_norms.py compares
their bounds."""

import inspect
import json
import sys
from pathlib import Path

import pytest
from measure_declared import by_flags, fuzz_planted, load_kernels
from support import report_in, run

NORMS = ("rms_norm", "layer_norm")
KERNELS = [
    kernel
    for kernel in load_kernels()
    if kernel.op in NORMS and "weight" in inspect.signature(kernel.function).parameters
]
PYTHON = ("--python", sys.executable)
SMALL = ("--seed", "1", "--tier", "small", "--jobs", "1")


@pytest.fixture
def in_python(tmp_path):
    """Flags under which the catalogue's references hide the built-in ops."""
    (tmp_path / "references.py").write_text(
        "import assay\n"
        "from assay import catalogue\n"
        "for each in catalogue.load():\n"
        f"    if each.name in {NORMS}:\n"
        "        assay.op(each.signature, where=each.where)(each.reference)\n"
    )
    return "--define", str(tmp_path / "references.py")


def test_the_schemas_are_the_same(tmp_path, in_python):
    built_in, declared = (
        json.loads(run(tmp_path, "list", *NORMS, "--json", *PYTHON, *flags).stdout)["ops"]
        for flags in ((), in_python)
    )
    assert [op.pop("declared") for op in built_in + declared] == [False] * 4 + [True] * 4
    assert built_in == declared


@pytest.mark.parametrize("kernels", by_flags(KERNELS).values(), ids=lambda each: each[0].name)
def test_right_and_wrong_kernels_get_the_same_verdicts(in_python, kernels):
    # Only an op of the user's would give None to an argument that has no default.
    flags = (*SMALL, "--cases", "80", "--required=weight", "--required=bias")
    (built_in, missed), (declared, _) = (
        fuzz_planted(kernels, *flags, *more) for more in ((), in_python)
    )
    assert built_in["failures"] == missed == []
    assert sorted(map(str, built_in["tallies"])) == sorted(map(str, declared["tallies"]))


def test_a_kernel_takes_x_and_d_and_gets_f64_only_on_request(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def rms_norm(x, weight, eps, d):\n"
        "    h = x.float()\n"
        "    scale = (h.square().sum(-1, keepdim=True) / d + eps).rsqrt()\n"
        "    return (h * scale * weight.float()).to(x.dtype)\n"
    )
    flags = ("--kernel", "python:mine.py:rms_norm", *PYTHON, *SMALL, "--cases", "40")
    run(tmp_path, "fuzz", *flags, "--kernel", "compiled", environment={"TORCHDYNAMO_DISABLE": "1"})
    tallies = report_in(tmp_path)["fuzz"]["tallies"]
    assert [(tally["op"], tally["judged"]) for tally in tallies] == [("rms_norm", 40)] * 2
    # It computes in f32.
    run(tmp_path, "replay", "rms_norm self=f64[1]:[0.1] weight=f64[1]:[1]", *flags[:4], status=1)


def test_own_kernels_need_no_python(tmp_path):
    flags = ("--op", ",".join(NORMS), "--python", "/no/such/python")
    run(tmp_path, "fuzz", *flags, "--kernel", "cpu:all", *SMALL, "--cases", "400")
    run(tmp_path, "bench", *flags, "--suite", "nightly", "--workload", "1x384 f32")
    rows = report_in(tmp_path)["bench"]["rows"]
    assert {timing["kernel"] for row in rows for timing in row["timings"]} == {"cpu", "libtorch"}


def test_the_adapter_gives_the_gradients_that_torch_compile_is_timed_on(tmp_path):
    adapter = Path(__file__).parents[2] / "examples/adapters/compiled_norms.py"
    flags = [f"--kernel=python:{adapter}:{op}_backward" for op in NORMS]
    flags += [*PYTHON, *SMALL, "--dtype", "f32", "--cases", "10", "--contiguous"]
    run(tmp_path, "fuzz", *flags, environment={"TORCHDYNAMO_DISABLE": "1"})
    assert [tally["judged"] for tally in report_in(tmp_path)["fuzz"]["tallies"]] == [10, 10]
