"""A run passes only if it has checked enough."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from fuzz_support import faulty, fuzz, small, unruly
from support import BUILT_IN_OPS, ROOT, report_in, run

KERNELS = """
def picky(self, dim):
    if self.numel() != 1:
        raise NotImplementedError("one element only")
    return self.double().softmax(dim).to(self.dtype)

def stumbles(self, dim):
    return self & self
"""


def python_kernel(folder, name):
    (folder / "mine.py").write_text(KERNELS)
    return ("--kernel", f"python:mine.py:{name}", "--op", "softmax", "--python", sys.executable)


def test_a_kernel_that_declines_most_cases_is_incomplete(tmp_path):
    flags = (*python_kernel(tmp_path, "picky"), *small(300))
    fuzz(tmp_path, *flags, "--min-judged", "20%", status=2)
    summary = report_in(tmp_path)["summary"]
    assert "as in: one element only" in summary and "--where" in summary
    fuzz(tmp_path, *flags, "--min-judged", "0")
    assert "declined 9" in report_in(tmp_path)["summary"]


def test_another_kernel_does_not_cover_for_one_that_declines_all(tmp_path):
    fuzz(
        tmp_path,
        "--kernel",
        unruly("declines"),
        "--kernel",
        "cpu",
        "--op",
        "sum",
        *small(20),
        status=2,
    )


def test_an_error_of_pytorchs_is_no_decline(tmp_path):
    (failure,) = fuzz(tmp_path, *python_kernel(tmp_path, "stumbles"), *small(10), status=1)[
        "failures"
    ]
    assert failure["kind"] == "error" and "not implemented for" in failure["message"]


def test_every_op_gets_cases_however_short_the_run(tmp_path):
    tallies = fuzz(tmp_path, "--kernel", "cpu", "--time", "1ms")["tallies"]
    assert len(tallies) == BUILT_IN_OPS and min(tally["judged"] for tally in tallies) >= 4


def test_an_op_whose_first_cases_are_declined_gets_more(tmp_path):
    flags = ["--kernel", unruly("declines_at_first"), "--time", "1ms", "--jobs", "1"]
    (tally,) = fuzz(tmp_path, *flags)["tallies"]
    assert tally["declined"] == 20 and tally["judged"] > 0


def test_other_ops_do_not_cover_for_one_that_never_ran(tmp_path):
    # The 63rd case is a tall one, and only that of the sum fits.
    flags = ["--op", "rms_norm_backward,sum", "--tier", "large", "--shard", "63/64"]
    flags += ["--memory", "600MiB"]
    fuzz(tmp_path, *flags, status=2)
    assert "cpu never ran rms_norm_backward" in report_in(tmp_path)["summary"]
    fuzz(tmp_path, *flags, "--min-judged", "0")


@pytest.mark.parametrize(("command", "missed"), [("fuzz", "fuzzed"), ("bench", "timed")])
def test_a_named_op_that_no_kernel_has_gets_a_warning(tmp_path, command, missed):
    (tmp_path / "mine.py").write_text("def softmax(self, dim): return self.softmax(dim)")
    (tmp_path / "rows").write_text("softmax self=f32[4,8]:normal(1,0,1) dim=1\nsum self=f32[4]")
    flags = ["--kernel", "python:mine.py:softmax", "--python", sys.executable]
    flags += ["--suite", "rows"] if command == "bench" else [*small(10), "--seed=1", "--jobs=1"]
    shown = run(tmp_path, command, *flags, "--op", "softmax,sum", "--dtype", "f32").stdout
    assert f"--op names sum, which was not {missed}" in shown
    assert "names softmax" not in shown


@pytest.mark.parametrize("is_declared", [False, True])
def test_check_does_not_pass_if_no_row_fits_in_memory(tmp_path, is_declared):
    flags = ["--kernel", "cpu", "--op", "softmax"]
    if is_declared:
        file = ROOT / "examples/rms_norm.py"
        flags = ["--define", file, "--kernel", f"python:{file}:tiled", "--python", sys.executable]
    run(tmp_path, "check", *flags, "--time", "1ms", "--seed", "1", "--memory", "8MiB", status=2)
    report = report_in(tmp_path)
    assert report["fuzz"]["cases"] > 0 and "could not be timed" in report["summary"]
    assert "GB of memory" in report["bench"]["notes"][0]


def test_the_whole_corpus_runs_past_the_time(tmp_path):
    kernel = ("--kernel", faulty("amax-tail-drops-nan"))
    case = fuzz(tmp_path, *kernel, *small(3000), status=1)["failures"][0]["case"]
    for folder in ("kept", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "kept/a.case").write_text("amax self=f32[100]:const(1)\n" * 500)
    (tmp_path / "elsewhere/Z.CASE").write_text(case)
    (tmp_path / "kept/linked").symlink_to("../elsewhere")
    (tmp_path / "kept/loop").symlink_to(".")
    result = fuzz(tmp_path, *kernel, "--corpus", "kept", "--time", "1ms", status=1)
    assert 501 <= result["cases"] < 1000


def test_the_seed_is_printed_first_and_counts_are_decimal(tmp_path):
    done = run(tmp_path, "fuzz", "--op", "sum", "--kernel", "cpu", "--cases", "010")
    result = report_in(tmp_path)["fuzz"]
    assert done.stderr.startswith(f"fuzzing with --seed {result['seed']}\n")
    assert result["cases"] == 10


def test_a_usage_error_leaves_no_passing_report_but_keeps_its_inputs(tmp_path):
    out = tmp_path / "assay-out"
    fuzz(tmp_path, "--op", "sum", "--kernel", "cpu", *small(5))
    run(tmp_path, "gate", "--baseline", "assay-out/report.json", "--op", "sun", status=2)
    assert sorted(file.name for file in out.iterdir()) == [
        "junit.xml.old",
        "report.html.old",
        "report.json",
        "report.md.old",
    ]
    run(tmp_path, "fuzz", "--kernel", "plugin:missing.so", status=2)
    assert not (out / "report.json").exists()


def test_a_size_threshold_is_exact(tmp_path):
    source = "def amax(self, dim, keepdim): return self.amax(dim, keepdim) + (self.numel() > 37)"
    (tmp_path / "mine.py").write_text(source)
    flags = ("--kernel", "python:mine.py:amax", "--python", sys.executable, "--dtype", "f32")
    result = fuzz(
        tmp_path, *flags, "--where", "self.rank == 1 and self.numel > 0", *small(100), status=1
    )
    assert "only with a long axis: 38 fails, and 37 passes" in result["failures"][0]["needs"]


def test_a_killed_worker_leaves_no_file_of_openmps(tmp_path):
    ended = subprocess.Popen(["true"])
    ended.wait()
    stale = Path(f"/dev/shm/__KMP_REGISTERED_LIB_{ended.pid}_{os.getuid()}")
    stale.touch()
    fuzz(tmp_path, "--op", "sum", "--kernel", "cpu", *small(5))
    assert not stale.exists()
