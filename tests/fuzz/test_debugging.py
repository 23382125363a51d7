"""From a failure to the line that causes it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from fuzz_support import stateful, unruly
from support import ASSAY, run

CASE = "sum self=f32[3]"


@pytest.fixture(autouse=True)
def gdb_and_addr2line(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def place_of(comment):
    lines = Path(__file__).with_name("stateful.c").read_text().splitlines()
    return next(f"stateful.c:{number}" for number, line in enumerate(lines, 1) if comment in line)


@pytest.mark.parametrize(("name", "kind"), [("traps", "crash"), ("spins", "hang")])
def test_a_stack_has_the_source_line(tmp_path, name, kind):
    shown = run(tmp_path, "replay", CASE, *stateful(name), "--timeout", "0.3s", status=1).stdout
    assert f"failed ({kind})" in shown
    [frame] = [line for line in shown.splitlines() if f" {name} at " in line]
    assert frame.endswith(place_of(f"The line of the {kind}"))


def test_replay_shows_what_a_kernel_prints(tmp_path):
    assert "  | chatter\n" in run(tmp_path, "replay", CASE, "--kernel", unruly("prints")).stderr


def under_gdb(folder, commands):
    return subprocess.run(
        [ASSAY, "replay", CASE, *stateful("traps"), "--gdb"],
        cwd=folder,
        input=commands,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )


def test_gdb_stops_in_the_kernel(tmp_path):
    done = under_gdb(tmp_path, "break traps\ncontinue\nprint call->op\ncontinue\ndetach\nquit\n")
    assert '"sum"' in done.stdout
    assert place_of("The line of the crash") in done.stdout
    assert done.returncode == 1


def test_leaving_gdb_at_once_is_no_pass(tmp_path):
    done = under_gdb(tmp_path, "detach\nquit\n")
    assert done.returncode in (1, 2)


def test_workers_are_not_all_bound_to_one_core(tmp_path):
    bound = {"OMP_PROC_BIND": "true", "OMP_PLACES": "cores"}
    done = run(tmp_path, "replay", CASE, *stateful("counts_cores"), environment=bound)
    assert f"2 threads on {len(os.sched_getaffinity(0))} cores" in done.stderr
