"""The plug-in, in a pytest run of its own."""

import json
import re

from api_support import run_python
from support import report_in

TESTS = """
import assay, pytest

OPTIONS = dict(op="sum", arrays="numpy", dtypes="f64", where="self.rank == 1", cases={cases})

def right(self):
    return self.sum()

def test_right():
    assay.check(right, **OPTIONS)

def test_wrong():
    def drops_one(self):
        return self[:{kept}].sum()
    assay.check(drops_one, **OPTIONS)

def test_expected_failure():
    with pytest.raises(assay.Failure):
        assay.check(lambda self: self.sum() + 1, **OPTIONS)
"""


def run_pytest(folder, *options, status, cases=200, kept=20):
    (folder / "test_mine.py").write_text(TESTS.format(cases=cases, kept=kept))
    plugin = ["-p", "assay.pytest_plugin"]
    return run_python(folder, "-m", "pytest", *plugin, *options, status=status)


def test_one_report_under_xdist_and_the_saved_case_runs_first(tmp_path):
    printed = run_pytest(tmp_path, "-n", "2", "--import-mode=importlib", "--assay-seed=5", status=1)
    assert "1 failed, 2 passed" in printed
    assert re.search(r"^E +assay.Failure: drops_one is wrong on sum self=f64\[21\]", printed, re.M)
    assert "calls.py" not in printed
    assert f"--assay-seed=5. Report: {tmp_path}/assay-out/report.html" in printed
    fuzz = report_in(tmp_path)["fuzz"]
    assert {each["kernel"] for each in fuzz["tallies"]} == {
        "right (test_mine.py::test_right)",
        "drops_one (test_mine.py::test_wrong)",
    }
    assert fuzz["seed"] == "5" and len(fuzz["failures"]) == 1

    (saved,) = tmp_path.glob(".assay/cases/*test_wrong*/sum/*.case")
    assert not list(tmp_path.glob(".assay/cases/*test_right*"))
    # A case that no longer fits the op is passed over, and kept.
    outdated = saved.with_name("outdated.case")
    outdated.write_text("sum other=f64[2]\n")
    # With this seed the one drawn case passes, so only the saved one fails.
    run_pytest(tmp_path, "-k", "wrong", "--assay-seed=5", "--assay-out=second", status=1, cases=1)
    (failure,) = json.loads((tmp_path / "second/report.json").read_text())["fuzz"]["failures"]
    assert failure["original_case"] in saved.read_text() and outdated.exists()


def test_a_run_without_checks_writes_nothing_and_a_bad_option_is_named(tmp_path):
    assert "= assay =" not in run_pytest(tmp_path, "-k", "none", status=5)
    assert not (tmp_path / "assay-out").exists() and not (tmp_path / ".assay").exists()
    printed = run_pytest(tmp_path, "-k", "right", "--assay-time=soon", status=1)
    assert "time= cannot be 'soon'" in printed
    assert report_in(tmp_path)["verdict"] == "incomplete"
