#!/usr/bin/env python3
"""Measures declared ops on the zoo in tests/declared/zoo. docs/declared-ops.md has the figures.

Run it with an interpreter that has PyTorch, after scripts/build.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ZOO = ROOT / "tests/declared/zoo"
ASSAY = Path(os.environ.get("ASSAY_BUILD_DIR", ROOT / "build/release")) / "bin/assay"
EVERYTHING = ZOO / "everything.py"


def load_kernels() -> list[Any]:
    sys.path[:0] = [str(ZOO), str(ROOT / "python")]
    importlib.import_module("everything")
    return list(importlib.import_module("kit").KERNELS)


def spec_of(kernel: Any) -> str:
    return f"python:{EVERYTHING}:kernels.{kernel.name}.{kernel.op}"


def flags_of(kernel: Any) -> tuple[str, ...]:
    allowances = [word for name in kernel.allow for word in ("--allow", name)]
    return (*allowances, *(["--grad"] if kernel.grad else []))


def by_flags(kernels: Iterable[Any]) -> dict[tuple[str, ...], list[Any]]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[flags_of(kernel)].append(kernel)
    return groups


def run(command: str, kernels: Sequence[Any], *flags: str) -> Any:
    """The report of one run on kernels that need the same flags."""
    specs = [word for kernel in kernels for word in ("--kernel", spec_of(kernel))]
    with tempfile.TemporaryDirectory() as folder:
        words = [str(ASSAY), command, "--define", str(EVERYTHING), "--python", sys.executable]
        words += [*specs, *flags_of(kernels[0]), *flags, "--out", folder]
        done = subprocess.run(words, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(Path(folder, "report.json").read_text())


def measure_right(kernels: list[Any], seed: int, cases: int) -> None:
    tallies, failures = [], []
    for group in by_flags(kernel for kernel in kernels if kernel.is_right).values():
        fuzz = run("fuzz", group, "--seed", str(seed), "--cases", str(cases))["fuzz"]
        tallies += fuzz["tallies"]
        failures += fuzz["failures"]
        print(*(note for note in fuzz["notes"] if "special values" not in note), sep="\n")
    for failure in failures:
        print("flagged:", failure["kernel"].rpartition(":")[2], failure["case"], failure["message"])
    keys = ("judged", "failed", "warned", "elements", "sampled_elements", "unproven_elements")
    print(json.dumps({key: sum(tally[key] for tally in tallies) for key in keys}))


def measure_wrong(kernels: list[Any], seed: int) -> None:
    def is_caught(kernel: Any) -> bool:
        flags = ("--seed", str(seed), "--time", "10s", "--jobs", "1", "--fail-fast")
        return bool(run("fuzz", [kernel], *flags)["fuzz"]["failures"])

    wrong = [kernel for kernel in kernels if not kernel.is_right]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        missed = [
            k.name for k, hit in zip(wrong, pool.map(is_caught, wrong), strict=True) if not hit
        ]
    print(f"{len(wrong) - len(missed)} of {len(wrong)} caught within 10 s. Missed: {missed}")


def measure_speed(kernels: list[Any], seed: int) -> None:
    kernel = next(k for k in kernels if k.op == "rms_norm" and k.is_right and not flags_of(k))
    flags = ("--seed", str(seed), "--tier", "small", "--jobs", "1", "--time", "10s")
    print(f"{run('fuzz', [kernel], *flags)['fuzz']['cases'] / 10:.0f} small cases a second")

    def replay(rows: int) -> tuple[float, int]:
        """The seconds, and the peak memory of any one process in KiB."""
        case = f"rms_norm x=f32[{rows},4096]:normal(1,0,1) weight=f32[4096]:normal(2,0,1)"
        words = [str(ASSAY), "replay", case, "--define", str(EVERYTHING)]
        words += ["--python", sys.executable, "--kernel", spec_of(kernel)]
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"this failed: {words}")
        return time.perf_counter() - start, usage.ru_maxrss

    (start_up, _), (seconds, memory) = replay(1), replay(4096)
    # A replay fills, runs and judges its case four times.
    print(f"4096 x 4096: {(seconds - start_up) / 4:.1f} s and {memory >> 10} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["right", "wrong", "speed"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=1100, help="for each right kernel")
    parser.add_argument("--op", action="append", help="only this op's kernels; repeatable")
    options = parser.parse_args()
    kernels = [kernel for kernel in load_kernels() if not options.op or kernel.op in options.op]
    if options.what == "right":
        measure_right(kernels, options.seed, options.cases)
    elif options.what == "wrong":
        measure_wrong(kernels, options.seed)
    else:
        measure_speed(kernels, options.seed)


if __name__ == "__main__":
    main()
