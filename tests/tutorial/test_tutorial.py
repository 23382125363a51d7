"""Follows docs/tutorial.md. It needs an installed assay and Triton: see scripts/test-install."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = os.environ.get("ASSAY_TUTORIAL")


def run_commands(block, folder, environment):
    """Each line after a command is part of what it prints."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == (" failed" in shown), (command, done.stdout, done.stderr)
        for line in shown.splitlines():
            # Parallel jobs race for the first failing case, so its numbers and dtype vary.
            varies = re.match(r"E +(case|at|expected|got|bound|needs +in) ", line)
            assert (varies[0] if varies else line) in done.stdout, done.stdout
        yield command


@pytest.mark.skipif(PAGE is None, reason="scripts/test-install runs it, with the wheel")
def test_the_tutorial(tmp_path):
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    }
    commands = []
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", Path(PAGE).read_text(), re.MULTILINE | re.DOTALL)
    for language, block in blocks:
        if language == "console":
            commands += run_commands(block, tmp_path, environment)
            continue
        heading, *lines = block.splitlines()
        file = tmp_path / heading.removeprefix("# ")
        if language == "diff":
            old, new = (line[1:] for line in lines)
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        else:
            file.write_text(block)
    assert commands[-1] == "assay gate"
