"""What the program prints on a terminal, into a pipe and onto a full disk."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios

import pytest
from support import ASSAY, ROOT, report_in, run

REPORT = ROOT / "tests/formats/version_1/reports/bench.json"
WRONG = ["log_softmax self=bf16[2]:[0,2] dim=0", "--kernel", "libtorch"]


def on_terminal(folder, *arguments, columns=200, **variables):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    shown = b""
    with subprocess.Popen(
        [ASSAY, *arguments], cwd=folder, env=environment, stdout=terminal, stderr=terminal
    ):
        os.close(terminal)
        with contextlib.suppress(OSError):  # How a terminal's end shows.
            while block := os.read(screen, 4096):
                shown += block
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("command", [["report", REPORT], ["replay", *WRONG]])
@pytest.mark.parametrize(
    ("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_a_terminal_has_colour_unless_told_not_to(tmp_path, command, variables, coloured):
    assert ("\x1b[" in on_terminal(tmp_path, *command, **variables)) == coloured


def test_only_a_terminal_gets_live_progress_and_it_never_wraps(tmp_path):
    command = ["fuzz", "--op", "sum", "--kernel", "cpu", "--time", "500ms"]
    piped = run(tmp_path, *command)
    assert "\x1b" not in piped.stdout + piped.stderr
    _, *updates, _ = on_terminal(tmp_path, *command, columns=10).split("\r\x1b[K")
    assert max(map(len, updates)) == 9


def test_a_table_that_is_too_wide_gives_names_their_own_lines(tmp_path):
    def table(columns):
        shown = on_terminal(tmp_path, "report", REPORT, columns=columns, NO_COLOR="1")
        return re.search(r"^  workload.*?\n(?=  time:)", shown, re.MULTILINE | re.DOTALL)[0]

    wide, narrow = table(200), table(80)
    assert max(map(len, narrow.splitlines())) <= 80 < max(map(len, wide.splitlines()))
    assert narrow.split() == wide.split()


def test_a_replay_keeps_its_cases_and_kernels_on_separate_lines(tmp_path):
    (tmp_path / "two.case").write_text("sum self=f32[1]\namax self=f32[1]\n")
    shown = run(tmp_path, "replay", "two.case", "--kernel", "cpu", "--kernel", "reference").stdout
    assert "exact\n\nreference: passed\n" in shown
    assert "exact\n\namax self=f32[1]\n" in shown
    assert shown.endswith("\n")


def test_a_closed_pipe_costs_neither_the_status_nor_the_report(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for arguments, status in [(["list"], 0), (["replay", *WRONG, "--out", "assay-out"], 1)]:
        done = subprocess.run(
            [ASSAY, *arguments], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE
        )
        assert (done.returncode, done.stderr) == (status, b"")
    os.close(writer)
    assert report_in(tmp_path)["verdict"] == "failed"


@pytest.mark.parametrize("argument", ["list", "--version"])
def test_output_that_is_lost_is_no_success(argument):
    with open("/dev/full", "w") as full:
        done = subprocess.run([ASSAY, argument], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "cannot write to stdout: No space left" in done.stderr


def test_list_shows_ops_kernels_targets_and_workloads(tmp_path):
    listing = run(tmp_path, "list").stdout
    assert "amax(Tensor self, int[] dim=[], bool keepdim=False)" in listing
    assert "f32 bf16 f16, and with --dtype f64\n" in listing
    assert all(word in listing for word in ["plugin:LIB.so", "cpu:portable", "Workloads", "* "])


def test_the_json_list_has_the_documented_fields(tmp_path):
    listing = json.loads(run(tmp_path, "list", "--json").stdout)
    manual = (ROOT / "docs/command-line.md").read_text().partition("| Field | Holds |")[2]
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*)", manual.partition("\n\n")[0], re.MULTILINE))
    assert list(listing) == list(rows)
    for name in ["ops", "kernel_forms", "workloads"]:
        assert list(listing[name][0]) == re.findall(r"`(\w+)`", rows[name])
    ops = {op["name"]: op for op in listing["ops"]}
    assert ops["softmax_backward"]["gradient_of"] == "softmax"
    assert "bf16" in ops["softmax"]["dtypes"] and not ops["softmax"]["declared"]
    assert {row["quick"] for row in listing["workloads"]} == {True, False}
