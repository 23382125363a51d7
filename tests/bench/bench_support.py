"""Runs `assay bench` and `assay gate` on tiny rows. No test here asserts on a measured time."""

import json
import os
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ.get("ASSAY_BUILD_DIR", Path(__file__).parents[2] / "build/release"))
ASSAY = BUILD.resolve() / "bin/assay"
SUBJECTS = BUILD.resolve() / "lib/libbench_subjects.so"
OLD_SUBJECTS = BUILD.resolve() / "lib/libbench_subjects_old.so"

NARROW = "sum self=f32[4,8]:normal(1,0,1) dim=[-1]"
WIDE = "sum self=f32[4,200]:normal(1,0,1) dim=[-1]"


def subject(name, library=SUBJECTS):
    return f"plugin:{library}:{name}"


def kernel_flags(*names):
    return [word for name in names for word in ("--kernel", subject(name))]


def write_suite(folder, *cases):
    (folder / "suite.txt").write_text("".join(f"{case}\n" for case in cases))
    return ["--suite", "suite.txt"]


def run(folder, *arguments, status=0, environment=None):
    done = subprocess.run(
        [ASSAY, *arguments],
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


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def process_named_in(file):
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
    return int(file.read_text())


def is_gone(process):
    try:
        return "State:\tZ" in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return True
