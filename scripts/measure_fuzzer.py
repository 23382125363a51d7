"""Measures how fast assay finds each faulty kernel of tests/zoo, and how far it shrinks it.

Usage: python3 scripts/measure_fuzzer.py [--seeds 5] [NAME...], after scripts/build.
Prints a Markdown table, and exits 1 if a fault was missed or stayed too large.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Fault:
    name: str
    op: str
    group: str
    kinds: list[str]
    flags: list[str]
    smallest: int


@dataclass
class Catch:
    cases: int
    seconds: float
    kind: str | None
    case: str = ""
    elements: int = 0

    def problem(self, fault: Fault) -> str | None:
        if self.kind is None:
            return "missed"
        if self.kind not in fault.kinds:
            return f"reported as {self.kind}: {self.case}"
        if self.elements > 2 * fault.smallest:
            return f"not within twice {fault.smallest} elements: {self.case}"
        return None


def load_faults() -> list[Fault]:
    entries = tomllib.loads((ROOT / "tests/zoo/faults.toml").read_text())["fault"]
    return [
        Fault(e["name"], e["op"], e["class"], e["kinds"], e.get("flags", []), e["smallest"])
        for e in entries
    ]


@cache
def schemas(build: Path) -> str:
    return subprocess.check_output([build / "bin/assay", "list"], text=True)


def input_elements(build: Path, case: str) -> int:
    """Of the largest call, if the case has several."""
    if " ; " in case:
        return max(input_elements(build, call) for call in case.split(" ; "))
    op = case.split()[0]
    (parameters,) = re.findall(rf"^  {op}\((.*)\) ->", schemas(build), re.MULTILINE)
    inputs = re.findall(r"Tensor\S* (\w+)", parameters)
    return sum(
        math.prod(int(size) for size in shape.split(",") if size)
        for name, shape in re.findall(r" (\w+)=\w+\[([\d,]*)\]", case)
        if name in inputs
    )


def fuzz_once(build: Path, fault: Fault, *flags: str) -> Catch:
    kernel = f"plugin:{build}/lib/libzoo_faulty.so:{fault.name}"
    command = [str(build / "bin/assay"), "fuzz", "--op", fault.op, "--kernel", kernel]
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        command += ["--out", out, *fault.flags, *flags]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode not in (0, 1):
            raise RuntimeError(finished.stderr)
        fuzz = json.loads(Path(out, "report.json").read_text())["fuzz"]
    seconds = time.monotonic() - start
    if not fuzz["failures"]:
        return Catch(fuzz["cases"], seconds, None)
    best = min(
        fuzz["failures"],
        key=lambda f: (f["kind"] not in fault.kinds, input_elements(build, f["case"])),
    )
    return Catch(
        fuzz["cases"], seconds, best["kind"], best["case"], input_elements(build, best["case"])
    )


def hunt(build: Path, fault: Fault, *flags: str) -> Catch:
    """Stops at the first failure, to save time. If that one stays too large, a whole run has the
    last word, for it has many more to shrink from."""
    first = fuzz_once(build, fault, "--fail-fast", *flags)
    if first.kind is None or first.problem(fault) is None:
        return first
    return replace(fuzz_once(build, fault, *flags), cases=first.cases, seconds=first.seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    arguments = parser.parse_args()

    print("| Faulty kernel | Class | Found | Most cases | Longest run | Shrunk to | Smallest |")
    print("|---|---|--:|--:|--:|--:|--:|")
    status = 0
    for fault in load_faults():
        if arguments.names and fault.name not in arguments.names:
            continue
        catches = [
            hunt(arguments.build, fault, "--time", "10s", "--seed", str(seed))
            for seed in range(1, arguments.seeds + 1)
        ]
        for problem in filter(None, (catch.problem(fault) for catch in catches)):
            print(f"{fault.name}: {problem[:400]}", file=sys.stderr)
            status = 1
        print(
            f"| `{fault.name}` | {fault.group} "
            f"| {sum(catch.kind is not None for catch in catches)}/{len(catches)} "
            f"| {max(catch.cases for catch in catches):,} "
            f"| {max(catch.seconds for catch in catches):.1f} s "
            f"| {max(catch.elements for catch in catches):,} | {fault.smallest:,} |",
            flush=True,
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
