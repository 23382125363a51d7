"""Runs the built program for the end-to-end tests."""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("ASSAY_BUILD_DIR", ROOT / "build/release")).resolve()
ASSAY = BUILD / "bin/assay"
# With their backward ops.
BUILT_IN_OPS = 33


def run(folder, *arguments, status=0, environment=None, program=ASSAY):
    done = subprocess.run(
        [program, *arguments],
        cwd=folder,
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def report_in(folder):
    return json.loads((folder / "assay-out/report.json").read_text())


def run_line(folder, line, status):
    """Runs a command that a report gives."""
    return run(folder, *shlex.split(line)[1:], status=status)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def is_gone(process):
    try:
        return "State:\tZ" in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return True
