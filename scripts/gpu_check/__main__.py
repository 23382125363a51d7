"""Builds assay with no network, and checks it on the GPU. docs/gpu.md has the steps."""

import argparse
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from .attempts import Runner
from .build import build
from .machine import Machine, SetupError
from .steps import STEPS, find_gpu

DESCRIBE_GPU = """
import sys
try:
    import torch
except Exception as error:
    sys.exit(f"it cannot import torch: {error}")
if torch.version.cuda is None:
    sys.exit(f"it has PyTorch {torch.__version__}, built without CUDA")
if torch.__version__ < "2.11":
    sys.exit(f"it has PyTorch {torch.__version__}")
if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0):
    print("%d%d" % torch.cuda.get_device_capability())
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/check-gpu", description=__doc__, allow_abbrev=False)
    parser.add_argument("--builds", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rehearse", action="store_true", help="run on the mock, with no GPU")
    parser.add_argument("dependencies", type=Path, help="made by scripts/pack-dependencies")
    parser.add_argument("results", type=Path, help="the folder for the results")
    parser.add_argument(
        "steps", nargs="*", default=[], help=f"any of build, {', '.join(STEPS)}; by default all"
    )
    return parser.parse_args()


def check_set_up(arguments: argparse.Namespace) -> None:
    if not (arguments.dependencies / "include/hwy").is_dir():
        raise SetupError(f"'{arguments.dependencies}' was not made by scripts/pack-dependencies.")
    for name in arguments.steps:
        if name not in ("build", *STEPS):
            raise SetupError(f"'{name}' is no step. They are build, {', '.join(STEPS)}.")
    for tool in ("cmake", "ninja", "nvcc"):
        if shutil.which(tool) is None:
            raise SetupError(f"{tool} is not on PATH.")


def find_architecture() -> str:
    """That of the GPU, or with none that of an H100. One is quicker to build than all."""
    command = [sys.executable, "-c", DESCRIBE_GPU]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        reason = done.stderr.strip().rpartition("\n")[2] or f"it ended with {done.returncode}"
        raise SetupError(
            f"{sys.executable} needs a CUDA build of PyTorch 2.11 or later, but {reason}. "
            "Set PYTHON to an interpreter that has one."
        )
    return os.environ.get("ASSAY_CUDA_ARCHITECTURES", done.stdout.strip() or "90")


def seconds_for_all() -> float:
    text = os.environ.get("ASSAY_GPU_SECONDS")
    if text and not (text.isdecimal() and int(text) > 0):
        raise SetupError("ASSAY_GPU_SECONDS must be a number of seconds.")
    return int(text) if text else math.inf


def check(arguments: argparse.Namespace) -> int:
    folder = arguments.builds / ("gpu-rehearsal" if arguments.rehearse else "gpu")
    machine = Machine(folder, arguments.rehearse)
    runner = Runner(machine, arguments.results.resolve(), seconds_for_all())
    check_set_up(arguments)
    architecture = find_architecture()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: runner.stop())
    runner.open()
    build(machine, runner, arguments.dependencies.resolve(), architecture)
    names = [name for name in arguments.steps or STEPS if name != "build"]
    if names:
        find_gpu(machine, runner)
    for name in names:
        runner.run_step(name, STEPS[name])
    print(f"The results are in {runner.results}")
    return runner.close()


if __name__ == "__main__":
    try:
        sys.exit(check(parse_arguments()))
    except (SetupError, OSError) as error:
        print(f"assay: {error}", file=sys.stderr)
        sys.exit(2)
