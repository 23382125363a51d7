"""Commands that run the kernels of assay.toml."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from cli_support import commit_all, kernel_table
from support import ASSAY, BUILD, is_gone, report_in, run, wait_until

DEFAULTS = """\
suite = "suite.txt"
[fuzz]
cases = 20
jobs = 1
tier = "small"
[gate]
cases = 0
threshold = "1e12%"
"""
NUMPY = ['arrays = "numpy"', 'op = "sum"', 'dtype = "f32"', f'python = "{sys.executable}"']
SUM = """
import os
import numpy

def {}(self, dim, keepdim):
    axes = tuple(dim) if dim and self.ndim else None
    return numpy.sum(self, axes, keepdims=keepdim) + numpy.float32(os.environ.get("BIAS", 0))
"""


def subject(name):
    """A sum in a plug-in."""
    return kernel_table(name, f"plugin:libmine.so:{name}")


def own(name, op):
    return kernel_table(name, "cpu", f'op = "{op}"')


@pytest.fixture
def project(tmp_path):
    """Gives a function that writes assay.toml."""
    shutil.copy(BUILD / "lib/libbench_subjects.so", tmp_path / "libmine.so")
    (tmp_path / "suite.txt").write_text("sum self=f32[4,8]:normal(1,0,1) dim=[-1]\n")
    (tmp_path / "mine.py").write_text(SUM.format("first"))
    (tmp_path / "sub").mkdir()
    return lambda *tables: (tmp_path / "assay.toml").write_text(DEFAULTS + "".join(tables))


def verdicts_in(folder):
    rows = report_in(folder)["gate"]["rows"]
    return [
        (row["kernel"].split(":")[-1], row["verdict"].replace("faster", "same")) for row in rows
    ]


def test_all_kernels_run_in_order_with_one_seed_and_one_report(tmp_path, project):
    project(own("z", "sum"), own("a", "amax"))
    run(tmp_path, "fuzz")
    report = report_in(tmp_path)
    assert report["command"] == "assay fuzz"
    assert [(each["op"], each["judged"]) for each in report["fuzz"]["tallies"]] == [
        ("sum", 20),
        ("amax", 20),
    ]
    assert len({source["fuzz"]["seed"] for source in report["merge"]["sources"]}) == 1


def test_the_command_line_chooses_kernels_and_overrides_the_file(tmp_path, project):
    project(own("a", "sum"), own("b", "amax") + "strict = true\ndtype = ['f32', 'f64']")
    run(tmp_path, "fuzz", "--dtype=f16", "b", "--cases", "3", "--strict=false")
    fuzz = report_in(tmp_path)["fuzz"]
    assert (fuzz["cases"], fuzz["strict"]) == (3, False)
    assert {(cell["op"], cell["dtype"]) for cell in fuzz["coverage"]} == {("amax", "f16")}

    run(tmp_path, "fuzz", "--kernel", "reference", "--op", "mean")
    [tally] = report_in(tmp_path)["fuzz"]["tallies"]
    assert (tally["kernel"], tally["op"], tally["judged"]) == ("reference", "mean", 20)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fuzz frist", "assay.toml: unknown kernel 'frist'. Did you mean 'first'?"),
        ("fuzz --tiem 1s", "unknown flag '--tiem'. Did you mean '--time'?"),
        ("fuzz --time soon", "assay: --time cannot be 'soon'"),
        ("fuzz --op sum", "Choose kernels by name"),
        ("gate", "--baseline is required. Give it, or set 'baseline' in assay.toml"),
    ],
)
def test_bad_usage_runs_nothing_and_leaves_no_old_report(tmp_path, project, line, message):
    project(own("first", "sum"), own("second", "amax"))
    (tmp_path / "assay-out").mkdir()
    (tmp_path / "assay-out/report.json").write_text("old")
    shown = run(tmp_path, *line.split(), status=2).stderr
    assert message in shown and "(1 of" not in shown
    assert (tmp_path / "assay-out/report.json.old").exists()


def test_a_failure_replays_from_the_folder_where_the_user_is(tmp_path, project):
    project(kernel_table("a", "python:mine.py:first", *NUMPY, "env = { BIAS = ' 1' }"))
    here = tmp_path / "sub"
    run(here, "fuzz", "--corpus", "found", "--fail-fast", status=1, program=relative_assay(here))
    failure = report_in(here)["fuzz"]["failures"][0]
    assert failure["kernel"] == "python:mine.py:first"
    assert list(here.glob("found/*.case"))
    assert replay_status(failure["replay"], here) == 1
    assert replay_status(failure["replay"].replace("BIAS=", "OTHER="), here) == 0
    test = next(here.glob("assay-out/regression_*.py"))
    assert "AssertionError" in run(here, test, program=sys.executable, status=1).stderr


def relative_assay(folder):
    return os.path.relpath(ASSAY, folder)


def replay_status(line, folder):
    return subprocess.run(shlex.split(line), cwd=folder, capture_output=True).returncode


def test_paths_on_the_command_line_start_in_the_users_folder(tmp_path, project):
    project(subject("good"))
    here = tmp_path / "sub"
    shutil.move(tmp_path / "libmine.so", here / "libhere.so")
    shutil.move(tmp_path / "suite.txt", here / "here.txt")
    flags = ["--kernel", "plugin:libhere.so:wrong", "--suite", "here.txt", "--out", "o"]
    run(here, "bench", *flags, status=1)
    [row] = json.loads((here / "o/report.json").read_text())["bench"]["rows"]
    assert row["timings"][0]["kernel"] == "plugin:sub/libhere.so:wrong"
    assert replay_status(row["timings"][0]["replay"], here) == 1


def test_a_broken_kernel_costs_the_others_nothing(tmp_path, project):
    project(kernel_table("lost", "plugin:gone.so"), own("typo", "smu"), own("fine", "sum"))
    run(tmp_path, "fuzz", status=2)
    report = report_in(tmp_path)
    assert report["fuzz"]["cases"] == 20
    lost, typo = report["merge"]["problems"]
    assert lost.startswith("assay.toml:10: lost could not be run: ") and "gone.so" in lost
    assert typo.startswith("assay.toml:13: typo could not be run: unknown op 'smu'. Did you mean")
    run(tmp_path, "report", "assay-out", "--out", "merged", status=2)
    run(tmp_path, "fuzz", "lost", status=2)
    assert not (tmp_path / "assay-out/report.json").exists()


def test_an_interrupt_keeps_the_results_so_far(tmp_path, project):
    project(subject("good"), subject("hanging"), subject("wrong"))
    note = tmp_path / "hanging.pid"
    with subprocess.Popen([ASSAY, "bench"], cwd=tmp_path) as process:
        wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    report = report_in(tmp_path)
    assert report["bench"]["rows"][0]["timings"][0]["status"] == "timed"
    assert report["merge"]["notes"] == ["wrong was not run"]
    wait_until(lambda: is_gone(int(note.read_text())))


def test_the_gate_compares_with_a_commit_and_lets_a_kernel_be_added(tmp_path, project):
    project('baseline = "git:main"\n', subject("good"))
    commit = commit_all(tmp_path)
    (tmp_path / "mine.py").write_text(SUM.format("first") + SUM.format("second"))
    added = kernel_table("added", "python:mine.py:second", *NUMPY)
    project('baseline = "git:main"\n', subject("good"), added)
    run(tmp_path / "sub", "gate")
    assert verdicts_in(tmp_path / "sub") == [("good", "same"), ("second", "new")]
    assert commit.startswith(report_in(tmp_path / "sub")["gate"]["baseline_commit"])


def test_the_gate_takes_each_kernels_own_rows_of_a_stored_report(tmp_path, project):
    shutil.copy(tmp_path / "libmine.so", tmp_path / "libother.so")
    twins = [kernel_table(name, "reference") for name in ["one", "twin"]]
    project(*twins, subject("good"))
    run(tmp_path, "bench", "--out", "stored")
    added = kernel_table("added", "plugin:libother.so:good")
    project('build = "false"\n', twins[0], subject("good"), added)
    run(tmp_path / "sub", "gate", "--baseline", "../stored/report.json", status=2)
    assert verdicts_in(tmp_path / "sub") == [("good", "same"), ("good", "new")]
    [problem] = report_in(tmp_path / "sub")["merge"]["problems"]
    assert "several runs in the stored report timed reference" in problem
