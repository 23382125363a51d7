"""The shell steps of action.yml, run as a runner would, with stand-ins for pip and the wheel."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import commit_all
from support import ASSAY, ROOT

ACTION = (ROOT / "action.yml").read_text()
STAND_INS = {
    "pip/__init__.py": "",
    "pip/__main__.py": """
import os, pathlib, sys
with open(os.environ["RUNNER_TEMP"] + "/pip.log", "a") as log:
    print(sys.argv[1], pathlib.Path(sys.argv[-1]).name, file=log)
if sys.argv[1] == "wheel":
    os.mkdir(sys.argv[-2])
    pathlib.Path(sys.argv[-2], "built.whl").touch()
""",
    "assay/__init__.py": "",
    "assay/__main__.py": f"""
import os, sys
if sys.argv[1] != "fetch":
    os.execv({str(ASSAY)!r}, ["assay", *sys.argv[1:]])
""",
    "assay_kernels-1.dist-info/RECORD": "assay/_native/bin/assay,sha256=1,1",
}


class Job:
    def __init__(self, folder):
        self.folder = folder
        self.temporary = folder / "runner temp"
        for name, text in STAND_INS.items():
            (self.temporary / name).parent.mkdir(parents=True, exist_ok=True)
            (self.temporary / name).write_text(text)
        defaults = re.findall(r'^  ([\w-]+):\n.*\n    default: "?(.*?)"?$', ACTION, re.MULTILINE)
        self.values = {f"inputs.{name}": value for name, value in defaults}
        self.values |= {"inputs.python": sys.executable, "inputs.base": ""}

    def run(self, *steps, workspace=".", **inputs):
        """Stops at the first step that fails, and returns the last that ran."""
        self.values |= {f"inputs.{name}": value for name, value in inputs.items()}
        for step in steps:
            text = ACTION.partition(f"- id: {step}\n")[2].partition("\n    - ")[0]
            given = re.findall(r"(\w+): \$\{\{ (\S+) }}", text)
            files = {f"GITHUB_{n}": self.temporary / n for n in ["OUTPUT", "ENV", "STEP_SUMMARY"]}
            files["GITHUB_OUTPUT"].write_text("")
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", re.search("run: '?(.*?)'?\n", text)[1]],
                cwd=self.folder / workspace,
                env=os.environ
                | files
                | {"GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": self.temporary}
                | {"PYTHONPATH": self.temporary}
                | {name: self.values[source] for name, source in given},
                capture_output=True,
                text=True,
            )
            for name, value in re.findall("(.*?)=(.*)", files["GITHUB_OUTPUT"].read_text()):
                self.values[f"steps.{step}.outputs.{name}"] = value
            if done.returncode != 0:
                break
        return done

    def summary(self):
        assert self.run("summarise").returncode == 0
        return (self.temporary / "STEP_SUMMARY").read_text()


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_no_expression_is_put_into_shell_code():
    scripts = re.findall(r"^ +(?:- )?run: (.*)", ACTION, re.MULTILINE)
    assert scripts and not [each for each in scripts if "${{" in each or each[0] in "|>"]


def test_the_wheel_is_built_once_and_not_if_a_package_is_named(job):
    assert job.run("prepare", "install", "install").returncode == 0
    assert job.run("install", package="my.whl").returncode == 0
    calls = (job.temporary / "pip.log").read_text().splitlines()
    assert calls == [f"wheel {ROOT.name}", *["install built.whl"] * 2, "install my.whl"]
    assert set(re.findall(r"steps\.(?:prepare|install)\.outputs\.[\w-]+", ACTION)) <= set(
        job.values
    )


def test_a_failure_fails_the_step_and_fills_the_summary(job):
    (job.folder / "assay.toml").write_text(
        "op = 'log_softmax'\ndtype = 'bf16'\nknown = 'none'\n"
        "[kernels.'a $(touch x) name']\nkernel = 'libtorch'"
    )
    arguments = '"a $(touch x) name" --cases 500 \\\n --seed 1 --tier small --fail-fast'
    done = job.run("prepare", "fetch", "run", command="fuzz", arguments=arguments)
    assert done.returncode == 1, done.stderr
    reports = Path(job.values["steps.prepare.outputs.reports"])
    assert job.summary() == (reports / "report.md").read_text()
    assert not (job.folder / "x").exists()


def test_the_gate_fetches_a_base_that_a_shallow_clone_lacks(job):
    origin = job.folder / "origin"
    origin.mkdir()
    # A wrong kernel ends the gate before it times anything.
    (origin / "assay.toml").write_text("kernel = 'libtorch'\nknown = 'none'\nbaseline = 'cpu'")
    base = commit_all(origin)
    (origin / "suite.txt").write_text("log_softmax self=bf16[4,8]:normal(1,0,1) dim=-1")
    commit_all(origin)
    subprocess.run(["git", "clone", "-q", "--depth=1", origin.as_uri()], cwd=job.temporary)
    inputs = {"command": "gate", "base": base, "arguments": "--suite suite.txt --dtype bf16"}
    assert job.run("prepare", "run", workspace="runner temp/origin", **inputs).returncode == 1
    report = Path(job.values["steps.prepare.outputs.reports"], "report.json")
    [source] = json.loads(report.read_text())["merge"]["sources"]
    assert f"--baseline git:{base}" in source["command"]
    subprocess.run(["git", "cat-file", "-e", base], cwd=job.temporary / "origin", check=True)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({"command": "check; id"}, "Choose from"), ({"arguments": "'a"}, "No closing quotation")],
)
def test_a_bad_input_is_refused_before_the_build(job, inputs, message):
    done = job.run("prepare", **inputs)
    assert done.returncode == 1 and message in done.stderr
