"""--help and --version, and the manual's account of the flags."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import COMMANDS, commit_all, flags_of, help_of
from support import ASSAY, BUILD, ROOT, run

ONE_ROW = "--workload 'softmax 32x50257 f32'"
DOUBLE = """import assay
@assay.op("x[n] -> out[n]", bench=[dict(n=4096)])
def double(x):
    return 2 * x
"""
# Added to each example, to keep it short.
BUDGETS = {
    "check": "--time 100ms",
    "fuzz": "--cases 30 --tier small --dtype bf16,f32 --seed 1",
    "bench": ONE_ROW,
    "gate": f"{ONE_ROW} --cases 5 --time 1ms",
    "grade": "--cases 5 --dtype f32 --jobs 1",
}


def test_the_help_lists_every_command():
    assert re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE) == COMMANDS


def test_the_version_names_the_commit_libtorch_and_cuda(tmp_path):
    pattern = r"assay [\d.]+ \(commit ([0-9a-f]{12}|unknown)\), LibTorch 2\.\d+.*CUDA.*\n"
    assert re.fullmatch(pattern, run(tmp_path, "--version").stdout)


@pytest.fixture
def project(tmp_path):
    """A user's folder, with all that the examples name."""
    shutil.copy(BUILD / "lib/libsoftmax_plugin.so", tmp_path / "libmine.so")
    shutil.copy(ROOT / "examples/softmax.py", tmp_path / "mine.py")
    shutil.copytree(ROOT / "tests/corpus", tmp_path / "found")
    for index, name in enumerate(["bench", "merged"], 1):
        (tmp_path / f"shard-{index}").mkdir()
        report = ROOT / f"tests/formats/version_1/reports/{name}.json"
        shutil.copy(report, tmp_path / f"shard-{index}/report.json")
    for name, text in [("problems", DOUBLE), ("answers", "def double(x):\n    return x + x\n")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "double.py").write_text(text)
    (tmp_path / "build.sh").write_text("#!/bin/sh\n")
    (tmp_path / "build.sh").chmod(0o755)
    commit_all(tmp_path)
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_run(project, command):
    examples = re.findall(rf"^  (assay {command}\b.*)", help_of(command), re.MULTILINE)
    assert examples
    path = os.pathsep.join(
        [str(ASSAY.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    for example in examples:
        line = f"{example} {BUDGETS.get(command, '')}"
        if example == "assay check":
            line += " --op log_softmax"
        done = subprocess.run(
            line, shell=True, cwd=project, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert done.returncode in {0, 1, 3} and done.stdout, (line, done.stderr)


@pytest.mark.parametrize("command", [[], *[[name] for name in COMMANDS]])
def test_the_help_fits_80_columns(command):
    assert [line for line in help_of(*command).splitlines() if len(line) > 80] == []


def documented_flags():
    """A table belongs to the command that heads it, or to those in the "For ...:" line above it."""
    flags = {command: set() for command in COMMANDS}
    owners = []
    for line in (ROOT / "docs/command-line.md").read_text().splitlines():
        if line.startswith("#"):
            owners = [word for word in line.split() if word in COMMANDS]
        elif re.fullmatch("For `.*:", line):
            owners = re.findall(r"`(\w+)`", line)
        elif row := re.match(r"\| `(--[\w-]+)", line):
            assert owners, line
            for owner in owners:
                flags[owner].add(row[1])
    return flags


def test_the_manual_lists_exactly_the_flags_of_each_command():
    assert documented_flags() == {command: flags_of(command) for command in COMMANDS}


def test_every_command_in_the_manual_uses_flags_that_exist():
    pattern = rf"(?:^|`)(?:\./)?assay ({'|'.join(COMMANDS)}) ([^`\n]*)"
    uses = [
        (page.name, command, shlex.split(rest, comments=True))
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for command, rest in re.findall(pattern, page.read_text().replace("\\\n", ""), re.MULTILINE)
    ]
    assert len(uses) > 20
    for page, command, words in uses:
        flags = {word for word in words if word.startswith("--")}
        assert flags <= flags_of(command) | {"--help"}, (page, command, words)
