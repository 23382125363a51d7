#!/usr/bin/env python3
"""Fuzzes real libraries on the catalogue's ops. docs/real-libraries.md has the results.

Run it after scripts/build. Flags that it does not know go to `assay fuzz`.
"""

import argparse
import ast
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
ADAPTERS = ROOT / "examples/adapters"
ASSAY = Path(os.environ.get("ASSAY_BUILD_DIR", ROOT / "build/release")) / "bin/assay"
CATALOGUE = ROOT / "ops/declared/catalogue.jsonl"
COMPILED = "compiled_catalogue.py"
# These libraries copy their operands, so other layouts would show nothing.
NUMPY = ("--arrays", "numpy", "--contiguous")


class Library(NamedTuple):
    cases: int
    adapters: dict[str, tuple[str, ...]]


LIBRARIES = {
    "pytorch": Library(100, {"pytorch_ops.py": ("--grad",), "pytorch_forward_ops.py": ()}),
    "compiled": Library(150, {COMPILED: ("--contiguous", "--min-judged", "0")}),
    "onnxruntime": Library(
        60, {"onnxruntime_standard_ops.py": NUMPY, "onnxruntime_fused_ops.py": NUMPY}
    ),
    "jax": Library(15, {"jax_ops.py": (*NUMPY, "--allow", "ftz")}),
}


def names_in(body: Sequence[ast.stmt], prefix: str = "") -> Iterator[str]:
    for node in body:
        match node:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                yield prefix + name
            case ast.ClassDef():
                yield from names_in(node.body, f"{node.name}.")


def catalogue() -> list[str]:
    return [json.loads(line)["name"] for line in CATALOGUE.read_text().splitlines()]


def kernel_flags(adapter: str, ops: Sequence[str]) -> list[str]:
    """A --kernel for each of the adapter's functions that is named after one of the ops."""
    path = ADAPTERS / adapter
    names = ops if adapter == COMPILED else names_in(ast.parse(path.read_text()).body)
    return [f"--kernel=python:{path}:{name}" for name in names if name.split(".")[-1] in ops]


def check(library: str, ops: Sequence[str], out: Path, flags: Sequence[str]) -> bool:
    """Prints each run's report, and then the library's counts. Returns whether all runs passed."""
    cases, adapters = LIBRARIES[library]
    known = ADAPTERS / f"{library}_faults.toml"
    statuses, tallies = [], []
    for adapter, own_flags in adapters.items():
        if not (kernels := kernel_flags(adapter, ops)):
            continue
        folder = out / Path(adapter).stem
        words = [str(ASSAY), "fuzz", *kernels, *own_flags, "--out", str(folder)]
        words += ["--known", str(known)] if known.exists() else []
        words += [] if "--cases" in flags else ["--cases", str(cases)]
        statuses.append(subprocess.run([*words, *flags]).returncode)
        if not (folder / "report.json").exists():
            return False
        tallies += json.loads((folder / "report.json").read_text())["fuzz"]["tallies"]
    judged_ops = {tally["op"] for tally in tallies if tally["judged"]}
    keys = ("judged", "known", "failed", "declined")
    counts = ", ".join(f"{sum(tally[key] for tally in tallies)} {key}" for key in keys)
    print(f"{library}: {len(judged_ops & set(ops))} ops; cases: {counts}", flush=True)
    return bool(statuses) and not any(statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--library", action="append", choices=LIBRARIES, help="repeatable")
    parser.add_argument("--op", action="append", choices=catalogue(), metavar="OP", help="likewise")
    parser.add_argument("--python", help="by default, the environment of examples/adapters/setup")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--tier", default="small")
    parser.add_argument("--out", type=Path, default=Path("assay-out/libraries"))
    options, flags = parser.parse_known_args()
    python = options.python or subprocess.check_output([ADAPTERS / "setup"], text=True).strip()
    flags += ["--python", python, "--seed", options.seed, "--tier", options.tier]
    results = [
        check(library, options.op or catalogue(), options.out, flags)
        for library in options.library or LIBRARIES
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
