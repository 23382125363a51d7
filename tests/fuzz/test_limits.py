"""Right kernels pass under a shell's limits, or the limit is named."""

import subprocess
import sys

import pytest
from support import ASSAY, ROOT

NUMPY_SUM = [
    *("--kernel", f"python:{ROOT}/tests/user/planted.py:right", "--python", sys.executable),
    *("--arrays", "numpy", "--op", "sum", "--dtype", "f32"),
]


def fuzz_under(folder, limit, *flags):
    command = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", ASSAY, "fuzz", "--seed", "1"]
    return subprocess.run([*command, *flags], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("limit", ["-v 5000000", "-f 3000000"])
@pytest.mark.parametrize(
    "flags",
    [
        ["--kernel", "cpu", "--op", "group_index_select_dim0", "--tier", "medium", "--cases", "60"],
        ["--kernel", "cpu", "--op", "embedding_bag", "--tier", "large", "--cases", "3"],
        [*NUMPY_SUM, "--tier", "small", "--cases", "100"],
    ],
)
def test_right_kernels_pass(tmp_path, limit, flags):
    done = fuzz_under(tmp_path, limit, *flags)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("limit", ["-v 2500000", "-f 1000"])
def test_a_limit_that_is_too_low_is_named(tmp_path, limit):
    done = fuzz_under(tmp_path, limit, *NUMPY_SUM)
    assert done.returncode == 2
    assert f"`ulimit {limit[:2]}` allows" in done.stderr
