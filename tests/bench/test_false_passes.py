"""Kernels that would look fast and right if a benchmark checked less."""

import subprocess
import sys

import pytest
from support import report_in, run

KERNELS = """
import sys, time, torch

def honest(self, dim):
    return self.softmax(dim)

def slightly_off(self, dim):
    return self.softmax(dim) * 1.002

def idle_while_timed(self, dim):
    is_timed = sys._getframe(1).f_code.co_name == "time"
    return torch.zeros_like(self) if is_timed else self.softmax(dim)

remembered = {}
def knows_inputs_by_samples(self, dim):
    key = tuple(self.flatten()[::9973].tolist())
    return remembered.setdefault(key, self.softmax(dim))

def trusts_old_output(self, dim, out):
    if not 0 < out[0, 0] < 1:
        out.copy_(self.softmax(dim))

def overwrites_output(self, dim, out):
    out.copy_(self.softmax(dim))

def knows_inputs_whole(self, dim):
    key = hash(self.numpy().tobytes())
    if key not in remembered:
        time.sleep(0.05)
        remembered[key] = self.softmax(dim)
    return remembered[key]

def slow_softmax(x, dim):
    time.sleep(0.002)
    return x.softmax(dim)

def stops_the_clock(self, dim):
    time.perf_counter = lambda: 0.0
    return slow_softmax(self, dim)

class Later:
    def __init__(self, compute):
        self.__dlpack__ = lambda **options: compute().__dlpack__(**options)
        self.__dlpack_device__ = lambda: (1, 0)

def deferred(self, dim):
    return Later(lambda: slow_softmax(self, dim))

def broadcasts(grad, input_sizes):
    return grad.expand(input_sizes)

def wrong_on_threes(self):
    return self.sum() + (len(self) == 3)

def constant(self, dim, keepdim):
    return torch.tensor(42.0)
"""


def bench(folder, case, op, *names, command=("bench",), status):
    (folder / "mine.py").write_text(KERNELS)
    (folder / "suite.txt").write_text(case)
    kernels = [word for name in names for word in ("--kernel", f"python:mine.py:{name}")]
    flags = ("--suite", "suite.txt", "--op", op, "--python", sys.executable)
    run(folder, *command, *kernels, *flags, status=status)
    return report_in(folder)


def test_what_is_timed_is_what_is_judged(tmp_path):
    wrong = ["slightly_off", "idle_while_timed", "knows_inputs_by_samples", "trusts_old_output"]
    right = ["honest", "overwrites_output", "stops_the_clock", "deferred"]
    case = "softmax self=f32[2,60000]:normal(1,0,1) dim=1"
    (row,) = bench(tmp_path, case, "softmax", *wrong, *right, status=1)["bench"]["rows"]
    timings = {timing["kernel"].rpartition(":")[2]: timing for timing in row["timings"]}
    assert [timings[name]["status"] for name in wrong + right] == ["wrong"] * 4 + ["timed"] * 4
    # No sleep ends early, so these hold on any machine.
    assert timings["stops_the_clock"]["seconds"]["low"] >= 0.002
    assert timings["deferred"]["seconds"]["low"] >= 0.002
    replay = subprocess.run(
        timings["slightly_off"]["replay"], shell=True, cwd=tmp_path, capture_output=True
    )
    assert replay.returncode == 1


@pytest.mark.parametrize("command", [["bench"], ["gate", "--baseline", "cpu", "--cases", "0"]])
def test_a_sum_is_checked_at_any_length(tmp_path, command):
    case = "sum self=f32[9000000]:normal(1,0,1):tile(1009)"
    report = bench(tmp_path, case, "sum", "constant", command=command, status=1)
    assert "tighter bound" in str(report[command[0]]["rows"])


@pytest.mark.parametrize("command", [["bench"], ["gate", "--baseline", "cpu", "--cases", "0"]])
def test_a_kernel_that_stores_its_results_is_not_timed(tmp_path, command):
    case = "softmax self=f32[8,1024]:normal(1,0,1) dim=1"
    report = bench(tmp_path, case, "softmax", "knows_inputs_whole", command=command, status=2)
    assert "storing results" in str(report[command[0]])


def test_a_rate_far_above_the_ceiling_is_no_pass(tmp_path):
    # It returns a view of one element, where an honest kernel writes 128 MiB.
    case = "sum_backward grad=f32[]:[1] input_sizes=[8192,4096]"
    report = bench(tmp_path, case, "sum_backward", "broadcasts", status=2)
    (row,) = report["bench"]["rows"]
    assert "times the speed of memory" in row["timings"][0]["note"]


def test_a_kernel_that_is_wrong_on_one_row_gets_no_headline(tmp_path):
    cases = "sum self=f32[2]:[40,2]\nsum self=f32[3]:[1,2,3]"
    report = bench(tmp_path, cases, "sum", "wrong_on_threes", status=1)["bench"]
    assert [row["timings"][0]["status"] for row in report["rows"]] == ["timed", "wrong"]
    assert not [each for each in report["summaries"] if "mine.py" in each["kernel"]]
