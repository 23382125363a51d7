"""--device, on the back end of toy_device.py. Each run imports torch, so runs hold many kernels."""

import os
import subprocess
import sys

import pytest
from support import ROOT, report_in, run
from user_support import PLANTED_OPS, TORCH, failures_by_name, fuzz, write_kernels

FOLDER = ROOT / "tests/user"
TOY = [*TORCH, "--device", "toy"]
TICK = 0.02
STRIDED = "softmax self=f32[2,3]s[8,2]+12:normal(1,0,1) dim=1"
FAULTS = {
    "ignores_strides": ("memory", "outside"),
    "ignores_offset": ("memory", "outside"),
    "writes_past_the_end": ("memory", "wrote just past the end of out"),
    "writes_far_in_front": ("memory", "wrote 4000 bytes before the start of out"),
    "writes_into_a_gap": ("memory", "wrote at element offset 1, between the elements of self"),
    "changes_its_input": ("memory", "changed the input self"),
    "skips_a_row": ("memory", "is left unwritten"),
    "skips_a_row_of_its_own": ("memory", "is left unwritten"),
    "overruns_its_own": ("memory", "wrote just past the end of a tensor that it allocated"),
    "returns_on_the_cpu": ("error", "a result on cpu, though its operands are on toy:0"),
    "faults_later": ("memory", "left an error on the device: toy error: an illegal memory access"),
    "asserts_and_declines": ("crash", "device-side assert triggered"),
}
# Forks for each test, since a fault stays on the device.
RUN_TESTS = """
import os, runpy, sys, torch
def passes(test):
    if os.fork() == 0:
        try:
            runpy.run_path(test, run_name="__main__")
            os._exit(0)
        except Exception:
            os._exit(1)
    return os.wait()[1] == 0
print(sum(map(passes, sys.argv[1:])))
open("mended", "w").close()
print(sum(map(passes, sys.argv[1:])))
"""


def kernels(*names):
    return [
        word for name in names for word in ("--kernel", f"python:{FOLDER}/toy_kernels.py:{name}")
    ]


def replay(folder, cases, *flags, status=1):
    (folder / "cases").write_text("\n".join(cases))
    done = run(folder, "replay", "cases", *flags, *TOY, "--out", "assay-out", status=status)
    return done.stdout, report_in(folder)["fuzz"]


def timings_by_name(row):
    return {timing["kernel"].rpartition(":")[2]: timing for timing in row["timings"]}


