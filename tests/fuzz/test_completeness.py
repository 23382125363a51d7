"""A run passes only if it has checked enough."""

import sys

from fuzz_support import faulty, fuzz, small, unruly
from support import report_in, run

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
    assert len(tallies) == 24 and min(tally["judged"] for tally in tallies) >= 4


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
