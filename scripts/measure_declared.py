#!/usr/bin/env python3
"""Measures declared ops on the zoo in tests/declared/zoo. docs/declared-ops.md has the figures.

Run it with an interpreter that has PyTorch, after scripts/build.
"""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ZOO = ROOT / "tests/declared/zoo"
ASSAY = Path(os.environ.get("ASSAY_BUILD_DIR", ROOT / "build/release")) / "bin/assay"
EVERYTHING = ZOO / "everything.py"
# Each round gives more cases to the wrong kernels that are not yet caught.
ROUNDS = (30, 200, 2000)


def load_kernels() -> list[Any]:
    sys.path[:0] = [str(ZOO), str(ROOT / "python")]
    importlib.import_module("everything")
    return list(importlib.import_module("kit").KERNELS)


def spec_of(kernel: Any) -> str:
    return f"python:{EVERYTHING}:{kernel.name}"


def flags_of(kernel: Any) -> tuple[str, ...]:
    allowances = [word for name in kernel.allow for word in ("--allow", name)]
    return (*allowances, *(["--grad"] if kernel.grad else []))


def by_flags(kernels: Iterable[Any]) -> dict[tuple[str, ...], list[Any]]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[flags_of(kernel)].append(kernel)
    return groups


def assay(command: str, *flags: str) -> Any:
    """The report of one run."""
    with tempfile.TemporaryDirectory() as folder:
        words = [str(ASSAY), command, "--python", sys.executable, *flags, "--out", folder]
        done = subprocess.run(words, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(Path(folder, "report.json").read_text())


def fuzz(kernels: Sequence[Any], *flags: str) -> Any:
    """One run on kernels that need the same flags."""
    specs = [word for kernel in kernels for word in ("--kernel", spec_of(kernel))]
    return assay("fuzz", "--define", str(EVERYTHING), *specs, *flags_of(kernels[0]), *flags)["fuzz"]


def fuzz_planted(kernels: Sequence[Any], *flags: str) -> tuple[Any, list[Any]]:
    """A run that accepts the wrong kernels' wrong values, and those of them that it did not catch.

    Accepted failures are counted but not shrunk, which would take most of the time.
    """
    wrong = [kernel for kernel in kernels if not kernel.is_right]
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as known:
        for kernel in wrong:
            ops = [kernel.op, *[kernel.op + "_backward"] * kernel.grad]
            known.write(f"[[known]]\nkernel = {json.dumps(spec_of(kernel))}\nreason = 'planted'\n")
            known.write(f"op = {json.dumps(ops)}\nkind = ['value', 'nan']\n")
        known.flush()
        result = fuzz(kernels, *flags, "--known", known.name)
    caught = {tally["kernel"] for tally in result["tallies"] if tally["known"]}
    return result, [kernel for kernel in wrong if spec_of(kernel) not in caught]


def print_totals(results: Sequence[Any]) -> None:
    tallies = [tally for result in results for tally in result["tallies"]]
    for result in results:
        print(*(note for note in result["notes"] if "special values" not in note), sep="\n")
        for failure in result["failures"]:
            name = failure["kernel"].rpartition(":")[2]
            print("flagged:", name, failure["case"], failure["message"].splitlines()[-1])
    for op in sorted({tally["op"] for tally in tallies}):
        own = [tally for tally in tallies if tally["op"] == op]
        share = sum(t["unproven_elements"] for t in own) / max(sum(t["elements"] for t in own), 1)
        cases = sum(t["unproven_cases"] for t in own) / max(sum(t["judged"] for t in own), 1)
        if max(share, cases) > 0.1:
            print(f"{op}: {share:.0%} of the elements and {cases:.0%} of the cases are unproven")
    keys = ["judged", "failed", "warned", "unproven_cases"]
    keys += ["elements", "sampled_elements", "unproven_elements"]
    print(json.dumps({key: sum(tally[key] for tally in tallies) for key in keys}))


def measure_right(kernels: list[Any], flags: Sequence[str]) -> None:
    groups = by_flags(kernel for kernel in kernels if kernel.is_right)
    print_totals([fuzz(group, *flags) for group in groups.values()])


def measure_gradients(kernels: list[Any], flags: Sequence[str]) -> None:
    """The kernel is each op's reference, and PyTorch's autograd gives its gradients."""
    listing = [str(ASSAY), "list", "--define", str(EVERYTHING), "--python", sys.executable]
    text = subprocess.check_output([*listing, *{kernel.op for kernel in kernels}], text=True)
    ops = ",".join(re.findall(r"^  (\w+_backward)\(", text, re.MULTILINE))
    words = ["--define", str(EVERYTHING), "--kernel", "libtorch", "--op", ops, "--grad"]
    print_totals([assay("fuzz", *words, *flags)["fuzz"]])


def measure_wrong(kernels: list[Any], flags: Sequence[str]) -> None:
    left = wrong = [kernel for kernel in kernels if not kernel.is_right]
    for cases in ROUNDS:
        groups = by_flags(left).values()
        left = [k for g in groups for k in fuzz_planted(g, *flags, "--cases", str(cases))[1]]
        print(f"{len(wrong) - len(left)} of {len(wrong)} are caught within {cases} cases")
        if not left:
            return
    print("Missed:", *(kernel.name for kernel in left))


def measure_speed(kernels: list[Any], seed: int) -> None:
    kernel = next(k for k in kernels if k.op == "rms_norm" and k.is_right and not flags_of(k))
    flags = ("--seed", str(seed), "--tier", "small", "--jobs", "1", "--time", "10s")
    print(f"{fuzz([kernel], *flags)['cases'] / 10:.0f} small cases a second")

    def replay(rows: int) -> tuple[float, int]:
        """The seconds, and the peak memory of any one process in KiB."""
        case = f"rms_norm self=f32[{rows},4096]:normal(1,0,1) weight=f32[4096]:normal(2,0,1)"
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
    parser.add_argument("what", choices=["right", "gradients", "wrong", "speed"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=200, help="for each right kernel")
    parser.add_argument("--tier", default="", help="as for assay fuzz")
    parser.add_argument("--op", action="append", help="only this op's kernels; repeatable")
    options = parser.parse_args()
    kernels = [kernel for kernel in load_kernels() if not options.op or kernel.op in options.op]
    flags = ["--seed", str(options.seed), "--jobs", "1"]
    flags += ["--tier", options.tier] if options.tier else []
    if options.what == "right":
        measure_right(kernels, [*flags, "--cases", str(options.cases)])
    elif options.what == "gradients":
        measure_gradients(kernels, [*flags, "--cases", str(options.cases)])
    elif options.what == "wrong":
        measure_wrong(kernels, flags)
    else:
        measure_speed(kernels, options.seed)


if __name__ == "__main__":
    main()
