"""Gives the Python package the build under test as its program."""

import os
import subprocess
import sys

from support import ASSAY, ROOT

os.environ["ASSAY_ENGINE"] = str(ASSAY)

QUICK = {"cases": 12, "seed": 1, "tier": "small", "dtypes": "f32", "jobs": 1}


def run_python(folder, *arguments, status=0):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout
