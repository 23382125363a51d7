import os
import subprocess
import sys

import pytest
import torch
from op_samples import ALL, for_each, results

# Prints how many OS threads the first large call starts. OpenMP keeps a team for each calling
# thread, so every measurement runs in a new one, and those stay alive so that no team ends.
COUNT_THREADS = """
import os, sys, threading, torch
torch.ops.load_library(sys.argv[1])
torch.set_num_threads(1)
x = torch.ones(2048, 1024, requires_grad=True)
y = torch.ops.assay.softmax(x, 1)
passes = {
    "forward": lambda: torch.ops.assay.softmax(x, 1),
    "backward": lambda: torch.autograd.grad(y, x, x.detach(), retain_graph=True),
}
passes["backward"]()

def measure(work):
    before = len(os.listdir("/proc/self/task"))
    work()
    return len(os.listdir("/proc/self/task")) - before

def measure_and_wait(label, work, done):
    print(label, measure(work))
    done.set()
    threading.Event().wait()

for count in (1, 3):
    torch.set_num_threads(count)
    print("main", count, measure(passes["forward"]))
    for name, work in passes.items():
        done = threading.Event()
        arguments = (f"{name} {count}", work, done)
        threading.Thread(target=measure_and_wait, args=arguments, daemon=True).start()
        assert done.wait(60)
"""


def test_kernels_use_as_many_threads_as_pytorch(library):
    command = [sys.executable, "-c", COUNT_THREADS, library]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert lines.splitlines() == [
        f"{place} {count} {count - 1}"
        for count in (1, 3)
        for place in ("main", "forward", "backward")
    ]


def test_every_op_runs_on_a_small_stack(library, root):
    command = [sys.executable, root / "tests/torch/small_stack.py", library, "128"]
    # OpenMP's own threads get as little. They sleep when idle, in case cores are scarce.
    settings = {**os.environ, "OMP_STACKSIZE": "128K", "OMP_WAIT_POLICY": "passive"}
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=settings, check=False)
    assert run.returncode == 0, run.stdout.splitlines()[-1:]


@pytest.fixture
def restore_thread_count():
    count = torch.get_num_threads()
    yield
    torch.set_num_threads(count)


@for_each(ALL)
def test_results_are_bit_identical_for_any_thread_count(sample, restore_thread_count):
    torch.set_num_threads(1)
    arguments = sample.arguments(torch.float32, scale=20_000)
    expected = results(sample.ours, arguments)
    for count in (2, 5):
        torch.set_num_threads(count)
        got = results(sample.ours, arguments)
        torch.set_num_threads(1)
        for a, b in zip(got, expected, strict=True):
            assert torch.equal(a.view(torch.int32), b.view(torch.int32))