@pytest.fixture
def installed_toy(tmp_path, monkeypatch):
    """`import torch` loads the back end, as it does a vendor's package."""
    (package := tmp_path / "site/toy-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[torch.backends]\ntoy = toy_device:autoload\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [package.parent, FOLDER])))


def test_faults_are_caught_and_get_regression_tests(tmp_path):
    right = ["softmax", "runs_out_of_memory"]
    printed, result = replay(tmp_path, [STRIDED], *kernels(*FAULTS, *right))
    failures = failures_by_name(result)
    assert failures.keys() == FAULTS.keys()
    for name, (kind, words) in FAULTS.items():
        assert (failures[name]["kind"], name) == (kind, name)
        assert words in failures[name]["message"]
        assert " --device toy" in failures[name]["replay"]
    assert "declined: toy out of memory" in printed

    tests = list((tmp_path / "assay-out").glob("regression_*.py"))
    command = [sys.executable, "-I", "-c", RUN_TESTS, *tests]
    passed = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert passed == ["0", str(len(FAULTS))]


def test_a_right_kernel_passes_and_each_fault_is_blamed_on_its_case(tmp_path):
    cases = [
        "softmax self=f32[2,7]s[16,2]+12:normal(1,0,1) dim=1 out=f32[2,7]s[1,2]+4",
        "softmax self=f32[2,3] dim=1",
        "softmax self=f32[2,4]s[5,1]:normal(1,0,1) dim=1 out=@self",
        "softmax self=f16[2,5]s[70000000,1]:normal(1,0,1) dim=1",
        "softmax self=f32[2,6]:normal(1,0,1) dim=1 calls=threads",
    ]
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/some.case").write_text("\n".join(cases))
    flags = [*kernels("faults_later", "checks_the_layout", "needs_separate_operands"), *TOY]
    flags += ["--op", "softmax", "--corpus", "corpus", "--supports", "in-place,concurrent-calls"]
    result = fuzz(tmp_path, *flags, cases=10, status=1)
    failures = failures_by_name(result)
    assert failures.keys() == {"faults_later", "needs_separate_operands"}
    assert "[2,3]" in failures["faults_later"]["case"]
    assert "out=@self" in failures["needs_separate_operands"]["case"]
    assert not any(failure["flaky"] for failure in result["failures"])
    assert [tally["judged"] for tally in result["tallies"]] == [15, 15, 15]
    assert any(note.endswith("_layout ran on toy:0 (Toy 9000).") for note in result["notes"])


def test_gradients(tmp_path):
    case = "softmax_backward grad=f32[3]s[2]:[0,1,2] output=f32[3]:forward dim=0"
    _, result = replay(tmp_path, [case], *kernels("softmax", "doubles_its_gradient"), "--grad")
    assert failures_by_name(result).keys() == {"doubles_its_gradient"}
    assert [tally["judged"] for tally in result["tallies"]] == [1, 1]


@pytest.mark.usefixtures("installed_toy")
def test_a_torch_op_is_loaded_by_the_users_python(tmp_path):
    faulty = ["ignores_offset", "writes_nothing", "writes_into_slack"]
    specs = [f"--kernel=torch:{PLANTED_OPS}:planted::{name}" for name in ["into", *faulty]]
    _, result = replay(tmp_path, ["sum self=f32[5]+8:normal(1,0,1)"], *specs)
    failures = failures_by_name(result)
    assert sorted(failures) == sorted(faulty)
    assert all(each["kind"] == "memory" for each in failures.values())
    assert f"--python {sys.executable} --device toy" in failures["writes_nothing"]["replay"]
    assert 'DEVICE = "toy"' in failures["ignores_offset"]["test"]


def test_no_copy_is_timed_and_the_checks_after_timing_hold(tmp_path):
    (tmp_path / "rows").write_text("softmax self=f32[64,100]:normal(1,0,1) dim=1")
    faults = {
        "remembers_addresses": "",
        "trusts_a_filled_output": "when the output holds an earlier result",
        "changes_its_input": "changed the input self",
        "returns_on_the_cpu": "a result on cpu",
    }
    flags = [*kernels("softmax", "into", *faults), "--op", "softmax", "--suite", "rows", *TOY]
    run(tmp_path, "bench", *flags, status=1)
    result = report_in(tmp_path)["bench"]
    [row] = result["rows"]
    timings = timings_by_name(row)
    assert timings.keys() == {"softmax", "into", *faults}
    # The toy's clock counts: a call is one tick once it is waited for, and a transfer 50,000.
    for name in ("softmax", "into"):
        assert timings[name]["seconds"]["value"] == pytest.approx(TICK)
    assert row["ceiling_gigabytes_per_second"] == pytest.approx(2 * 25600 / TICK / 1e9)
    for name, words in faults.items():
        assert timings[name]["status"] == "wrong"
        assert words in timings[name]["finding"]["message"]
    assert row["threads"] == 0
    assert "were timed on toy:0 (Toy 9000)" in result["notes"][0]


def test_an_in_place_op_is_restored_and_its_reference_runs_on_the_device(tmp_path, monkeypatch):
    source = """
        import assay, sys, torch, toy_device, unittest.mock

        # The peer `compiled` is not tested here, and its compiler takes seconds to import.
        if "assay.recorder" not in sys.modules:
            sys.modules["torch._dynamo"] = unittest.mock.Mock()
            torch.compile = lambda function, **_: function

        @assay.op("x[n]!, keep: bool[n]", bench=[dict(n=1000)])
        def mask(x, keep):
            x.mul_(keep).mul_(2)

        seen = set()

        def fused(x, keep):
            x, keep = toy_device.launch(x, keep)
            assert x.any() and x.sum().item() not in seen, "it was not restored"
            seen.add(x.mul_(keep).mul_(2).sum().item())
    """
    monkeypatch.setenv("PYTHONPATH", str(FOLDER))
    flags = [*write_kernels(tmp_path, source, "fused"), "--define", "mine.py", "--dtype", "f32"]
    run(tmp_path, "bench", *flags, *TOY)
    [row] = report_in(tmp_path)["bench"]["rows"]
    timings = timings_by_name(row)
    assert timings["fused"]["seconds"]["value"] == pytest.approx(TICK)
    assert timings["fused"]["speedup"]["value"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--device", "cuda:99"], "--device cuda:99 is not available to PyTorch"),
        (["--device", ""], "needs the name of a torch device"),
        (["--device", "toy", "--arrays", "numpy"], "--device needs --arrays torch"),
    ],
)
def test_a_device_that_cannot_be_used(tmp_path, flags, message):
    flags = [*write_kernels(tmp_path, "def sum(self): ...", "sum"), *TORCH, *flags]
    assert message in run(tmp_path, "fuzz", *flags, status=2).stderr


def test_names_that_are_no_device():
    script = """if True:
        import sys
        from assay.worker.device.accelerator import Accelerator, Unusable
        for name in sys.argv[1:]:
            try:
                Accelerator(name)
            except Unusable as error:
                print(str(error).splitlines()[0])
    """
    command = [sys.executable, "-c", script, "cdua", "meta", "xla"]
    unknown, meta, absent = subprocess.check_output(
        command, cwd=ROOT / "python", text=True
    ).splitlines()
    assert unknown.startswith("--device cannot be 'cdua'. Expected one of cpu, cuda")
    assert "no values to check" in meta
    assert "--device xla is not available" in absent


@pytest.mark.parametrize("command", ["fuzz", "bench"])
def test_a_device_that_no_kernel_takes(tmp_path, command):
    done = run(tmp_path, command, "--kernel", "cpu", "--device", "cuda", status=2)
    assert "--device is for python: and torch: kernels" in done.stderr


def test_the_cpu_is_as_no_flag(tmp_path):
    flags = write_kernels(tmp_path, "def sum(self): return self.sum() + 1", "sum")
    flags += [*TORCH, "--arrays", "numpy", "--device", "cpu"]
    assert "--device" not in run(tmp_path, "replay", "sum self=f32[1]", *flags, status=1).stdout
