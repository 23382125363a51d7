"""The parts of scripts/check-gpu, on the mock of the tests' own build."""

import math
import os
import sys

import pytest
from device_support import needs_cuda
from gpu_check import judges, steps
from gpu_check.__main__ import find_architecture, parse_arguments
from gpu_check.attempts import REHEARSAL_NOTICE, Attempt, Outcome, Runner
from gpu_check.build import mirror
from gpu_check.machine import Machine, SetupError
from support import BUILD, BUILT_IN_OPS

pytestmark = needs_cuda


@pytest.fixture
def runner(tmp_path):
    (tmp_path / "bin").symlink_to(BUILD / "bin")
    runner = Runner(Machine(tmp_path, is_rehearsal=True), tmp_path / "results", math.inf)
    runner.open()
    return runner


def summary(runner):
    return runner.result("summary.txt").read_text()


def test_a_run_that_assay_passes_must_also_show_what_it_is_for(runner):
    machine = runner.machine
    assert len(machine.ops) == BUILT_IN_OPS
    flags = ["--op", "sum", "--tier", "small"]
    command = steps.fuzz(machine, "cuda", 1, 1, *flags)
    assert runner.run(Attempt("one", 60, command, judges.passes_on(["sum"])))
    assert not runner.run(Attempt("all", 60, command, judges.passes_on(["sum", "mean"])))
    assert not runner.run(Attempt("large", 60, command, judges.passes_past_2_to_31(["sum"])))
    assert not runner.run(Attempt("wrong", 60, command, judges.catches("value")))
    for text in ("no verdict: mean", "2^31 elements: sum", "the wrong kernel has passed"):
        assert text in summary(runner)


def test_no_kind_of_failure_loses_the_later_steps(runner):
    def breaks(machine, runner):
        runner.run(
            Attempt("fails", 60, ["false"]),
            Attempt("absent", 60, ["no-such-program"]),
            Attempt("hangs", 0.01, ["sleep", "600"]),
        )
        raise TypeError

    runner.run_step("breaks", breaks)
    runner.run_step("later", lambda _, runner: runner.run(Attempt("later", 60, ["echo", "hi"])))
    runner.stop()
    runner.run_step("last", breaks)
    assert runner.failed[3:] == ["breaks", "last"] and runner.close() == 1
    assert sorted(runner.failed[:3]) == ["absent", "fails", "hangs"]
    assert "hi" in runner.result("logs.txt").read_text()


def test_a_rehearsal_cannot_be_taken_for_a_gpus_result(runner):
    runner.run(Attempt("fine", 60, ["true"]))
    assert runner.close() == 0 and "passed" not in summary(runner)
    for file in runner.results.iterdir():
        assert file.name.startswith("rehearsal-")
        assert file.suffix == ".gz" or REHEARSAL_NOTICE in file.read_text().splitlines()[0]


def test_skipped_tests_are_no_pass(runner, tmp_path):
    test = tmp_path / "test_it.py"
    test.write_text("import pytest\n@pytest.mark.skip('needs a GPU')\ndef test_it(): pass")
    command = [sys.executable, "-m", "pytest", "--junitxml", "junit.xml", test]
    assert not runner.run(Attempt("tests", 60, command, judges.runs_tests))
    assert "1 tests found no GPU" in summary(runner)


def test_one_clean_process_does_not_cover_for_another(tmp_path):
    log = "========= ERROR SUMMARY: 0 errors\n========= ERROR SUMMARY: 3 errors\n"
    (tmp_path / "sanitizer.log").write_text(log)
    assert judges.is_clean_on([])(Outcome(tmp_path, 0)) == "ERROR SUMMARY: 3 errors"


def test_only_changed_bytes_cause_a_rebuild(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "source/build/copy"
    source.mkdir()
    for name in ("same", "changed", "removed"):
        (source / name).write_text("a")
    mirror(source, copy)
    for file in copy.iterdir():
        os.utime(file, (9, 9))
    (source / "changed").write_text("b")
    os.utime(source / "changed", (1, 1))
    (source / "removed").unlink()
    mirror(source, copy)
    assert {x.name: x.stat().st_mtime > 9 for x in copy.iterdir()} == dict(same=False, changed=True)


def test_no_step_need_be_named(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["check-gpu", "--builds", "build"])
    with pytest.raises(SystemExit):
        parse_arguments()
    assert capsys.readouterr().err.endswith("required: dependencies, results\n")


@pytest.mark.parametrize(
    ("torch", "reason"),
    [
        ("import no_such_module", "cannot import torch: No module named"),
        ("__version__ = '2.14'\nclass version: cuda = None", "2.14, built without CUDA"),
    ],
)
def test_an_unfit_python_is_explained(tmp_path, monkeypatch, capfd, torch, reason):
    (tmp_path / "torch.py").write_text(torch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(SetupError, match=f"{reason}.*Set PYTHON"):
        find_architecture()
    assert not capfd.readouterr().err
